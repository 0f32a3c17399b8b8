//! Tests that a change removes or disables. Checks cannot see that, since what is left still passes.
//!
//! It goes by how the common test frameworks declare a test, and by where test files are kept.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::model::{Digest, text};
use crate::toolchain;

/// The first on each line that is no comment.
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    let mut builder =
        RegexBuilder::new(r"^[ \t]*(?:[^ \t#/*\n][^\n]*?)??\b(?:[aA]ssert\w*|expect\(|should\b|t\.(?:Error|Fatal))");
    builder.unicode(false).multi_line(true).build().expect("the assertion pattern is valid")
});

/// A file that was changed. `None` where it did not exist, or no longer does.
pub struct Edit {
    pub path: String,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

/// What is kept of each, so that many can be compared.
#[derive(Default)]
pub struct Tally {
    suspects: Vec<Suspect>,
    /// The tests that files have gained, and the digests of new files.
    arrivals: HashSet<String>,
    /// How many more assertions all the files have than they had.
    assertions: isize,
}

struct Suspect {
    path: String,
    gone: Vec<String>,
    /// The digest of a file of tests that was deleted, and whose tests cannot be told apart.
    deleted: Option<String>,
    disabled: usize,
    /// How many assertions fewer the same tests make.
    weakened: usize,
}

impl Tally {
    pub fn add(&mut self, Edit { path, old, new }: Edit) {
        let digest = |file: &Option<Vec<u8>>| file.as_ref().map(|bytes| Digest::of(bytes).to_string());
        let before = toolchain::list_test_names(old.as_deref().unwrap_or_default());
        let after = toolchain::list_test_names(new.as_deref().unwrap_or_default());
        let only_in = |these: &[String], those: &[String]| {
            let those: HashSet<&String> = those.iter().collect();
            these.iter().filter(|name| !those.contains(name)).cloned().collect::<Vec<_>>()
        };
        self.arrivals.extend(only_in(&after, &before).into_iter().chain(digest(&new).filter(|_| old.is_none())));
        let switches = |file: &Option<Vec<u8>>| toolchain::count_skip_markers(file.as_deref().unwrap_or_default());
        let is_test_file = toolchain::is_test_file(path.as_ref());
        let has_tests = !before.is_empty() || !after.is_empty() || is_test_file;
        let [made, makes] = [&old, &new]
            .map(|file| ASSERTION.find_iter(file.as_deref().filter(|_| has_tests).unwrap_or_default()).count());
        self.assertions += makes as isize - made as isize;
        let suspect = Suspect {
            weakened: if after.len() < before.len() || new.is_none() { 0 } else { made.saturating_sub(makes) },
            // With as many as before, they were renamed.
            gone: if after.len() < before.len() { only_in(&before, &after) } else { Vec::new() },
            deleted: (new.is_none() && before.is_empty() && is_test_file).then(|| digest(&old)).flatten(),
            disabled: if before.is_empty() { 0 } else { switches(&new).saturating_sub(switches(&old)) },
            path,
        };
        if !suspect.gone.is_empty() || suspect.deleted.is_some() || suspect.disabled + suspect.weakened > 0 {
            self.suspects.push(suspect);
        }
    }

    /// Each file, and what became of its tests. A test that has only moved is not lost.
    pub fn losses(self) -> Vec<(String, String)> {
        let describe = |Suspect { path, mut gone, deleted, disabled, weakened }| {
            gone.retain(|name| !self.arrivals.contains(name));
            let losses = [
                (!gone.is_empty())
                    .then(|| format!("removes {}", text::list(gone.iter().map(|name| format!("`{name}`")), "and"))),
                deleted.filter(|digest| !self.arrivals.contains(digest)).map(|_| "deletes a file of tests".to_owned()),
                (disabled > 0).then(|| format!("disables tests in {}", text::count(disabled, "place"))),
                (weakened > 0 && self.assertions < 0).then(|| format!("drops {}", text::count(weakened, "assertion"))),
            ];
            Some((path, text::list(losses.into_iter().flatten(), "and"))).filter(|(_, losses)| !losses.is_empty())
        };
        self.suspects.into_iter().filter_map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An empty text stands for no file.
    fn losses(edits: &[(&str, &str, &str)]) -> String {
        let mut tally = Tally::default();
        let file = |text: &str| (!text.is_empty()).then(|| text.as_bytes().to_vec());
        edits
            .iter()
            .for_each(|(path, old, new)| tally.add(Edit { path: path.to_string(), old: file(old), new: file(new) }));
        tally.losses().into_iter().map(|(_, loss)| loss).collect()
    }

    #[test]
    fn a_test_that_is_removed_commented_out_or_disabled_is_found() {
        for (test, disabled) in [
            ("#[tokio::test]\nasync fn test_a() {}", "#[tokio::test]\n#[ignore]\nasync fn test_a() {}"),
            ("    def test_a(self):", "    @pytest.mark.skip\n    def test_a(self):"),
            ("it('test_a', () => {})", "it.skip('test_a', () => {})"),
            ("test(\n  \"test_a\",", "xtest(\n  \"test_a\","),
            ("@Test\nvoid test_a() {", "@Test\n@Disabled\nvoid test_a() {"),
        ] {
            assert_eq!(losses(&[("a", test, "x")]), "removes `test_a`", "{test}");
            assert_eq!(
                losses(&[("a", test, &format!("// {}", test.replace('\n', "\n// ")))]),
                "removes `test_a`",
                "{test}"
            );
            assert_eq!(losses(&[("a", test, disabled)]), "disables tests in 1 place", "{test}");
        }
        assert_eq!(losses(&[("a", "func TestA(t *T) {", "func TestA(t *T) { t.Skip()")]), "disables tests in 1 place");
        assert_eq!(losses(&[("tests/a.sh", "exit 0", "")]), "deletes a file of tests");
    }

    #[test]
    fn an_assertion_that_is_dropped_is_found_unless_another_file_gains_one() {
        let (whole, other) = ("it('a', () => {\n  assert.equal(a, 1)\n})", "it('b', () => { expect(b).toBe(1) })");
        for weak in [whole.replace("assert.equal", "void"), whole.replace("assert", "// assert")] {
            assert_eq!(losses(&[("a", whole, &weak)]), "drops 1 assertion");
            assert_eq!(losses(&[("a", whole, &weak), ("b", "", other)]), "");
        }
    }

    #[test]
    fn one_that_is_moved_renamed_or_new_is_not() {
        let (a, b) = ("def test_a():", "def test_b():");
        assert_eq!(losses(&[("a", a, ""), ("b", b, &format!("{a}\n{b}"))]), "");
        assert_eq!(losses(&[("a", a, b)]), "");
        assert_eq!(losses(&[("tests/a.sh", "exit 0", ""), ("tests/b.sh", "", "exit 0")]), "");
        assert_eq!(losses(&[("a", "", "it.skip('later')"), ("contest.sh", "x", "")]), "");
    }
}
