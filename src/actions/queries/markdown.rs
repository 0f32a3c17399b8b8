//! Other people's text in Markdown that a forge shows.

use crate::model::text;

/// One line that shows as it was written: it makes no markup, link or mention, and closes no issue.
pub fn plain(words: impl AsRef<str>) -> String {
    let escape = |c: char| match c {
        '@' | '#' => format!("\\{c}&#8288;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    let line = words.as_ref().split_whitespace().collect::<Vec<_>>().join(" ");
    text::printable(&line).chars().map(escape).collect::<String>().replace("://", ":&#8288;//")
}

/// An issue's reference or URL, which a forge links. Nothing in it can end that link.
pub fn link(issue: &str) -> String {
    issue.replace(|c: char| !c.is_alphanumeric() && !":/.-_%#".contains(c), "")
}

pub fn table<const N: usize>(
    page: &mut String,
    title: &str,
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.map(plain).join(" | "))).collect();
    if !rows.is_empty() {
        *page += &format!("\n## {title}\n\n| {} |\n|{}\n{rows}", head.join(" | "), "---|".repeat(N));
    }
}

/// Several lines. None begins with its own text, which GitLab could take for a command.
pub fn quote(words: &str) -> String {
    words.trim().lines().map(|line| format!("> {}  ", plain(line))).collect::<Vec<_>>().join("\n")
}
