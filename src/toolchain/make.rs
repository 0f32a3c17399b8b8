//! A Makefile's test and lint targets.

use super::descriptor::{Project, Toolchain};
use super::source_tree::{Directory, remove_comment_lines};
use super::task_runner::select_tasks;

/// In the order in which `make` looks for them.
const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];

pub(super) const TOOLCHAIN: Toolchain =
    Toolchain { markers: MAKEFILES, is_fallback: true, detect: detect_project, ..Toolchain::DEFAULT };

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let makefile = read_makefile(directory)?;
    Some(select_tasks("make", &list_targets(&makefile)))
}

/// Returns the text of the Makefile, and of the committed files that it includes by a literal path.
pub(super) fn read_makefile(directory: &Directory<'_>) -> Option<String> {
    let makefile = remove_comment_lines(&MAKEFILES.iter().find_map(|name| directory.read_text(name))?);
    let directives = makefile.lines().filter_map(|line| line.trim_start_matches('-').strip_prefix("include "));
    let paths = directives.flat_map(str::split_whitespace).map(|path| path.trim_start_matches("./"));
    let mut texts: Vec<String> = paths.filter_map(|path| directory.read_text(path)).collect();
    texts.push(makefile);
    Some(remove_comment_lines(&texts.join("\n")))
}

fn list_targets(makefile: &str) -> Vec<&str> {
    let lines = makefile.lines().filter(|line| !line.starts_with('\t')).filter_map(|line| line.split_once(':'));
    let rules =
        lines.filter(|(targets, rest)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('='));
    rules.flat_map(|(targets, _)| targets.split_whitespace()).collect()
}
