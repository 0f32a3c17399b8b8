//! C#, F# and Visual Basic, with the .NET SDK.
//!
//! There is no setup command: a restore writes to `obj/`, which also holds the output of builds.

use super::build_files::{contains_pattern, find_captures, find_top_level_files, read_files, remove_xml_comments};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{
    Cache, ConfigurationFile, PathVariable, RegistryVariable, Relocation, StableLocation, TemporaryDirectory,
};
use super::source_tree::Directory;
use crate::model::text::shell_word;

const MARKERS: &[&str] = &["*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj"];
const SOLUTION_FILES: &[&str] = MARKERS.split_at(2).0;
const PROJECT_FILES: &[&str] = MARKERS.split_at(2).1;
const TOOL_MANIFESTS: &[&str] = &[".config/dotnet-tools.json", "dotnet-tools.json"];

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: MARKERS,
    manifests: &["dotnet-tools.json"],
    home: &[
        Relocation("DOTNET_CLI_HOME", ".dotnet"),
        PathVariable("DOTNET_ROOT*"),
        StableLocation("NUGET_PACKAGES", ".nuget/packages"),
        Cache(".nuget/packages"),
        Cache(".local/share/NuGet"),
        ConfigurationFile(".nuget/NuGet/NuGet.Config"),
        RegistryVariable("NuGetPackageSourceCredentials_*"),
        RegistryVariable("VSS_NUGET_*"),
        // The runtime keeps named mutexes here.
        TemporaryDirectory("dotnet", "/tmp/.dotnet/shm"),
    ],
    variables: &[
        ("DOTNET_CLI_TELEMETRY_OPTOUT", Some("1")),
        ("TESTINGPLATFORM_TELEMETRY_OPTOUT", Some("1")),
        ("DOTNET_NOLOGO", Some("1")),
        // Tests that target an older runtime use a newer one if theirs is not installed.
        ("DOTNET_ROLL_FORWARD", Some("Major")),
        // A build server would serve other lanes from inside one lane's sandbox.
        ("MSBUILDDISABLENODEREUSE", Some("1")),
        ("UseSharedCompilation", Some("false")),
    ],
    source_extensions: &["cs", "fs", "vb", "razor"],
    test_files: &[r"(?:^|[/.]|[a-z])(?:Tests?|Specs)/", r"Tests?\.(?:cs|fs|vb)$"],
    test_declarations: &[r"^[ \t]*\[(?:Test|Fact|Theory|TestMethod)[\](][^{]{0,300}?\b(?:void|fun|Task)\s+(\w+)"],
    skip_markers: &[r"^[ \t]*\[Ignore\b", r"^[ \t]*\[(?:Fact|Theory)\([^\n]*\bSkip\s*="],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

/// More MSBuild nodes would need sockets in `/tmp`, and a build waits for them indefinitely.
const SINGLE_NODE: &str = "-m:1";

const TEST_PROJECT_PATTERN: &str =
    r#"(?i)Microsoft\.NET\.Test\.Sdk|MSTest|"(xunit|nunit|tunit)|<IsTestProject>true|tests?\.(cs|fs|vb)proj$"#;

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let solution = select_solution(directory);
    let target = match solution {
        Some(solution) => solution,
        None => select_project(directory)?,
    };
    // `dotnet` finds the target itself if it is the only candidate.
    let is_ambiguous = find_top_level_files(directory, &["*.sln", "*.slnx", "*.slnf", "*proj"]).len() > 1;
    let argument = if is_ambiguous { format!(" {}", shell_word(&format!("./{target}"))) } else { String::new() };

    // `dotnet test` alone builds only the projects that the tests reference.
    let mut command = format!("dotnet build{argument} {SINGLE_NODE}");
    let project_paths = solution.map_or_else(|| vec![target.to_owned()], |path| list_projects(directory, path));
    let test_projects = read_test_projects(directory, &project_paths);
    if !test_projects.is_empty() {
        let uses_testing_platform = read_files(directory, &["global.json"]).contains("Microsoft.Testing.Platform");
        let target_option = match solution {
            _ if !(uses_testing_platform && is_ambiguous) => "",
            Some(_) => " --solution",
            None => " --project",
        };
        command.push_str(&format!(" && dotnet test{target_option}{argument} --no-build"));
        if !uses_testing_platform {
            command.push_str(&format!(" {SINGLE_NODE}"));
        }
        if let Some(framework) = select_framework(&test_projects) {
            command.push_str(&format!(" --framework {framework}"));
        }
    }

    let mut project = Project { checks: vec![DetectedCheck::required("dotnet", command)], ..Project::default() };
    add_tools(directory, &mut project);
    if solution.is_some() {
        project.members.push("**".to_owned());
    }
    Some(project)
}

/// Returns the solution that lists the most projects, if any lists one.
fn select_solution<'a>(directory: &Directory<'a>) -> Option<&'a str> {
    let solutions = find_top_level_files(directory, SOLUTION_FILES);
    let counts = solutions.into_iter().map(|path| (path, list_projects(directory, path).len()));
    counts.filter(|(_, count)| *count > 0).max_by_key(|(_, count)| *count).map(|(path, _)| path)
}

/// Returns a project file, preferably that of a test project.
fn select_project<'a>(directory: &Directory<'a>) -> Option<&'a str> {
    find_top_level_files(directory, PROJECT_FILES).into_iter().max_by_key(|path| is_test_project(directory, path))
}

/// Returns the paths of the .NET projects in a `.sln` or `.slnx` file.
fn list_projects(directory: &Directory<'_>, solution: &str) -> Vec<String> {
    let paths = find_captures(&read_files(directory, &[solution]), r#""([^"\n]+\.(?:cs|fs|vb)proj)""#);
    paths.into_iter().map(|[path]| path.replace('\\', "/")).collect()
}

/// A project's name counts too, because its package references may be in a shared `.props` file.
fn is_test_project(directory: &Directory<'_>, path: &str) -> bool {
    contains_pattern(path, TEST_PROJECT_PATTERN)
        || contains_pattern(&read_files(directory, &[path]), TEST_PROJECT_PATTERN)
}

fn read_test_projects(directory: &Directory<'_>, project_paths: &[String]) -> Vec<String> {
    let test_paths = project_paths.iter().filter(|path| is_test_project(directory, path));
    test_paths.map(|path| remove_xml_comments(&read_files(directory, &[path]))).collect()
}

/// Returns the newest framework that all test projects target, if one also targets the Windows-only .NET Framework.
fn select_framework(test_projects: &[String]) -> Option<String> {
    let list_frameworks = |project: &String| {
        let values = find_captures(project, "<TargetFrameworks?>([^<]*)<");
        values.iter().flat_map(|[value]| value.split(';')).map(|name| name.trim().to_owned()).collect::<Vec<_>>()
    };
    let frameworks: Vec<Vec<String>> = test_projects.iter().map(list_frameworks).collect();
    frameworks.iter().flatten().find(|name| contains_pattern(name, r"^net4\d+$"))?;

    let common_names = frameworks[0].iter().filter(|name| frameworks.iter().all(|names| names.contains(name)));
    let versions = common_names.filter_map(|name| name.strip_prefix("net")?.strip_suffix(".0")?.parse::<u32>().ok());
    Some(format!("net{}.0", versions.max()?))
}

/// Restores the Paket package manager before the build, and adds the formatters' checks.
fn add_tools(directory: &Directory<'_>, project: &mut Project) {
    let tools = read_files(directory, TOOL_MANIFESTS);
    let has_tool = |name: &str| tools.contains(&format!("\"{name}\""));
    if has_tool("paket") {
        for check in &mut project.checks {
            check.command.insert_str(0, "dotnet tool restore && ");
        }
    }
    if has_tool("csharpier") {
        let is_before_version_1 = contains_pattern(&tools, r#""csharpier"\s*:\s*\{\s*"version"\s*:\s*"0\."#);
        let mode = if is_before_version_1 { "--check" } else { "check" };
        let command = format!("dotnet tool restore && dotnet csharpier {mode} .");
        project.checks.push(DetectedCheck::optional("csharpier", command));
    }
    if has_tool("fantomas") {
        project.checks.push(DetectedCheck::optional("fantomas", "dotnet tool restore && dotnet fantomas --check ."));
    }
    let has_style_rules = contains_pattern(&read_files(directory, &[".editorconfig"]), "(?m)^(csharp|dotnet)_");
    if directory.get_ci_text().contains("dotnet format") || has_style_rules && !has_tool("csharpier") {
        // Without `--folder` it loads the projects through a socket in `/tmp`.
        let command = "dotnet format whitespace --folder --verify-no-changes";
        project.checks.push(DetectedCheck::optional("dotnet-format", command));
    }
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::TOOLCHAIN;

    const SOLUTION: (&str, &str) = ("A.sln", r#"Project("{1}") = "A", "src\A.csproj", "{2}" "t\B.csproj""#);
    const TESTS: (&str, &str) = ("t/B.csproj", r#"<PackageReference Include="xunit.v3" />"#);
    const BUILD_AND_TEST: &str = "dotnet build -m:1 && dotnet test --no-build -m:1";
    const MEMBERS: &str = "member: **";

    #[test]
    fn builds_everything_and_runs_tests_where_they_exist() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[("A.fsproj", "")], &["dotnet build -m:1"]),
                (&[("A.Tests.csproj", "")], &[BUILD_AND_TEST]),
                (&[SOLUTION], &["dotnet build -m:1", MEMBERS]),
                (&[SOLUTION, TESTS], &[BUILD_AND_TEST, MEMBERS]),
                (&[("A.slnx", r#"<Project Path="t/B.csproj" />"#), TESTS], &[BUILD_AND_TEST, MEMBERS]),
                (&[("Native.sln", r#""A.vcxproj""#)], &[]),
            ],
        );
    }

    #[test]
    fn names_the_largest_of_several_solutions() {
        let large = ("All of it.sln", SOLUTION.1);
        let small = ("Core.sln", r#""src\A.csproj""#);
        let runner = ("global.json", r#"{"test": {"runner": "Microsoft.Testing.Platform"}}"#);
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[large, small], &["dotnet build './All of it.sln' -m:1", MEMBERS]),
                (
                    &[SOLUTION, small, TESTS, runner],
                    &["dotnet build ./A.sln -m:1 && dotnet test --solution ./A.sln --no-build", MEMBERS],
                ),
            ],
        );
    }

    #[test]
    fn leaves_out_the_windows_only_framework() {
        let unconditional = "<TargetFrameworks>net472;net10.0;net8.0</TargetFrameworks>";
        let conditional =
            "<TargetFrameworks Condition='W'>net48</TargetFrameworks><TargetFramework>net8.0</TargetFramework>";
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[("Tests.csproj", unconditional)],
                    &["dotnet build -m:1 && dotnet test --no-build -m:1 --framework net10.0"],
                ),
                (&[("Tests.csproj", conditional)], &[BUILD_AND_TEST]),
            ],
        );
    }

    #[test]
    fn adds_the_configured_tools() {
        let project = ("A.csproj", "");
        let style = (".editorconfig", "[*.cs]\ncsharp_indent_braces = false");
        let tools = |text| (".config/dotnet-tools.json", text);
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[project, style],
                    &["dotnet build -m:1", "optional: dotnet format whitespace --folder --verify-no-changes"],
                ),
                (&[project, tools(r#""paket": {}"#)], &["dotnet tool restore && dotnet build -m:1"]),
                (&[project, (".editorconfig", "indent_size = 4")], &["dotnet build -m:1"]),
                (
                    &[project, style, tools(r#""csharpier": {"version": "1.0.0"}"#)],
                    &["dotnet build -m:1", "optional: dotnet tool restore && dotnet csharpier check ."],
                ),
                (
                    &[project, tools(r#""csharpier": {"version": "0.30.0"}"#)],
                    &["dotnet build -m:1", "optional: dotnet tool restore && dotnet csharpier --check ."],
                ),
            ],
        );
    }
}
