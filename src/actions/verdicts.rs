//! A person's say: approving at the gates, judging runs, and answering the other decisions.

use std::sync::Arc;

use super::{SettingsChange, Workspace, Written, target};
use crate::branch::{self, Advance};
use crate::error::{Error, Result};
use crate::model::{Cause, Change, Choice, Decision, DecisionKind, Event, Hold, Matter, Mission, Revision, Tips, text};
use crate::store::Record;

#[derive(Default)]
pub struct Approval<'a> {
    /// The ticket, run or decision whose gate is meant.
    pub gate: Option<&'a str>,
    /// The start of the plan's digest, or of the commit under review. Anything else is refused.
    pub expect: Option<&'a str>,
    /// Leave the frozen settings as they are, even if the files have changed.
    pub keep_settings: bool,
}

pub struct Approved {
    pub record: Record,
    pub events: Vec<Event>,
    pub adopted: Option<SettingsChange>,
}

impl Workspace {
    /// Approves what the mission waits for: its plan, its changed settings, a gate, or its review.
    pub fn approve(&self, approval: &Approval<'_>) -> Result<Approved> {
        let mut record = self.recovered()?;
        let adopted = if approval.keep_settings || approval.gate.is_some() {
            None
        } else {
            self.settings_change(record.mission())?
        };
        // Only the settings are shown then, and the approval covers the whole plan.
        if adopted.is_some() && record.mission().is_approved() {
            self.require_trust(record.mission())?;
        }
        let events = self.write(&mut record, |transaction| {
            if let Some(change) = &adopted {
                let revision =
                    Arc::new(Revision::new(transaction.mission().revision.plan().clone(), change.now.clone())?);
                transaction.apply(&self.repo.user(), Change::PlanProposed { revision })?;
            }
            let change = self.pass_gate(transaction.mission(), approval)?;
            self.apply_all(transaction, vec![change])
        })?;
        Ok(Approved { record, events, adopted })
    }

    fn pass_gate(&self, mission: &Mission, approval: &Approval<'_>) -> Result<Change> {
        mission.require_open()?;
        let gates: Vec<&Decision> = match approval.gate {
            Some(typed) => vec![target::decision(mission, typed)?],
            None => mission.agenda().into_iter().filter(|it| it.cause.kind() == DecisionKind::PhaseApproval).collect(),
        };
        let (named, change) = match (&gates[..], Some(mission.tips()).filter(|tips| !tips.0.is_empty())) {
            ([Decision { cause: Cause::SuggestionGate { digest }, .. }, ..], _) => {
                (digest.to_string(), Change::SuggestionApproved { digest: digest.clone() })
            }
            ([Decision { cause: Cause::RequirementsGate { digest }, .. }, ..], _) => {
                (digest.to_string(), Change::RequirementsApproved { digest: digest.clone() })
            }
            _ if mission.is_being_planned() => return Err(mission.refuse("its plan is being drafted").into()),
            ([Decision { cause: Cause::PlanGate { digest }, .. }, ..], _) => {
                let start = |(name, branch)| Ok((name, branch::start_of(&self.repo, &branch)?));
                let start =
                    mission.branches_with(mission.revision.settings()).into_iter().map(start).collect::<Result<_>>()?;
                (digest.to_string(), Change::PlanApproved { digest: digest.clone(), start: Tips(start) })
            }
            ([] | [Decision { cause: Cause::ReviewGate { .. }, .. }], Some(tips)) => {
                (tips.hash(), Change::ReviewApproved { tips })
            }
            ([gate], Some(tips)) => {
                let run = gate.cause.run().and_then(|run| mission.runs.get(run));
                (run.map_or_else(|| tips.hash(), |run| run.commit.to_string()), answer(gate, Choice::Accept, ""))
            }
            _ => {
                let waiting = text::list(gates.iter().filter_map(|gate| gate.cause.run()), "and");
                return Err(mission.refuse(format!("{waiting} each wait at a gate, so name one")).into());
            }
        };
        match approval.expect.filter(|expect| !named.starts_with(expect)) {
            Some(expect) => {
                Err(mission.refuse(format!("what would be approved is {}, not {expect}", &named[..12])).into())
            }
            None => Ok(change),
        }
    }

    /// Answers an open decision with one of its choices.
    pub fn decide(&self, typed: &str, choice: &str, words: &str) -> Result<Written> {
        if choice == Choice::Revert.as_ref() {
            let preview = self.preview()?;
            let (mission, decision) = (preview.mission(), target::decision(preview.mission(), typed)?);
            let blamed = mission.head.validation.failures.first().and_then(|red| mission.blamed(red));
            if let Some(ticket) = blamed.filter(|_| decision.choices.contains(&Choice::Revert)) {
                return self.revert(ticket.id.as_str(), false);
            }
        }
        let mut earlier = if choice == Choice::Ours.as_ref() { self.make_room_for_ours(typed)? } else { Vec::new() };
        let (record, events) = self.give(|mission| {
            let decision = target::decision(mission, typed)?;
            let Some(&choice) = decision.choices.iter().find(|known| known.as_ref() == choice) else {
                return Err(Error::new(format!("`{choice}` is not an answer to {}", decision.id))
                    .help(text::suggest(choice, &decision.choices)));
            };
            if choice == Choice::Redirect && decision.cause.is_about_the_plan() {
                self.settings()?.lead()?;
            }
            if choice == Choice::Accept && decision.cause.shows_the_plan() && self.settings_change(mission)?.is_some() {
                return Err(Error::new("the settings have changed since this was asked")
                    .help("the plan shows how; `approve` takes them in, unless you give --keep-settings")
                    .command("git mission plan"));
            }
            Ok(vec![match choice == Choice::Accept && decision.cause.is_a_gate() && words.trim().is_empty() {
                true => {
                    self.pass_gate(mission, &Approval { gate: Some(decision.id.as_str()), ..Approval::default() })?
                }
                false => answer(decision, choice, words),
            }])
        })?;
        earlier.extend(events);
        Ok((record, earlier))
    }

    /// Does to the branch what the answer `ours` to a sync conflict needs.
    fn make_room_for_ours(&self, typed: &str) -> Result<Vec<Event>> {
        let mut record = self.recovered()?;
        loop {
            self.write(&mut record, |_| Ok(()))?;
            let mission = record.mission();
            let Cause::SyncConflict { key, .. } = &target::decision(mission, typed)?.cause else {
                return Ok(Vec::new());
            };
            let Some(dispute) = mission.head.disputes.iter().find(|it| it.key() == *key) else { return Ok(Vec::new()) };
            if let Some(ticket) = dispute.unseats().filter(|ticket| mission.has_applied_changement(ticket)) {
                return self.revert(ticket.as_str(), false).map(|(_, events)| events);
            }
            let Matter::Branch { repo: name, .. } = &dispute.matter else { return Ok(Vec::new()) };
            let (repo, tip) = (self.repo.of(mission, name)?, mission.tip(name).expect("a disputed branch has a tip"));
            let Some((commit, marks)) = branch::prefer_ours(&repo, mission, &dispute.matter)? else {
                return Ok(Vec::new());
            };
            match branch::advance(&repo, mission.id(), tip, &commit, true)? {
                Advance::Moved => return self.record_move(&mut record, &marks),
                Advance::Raced => {}
                Advance::Held(reason) => return Err(reason),
            }
        }
    }

    /// Lets a run go on from whatever it waits for: its review, a gate, a guard or leave to use a tool.
    pub fn accept(&self, typed: &str) -> Result<Written> {
        self.give(|mission| {
            let run = target::run(mission, typed)?;
            Ok(vec![match run.hold {
                Some(Hold::Gate { .. } | Hold::Guard { .. } | Hold::Question { for_a_tool: true, .. }) => {
                    answer(target::decision(mission, run.id.as_str())?, Choice::Accept, "")
                }
                _ => Change::Accepted { run: run.id.clone() },
            }])
        })
    }

    pub fn reject(&self, typed: &str, comment: &str) -> Result<Written> {
        self.give(|mission| {
            Ok(vec![Change::Rejected {
                run: target::run(mission, typed)?.id.clone(),
                comment: comment.trim().to_owned(),
            }])
        })
    }
}

pub(super) fn answer(decision: &Decision, choice: Choice, words: &str) -> Change {
    Change::Decided { decision: decision.id.clone(), choice, text: words.trim().to_owned() }
}
