//! Rust, with Cargo.

use serde_json::Value;

use super::command_line::{Words, has_any_word};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{
    Cache, ConfigurationFile, Credentials, InstalledVersions, PathVariable, PinnedDownloads, RegistryVariable,
    Relocation, SearchedInParents, StableLocation, Variable,
};
use super::project_commands::{list_invocations, list_option_values, read_project_commands};
use super::source_tree::{Directory, is_within};
use super::workspace::list_strings;
use crate::model::text::shell_word;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["Cargo.toml"],
    manifests: &["Cargo.lock"],
    build_caches: &["target"],
    build_scripts: &["build.rs"],
    home: &[
        StableLocation("CARGO_HOME", ".cargo"),
        Cache(".cargo"),
        ConfigurationFile(".cargo/config.toml"),
        ConfigurationFile(".cargo/config"),
        Credentials(".cargo/credentials.toml"),
        Credentials(".cargo/credentials"),
        RegistryVariable("CARGO_REGISTRIES_*"),
        PinnedDownloads("Cargo.lock", list_pinned_downloads),
        // What a step installs must not be found by a check.
        Variable("CARGO_INSTALL_ROOT", "{home}/.local"),
        PathVariable("RUSTC_WRAPPER"),
        Relocation("RUSTUP_HOME", ".rustup"),
        ConfigurationFile(".rustup/settings.toml"),
        Cache(".rustup/toolchains"),
        // An install is renamed from here, which must be on the same mount.
        Cache(".rustup/tmp"),
        InstalledVersions(".rustup/toolchains", 1),
        SearchedInParents(".cargo/config.toml", "Cargo.toml"),
        SearchedInParents(".cargo/config", "Cargo.toml"),
        SearchedInParents(".rustfmt.toml", "Cargo.toml"),
        SearchedInParents("rustfmt.toml", "Cargo.toml"),
        SearchedInParents("clippy.toml", "Cargo.toml"),
    ],
    // With one build directory for all lanes, Cargo could take another lane's build for up to date.
    variables: &[("CARGO_TARGET_DIR", None), ("CARGO_BUILD_TARGET_DIR", None)],
    source_extensions: &["rs"],
    test_declarations: &[
        r"^[ \t]*#\[(?:\w+::)*(?:test|rstest)\b[^\n]*?\]\s*(?:#\[[^\n]*\]\s*)*(?:pub\s+)?(?:async\s+)?fn\s+(\w+)",
    ],
    skip_markers: &[r"^[ \t]*#\[ignore\b"],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

const ALL_FEATURES: &str = " --all-features";

/// Returns the archive and the index entry of each package in `lock_file`, or its repository.
fn list_pinned_downloads(lock_file: &str) -> Vec<String> {
    let mut paths = vec![".cargo/registry/index/*/config.json".to_owned()];
    for package in lock_file.split("[[package]]") {
        let get_field = |key: &str| package.lines().find_map(|line| line.strip_prefix(key)?.split('"').nth(1));
        let (Some(name), Some(version), Some(source)) =
            (get_field("name ="), get_field("version ="), get_field("source ="))
        else {
            continue;
        };
        if source.starts_with("git+") {
            let repository = source.split(['?', '#']).next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
            paths.push(format!(".cargo/git/db/{}-*", repository.trim_end_matches(".git")));
            continue;
        }
        let key = name.to_ascii_lowercase();
        let index_directory = match (key.len(), key.get(..1), key.get(..2), key.get(2..4)) {
            (_, _, Some(first), Some(second)) => format!("{first}/{second}"),
            (3, Some(first), ..) => format!("3/{first}"),
            (length, ..) => length.to_string(),
        };
        paths.push(format!(".cargo/registry/index/*/.cache/{index_directory}/{key}"));
        paths.push(format!(".cargo/registry/cache/*/{name}-{version}.crate"));
    }
    paths
}

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let Some(manifest) = directory.read_toml("Cargo.toml") else {
        return Project::for_invalid_manifest(directory, "cargo", "cargo test");
    };
    let is_workspace = manifest["workspace"].is_object();
    if !is_workspace && is_inside_workspace(directory) {
        return None;
    }
    let ci_tests = list_invocations(directory.get_ci_text(), "cargo", &["test", "nextest", "llvm-cov", "hack"]);
    let packages = if is_workspace { format_workspace_flags(&ci_tests) } else { String::new() };
    let commands = read_project_commands(directory);
    let mut checks = detect_tests(&manifest, &packages, &ci_tests);
    checks.extend(detect_rustfmt(directory, &commands));
    checks.extend(detect_clippy(directory, &manifest, &packages, &commands));
    Some(Project { checks, caches: vec!["target/".to_owned()], ..Project::default() })
}

/// Returns whether a workspace above `directory` does not exclude it. Cargo then either treats the package as a
/// member, be it listed or only a path dependency, or refuses to build it.
fn is_inside_workspace(directory: &Directory<'_>) -> bool {
    directory.list_ancestors().any(|ancestor| {
        let Some(manifest) = ancestor.read_toml("Cargo.toml") else { return false };
        let contains_directory = |key: &str| {
            list_strings(&manifest["workspace"][key]).iter().any(|path| {
                let path = path.trim_start_matches("./").trim_end_matches('/');
                is_within(directory.get_path(), ancestor.get_subdirectory(path).get_path())
            })
        };
        manifest["workspace"].is_object() && (!contains_directory("exclude") || contains_directory("members"))
    })
}

fn selects_workspace(arguments: &[String]) -> bool {
    has_any_word(arguments, &["--workspace", "--all"])
}

/// Returns the flags that select every member, except those that all of CI's workspace tests exclude.
fn format_workspace_flags(ci_tests: &[Words]) -> String {
    let workspace_tests = ci_tests.iter().filter(|arguments| selects_workspace(arguments));
    let exclusions: Vec<Vec<&str>> =
        workspace_tests.map(|arguments| list_option_values(arguments, "--exclude")).collect();
    let mut flags = " --workspace".to_owned();
    for package in exclusions.first().into_iter().flatten() {
        if !package.contains('$') && exclusions.iter().all(|packages| packages.contains(package)) {
            flags += &format!(" --exclude {}", shell_word(package));
        }
    }
    flags
}

/// `packages` holds the flags that select the workspace's members.
fn detect_tests(manifest: &Value, packages: &str, ci_tests: &[Words]) -> Vec<DetectedCheck> {
    let is_for_one_package = |arguments: &&Words| has_any_word(arguments, &["-p", "--package"]);
    let general_tests = ci_tests.iter().filter(|arguments| !is_for_one_package(arguments));
    let ci_features: Vec<String> = general_tests.map(|arguments| format_feature_flags(arguments)).collect();
    let always_has_all_features = !ci_features.is_empty() && ci_features.iter().all(|flags| flags == ALL_FEATURES);
    let features = if always_has_all_features { ALL_FEATURES } else { "" };
    let command = format!("cargo test{packages}{features}");
    // Members are often left out of `default-members` because they build only for another target.
    let has_default_members = manifest["workspace"]["default-members"].is_array();
    let mut checks = if has_default_members && !ci_tests.iter().any(|arguments| selects_workspace(arguments)) {
        let default_command = format!("cargo test{features}");
        vec![DetectedCheck::required("cargo", default_command), DetectedCheck::optional("cargo-workspace", command)]
    } else {
        vec![DetectedCheck::required("cargo", command)]
    };
    // A feature that only some CI jobs enable may need a nightly compiler or a system library.
    let widest_features = if ci_tests.iter().any(|arguments| varies_features(arguments)) {
        Some(ALL_FEATURES)
    } else {
        ci_features.iter().map(String::as_str).max_by_key(|flags| (*flags == ALL_FEATURES, flags.len()))
    };
    if let Some(flags) = widest_features.filter(|flags| *flags != features) {
        checks.push(DetectedCheck::optional("cargo-features", format!("cargo test{packages}{flags}")));
    }
    checks
}

/// Returns whether CI tests one set of features after another, from a matrix or with cargo-hack.
fn varies_features(arguments: &[String]) -> bool {
    has_any_word(arguments, &["--feature-powerset", "--each-feature"])
        || list_option_values(arguments, "--features").iter().any(|features| features.contains('$'))
}

/// Returns the flags among `arguments` that enable features, unless CI computes their names.
fn format_feature_flags(arguments: &[String]) -> String {
    if has_any_word(arguments, &["--all-features"]) {
        return ALL_FEATURES.to_owned();
    }
    match list_option_values(arguments, "--features").first() {
        Some(features) if !features.contains('$') => format!(" --features {}", shell_word(features)),
        _ => String::new(),
    }
}

fn has_inherited_file(directory: &Directory<'_>, names: &[&str]) -> bool {
    directory.has_any_file(names) || directory.list_ancestors().any(|ancestor| ancestor.has_any_file(names))
}

fn detect_rustfmt(directory: &Directory<'_>, commands: &str) -> Option<DetectedCheck> {
    let is_configured = has_inherited_file(directory, &["rustfmt.toml", ".rustfmt.toml"])
        || !list_invocations(commands, "cargo", &["fmt"]).is_empty()
        || directory.get_ci_text().contains("rustfmt")
        || commands.contains("command: fmt");
    is_configured.then(|| DetectedCheck::optional("rustfmt", "cargo fmt --all --check"))
}

fn detect_clippy(directory: &Directory<'_>, manifest: &Value, packages: &str, commands: &str) -> Option<DetectedCheck> {
    let mut invocations = list_invocations(commands, "cargo", &["clippy"]);
    invocations.retain(|arguments| !has_any_word(arguments, &["--fix"]));
    let is_configured = has_inherited_file(directory, &["clippy.toml", ".clippy.toml"])
        || manifest["lints"]["clippy"].is_object()
        || manifest["workspace"]["lints"]["clippy"].is_object()
        || !invocations.is_empty()
        || directory.get_ci_text().contains("clippy");
    if !is_configured {
        return None;
    }
    let arguments = invocations.into_iter().next().unwrap_or_default();
    let mut command = format!("cargo clippy{packages}");
    for flag in ["--all-targets", "--tests", "--all-features"] {
        if has_any_word(&arguments, &[flag]) {
            command += &format!(" {flag}");
        }
    }
    let mut lint_flags = list_lint_flags(&arguments);
    let deny_warnings = "-D warnings".to_owned();
    let mut lines = directory.get_ci_text().lines().filter(|line| !line.contains("RUSTDOCFLAGS"));
    let ci_denies_warnings = lines.any(|line| {
        let words: Words = line.split([' ', '"', '\'']).map(str::to_owned).collect();
        list_lint_flags(&words).contains(&deny_warnings)
    });
    if ci_denies_warnings && !lint_flags.contains(&deny_warnings) {
        lint_flags.insert(0, deny_warnings);
    }
    if !lint_flags.is_empty() {
        command += &format!(" -- {}", lint_flags.join(" "));
    }
    Some(DetectedCheck::optional("clippy", command))
}

/// Returns the flags among `arguments` that set a lint's level, each in the form `-D warnings`.
fn list_lint_flags(arguments: &[String]) -> Vec<String> {
    let mut flags = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        for (short_flag, long_flag) in [("-D", "--deny"), ("-W", "--warn"), ("-A", "--allow")] {
            let Some(value) = argument.strip_prefix(long_flag).or(argument.strip_prefix(short_flag)) else { continue };
            let next_argument = arguments.get(index + 1).map_or("", String::as_str);
            let lint = if value.is_empty() { next_argument } else { value.trim_start_matches('=') };
            if lint.starts_with(|character: char| character.is_ascii_lowercase()) {
                flags.push(format!("{short_flag} {}", shell_word(lint)));
            }
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use crate::toolchain::test_support::assert_checks;

    const CI: &str = ".github/workflows/ci.yml";
    const PACKAGE: (&str, &str) = ("Cargo.toml", "[package]");

    #[test]
    fn every_member_of_a_workspace_is_tested_once() {
        let member = ("crates/a/Cargo.toml", "[package]");
        let default_members = ("Cargo.toml", "[workspace]\ndefault-members = ['cli']");
        assert_checks(&[
            (&[PACKAGE], &["cargo: cargo test"]),
            (&[("Cargo.toml", "[package]\n[workspace]"), member], &["cargo: cargo test --workspace"]),
            (&[PACKAGE, member], &["cargo: cargo test", "crates-a-cargo: cargo test"]),
            (
                &[("Cargo.toml", "[workspace]\nexclude = ['./crates/']"), member],
                &["cargo: cargo test --workspace", "crates-a-cargo: cargo test"],
            ),
            (
                &[("Cargo.toml", "[workspace]\nexclude = ['crates']\nmembers = ['crates/a']"), member],
                &["cargo: cargo test --workspace"],
            ),
            (&[default_members], &["cargo: cargo test", "cargo-workspace?: cargo test --workspace"]),
            (
                &[default_members, (CI, "run: cargo test --workspace \\\n  --exclude=wasm")],
                &["cargo: cargo test --workspace --exclude wasm"],
            ),
        ]);
    }

    #[test]
    fn features_are_required_only_if_every_ci_job_enables_them() {
        assert_checks(&[
            (&[PACKAGE, (CI, "run: cargo test --all-features")], &["cargo: cargo test --all-features"]),
            (&[PACKAGE, (CI, "run: cargo test -p a --all-features")], &["cargo: cargo test"]),
            (
                &[PACKAGE, (CI, "run: cargo test --features ${{ matrix.features }}")],
                &["cargo: cargo test", "cargo-features?: cargo test --all-features"],
            ),
            (
                &[PACKAGE, (CI, "run: cargo hack test --feature-powerset")],
                &["cargo: cargo test", "cargo-features?: cargo test --all-features"],
            ),
            (
                &[PACKAGE, (CI, "cargo test --features a,b\ncargo +nightly test --all-features")],
                &["cargo: cargo test", "cargo-features?: cargo test --all-features"],
            ),
            (
                &[PACKAGE, (CI, "cargo test\ncargo test --features a,b")],
                &["cargo: cargo test", "cargo-features?: cargo test --features a,b"],
            ),
        ]);
    }

    #[test]
    fn rustfmt_and_clippy_run_where_they_are_configured() {
        let test = "cargo: cargo test";
        assert_checks(&[
            (&[PACKAGE, (CI, "# run: cargo clippy")], &[test]),
            (&[PACKAGE, ("rustfmt.toml", "")], &[test, "rustfmt?: cargo fmt --all --check"]),
            (&[PACKAGE, ("justfile", "fmt:\n  cargo fmt")], &[test, "rustfmt?: cargo fmt --all --check"]),
            (&[("Cargo.toml", "[lints.clippy]\nall = 'deny'")], &[test, "clippy?: cargo clippy"]),
            (
                &[PACKAGE, (CI, "run: cargo clippy --all-targets -- -Dwarnings --allow=clippy::ptr_arg")],
                &[test, "clippy?: cargo clippy --all-targets -- -D warnings -A clippy::ptr_arg"],
            ),
            (
                &[PACKAGE, (CI, "RUSTFLAGS: '--deny warnings'\nrun: cargo clippy")],
                &[test, "clippy?: cargo clippy -- -D warnings"],
            ),
            (&[PACKAGE, (CI, "RUSTDOCFLAGS: -D warnings\nrun: cargo clippy")], &[test, "clippy?: cargo clippy"]),
        ]);
    }
}
