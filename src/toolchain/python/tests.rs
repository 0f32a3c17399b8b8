use crate::toolchain::test_support::{Files, assert_checks, detect_in_files};

const PACKAGE: &str = "[build-system]\n[project]\nname = 'a'\n";
const PYTEST_FILE: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");
const UNITTEST_TEXT: &str = "class A(unittest.TestCase): pass";
const PYTEST_CHECK: &str = "python: .venv/bin/python -m pytest";
const VENV_COMMAND: &str = "python3 -m venv .venv";

/// Returns `files`, with a test file and with a `pyproject.toml` of the text `pyproject`.
fn create_project<'a>(pyproject: &'a str, files: Files<'a>) -> Vec<(&'a str, &'a str)> {
    [&[("pyproject.toml", pyproject), PYTEST_FILE], files].concat()
}

/// Asserts the setup of a package, given the rest of its `pyproject.toml` and its other files. In the expected
/// commands, `pip` stands for `.venv/bin/pip`, and the default command that creates `.venv` is omitted.
#[track_caller]
fn assert_setup(cases: &[(&str, Files<'_>, &[&str])]) {
    for (tables, files, expected) in cases {
        let pyproject = format!("{PACKAGE}{tables}");
        let setup = detect_in_files(&create_project(&pyproject, files)).setup;
        let commands = setup.iter().filter(|command| *command != VENV_COMMAND);
        let commands: Vec<_> = commands.map(|command| command.trim_start_matches(".venv/bin/")).collect();
        assert_eq!(commands, *expected, "{tables}\n{files:#?}");
    }
}

#[test]
fn pip_installs_the_package_and_what_its_tests_need() {
    assert_setup(&[
        ("", &[], &["pip install -e . pytest"]),
        ("[project.optional-dependencies]\ntests = ['pytest']\ndev = ['b']", &[], &["pip install -e '.[tests]'"]),
        ("[project.optional-dependencies]\ndev = ['b']\ndocs = ['c']", &[], &["pip install -e '.[dev]' pytest"]),
        (
            "[dependency-groups]\ntest = [{include-group = 'b'}]\nb = ['pytest', {include-group = 'test'}]",
            &[],
            &["pip install 'pip>=25.1'", "pip install -e . --group test"],
        ),
        (
            "",
            &[
                ("tests/requirements.txt", "-r ../requirements/b.txt"),
                ("requirements/b.txt", "PyTest==9"),
                ("requirements-dev.txt", ""),
            ],
            &["pip install -r tests/requirements.txt", "pip install -e ."],
        ),
        ("", &[("setup.cfg", "[options.extras_require]\ntesting =\n  pytest")], &["pip install -e '.[testing]'"]),
        ("", &[("setup.py", "setup(extras_require={'test': ['b[c]', 'pytest']})")], &["pip install -e '.[test]'"]),
    ]);
}

#[test]
fn an_application_is_not_installed_as_a_package() {
    let cases: &[(Files<'_>, &[&str])] = &[
        (
            &[
                ("requirements.txt", "b"),
                ("dev-requirements.txt", "pytest"),
                ("docs/requirements.txt", ""),
                PYTEST_FILE,
            ],
            &[
                VENV_COMMAND,
                ".venv/bin/pip install -r dev-requirements.txt",
                ".venv/bin/pip install -r requirements.txt",
            ],
        ),
        (
            &[("pyproject.toml", "[project]\ndependencies = ['b>1; $(c)']"), PYTEST_FILE],
            &[VENV_COMMAND, ".venv/bin/pip install 'b>1; $(c)' pytest"],
        ),
        (&[("requirements.txt", "sphinx"), ("conf.py", "")], &[]),
    ];
    for (files, expected) in cases {
        assert_eq!(detect_in_files(files).setup, *expected, "{files:#?}");
    }
}

#[test]
fn a_lock_file_selects_the_package_manager() {
    let groups = "[dependency-groups]\ndev = ['b']\ntest = ['pytest']";
    let poetry_group = "[tool.poetry.group.test]\noptional = true\ndependencies = {pytest = '*'}";
    let extra = "[project.optional-dependencies]\ntest = ['pytest']";
    assert_setup(&[
        (groups, &[("uv.lock", "")], &["uv sync --frozen --group test", "uv pip install pip"]),
        (extra, &[("uv.lock", "")], &["uv sync --frozen --extra test", "uv pip install pip"]),
        ("[tool.uv.sources]", &[], &["uv sync", "uv pip install pip pytest"]),
        (groups, &[("poetry.lock", "")], &["poetry install"]),
        (poetry_group, &[], &["poetry install --with test"]),
        (extra, &[("pdm.lock", "metadata.groups = ['test']")], &["pdm install --frozen-lockfile -G test"]),
        (
            "",
            &[("Pipfile", "[dev-packages]\npytest = '*'"), ("Pipfile.lock", "")],
            &["pipenv sync --dev", "pip install -e ."],
        ),
    ]);
}

#[test]
fn tox_hatch_and_workflows_name_test_dependencies() {
    let tox_ini = "[tox]\nenvlist = lint, py{27,311}-dj{5,main}\n[base]\ndeps = pytest>8\n[testenv]\nextras = cli\n\
                   deps =\n  {[base]deps}\n  py27: mock\n  py{311,312}-!djmain: Django<6\n  djmain: https://example.com/a";
    let extra = "[project.optional-dependencies]\ncli = ['b']\ngui = ['c']\n";
    let workflow = "on: [push]\njobs:\n  docs: {steps: [run: 'pip install .[gui]']}\n  \
                    unit: {steps: [run: 'pip install -e .[cli]', run: pytest]}";
    assert_setup(&[
        (extra, &[("tox.ini", tox_ini)], &["pip install -e '.[cli]' 'pytest>8' Django"]),
        (
            extra,
            &[("tox.toml", "env_run_base = {deps = ['d'], extras = ['cli']}")],
            &["pip install -e '.[cli]' d pytest"],
        ),
        (
            "[tool.hatch.envs]\ndefault.dependencies = ['b']\ntest.extra-dependencies = ['c']",
            &[],
            &["pip install -e . b c pytest"],
        ),
        (extra, &[(".github/workflows/ci.yml", workflow)], &["pip install -e '.[cli]' pytest"]),
    ]);
}

#[test]
fn setup_py_and_workflows_supply_undeclared_test_dependencies() {
    let workflow =
        "on: push\njobs: {test: {steps: [run: pip install -U pip flake8 pytest b --index-url c, run: pytest]}}";
    assert_setup(&[
        (
            "",
            &[("setup.py", "setup(tests_require=[\n  'b',  # it's old\n  \"c>1\"])")],
            &["pip install -e . b 'c>1' pytest"],
        ),
        ("", &[(".github/workflows/ci.yml", workflow)], &["pip install -e . pytest b", "pip install flake8 || true"]),
    ]);
}

#[test]
fn pytest_options_imply_plugins() {
    assert_setup(&[
        (
            "[tool.pytest.ini_options]\naddopts = '--cov=a -n auto'",
            &[],
            &["pip install -e . pytest pytest-cov pytest-xdist"],
        ),
        ("", &[("pytest.ini", "[pytest]\nasyncio_mode = auto")], &["pip install -e . pytest pytest-asyncio"]),
    ]);
}

#[test]
fn a_required_python_version_is_tried_first() {
    let cases = [(">=3.9", None), (">=3.13,<4", Some(13)), (">=3.8, <3.12", Some(11)), ("~=3.10.0", Some(10))];
    for (specifiers, minor) in cases {
        let pyproject = format!("{PACKAGE}requires-python = '{specifiers}'");
        let prefix = minor.map(|minor| format!("python3.{minor} -m venv .venv 2>/dev/null || ")).unwrap_or_default();
        assert_eq!(detect_in_files(&create_project(&pyproject, &[])).setup[0], prefix + VENV_COMMAND, "{specifiers}");
    }
}

#[test]
fn the_test_runner_is_the_one_that_the_project_uses() {
    let package = ("pyproject.toml", PACKAGE);
    let unittest_file = ("tests/test_a.py", UNITTEST_TEXT);
    let tox_ini = "[testenv]\ncommands = coverage run -m unittest discover {posargs:-s tests}";
    assert_checks(&[
        (&[package, PYTEST_FILE], &[PYTEST_CHECK]),
        (&[package, unittest_file, ("tests/__init__.py", "")], &["python: .venv/bin/python -m unittest"]),
        (&[package, unittest_file], &[PYTEST_CHECK]),
        (&[package, unittest_file, ("tox.ini", tox_ini)], &["python: .venv/bin/python -m unittest discover -s tests"]),
        (&[package, unittest_file, ("runtests.py", "")], &["python: .venv/bin/python runtests.py"]),
        (&[package, ("tests.py", PYTEST_FILE.1)], &["python: .venv/bin/python -m pytest tests.py"]),
        (
            &[package, PYTEST_FILE, ("examples/test_b.py", "")],
            &["python: .venv/bin/python -m pytest --ignore examples"],
        ),
        (
            &[package, PYTEST_FILE, ("Makefile", "test:\n\tpytest --cov tests -m 'not slow' tests/test_a.py")],
            &["python: .venv/bin/python -m pytest -m 'not slow' tests/test_a.py"],
        ),
        (&[package, ("a.py", "")], &[]),
    ]);
}

#[test]
fn a_django_site_uses_its_manage_script() {
    let manage = ("manage.py", "import django");
    let settings = ("site/settings.py", "'whitenoise.storage.CompressedManifestStaticFilesStorage'");
    assert_checks(&[
        (&[manage], &["python: .venv/bin/python manage.py test"]),
        (
            &[manage, settings],
            &["python: .venv/bin/python manage.py collectstatic --noinput && .venv/bin/python manage.py test"],
        ),
        (
            &[("requirements.txt", ""), ("src/manage.py", manage.1)],
            &["python: cd src && ../.venv/bin/python manage.py test"],
        ),
        (&[manage, PYTEST_FILE, ("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = a")], &[PYTEST_CHECK]),
    ]);
}

#[test]
fn configured_linters_are_optional_and_read_only() {
    let cases: &[(&str, Files<'_>, &[&str])] = &[
        ("[tool.ruff]\nfix = true", &[], &["ruff?: .venv/bin/ruff check --no-fix ."]),
        (
            "[tool.black]\n[tool.isort]",
            &[],
            &["black?: .venv/bin/black --check .", "isort?: .venv/bin/isort --check ."],
        ),
        ("", &[(".flake8", ""), ("a/__init__.py", "")], &["flake8?: .venv/bin/flake8 a tests"]),
        ("[tool.mypy]", &[("src/a.py", "")], &["mypy?: .venv/bin/mypy src"]),
        ("", &[("mypy.ini", "[mypy]\nfiles = a")], &["mypy?: .venv/bin/mypy"]),
        ("", &[("Makefile", "format:\n\truff format tests")], &["ruff-format?: .venv/bin/ruff format --check tests"]),
        (
            "",
            &[("Makefile", "format:\n\tisort --profile black tests")],
            &["isort?: .venv/bin/isort --check --profile=black tests"],
        ),
        ("[tool.mypy]\n[tool.pytest]\naddopts = ['--mypy']", &[], &[]),
    ];
    for (pyproject, files, expected) in cases {
        assert_checks(&[(&create_project(pyproject, files), &[&[PYTEST_CHECK], *expected].concat())]);
    }
}

#[test]
fn a_linter_that_cannot_be_installed_does_not_fail_setup() {
    let lock_file = "[[package]]\nname = 'ruff'\nversion = '1.2'";
    assert_setup(&[
        ("", &[(".pre-commit-config.yaml", "")], &["pip install -e . pytest", "pip install pre-commit || true"]),
        (
            "[tool.mypy]\n[dependency-groups]\ntyping = ['mypy==2', 'types-b', 'a[d]', 'c']",
            &[],
            &["pip install -e . pytest", "pip install mypy==2 types-b c || true"],
        ),
        (
            "[tool.ruff]",
            &[("uv.lock", lock_file)],
            &["uv sync --frozen", "uv pip install pip pytest", "uv pip install ruff==1.2 || true"],
        ),
    ]);
}

#[test]
fn members_of_a_uv_workspace_share_its_environment() {
    let files = [
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['packages/*']"),
        ("uv.lock", ""),
        ("packages/a/pyproject.toml", "[dependency-groups]\ntest = ['pytest']"),
        ("packages/a/test_a.py", PYTEST_FILE.1),
    ];
    assert_eq!(detect_in_files(&files).setup, ["uv sync --frozen --all-packages --group test", "uv pip install pip"]);
    assert_checks(&[(&files, &["python-a: cd packages/a && ../../.venv/bin/python -m pytest"])]);
}

#[test]
fn a_subdirectory_without_dependencies_of_its_own_is_not_a_second_project() {
    let files =
        [("pyproject.toml", "[tool.pytest.ini_options]"), ("src/manage.py", ""), ("src/test_a.py", PYTEST_FILE.1)];
    assert_checks(&[(&files, &["python: .venv/bin/python -m pytest"])]);
}
