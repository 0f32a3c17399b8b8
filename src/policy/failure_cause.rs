//! The likely cause of a check or a setup that fails on code which no run has changed.

use crate::model::{Evidence, Exit, text};

/// Lowercase phrases that mark a cause, and the advice for it. The first cause that matches is given.
const CAUSES: [(&[&str], &str); 5] = [
    (
        &["command not found", "executable not found", "failed to spawn"],
        "a program is missing. Install it, or have `lanes.setup` install it",
    ),
    (
        &[
            "requires a different python",
            "not supported by the project",
            "ebadengine",
            "unsupported engine",
            "unsupported environment",
            "requires rustc",
            "requires go",
            "invalid target release",
            "your ruby version is",
        ],
        "the project needs another version of its toolchain. Put that version first on PATH, or select it in `lanes.setup`",
    ),
    (
        &[
            "modulenotfounderror",
            "no module named",
            "cannot find module",
            "cannot find package",
            "cannot load such file",
            "unrecognized arguments",
            "no matching files found",
        ],
        "a dependency or a generated file is missing. Lanes start from a fresh clone, so have `lanes.setup` produce it",
    ),
    (
        &[
            "enotfound",
            "eai_again",
            "could not resolve host",
            "name resolution",
            "name or service not known",
            "network is unreachable",
            "no matching distribution",
            "no matching version",
            "failed to download",
            "npm error 404",
        ],
        "a host cannot be reached, or the registry lacks a package. Check the network, or change the command in `checks` or `lanes.setup`",
    ),
    (
        &["connection refused", "econnrefused", "could not connect to", "cannot connect to the docker daemon"],
        "a service is not running. Start it, or have `lanes.setup` start it on $MISSION_PORT",
    ),
];

/// Returns a sentence that names the likely cause of `evidence`, and the setting that fixes it.
///
/// `missing_env_files` are the checkout's untracked `.env` files that lanes do not get.
pub fn describe_likely_cause(evidence: &Evidence, missing_env_files: &[String]) -> Option<String> {
    // The sandbox has explained itself.
    if evidence.note.contains("sandbox") && !evidence.note.contains("may come from") {
        return None;
    }
    let output = evidence.output.to_lowercase();
    let contains_any = |phrases: &[&str]| phrases.iter().any(|phrase| text::contains_word(&output, phrase));
    let is_about_variables =
        contains_any(&[".env", "environment variable", "environ", "process.env", "keyerror", "field required"]);
    let cause = match evidence.exit {
        Exit::TimedOut => "it needs more time, or it never exits. Raise `timeout`, or change the command".to_owned(),
        Exit::Stalled => {
            "it waits for input or watches files. Give it a command that exits, or raise `stall`".to_owned()
        }
        _ if evidence.never_began() => CAUSES[0].1.to_owned(),
        _ if is_about_variables && !missing_env_files.is_empty() => {
            let files = text::list(missing_env_files, "and");
            format!("it needs {files}, which git does not track. Name that in `.worktreeinclude`")
        }
        _ => match CAUSES.iter().find(|(phrases, _)| contains_any(phrases)) {
            Some((_, advice)) => (*advice).to_owned(),
            None => "the committed code fails it in a fresh clone. Fix the base branch, or change the command in \
                     `checks` or `lanes.setup`"
                .to_owned(),
        },
    };
    Some(format!("Likely cause: {cause}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_names_its_setting() {
        for (exit, output, expected) in [
            (Exit::Code(127), "", "a program is missing"),
            (Exit::Code(2), "E   ModuleNotFoundError: No module named 'httpx'", "have `lanes.setup` produce it"),
            (Exit::Code(1), "Error: connect ECONNREFUSED 127.0.0.1:5432", "a service is not running"),
            (Exit::Code(1), "KeyError: 'SECRET_KEY'", "it needs api/.env, which git does not track"),
            (Exit::Code(1), "Package 'app' requires a different Python: 3.9", "another version of its toolchain"),
            (Exit::Stalled, "Waiting for file changes", "raise `stall`"),
            (Exit::Code(1), "FileNotFoundError: a", "Fix the base branch"),
            (Exit::Code(1), "1 failed, 8 passed", "Fix the base branch"),
        ] {
            let evidence = Evidence { exit, output: output.to_owned(), ..crate::model::fixture::evidence(false) };
            let cause = describe_likely_cause(&evidence, &["api/.env".to_owned()]).unwrap();
            assert!(cause.contains(expected), "{output}: {cause}");
        }
    }
}
