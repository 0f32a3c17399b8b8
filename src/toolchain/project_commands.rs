//! The commands that a project runs on itself, in CI and from its task runner, which show how it uses a tool.

use super::command_line::{Words, split_commands};
use super::source_tree::{Directory, find_word};
use super::{just, make};

/// Returns the text of the CI files, and of the Makefile and the justfile in `directory`.
pub(super) fn read_project_commands(directory: &Directory<'_>) -> String {
    let mut texts = vec![directory.get_ci_text().to_owned()];
    texts.extend(make::read_makefile(directory));
    texts.extend(just::read_justfile(directory));
    texts.join("\n")
}

/// Returns the arguments of each command in `text` that runs `program` with one of `subcommands`.
pub(super) fn list_invocations(text: &str, program: &str, subcommands: &[&str]) -> Vec<Words> {
    let mut invocations = Vec::new();
    for (_, after) in find_word(text, program) {
        let line = after.lines().next().unwrap_or_default();
        let words = split_commands(line).into_iter().next().unwrap_or_default();
        let mut words = words.into_iter().skip_while(|word| word.starts_with(['+', '-']));
        if words.next().is_some_and(|word| subcommands.contains(&word.as_str())) {
            invocations.push(words.collect());
        }
    }
    invocations
}

/// Returns each value of `option` among `arguments`, whether a space or `=` precedes it.
pub(super) fn list_option_values<'t>(arguments: &'t [String], option: &str) -> Vec<&'t str> {
    let words: Vec<&str> = arguments.iter().flat_map(|argument| argument.split('=')).collect();
    words.windows(2).filter(|pair| pair[0] == option).map(|pair| pair[1]).collect()
}
