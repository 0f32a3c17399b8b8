use crate::actions::{Extras, Scope, Synced, Traffic};
use crate::cli::page::{Page, Tone, widest};
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;
use crate::model::{Change, text};

/// The last of what was taken in, for each mission. Whatever was set aside is shown too.
const MOST_EVENTS: usize = 8;

/// Exchange missions with the remote, and read their pull requests
///
/// It takes in what others have done, merges that with what you have, and pushes the result. It never forces. What
/// cannot both hold becomes a decision. The mirror is origin or the only remote, unless `sync.mirror` names another. With -m, it is only
/// that mission.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission sync")]
pub struct Args {
    /// Take in, and push nothing
    #[arg(long)]
    no_push: bool,
    /// Exchange the agents' transcripts too
    #[arg(long)]
    transcripts: bool,
    /// Push the work of rejected runs too
    #[arg(long)]
    rejected: bool,
    /// Push a mission even if it is built on commits that you have not pushed, which then go with it
    #[arg(long)]
    carry: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let (only, extras) =
        (workspace.named()?, Extras { transcripts: args.transcripts, rejected: args.rejected, carry: args.carry });
    let synced =
        workspace.sync(Scope { only: only.as_ref(), extras, is_only_fetching: args.no_push, has_heard: false })?;
    ui.result(&synced, draw)?;
    let errors: Vec<_> = synced.missions.iter().filter_map(|it| Some(it.error.clone()?.within(&it.id))).collect();
    errors.iter().for_each(|error| ui.error(error));
    let changed: Vec<_> = synced.missions.iter().filter(|it| it.error.is_none()).collect();
    match changed[..] {
        _ if !errors.is_empty() => return Ok(Finish::Failed),
        [only] if let Ok(preview) = workspace.pinned(&only.id).preview() => {
            let next = Some(workspace.next_command(preview.mission())).filter(|next| next != "git mission sync");
            Ui::new(false, Some(only.id.to_string())).next(next.as_deref().unwrap_or("git mission status"))
        }
        _ => ui.next("git mission list"),
    }
    Ok(Finish::Done)
}

fn draw(page: &mut Page, synced: &Synced) {
    let width = widest(synced.missions.iter().map(|it| &it.id));
    for traffic in &synced.missions {
        page.cell(Tone::Strong, &traffic.id, width).line(Tone::Plain, summary(traffic));
        let events: Vec<_> =
            traffic.taken.iter().filter(|it| !it.change.is_routine() && !it.change.is_an_account()).collect();
        for (at, event) in events.iter().enumerate() {
            let is_settled =
                matches!(&event.change, Change::Raised { decision, .. } if !traffic.open.contains(decision));
            if (!is_settled && at + MOST_EVENTS >= events.len()) || matches!(event.change, Change::SetAside { .. }) {
                views::event(page.plain("  "), &event.change);
            }
        }
        traffic.notes.iter().for_each(|note| _ = page.labelled(Tone::Warning, "  ! ", note));
    }
    synced.notes.iter().for_each(|note| _ = page.warning(note));
    if synced.missions.is_empty() {
        page.line(Tone::Plain, format!("Nothing is new, here or on {}.", synced.mirror));
    }
}

fn summary(traffic: &Traffic) -> String {
    let parts = [
        (traffic.is_new, "fetched".to_owned()),
        (!traffic.taken.is_empty(), format!("took in {}", text::count(traffic.taken.len(), "event"))),
        (traffic.is_pushed, "pushed".to_owned()),
        (traffic.is_ahead, "not pushed".to_owned()),
        (traffic.conflicts > 0, format!("{} to decide", text::count(traffic.conflicts, "conflict"))),
        (!traffic.is_trusted, "not trusted to run here".to_owned()),
        (traffic.error.is_some(), "failed".to_owned()),
    ];
    parts.into_iter().filter_map(|(holds, words)| holds.then_some(words)).collect::<Vec<_>>().join(" · ")
}
