//! Recognising a credential in a variable or a setting, by its name and by what its value holds.
//!
//! This is the one rule for what is withheld from a job, what is taken out of its configuration, and what is redacted.

use serde_json::Value;

use super::secrets::{holds_token, list_assignments};

/// A name that contains one of these is that of a secret.
const SECRET_SUBSTRINGS: [&str; 10] = [
    "APIKEY",
    "AUTHORIZATION",
    "CONNECTION_STRING",
    "CREDENTIAL",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "SSHPASS",
    "TOKEN",
];

/// So is one that has one of these as a word.
const SECRET_WORDS: [&str; 6] = ["AUTH", "COOKIE", "DSN", "KEY", "PASS", "PAT"];

/// Unless its last word is one of these.
const ORDINARY_SUFFIXES: [&str; 14] = [
    "DIR",
    "FILE",
    "HELPER",
    "MODE",
    "NAME",
    "PATH",
    "PROVIDER",
    "PROVIDERS",
    "SOCK",
    "TYPE",
    "URI",
    "URL",
    "USER",
    "USERNAME",
];

/// Prefixes of the variables that hold an unlocked password manager's session.
const SESSION_PREFIXES: [&str; 2] = ["BW_SESSION", "OP_SESSION_"];

/// A shorter value after a secret's name, inside another value, is likely to be prose.
const MIN_EMBEDDED_LENGTH: usize = 6;

/// Returns `name` in upper case, with `_` between the words of a name in camel case.
fn normalize_name(name: &str) -> String {
    let mut normalized = String::new();
    let mut is_after_lowercase = false;
    for character in name.chars() {
        if is_after_lowercase && character.is_ascii_uppercase() {
            normalized.push('_');
        }
        is_after_lowercase = character.is_ascii_lowercase();
        normalized.push(character.to_ascii_uppercase());
    }
    normalized
}

/// Returns whether `name`, of a variable or a setting, says that its value is a secret.
pub fn looks_secret(name: &str) -> bool {
    let name = normalize_name(name).replace("TOKENIZER", "");
    let words: Vec<&str> = name.split(|character: char| !character.is_ascii_alphanumeric()).collect();
    let is_ordinary = words.last().is_some_and(|word| ORDINARY_SUFFIXES.contains(word));
    let is_secret = SECRET_SUBSTRINGS.iter().any(|substring| name.contains(substring))
        || SECRET_WORDS.iter().any(|word| words.contains(word))
        || SESSION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.ends_with("_PWD");
    (is_secret && !is_ordinary || words.contains(&"WEBHOOK")) && !name.starts_with("GIT_CONFIG_KEY")
}

/// Returns whether the setting `name` is needed to reach the network at all: a proxy's, or a trust store's.
pub fn is_network_setting(name: &str) -> bool {
    let name = normalize_name(name).replace(['-', '.'], "_");
    let suffixes = ["_PROXY", "HTTP_PROXY_PASSWORD", "HTTPS_PROXY_PASSWORD", "TRUST_STORE_PASSWORD"];
    ["PROXY", "PROXY_USER", "PROXY_PASSWORD"].contains(&name.as_str())
        || suffixes.iter().any(|suffix| name.ends_with(suffix)) && !name.contains('/')
}

/// Returns the password in `scheme://user:password@host`.
pub(super) fn find_url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Returns the token in a conda channel's `https://host/t/TOKEN/name`.
fn find_channel_token(url: &str) -> Option<&str> {
    let (token, _) = url.split_once("://")?.1.split_once("/t/")?.1.split_once('/')?;
    Some(token).filter(|token| token.len() >= MIN_EMBEDDED_LENGTH)
}

fn remove_scheme(value: &str) -> &str {
    ["Bearer ", "Bearer%20", "Basic "].iter().fold(value, |value, scheme| value.trim_start_matches(scheme))
}

/// Returns whether `value`, of the setting `name`, is unlikely to be an ordinary word or identifier.
fn is_distinctive(name: &str, value: &str) -> bool {
    let is_random = value.len() >= 20 || value.contains(|character: char| character.is_ascii_digit());
    let name = normalize_name(name);
    let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_named_token = (name.contains("TOKEN") || name.contains("SECRET")) && !is_word;
    value.len() >= MIN_EMBEDDED_LENGTH && (is_random || is_named_token || name.contains("PASS"))
}

/// Returns each `key=value` or `key: value` inside `text` whose key is that of a secret.
fn list_embedded_credentials(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(['=', ':']).filter_map(|(index, separator)| {
        let is_padding = |character: char| "\"'\\ ".contains(character);
        let before = text[..index].trim_end_matches(is_padding);
        let key = before
            .rsplit(|character: char| !character.is_ascii_alphanumeric() && !"_-./".contains(character))
            .next()?;
        let after = remove_scheme(text[index + 1..].trim_start_matches(is_padding));
        let value =
            after.split(|character: char| character.is_whitespace() || "\"'\\,;&}".contains(character)).next()?;
        // A colon also follows any name in prose, in a list of paths and in a module's path.
        let is_header = key.contains('-') || key.eq_ignore_ascii_case("authorization");
        let is_assignment = separator == "=" || is_header || text[..index].ends_with(['"', '\'']);
        let is_path = key.contains('/') || value.starts_with(['/', ':']);
        (is_assignment && !is_path && is_distinctive(key, value) && looks_secret(key)).then_some((key, value))
    })
}

/// Returns each credential in the setting `name`, with the name that it is under.
fn list_named_credentials<'a>(name: &'a str, value: &'a str) -> Vec<(&'a str, &'a str)> {
    let is_switch = ["", "0", "1", "true", "false"].contains(&value.to_ascii_lowercase().as_str());
    let is_count = normalize_name(name).contains("TOKENS") && value.parse::<u32>().is_ok();
    // Bundler's key for a login is its host, with each dot as two underscores. curl's is `user`.
    let is_bundler_host = name.strip_prefix("BUNDLE_").is_some_and(|host| {
        host.contains("__")
            && !["MIRROR__", "BUILD__", "GEM__", "LOCAL__"].iter().any(|prefix| host.starts_with(prefix))
    });
    let is_login = is_bundler_host || ["user", "--user", "-u", "proxy-user"].contains(&name) && value.contains(':');
    // A version manager's key is the name of any tool, or the path of any project.
    let is_version =
        value == "latest" || value.contains('.') && value.split('.').all(|part| part.parse::<u16>().is_ok());
    let is_path = name.starts_with('/') && !name.starts_with("//");
    let is_secret = (looks_secret(name) || is_login) && !is_switch && !is_count && !is_version && !is_path;
    let urls = value.split([' ', ',', '"', '\'', '\n']).filter(|word| word.contains("://"));
    let in_urls = urls.flat_map(|url| [find_url_password(url), find_channel_token(url)]).flatten();
    let values = is_secret.then(|| remove_scheme(value)).into_iter().chain(in_urls);
    values.map(|value| (name, value)).chain(list_embedded_credentials(value)).collect()
}

/// Returns the parts of `value`, of the variable or setting `name`, that must be redacted.
pub fn list_secret_values<'a>(name: &'a str, value: &'a str) -> impl Iterator<Item = &'a str> {
    list_named_credentials(name, value).into_iter().map(|(_, value)| value)
}

/// Returns whether a job must not have the variable or setting `name`. It may have a proxy's login.
pub fn must_withhold(name: &str, value: &str) -> bool {
    let has_credential = || list_named_credentials(name, value).iter().any(|(key, _)| !is_network_setting(key));
    !is_network_setting(name) && (has_credential() || holds_token(value))
}

/// Returns the key and the value of a line such as `key = value`, `key: value`, `"key" "value"` or `<key>value</key>`.
pub fn split_setting(line: &str) -> (&str, &str) {
    let line = line.trim();
    let quotes: &[char] = &['"', '\'', ' '];
    if let Some(element) = line.strip_prefix('<') {
        // NuGet's is `<add key="ClearTextPassword" value="…" />`.
        let attributes: Vec<&str> = element.split('"').collect();
        let (tag, text) = element.split_once('>').unwrap_or_default();
        return if attributes.len() > 4 {
            (attributes[1], attributes[3])
        } else {
            (tag, text.split('<').next().unwrap_or_default())
        };
    }
    let index = [line.find('='), line.find(": ")].into_iter().flatten().min().or_else(|| line.find(' '));
    index.map_or(("", line), |index| (line[..index].trim_matches(quotes), line[index + 1..].trim_matches(quotes)))
}

/// Returns whether `key`, in a login in JSON, holds a token. opencode's are `access` and `refresh`.
pub fn is_token_key(key: &str) -> bool {
    looks_secret(key) || ["access", "refresh"].contains(&key)
}

/// Adds each string in `value` to `settings`, with the key that holds it.
fn collect_strings<'a>(key: &'a str, value: &'a Value, settings: &mut Vec<(&'a str, &'a str)>) {
    match value {
        Value::String(text) => {
            settings.push((if is_token_key(key) && !looks_secret(key) { "token" } else { key }, text))
        }
        Value::Array(items) => items.iter().for_each(|item| collect_strings("item", item, settings)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| collect_strings(key, field, settings)),
        _ => {}
    }
}

/// Returns the credentials in a tool's login or configuration, whose other values are ordinary.
pub fn list_credentials(file: &str) -> Vec<String> {
    let json = serde_json::from_str(file).ok().filter(Value::is_object);
    let mut settings = Vec::new();
    match &json {
        Some(json) => collect_strings("", json, &mut settings),
        None if file.trim_start().starts_with('<') => {
            let elements = file
                .match_indices('<')
                .filter_map(|(index, _)| file[index..].split_inclusive("</").next()?.lines().next());
            settings.extend(elements.map(split_setting));
        }
        None => {
            let options_and_items = file.lines().filter(|line| line.trim_start().starts_with('-'));
            settings.extend(list_assignments(file).chain(options_and_items.map(split_setting)));
        }
    }
    // Codex's `env_key` and its like hold the names of variables.
    settings.retain(|(name, _)| !name.contains("env_"));
    let mut credentials = Vec::new();
    for (name, value) in settings {
        let is_token = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_.-".contains(&byte));
        let is_token_file =
            name.is_empty() && value == file.trim() && value.len() >= 16 && is_token && !value.starts_with('/');
        let is_login = value.contains(':');
        let values = list_secret_values(name, value).chain(is_token_file.then_some(value));
        credentials.extend(
            values
                .filter(|value| (is_login || is_distinctive(name, value)) && !value.starts_with(['$', '{', '[', '~'])),
        );
    }
    credentials.dedup();
    credentials.into_iter().filter(|value| value.len() >= MIN_EMBEDDED_LENGTH).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_credentials_of_a_tools_file_are_listed() {
        for file in [
            "[default]\r\nregion = eu-west-1\r\naws_secret_access_key = abc+123-DEF\r\n",
            "registry=https://m.example/\n//m.example/:_authToken=abc+123-DEF\n//n.example/:_authToken=${NPM_TOKEN}",
            "machine m.example\n  login somebody\n  password abc+123-DEF\n",
            r#"{"a": {"type": "oauth", "refresh": "abc+123-DEF", "lastTokens": 1234567, "token_uri": "https://a.example/t"}}"#,
            "env_key = 'SOME_API_KEY'\nhttp_headers.Authorization = \"Bearer abc+123-DEF\"",
            "<settings>\n<username>somebody</username><password>abc+123-DEF</password>\n</settings>",
            "[install.scopes]\n\"@org\" = { token = \"abc+123-DEF\", url = \"https://m.example\" }",
            "header = \"Authorization: Bearer abc+123-DEF\"\nconnect-timeout = 100000",
            "channels:\n  - https://m.example/t/abc+123-DEF/private",
            "https://me:abc+123-DEF@host\n",
        ] {
            assert_eq!(list_credentials(file), ["abc+123-DEF"], "{file}");
        }
        assert_eq!(list_credentials("0123456789abcdef\n"), ["0123456789abcdef"]);
        assert_eq!(list_credentials("//m.example/:_authToken=no-digits\n"), ["no-digits"]);
        for file in
            ["**/.claude/settings.local.json\n", r#"{"key": "customer_id", "tokenizer_class": "GPT2Tokenizer"}"#]
        {
            assert_eq!(list_credentials(file), [""; 0]);
        }
    }

    #[test]
    fn a_variable_is_withheld_for_its_name_or_for_what_it_holds() {
        for (name, value, expected) in [
            ("ORG_GRADLE_PROJECT_signingKey", "abc", true),
            ("BUNDLE_GEMS__EXAMPLE__COM", "a:b", true),
            ("BW_SESSION", "abc", true),
            ("SSHPASS", "abc", true),
            ("OTEL_EXPORTER_OTLP_HEADERS", "a=b,api-key=abc123", true),
            ("VSS_NUGET_EXTERNAL_FEED_ENDPOINTS", r#"{"endpoint":"https://m.example","password":"abc123"}"#, true),
            ("GOPROXY", "https://a.example,https://me:pw@m.example", true),
            ("JAVA_OPTS", "-Ddb.password=abc123", true),
            ("JAVA_OPTS", "-Dhttps.proxyPassword=abc123 -Djavax.net.ssl.trustStorePassword=changeit", false),
            ("HTTPS_PROXY", "http://me:pw@proxy:8080", false),
            ("PATH", "/opt/auth:/opt/token:node_modules/.bin", false),
            ("RUST_LOG", "my_auth::db=trace,auth=warning", false),
            ("CI_COMMIT_MESSAGE", "auth: handle404 errors", false),
            ("MAX_THINKING_TOKENS", "10000", false),
            ("TOKENIZERS_PARALLELISM", "False", false),
            ("XDG_SESSION_TYPE", "wayland", false),
        ] {
            assert_eq!(must_withhold(name, value), expected, "{name}={value}");
        }
    }
}
