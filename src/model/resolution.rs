//! Judges a worker's resolution of a conflict.
//!
//! The easy way out of a conflict is to keep one side's file, which silently drops what the other
//! side had merged cleanly elsewhere in it. Checks seldom notice, so the runner looks.

use std::collections::HashSet;

use super::text;

/// One file in four versions. `None` means that the version has no such file.
pub struct Versions<'a> {
    pub ours: Option<&'a [u8]>,
    pub theirs: Option<&'a [u8]>,
    /// As git merged it, with conflict markers.
    pub merged: Option<&'a [u8]>,
    pub resolved: Option<&'a [u8]>,
}

fn lines(file: Option<&[u8]>) -> impl Iterator<Item = &[u8]> {
    file.unwrap_or_default().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

/// What is wrong with the resolution, if anything. `conflicted` says whether git reported this file.
pub fn fault(file: &Versions<'_>, conflicted: bool) -> Option<String> {
    let [ours, theirs, merged, resolved] =
        [file.ours, file.theirs, file.merged, file.resolved].map(|version| lines(version).collect::<HashSet<_>>());
    // A line that looks like a marker but was already in the file is just a line.
    let is_marker =
        |line: &[u8], sign: u8| line.starts_with(&[sign; 7]) && !ours.contains(line) && !theirs.contains(line);
    if resolved.iter().any(|line| is_marker(line, b'<') || is_marker(line, b'>')) {
        return Some("conflict markers remain".into());
    }
    if !conflicted && file.resolved != file.merged && [file.ours, file.theirs].contains(&file.resolved) {
        return Some("it had merged cleanly, and one side's change to it was undone".into());
    }
    // When one side deleted the file, deleting it is a fair answer.
    if conflicted && file.resolved.is_none() && (file.ours.is_none() || file.theirs.is_none()) {
        return None;
    }
    let mut in_conflict = false;
    for line in lines(file.merged) {
        if is_marker(line, b'<') || is_marker(line, b'>') {
            in_conflict = line[0] == b'<';
        } else if !in_conflict && ours.contains(line) != theirs.contains(line) && !resolved.contains(line) {
            return Some(format!("this line had merged cleanly and is gone: {}", quote(line)));
        }
    }
    let came_back = |line: &&[u8]| !merged.contains(line) && (ours.contains(line) || theirs.contains(line));
    let one_side = [file.ours, file.theirs].contains(&file.resolved);
    let line =
        lines(file.resolved).find(came_back).filter(|_| one_side && !file.merged.unwrap_or_default().contains(&0))?;
    Some(format!("this line had been removed cleanly and is back: {}", quote(line)))
}

fn quote(line: &[u8]) -> String {
    text::headline(&String::from_utf8_lossy(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: &str = "one: ours\nold\nsame\n";
    const THEIRS: &str = "one: theirs\nsame\nadded\n";
    const MERGED: &str = "<<<<<<< a\none: ours\n=======\none: theirs\n>>>>>>> b\nsame\nadded\n";

    fn judge(ours: &str, theirs: &str, merged: &str, resolved: &str) -> Option<String> {
        let [ours, theirs, merged, resolved] = [ours, theirs, merged, resolved].map(|text| Some(text.as_bytes()));
        fault(&Versions { ours, theirs, merged, resolved }, true)
    }

    #[test]
    fn anything_may_replace_the_conflicting_lines() {
        assert_eq!(judge(OURS, THEIRS, MERGED, "one: both\nsame\n  added\n"), None);
    }

    #[test]
    fn markers_must_go() {
        assert_eq!(judge(OURS, THEIRS, MERGED, MERGED).unwrap(), "conflict markers remain");
    }

    #[test]
    fn keeping_one_side_may_not_drop_the_others_clean_lines() {
        assert_eq!(judge(OURS, THEIRS, MERGED, OURS).unwrap(), "this line had merged cleanly and is gone: added");
    }

    #[test]
    fn keeping_one_side_may_not_restore_what_the_other_removed() {
        let (theirs, merged) = (THEIRS.replace("added\n", ""), MERGED.replace("added\n", ""));
        assert_eq!(judge(OURS, &theirs, &merged, OURS).unwrap(), "this line had been removed cleanly and is back: old");
    }
}
