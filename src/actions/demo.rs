//! The demo: a small project and a shell script that takes a mission through it with the real commands.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::process;

macro_rules! embedded {
    ($($path:literal),+ $(,)?) => { [$(($path, include_str!(concat!("../../examples/demo/", $path)))),+] };
}

const FILES: [(&str, &str); 9] = embedded![
    "demo.sh",
    "tally/.mission/config.toml",
    "tally/.mission/worker.sh",
    "tally/commands/lines.sh",
    "tally/plan.yaml",
    "tally/tally.sh",
    "tally/test.sh",
    "tally/tests/lines.sh",
    "tally/usage.sh",
];

/// Runs it in `folder`, which must be new or empty, or else in a temporary one that is kept.
///
/// It gets a home of its own and an emptied environment, so it finds no setting, key or login.
pub fn demo(folder: Option<&Path>) -> Result<()> {
    let folder: PathBuf = match folder {
        Some(folder) if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) => {
            return Err(Error::new(format!("{} is not empty", folder.display())).help("name a new folder, or none"));
        }
        Some(folder) => std::path::absolute(folder).context("could not find the current folder")?,
        None => tempfile::Builder::new()
            .prefix("git-mission-demo-")
            .tempdir()
            .context("could not make a scratch folder")?
            .keep(),
    };
    let lay_out = || {
        for (path, content) in FILES {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().expect("it is inside the folder"))?;
            fs::write(path, content)?;
        }
        // Its commands are its own few lines, so it does not stop to ask.
        if process::Sandbox::probe().is_err() {
            let settings = folder.join(FILES[1].0);
            fs::write(settings, format!("{}\n[sandbox]\nenabled = false\n", FILES[1].1))?;
        }
        fs::create_dir(folder.join("bin"))?;
        std::os::unix::fs::symlink(std::env::current_exe()?, folder.join("bin/git-mission"))
    };
    lay_out().context(format_args!("could not write the demo to {}", folder.display()))?;
    let kept = ["PATH", "TERM", "NO_COLOR", "LANG", "LC_ALL", "TZ", "TMPDIR"]
        .map(|name| Some((name, std::env::var_os(name)?)));
    let mut script = process::command("sh");
    script.arg("demo.sh").current_dir(&folder).env_clear().envs(kept.into_iter().flatten());
    match process::attend(script.stdin(std::process::Stdio::null()))?.success() {
        true => Ok(()),
        false => Err(Error::new("the demo did not finish").help(format!("what it made is in {}", folder.display()))),
    }
}
