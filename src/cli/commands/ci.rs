use std::path::PathBuf;

use crate::actions::CiSetup;
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;
use crate::model::{ForgeKind, text};

/// Run missions on GitHub Actions, GitLab CI or Gitea Actions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission ci init github")]
pub struct Args {
    #[command(subcommand)]
    call: Call,
}

#[derive(clap::Subcommand)]
enum Call {
    /// Write a workflow that runs each mission whose plan is merged
    #[command(after_help = "Example:\n  git mission ci init github --runners 8")]
    Init {
        /// github, gitlab or gitea [default: the one that origin is on]
        #[arg(value_parser = kind)]
        forge: Option<ForgeKind>,
        /// How many jobs share the work
        #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=64))]
        runners: u16,
        /// The branch that plans are merged into [default: the current one]
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        /// The command that installs git mission in a job [default: from $GIT_MISSION_SOURCE]
        #[arg(long, value_name = "COMMAND")]
        install: Option<String>,
    },
    /// For a job: put finished missions up as drafts, post open decisions, and print a summary
    Report,
    /// For a job: write this clone's transcripts as files
    Transcripts {
        /// Where
        folder: PathBuf,
    },
}

fn kind(typed: &str) -> Result<ForgeKind, String> {
    let kinds = [ForgeKind::Github, ForgeKind::Gitlab, ForgeKind::Gitea];
    let typed = if typed == "forgejo" { "gitea" } else { typed };
    kinds.into_iter().find(|kind| kind.as_ref() == typed).ok_or_else(|| text::suggest(typed, kinds))
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    match args.call {
        Call::Init { forge, runners, base, install } => {
            let file = workspace.ci_init(&CiSetup {
                kind: forge,
                base: base.as_deref(),
                runners,
                install: install.as_deref(),
            })?;
            ui.result(&file, |page, file| _ = page.line(Tone::Plain, format!("wrote {}", file.path.display())))?;
            let own = match file.kind {
                ForgeKind::Gitlab => {
                    "add GITLAB_TOKEN, a project access token with `api` and `write_repository`, as a masked variable"
                }
                ForgeKind::Github => "in the repository's settings, allow Actions to create pull requests",
                _ => "in the repository's settings, turn Actions on",
            };
            let include = file.path.starts_with(".gitlab").then(|| {
                format!("add `include: {}` to .gitlab-ci.yml, which needs a `test` stage", file.path.display())
            });
            let source = install.is_none().then(|| {
                "set the variable GIT_MISSION_SOURCE to this program's git URL or a release's download URL, or give --install".to_owned()
            });
            let trigger = "add a pipeline schedule, and a comment webhook that calls a pipeline trigger, so that an answer starts it";
            let trigger = (file.kind == ForgeKind::Gitlab).then(|| trigger.to_owned());
            let secrets = file.secrets.iter().map(|name| format!("add the secret {name}"));
            let steps =
                include.into_iter().chain([own.to_owned()]).chain(source).chain(trigger).chain(secrets).chain([
                    "commit it, with .mission/config.toml (`git mission init` writes that), and push".to_owned(),
                ]);
            ui.comment(|page| {
                _ = steps
                    .fold(page.line(Tone::Plain, "Then:"), |page, step| page.line(Tone::Plain, format!("- {step}")))
            });
            ui.next("git mission new \"GOAL\"");
        }
        Call::Report => {
            let (markdown, errors) = workspace.ci_report(&mut |report| ui.tell(report))?;
            if ui.json {
                ui.result(&serde_json::json!({ "markdown": markdown }), |_, _| {})
            } else {
                ui.print(&markdown)
            }?;
            errors.iter().for_each(|error| ui.error(error));
            return Ok(if errors.is_empty() { Finish::Done } else { Finish::Failed });
        }
        Call::Transcripts { folder } => {
            let count = workspace.export_transcripts(&folder)?;
            ui.result(&count, |page, count| {
                _ = page.line(Tone::Plain, format!("wrote {}", text::count(*count, "transcript")))
            })?;
        }
    }
    Ok(Finish::Done)
}
