//! Elixir, with Mix.

use super::build_files::{contains_pattern, find_captures, find_own_files, read_files};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{Cache, Credentials, Installation, Relocation};
use super::source_tree::{Directory, remove_comment_lines};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["mix.exs"],
    manifests: &["mix.lock"],
    dependency_directories: &["deps"],
    // These would give all lanes the same directories.
    home: &[
        Relocation("MIX_HOME", ".mix"),
        Relocation("HEX_HOME", ".hex"),
        Installation(".mix"),
        Cache(".hex/packages"),
        Credentials(".hex/hex.config"),
    ],
    variables: &[("MIX_BUILD_PATH", None), ("MIX_BUILD_ROOT", None), ("MIX_DEPS_PATH", None)],
    source_extensions: &["ex", "exs", "heex"],
    skip_markers: &[r"^[ \t]*@(?:module|describe)?tag\s+(?::skip\b|skip:)"],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let manifest = remove_comment_lines(&directory.read_text("mix.exs")?);
    let mut project = Project::default();
    let umbrella_paths = find_captures(&manifest, r#"apps_path:\s*"([^"]+)""#);
    project.members.extend(umbrella_paths.iter().map(|[path]| format!("{path}/**")));

    project.setup.push("mix deps.get".to_owned());
    // Erlang and native dependencies write to `deps/` when they are compiled, which a check must not do.
    let skip_option = if umbrella_paths.is_empty() { "" } else { " --skip-umbrella-children" };
    project.setup.push(format!("MIX_ENV=test mix deps.compile{skip_option}"));

    let has_tests = !find_own_files(directory, &["*_test.exs"]).is_empty();
    let command = if has_tests { "mix test" } else { "MIX_ENV=test mix compile" };
    project.checks.push(DetectedCheck::required("mix", command));

    if contains_pattern(directory.get_ci_text(), "mix compile.*--warnings-as-errors") {
        let command = "MIX_ENV=test mix compile --force --warnings-as-errors";
        project.checks.push(DetectedCheck::optional("mix-warnings", command));
    }
    if directory.has_file(".formatter.exs") {
        // Formatter plugins are compiled, and setup has compiled the dependencies of the test environment only.
        let formatter_files = read_files(directory, &find_own_files(directory, &[".formatter.exs"]));
        let prefix = if formatter_files.contains("plugins:") { "MIX_ENV=test " } else { "" };
        project.checks.push(DetectedCheck::optional("mix-format", format!("{prefix}mix format --check-formatted")));
    }
    if let Some([options]) = find_captures(&manifest, r"\{\s*:credo\s*,([^}]*)\}").first() {
        let is_in_test_environment = !options.contains("only:") || options.contains("test");
        let prefix = if is_in_test_environment { "MIX_ENV=test " } else { "" };
        let strict_option = if directory.get_ci_text().contains("credo --strict") { " --strict" } else { "" };
        project.checks.push(DetectedCheck::optional("credo", format!("{prefix}mix credo{strict_option}")));
    }
    Some(project)
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::TOOLCHAIN;

    const MANIFEST: (&str, &str) = ("mix.exs", "");
    const TEST: (&str, &str) = ("test/a_test.exs", "");
    const FETCH: &str = "setup: mix deps.get";
    const COMPILE: &str = "setup: MIX_ENV=test mix deps.compile";

    #[test]
    fn tests_or_compiles_a_project_and_covers_an_umbrella() {
        let umbrella = [("mix.exs", r#"[apps_path: "apps"]"#), ("apps/a/test/a_test.exs", "")];
        let compile_umbrella = format!("{COMPILE} --skip-umbrella-children");
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[MANIFEST, TEST], &[FETCH, COMPILE, "mix test"]),
                (&[MANIFEST], &[FETCH, COMPILE, "MIX_ENV=test mix compile"]),
                (&umbrella, &[FETCH, &compile_umbrella, "mix test", "member: apps/**"]),
            ],
        );
    }

    #[test]
    fn adds_the_configured_linters() {
        let workflow = (".github/workflows/ci.yml", "run: mix compile --warnings-as-errors");
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[MANIFEST, TEST, (".formatter.exs", "[]")],
                    &[FETCH, COMPILE, "mix test", "optional: mix format --check-formatted"],
                ),
                (
                    &[MANIFEST, TEST, (".formatter.exs", "[plugins: [A]]")],
                    &[FETCH, COMPILE, "mix test", "optional: MIX_ENV=test mix format --check-formatted"],
                ),
                (
                    &[("mix.exs", "{:credo, only: [:dev, :test]}"), TEST],
                    &[FETCH, COMPILE, "mix test", "optional: MIX_ENV=test mix credo"],
                ),
                (&[("mix.exs", "{:credo, only: :dev}"), TEST], &[FETCH, COMPILE, "mix test", "optional: mix credo"]),
                (
                    &[MANIFEST, TEST, workflow],
                    &[FETCH, COMPILE, "mix test", "optional: MIX_ENV=test mix compile --force --warnings-as-errors"],
                ),
            ],
        );
    }
}
