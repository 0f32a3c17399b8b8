//! Selects the interpreter from which a virtual environment is created.

use super::configuration::Configuration;

/// The latest minor version that `python3` is assumed to satisfy as a lower bound. Debian 12 has it.
pub(super) const ASSUMED_MINOR_VERSION: u32 = 11;

/// Returns the command that creates `.venv`. If the project needs a particular version, that is tried before `python3`.
pub(super) fn format_venv_command(project: &Configuration<'_>) -> String {
    let default_command = "python3 -m venv .venv";
    match find_pinned_version(project).or_else(|| find_required_version(project)) {
        Some(minor) => format!("python3.{minor} -m venv .venv 2>/dev/null || {default_command}"),
        None => default_command.to_owned(),
    }
}

fn find_pinned_version(project: &Configuration<'_>) -> Option<u32> {
    let mut texts = [".python-version", "runtime.txt"].into_iter().filter_map(|path| project.directory.read_text(path));
    texts.find_map(|text| parse_minor_version(text.trim_start_matches("python-")))
}

/// Returns a minor version that satisfies `requires-python`, if `python3` might not.
fn find_required_version(project: &Configuration<'_>) -> Option<u32> {
    let specifiers = project.pyproject["project"]["requires-python"].as_str();
    let specifiers = specifiers.or(project.setup_cfg["options"]["python_requires"].as_str())?.replace(' ', "");
    let mut lower_bound = None;
    for specifier in specifiers.split(',') {
        let version = specifier.trim_start_matches(['<', '>', '=', '~', '!']);
        let Some(minor) = parse_minor_version(version) else { continue };
        match specifier.trim_end_matches(version) {
            "<" => return minor.checked_sub(1),
            "==" | "<=" => return Some(minor),
            "~=" if version.matches('.').count() == 2 => return Some(minor),
            ">=" | ">" | "~=" => lower_bound = Some(minor),
            _ => {}
        }
    }
    lower_bound.filter(|minor| *minor > ASSUMED_MINOR_VERSION)
}

fn parse_minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("3.")?.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}
