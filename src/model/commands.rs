//! The simple commands in a piece of shell text.
//!
//! This is no shell parser. It follows what people and agents write in good faith.

/// Words that stand before the real command.
const PREFIXES: [&str; 16] = [
    "!", "if", "then", "else", "do", "while", "until", "env", "exec", "time", "timeout", "nice", "eval", "nohup",
    "xargs", "command",
];

/// How far a shell within a shell is followed.
pub(super) const DEEPEST: usize = 32;

pub(super) const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "source", "."];

/// Each command's program and arguments, without their quotes.
pub fn commands(script: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    script.split(['\n', ';', '&', '|', '(', ')', '`']).filter_map(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '@', '{', '}']));
        let leads_in = |word: &&str| {
            PREFIXES.contains(word) || word.contains('=') || word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        };
        let mut words = words.filter(|word| !word.is_empty()).skip_while(leads_in);
        Some((words.next()?, words.collect()))
    })
}
