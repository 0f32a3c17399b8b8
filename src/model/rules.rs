//! What must hold before a mission may be moved on, reverted or shipped.

use super::{Changement, Finding, Mission, Refusal, RunId, Stage, TicketId, TicketState, text};

impl Mission {
    pub fn require_open(&self) -> Result<(), Refusal> {
        match self.is_over() {
            true => Err(self.refuse(if self.head.end.is_some() { "that is final" } else { "it has shipped" })),
            false => Ok(()),
        }
    }

    /// Refuses unless the mission is between its plan's approval and its end.
    pub fn require_under_way(&self) -> Result<(), Refusal> {
        self.require_open()?;
        if self.is_being_planned() {
            return Err(self.refuse("its plan is being drafted"));
        }
        if self.is_approved() { Ok(()) } else { Err(self.refuse("its plan is not approved")) }
    }

    pub(super) fn require_active(&self) -> Result<(), Refusal> {
        self.require_under_way()?;
        if self.head.paused { Err(self.refuse("nothing goes on until it is resumed")) } else { Ok(()) }
    }

    /// Refuses unless all the work is in and validated.
    pub fn require_validated(&self) -> Result<(), Refusal> {
        self.require_active()?;
        match self.head.stage {
            Stage::Review | Stage::Ship => Ok(()),
            _ if self.open_decisions().any(|decision| decision.cause.is_a_gate()) => {
                Err(self.refuse("it waits at a gate"))
            }
            Stage::Validation if self.head.validation.finished => Err(self.refuse("its validation failed")),
            Stage::Validation => Err(self.refuse("its branch has not been validated since it last changed")),
            Stage::Requirements | Stage::Tickets | Stage::Execution => Err(self.refuse("it has unfinished tickets")),
        }
    }

    /// The review gate, as every way to ship must pass it.
    pub fn require_shippable(&self) -> Result<(), Refusal> {
        self.require_validated()?;
        if !self.head.disputes.is_empty() {
            return Err(self.refuse("a sync conflict is open"));
        }
        if let Some(Finding { id, point, state, .. }) = self.blocker() {
            let error = self.refuse(format!("the P0 finding {id} is {state}: {}", text::headline(&point.title))).0;
            let help = format!("dismiss it with `git mission findings dismiss {id}`, or have it fixed");
            return Err(Refusal(error.help(help).command(format!("git mission fix {id}"))));
        }
        if self.head.stage == Stage::Ship { Ok(()) } else { Err(self.refuse("its review is not approved")) }
    }

    pub(super) fn blocker(&self) -> Option<&Finding> {
        self.findings.values().find(|finding| finding.blocks_shipping())
    }

    /// The unfinished tickets that have started on top of this one.
    pub fn dependents_under_way(&self, ticket: &TicketId) -> Vec<TicketId> {
        let depends = self.position(ticket).map(|at| self.revision.graph().dependents(at)).unwrap_or_default();
        let tickets =
            self.revision.tickets().iter().zip(depends).filter(|(_, depends)| *depends).map(|(ticket, _)| &ticket.id);
        tickets.filter(|id| self.ticket_state(id).is_under_way()).cloned().collect()
    }

    /// The changements to undo for `revert`, newest first. One `run` of several that stack goes alone.
    pub fn to_revert(&self, ticket: &TicketId, run: Option<&RunId>, cascade: bool) -> Result<Vec<Changement>, Refusal> {
        self.require_under_way()?;
        if self.revision.ticket(ticket).is_some_and(|ticket| ticket.merges.is_some()) {
            return Err(self.refuse(format!(
                "ticket {ticket} merged the base in, and reverting it would undo the base's own work"
            )));
        }
        let graph = self.revision.graph();
        let depends = graph.dependents(self.position(ticket)?);
        let is_dependent = |changement: &Changement| graph.position(&changement.ticket).is_some_and(|at| depends[at]);
        let affected = |changement: &&Changement| {
            changement.is_applied() && (changement.ticket == *ticket || is_dependent(changement))
        };
        let undo: Vec<Changement> = self.changements_in_order().into_iter().rev().filter(affected).cloned().collect();
        let (named, others): (Vec<_>, Vec<_>) =
            undo.iter().filter(|it| it.ticket == *ticket).partition(|it| run.is_none_or(|run| *run == it.run));
        match (&named[..], run) {
            ([], Some(run)) => return Err(self.refuse(format!("run {run} has no applied changement"))),
            ([], None) => {
                return Err(self
                    .refuse(format!("ticket {ticket} is {}, with no applied changement", self.ticket_state(ticket))));
            }
            ([only], _) if !others.is_empty() => return Ok(vec![(*only).clone()]),
            _ => {}
        }
        let applied =
            undo.iter().filter(|changement| is_dependent(changement)).map(|changement| changement.ticket.clone());
        let dependents: Vec<_> = applied.chain(self.dependents_under_way(ticket)).collect();
        if !cascade && !dependents.is_empty() {
            let reason =
                format!("ticket {ticket} is needed by {}, already applied or under way", text::list(dependents, "and"));
            let error = self.refuse(reason).0.help("revert or skip those first, or revert all of them together");
            return Err(Refusal(error.command(format!("git mission revert {ticket} --cascade"))));
        }
        Ok(undo)
    }

    /// The reverted changements that `reapply` may bring back, oldest first: that of `run`, or else the ticket's.
    pub fn to_reapply(&self, ticket: &TicketId, run: Option<&RunId>) -> Result<Vec<Changement>, Refusal> {
        self.require_under_way()?;
        let needs = &self.revision.tickets()[self.position(ticket)?].needs;
        let is_named = |it: &&Changement| it.ticket == *ticket && run.is_none_or(|run| *run == it.run);
        let named: Vec<_> = self.changements_in_order().into_iter().filter(is_named).collect();
        if named.last().is_none_or(|newest| newest.is_applied()) {
            return Err(
                self.refuse(format!("ticket {ticket} is {}, with nothing to reapply", self.ticket_state(ticket)))
            );
        }
        if let Some(need) = needs.iter().find(|need| self.ticket_state(need) == TicketState::Reverted) {
            let error = self.refuse(format!("ticket {ticket} needs {need}, which is reverted")).0;
            return Err(Refusal(error.command(format!("git mission reapply {need}"))));
        }
        Ok(named.into_iter().filter(|changement| !changement.is_applied()).cloned().collect())
    }

    /// The start of a new run of the ticket, from its repository's tip.
    pub fn opening(&self, ticket: &TicketId, entropy: u64) -> Option<super::Change> {
        let base = self.tip(&self.revision.ticket(ticket)?.repo)?.clone();
        Some(super::Change::RunStarted { ticket: ticket.clone(), run: RunId::mint(ticket, entropy), base })
    }

    pub(super) fn position(&self, ticket: &TicketId) -> Result<usize, Refusal> {
        self.revision.graph().position(ticket).ok_or_else(|| self.refuse(format!("it has no ticket {ticket}")))
    }
}

impl TicketState {
    pub(super) fn can_retry(self) -> bool {
        self != Self::Pending
    }

    pub(super) fn is_under_way(self) -> bool {
        matches!(self, Self::InProgress | Self::Failed)
    }

    pub fn can_skip(self) -> bool {
        matches!(self, Self::Pending | Self::InProgress | Self::Failed)
    }
}
