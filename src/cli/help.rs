//! The first page of the help, where a list of fifty commands needs headings.

use std::fmt::Write;

use clap::CommandFactory;

use super::Arguments;
use super::commands::GROUPS;

pub(super) fn in_groups() -> clap::Command {
    let mut built = Arguments::command();
    built.build();
    let (heading, name) = (built.get_styles().get_header(), built.get_styles().get_literal());
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (group, names) in GROUPS {
        let _ = writeln!(template, "\n{heading}{group}:{heading:#}");
        for command in names.iter().filter_map(|it| built.find_subcommand(it)).filter(|it| !it.is_hide_set()) {
            let about = command.get_about().cloned().unwrap_or_default();
            let _ = writeln!(template, "  {name}{:<9}{name:#}  {about}", command.get_name());
        }
    }
    Arguments::command().help_template(format!("{template}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind::DisplayHelp;

    use super::*;

    #[test]
    fn every_command_in_the_manual_and_the_examples_parses() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let pages =
            root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
        let text: String = pages.filter_map(|path| std::fs::read_to_string(path).ok()).collect();
        let lines = text.lines().filter_map(|line| line.trim_start().strip_prefix("git mission "));
        let commands = lines
            .filter(|line| !line.starts_with(['[', '<']))
            .filter_map(|line| shlex::split(line.split(" > ").next()?));
        let mut count = 0;
        for words in commands {
            let parsed = Arguments::command().try_get_matches_from(["git-mission".to_owned()].iter().chain(&words));
            assert!(parsed.err().is_none_or(|error| error.kind() == DisplayHelp), "{words:?}");
            count += 1;
        }
        assert!(count > 100);
    }
}
