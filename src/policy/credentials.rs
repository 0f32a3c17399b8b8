//! Takes the credentials out of a tool's configuration, and keeps its mirrors, proxies and certificates.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::credentials::{is_network_setting, looks_secret, must_withhold, split_setting};

/// Elements of Maven's and NuGet's settings that hold nothing but credentials.
const CREDENTIAL_ELEMENTS: [&str; 3] = ["servers", "packageSourceCredentials", "apikeys"];

/// Composer's tables of logins, whose names do not show it.
const CREDENTIAL_OBJECTS: [&str; 5] = ["bearer", "bitbucket-oauth", "github-oauth", "gitlab-oauth", "http-basic"];

/// Returns `text` without the `user:password@` or `token@` of each HTTP URL in it.
pub fn remove_url_credentials(text: &str) -> Cow<'_, str> {
    let mut result = String::new();
    let mut rest = text;
    while let Some(index) = rest.find("://") {
        let (before, after) = rest.split_at(index + 3);
        let authority = after.split(|character: char| character.is_whitespace() || "/\"'<".contains(character)).next();
        // The user name of an SSH URL is no secret, and is needed.
        let is_http = before.ends_with("http://") || before.ends_with("https://");
        let length =
            authority.filter(|_| is_http).and_then(|authority| authority.rfind('@')).map_or(0, |index| index + 1);
        result += before;
        rest = &after[length..];
    }
    if result.len() + rest.len() == text.len() { text.into() } else { (result + rest).into() }
}

fn remove_element(text: &str, name: &str) -> String {
    let (start_tag, end_tag) = (format!("<{name}>"), format!("</{name}>"));
    match text.find(&start_tag).zip(text.rfind(&end_tag)).filter(|(start, end)| start < end) {
        Some((start, end)) => format!("{}{}", &text[..start], &text[end + end_tag.len()..]),
        None => text.to_owned(),
    }
}

fn remove_json_credentials(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else { return };
    fields.retain(|key, field| match field {
        Value::String(text) => !must_withhold(key, text),
        Value::Object(_) => !looks_secret(key) && !CREDENTIAL_OBJECTS.contains(&key.as_str()),
        _ => true,
    });
    fields.values_mut().for_each(remove_json_credentials);
}

/// Returns whether `line` opens or closes a string in triple quotes.
fn toggles_string(line: &str) -> bool {
    (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1
}

/// Returns how many of `lines` the setting on the first one takes: until its brackets and quotes close, and then
/// those that are indented further.
fn count_setting_lines(lines: &[&str]) -> usize {
    let get_indentation = |line: &str| line.len() - line.trim_start().len();
    let (mut depth, mut is_quoted) = (0, false);
    for (index, line) in lines.iter().enumerate() {
        depth += line.matches(['{', '[']).count().cast_signed() - line.matches(['}', ']']).count().cast_signed();
        is_quoted ^= toggles_string(line);
        let is_indented = |next: &&str| !next.trim().is_empty() && get_indentation(next) > get_indentation(lines[0]);
        let is_continued = line.trim_end().ends_with('\\') || lines.get(index + 1).is_some_and(is_indented);
        if depth <= 0 && !is_quoted && !is_continued {
            return index + 1;
        }
    }
    // A password may hold a bracket that nothing closes.
    if depth > 0 { 1 } else { lines.len() }
}

/// Returns the configuration file `text` without the settings that hold a credential. A proxy keeps its login.
pub fn remove_credentials(text: &str) -> String {
    if let Ok(mut document @ Value::Object(_)) = serde_json::from_str(text) {
        remove_json_credentials(&mut document);
        return remove_url_credentials(&document.to_string()).into_owned();
    }
    let text = CREDENTIAL_ELEMENTS.iter().fold(text.replace("\r\n", "\n"), |text, name| remove_element(&text, name));
    let lines: Vec<&str> = text.split_inclusive(['\n', '\r']).collect();
    let (mut result, mut rest) = (String::new(), &lines[..]);
    while let Some(first_line) = rest.first() {
        let line = remove_url_credentials(first_line);
        let (key, value) = split_setting(&line);
        // A comment can hold a credential too, but most are prose. A table's header names a registry.
        let is_prose = key.len() == 1 && !key.starts_with(char::is_alphabetic) || key.starts_with(['!', '[']);
        let is_proxy =
            is_network_setting(key) || ["proxies", "proxy_servers:"].iter().any(|it| [key, value].contains(it));
        let is_withheld =
            must_withhold(if is_prose { "" } else { key }, value) || toggles_string(&line) && looks_secret(key);
        let line_count = match key {
            "proxies" if is_proxy => {
                rest.iter().position(|line| line.contains("</proxies>")).map_or(1, |index| index + 1)
            }
            _ if is_proxy || is_withheld => count_setting_lines(rest),
            _ => 1,
        };
        if is_proxy {
            result += &rest[..line_count].concat();
        } else if !is_withheld {
            result += &line;
        }
        rest = &rest[line_count..];
    }
    result
}

#[cfg(test)]
mod tests {
    use super::remove_credentials;

    #[test]
    fn each_tool_keeps_its_mirror_and_loses_its_login() {
        for (kept, removed) in [
            ("registry=https://m.example/\ralways-auth=true\r", "//m.example/:_authToken=abc\r\n_auth=abc\r\n"),
            ("", "//m.example/npm-proxy/:_authToken=abc\n"),
            ("silent\n", "user = \"me:pw\"\nheader = \"Authorization: Bearer abc123\"\n"),
            ("[install.scopes]\n", "\"@org\" = { token = \"abc123\", url = \"https://m.example\" }\n"),
            ("channels:\n  - conda-forge\n", "  - https://m.example/t/abc123/private\n"),
            ("<proxies>\n<password>pw</password>\n</proxies>\n", "  <gpg.passphrase>abc</gpg.passphrase>\n"),
            ("[registry]\nglobal-credential-providers = [\n  \"cargo:token\",\n]\n", "token = \"abc\"\n"),
            ("[env]\n", "DEPLOY_KEY = \"\"\"\nabc\n\"\"\"\n"),
            ("maven {\n", "credentials {\n  username 'me'\n}\nsigningKey=abc\\\ndef\n"),
            ("\"/src/auth-service\" = \"nightly\"\n1password-cli = \"2.30.0\"\ngit-secret latest\n", ""),
            ("proxy_servers:\n  https: http://me:pw@proxy\n", "anaconda_token: abc\n"),
            ("https-proxy=http://me:pw@proxy:8080\n", "//m.example/:_password=\"abc\"\n"),
            ("npmRegistryServer: https://m.example\nnpmAlwaysAuth: true\n", "  npmAuthToken: abc\nnpmAuthIdent: a:b\n"),
            ("registry \"https://m.example\"\n", "\"//m.example/:_authToken\" abc\n"),
            ("[registries.m]\ncredential-provider = \"cargo:token\"\n", "token = \"abc\"\n"),
            ("BUNDLE_MIRROR__ALL: \"https://m.example\"\n", "BUNDLE_GEMS__EXAMPLE__COM: \"a:b\"\n"),
            ("systemProp.https.proxyPassword=pw\n", "signing.password=abc\ngpr.key=abc\nsigningKey=abc\n"),
            ("<settings>\n<mirrors/>", "<servers>\n<server><password>abc</password></server>\n</servers>"),
        ] {
            assert_eq!(remove_credentials(&format!("{kept}{removed}")), kept);
        }
        let composer =
            r#"{"config": {"gitlab-token": {"m.example": "abc"}, "github-oauth": {"a": "b"}, "timeout": 5}}"#;
        assert_eq!(remove_credentials(composer), r#"{"config":{"timeout":5}}"#);
        let index = "index-url = https://me:p@ss@m.example/simple https://b.example/a@b\nurl = ssh://git@host/\n";
        assert_eq!(remove_credentials(index), index.replace("me:p@ss@", ""));
    }
}
