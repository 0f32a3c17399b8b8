//! Ruby, with Bundler. Each lane has its own gems, in the project's `vendor/bundle`.

use super::build_files::{contains_pattern, find_own_files, find_top_level_files, read_files};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{
    Cache, ConfigurationFile, Installation, PathVariable, RegistryVariable, Relocation, SearchedInParents,
};
use super::source_tree::{Directory, remove_comment_lines};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["Gemfile"],
    manifests: &["Gemfile.lock", "*.gemspec", ".ruby-version"],
    dependency_directories: &["vendor/bundle"],
    home: &[
        Relocation("BUNDLE_USER_CACHE", ".bundle/cache"),
        Relocation("BUNDLE_USER_CONFIG", ".bundle/config"),
        Relocation("GEM_SPEC_CACHE", ".gem/specs"),
        Cache(".bundle/cache"),
        Cache(".gem/specs"),
        ConfigurationFile(".bundle/config"),
        ConfigurationFile(".gemrc"),
        RegistryVariable("BUNDLE_*"),
        PathVariable("GEM_HOME"),
        PathVariable("GEM_PATH"),
        Installation(".gem/ruby"),
        Installation(".local/share/gem"),
        Installation(".rbenv"),
        Installation(".rvm"),
        SearchedInParents(".ruby-version", ""),
    ],
    source_extensions: &["rb"],
    test_files: &[r"\.feature$"],
    test_declarations: &[r#"^[ \t]*(?:specify|scenario) ["']([^\n"']+)"#],
    skip_markers: &[r#"^[ \t]*(?:skip|pending)(?:$|[ (]["'])"#],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

const TEST_FILES: &[&str] = &["*_test.rb", "test_*.rb"];
const LOAD_TESTS: &str = r#"ruby -Ilib -Itest -Ispec -e 'Dir["{test,spec}/**/{*_test,test_*,*_spec}.rb"].each { |path| require "./#{path}" }'"#;
const CHECK_SYNTAX: &str = "git ls-files -z '*.rb' | xargs -0 -n1 ruby -c";

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let manifest_paths = find_top_level_files(directory, &["Gemfile", "Gemfile.lock", "*.gemspec"]);
    let manifests = remove_comment_lines(&read_files(directory, &manifest_paths));
    let has_gem = |name: &str| contains_pattern(&manifests, &format!(r#"(?m)(["']|^ +){name}(["'-]| \()"#));
    let is_rails = directory.has_file("config/application.rb") && directory.has_file("bin/rails");

    let test_commands = list_test_commands(directory, is_rails, has_gem("rspec"));
    let has_sources = ["lib", "app"].iter().any(|name| contains_file(directory, name, &["*.rb"]));
    // Such a Gemfile only pins tools, as for Jekyll, fastlane or CocoaPods.
    if test_commands.is_empty() && !has_sources && !directory.has_file("config.ru") {
        return None;
    }

    let mut project = Project::default();
    // Setup may not change a committed file, so in that case each command sets the path.
    let prefix = if directory.has_file(".bundle/config") {
        "BUNDLE_PATH=vendor/bundle "
    } else {
        project.setup.push("bundle config set --local path vendor/bundle".to_owned());
        ""
    };
    let frozen = if directory.has_file("Gemfile.lock") { "BUNDLE_FROZEN=true " } else { "" };
    project.setup.push(format!("{prefix}{frozen}bundle install"));

    let mut test_prefix = String::new();
    if is_rails && let Some(path) = find_database_configuration(directory) {
        if path != DATABASE_CONFIGURATION {
            project.setup.push(format!("test -e {DATABASE_CONFIGURATION} || cp {path} {DATABASE_CONFIGURATION}"));
        }
        // In the check, so that it loads the schema of the commit under test.
        test_prefix = format!("{prefix}RAILS_ENV=test bundle exec rails db:test:prepare && ");
    }
    for (name, command) in &test_commands {
        project.checks.push(DetectedCheck::required(name, format!("{test_prefix}{prefix}bundle exec {command}")));
    }
    if test_commands.is_empty() {
        project.checks.push(DetectedCheck::required("ruby", CHECK_SYNTAX));
    }

    if has_gem("standard") {
        project.checks.push(DetectedCheck::optional("standard", format!("{prefix}bundle exec standardrb --no-fix")));
    }
    if directory.has_file(".rubocop.yml") && has_gem("rubocop") {
        project.checks.push(DetectedCheck::optional("rubocop", format!("{prefix}bundle exec rubocop")));
    }
    if directory.has_file("sorbet/config") && has_gem("sorbet") {
        project.checks.push(DetectedCheck::optional("sorbet", format!("{prefix}bundle exec srb tc")));
    }
    if directory.has_file("Steepfile") && has_gem("steep") {
        project.checks.push(DetectedCheck::optional("steep", format!("{prefix}bundle exec steep check")));
    }
    Some(project)
}

/// Returns the name and the command of each test suite.
fn list_test_commands(directory: &Directory<'_>, is_rails: bool, has_rspec: bool) -> Vec<(&'static str, &'static str)> {
    let has_specs = contains_file(directory, "spec", &["*_spec.rb"]);
    let uses_rspec = has_specs && (has_rspec || directory.has_file(".rspec"));
    let mut commands = Vec::new();
    if uses_rspec {
        commands.push(("rspec", "rspec"));
    }
    if is_rails {
        if contains_file(directory, "test", &["*_test.rb"]) {
            commands.push(("rails", "rails test"));
        }
        return commands;
    }

    let rakefile = remove_comment_lines(&read_files(directory, &["Rakefile", "rakefile", "Rakefile.rb"]));
    let has_test_files = contains_file(directory, "test", TEST_FILES) || has_specs && !uses_rspec;
    let has_task = |name: &str| {
        let pattern = format!(r#"(?m)^(\S*TestTask\.(new|create)|task)[ (]+(:{name}\b|["']{name}["']|{name}:)"#);
        contains_pattern(&rakefile, &pattern)
    };
    let has_unnamed_task = contains_pattern(&rakefile, r"(?m)TestTask\.(new|create)(\(\))?\s*(do|\{|#|$)");
    if uses_rspec && !has_test_files {
        return commands;
    }
    if has_unnamed_task || has_task("test") {
        commands.push(("rake", "rake test"));
    } else if !uses_rspec && has_task("spec") {
        commands.push(("rake", "rake spec"));
    } else if has_test_files && directory.has_file("test/dummy/config/application.rb") && directory.has_file("bin/test")
    {
        commands.push(("rails", "ruby bin/test"));
    } else if has_test_files && !uses_rspec {
        commands.push(("ruby", LOAD_TESTS));
    }
    commands
}

const DATABASE_CONFIGURATION: &str = "config/database.yml";

/// Returns the path of a Rails application's database configuration, or else of a template for it.
fn find_database_configuration(directory: &Directory<'_>) -> Option<&'static str> {
    let paths = [
        DATABASE_CONFIGURATION,
        "config/database.yml.example",
        "config/database.yml.sample",
        "config/database.example.yml",
    ];
    paths.into_iter().find(|path| directory.has_file(path))
}

fn contains_file(directory: &Directory<'_>, subdirectory: &str, name_patterns: &[&str]) -> bool {
    !find_own_files(&directory.get_subdirectory(subdirectory), name_patterns).is_empty()
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::{CHECK_SYNTAX, LOAD_TESTS, TOOLCHAIN};

    const GEMFILE: (&str, &str) = ("Gemfile", "");
    const TEST: (&str, &str) = ("test/a_test.rb", "");
    const SPEC: (&str, &str) = ("spec/a_spec.rb", "");
    const LIBRARY: (&str, &str) = ("lib/a.rb", "");
    const CONFIGURE: &str = "setup: bundle config set --local path vendor/bundle";
    const INSTALL: &str = "setup: bundle install";

    #[test]
    fn selects_the_test_runner() {
        let rakefile = |text| ("Rakefile", text);
        let load_tests = format!("bundle exec {LOAD_TESTS}");
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[GEMFILE, ("a.gemspec", "s.add_development_dependency 'rspec'"), SPEC],
                    &[CONFIGURE, INSTALL, "bundle exec rspec"],
                ),
                (
                    &[GEMFILE, TEST, rakefile("Minitest::TestTask.create")],
                    &[CONFIGURE, INSTALL, "bundle exec rake test"],
                ),
                (
                    &[GEMFILE, TEST, rakefile("Rake::TestTask.new(:test) do |t|")],
                    &[CONFIGURE, INSTALL, "bundle exec rake test"],
                ),
                (
                    &[GEMFILE, SPEC, rakefile("Rake::TestTask.new :spec")],
                    &[CONFIGURE, INSTALL, "bundle exec rake spec"],
                ),
                (&[GEMFILE, TEST, rakefile("# task :test\ntask :test_docs")], &[CONFIGURE, INSTALL, &load_tests]),
                (&[GEMFILE, LIBRARY], &[CONFIGURE, INSTALL, CHECK_SYNTAX]),
                (&[("Gemfile", "gem 'jekyll'")], &[]),
            ],
        );
    }

    #[test]
    fn prepares_the_database_of_a_rails_application() {
        let application = ("config/application.rb", "");
        let script = ("bin/rails", "");
        let check = "RAILS_ENV=test bundle exec rails db:test:prepare && bundle exec rails test";
        let copy = "setup: test -e config/database.yml || cp config/database.yml.sample config/database.yml";
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[GEMFILE, application, script, TEST], &[CONFIGURE, INSTALL, "bundle exec rails test"]),
                (&[GEMFILE, application, script, TEST, ("config/database.yml", "")], &[CONFIGURE, INSTALL, check]),
                (
                    &[GEMFILE, application, script, TEST, ("config/database.yml.sample", "")],
                    &[CONFIGURE, INSTALL, copy, check],
                ),
            ],
        );
    }

    #[test]
    fn leaves_committed_bundler_files_unchanged() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[GEMFILE, LIBRARY, ("Gemfile.lock", "")],
                    &[CONFIGURE, "setup: BUNDLE_FROZEN=true bundle install", CHECK_SYNTAX],
                ),
                (
                    &[GEMFILE, SPEC, (".rspec", ""), (".bundle/config", "")],
                    &["setup: BUNDLE_PATH=vendor/bundle bundle install", "BUNDLE_PATH=vendor/bundle bundle exec rspec"],
                ),
            ],
        );
    }

    #[test]
    fn adds_the_linters_in_the_bundle() {
        let configuration = (".rubocop.yml", "");
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[("Gemfile", "gem 'rubocop-rails'"), LIBRARY, configuration],
                    &[CONFIGURE, INSTALL, CHECK_SYNTAX, "optional: bundle exec rubocop"],
                ),
                (&[("Gemfile", "# gem 'rubocop'"), LIBRARY, configuration], &[CONFIGURE, INSTALL, CHECK_SYNTAX]),
                (
                    &[("Gemfile", "gem 'standard'"), LIBRARY],
                    &[CONFIGURE, INSTALL, CHECK_SYNTAX, "optional: bundle exec standardrb --no-fix"],
                ),
            ],
        );
    }
}
