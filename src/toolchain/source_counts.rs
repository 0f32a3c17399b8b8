//! How many source files each language has, which tells a repository's product from its incidental markers.

use std::collections::HashMap;

use super::descriptor::Toolchain;
use super::source_tree::{Directory, split_path};
use super::{TOOLCHAINS, layout};

/// Extensions of languages that have no toolchain here, but can be a repository's main language.
const OTHER_EXTENSIONS: &[&str] =
    &["clj", "cr", "dart", "erl", "f90", "hs", "jl", "lua", "ml", "nim", "pm", "R", "zig"];

/// A language is minor if the main language has more than this many times its files.
const MINOR_LANGUAGE_RATIO: usize = 10;

/// With fewer files than this, no language is the main one.
const MIN_MAIN_FILE_COUNT: usize = 3;

/// The number of files with each extension in one directory, at any depth.
pub(super) struct SourceCounts<'a>(HashMap<&'a str, usize>);

impl<'a> SourceCounts<'a> {
    pub(super) fn count_files(directory: &Directory<'a>) -> Self {
        let mut counts = HashMap::new();
        // Paths are sorted, so the previous file's directory usually answers for the next.
        let mut parent_path = "";
        let mut is_source = true;
        for (path, file_name) in directory.list_files().map(split_path) {
            if path != parent_path {
                parent_path = path;
                is_source = layout::is_source_directory(path);
            }
            if is_source && let Some((_, extension)) = file_name.rsplit_once('.') {
                *counts.entry(extension).or_default() += 1;
            }
        }
        Self(counts)
    }

    fn sum_extensions(&self, extensions: &[&str]) -> usize {
        extensions.iter().filter_map(|extension| self.0.get(extension)).sum()
    }

    pub(super) fn get_file_count(&self, toolchain: &Toolchain) -> usize {
        self.sum_extensions(toolchain.source_extensions)
    }

    /// Returns the file count of the language that has the most files.
    pub(super) fn get_main_file_count(&self) -> usize {
        let known_counts = TOOLCHAINS.iter().map(|toolchain| self.get_file_count(toolchain));
        let other_counts = OTHER_EXTENSIONS.iter().map(|extension| self.sum_extensions(&[extension]));
        known_counts.chain(other_counts).max().unwrap_or_default()
    }

    pub(super) fn is_minor_language(&self, toolchain: &Toolchain) -> bool {
        let main_file_count = self.get_main_file_count();
        !toolchain.source_extensions.is_empty()
            && main_file_count >= MIN_MAIN_FILE_COUNT
            && self.get_file_count(toolchain) * MINOR_LANGUAGE_RATIO < main_file_count
    }
}
