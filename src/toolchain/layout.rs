//! What the conventional name of a directory says about its contents. Names are compared in lower case.

/// Directories of tests and of their data.
const TEST_NAMES: &str = "__fixtures__ __mocks__ __tests__ cypress e2e fixture fixtures spec specs test testcases \
    testdata testing tests testsuite";

/// Directories of documentation, samples, tooling, build output and other projects' code.
const ANCILLARY_NAMES: &str = "3rdparty archive bench benches benchmark benchmarks bindings bower_components build \
    buildsrc ci contrib demo demos deprecated deps dist doc docs documentation example examples extern external \
    fuzz fuzzer fuzzing hack node_modules playground playgrounds sample samples script scripts site-packages \
    starters subprojects template templates third-party third_party thirdparty tools tutorial tutorials vendor \
    vendored venv website xtask";

/// Words that make a directory ancillary when they end its name, as in `integration-tests`.
const ANCILLARY_SUFFIXES: &str = "bench benchmark benchmarks demo docs e2e example examples fixtures fuzz sample \
    samples template templates test tests";

/// Inside another project, these hold its bindings for a language or its wrapper for a platform.
const BINDING_NAMES: &str = "android cpp csharp dart dotnet elixir ffi go golang ios java javascript js kotlin \
    linux macos net node nodejs objc php py python ruby rust swift ts typescript wasm windows wrappers";

fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed_name| listed_name.eq_ignore_ascii_case(name))
}

fn is_ancillary_name(name: &str) -> bool {
    name.starts_with(['.', '_']) && !is_listed(TEST_NAMES, name) || is_listed(ANCILLARY_NAMES, name)
}

/// Returns whether a marker in the directory `path` can belong to the product, and not to its tests or tooling.
pub(super) fn is_product_directory(path: &str) -> bool {
    path.split('/').all(|name| {
        let suffix = name.rsplit(['-', '_', '.']).next().unwrap_or_default();
        !is_ancillary_name(name) && !is_listed(TEST_NAMES, name) && !is_listed(ANCILLARY_SUFFIXES, suffix)
    })
}

/// Returns whether the source files in the directory `path` are the product's code or its tests.
pub(super) fn is_source_directory(path: &str) -> bool {
    // Below `src`, a name such as `example` in `src/main/java/com/example` is part of a package's name.
    let mut names = path.split('/').take_while(|name| *name != "src");
    !names.any(|name| is_ancillary_name(name) || is_listed("__fixtures__ fixtures testdata", name))
}

/// Returns whether `path`, relative to an enclosing project, is named after a language or a platform.
pub(super) fn is_binding_directory(path: &str) -> bool {
    path.split('/').any(|name| is_listed(BINDING_NAMES, name))
}
