use std::path::{Path, PathBuf};

use clap::CommandFactory;

use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Arguments, Finish, xdg};
use crate::error::{Context, Error, Result};
use crate::process;

const SCRIPTS: [(&str, &str, &str); 3] = [
    ("bash", "bash-completion/completions/git-mission", include_str!("../../../completions/git-mission.bash")),
    ("zsh", "zsh/site-functions/_git-mission", include_str!("../../../completions/_git-mission")),
    ("fish", "fish/vendor_conf.d/git-mission.fish", include_str!("../../../completions/git-mission.fish")),
];

/// Install the man pages, and completions for bash, zsh and fish
///
/// Git turns `git mission --help` into `man git-mission`, so that needs this. No start-up file is edited.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission install\n  git mission install --prefix /usr/local")]
pub struct Args {
    /// Put them all under DIR/share [default: ~/.local/share, and the pages beside this program's `bin`, where `man` looks]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, content));
    written
        .context(format_args!("could not write {}", path.display()))
        .map_err(|it| it.help("name another place with --prefix"))
}

fn write_pages(command: &clap::Command, folder: &Path) -> Result<()> {
    let (page, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
    page.render(&mut text).context("could not make a man page")?;
    write(&folder.join(page.get_filename()), text)?;
    command.get_subcommands().filter(|it| !it.is_hide_set()).try_for_each(|it| write_pages(it, folder))
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let (program, given) = (process::this_program()?, args.prefix.map(|prefix| prefix.join("share")));
    let share = given.clone().or_else(|| xdg("XDG_DATA_HOME", ".local/share"));
    let share = share.ok_or_else(|| Error::new("there is no home folder").help("name a place with --prefix"))?;
    let beside = program.parent().filter(|it| it.ends_with("bin")).map(|bin| bin.with_file_name("share"));
    let pages = given.or(beside).unwrap_or_else(|| share.clone()).join("man/man1");
    let mut command = Arguments::command().disable_help_subcommand(true);
    command.build();
    write_pages(&command, &pages)?;
    let mut written = indexmap::IndexMap::from([("man", pages.display().to_string())]);
    for (shell, path, script) in SCRIPTS {
        write(&share.join(path), script)?;
        written.insert(shell, share.join(path).display().to_string());
    }
    ui.result(&written, |page, all| {
        all.iter().for_each(|(of, path)| _ = page.cell(Tone::Strong, of, 4).line(Tone::Plain, path))
    })?;
    let functions = crate::model::text::shell_word(&share.join("zsh/site-functions").to_string_lossy()).into_owned();
    ui.comment(|page| {
        _ = page
            .plain("A new shell has them. For zsh, put this before compinit: ")
            .line(Tone::Command, format!("fpath+=({functions})"))
    });
    Ok(Finish::Done)
}
