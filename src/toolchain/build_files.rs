//! Text search in build files whose languages have no parser here, such as XML, Groovy, Ruby and CMake.

use regex::bytes::{Regex, RegexBuilder};

use super::source_tree::{Directory, matches_name};

/// Names of directories that hold other projects' code.
const VENDOR_DIRECTORIES: &[&str] =
    &["3rdparty", "deps", "extern", "external", "subprojects", "third-party", "third_party", "thirdparty", "vendor"];

/// Returns whether `text` contains a match of the regular expression `pattern`.
pub(super) fn contains_pattern(text: &str, pattern: &str) -> bool {
    compile_pattern(pattern).is_match(text.as_bytes())
}

/// Returns the `N` capture groups of each match of the regular expression `pattern` in `text`.
pub(super) fn find_captures<const N: usize>(text: &str, pattern: &str) -> Vec<[String; N]> {
    let regex = compile_pattern(pattern);
    let matches = regex.captures_iter(text.as_bytes());
    matches.map(|captures| captures.extract().1.map(|group| String::from_utf8_lossy(group).into_owned())).collect()
}

/// Returns `text` without the matches of the regular expression `pattern`.
pub(super) fn remove_pattern(text: &str, pattern: &str) -> String {
    let remainder = compile_pattern(pattern).replace_all(text.as_bytes(), b"");
    String::from_utf8_lossy(&remainder).into_owned()
}

pub(super) fn remove_xml_comments(text: &str) -> String {
    remove_pattern(text, r"(?s)<!--.*?-->")
}

/// Patterns match bytes, because the `regex` crate is built without its Unicode tables.
pub(super) fn compile_pattern(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a descriptor's pattern is a valid regular expression")
}

/// Returns the files at any depth whose names match one of `name_patterns`, except vendored ones.
pub(super) fn find_own_files<'a>(directory: &Directory<'a>, name_patterns: &[&str]) -> Vec<&'a str> {
    let is_match = |path: &&str| {
        let mut components = path.rsplit('/');
        let file_name = components.next().unwrap_or_default();
        name_patterns.iter().any(|pattern| matches_name(pattern, file_name))
            && !components.any(|name| VENDOR_DIRECTORIES.contains(&name))
    };
    directory.list_files().filter(is_match).collect()
}

/// Returns the files directly in `directory` whose names match one of `name_patterns`.
pub(super) fn find_top_level_files<'a>(directory: &Directory<'a>, name_patterns: &[&str]) -> Vec<&'a str> {
    let is_match = |name: &&str| name_patterns.iter().any(|pattern| matches_name(pattern, name));
    directory.list_file_names().filter(is_match).collect()
}

/// Returns the concatenated text of those of `paths` that exist.
pub(super) fn read_files(directory: &Directory<'_>, paths: &[&str]) -> String {
    let texts: Vec<String> = paths.iter().filter_map(|path| directory.read_text(path)).collect();
    texts.join("\n")
}
