//! Detects a change that restores what an earlier change replaced.

use std::collections::HashSet;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Returns the removed and the added lines of each hunk from `old` to `new`.
fn list_hunks<'a>(old: &'a [u8], new: &'a [u8]) -> HashSet<[Vec<&'a [u8]>; 2]> {
    let [old, new] = [old, new].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let operations = capture_diff_slices(Algorithm::Myers, &old, &new);
    let hunks = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
    hunks.map(|hunk| [old[hunk.old_range()].to_vec(), new[hunk.new_range()].to_vec()]).collect()
}

/// Returns whether `later` reverses every hunk of `earlier`. Each is a file's content before and after a change.
pub fn is_undone_by(earlier: [&[u8]; 2], later: [&[u8]; 2]) -> bool {
    let earlier_hunks = list_hunks(earlier[0], earlier[1]);
    !earlier_hunks.is_empty() && earlier_hunks.is_subset(&list_hunks(later[1], later[0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reversing_every_hunk_counts() {
        let [original, landed] = ["a\nb\nc\nd\ne\n", "A\nb\nc\nnew\nd\ne\n"].map(str::as_bytes);
        for (result, expected) in [
            ("a\nb\nc\nd\ne\n", true),
            ("a\nb\nc\nd\ne\nmore\n", true),
            ("a\nb\nc\nnew\nd\ne\n", false),
            ("a\nb\nc\nnewer\nd\ne\n", false),
            ("A\nb\nc\nnew\nd\n", false),
        ] {
            assert_eq!(is_undone_by([original, landed], [landed, result.as_bytes()]), expected, "{result:?}");
        }
    }
}
