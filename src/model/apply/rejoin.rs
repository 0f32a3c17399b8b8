//! Applying what one clone did to what another has made of the same mission meanwhile.
//!
//! What was seen to happen always holds. A verdict holds unless the other side gave one against it, and is then a
//! dispute. Whatever has become moot stays in the history, set aside.

use std::collections::{BTreeSet, HashSet};

use super::stance::{Stance, Topic};
use super::{apply, branch, derive, gates, runs};
use crate::model::{Change, Dispute, Event, Matter, Mission, RepoName, RunId, Signature, TicketId, Tips, text};

/// What each side has done since they parted.
pub struct Sides {
    pub ours: Vec<Event>,
    pub theirs: Vec<Event>,
    /// The tips that they parted at.
    pub parted: Tips,
}

#[derive(Default)]
pub struct Rejoined {
    pub events: Vec<Event>,
    /// Where our branch moved only by the hand of a runner that had lost its lease.
    pub void: BTreeSet<RepoName>,
    /// Our runs that landed, though they skipped the ticket or rejected the run.
    pub unwanted: BTreeSet<RunId>,
}

struct Replay<'a> {
    mission: &'a mut Mission,
    ours: &'a Mission,
    /// Their verdicts, each with whether we gave the same.
    stances: Vec<(Stance, &'a Event, bool)>,
    expired: HashSet<&'a str>,
    /// The runs that they took further, and the tickets that they started or gave new instructions.
    advanced: HashSet<&'a RunId>,
    started: HashSet<TicketId>,
    instructed: HashSet<TicketId>,
    /// Whether they moved a branch. It then still holds what we took off ours.
    has_moved: bool,
    late: HashSet<RunId>,
    moved: BTreeSet<RepoName>,
    disputed: Vec<(Stance, &'a Event, Option<&'a Event>)>,
    result: Rejoined,
}

fn progress(change: &Change) -> Option<&RunId> {
    use Change::{
        Amended, Conversed, Held, QuotaReached, RunPassed, RunStopped, SetBack, StepPassed, StepStarted, WorkSaved,
    };
    let is_a_step = matches!(change, StepStarted { .. } | WorkSaved { .. } | StepPassed { .. } | RunStopped { .. });
    let is_a_turn = matches!(change, SetBack { .. } | Held { .. } | RunPassed { .. } | Amended { .. });
    change.run().filter(|_| is_a_step || is_a_turn || matches!(change, Conversed { .. } | QuotaReached { .. }))
}

/// `mission` is theirs. The tips that it is left with mean nothing until a `Joined` says what they are.
pub fn rejoin(mission: &mut Mission, ours: &Mission, sides: &Sides) -> Rejoined {
    let own: Vec<_> = sides.ours.iter().filter_map(|event| Stance::of(ours, &event.change)).collect();
    let stances = sides.theirs.iter().filter_map(|event| Some((Stance::of(mission, &event.change)?, event)));
    let stances: Vec<_> =
        stances.map(|(it, event)| (it.clone(), event, own.iter().any(|own| own.agrees_with(&it)))).collect();
    let changes = || sides.theirs.iter().map(|event| &event.change);
    let retries = stances.iter().map(|(stance, ..)| &stance.verdict).filter(|it| matches!(it, Change::Retried { .. }));
    let messages = changes().filter(|change| matches!(change, Change::Told { .. }));
    let instructed = messages.filter_map(Change::ticket).chain(retries.filter_map(Change::ticket)).cloned().collect();
    let mut replay = Replay {
        expired: changes()
            .filter_map(|it| if let Change::Expired { runner } = it { Some(runner.as_str()) } else { None })
            .collect(),
        advanced: changes().filter_map(progress).collect(),
        started: changes()
            .filter_map(|it| if let Change::RunStarted { ticket, .. } = it { Some(ticket.clone()) } else { None })
            .collect(),
        instructed,
        has_moved: mission.tips() != sides.parted,
        mission,
        ours,
        stances: stances.clone(),
        late: HashSet::new(),
        moved: BTreeSet::new(),
        disputed: Vec::new(),
        result: Rejoined::default(),
    };
    sides.ours.iter().for_each(|event| replay.take(event));
    for (stance, event, rival) in std::mem::take(&mut replay.disputed) {
        let dispute = replay.dispute(stance, event, rival);
        replay.offer(&Change::Disputed { dispute }, &event.signature);
    }
    replay.result.void.retain(|repo| !replay.moved.contains(repo));
    replay.result
}

impl<'a> Replay<'a> {
    fn offer(&mut self, change: &Change, by: &Signature) -> bool {
        let event = Event { change: change.clone(), signature: by.clone() };
        let is_applied = apply(self.mission, &event).is_ok();
        self.result.events.extend(is_applied.then_some(event));
        is_applied
    }

    fn set_aside(&mut self, Event { change, signature }: &Event) {
        self.offer(&change.clone().set_aside(), signature);
    }

    /// For a fact that `apply` would refuse.
    fn force(&mut self, event: &Event, rule: impl FnOnce(&mut Mission)) {
        rule(self.mission);
        derive(self.mission, &event.signature);
        self.result.events.push(event.clone());
    }

    fn take(&mut self, event: &'a Event) {
        let (change, by) = (&event.change, &event.signature);
        // Whoever reads the branch may be the one to record a late runner's landing.
        let is_late = self.expired.contains(by.by.as_str())
            || matches!(change, Change::Landed { run, .. } if self.late.contains(run));
        let moves = match change {
            Change::Landed { run, .. } | Change::Marked { run, .. } => self.ours.runs.get(run).map(|run| &run.repo),
            Change::BranchMoved { repo, .. } | Change::Updated { repo, .. } => Some(repo),
            Change::Reopened { repo, .. } | Change::Joined { repo, .. } => Some(repo),
            _ => None,
        };
        if is_late { &mut self.result.void } else { &mut self.moved }.extend(moves.cloned());
        if is_late && !change.is_an_account() && !matches!(change, Change::SetAside { .. }) {
            self.late.extend(change.run().cloned());
            return self.set_aside(event);
        }
        if let Some(stance) = Stance::of(self.ours, change) {
            return self.judge(stance, event);
        }
        let is_outdated = progress(change).is_some_and(|id| {
            let ends_a_step = matches!(change, Change::StepPassed { .. } | Change::SetBack { .. });
            self.advanced.contains(id)
                || ends_a_step && self.mission.runs.get(id).is_some_and(|run| self.instructed.contains(&run.ticket))
        });
        let ours = self.ours;
        match change {
            Change::RunStarted { run, ticket, base } if self.mission.runs.get(run).is_none() => {
                self.force(event, |mission| runs::admit(mission, ours, ticket, run, base, by))
            }
            Change::Landed { run, commit } => self.land(run, commit, event),
            Change::BranchRewritten { .. } if self.has_moved => self.set_aside(event),
            _ if !is_outdated && self.offer(change, by) => {}
            // The base has it, whether or not they have cancelled it since.
            Change::Shipped { repo, commit } if gates::could_have_shipped(self.mission, ours, repo) => {
                self.force(event, |mission| {
                    mission.head.end = None;
                    gates::deliver(mission, repo, commit, by)
                })
            }
            Change::Reviewed { findings, .. } => {
                self.set_aside(event);
                self.offer(&Change::Reported { findings: findings.clone() }, by);
            }
            Change::UpdateAsked { run, .. } if let Some(run) = ours.runs.get(run) => {
                let change =
                    Change::RunStarted { ticket: run.ticket.clone(), run: run.id.clone(), base: run.base.clone() };
                let started = Event { change, signature: by.clone() };
                self.force(&started, |mission| runs::admit(mission, ours, &run.ticket, &run.id, &run.base, by))
            }
            // They did the same.
            Change::Commented { .. } | Change::Reported { .. } | Change::Flaky { .. } | Change::Marked { .. } => {}
            Change::CheckNotEnforced { .. } => {}
            Change::Paused | Change::Resumed | Change::Disputed { .. } | Change::Expired { .. } => {}
            _ => self.set_aside(event),
        }
    }

    fn land(&mut self, id: &RunId, commit: &crate::model::CommitId, event: &Event) {
        let Some(run) = self.ours.runs.get(id).filter(|_| self.mission.changements.get(id).is_none()) else {
            return self.set_aside(event);
        };
        let is_against = |(stance, _, is_shared): &(Stance, _, bool)| match &stance.verdict {
            Change::Skipped { ticket } => *ticket == run.ticket && !is_shared,
            Change::Rejected { run, .. } => run == id && !is_shared,
            _ => false,
        };
        self.result.unwanted.extend(self.stances.iter().any(is_against).then(|| id.clone()));
        // The dispute is now over the branch, if there is one at all.
        self.disputed.retain(|(stance, ..)| stance.verdict != Change::Accepted { run: id.clone() });
        self.force(event, |mission| branch::land_from_elsewhere(mission, run, commit));
    }

    fn judge(&mut self, stance: Stance, event: &'a Event) {
        let by = &event.signature;
        if self.stances.iter().any(|(theirs, ..)| theirs.agrees_with(&stance)) {
            return;
        }
        // They have changed its work since, so it is to be judged again.
        if let Change::Accepted { run } = &stance.verdict
            && self.advanced.contains(run)
            && self.mission.runs.get(run).map(|it| &it.commit) != self.ours.runs.get(run).map(|it| &it.commit)
        {
            return self.set_aside(event);
        }
        let rival = self.stances.iter().rfind(|(theirs, _, is_shared)| !is_shared && theirs.opposes(&stance));
        let mut rival = rival.map(|(_, event, _)| *event);
        let earlier = self.disputed.iter().position(|(earlier, ..)| earlier.topic == stance.topic);
        if rival.is_none() && earlier.is_none() {
            // They have run it again already, and a second retry would throw that run away.
            if let Change::Retried { ticket, instructions } = &stance.verdict
                && (self.started.contains(ticket) || self.instructed.contains(ticket))
            {
                if !self.offer(&Change::Told { ticket: ticket.clone(), text: instructions.clone() }, by) {
                    self.set_aside(event);
                }
                return;
            }
            if self.offer(&event.change, by) || self.offer(&stance.verdict, by) {
                return;
            }
        }
        self.set_aside(event);
        if let Some(at) = earlier {
            rival = rival.or(self.disputed.remove(at).2);
        }
        let is_moot = stance.holds_in(self.mission) && (earlier.is_none() || stance.topic != Topic::Plan);
        if !self.mission.is_over() && !is_moot {
            self.disputed.push((stance, event, rival));
        }
    }

    fn dispute(&self, stance: Stance, event: &Event, rival: Option<&Event>) -> Dispute {
        let (ours, mission) = (self.ours, &*self.mission);
        let told = |event: &Event| format!("{} ({})", event.change, event.signature.name());
        let theirs = rival.map(told).unwrap_or_else(|| match &stance.topic {
            Topic::Plan => format!("plan {} is the one proposed", mission.revision.digest().short()),
            Topic::Ticket(id) => format!("{id} is {}", mission.ticket_state(id)),
            Topic::Finding(id) => format!("{id} is being fixed"),
        });
        let about = match &stance.topic {
            Topic::Plan => "the plan".to_owned(),
            Topic::Ticket(id) => format!("ticket {id}"),
            Topic::Finding(id) => format!("finding {id}"),
        };
        let remedy = match &stance.verdict {
            Change::PlanProposed { .. } | Change::PlanApproved { .. } => {
                let approval = Change::PlanApproved { digest: ours.revision.digest().clone(), start: ours.tips() };
                [Change::PlanProposed { revision: ours.revision.clone() }]
                    .into_iter()
                    .chain(ours.is_approved().then_some(approval))
                    .collect()
            }
            verdict => vec![verdict.clone()],
        };
        let accepted = stance.verdict.run().filter(|_| matches!(stance.verdict, Change::Accepted { .. }));
        let accepted = accepted.and_then(|run| ours.runs.get(run)).cloned().map(Box::new);
        Dispute {
            question: format!("Two clones disagree about {about}. Which holds?"),
            detail: format!(
                "ours: {}\ntheirs, which stands for now: {}",
                text::headline(&told(event)),
                text::headline(&theirs)
            ),
            ticket: stance.ticket().cloned(),
            matter: Matter::Verdict { remedy, accepted },
        }
    }
}
