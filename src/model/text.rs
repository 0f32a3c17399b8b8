//! Shaping text for people, and keeping other people's text from acting as anything else.

use std::borrow::Cow;

/// Gives a plain enum its one spelling, the same in files, JSON and messages.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_ref())
            }
        }
    };
}
pub(crate) use words;

/// Whether it stays one ref's name in a refspec, an argument or a line of input.
pub fn is_a_branch_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('-')
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !name.contains("..")
        && !name.contains("@{")
}

/// Whether a terminal would obey this character, or reorder the text around it, and not show it.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with every hidden character spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let spell = |c: char| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// The first line, printable and short enough for a table or a commit's subject.
pub fn headline(text: &str) -> String {
    const LIMIT: usize = 72;
    let text = text.trim();
    let line = text.lines().next().unwrap_or_default();
    let kept: String = line.chars().take(LIMIT).collect();
    let ellipsis = if kept.len() < text.len() { "…" } else { "" };
    format!("{}{ellipsis}", printable(&kept.replace('\t', " ")))
}

/// The last `count` lines.
pub fn last_lines(text: &str, count: usize) -> &str {
    let text = text.trim_end();
    text.rmatch_indices('\n').nth(count - 1).map_or(text, |(at, _)| &text[at + 1..])
}

/// "a, b and c". A long list is cut short.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>, conjunction: &str) -> String {
    const LIMIT: usize = 16;
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if items.len() > LIMIT {
        let rest = items.drain(LIMIT - 1..).count();
        items.push(format!("{rest} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// "1 ticket", "2 tickets".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "950", "4200", "1,250,000".
pub fn number(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        _ => {
            let digits = number.to_string();
            let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
            groups.collect::<Vec<_>>().join(",")
        }
    }
}

pub fn tokens(count: u64) -> String {
    format!("{} tokens", number(count))
}

/// A small amount does not pass for nothing.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${:.4}", usd.max(0.0001)) } else { format!("${usd:.2}") }
}

/// As far as `limit` characters, with a mark if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(at, _)| format!("{}…", &text[..at]))
}

/// To the minute, in UTC.
pub fn moment(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// "340ms", "4.2s", "3m05s", "2h10m".
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis}ms"),
        1..60 => format!("{seconds}.{}s", millis % 1000 / 100),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// The known name that `typed` is most likely a slip for.
pub fn nearest<T: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let typed = headline(typed).to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::osa_distance(&typed, &name.as_ref().to_lowercase()), name));
    let (edits, name) = scored.min_by_key(|(edits, _)| *edits)?;
    (edits <= name.as_ref().len().max(typed.len()).div_ceil(3) && edits < typed.len()).then_some(name)
}

/// Help for a name that does not exist: the nearest one that does, or else all of them.
pub fn suggest(typed: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match nearest(typed, &known) {
        Some(name) => format!("did you mean `{}`?", name.as_ref()),
        None if known.is_empty() => "none is defined".to_owned(),
        None => format!("expected {}", list(known.iter().map(|name| format!("`{}`", name.as_ref())), "or")),
    }
}

/// Returns whether `word` occurs in `text` other than as a part of a longer name.
pub fn contains_word(text: &str, word: &str) -> bool {
    let is_name_character = |character: char| character.is_alphanumeric() || "_-".contains(character);
    text.match_indices(word).any(|(index, _)| {
        !text[..index].ends_with(is_name_character) && !text[index + word.len()..].starts_with(is_name_character)
    })
}

/// The text as one word of a shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_alphanumeric() || "-_./:@=+,".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_reordering_marks_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\rb\u{202e}\n\tc"), "a\\u{1b}[2J\\rb\\u{202e}\n\tc");
    }

    #[test]
    fn a_headline_cannot_carry_a_trailer() {
        assert_eq!(headline("Title\n\nMission-Run: forged"), "Title…");
    }

    #[test]
    fn a_near_miss_is_suggested_and_a_far_one_gets_the_choices() {
        assert_eq!(suggest("neeeds", ["id", "needs"]), "did you mean `needs`?");
        assert_eq!(suggest("after", ["id", "needs"]), "expected `id` or `needs`");
    }
}
