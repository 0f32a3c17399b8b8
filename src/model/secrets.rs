//! What must never be stored: the values that this machine keeps secret, and well-known token shapes.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};

use super::credentials::{find_url_password, list_secret_values, looks_secret};

const MASK: &str = "[redacted]";
const SHAPED: &str = "what looks like a token or a key";
/// A shorter value turns up by chance too often to be hidden.
const SHORTEST: usize = 6;
const MOST_VALUES: usize = 5000;

/// How each begins, which is enough to rule out nearly every text, and the rest of it.
const SHAPES: [(&[&str], &str); 12] = [
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"[A-Za-z0-9]{30,}"),
    (&["github_pat_"], r"\w{30,}"),
    (&["glpat-", "glrt-", "gldt-"], r"[\w.-]{20,}"),
    (&["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-"], r"[\w-]{20,}"),
    (&["sk-", "hf_", "npm_", "lin_api_"], r"[A-Za-z0-9]{32,}"),
    (&["sk_live_", "rk_live_"], r"[A-Za-z0-9]{20,}"),
    (&["AKIA", "ASIA"], r"[A-Z0-9]{16}\b"),
    (&["ya29.", "GOCSPX-"], r"[\w.-]{20,}"),
    (&["AIza"], r"[\w-]{35}"),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "pypi-AgE"], r"[\w-]{20,}"),
    (&["eyJ"], r"[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}"),
    (&["PRIVATE KEY-----"], r"(\s|\\n)+[A-Za-z0-9+/=]{40}[A-Za-z0-9+/=\s\\]*"),
];

static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = SHAPES.map(|(starts, rest)| format!(r"\b(?:{}){rest}", starts.join("|")));
    RegexBuilder::new(&shapes.join("|")).unicode(false).build().expect("the built-in shapes are valid")
});

#[derive(Debug, Default)]
pub struct Secrets {
    /// What a message may call each value.
    names: Vec<String>,
    values: Option<AhoCorasick>,
}

pub struct Found<'a> {
    pub name: &'a str,
    pub range: Range<usize>,
}

/// Returns whether `bytes` may hold a token of a well-known shape. Compiling the shapes takes longer than most commands do.
fn may_hold_token(bytes: &[u8]) -> bool {
    let has_prefix = |prefix: &&str| bytes.windows(prefix.len()).any(|window| window == prefix.as_bytes());
    bytes.len() > 4096 || SHAPES.iter().any(|(prefixes, _)| prefixes.iter().any(has_prefix))
}

/// Returns whether `text` holds a token of a well-known shape.
pub(super) fn holds_token(text: &str) -> bool {
    may_hold_token(text.as_bytes()) && SHAPE.is_match(text.as_bytes())
}

/// Such as `localhost:5432` or `https://example.com/`, with nothing in it that could let anyone in.
fn is_an_address(value: &str) -> bool {
    let (scheme, rest) = value.split_once("://").map_or((false, value), |(_, rest)| (true, rest.trim_end_matches('/')));
    let (host, port) = rest.split_once(':').unwrap_or((rest, ""));
    (scheme || !port.is_empty())
        && host.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte))
        && port.parse::<u16>().is_ok() != port.is_empty()
}

/// The names and values in a file such as `.env`, an `.npmrc`, a `.netrc`, JSON or a key.
pub fn list_assignments(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with(['#', '-'])).flat_map(|line| {
        let separator = [line.find(": "), line.trim_end_matches('=').find('=')].into_iter().flatten().min();
        let (name, value) = separator.map_or(("", line), |at| (&line[..at], line[at + 1..].trim()));
        let quoted = value.chars().next().filter(|c| ['"', '\''].contains(c)).and_then(|quote| {
            value[1..].match_indices(quote).find(|(at, _)| !value[..=*at].ends_with('\\')).map(|(at, _)| &value[1..=at])
        });
        let value = quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or_default().trim());
        // A line may hold several, each after its name.
        let words: Vec<&str> =
            line.split([' ', '\t', '"', ',', '{', '}']).filter(|word| !["", ":", "="].contains(word)).collect();
        let inner =
            words.windows(2).filter(|pair| !pair[0].contains('=') && looks_secret(pair[0]) && pair[0] != name.trim());
        let inner: Vec<_> =
            inner.map(|pair| (pair[0], pair[1])).filter(|_| name.is_empty() || line.starts_with('{')).collect();
        inner.into_iter().chain([(name.trim_start_matches("export ").trim().trim_matches('"'), value)])
    })
}

impl Secrets {
    /// From the environment, from the included files, each given as its path and its text, and from `credentials`,
    /// each given as the path of its file and its value.
    pub fn new(
        environment: impl IntoIterator<Item = (String, String)>,
        files: impl IntoIterator<Item = (String, String)>,
        credentials: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let mut known: Vec<(String, String)> = Vec::new();
        let mut add = |name: String, value: &str, is_secret: bool| {
            let values = is_secret
                .then_some(value)
                .into_iter()
                .chain(find_url_password(value))
                .flat_map(str::lines)
                .map(str::trim);
            known.extend(values.filter(|value| value.len() >= SHORTEST).map(|value| (name.clone(), value.to_owned())));
        };
        for (name, value) in environment {
            for secret in list_secret_values(&name, &value) {
                add(format!("the value of ${name}"), secret, true);
            }
        }
        for (path, value) in credentials {
            add(format!("a value from {path}"), &value, true);
        }
        for (path, text) in files {
            for (name, value) in list_assignments(&text) {
                // `NODE_ENV=development` is no reason to hide that word everywhere.
                let is_a_word = value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_lowercase());
                let stands_alone = name.is_empty() && value.contains(char::is_whitespace);
                add(
                    format!("a value from {path}"),
                    value,
                    looks_secret(name) || value.len() >= 8 && !is_a_word && !stands_alone && !is_an_address(value),
                );
            }
        }
        let (names, values): (Vec<_>, Vec<_>) = known.into_iter().take(MOST_VALUES).unzip();
        let searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&values);
        Self { names, values: (!values.is_empty()).then(|| searcher.expect("the values fit in memory")) }
    }

    /// Every secret in the bytes, by where it starts. They may overlap.
    pub fn find(&self, bytes: &[u8]) -> Vec<Found<'_>> {
        let values = self.values.iter().flat_map(|values| values.find_overlapping_iter(bytes));
        let mut found: Vec<_> = values.map(|it| Found { name: &self.names[it.pattern()], range: it.range() }).collect();
        if may_hold_token(bytes) {
            found.extend(SHAPE.find_iter(bytes).map(|it| Found { name: SHAPED, range: it.range() }));
        }
        found.sort_by_key(|found| found.range.start);
        found
    }

    /// The text from byte `from` on. What comes before is only searched.
    pub fn redact_from(&self, text: &str, mut from: usize, is_public: &dyn Fn(&[u8]) -> bool) -> String {
        let mut redacted = String::new();
        for Found { range, name } in self.find(text.as_bytes()) {
            // Hiding a token never spoils a sentence, and output may be full of them.
            if range.end > from && (name == SHAPED || !is_public(&text.as_bytes()[range.clone()])) {
                redacted += text.get(from..range.start).unwrap_or_default();
                redacted += if range.start < from && redacted.ends_with(MASK) { "" } else { MASK };
                from = range.end;
            }
        }
        redacted + &text[from..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(environment: &[(&str, &str)], file: &str, text: &str) -> String {
        let environment = environment.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Secrets::new(environment, [(".env".to_owned(), file.to_owned())], [])
            .redact_from(text, 0, &|_| false)
            .replace(MASK, "*")
    }

    #[test]
    fn only_variables_that_look_secret_are_hidden() {
        let environment = [
            ("MY_API_KEY", "one-1111"),
            ("db_password", "two-2222"),
            ("DATABASE_URL", "postgres://app:three-33@host/db"),
            ("KEYBOARD", "colemak"),
            ("SSH_AUTH_SOCK", "/run/agent"),
            ("MAX_TOKENS", "100000"),
        ];
        let text = "one-1111two-2222 app:three-33@ colemak /run/agent 100000";
        assert_eq!(redacted(&environment, "", text), "** app:*@ colemak /run/agent 100000");
    }

    #[test]
    fn values_in_an_included_file_are_hidden_however_they_are_written() {
        let file = "# a-comment-1\r\nexport A='one 1111' # note\r\nB = two-2222 # note\nMODE=development\nPASSWORD=hunter\nPORT=3000
            \"key\": \"three=333\",\nZm91ciBmb3VyIGZvdXI=\n";
        let text = "a-comment-1 one 1111 two-2222 development hunter 3000 three=333 Zm91ciBmb3VyIGZvdXI=";
        assert_eq!(redacted(&[], file, text), "a-comment-1 * * development * 3000 * *");
    }

    #[test]
    fn a_value_is_found_beside_others_on_its_line_and_an_address_is_none() {
        let file = r#"A="one-\"1111" # the "live" one
            {"user":"me","api_key":"two-2222","token": "three-33"}
            machine example.com login me password four-444
            URL=http://localhost:3000
            HOST=db.internal:5432
            HOOK=https://example.com/five-555"#;
        let text = r#"one-\"1111 two-2222 three-33 four-444 http://localhost:3000 db.internal:5432 https://example.com/five-555"#;
        assert_eq!(redacted(&[], &file.replace('\n', "\r"), text), "* * * * http://localhost:3000 db.internal:5432 *");
    }

    #[test]
    fn overlapping_values_leave_nothing_between_them() {
        assert_eq!(redacted(&[("A_KEY", "abcdefgh"), ("B_KEY", "efghijkl")], "", "é abcdefghijkl é"), "é * é");
    }

    #[test]
    fn every_shape_is_hidden_and_ordinary_words_are_not() {
        let body = "A1".repeat(20);
        for token in ["ghp_", "github_pat_", "glpat-", "sk-ant-api03-", "sk-", "sk_live_", "xoxb-"]
            .map(|start| format!("{start}{body}"))
        {
            assert_eq!(redacted(&[], "", &format!("a={token};")), "a=*;");
        }
        let others = format!(
            "AKIA{} eyJ{body}.eyJ{body}.{body} -----BEGIN PRIVATE KEY-----\n{body}\n{body}\n-----END",
            &body[..16]
        );
        assert_eq!(redacted(&[], "", &others), "* * -----BEGIN *-----END");
        let ordinary = format!("task-{body} sk-learn npm_config_cache ASIAN");
        assert_eq!(redacted(&[], "", &ordinary), ordinary);
    }
}
