//! What must hold after every event, and whenever the scheduler has nothing to say.

use super::World;
use crate::model::schedule::Job;
use crate::model::{Change, CommitId, Hold, Mission, MissionState, Review, RunId, RunState, Stage, TicketState};

impl World {
    pub(super) fn judge(&mut self, before: &Mission, change: &Change) {
        for run in self.mission.runs.values().filter(|run| run.review == Some(Review::Approved)) {
            let old = before.runs.get(&run.id);
            if old.is_some_and(|old| old.hold == Some(Hold::Review))
                && matches!(change, Change::Accepted { .. } | Change::Decided { .. })
            {
                self.accepted.insert((run.id.clone(), run.commit.clone()));
            }
        }
        self.judge_transitions(before, change);
        if let Change::Landed { run, commit } = change {
            self.landings += 1;
            self.judge_landing(before, run, commit);
        }
    }

    fn judge_transitions(&self, before: &Mission, change: &Change) {
        let (mission, was, now) = (&self.mission, before.state(), self.mission.state());
        let may_change = !was.is_over() || was == MissionState::Completed && matches!(change, Change::Reopened { .. });
        self.insist(was == now || may_change, format!("a {was} mission became {now}"));
        let is_shipped_rightly = before.is_approved() && before.is_reviewed() && before.head.validation.holds();
        self.insist(now != MissionState::Completed || was == now || is_shipped_rightly, "it shipped past a gate");
        self.insist(!now.is_over() || mission.open_decisions().count() == 0, "a mission that is over has a decision");
        for old in before.runs.values() {
            let state = mission.runs.get(&old.id).map(|run| run.state);
            let may_change = match state {
                Some(RunState::Accepted) => matches!(change, Change::Landed { .. }),
                state => state.is_some(),
            };
            let is_legal = state == Some(old.state) || old.state == RunState::Proposed && may_change;
            self.insist(is_legal, format!("the {} run {} became {state:?}", old.state, old.id));
        }
        for ticket in mission.in_force().tickets() {
            let (id, state) = (&ticket.id, mission.ticket_state(&ticket.id));
            let is_legal = match state {
                TicketState::InProgress => {
                    mission.runs_wanted(id) > 0 || mission.proposed_runs(id).any(|run| run.is_live())
                }
                TicketState::Failed => mission.proposed_runs(id).all(|run| !run.is_live()),
                TicketState::Completed => mission.runs_of(id).any(|run| run.state == RunState::Accepted),
                TicketState::Reverted => !mission.has_applied_changement(id),
                _ => true,
            };
            let has_no_run = state.is_under_way() || mission.proposed_runs(id).count() == 0;
            self.insist(is_legal && has_no_run, format!("ticket {id} cannot be {state}"));
            if before.ticket_state(id) == TicketState::Pending && state == TicketState::InProgress {
                let is_ready = ticket.needs.iter().all(|need| before.ticket_state(need) == TicketState::Completed);
                self.insist(is_ready && before.is_active(), format!("ticket {id} started early"));
            }
        }
    }

    fn judge_landing(&self, before: &Mission, run: &RunId, commit: &CommitId) {
        let (run, (onto, tree)) = (before.runs.get(run).unwrap(), &self.candidates[commit]);
        let ticket = before.revision.ticket(&run.ticket).unwrap();
        self.insist(
            before.is_approved() && !before.is_being_planned() && !before.is_over(),
            "a run landed outside an approved plan",
        );
        self.insist(before.home().tip.as_ref() == Some(onto), "a run landed on a tip that it was not merged with");
        self.insist(
            *tree.as_str() == *crate::model::fixture::commit(format!("{onto}{}", run.commit)).as_str(),
            "old work landed",
        );
        self.insist(run.hold.is_none() && run.step >= ticket.workflow().len(), "a run landed before its time");
        let shared = before.revision.settings().checks.values().map(|check| check.to_options().run);
        for key in shared.chain(ticket.verify.iter().cloned()) {
            let is_waived = before.head.waived.iter().any(|waived| waived.key == key);
            self.insist(
                is_waived || self.passed.contains(&(tree.clone(), key.clone())),
                format!("{} landed without {key}", run.id),
            );
        }
        let is_accepted = self.accepted.contains(&(run.id.clone(), run.commit.clone()));
        self.insist(is_accepted || !before.revision.plan().is_manual(ticket), format!("{} landed unaccepted", run.id));
    }

    pub(super) fn judge_rest(&self) {
        let mission = &self.mission;
        let is_asking = |job: &Job| job.run().and_then(|id| mission.runs.get(id)).is_some_and(|run| run.hold.is_some());
        let is_working = self.jobs.iter().any(|started| started.is_stopped || !is_asking(&started.job));
        let needs_no_decision = mission.is_over() || mission.head.paused || mission.head.stage == Stage::Ship;
        self.insist(is_working || needs_no_decision || mission.open_decisions().count() > 0, "it has stalled");
        self.insist(!self.jobs.is_empty() || !mission.state().is_moving(), "it is in progress, and idle");
        self.insist(
            !mission.is_over() || self.jobs.iter().all(|started| started.is_stopped),
            "a job outlasts its mission",
        );
    }
}
