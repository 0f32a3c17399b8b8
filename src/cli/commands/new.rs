use std::path::PathBuf;

use crate::actions::{NewMission, Origin, PlanSource};
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, assignment, stage, views, workspace};
use crate::error::Result;
use crate::model::Stage;

/// A longer plan is left to `plan`, where it can be paged.
const MOST_SHOWN: usize = 40;

/// Start a mission from a goal, an issue, a plan file or a template
///
/// It prints the new id. From a goal, `run` has the lead draft the requirements and then the tickets. Nothing else runs until the plan is approved.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  git mission new \"Add CSV export\"\n  git mission new --file plan.yaml\n  git mission new --template feature --set GOAL='Add CSV export'"
)]
#[command(group = clap::ArgGroup::new("origin").required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("given").args(["file", "template", "from"]).conflicts_with_all(["goal", "issue"]))]
pub struct Args {
    /// What you want done, in your own words
    #[arg(group = "origin", conflicts_with = "set")]
    goal: Vec<String>,
    /// The plan, in YAML; - reads standard input
    #[arg(short, long, value_name = "PLAN", group = "origin")]
    file: Option<PathBuf>,
    /// feature, test-first, bug-fix, dependency-upgrade, codemod, or one in .mission/templates/
    #[arg(short, long, value_name = "NAME", group = "origin")]
    template: Option<String>,
    /// Take the goal from an issue: its number, owner/name#number, its URL, or a Linear id. A GOAL is added to it
    #[arg(long, value_name = "REF", group = "origin", conflicts_with = "set")]
    issue: Option<String>,
    /// Start again with this mission's plan and finished work
    #[arg(long, value_name = "ID", group = "origin", conflicts_with = "set")]
    from: Option<String>,
    /// With --from: start from the requirements or the tickets as they were accepted, and with none of the work
    #[arg(long, value_parser = stage, requires = "from")]
    stage: Option<Stage>,
    /// Give one of the plan's parameters its value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The mission's id [default: made from its title]
    #[arg(long)]
    id: Option<String>,
    /// The branch to start from and ship to [default: the current one]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    // The new mission becomes the current one, whatever `-m` said.
    let ui = &Ui::new(ui.json, None);
    let workspace = workspace(ui)?;
    let goal = args.goal.join(" ");
    let origin = match (&args.file, &args.template, &args.from) {
        (Some(file), ..) => Origin::Plan(PlanSource::File(file), &args.set),
        (_, Some(name), _) => Origin::Plan(PlanSource::Template(name), &args.set),
        (.., Some(from)) => args.stage.map_or(Origin::Mission(from), |stage| Origin::Replay(from, stage)),
        _ => args.issue.as_deref().map_or(Origin::Goal(&goal), |issue| Origin::Issue(issue, &goal)),
    };
    let record = workspace.create(&NewMission { origin, id: args.id.as_deref(), base: args.base.as_deref() })?;
    let mission = record.mission();
    let plan = workspace.plan(mission)?;
    let is_shown = plan.plan.tickets.len() <= MOST_SHOWN;
    ui.comment(|page| if is_shown { views::plan::draw(page, &plan) } else { views::plan::verdict(page, &plan) });
    let warnings = workspace.list_start_warnings(mission)?;
    ui.comment(|page| warnings.iter().for_each(|warning| _ = page.warning(warning)));
    ui.result(&workspace.status(mission)?, |page, status| _ = page.line(Tone::Plain, status.id))?;
    ui.next(&if is_shown { mission.next_command() } else { "git mission plan".to_owned() });
    Ok(Finish::Done)
}
