use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, surroundings};
use crate::error::Result;

/// Serve the mission page on this machine, and print its address
///
/// An address lets one browser in, once; another is then printed. Ctrl-C ends the page, and runners go on.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission web")]
pub struct Args {
    /// The port, on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let is_first = std::cell::Cell::new(true);
    let announce = |url: &str| {
        if is_first.replace(false) {
            return ui.result(&serde_json::json!({ "url": url }), |page, _| _ = page.line(Tone::Command, url));
        }
        ui.comment(|page| _ = page.put(Tone::Quiet, "Opened. To open it again: ").line(Tone::Command, url));
        Ok(())
    };
    crate::web::serve(surroundings(ui)?, args.port, announce).map(|()| Finish::Done)
}
