//! One descriptor for each ecosystem, and the detection of a repository's setup and checks from them.
//!
//! Nothing here does I/O: the result depends only on the committed files, so every clone detects the same settings.

mod affected_paths;
mod build_files;
mod bundler;
mod cargo;
mod cmake;
mod command_line;
mod composer;
mod descriptor;
mod discovery;
mod dotnet;
#[cfg(test)]
mod expectation;
mod git_hooks;
mod go;
mod gradle;
mod home;
mod just;
mod jvm;
mod layout;
mod make;
mod maven;
mod meson;
mod mix;
mod native_build;
mod node;
mod project_commands;
mod python;
mod selection;
mod source_counts;
mod source_tree;
mod swift;
mod task_runner;
mod test_patterns;
#[cfg(test)]
mod test_support;
mod workflows;
mod workspace;

use std::path::Path;

pub use self::descriptor::{DetectedCheck, Toolchain};
pub use self::discovery::{Detection, detect_settings};
pub use self::home::HomeEntry;
pub use self::node::is_plain_install;
pub use self::source_tree::{SourceTree, matches_name};
pub use self::test_patterns::{count_skip_markers, is_test_file, list_test_names};

/// Every toolchain, in the order in which its checks run.
pub const TOOLCHAINS: &[Toolchain] = &[
    cargo::TOOLCHAIN,
    maven::TOOLCHAIN,
    gradle::TOOLCHAIN,
    dotnet::TOOLCHAIN,
    bundler::TOOLCHAIN,
    composer::TOOLCHAIN,
    mix::TOOLCHAIN,
    cmake::TOOLCHAIN,
    meson::TOOLCHAIN,
    swift::TOOLCHAIN,
    node::TOOLCHAIN,
    python::TOOLCHAIN,
    go::TOOLCHAIN,
    just::TOOLCHAIN,
    make::TOOLCHAIN,
    git_hooks::TOOLCHAIN,
];

/// Returns what every toolchain needs of the home directory.
pub fn list_home_entries() -> impl Iterator<Item = HomeEntry> {
    home::COMMON_HOME.iter().chain(TOOLCHAINS.iter().flat_map(|toolchain| toolchain.home)).copied()
}

/// Returns whether `path` declares or locks dependencies, in any directory.
pub fn is_manifest(path: &Path) -> bool {
    TOOLCHAINS.iter().any(|toolchain| is_manifest_of(toolchain, path))
}

/// Returns whether `path` can declare a package whose programs setup puts on a job's `PATH`.
pub fn can_declare_programs(path: &Path) -> bool {
    is_manifest_of(&python::TOOLCHAIN, path)
}

fn is_manifest_of(toolchain: &Toolchain, path: &Path) -> bool {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut patterns = toolchain.markers.iter().chain(toolchain.manifests);
    patterns.any(|pattern| source_tree::matches_name(pattern, &file_name))
}

/// Returns whether a package manager installs dependencies into `path`.
pub fn is_dependency_directory(path: &Path) -> bool {
    TOOLCHAINS.iter().flat_map(|toolchain| toolchain.dependency_directories).any(|name| path.ends_with(name))
}

/// Returns whether `path` is where a project in the repository root, which `has_file` shows, installs its dependencies.
pub fn is_root_dependency_directory(path: &Path, has_file: &dyn Fn(&str) -> bool) -> bool {
    TOOLCHAINS.iter().any(|toolchain| {
        toolchain.dependency_directories.iter().any(|name| path == *name)
            && toolchain.markers.iter().any(|marker| has_file(marker))
    })
}

/// Returns whether a build cache may keep output that `path` no longer produces once it is modified or deleted.
pub fn is_build_script(path: &Path) -> bool {
    TOOLCHAINS.iter().flat_map(|toolchain| toolchain.build_scripts).any(|name| path.ends_with(name))
}

/// Returns whether tools write to `path`, inside a dependency directory, merely by running.
pub fn is_scratch_path(path: &Path) -> bool {
    TOOLCHAINS.iter().flat_map(|toolchain| toolchain.scratch_paths).any(|name| path.ends_with(name))
}

/// Returns whether `path` holds bytecode that its interpreter validates against the source.
pub fn is_bytecode_cache(path: &Path) -> bool {
    path.ends_with("__pycache__")
}

/// Returns whether `path` holds the output of a build tool that itself detects what is out of date.
pub fn is_build_cache(path: &Path) -> bool {
    TOOLCHAINS.iter().flat_map(|toolchain| toolchain.build_caches).any(|name| path.ends_with(name))
}
