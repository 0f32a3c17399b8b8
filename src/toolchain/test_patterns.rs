//! Recognises test files, and the tests in a file, by the patterns of every toolchain.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::TOOLCHAINS;
use super::build_files::compile_pattern;
use super::descriptor::Toolchain;

/// The paths of test files that are conventional in any language.
const COMMON_TEST_FILES: &[&str] =
    &[r"(?:^|/)(?:tests?|specs?)/", r"(?:^|/)tests?[_.-][^/]*$", r"[_.-](?:test|spec)s?\.\w+$"];

/// A test in Bats, the shell test runner, which has no toolchain.
const BATS_DECLARATIONS: &[&str] = &[r#"^[ \t]*@test(?:\.\w+)*[ (]\s*["'`]([^\n"'`]+)"#];

static TEST_FILE: LazyLock<Regex> =
    LazyLock::new(|| compile_union(COMMON_TEST_FILES, |toolchain| toolchain.test_files));

static TEST_DECLARATION: LazyLock<Regex> =
    LazyLock::new(|| compile_union(BATS_DECLARATIONS, |toolchain| toolchain.test_declarations));

static SKIP_MARKER: LazyLock<Regex> = LazyLock::new(|| compile_union(&[], |toolchain| toolchain.skip_markers));

fn compile_union(common_patterns: &[&str], get_patterns: fn(&Toolchain) -> &'static [&'static str]) -> Regex {
    let mut patterns: BTreeSet<&str> = TOOLCHAINS.iter().flat_map(get_patterns).copied().collect();
    patterns.extend(common_patterns);
    compile_pattern(&format!("(?m){}", Vec::from_iter(patterns).join("|")))
}

/// Returns whether `path`, relative to the repository root, conventionally holds tests or their support code.
pub fn is_test_file(path: &Path) -> bool {
    TEST_FILE.is_match(path.as_os_str().as_bytes())
}

/// Returns the names of the tests that `source` declares, in any language.
pub fn list_test_names(source: &[u8]) -> Vec<String> {
    let names = TEST_DECLARATION.captures_iter(source).filter_map(|captures| captures.iter().skip(1).flatten().next());
    names.map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned()).collect()
}

/// Returns the number of markers in `source` that keep a test from running or from failing.
pub fn count_skip_markers(source: &[u8]) -> usize {
    SKIP_MARKER.find_iter(source).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_files_are_recognised_by_path() {
        let test_paths = "tests/a.sh a/spec/b.rb a_test.go a/testdata/b.json test_a.py a/conftest.py a.test.tsx \
            a/__tests__/b.js a/__snapshots__/b.snap a/src/androidTest/B.kt A.Tests/B.cs Tests/A/B.swift ATest.php \
            a_unittest.cc";
        for path in test_paths.split(' ') {
            assert!(is_test_file(path.as_ref()), "{path}");
        }
        for path in ["contest.sh", "src/latest/a.rs", "src/main/java/Contest.java", "Contests/a.cs"] {
            assert!(!is_test_file(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn tests_and_skip_markers_are_recognised_in_each_language() {
        for (declaration, skip_marker) in [
            ("#[test]\nfn test_a() {}", "#[ignore]"),
            ("def test_a():", "@unittest.skip('b')"),
            ("it('test_a', () => {})", "describe.only('b')"),
            ("@test \"test_a\" {", "xit 'b'"),
            ("@ParameterizedTest\nvoid test_a(int b) {", "@Disabled"),
            ("[Theory]\npublic async Task test_a(int b) {", "[Fact(Skip = \"b\")]"),
            ("public function test_a(): void", "$this->markTestSkipped();"),
            ("func test_a() throws {", "throw XCTSkip()"),
            ("@Test func test_a() {", "@Test(.disabled())"),
            ("TEST_F(Suite, test_a) {", "GTEST_SKIP();"),
            ("TEST_CASE(\"test_a\") {", "TEST(Suite, DISABLED_b)"),
            ("test \"test_a\" do", "@tag :skip"),
            ("specify 'test_a' do", "  skip 'b'"),
        ] {
            assert_eq!(list_test_names(declaration.as_bytes()), ["test_a"], "{declaration}");
            assert_eq!(count_skip_markers(declaration.as_bytes()), 0, "{declaration}");
            assert_eq!(count_skip_markers(skip_marker.as_bytes()), 1, "{skip_marker}");
        }
    }
}
