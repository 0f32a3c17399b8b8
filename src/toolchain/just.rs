//! A justfile's test and lint recipes.

use super::descriptor::{Project, Toolchain};
use super::source_tree::{Directory, remove_comment_lines};
use super::task_runner::select_tasks;

const JUSTFILES: &[&str] = &["justfile", "Justfile", "JUSTFILE", ".justfile"];

pub(super) const TOOLCHAIN: Toolchain =
    Toolchain { markers: JUSTFILES, is_fallback: true, detect: detect_project, ..Toolchain::DEFAULT };

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let justfile = read_justfile(directory)?;
    let recipe_names: Vec<&str> = justfile.lines().filter_map(parse_recipe_name).collect();
    Some(select_tasks("just", &recipe_names))
}

pub(super) fn read_justfile(directory: &Directory<'_>) -> Option<String> {
    Some(remove_comment_lines(&JUSTFILES.iter().find_map(|name| directory.read_text(name))?))
}

/// Returns the name of the recipe that `line` declares, unless the recipe requires an argument.
fn parse_recipe_name(line: &str) -> Option<&str> {
    let (signature, rest) = line.split_once(':')?;
    if line.starts_with(char::is_whitespace) || rest.starts_with('=') {
        return None;
    }
    let mut words = signature.trim_start_matches('@').split_whitespace();
    let name = words.next()?;
    // Every parameter after one with a default has a default too, or is variadic.
    let is_callable = words.next().is_none_or(|parameter| parameter.starts_with('*') || parameter.contains('='));
    is_callable.then_some(name)
}
