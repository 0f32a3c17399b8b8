//! How a proposed revision differs from the approved one, and what approving it does.

use serde::Serialize;

use super::text::words;
use super::{Mission, Plan, Revision, TicketId, TicketState, yaml};

#[derive(Debug, Serialize)]
pub struct PlanDifference {
    pub tickets: Vec<TicketDifference>,
    /// A unified diff of the two as YAML.
    pub patch: String,
}

#[derive(Debug, Serialize)]
pub struct TicketDifference {
    pub id: TicketId,
    pub effect: Effect,
}

words! {
    Effect {
        Added = "added",
        Removed = "removed",
        /// It had not started.
        Changed = "changed",
        /// Its unfinished runs are rejected, and it starts again.
        Reset = "reset",
        /// It changed, but it is finished and stays so.
        Kept = "kept",
    }
}

impl Mission {
    /// What approving the proposed revision does to each ticket that differs from `old`.
    pub(super) fn effects(&self, old: &Revision) -> Vec<TicketDifference> {
        let changed = self.revision.tickets().iter().filter_map(|ticket| match old.ticket(&ticket.id) {
            None => Some((&ticket.id, Effect::Added)),
            Some(old) if old == ticket => None,
            Some(_) => match self.ticket_state(&ticket.id) {
                TicketState::Pending => Some((&ticket.id, Effect::Changed)),
                TicketState::Completed | TicketState::Reverted => Some((&ticket.id, Effect::Kept)),
                _ => Some((&ticket.id, Effect::Reset)),
            },
        });
        let removed = old.tickets().iter().filter(|ticket| self.revision.ticket(&ticket.id).is_none());
        let all = changed.chain(removed.map(|ticket| (&ticket.id, Effect::Removed)));
        all.map(|(id, effect)| TicketDifference { id: id.clone(), effect }).collect()
    }

    pub fn difference_from(&self, old: &Revision) -> PlanDifference {
        let (before, after) = (yaml::write(old), yaml::write(&self.revision));
        let patch = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(2).to_string();
        PlanDifference { tickets: self.effects(old), patch }
    }

    /// Puts back each ticket that `plan` leaves out and whose work is on the mission branch. Gives their ids.
    pub fn keep_finished(&self, plan: &mut Plan) -> Vec<TicketId> {
        let named: std::collections::HashSet<TicketId> = plan.tickets.iter().map(|ticket| ticket.id.clone()).collect();
        let is_left_out = |id: &TicketId| !named.contains(id) && self.has_applied_changement(id);
        let mut kept: Vec<_> =
            self.revision.tickets().iter().filter(|ticket| is_left_out(&ticket.id)).cloned().collect();
        for ticket in &mut kept {
            ticket.needs.retain(is_left_out);
            ticket.keep_covering(&plan.requirements);
        }
        let ids = kept.iter().map(|ticket| ticket.id.clone()).collect();
        plan.tickets.splice(..0, kept);
        ids
    }
}
