//! Go modules and workspaces.

use std::path::Path;

use super::command_line::has_any_word;
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{
    Cache, ConfigurationFile, Installation, PathVariable, PinnedDownloads, RegistryVariable, Relocation, StableLocation,
};
use super::layout;
use super::project_commands::{list_invocations, list_option_values, read_project_commands};
use super::source_tree::{Directory, contains_word, is_within, list_ancestor_paths, split_path};
use crate::model::text::shell_word;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["go.mod", "go.work"],
    manifests: &["go.sum", "go.work.sum"],
    home: &[
        Relocation("GOPATH", "go"),
        Relocation("GOBIN", "go/bin"),
        StableLocation("GOMODCACHE", "go/pkg/mod"),
        Relocation("GOCACHE", ".cache/go-build"),
        Relocation("GOLANGCI_LINT_CACHE", ".cache/golangci-lint"),
        Relocation("GOENV", ".config/go/env"),
        Cache("go/pkg"),
        ConfigurationFile(".config/go/env"),
        ConfigurationFile("Library/Application Support/go/env"),
        RegistryVariable("GOPROXY"),
        RegistryVariable("GOAUTH"),
        PinnedDownloads("go.sum", list_pinned_downloads),
        PathVariable("GOROOT"),
        Installation(".goenv"),
        Installation("sdk"),
    ],
    source_extensions: &["go"],
    test_files: &[r"(?:^|/)testdata/"],
    test_declarations: &[r"^func\s+(Test\w*)"],
    skip_markers: &[r"\bt\.Skip(?:f|Now)?\("],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

const GOLANGCI_FILES: &[&str] = &[".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"];

/// `gofmt -l` exits with 0 even if it lists a file.
const GOFMT_COMMAND: &str =
    "files=$(gofmt -l .) && ! echo \"$files\" | grep -Ev '^$|(^|/)(vendor|testdata|node_modules)/'";

/// The most Go files that are searched for directives that embed one subdirectory's build output.
const MAX_EMBEDDING_FILE_COUNT: usize = 50;

/// Returns the downloads of each module in `go.sum`. In the cache, a capital letter is `!` and the small one.
fn list_pinned_downloads(checksums: &str) -> Vec<String> {
    let escape_letter = |letter: char| match letter {
        'A'..='Z' => format!("!{}", letter.to_ascii_lowercase()),
        _ => letter.to_string(),
    };
    let mut paths = Vec::new();
    for line in checksums.lines() {
        let line: String = line.chars().map(escape_letter).collect();
        let mut fields = line.split_whitespace();
        let (Some(module), Some(version)) = (fields.next(), fields.next()) else { continue };
        let (version, extensions) = match version.strip_suffix("/go.mod") {
            Some(version) => (version, &["mod"][..]),
            None => (version, &["info", "zip", "ziphash"][..]),
        };
        paths.extend(
            extensions.iter().map(|extension| format!("go/pkg/mod/cache/download/{module}/@v/{version}.{extension}")),
        );
    }
    paths
}

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let modules = match directory.read_text("go.work") {
        Some(workspace) => list_workspace_modules(directory, &workspace),
        None => list_modules(directory),
    };
    if modules.is_empty() {
        return None;
    }
    let commands = read_project_commands(directory);
    let golangci_configuration = GOLANGCI_FILES.iter().find_map(|name| directory.read_text(name));
    let uses_golangci = golangci_configuration.is_some() || commands.contains("golangci-lint");
    let configuration = format!("{commands}\n{}", golangci_configuration.unwrap_or_default());

    let mut checks = vec![DetectedCheck::required("go", format_for_modules(&format_test_command(&commands), &modules))];
    // golangci-lint runs `go vet` too, but the user may not have it.
    if uses_golangci || contains_word(&configuration, "vet") {
        checks.push(DetectedCheck::optional("go-vet", format_for_modules("go vet ./...", &modules)));
    }
    if ["gofmt", "go fmt", "gofumpt", "goimports"].iter().any(|name| configuration.contains(name)) {
        checks.push(DetectedCheck::optional("gofmt", GOFMT_COMMAND));
    }
    if uses_golangci {
        checks.push(DetectedCheck::optional("golangci-lint", format_golangci_command(directory, &commands, &modules)));
    }
    let embedded_projects = list_embedded_projects(directory);
    Some(Project { checks, members: vec!["**".to_owned()], embedded_projects, ..Project::default() })
}

/// Returns `golangci-lint run`, with the configuration file that the project's own `commands` name.
fn format_golangci_command(directory: &Directory<'_>, commands: &str, modules: &[String]) -> String {
    let arguments = list_invocations(commands, "golangci-lint", &["run"]).concat();
    let mut paths = ["-c", "--config"].into_iter().flat_map(|option| list_option_values(&arguments, option));
    // The path is relative to `directory`, and so wrong in any other module.
    match paths.find(|path| directory.has_file(path.trim_start_matches("./"))).filter(|_| modules == ["."]) {
        Some(path) => format!("golangci-lint run -c {}", shell_word(path)),
        None => format_for_modules("golangci-lint run", modules),
    }
}

/// Returns `go test` with the flags that select tests in every invocation among the project's own `commands`.
fn format_test_command(commands: &str) -> String {
    let invocations = list_invocations(commands, "go", &["test"]);
    let mut command = "go test".to_owned();
    let Some(first_invocation) = invocations.first() else { return command + " ./..." };
    if invocations.iter().all(|arguments| has_any_word(arguments, &["-short"])) {
        command += " -short";
    }
    // Integration tests need services that only CI provides.
    let is_usable = |tags: &&str| !tags.contains('$') && !tags.contains("integration") && !tags.contains("e2e");
    if let Some(tags) = list_option_values(first_invocation, "-tags").into_iter().find(is_usable)
        && invocations.iter().all(|arguments| list_option_values(arguments, "-tags").contains(&tags))
    {
        command += &format!(" -tags {}", shell_word(tags));
    }
    command + " ./..."
}

/// Returns the paths of the product's modules that have a package. `.` is `directory` itself.
fn list_modules(directory: &Directory<'_>) -> Vec<String> {
    let manifests = directory.list_files().map(split_path).filter(|(_, file_name)| *file_name == "go.mod");
    let mut paths: Vec<&str> = manifests.map(|(path, _)| path).collect();
    paths.retain(|path| path.is_empty() || layout::is_product_directory(path));
    // `go test ./...` fails in a module that has no package.
    paths.retain(|path| has_package(&directory.get_subdirectory(path)));
    if paths.is_empty() {
        paths.push("");
    }
    paths.sort_unstable();
    paths.into_iter().map(|path| if path.is_empty() { "." } else { path }.to_owned()).collect()
}

/// Returns whether `module` has a Go file outside its nested modules. A build tag conventionally excludes `tools.go`.
fn has_package(module: &Directory<'_>) -> bool {
    let mut go_files = module.list_files().filter(|path| path.ends_with(".go") && !path.ends_with("tools.go"));
    go_files.any(|path| {
        let mut parents = list_ancestor_paths(path).filter(|parent| !parent.is_empty());
        !parents.any(|parent| module.get_subdirectory(parent).has_file("go.mod"))
    })
}

/// Returns the paths of the product's modules among those that `workspace`, a `go.work` file, uses.
fn list_workspace_modules(directory: &Directory<'_>, workspace: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut is_in_use_block = false;
    for line in workspace.lines() {
        let line = line.split("//").next().unwrap_or_default().trim();
        let argument = if is_in_use_block { Some(line) } else { line.strip_prefix("use").map(str::trim) };
        match argument {
            Some("(") => is_in_use_block = true,
            Some(")") => is_in_use_block = false,
            Some("") | None => {}
            Some(path) => paths.push(path.trim_matches('"').trim_end_matches('/').trim_start_matches("./")),
        }
    }
    paths.retain(|path| *path == "." || !path.starts_with('/') && layout::is_product_directory(path));
    paths.retain(|path| has_package(&directory.get_subdirectory(path.trim_start_matches('.'))));
    paths.into_iter().map(str::to_owned).collect()
}

/// Returns a command that runs `command` in each of `modules`, because `./...` does not enter a nested module.
fn format_for_modules(command: &str, modules: &[String]) -> String {
    if modules == ["."] {
        return command.to_owned();
    }
    let words: Vec<_> = modules.iter().map(|path| shell_word(path)).collect();
    format!("for module in {}; do (cd \"./$module\" && {command}) || exit; done", words.join(" "))
}

/// Returns the Node.js projects that must be built because a `//go:embed` directive names their uncommitted output.
fn list_embedded_projects(directory: &Directory<'_>) -> Vec<String> {
    let manifests = directory.list_files().map(split_path).filter(|(_, file_name)| *file_name == "package.json");
    let mut paths: Vec<&str> = manifests.map(|(path, _)| path).collect();
    paths.retain(|path| layout::is_product_directory(path));
    let mut missing_paths = Vec::new();
    for file_path in list_embedding_candidates(directory, &paths) {
        let package = directory.get_subdirectory(split_path(file_path).0);
        let source = directory.read_text(file_path).unwrap_or_default();
        let directives = source.lines().filter_map(|line| line.strip_prefix("//go:embed "));
        for pattern in directives.flat_map(str::split_whitespace) {
            let pattern = pattern.trim_matches(['"', '`']).trim_start_matches("all:");
            let prefix = pattern.split(['*', '?', '[']).next().unwrap_or_default();
            if !package.list_files().any(|path| path.starts_with(prefix)) {
                missing_paths.push(Path::new(split_path(file_path).0).join(prefix).display().to_string());
            }
        }
    }
    // The output may be written outside the project that builds it, which is unambiguous if there is only one.
    let is_only_project = paths.len() == 1;
    paths.retain(|path| missing_paths.iter().any(|missing_path| is_only_project || is_within(missing_path, path)));
    paths.into_iter().map(str::to_owned).collect()
}

/// Returns the Go files that are likely to embed the output of a project in one of `project_paths`.
fn list_embedding_candidates<'a>(directory: &Directory<'a>, project_paths: &[&str]) -> Vec<&'a str> {
    const KEYWORDS: &[&str] = &["asset", "dist", "embed", "frontend", "public", "static", "ui", "web"];
    if project_paths.is_empty() {
        return Vec::new();
    }
    let mut candidates = Vec::new();
    for path in directory.list_files().filter(|path| path.ends_with(".go") && !path.ends_with("_test.go")) {
        let (parent_path, file_name) = split_path(path);
        let is_named_for_assets = KEYWORDS.iter().any(|keyword| file_name.starts_with(keyword));
        let is_above_project = project_paths.iter().any(|project_path| is_within(project_path, parent_path));
        if (is_named_for_assets || is_above_project) && layout::is_product_directory(parent_path) {
            candidates.push((!project_paths.contains(&parent_path), !is_named_for_assets, path));
        }
    }
    candidates.sort_unstable();
    candidates.into_iter().take(MAX_EMBEDDING_FILE_COUNT).map(|(_, _, path)| path).collect()
}

#[cfg(test)]
mod tests {
    use super::GOFMT_COMMAND;
    use crate::toolchain::test_support::{assert_checks, detect_in_files};

    const MODULE: (&str, &str) = ("go.mod", "");
    const MAIN: (&str, &str) = ("main.go", "");

    #[test]
    fn every_module_of_the_product_is_tested() {
        let nested = [("api/go.mod", ""), ("api/a.go", ""), ("examples/go.mod", ""), ("examples/a.go", "")];
        let workspace = ("go.work", "go 1.25\nuse (\n\t./api // comment\n\t./examples\n)\nuse \"./b c\"");
        assert_checks(&[
            (&[MODULE, MAIN], &["go: go test ./..."]),
            (
                &[&[MODULE, MAIN], &nested[..]].concat(),
                &[r#"go: for module in . api; do (cd "./$module" && go test ./...) || exit; done"#],
            ),
            (
                &[&[MODULE], &nested[..]].concat(),
                &[r#"go: for module in api; do (cd "./$module" && go test ./...) || exit; done"#],
            ),
            (
                &[&[workspace, ("b c/go.mod", ""), ("b c/a.go", "")], &nested[..]].concat(),
                &[r#"go: for module in api 'b c'; do (cd "./$module" && go test ./...) || exit; done"#],
            ),
        ]);
    }

    #[test]
    fn tests_take_the_flags_that_the_project_always_passes() {
        assert_checks(&[
            (
                &[MODULE, ("Makefile", "a:\n\tgo test -short -tags=fts5 ./...")],
                &["go: go test -short -tags fts5 ./..."],
            ),
            (&[MODULE, ("Makefile", "a:\n\tgo test -short -tags fts5\n\tgo test")], &["go: go test ./..."]),
            (&[MODULE, ("Makefile", "a:\n\tgo test -tags integration")], &["go: go test ./..."]),
        ]);
    }

    #[test]
    fn linters_run_where_they_are_configured() {
        let test = "go: go test ./...";
        let vet = "go-vet?: go vet ./...";
        assert_checks(&[
            (&[MODULE, (".gitlab-ci.yml", "script: go vet ./...")], &[test, vet]),
            (&[MODULE, ("Makefile", "fmt:\n\tgofmt -w .")], &[test, &format!("gofmt?: {GOFMT_COMMAND}")]),
            (
                &[MODULE, ("lint.yml", ""), ("Makefile", "lint:\n\tgolangci-lint run -c ./lint.yml ./...")],
                &[test, vet, "golangci-lint?: golangci-lint run -c ./lint.yml"],
            ),
            (&[MODULE, (".golangci.yml", "")], &[test, vet, "golangci-lint?: golangci-lint run"]),
        ]);
    }

    #[test]
    fn setup_builds_a_project_whose_uncommitted_output_is_embedded() {
        let package = ("ui/package.json", r#"{"scripts": {"build": "vite build"}}"#);
        for (embedding_file, other_path, expected) in [
            (("ui/serve.go", "//go:embed build/*"), "README", true),
            (("main.go", "//go:embed all:ui/dist"), "README", true),
            (("server/static.go", "//go:embed dist"), "README", true),
            (("ui/serve.go", "//go:embed build/*"), "ui/build/index.html", false),
        ] {
            let setup = detect_in_files(&[MODULE, package, embedding_file, (other_path, "")]).setup;
            let is_built = setup.iter().any(|line| line.ends_with("&& npm run build)"));
            assert_eq!(is_built, expected, "{embedding_file:?} {other_path}");
        }
    }
}
