use super::is_plain_install;
use crate::toolchain::test_support::{Files, assert_checks, detect_in_files};

const TESTED_PACKAGE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "node --test"}}"#);
const TEST_FILE: (&str, &str) = ("test/a.test.js", "");

/// Asserts the checks of a package with one test file, for each `scripts` object.
#[track_caller]
fn assert_script_checks(cases: &[(&str, &[&str])]) {
    for (scripts, expected) in cases {
        let manifest = format!(r#"{{"scripts": {{{scripts}}}}}"#);
        assert_checks(&[(&[("package.json", &manifest), TEST_FILE], expected)]);
    }
}

#[test]
fn the_lock_file_selects_the_package_manager() {
    let cases = [
        ("README.md", "", "npm install --no-package-lock", "npm test"),
        ("package-lock.json", "", "npm ci", "npm test"),
        ("pnpm-lock.yaml", "", "pnpm install --frozen-lockfile", "pnpm test"),
        ("pnpm-workspace.yaml", "", "pnpm install --no-lockfile", "pnpm test"),
        ("yarn.lock", "# yarn lockfile v1", "yarn install --frozen-lockfile", "yarn test"),
        ("yarn.lock", "__metadata:", "yarn install --immutable", "yarn test"),
        ("bun.lockb", "", "bun install --frozen-lockfile --backend=copyfile", "bun run test"),
        ("bunfig.toml", "", "bun install --no-save --backend=copyfile", "bun run test"),
    ];
    for (path, text, expected_setup, expected_command) in cases {
        let detection = detect_in_files(&[TESTED_PACKAGE, (path, text)]);
        assert_eq!(detection.setup, [expected_setup], "{path}");
        assert_eq!(detection.checks[0].command, expected_command, "{path}");
    }
}

#[test]
fn a_declared_package_manager_overrides_the_lock_files() {
    let cases = [
        (r#""packageManager": "npm@11.0.0""#, "", "npm ci"),
        (r#""packageManager": "pnpm@11.0.0""#, "", "pnpm install --no-lockfile"),
        (
            r#""packageManager": "yarn@4.1.0+sha512.0""#,
            "",
            "npx --yes --prefer-offline corepack yarn install --immutable",
        ),
        (r#""packageManager": "yarn@4.1.0""#, "yarnPath: yarn.cjs", "yarn install --immutable"),
        (r#""packageManager": "other@1.0.0""#, "", "other install --frozen-lockfile"),
        (r#""packageManager": "a; b@1.0.0""#, "", "yarn install --frozen-lockfile"),
        (r#""devEngines": {"packageManager": {"name": "npm"}}"#, "", "npm ci"),
    ];
    for (field, yarn_settings, expected) in cases {
        let manifest = format!("{{{field}}}");
        let files = [
            ("package.json", &*manifest),
            ("yarn.lock", ""),
            ("package-lock.json", ""),
            (".yarnrc.yml", yarn_settings),
        ];
        assert_eq!(detect_in_files(&files).setup, [expected], "{field}");
    }
}

#[test]
fn npm_resolves_peer_dependencies_as_ci_does() {
    let workflow = (".github/workflows/ci.yml", "on: push\njobs: {a: {steps: [run: npm ci --legacy-peer-deps]}}");
    let detection = detect_in_files(&[TESTED_PACKAGE, ("package-lock.json", ""), workflow]);
    assert_eq!(detection.setup, ["npm ci --legacy-peer-deps"]);
}

#[test]
fn a_test_script_without_an_audit_is_preferred() {
    assert_script_checks(&[
        (r#""test": "tape", "posttest": "npm audit", "tests-only": "tape""#, &["npm: npm run tests-only"]),
        (r#""test": "tape", "posttest": "npm audit""#, &["npm: npm test"]),
    ]);
}

#[test]
fn the_test_check_does_not_watch() {
    assert_script_checks(&[
        (r#""test": "vitest""#, &["npm: npm test"]),
        (r#""test": "jest --watch", "test-ci": "jest""#, &["npm: npm run test-ci"]),
        (r#""test": "jest --watchAll""#, &["npm: npm test -- --watchAll=false"]),
        (r#""test": "ng test""#, &["npm: npm test -- --watch=false"]),
        (r#""test": "ng test --watch=false""#, &["npm: npm test"]),
        (r#""test": "react-scripts test""#, &["npm: CI=true npm test"]),
        (r#""test": "npm run unit -- --watch", "unit": "mocha""#, &["npm: npm run unit"]),
    ]);
}

#[test]
fn without_unit_tests_the_build_is_required() {
    assert_script_checks(&[
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, &[]),
        (r#""test": "echo none", "build": "astro build""#, &["build: npm run build"]),
        (r#""test": "playwright test", "build": "vite build""#, &["build: npm run build", "e2e?: npm test"]),
        (r#""test": "cypress run", "test:unit": "jest""#, &["npm: npm run test:unit", "e2e?: npm test"]),
    ]);
    let template = r#"{"scripts": {"test": "react-scripts test", "build": "react-scripts build"}}"#;
    assert_checks(&[(&[("package.json", template)], &["build: npm run build"])]);
}

#[test]
fn a_test_runner_is_used_without_a_script() {
    assert_checks(&[
        (&[("package.json", "{}"), ("bun.lock", ""), ("a.test.ts", "import 'bun:test'")], &["bun: bun test"]),
        (&[("package.json", r#"{"devDependencies": {"vitest": "4"}}"#), TEST_FILE], &["npm: npx --no -- vitest run"]),
    ]);
}

#[test]
fn tests_that_use_build_output_build_first() {
    let package = ("package.json", r#"{"scripts": {"test": "mocha", "build": "tsc"}}"#);
    let prepared_package =
        ("package.json", r#"{"scripts": {"test": "mocha", "build": "tsc", "prepare": "npm run build"}}"#);
    let workflow = ".github/workflows/ci.yml";
    let one_job = "on: push\njobs: {a: {steps: [run: npm run build, run: npm test]}}";
    let two_jobs = "on: push\njobs: {a: {steps: [run: npm run build]}, b: {needs: a, steps: [run: npm test]}}";
    let test_first = "on: push\njobs: {a: {steps: [run: npm test, run: npm run build]}}";
    let with_build: &[&str] = &["npm: npm run build && npm test"];
    assert_checks(&[
        (&[package, ("test/a.js", "require('../dist/a')")], with_build),
        (&[prepared_package], with_build),
        (&[package, (workflow, one_job)], with_build),
        (&[package, (workflow, two_jobs)], with_build),
        (&[package, (workflow, test_first)], &["npm: npm test", "build?: npm run build"]),
        (&[package, (workflow, "on: push\njobs: {a: {steps: [run: npm test]}}")], &["npm: npm test"]),
    ]);
}

#[test]
fn lint_checks_do_not_rewrite_files() {
    assert_script_checks(&[
        (r#""lint": "eslint .", "type-check": "tsc""#, &["lint?: npm run lint", "types?: npm run type-check"]),
        (r#""format": "prettier -w .", "format:check": "prettier -c .""#, &["format?: npm run format:check"]),
        (r#""format": "prettier --write 'src/*.ts'""#, &["format?: npx --no -- prettier --check 'src/*.ts'"]),
        (r#""fmt": "oxfmt -c a.json""#, &["format?: npx --no -- oxfmt --check -c a.json"]),
        (r#""lint": "eslint . --fix""#, &["lint?: npx --no -- eslint ."]),
        (r#""lint": "run-s lint:*", "lint:a": "oxlint --fix""#, &[]),
        (r#""lint": "npm run a -- --check", "a": "oxfmt""#, &["lint?: npm run lint"]),
        (r#""lint": "vue-cli-service lint", "fmt": "./rewrite""#, &[]),
    ]);
}

#[test]
fn a_command_that_the_tests_run_is_not_repeated() {
    assert_script_checks(&[
        (r#""test": "eslint . && mocha", "lint": "eslint .""#, &["npm: npm test"]),
        (r#""pretest": "yarn lint", "test": "mocha", "lint": "eslint .""#, &["npm: npm test"]),
        (r#""test": "pnpm run /^test:/", "test:a": "mocha", "test:types": "tsc""#, &["npm: npm test"]),
        (r#""test": "mocha && npm test", "lint": "npm run lint && xo""#, &["npm: npm test", "lint?: npm run lint"]),
    ]);
}

#[test]
fn a_workspace_without_a_test_script_tests_its_members() {
    let root = ("package.json", r#"{"workspaces": ["packages/*", "examples/*"]}"#);
    let first = ("packages/a/package.json", TESTED_PACKAGE.1);
    let second = ("packages/b/package.json", TESTED_PACKAGE.1);
    let example = ("examples/c/package.json", TESTED_PACKAGE.1);
    let pnpm_settings = ("pnpm-workspace.yaml", "packages: ['packages/**', '!packages/b']");
    let cases: &[(Files<'_>, &[&str])] = &[
        (&[root, first, second], &["npm: npm run --workspaces --if-present test"]),
        (
            &[root, first, ("yarn.lock", "__metadata:")],
            &["yarn: yarn workspaces foreach --all --topological-dev run test"],
        ),
        (&[("package.json", "{}"), pnpm_settings, first], &["pnpm: pnpm run --recursive test"]),
        (&[root, first, example], &["npm-a: cd packages/a && npm test"]),
    ];
    assert_checks(cases);
}

#[test]
fn a_root_script_is_resolved_in_the_member_that_it_selects() {
    let root = r#"{"workspaces": ["web"], "scripts": {"lint": "npm run --workspace web lint"}}"#;
    let member = r#"{"scripts": {"lint": "biome check --write ."}}"#;
    assert_checks(&[(
        &[("package.json", root), ("web/package.json", member)],
        &["lint-web?: cd web && npx --no -- biome check ."],
    )]);
}

#[test]
fn only_an_install_that_runs_no_project_code_is_plain() {
    let cases = [
        ("npm ci", "{}", true),
        ("yarn install --frozen-lockfile", r#"{"scripts": {"prepare": "husky"}}"#, true),
        ("npm ci", r#"{"scripts": {"postinstall": "prisma generate"}}"#, false),
        ("npm ci", r#"{"workspaces": ["a"]}"#, false),
        ("npm ci", "{", false),
        ("npm ci && make", "{}", false),
        ("pnpm install --frozen-lockfile", "{}", false),
    ];
    for (setup, manifest, expected) in cases {
        assert_eq!(is_plain_install(setup, manifest), expected, "{setup} with {manifest}");
    }
}

#[test]
fn a_script_that_publishes_is_no_check() {
    assert_checks(&[
        (&[("package.json", r#"{"scripts": {"build": "vite build"}}"#)], &["build: npm run build"]),
        (&[("package.json", r#"{"scripts": {"build": "vite build && wrangler deploy"}}"#)], &[]),
        (&[("package.json", r#"{"scripts": {"build": "vite build", "postbuild": "gh-pages -d dist"}}"#)], &[]),
    ]);
}
