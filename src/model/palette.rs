//! Which of an agent's tool calls pass without a question.

use schemars::JsonSchema;

use super::commands::{DEEPEST, SHELLS, commands};
use super::text::words;
use super::{Plan, Ticket};

words! {
    #[derive(JsonSchema)]
    Tool {
        /// Reading and searching files.
        Read = "read",
        /// Writing files.
        Edit = "edit",
        /// Running commands, other than destructive ones.
        Shell = "shell",
        /// Fetching pages and searching the web.
        Web = "web",
        /// Everything else, such as the tools of your own MCP servers.
        Other = "other",
    }
}

/// Programs, each with the words that make a call of it destructive. With none, every call is.
const DESTRUCTIVE: [(&[&str], &[&[&str]]); 9] = [
    (&["sudo", "doas", "mkfs", "shred", "shutdown", "reboot", "dropdb"], &[&[]]),
    (
        &["git"],
        &[
            &["push"],
            &["reset", "--hard"],
            &["clean", "-f"],
            &["clean", "--force"],
            &["branch", "-D"],
            &["branch", "--delete", "--force"],
            &["branch", "-d", "-f"],
            &["tag", "-d"],
            &["tag", "--delete"],
            &["update-ref"],
            &["filter-branch"],
            &["filter-repo"],
            &["reflog", "expire"],
            &["stash", "drop"],
            &["stash", "clear"],
            &["worktree", "remove"],
        ],
    ),
    (&["npm", "pnpm", "yarn", "bun", "cargo", "uv", "poetry"], &[&["publish"], &["unpublish"], &["yank"]]),
    (&["twine", "gem"], &[&["upload"], &["push"]]),
    (&["gh", "glab"], &[&["merge"], &["delete"], &["release", "create"]]),
    (&["docker", "podman"], &[&["push"], &["prune"], &["volume", "rm"]]),
    (&["kubectl", "helm", "terraform", "tofu"], &[&["apply"], &["delete"], &["destroy"], &["uninstall"]]),
    (&["aws", "gcloud", "az"], &[&["rm"], &["rb"], &["delete"]]),
    (&["psql", "mysql", "redis-cli"], &[&["drop"], &["truncate"], &["flushall"], &["flushdb"]]),
];

#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    /// As the agent names it.
    pub name: String,
    /// `None` for what touches nothing, such as the agent's to-do list.
    pub kind: Option<Tool>,
    /// The command, the path or the arguments.
    pub subject: String,
    /// Whether `subject` is shell text.
    pub is_a_command: bool,
}

impl Tool {
    pub const USUAL: &[Self] = &[Self::Read, Self::Edit, Self::Shell];
}

impl Plan {
    pub fn palette<'a>(&'a self, ticket: &'a Ticket) -> &'a [Tool] {
        [&ticket.tools, &self.tools].into_iter().find(|tools| !tools.is_empty()).map_or(Tool::USUAL, Vec::as_slice)
    }
}

impl ToolCall {
    /// What to ask a person, unless it may go ahead. `lane` is the folder that it works in.
    pub fn objection(&self, palette: &[Tool], lane: &str) -> Option<String> {
        if self.is_a_command && is_destructive(&self.subject, lane) {
            return Some(format!("run a destructive command: {}", self.subject));
        }
        let kind = self.kind.filter(|kind| !palette.contains(kind))?;
        Some(format!("use a tool outside its palette ({kind}): {} {}", self.name, self.subject))
    }
}

fn is_destructive(script: &str, lane: &str) -> bool {
    let mut has_left = false;
    commands(&script.replace("\\\n", " ")).any(|(mut program, mut arguments)| {
        // What follows `sh -c` is a command in its turn.
        for depth in 0.. {
            match SHELLS.contains(&base_name(program)).then(|| commands_after_a_shell(&arguments)).flatten() {
                Some(_) if depth == DEEPEST => return true,
                Some(inner) => (program, arguments) = inner,
                None => break,
            }
        }
        let is_elsewhere = |path: &&str| is_outside(path, lane) || has_left && !path.starts_with(['-', '/', '$']);
        match base_name(program) {
            "cd" => has_left = arguments.first().is_none_or(is_elsewhere),
            "rm" => return arguments.iter().take_while(|word| !word.ends_with(['>', '<'])).any(is_elsewhere),
            "find" if arguments.contains(&"-delete") => return arguments.first().is_some_and(is_elsewhere),
            "dd" => return arguments.iter().any(|word| word.starts_with("of=/dev/") && *word != "of=/dev/null"),
            program => {
                let has = |wanted: &&str| arguments.iter().any(|word| is_the_word(word, wanted));
                let is_named = |name: &&str| program.split('.').next() == Some(name);
                let calls = DESTRUCTIVE.iter().filter(|(names, _)| names.iter().any(is_named));
                let begins = |words: &[&str]| program != "git" || git_command(&arguments) == words.first().copied();
                return calls.flat_map(|(_, calls)| *calls).any(|words| begins(words) && words.iter().all(has));
            }
        }
        false
    })
}

fn commands_after_a_shell<'a>(arguments: &[&'a str]) -> Option<(&'a str, Vec<&'a str>)> {
    let at = arguments.iter().position(|word| is_the_word(word, "-c"))?;
    let inner = arguments[at + 1..].join(" ");
    let (_, rest) = commands(&inner).next()?;
    let at = arguments.len() - rest.len() - 1;
    Some((arguments[at], arguments[at + 1..].to_vec()))
}

fn git_command<'a>(mut arguments: &[&'a str]) -> Option<&'a str> {
    loop {
        arguments = match arguments {
            ["-C" | "-c" | "--git-dir" | "--work-tree", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return arguments.first().copied(),
        }
    }
}

fn base_name(program: &str) -> &str {
    program.rsplit(['/', '\\']).next().unwrap_or(program)
}

/// A short option is also found in a cluster, such as `-f` in `-xfd`.
fn is_the_word(word: &str, wanted: &str) -> bool {
    match (wanted.strip_prefix('-').filter(|letter| letter.len() == 1), word.strip_prefix('-')) {
        (Some(letter), Some(cluster)) => !cluster.starts_with('-') && cluster.contains(letter),
        _ => word.eq_ignore_ascii_case(wanted),
    }
}

fn is_outside(path: &str, lane: &str) -> bool {
    let path = path.replace(['"', '\'', '{', '}'], "");
    let is_in = |folder: &str| path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let is_scratch = path.strip_prefix("/tmp/").is_some_and(|rest| !rest.is_empty() && !rest.starts_with('*'));
    path.split('/').any(|part| [".git", ".."].contains(&part))
        || is_in("$HOME")
        || path.starts_with(['/', '~']) && !is_in(lane) && !is_scratch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn destructive_commands_are_found_however_they_are_wrapped() {
        for command in [
            "git push --force",
            "cargo test && git -C . push origin +main",
            "/bin/bash -lc 'GIT_TRACE=1 git push -f'",
            "bash -c \"sh -c 'git reset --hard'\"",
            "git \\\n  push",
            "echo $(git clean -xfd)",
            "rm -rf ~/",
            "rm -rf \"${HOME}/x\"",
            "rm -r /lane-2",
            "rm -rf src/../..",
            "rm -rf .git",
            "rm -rf /tmp/*",
            "cd / && rm -rf usr",
            "find ~ -name x -delete",
            "timeout 5 /usr/bin/sudo make install",
            "mkfs.ext4 disk",
            "psql -c 'DROP TABLE users'",
            "npm publish",
            "git branch | xargs -I{} sh -c 'git branch -D {}'",
            "bash -c 'git push --force '",
            "git branch --delete --force x",
            "git tag -d v1",
        ] {
            assert!(is_destructive(command, "/lane"), "{command}");
        }
    }

    #[test]
    fn everyday_commands_are_not() {
        for command in [
            "git status && git diff --stat",
            "grep -r 'git push' docs",
            "rm -rf target /lane/out \"$TMPDIR/x\" /tmp/mission-1/x",
            "cd /lane/web && rm -r dist",
            "/bin/bash -lc 'cargo test'",
            "git clean -n",
            "git branch -d old",
            "sh -c",
            "git stash push",
            "git commit -m 'Add push support'",
            "rm -f out.txt > /dev/null",
            "dd if=x of=/dev/null",
        ] {
            assert!(!is_destructive(command, "/lane"), "{command}");
        }
    }
}
