//! Reads the shell commands in a repository's files, to find which programs they run.
//!
//! This is an approximation of `sh` syntax: it handles quotes, comments and separators, and expands nothing.

use std::mem::take;

use crate::model::text::shell_word;

/// The words of one simple command, without their quotes.
pub(super) type Words = Vec<String>;

/// Splits `script` into simple commands at newlines, `;`, `&` and `|`.
pub(super) fn split_commands(script: &str) -> Vec<Words> {
    let script = script.replace("\\\n", " ");
    script.lines().flat_map(split_line).filter(|words| !words.is_empty()).collect()
}

fn split_line(line: &str) -> Vec<Words> {
    let mut commands = Vec::new();
    let mut words = Words::new();
    let mut word = String::new();
    let mut open_quote = None;
    for character in line.chars() {
        let is_separator = ";&|".contains(character);
        if open_quote == Some(character) {
            open_quote = None;
        } else if open_quote.is_some() {
            word.push(character);
        } else if character == '"' || character == '\'' {
            open_quote = Some(character);
        } else if character == '#' && word.is_empty() {
            break;
        } else if is_separator || character.is_whitespace() {
            push_word(&mut words, take(&mut word));
            if is_separator {
                commands.push(take(&mut words));
            }
        } else {
            word.push(character);
        }
    }
    push_word(&mut words, word);
    commands.push(words);
    commands
}

fn push_word(words: &mut Words, word: String) {
    if !word.is_empty() {
        words.push(word);
    }
}

/// Returns the words after the first one that names `program`, with or without a directory.
pub(super) fn find_arguments<'a>(words: &'a [String], program: &str) -> Option<&'a [String]> {
    let index = words.iter().position(|word| word.rsplit('/').next() == Some(program))?;
    Some(&words[index + 1..])
}

pub(super) fn has_any_word(words: &[String], candidates: &[&str]) -> bool {
    words.iter().any(|word| candidates.contains(&word.as_str()))
}

/// Returns `command` followed by each of `arguments`, quoted.
pub(super) fn append_arguments(command: &str, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut command = command.to_owned();
    for argument in arguments {
        command.push(' ');
        command.push_str(&shell_word(argument.as_ref()));
    }
    command
}

/// Returns a command that runs `command` in the subdirectory `path`, which may be empty.
pub(super) fn prefix_directory(path: &str, command: &str) -> String {
    if path.is_empty() {
        return command.to_owned();
    }
    let disambiguator = if path.starts_with('-') { "./" } else { "" };
    format!("cd {disambiguator}{} && {command}", shell_word(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_split_into_commands_and_words() {
        let cases: &[(&str, &[&[&str]])] = &[
            ("a b && c|d; e", &[&["a", "b"], &["c"], &["d"], &["e"]]),
            ("a 'b && c' \"it's\"", &[&["a", "b && c", "it's"]]),
            ("a \\\n  b # comment\nc#d", &[&["a", "b"], &["c#d"]]),
            ("  \n# comment", &[]),
        ];
        for (script, expected) in cases {
            assert_eq!(split_commands(script), *expected, "{script}");
        }
    }
}
