//! Guards: the changes that a worker may not land without a person, unless its ticket's `paths` names them.
//!
//! They keep a worker from passing by weakening what judges it.

mod scripts;

use std::path::Path;

use self::scripts::Scripts;
use super::path_patterns::{build_glob_set, build_unanchored_glob_set};
use super::{Digest, Revision, Ticket, text};

const PROTECTED: [&str; 15] = [
    ".mission",
    ".worktreeinclude",
    ".github/workflows",
    ".github/actions",
    ".gitlab-ci.yml",
    ".gitlab/ci",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".woodpecker*",
    ".circleci",
    ".buildkite",
    ".ci",
    ".travis.yml",
    "Jenkinsfile",
    "{azure,bitbucket}-pipelines.yml",
];

/// What agents, editors, shells and hook managers obey or run on a person's own machine, in any directory.
const TOOL_CONFIGURATION: [&str; 24] = [
    "{AGENTS,AGENTS.override,CLAUDE,CLAUDE.local,GEMINI}.md",
    ".{agents,claude,codex,gemini,opencode}",
    ".mcp.json",
    "opencode.{json,jsonc}",
    ".{cursor,kiro,roo,windsurf}",
    ".{cline,cursor,windsurf}rules",
    ".aider.conf.yml",
    ".github/{copilot-instructions.md,agents,hooks,instructions}",
    ".{idea,vscode,zed}",
    "*.code-workspace",
    ".{devcontainer,devcontainer.json}",
    ".{exrc,nvim.lua,nvimrc}",
    ".dir-locals.el",
    ".envrc",
    "{mise,.mise}.toml",
    "{mise,.mise}.*.toml",
    ".husky",
    ".githooks",
    ".pre-commit-config.{yaml,yml}",
    "prek.toml",
    "{lefthook,.lefthook}.*",
    "{lefthook,.lefthook}-local.*",
    ".lefthook",
    ".{simple-git-hooks,lintstagedrc}*",
];

/// A file that a run changes.
pub struct Touched<'a> {
    pub path: &'a Path,
    pub existed: bool,
    /// Names its new content. `None` if the run deletes it.
    pub version: Option<String>,
}

/// Gives a file's text, before the run or after it.
pub type Reader<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// What trips a guard, each in words that name the content too, so that accepting one change accepts no other.
pub fn trips(
    revision: &Revision,
    ticket: &Ticket,
    files: &[Touched<'_>],
    before: Reader<'_>,
    after: Reader<'_>,
) -> Vec<String> {
    let named = build_glob_set(ticket.paths.iter().map(String::as_str));
    let built_in = build_glob_set(PROTECTED);
    let protected = build_unanchored_glob_set(
        revision.settings_of(&ticket.repo).protect.iter().map(String::as_str).chain(TOOL_CONFIGURATION),
    );
    let scripts = std::cell::LazyCell::new(|| Scripts::run_by(revision, &ticket.repo, before));
    let trip = |file: &Touched<'_>| {
        let path = text::printable(&file.path.to_string_lossy()).replace('\n', "\\n");
        let Some(version) = &file.version else { return Some(format!("deletes {path}")) };
        if built_in.is_match(file.path) || protected.is_match(file.path) {
            Some(format!("changes {path}, which is protected (to {version})"))
        } else if !file.existed {
            // Only a few names can shadow, and finding the scripts takes reading them.
            let could_shadow = path.to_lowercase().ends_with("file");
            (could_shadow && scripts.shadows.contains(file.path))
                .then(|| format!("adds {path}, which a check would run (to {version})"))
        } else if scripts.files.contains(file.path) {
            Some(format!("changes {path}, which a check runs (to {version})"))
        } else {
            let changed = scripts.changed_in_package(file.path, before, after);
            let version = Digest::of(format!("{changed:?}"));
            let names = text::list(changed.iter().map(|(name, _)| format!("`{name}`")), "and");
            (!changed.is_empty())
                .then(|| format!("changes {names} in {path}, which a check runs (to {})", version.short()))
        }
    };
    files.iter().filter(|file| !named.is_match(file.path)).filter_map(trip).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fixture::revision;

    const PACKAGE: &str =
        r#"{"version": "1", "scripts": {"test": "npm run unit", "unit": "node t/unit.js", "dev": "x"}}"#;

    /// Whether it trips a guard to give this file new content, or to delete it.
    fn is_held(verify: &str, paths: &str, path: &str, content: Option<&str>) -> bool {
        let revision = revision(
            &format!("tickets: {{ id: a, title: A, paths: [{paths}], verify: '{verify}' }}"),
            "protect = ['db/**', '*.lock']",
        );
        let before = |path: &Path| {
            let content = match path.to_str()? {
                "package.json" | "web/package.json" => PACKAGE,
                "Makefile" => "test: lib.c\n\t@./t/inner.sh\n",
                "t/run.sh" => "set -e\n. t/inner.sh\n",
                "t/near.sh" => "sh \"$(dirname \"$0\")/inner.sh\"\ncd \"${0%/*}\"/..; python3 t/a.py\n",
                "t/inner.sh" | "t/unit.js" | "t/a.py" | "lib.c" => "",
                _ => return None,
            };
            Some(content.to_owned())
        };
        let file = Touched {
            path: path.as_ref(),
            existed: before(path.as_ref()).is_some(),
            version: content.map(str::to_owned),
        };
        !trips(&revision, &revision.tickets()[0], &[file], &before, &|_| content.map(str::to_owned)).is_empty()
    }

    #[test]
    fn deleting_a_file_or_changing_a_protected_one_is_held_unless_the_ticket_names_it() {
        for (path, content, paths) in [
            ("lib.c", None, "'*.c'"),
            (".mission/config.toml", Some(""), ".mission/"),
            (".github/workflows/new.yml", Some(""), ".github/**"),
            ("db/1.sql", Some(""), "db/1.sql"),
            (".claude/settings.json", Some(""), ".claude"),
            (".mcp.json", Some(""), ".mcp.json"),
            ("api/.envrc", Some(""), "api"),
            (".husky/pre-commit", Some(""), ".husky/*"),
            (".vscode/tasks.json", Some(""), ".vscode"),
            ("lefthook.yml", Some(""), "lefthook.yml"),
            ("web/AGENTS.md", Some(""), "web/*.md"),
            ("CLAUDE.md", Some(""), "CLAUDE.md"),
            ("web/yarn.lock", Some(""), "web"),
        ] {
            assert!(is_held("x", "src", path, content) && !is_held("x", paths, path, content), "{path}");
        }
    }

    #[test]
    fn a_script_that_a_check_runs_is_held_and_a_file_that_it_only_reads_is_not() {
        for (verify, path, held) in [
            ("./t/run.sh", "t/run.sh", true),
            ("true && CI=1 bash -e \"t/run.sh\" --all", "t/inner.sh", true),
            ("cd t; timeout 9 python3 a.py", "t/a.py", true),
            ("bash -euo pipefail t/run.sh", "t/run.sh", true),
            ("uv run --with x python t/a.py", "t/a.py", true),
            ("uv run t/a.py", "t/a.py", true),
            ("uv run pytest t/a.py", "t/a.py", false),
            ("make test", "Makefile", true),
            ("make test", "t/inner.sh", true),
            ("npm test", "t/unit.js", true),
            ("sh t/near.sh", "t/inner.sh", true),
            ("sh t/near.sh", "t/a.py", true),
            ("make test", "GNUmakefile", true),
            ("make test", "Dockerfile", false),
            ("make test", "lib.c", false),
            ("grep -q x t/run.sh", "t/run.sh", false),
            ("sh t/new.sh", "t/new.sh", false),
        ] {
            assert_eq!(is_held(verify, "", path, Some("")), held, "{verify}: {path}");
        }
    }

    #[test]
    fn only_the_package_scripts_that_a_check_runs_are_held() {
        for (from, to, held) in
            [("t/unit", "t/none", true), ("\"dev\"", "\"pretest\"", true), ("\"x\"", "\"y\"", false), ("1", "2", false)]
        {
            let content = PACKAGE.replace(from, to);
            assert_eq!(is_held("npm test", "", "package.json", Some(&content)), held, "{to}");
            let is_rewritten = held && from != "\"dev\"";
            for command in ["npm test --workspaces", "pnpm --filter web test", "yarn workspace web test"] {
                assert_eq!(is_held(command, "", "web/package.json", Some(&content)), is_rewritten, "{to}");
            }
            assert_eq!(is_held("cd web && pnpm run test", "", "web/package.json", Some(&content)), held, "{to}");
        }
    }
}
