//! Whether two tickets' `paths` could name the same file.
//!
//! This only steers scheduling, so it compares the patterns' fixed starts and ends, and says yes
//! when in doubt.

const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

pub(super) fn overlap(ours: &[String], theirs: &[String]) -> bool {
    ours.iter().any(|a| theirs.iter().any(|b| patterns_overlap(a, b)))
}

fn patterns_overlap(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_start_matches("./"), b.trim_start_matches("./"));
    // A pattern with no wildcard is a file or a whole folder.
    let start = |pattern: &str| match pattern.split_once(SPECIAL) {
        Some((start, _)) => start.to_owned(),
        None => format!("{}/", pattern.trim_end_matches('/')),
    };
    let starts_agree = start(a).starts_with(&start(b)) || start(b).starts_with(&start(a));
    let ends_agree = match (a.rsplit_once(SPECIAL), b.rsplit_once(SPECIAL)) {
        (Some((_, a)), Some((_, b))) => a.ends_with(b) || b.ends_with(a),
        _ => true,
    };
    starts_agree && ends_agree
}

#[cfg(test)]
mod tests {
    use super::patterns_overlap;

    #[test]
    fn patterns_overlap_when_some_file_could_match_both() {
        for (a, b, expected) in [
            ("src/**", "src/api/x.rs", true),
            ("src/api", "./src/api/*.rs", true),
            ("README.md", "README.md", true),
            ("**/*.rs", "src/**", true),
            ("src/api/**", "src/web/**", false),
            ("src/a", "src/ab", false),
            ("**/*.rs", "**/*.md", false),
        ] {
            assert_eq!((patterns_overlap(a, b), patterns_overlap(b, a)), (expected, expected), "{a} {b}");
        }
    }
}
