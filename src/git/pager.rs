//! The pager that git would use.

use std::io::{Seek, Write};
use std::path::Path;

use super::command::Git;
use crate::process;

/// Whether it showed the text.
pub fn page(text: &str) -> bool {
    let show = || {
        let pager = Git::in_folder(Path::new("."))
            .args(["var", "GIT_PAGER"])
            .text()
            .ok()
            .filter(|it| !["", "cat"].contains(&&**it))?;
        let mut file = tempfile::tempfile().ok()?;
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).ok()?;
        let mut command = process::command("sh");
        process::attend(command.args(["-c", &format!("export LESS=\"${{LESS-FRX}}\"; {pager}")]).stdin(file)).ok()
    };
    show().is_some_and(|status| !matches!(status.code(), Some(126 | 127)))
}
