//! A person in a run's lane.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use super::conflict::Conflict;
use super::{Context, Message, Shared};
use crate::error::Result;
use crate::git::Repo;
use crate::lane::{CacheOwner, CapturedWork, Unsaved};
use crate::model::{CommitId, Mission, Run, RunState, Settings};
use crate::process;
use crate::store::Screen;

pub struct Visit<'a> {
    pub mission: &'a Mission,
    pub run: &'a Run,
    /// A program and its arguments.
    pub command: &'a [OsString],
    pub settings: Settings,
    pub state_dir: &'a Path,
}

pub struct Visited {
    pub status: ExitStatus,
    /// The run's work with the person's on top, if they changed something that it can take.
    pub amended: Option<CommitId>,
}

/// Runs a command on this terminal, outside the sandbox: in the lane where the run's step is working,
/// or else in one that is made ready at the run's commit. Whatever is left there is saved.
pub fn visit(repo: &Arc<Repo>, screen: &Arc<Screen>, visit: Visit<'_>, say: &dyn Fn(&str)) -> Result<Visited> {
    let Visit { mission, run, command, settings, state_dir } = visit;
    let (sender, mut messages) = tokio::sync::mpsc::unbounded_channel();
    let shared = Shared::new(repo, screen, state_dir, settings, sender)?;
    let context = Context::new(&shared, mission, &run.repo, run.ticket.as_str())?;
    let environment = context.environment(Some(run), &run.base);
    let enter = |folder: &Path, is_live: bool, port, retained_outputs: &[String]| {
        let mut program = process::command(&command[0]);
        program.args(&command[1..]).current_dir(folder).env("PWD", folder);
        let mut variables = context.get_lane_variables(folder, "", retained_outputs.iter().map(String::as_str), None);
        if is_live {
            // Git there uses the job's own configuration and hooks, which a mere prompt would otherwise run.
            let own = std::env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
            program.env(
                "GIT_CONFIG_PARAMETERS",
                format!("'core.fsmonitor'='false' 'core.hooksPath'='/dev/null' {own}").trim_end(),
            );
        }
        variables.extend(environment.variables(port));
        process::attend(process::set_variables(&mut program, variables))
    };
    let visited = match context.site.lanes.join(mission.id(), &run.id)? {
        Some(live) => {
            say(&format!(
                "{} is working in {}. What you change before its step ends becomes part of its work.",
                run.id,
                live.path.display()
            ));
            let status = enter(&live.path, true, live.port, &live.retained_outputs)?;
            drop(live);
            shared.salvage(None)?;
            Visited { status, amended: None }
        }
        None => {
            let mut lane = context.lease(&run.commit, None, None)?;
            if let Some(evidence) = context.prepare_lane(&mut lane, &run.commit, CacheOwner::Steps, environment)? {
                say(&format!("{}\n{}", evidence.summary(), evidence.transcript()));
            }
            let ticket = mission.in_force().ticket(&run.ticket).filter(|_| run.state == RunState::Proposed);
            let conflict =
                ticket.map(|ticket| Conflict::with_the_base(context.repo(), ticket, run)).transpose()?.flatten();
            if let Some(conflict) = &conflict {
                lane.begin_merge(&conflict.theirs)?;
                say(&format!(
                    "Resolve the conflict in {}, and leave the rest as it merged.",
                    conflict.merge.conflict_list()
                ));
            }
            let visitor = lane.admit_visitor()?;
            let (id, base, start) = (run.id.clone(), run.base.clone(), run.commit.clone());
            lane.mark_unsaved(Unsaved { mission: mission.id().clone(), run: id, base, start, resumable: false })?;
            say(&format!("{} is in {}. What you change there is saved when you leave.", run.id, lane.path().display()));
            lane.hand_over()?;
            let status = enter(
                lane.path(),
                false,
                lane.port(),
                &Vec::from_iter(lane.list_retained_outputs().map(str::to_owned)),
            );
            lane.take_back(None)?;
            lane.keep_submodule_changes()?.inspect(|stranded| say(&stranded.notice));
            let unmerged = lane.unmerged()?;
            let CapturedWork { commit, rejection } =
                lane.commit(&format!("Amend run {} by hand\n", run.id), conflict.as_ref().map(|it| &it.theirs))?;
            if let Some(rejection) = rejection {
                say(&rejection);
            }
            let (tree, mut amended) = (context.repo().tree_of(&commit)?, None);
            if let Some(fault) = conflict.map(|it| it.judge(context.repo(), &tree, &unmerged)).transpose()?.flatten() {
                let kept = context.branch(run).keep(&commit)?;
                say(&format!(
                    "The conflict is not resolved, so your changes are only kept, as {kept}\n{}",
                    fault.detail
                ));
            } else if commit != run.commit && run.state == RunState::Proposed {
                amended = Some(context.branch(run).save(&run.base, &run.commit, &commit)?);
            } else if commit != run.commit {
                say(&format!(
                    "The run has been judged, so your changes are only kept, as {}",
                    context.branch(run).keep(&commit)?
                ));
            }
            drop(visitor);
            lane.mark_saved(&commit)?;
            Visited { status: status?, amended }
        }
    };
    shared.teardown(mission, process::Control::default())();
    while let Ok(message) = messages.try_recv() {
        if let Message::Notice(text) = message {
            say(&text);
        }
    }
    Ok(visited)
}
