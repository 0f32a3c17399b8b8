//! Read-only access to the committed files of a repository.

use std::cell::OnceCell;

/// Prefixes of the paths that configure a CI service.
const CI_PATH_PREFIXES: &[&str] = &[
    ".buildkite/",
    ".circleci/",
    ".cirrus.yml",
    ".drone.yml",
    ".forgejo/workflows/",
    ".gitea/workflows/",
    ".github/actions/",
    ".github/workflows/",
    ".gitlab-ci.yml",
    ".gitlab/ci/",
    ".travis.yml",
    ".woodpecker",
    "Jenkinsfile",
    "azure-pipelines",
    "bitbucket-pipelines.yml",
];

const MAX_CI_FILE_COUNT: usize = 200;

/// The files of one commit.
pub struct SourceTree<'a> {
    /// Sorted, and relative to the repository root.
    paths: Vec<String>,
    read_file: &'a dyn Fn(&str) -> Option<String>,
    ci_text: OnceCell<String>,
}

/// One directory of a [`SourceTree`]. The paths that its methods take and return are relative to it.
#[derive(Clone)]
pub struct Directory<'a> {
    tree: &'a SourceTree<'a>,
    /// Empty for the repository root; otherwise it ends with `/`.
    prefix: String,
}

/// Returns whether `name` matches `pattern`, which may contain one `*`.
pub fn matches_name(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((prefix, suffix)) => name.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix)),
        None => name == pattern,
    }
}

/// Returns the paths of the directories that contain `path`, from its parent to the root, which is empty.
pub(super) fn list_ancestor_paths(path: &str) -> impl Iterator<Item = &str> {
    let parents = path.rmatch_indices('/').map(|(index, _)| &path[..index]);
    parents.chain((!path.is_empty()).then_some(""))
}

/// Returns whether `path` is `directory_path` or is inside it. An empty `directory_path` is the root.
pub(super) fn is_within(path: &str, directory_path: &str) -> bool {
    let rest = path.strip_prefix(directory_path);
    directory_path.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Returns the directory of `path`, which is empty for the root, and its last component.
pub(super) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Returns the text before and after each occurrence of `word` that has no letter, digit, `-` or `_` next to it.
pub(super) fn find_word<'t>(text: &'t str, word: &str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let is_word_character = |character: char| character.is_alphanumeric() || "-_".contains(character);
    let occurrences = text.match_indices(word).map(|(index, _)| (&text[..index], &text[index + word.len()..]));
    occurrences
        .filter(move |(before, after)| !before.ends_with(is_word_character) && !after.starts_with(is_word_character))
}

pub(super) fn contains_word(text: &str, word: &str) -> bool {
    find_word(text, word).next().is_some()
}

/// Returns `text` without the lines that start with `#`, and with each line that ends in `\` joined to the next.
pub(super) fn remove_comment_lines(text: &str) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    lines.join("\n").replace("\\\n", " ")
}

impl<'a> SourceTree<'a> {
    /// `read_file` returns the text of one of `paths`.
    pub fn new(mut paths: Vec<String>, read_file: &'a dyn Fn(&str) -> Option<String>) -> Self {
        paths.sort();
        Self { paths, read_file, ci_text: OnceCell::new() }
    }

    pub(super) fn get_root(&'a self) -> Directory<'a> {
        Directory { tree: self, prefix: String::new() }
    }

    fn read_ci_text(&self) -> String {
        let is_ci_file = |path: &&String| {
            let is_definition = path.ends_with(".yml") || path.ends_with(".yaml") || *path == "Jenkinsfile";
            is_definition && CI_PATH_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
        };
        let paths = self.paths.iter().filter(is_ci_file).take(MAX_CI_FILE_COUNT);
        let texts: Vec<String> = paths.filter_map(|path| (self.read_file)(path)).collect();
        remove_comment_lines(&texts.join("\n"))
    }
}

impl<'a> Directory<'a> {
    /// Returns its path from the repository root, which is empty for the root itself.
    pub fn get_path(&self) -> &str {
        self.prefix.trim_end_matches('/')
    }

    pub fn get_subdirectory(&self, path: &str) -> Self {
        let prefix = if path.is_empty() { self.prefix.clone() } else { format!("{}{path}/", self.prefix) };
        Self { tree: self.tree, prefix }
    }

    /// Returns the directories that contain it, from its parent to the repository root.
    pub fn list_ancestors(&self) -> impl Iterator<Item = Self> {
        let root = self.tree.get_root();
        list_ancestor_paths(self.get_path()).map(move |path| root.get_subdirectory(path))
    }

    /// Returns the names of the files that are directly in it, in sorted order.
    pub fn list_file_names(&self) -> impl Iterator<Item = &'a str> {
        self.list_files().filter(|path| !path.contains('/'))
    }

    /// Returns the text of all the repository's CI files, without comment lines and with continued lines joined.
    pub fn get_ci_text(&self) -> &'a str {
        self.tree.ci_text.get_or_init(|| self.tree.read_ci_text())
    }

    /// Returns every file in it, at any depth, in sorted order.
    pub fn list_files(&self) -> impl Iterator<Item = &'a str> {
        let start_index = self.tree.paths.partition_point(|path| *path < self.prefix);
        self.tree.paths[start_index..].iter().map_while(|path| path.strip_prefix(&self.prefix))
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.tree.paths.binary_search(&format!("{}{path}", self.prefix)).is_ok()
    }

    pub fn has_any_file(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has_file(path))
    }

    pub fn read_text(&self, path: &str) -> Option<String> {
        (self.tree.read_file)(&format!("{}{path}", self.prefix))
    }

    pub fn read_json(&self, path: &str) -> Option<serde_json::Value> {
        serde_json::from_str(&self.read_text(path)?).ok()
    }

    /// Returns the document as a JSON value, because indexing one with a missing key gives null.
    pub fn read_toml(&self, path: &str) -> Option<serde_json::Value> {
        toml::from_str(&self.read_text(path)?).ok()
    }
}
