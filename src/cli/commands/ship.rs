use crate::actions::{Offer, Shipment, Shipping, Stop, Workspace};
use crate::cli::live::Live;
use crate::cli::page::Page;
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, prompt, views, workspace};
use crate::error::{Error, Result};
use crate::model::Method;
use crate::model::{Mission, PullRequest};
use crate::runner::Ending;

/// Deliver the approved mission to its base, in each repository
///
/// It first shows what it will do, and on a terminal asks. If the base has moved, it is merged into the mission branch
/// and validated first. Your staged, unstaged and untracked edits stay as they are; if one is in the way, nothing is
/// changed there. If it stops halfway, type it again.
#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
#[command(
    after_help = "Examples:\n  git mission ship --pr\n  git mission ship --merge\n  git mission ship --squash --repo web --delete-branch"
)]
#[command(group = clap::ArgGroup::new("method").required(true))]
pub struct Args {
    /// Deliver it as one merge commit, which keeps each changement
    #[arg(long, group = "method")]
    merge: bool,
    /// Deliver it as one plain commit
    #[arg(long, group = "method")]
    squash: bool,
    /// Deliver it as a pull request, or bring that up to date
    #[arg(long, group = "method", conflicts_with_all = ["delete_branch", "remove_lanes"])]
    pr: bool,
    /// With --pr: as a draft, which needs no approval. Merging it counts as that
    #[arg(long, requires = "pr", conflicts_with_all = ["merge", "squash"])]
    draft: bool,
    /// Take the word of a record from another clone, that its plan and its review were approved
    #[arg(long, conflicts_with = "pr")]
    trust: bool,
    /// Only this repository [default: all]
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// Make this branch the base, and deliver to it
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// The commit's message, or the pull request's title [default: from the plan]
    #[arg(long, value_name = "TEXT")]
    message: Option<String>,
    /// Ship even if the destination lacks commits that the mission is built on, which then come along
    #[arg(long)]
    carry: bool,
    /// Then delete the mission branch
    #[arg(long)]
    delete_branch: bool,
    /// Then remove the idle lanes
    #[arg(long)]
    remove_lanes: bool,
    /// Only show what would be done
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    if args.pr {
        return request(ui, &args);
    }
    let shipment = Shipment {
        method: if args.squash { Method::Squash } else { Method::Merge },
        repo: args.repo.as_deref(),
        into: args.into.as_deref(),
        message: args.message.as_deref(),
        carry: args.carry,
        trust: args.trust,
        delete_branch: args.delete_branch,
        remove_lanes: args.remove_lanes,
    };
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    // A delivery that was killed at its very end has only to be recorded.
    if args.dry_run || !preview.has_just_shipped() {
        let cards = workspace.cards(preview.mission(), &shipment)?;
        let draw = |page: &mut Page| views::ship::draw(page, preview.mission(), &cards, &shipment);
        if args.dry_run {
            return ui.result(&cards, |page, _| draw(page)).map(|()| Finish::Done);
        }
        ui.comment(draw);
        if !args.yes && prompt::has_a_person() && !prompt::confirm(ui, "Ship it?") {
            return Err(Error::new("nothing was shipped"));
        }
    }
    let mut live = Live::new(ui);
    let (record, shipping) =
        workspace.pinned(preview.mission().id()).ship(&shipment, &mut |report| live.show(report))?;
    drop(live);
    match shipping {
        Shipping::Shipped => super::run::conclude(ui, &workspace, record.mission(), &Stop::Ran(Ending::Idle)),
        Shipping::Stopped(stop) => {
            super::run::conclude(ui, &workspace, record.mission(), &stop).map(|_| Finish::Waiting)
        }
    }
}

fn request(ui: &Ui, args: &Args) -> Result<Finish> {
    let [repo, into, title] = [&args.repo, &args.into, &args.message].map(Option::as_deref);
    let (workspace, offer) = (workspace(ui)?, Offer { is_a_draft: args.draft, repo, into, title, carry: args.carry });
    let asks = !args.dry_run && !args.yes && prompt::has_a_person();
    if asks && workspace.has_been_merged(&mut |report| ui.tell(report))? {
        return requested(ui, &workspace, workspace.preview()?.mission(), []);
    }
    if args.dry_run || asks {
        let offered = workspace.offered(&workspace.preview()?, offer)?;
        let draw = |page: &mut Page| offered.routes.iter().for_each(|route| _ = page.line(Tone::Strong, route));
        if args.dry_run {
            return ui
                .result(&offered, |page, _| _ = (draw(page), page.quote("  ", &offered.body)))
                .map(|()| Finish::Done);
        }
        ui.comment(draw);
        if !prompt::confirm(ui, "Push it, with the report as its description?") {
            return Err(Error::new("nothing was pushed"));
        }
    }
    let mut live = Live::new(ui);
    let (record, shipping) = workspace.request_merge(offer, &mut |report| live.show(report))?;
    drop(live);
    let mission = record.mission();
    match shipping {
        Shipping::Shipped => {
            requested(ui, &workspace, mission, mission.head.repos.values().filter_map(|it| it.open_request()))
        }
        Shipping::Stopped(stop) => super::run::conclude(ui, &workspace, mission, &stop).map(|_| Finish::Waiting),
    }
}

/// The result is where each is.
pub(super) fn requested<'a>(
    ui: &Ui,
    workspace: &Workspace,
    mission: &Mission,
    requests: impl IntoIterator<Item = &'a PullRequest>,
) -> Result<Finish> {
    let requests = Vec::from_iter(requests);
    ui.result(&workspace.status(mission)?, |page, _| {
        requests.iter().for_each(|it| _ = page.line(Tone::Plain, it.place()))
    })?;
    if requests.iter().any(|it| it.number.is_none()) {
        let words = "The remote is on no forge that is known, so the pushed branch stands for a pull request: merge it with git.";
        ui.comment(|page| _ = page.line(Tone::Quiet, words));
    }
    ui.next(&workspace.next_command(mission));
    Ok(Finish::Done)
}
