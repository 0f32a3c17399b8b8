//! Finds the members of a workspace from the glob patterns in its manifest.

use globset::GlobBuilder;
use serde_json::Value;

use super::source_tree::Directory;

/// Returns the subdirectories that have a file named `manifest` and match `patterns`. A pattern that starts with `!`
/// excludes what it matches.
pub(super) fn find_members<'a>(directory: &Directory<'a>, manifest: &str, patterns: &[String]) -> Vec<&'a str> {
    let suffix = format!("/{manifest}");
    let mut members: Vec<_> = directory.list_files().filter_map(|path| path.strip_suffix(&suffix)).collect();
    let inclusions = compile_patterns(patterns.iter().map(String::as_str).filter(|pattern| !pattern.starts_with('!')));
    let exclusions = compile_patterns(patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')));
    members.retain(|path| inclusions.iter().any(|matcher| matcher.is_match(path)));
    members.retain(|path| !exclusions.iter().any(|matcher| matcher.is_match(path)));
    members
}

pub(super) fn compile_patterns<'a>(patterns: impl Iterator<Item = &'a str>) -> Vec<globset::GlobMatcher> {
    patterns
        .map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/'))
        .filter_map(|pattern| GlobBuilder::new(pattern).literal_separator(true).build().ok())
        .map(|glob| glob.compile_matcher())
        .collect()
}

/// Returns the strings in the array `value`, or none if it is not an array.
pub(super) fn list_strings(value: &Value) -> Vec<String> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}
