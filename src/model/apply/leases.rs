//! Which shared runner has which runs.

use super::Applied;
use crate::model::{Lease, Mission, Outcome, Run, RunId, RunnerId, Signature};

pub(super) fn claim(
    mission: &mut Mission,
    runner: &RunnerId,
    millis: u64,
    runs: &[RunId],
    integrates: bool,
    by: &Signature,
) -> Applied {
    let is_free =
        |id| mission.runs.get(id).is_some_and(|run| mission.holder(run).is_none_or(|holder| holder == runner));
    if !runs.iter().all(is_free) || integrates && mission.integrator().is_some_and(|other| other != runner) {
        return Err(mission.refuse("another runner holds that"));
    }
    mission.head.leases.insert(runner.clone(), Lease { millis, renewed: by.at, integrates });
    for id in runs {
        mission.runs.get_mut(id).expect("it was just found").holder = Some(runner.clone());
    }
    Ok(())
}

pub(super) fn end(mission: &mut Mission, runner: &RunnerId) -> Applied {
    if mission.head.leases.remove(runner).is_none() {
        return Err(mission.refuse(format!("{runner} has no lease")));
    }
    let held = mission.runs.values().filter(|run| run.holder.as_ref() == Some(runner) && run.is_open());
    for run in held.cloned().collect::<Vec<_>>() {
        let outcome = if run.is_working() { Outcome::Stopped } else { run.outcome };
        // Its agent's conversation is on that machine.
        mission.runs.insert(run.id.clone(), Run { holder: None, conversation: None, outcome, ..run });
    }
    Ok(())
}
