//! Detected setup and checks with each ecosystem's real toolchain: in the sandbox, with no settings and an empty home.
//!
//! `.ci/install-toolchains` installs the programs. Every project's code has the value 42, which its test expects.

use std::path::Path;

use crate::installed;
use crate::support::Project;

/// A project that needs no registry.
struct Fixture<'a> {
    /// The directory under `target/outside` that is added to `PATH`.
    program_directory: &'a str,
    /// More variables for every command, as `NAME=value` words.
    variables: &'a str,
    /// The path and the text of each file.
    files: &'a [(&'a str, &'a str)],
    /// A script that completes the project before it is committed.
    prepare_script: &'a str,
    /// A script that is sourced before each `git mission` command.
    activate_script: &'a str,
    /// The file that defines the value 42.
    source_path: &'a str,
    /// A part of the output of a test that finds another value.
    failure_output: &'a str,
}

const DEFAULT: Fixture<'_> = Fixture {
    program_directory: "",
    variables: "",
    files: &[],
    prepare_script: "",
    activate_script: "",
    source_path: "",
    failure_output: "",
};

/// Asserts that a harmless ticket lands, and that the next, which changes the value 42 in the same lane, does not.
#[track_caller]
fn assert_only_correct_code_lands(fixture: &Fixture<'_>) -> Project {
    let project = Project::new();
    let program_directory = installed(fixture.program_directory);
    let exports = format!("export PATH={}:$PATH {}", program_directory.display(), fixture.variables);
    project.ok("rm -r $XDG_CONFIG_HOME $XDG_STATE_HOME");
    for (path, text) in fixture.files {
        project.write(path, text);
    }
    project.ok(&format!("set -e; {exports}\n{}\ngit add . && git commit -qm Project", fixture.prepare_script));

    let exports = format!("{exports}\n{}", fixture.activate_script);
    let source_path = fixture.source_path;
    let breaking_ticket = format!("{{ id: breaking, needs: harmless, run: sed -i s/42/41/ {source_path} }}");
    let plan = format!("title: Test\ntickets: [{{ id: harmless, run: touch harmless }}, {breaking_ticket}]");
    std::fs::write(project.outside("plan.yaml"), plan).unwrap();
    project.ok(&format!("{exports}\ngit mission new --file ../plan.yaml --id m && git mission approve"));
    let output = project.sh(&format!("{exports}\ngit mission run")).exits(3);

    let landed_paths = project.ok("git diff --name-only main mission/m");
    assert_eq!(landed_paths, "harmless", "{}{}", output.err, project.mission("show harmless").out);
    let evidence = project.json("show breaking")["runs"][0]["evidence"].to_string();
    assert!(evidence.contains(fixture.failure_output), "no {:?} in {evidence}", fixture.failure_output);
    project
}

const C_LIBRARY: (&str, &str) = ("answer.c", "int get_answer(void) { return 42; }\n");
const C_TEST: (&str, &str) =
    ("test.c", "#include <assert.h>\nint get_answer(void);\nint main(void) { assert(get_answer() == 42); }\n");
const C_FIXTURE: Fixture<'_> = Fixture { source_path: "answer.c", failure_output: "get_answer() == 42", ..DEFAULT };

#[test]
fn cmake_runs_tests_that_are_off_by_default() {
    let lists = r#"cmake_minimum_required(VERSION 4.0)
        project(app C)
        option(APP_BUILD_TESTS "Build the tests" OFF)
        add_library(answer answer.c)
        if(APP_BUILD_TESTS)
            enable_testing()
            add_executable(answer_test test.c)
            target_link_libraries(answer_test answer)
            add_test(NAME answer COMMAND answer_test)
        endif()"#;
    let files = [("CMakeLists.txt", lists), C_LIBRARY, C_TEST];
    assert_only_correct_code_lands(&Fixture { program_directory: "cmake/bin", files: &files, ..C_FIXTURE });
}

#[test]
fn meson_runs_tests_that_are_off_by_default() {
    let script = "project('app', 'c')
        if get_option('tests')
            test('answer', executable('answer_test', 'test.c', 'answer.c'))
        endif";
    let options = "option('tests', type: 'boolean', value: false)";
    let files = [("meson.build", script), ("meson.options", options), C_LIBRARY, C_TEST];
    assert_only_correct_code_lands(&Fixture { program_directory: "meson/bin", files: &files, ..C_FIXTURE });
}

#[test]
fn just_runs_the_test_recipe() {
    let justfile = "test:\n    #!/bin/sh -e\n    cc test.c answer.c -o answer_test\n    ./answer_test\n";
    let files = [("justfile", justfile), C_LIBRARY, C_TEST];
    assert_only_correct_code_lands(&Fixture { program_directory: "just/bin", files: &files, ..C_FIXTURE });
}

const JAVA_LIBRARY: (&str, &str) =
    ("core/src/main/java/Answer.java", "public class Answer { static int getValue() { return 42; } }\n");
const JAVA_TEST: (&str, &str) = (
    "core/src/test/java/AnswerTest.java",
    r#"public class AnswerTest {
        @org.junit.Test public void hasValue() throws Exception {
            java.nio.file.Files.createTempFile("answer", null);
            org.junit.Assert.assertEquals(42, Answer.getValue());
        }
    }"#,
);
const JAVA_FIXTURE: Fixture<'_> = Fixture { program_directory: "java/bin", source_path: JAVA_LIBRARY.0, ..DEFAULT };

/// Returns the highest version in an artifact's directory of a Maven repository.
fn find_newest_version(artifact_directory: &Path) -> String {
    let entries = std::fs::read_dir(artifact_directory).unwrap();
    let versions = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    versions.max_by_key(|version| Vec::from_iter(version.split('.').map(|part| part.parse::<u32>().ok()))).unwrap()
}

#[test]
fn maven_tests_a_module() {
    let repository = installed("maven-repository");
    let mut plugins = String::new();
    for name in ["compiler", "jar", "resources", "surefire"] {
        let artifact = format!("maven-{name}-plugin");
        let version = find_newest_version(&repository.join("org/apache/maven/plugins").join(&artifact));
        plugins.push_str(&format!("<plugin><artifactId>{artifact}</artifactId><version>{version}</version></plugin>"));
    }
    let location = format!("<id>central</id><url>file://{}</url>", repository.display());
    let coordinates = "<groupId>app</groupId><artifactId>parent</artifactId><version>1</version>";
    let parent_pom = format!(
        "<project><modelVersion>4.0.0</modelVersion>{coordinates}<packaging>pom</packaging>
            <modules><module>core</module></modules>
            <properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target></properties>
            <repositories><repository>{location}</repository></repositories>
            <pluginRepositories><pluginRepository>{location}</pluginRepository></pluginRepositories>
            <build><pluginManagement><plugins>{plugins}</plugins></pluginManagement></build>
        </project>"
    );
    let module_pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><parent>{coordinates}</parent><artifactId>core</artifactId>
            <dependencies><dependency>
                <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
            </dependency></dependencies>
        </project>"
    );
    let files = [("pom.xml", parent_pom.as_str()), ("core/pom.xml", &module_pom), JAVA_LIBRARY, JAVA_TEST];
    let fixture = Fixture { files: &files, failure_output: "surefire-reports", ..JAVA_FIXTURE };
    assert_only_correct_code_lands(&fixture)
        .ok("test -d $XDG_STATE_HOME/git-mission/*/caches/checks/.m2/repository/junit");
}

#[test]
fn gradle_tests_a_module_through_a_wrapper_that_is_not_executable() {
    let script = format!(
        "plugins {{ id 'java' }}
        repositories {{ maven {{ url = 'file://{}' }} }}
        dependencies {{ testImplementation 'junit:junit:4.x' }}",
        installed("maven-repository").display()
    );
    let prepare_script = format!(
        "distribution=$(dirname $PWD)/gradle.zip
        (cd {} && ../lib/jvm/bin/jar --create --no-compress --no-manifest --file $distribution gradle-*)
        gradle wrapper --quiet --offline --no-daemon --gradle-user-home ../gradle-home \
            --gradle-distribution-url file://$distribution
        chmod -x gradlew
        rm -rf .gradle build",
        installed("java/share").display()
    );
    let files = [("settings.gradle", "include 'core'"), ("core/build.gradle", &script), JAVA_LIBRARY, JAVA_TEST];
    let fixture = Fixture {
        files: &files,
        prepare_script: &prepare_script,
        failure_output: "There were failing tests",
        ..JAVA_FIXTURE
    };
    assert_only_correct_code_lands(&fixture).ok("test -d $XDG_STATE_HOME/git-mission/*/caches/.gradle/wrapper/dists");
}

#[test]
fn dotnet_builds_and_tests_a_solution() {
    let solution = r#"<Solution><Project Path="App/App.csproj" /><Project Path="Tests/Tests.csproj" /></Solution>"#;
    let library = r#"<Project Sdk="Microsoft.NET.Sdk">
        <PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup>
    </Project>"#;
    // Test frameworks come from a registry, so this program stands in for one.
    let tests = r#"<Project Sdk="Microsoft.NET.Sdk">
        <PropertyGroup><TargetFramework>net10.0</TargetFramework><OutputType>Exe</OutputType></PropertyGroup>
        <ItemGroup><ProjectReference Include="../App/App.csproj" /></ItemGroup>
        <Target Name="RunProgram" AfterTargets="VSTest"><Exec Command="dotnet $(TargetPath)" /></Target>
    </Project>"#;
    assert_only_correct_code_lands(&Fixture {
        program_directory: "dotnet/lib/dotnet",
        variables: "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1",
        files: &[
            ("App.slnx", solution),
            ("NuGet.config", "<configuration><packageSources><clear /></packageSources></configuration>"),
            ("App/App.csproj", library),
            ("App/Answer.cs", "public static class Answer { public static int Value => 42; }"),
            ("Tests/Tests.csproj", tests),
            ("Tests/Program.cs", "return Answer.Value == 42 ? 0 : 7;"),
        ],
        source_path: "App/Answer.cs",
        failure_output: "exited with code 7",
        ..DEFAULT
    });
}

#[test]
fn bundler_installs_gems_in_the_lane_and_runs_rake() {
    let test = "require 'test/unit'
        require 'answer'
        class AnswerTest < Test::Unit::TestCase
          def test_value = assert_equal(42, ANSWER)
        end";
    // These gems come with Ruby.
    let prepare_script = "mkdir -p vendor/cache
        cache=$(ruby -e 'print Gem.default_dir')/cache
        cp $cache/rake-* $cache/power_assert-* $cache/test-unit-* vendor/cache
        BUNDLE_PATH=../gems BUNDLE_USER_HOME=../bundler-home bundle install --local --quiet";
    assert_only_correct_code_lands(&Fixture {
        program_directory: "ruby/bin",
        files: &[
            ("Gemfile", "gem 'rake'\ngem 'test-unit'\n"),
            ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new\n"),
            ("lib/answer.rb", "ANSWER = 42\n"),
            ("test/test_answer.rb", test),
        ],
        prepare_script,
        source_path: "lib/answer.rb",
        failure_output: "1 failures",
        ..DEFAULT
    });
}

#[test]
fn composer_generates_the_autoloader_and_runs_the_test_script() {
    let manifest = r#"{
        "repositories": [{"packagist.org": false}],
        "autoload": {"psr-4": {"App\\": "src"}},
        "scripts": {"test": "@php test.php"}
    }"#;
    assert_only_correct_code_lands(&Fixture {
        program_directory: "composer/bin",
        variables: "COMPOSER_ALLOW_SUPERUSER=1 COMPOSER_DISABLE_NETWORK=1",
        files: &[
            ("composer.json", manifest),
            ("src/Answer.php", "<?php namespace App; class Answer { const VALUE = 42; }"),
            ("test.php", r"<?php require 'vendor/autoload.php'; exit(App\Answer::VALUE == 42 ? 0 : 7);"),
        ],
        source_path: "src/Answer.php",
        failure_output: "error code 7",
        ..DEFAULT
    });
}

#[test]
fn mix_tests_an_umbrella() {
    let prepare_script = r#"mix new . --app app --umbrella
        mix new apps/core
        printf 'defmodule Core do\n  def hello, do: 42\nend\n' > apps/core/lib/core.ex
        sed -i s/:world/42/ apps/core/test/core_test.exs"#;
    assert_only_correct_code_lands(&Fixture {
        program_directory: "elixir/bin",
        variables: "LANG=C.UTF-8 HEX_OFFLINE=1",
        prepare_script,
        source_path: "apps/core/lib/core.ex",
        failure_output: "1 failure",
        ..DEFAULT
    });
}

#[test]
fn cargo_tests_every_member_of_a_workspace_with_a_root_package() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[workspace]\nmembers = ['member']\n"),
        ("src/lib.rs", ""),
        ("member/Cargo.toml", "[package]\nname = 'member'\nedition = '2024'\n"),
        ("member/src/lib.rs", "#[test]\nfn answer() { assert_eq!(42, 6 * 7); }\n"),
    ];
    assert_only_correct_code_lands(&Fixture {
        variables: &format!("PATH={}:$PATH", Path::new(env!("CARGO")).parent().unwrap().display()),
        files: &files,
        source_path: "member/src/lib.rs",
        failure_output: "left: 41",
        ..DEFAULT
    });
}

/// The test imports the package in a subprocess, in another directory.
const PYTHON_FILES: [(&str, &str); 4] = [
    (".gitignore", "__pycache__\n*.egg-info\n.venv\nbuild\n"),
    ("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\n[build-system]\nrequires = ['setuptools']\n"),
    ("src/app/__init__.py", "ANSWER = 42\n"),
    (
        "tests/test_app.py",
        "import subprocess\ndef test_answer(tmp_path):\n    \
         subprocess.run(['python', '-c', 'import app; assert app.ANSWER == 42'], cwd=tmp_path, check=True)\n",
    ),
];

fn get_pip_variables() -> String {
    format!("PIP_NO_INDEX=1 PIP_FIND_LINKS={}", installed("wheels").display())
}

#[test]
fn python_tests_the_lane_while_a_virtualenv_with_the_checkout_installed_is_active() {
    for (virtualenv, option, settings) in
        [(".venv", "-e", ""), ("../virtualenv", "-e", ""), ("../virtualenv", "", "sandbox.enabled = false")]
    {
        let settings = format!("{settings}\nchecks.test = 'pytest -q'");
        let project = assert_only_correct_code_lands(&Fixture {
            program_directory: "python/bin",
            variables: &get_pip_variables(),
            files: &[&PYTHON_FILES[..], &[(".mission/config.toml", &settings)]].concat(),
            prepare_script: &format!("python3 -m venv {virtualenv}; {virtualenv}/bin/pip install -q pytest {option} ."),
            activate_script: &format!(". {virtualenv}/bin/activate"),
            source_path: "src/app/__init__.py",
            failure_output: "AssertionError",
        });
        assert_eq!(project.ok("git status --short"), "");
    }
}

#[test]
fn a_worker_installs_a_python_package_in_its_lane_and_no_check_sees_it() {
    let mut project = Project::new();
    let pip_variables = get_pip_variables();
    let pairs = pip_variables.split(' ').filter_map(|pair| pair.split_once('='));
    project.variables.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
    project
        .variables
        .push(("PATH".into(), format!("{}:{}", installed("python/bin").display(), project.ok("echo $PATH"))));
    for (path, text) in PYTHON_FILES {
        project.commit(path, text);
    }
    project.worker("pip install -q colorama; python -c 'import colorama'; touch installed", "attempts = 1");
    project.approve("tickets: { id: a, title: A, verify: python -c 'import colorama' }");
    project.mission("run").exits(3).says("verify a failed").says("No module named 'colorama'");
}

#[test]
fn poetry_installs_into_the_lane() {
    let pyproject =
        "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'\n[tool.poetry]\npackage-mode = false\n";
    let test = "import unittest, app\nclass Answer(unittest.TestCase):\n    def test(self): self.assertEqual(app.ANSWER, 42)\n";
    assert_only_correct_code_lands(&Fixture {
        program_directory: "python/bin",
        variables: &get_pip_variables(),
        files: &[("pyproject.toml", pyproject), ("app.py", "ANSWER = 42\n"), ("test_app.py", test)],
        prepare_script: "POETRY_VIRTUALENVS_CREATE=false poetry lock -q",
        source_path: "app.py",
        failure_output: "41 != 42",
        ..DEFAULT
    });
}

const NODE_VARIABLES: &str = "npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false YARN_ENABLE_TELEMETRY=0 DO_NOT_TRACK=1";

#[test]
fn npm_generates_code_again_when_its_schema_changes() {
    let package = r#"{"scripts": {"postinstall": "node generate.js", "test": "node test.js"}}"#;
    let generate = "const fs = require('fs'); fs.mkdirSync('node_modules', { recursive: true });
        fs.writeFileSync('node_modules/client.js', `module.exports = ${fs.readFileSync('db/schema.json')}`);";
    let test = "require('assert').equal(require('client'), 42)";
    assert_only_correct_code_lands(&Fixture {
        program_directory: "node/bin",
        variables: NODE_VARIABLES,
        files: &[("package.json", package), ("generate.js", generate), ("test.js", test), ("db/schema.json", "42")],
        source_path: "db/schema.json",
        failure_output: "actual: 41",
        ..DEFAULT
    });
}

/// The test of one member of a workspace imports another member.
fn assert_workspace_is_tested(program_directory: &str, extra_files: &[(&str, &str)], prepare_script: &str) {
    let files = [
        (".gitignore", "node_modules\n.pnp.*\n.yarn/install-state.gz\n"),
        ("package.json", r#"{"name": "root", "private": true, "workspaces": ["packages/*"]}"#),
        ("packages/answer/package.json", r#"{"name": "answer", "version": "1.0.0"}"#),
        ("packages/answer/index.js", "module.exports = 42"),
        (
            "packages/app/package.json",
            r#"{"name": "app", "version": "1.0.0", "dependencies": {"answer": "1.0.0"}, "scripts": {"test": "node test.js"}}"#,
        ),
        ("packages/app/test.js", "require('assert').equal(require('answer'), 42)"),
    ];
    assert_only_correct_code_lands(&Fixture {
        program_directory,
        variables: NODE_VARIABLES,
        files: &[&files[..], extra_files].concat(),
        prepare_script,
        source_path: "packages/answer/index.js",
        failure_output: "actual: 41",
        ..DEFAULT
    });
}

#[test]
fn npm_tests_a_workspace() {
    assert_workspace_is_tested("node/bin", &[], "npm install --silent");
}

#[test]
fn pnpm_tests_a_workspace() {
    let workspace = ("pnpm-workspace.yaml", "packages: [packages/*]\nlinkWorkspacePackages: true\n");
    assert_workspace_is_tested("node_modules/.bin", &[workspace], "pnpm install --silent");
}

#[test]
fn yarn_classic_tests_a_workspace() {
    assert_workspace_is_tested(
        "yarn-classic",
        &[(".yarnrc", "disable-self-update-check true\n")],
        "yarn install --offline",
    );
}

#[test]
fn yarn_berry_tests_a_workspace_with_plug_n_play() {
    let settings = (".yarnrc.yml", "yarnPath: .yarn/releases/yarn.cjs\nenableNetwork: false\n");
    let prepare_script = "mkdir -p .yarn/releases; cp $(command -v yarn) .yarn/releases/yarn.cjs; yarn install";
    assert_workspace_is_tested("yarn-berry", &[settings], prepare_script);
}

#[test]
fn bun_tests_a_workspace() {
    assert_workspace_is_tested("bun", &[], "bun install");
}
