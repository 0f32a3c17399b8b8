//! The checks among the tasks of a task runner, such as `make` or `just`.

use super::descriptor::{ASSERT_UNCHANGED, DetectedCheck, Project};

/// The first of these that exists runs the tests.
const TEST_TASKS: &[&str] = &["test", "tests", "check"];

/// The first task of each group that exists is an optional check.
const OPTIONAL_TASK_GROUPS: &[&[&str]] = &[
    &["lint-check", "check-lint", "lint", "clippy", "vet"],
    &["fmt-check", "format-check", "check-fmt", "check-format", "fmtcheck", "checkformat", "check-style"],
    &["typecheck", "type-check", "check-types", "mypy"],
];

/// Returns the checks that `program` can run, given the names of the tasks that take no argument.
pub(super) fn select_tasks(program: &str, task_names: &[&str]) -> Project {
    let find_task = |candidates: &[&str]| {
        candidates.iter().find_map(|candidate| task_names.iter().find(|name| name.replace('_', "-") == *candidate))
    };
    let mut project = Project::default();
    if let Some(task) = find_task(TEST_TASKS) {
        project.checks.push(DetectedCheck::required(program, format!("{program} {task}")));
    }
    for task in OPTIONAL_TASK_GROUPS.iter().filter_map(|group| find_task(group)) {
        let command = format!("{program} {task} && {ASSERT_UNCHANGED}");
        project.checks.push(DetectedCheck::optional(&format!("{program}-{task}"), command));
    }
    project
}

#[cfg(test)]
mod tests {
    use crate::toolchain::test_support::assert_checks;

    #[test]
    fn make_targets_become_checks() {
        assert_checks(&[
            (&[("Makefile", "all test: a\n\tcheck: b")], &["make: make test"]),
            (&[("Makefile", "test := 1\ntest ::= 1\n# test:\n.PHONY: test")], &[]),
            (&[("Makefile", "-include rules.mk"), ("rules.mk", "check::")], &["make: make check"]),
            (
                &[("Makefile", "lint:\nfmt:\nfmt_check:")],
                &[
                    "make-lint?: make lint && git diff --exit-code HEAD",
                    "make-fmt_check?: make fmt_check && git diff --exit-code HEAD",
                ],
            ),
        ]);
    }

    #[test]
    fn just_recipes_become_checks_unless_they_require_an_argument() {
        assert_checks(&[
            (&[("justfile", "@test *args: build\n  lint: a")], &["just: just test"]),
            (&[("justfile", "test filter='':")], &["just: just test"]),
            (&[("justfile", "test name:\nlint +files:\ncheck := 'a'")], &[]),
        ]);
    }

    #[test]
    fn a_task_runner_supplies_only_the_kind_of_check_that_is_missing() {
        let makefile = ("Makefile", "test:\nlint:");
        assert_checks(&[
            (
                &[makefile, ("justfile", "test:")],
                &["just: just test", "make-lint?: make lint && git diff --exit-code HEAD"],
            ),
            (&[makefile, ("go.mod", "")], &["go: go test ./...", "make-lint?: make lint && git diff --exit-code HEAD"]),
            (
                &[makefile, ("api/go.mod", ""), ("api/a.go", "")],
                &["make-lint?: make lint && git diff --exit-code HEAD", "api-go: go test ./..."],
            ),
            (
                &[makefile, ("lib/Makefile", "test:\nlint:")],
                &["make: make test", "make-lint?: make lint && git diff --exit-code HEAD"],
            ),
            (&[("src/Makefile", "test:")], &["src-make: make test"]),
        ]);
    }
}
