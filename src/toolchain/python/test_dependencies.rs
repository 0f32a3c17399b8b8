//! Selects the dependency groups, extras and requirements files that a project's tests need.

use super::configuration::{AUXILIARY_DIRECTORIES, Configuration, list_lines};
use super::dependencies::{
    DEVELOPMENT_NAMES, Source, SourceKind, TEST_NAMES, parse_install_arguments, parse_string_list,
};
use crate::toolchain::command_line::{Words, find_arguments, has_any_word};

const RUNTIME_NAMES: &[&str] = &["", "base", "common", "main"];

/// Returns the sources of the given `kinds` that the tests need, in the order of their declaration.
pub(super) fn select_sources<'a>(project: &'a Configuration<'_>, kinds: &[SourceKind]) -> Vec<&'a Source> {
    let candidates: Vec<_> = project.sources.iter().filter(|source| kinds.contains(&source.kind)).collect();
    let references = list_references(project);
    let is_referenced = |source: &Source| {
        references.iter().any(|(kind, name)| *kind == source.kind && (*name == source.name || name == "*"))
    };
    let filter_candidates = |predicate: &dyn Fn(&Source) -> bool| -> Vec<&Source> {
        candidates.iter().copied().filter(|source| predicate(source)).collect()
    };

    let is_test_table = |source: &Source| source.kind != SourceKind::File && source.is_for(TEST_NAMES);
    let mut selected = filter_candidates(&|source| is_referenced(source) || is_test_table(source));

    // Each fallback applies only if nothing so far is meant for tests, because every source can fail to install.
    let has_environment = kinds.contains(&SourceKind::File) && project.environment.has_requirement("pytest");
    let mut sources_with_pytest = filter_candidates(&|source| source.has_requirement("pytest"));
    sources_with_pytest.retain(|source| !AUXILIARY_DIRECTORIES.iter().any(|name| source.name.starts_with(name)));
    sources_with_pytest.truncate(1);
    let fallbacks = [
        filter_candidates(&|source| source.is_for(TEST_NAMES)),
        filter_candidates(&|source| source.is_for(DEVELOPMENT_NAMES)),
        sources_with_pytest,
    ];
    for fallback in fallbacks {
        let is_for_tests = |source: &&Source| source.is_for(TEST_NAMES) || source.has_requirement("pytest");
        if has_environment || selected.iter().any(is_for_tests) {
            break;
        }
        selected.extend(fallback);
    }

    // A package declares its own dependencies, and its requirements file is often for something else.
    let is_runtime_file = |source: &Source| source.kind == SourceKind::File && source.is_for(RUNTIME_NAMES);
    if !project.is_package() || selected.is_empty() && !has_environment {
        selected.extend(filter_candidates(&is_runtime_file));
    }
    filter_candidates(&|source| selected.contains(&source))
}

/// Returns the sources that the test environment and the first workflow job that runs tests install. The name `*`
/// stands for all sources of its kind.
fn list_references(project: &Configuration<'_>) -> Vec<(SourceKind, String)> {
    let mut references = project.environment.references.clone();
    for words in get_test_job_commands(project) {
        if has_any_word(words, &["install", "sync", "uv"]) {
            references.extend(parse_install_arguments(words));
        }
        let is_uv_sync = words[0] == "uv" && has_any_word(words, &["sync", "run"]);
        if is_uv_sync && !has_any_word(words, &["--no-dev", "--no-default-groups", "--only-group", "--no-sync"]) {
            references.push((SourceKind::Group, "dev".to_owned()));
        }
    }
    references
}

/// Returns the commands of the first workflow job that runs tests.
fn get_test_job_commands<'a>(project: &'a Configuration<'_>) -> &'a [Words] {
    let is_test_command =
        |words: &Words| has_any_word(words, &["pytest", "unittest", "test"]) && !has_any_word(words, &["install"]);
    let job = project.jobs.iter().find(|job| ["test", "tests"].contains(&job.id.as_str()));
    let job = job.or_else(|| project.jobs.iter().find(|job| job.commands.iter().any(is_test_command)));
    job.map_or(&[], |job| &job.commands)
}

/// Returns the requirements of the tests that only `tests_require` or a workflow's `pip install` names.
pub(super) fn list_undeclared_requirements(project: &Configuration<'_>) -> Vec<String> {
    let mut requirements = list_lines(&project.setup_cfg["options"]["tests_require"]);
    if let Some((_, value)) = project.setup_py.split_once("tests_require") {
        requirements.extend(parse_string_list(value.trim_start_matches([' ', '='])));
    }
    // Only the command that installs pytest is certain to be for the tests.
    let commands = get_test_job_commands(project);
    let is_pip_install = |words: &&Words| has_any_word(words, &["pip", "pip3"]) && has_any_word(words, &["pytest"]);
    for words in commands.iter().filter(is_pip_install) {
        let arguments = find_arguments(words, "install").unwrap_or_default();
        let is_name = |argument: &&String| {
            let is_name_character = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
            argument.chars().all(is_name_character) && !argument.starts_with('-')
        };
        let has_option_value =
            |word: &String| word.starts_with('-') && !["-U", "--upgrade", "-e", "-r", "-q"].contains(&word.as_str());
        let positional_arguments = arguments.iter().take_while(|word| !has_option_value(word));
        requirements.extend(positional_arguments.filter(is_name).cloned());
    }
    requirements
}
