use std::io::{IsTerminal, Write};

use crate::cli::page::{Tone, widest};
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::{Context, Error, Result};
use crate::model::text;

/// List what validation has kept, or print one of them
///
/// That is each check's output, and the files that it declares as `artifacts`.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission artifacts\n  git mission artifacts shots/home.png > home.png")]
pub struct Args {
    /// Its number, its path, or a check's name
    #[arg(conflicts_with = "json")]
    name: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    if let Some(name) = &args.name {
        let content = workspace.artifact(&preview, name)?;
        match (std::io::stdout().is_terminal(), str::from_utf8(&content)) {
            (false, _) => std::io::stdout().write_all(&content).context("could not write the result")?,
            (true, Ok(words)) => ui.result(&(), |page, ()| _ = page.labelled(Tone::Plain, "", words))?,
            (true, Err(_)) => {
                let save = format!("git mission artifacts {} > FILE", text::shell_word(name));
                return Err(Error::new("it is not text").command(save));
            }
        }
        return Ok(Finish::Done);
    }
    ui.result(&workspace.artifacts(&preview)?, |page, all| {
        let (checks, paths) =
            (widest(all.iter().map(|it| &it.check)), widest(all.iter().flat_map(|it| &it.path)).max(8));
        for it in all {
            let (tone, sign) = if it.passed { (Tone::Good, "✓") } else { (Tone::Bad, "✗") };
            page.cell(Tone::Command, it.number, all.len().to_string().len()).cell(tone, sign, 0).cell(
                Tone::Plain,
                &it.check,
                checks,
            );
            page.cell(Tone::Plain, it.path.as_deref().unwrap_or("(output)"), paths)
                .line(Tone::Quiet, text::count(it.bytes as usize, "byte"));
        }
        if all.is_empty() {
            page.line(Tone::Plain, "No check has validated the work as it stands.");
        }
    })?;
    Ok(Finish::Done)
}
