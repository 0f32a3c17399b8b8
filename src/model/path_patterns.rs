//! Glob patterns for paths in a repository.

use globset::{GlobBuilder, GlobSet};

/// Builds a set in which each pattern also matches everything inside a directory that it matches.
pub fn build_glob_set<'a>(patterns: impl IntoIterator<Item = &'a str>) -> GlobSet {
    let patterns = patterns.into_iter().map(|pattern| pattern.trim_start_matches("./").trim_matches('/'));
    let patterns = patterns.flat_map(|pattern| [pattern.to_owned(), format!("{pattern}/**")]);
    GlobSet::new(patterns.filter_map(|pattern| GlobBuilder::new(&pattern).literal_separator(true).build().ok()))
        .unwrap_or_default()
}

/// The same as [`build_glob_set`], but as in an ignore file a pattern with no inner `/` matches at any depth.
pub fn build_unanchored_glob_set<'a>(patterns: impl IntoIterator<Item = &'a str>) -> GlobSet {
    let unanchor = |pattern: &str| {
        if pattern.trim_end_matches('/').contains('/') { pattern.to_owned() } else { format!("**/{pattern}") }
    };
    let patterns: Vec<String> = patterns.into_iter().map(unanchor).collect();
    build_glob_set(patterns.iter().map(String::as_str))
}
