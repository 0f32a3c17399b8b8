//! The messages of the commits that we put on branches, and reading them back.
//!
//! Only a title's first line ever enters one, so no plan can forge a trailer or a revert.

use crate::model::{CommitId, Method, Mission, MissionId, RepoName, Run, RunId, Settings, Ticket, text};

const JOIN: &str = "Mission-Join";
const LEFT_OUT: &str = "Left out ";
const REVERTS: &str = "This reverts commit ";

/// How one repository wants its subjects.
#[derive(Clone, Copy)]
pub struct Wording<'a> {
    mission: &'a MissionId,
    template: &'a str,
}

impl<'a> Wording<'a> {
    pub fn new(settings: &'a Settings, mission: &'a MissionId, repo: &RepoName) -> Self {
        Self { mission, template: settings.commit_messages.get(repo).map_or("{title}", String::as_str) }
    }

    /// For a commit of no ticket, `{ticket}` is the mission's id.
    fn subject(self, title: &str, ticket: Option<&Ticket>) -> String {
        let ticket = ticket.map_or(self.mission.as_str(), |ticket| ticket.id.as_str());
        let template = self.template.replace("{mission}", self.mission.as_str()).replace("{ticket}", ticket);
        template.trim().replace("{title}", &text::headline(title))
    }

    pub fn attempt(self, ticket: &Ticket, run: &Run) -> String {
        format!("{}\n\nAttempt {} of run {}.\n", self.subject(&ticket.headline(), Some(ticket)), run.attempt, run.id)
    }

    pub(super) fn changement(self, ticket: &Ticket, run: &Run) -> String {
        let subject = self.subject(&ticket.headline(), Some(ticket));
        format!("{subject}\n\nMission: {}\nMission-Ticket: {}\nMission-Run: {}\n", self.mission, ticket.id, run.id)
    }

    pub fn plan(self, mission: &Mission) -> String {
        let subject = self.subject(&format!("Plan: {}", mission.title()), None);
        format!("{subject}\n\nPlan {} of mission {}.\n", mission.revision.digest().short(), self.mission)
    }

    /// `own` takes the place of all but the trailers. A squash names the tip that it stands for.
    pub fn delivery(self, mission: &Mission, repo: &RepoName, method: Method, own: Option<&str>) -> String {
        let round = mission.head.repos.get(repo).map(|branch| branch.round);
        let is_new =
            |run: &RunId| mission.runs.get(run).is_some_and(|run| run.repo == *repo && Some(run.round) == round);
        let line = |changement: &crate::model::Changement| {
            let ticket = mission.revision.ticket(&changement.ticket).filter(|ticket| ticket.merges.is_none())?;
            match (changement.is_applied(), is_new(&changement.run)) {
                (true, true) => Some(format!("- {}\n", ticket.headline())),
                (false, false) if changement.repo == *repo => Some(format!("- Without \"{}\"\n", ticket.headline())),
                _ => None,
            }
        };
        let lines: String = mission.changements_in_order().into_iter().filter_map(line).collect();
        let usual = format!("{}\n\n{lines}", self.subject(mission.title(), None));
        let tip = mission.tip(repo).filter(|_| method == Method::Squash).map(|tip| format!("Mission-Tip: {tip}\n"));
        format!("{}\n\nMission: {}\n{}", own.unwrap_or(&usual).trim(), self.mission, tip.unwrap_or_default())
    }
}

/// As git words it, which tools that lint messages pass over.
pub(super) fn update(mission: &Mission, repo: &RepoName) -> String {
    let base = mission.head.repos.get(repo).map_or("", |branch| &branch.base);
    format!("Merge branch '{base}' into {}\n", mission.id().branch())
}

/// For a commit that settles what of two clones' work is in the tree.
pub(super) fn join(mission: &MissionId, subject: &str, left_out: &[(CommitId, String)]) -> String {
    let lines: String =
        left_out.iter().map(|(id, reason)| format!("{LEFT_OUT}{id}: {}\n", text::headline(reason))).collect();
    format!("{}\n\n{JOIN}: {mission}\n", format!("{subject} on {}\n\n{lines}", mission.branch()).trim_end())
}

pub(super) fn leaves_out(join: &str, commit: &CommitId) -> bool {
    join.lines().any(|line| line.starts_with(&format!("{LEFT_OUT}{commit}")))
}

pub(super) fn is_a_join(message: &str) -> bool {
    trailer::<MissionId>(message, JOIN).is_some()
}

/// As `git revert` words it. `mainline` is the parent that a reverted merge goes back to.
pub(super) fn revert(subject: &str, reverted: &CommitId, mainline: Option<&CommitId>) -> String {
    let mainline = mainline.map(|parent| format!(", reversing\nchanges made to {parent}")).unwrap_or_default();
    format!("{subject}\n\n{REVERTS}{reverted}{mainline}.\n")
}

/// The commit ids that a message says it reverts. `revert.reference` makes git abbreviate them.
pub(super) fn reverted(message: &str) -> impl Iterator<Item = &str> {
    let ids = message.lines().skip(1).filter_map(|line| line.strip_prefix(REVERTS));
    ids.filter_map(|rest| rest.split(|c: char| !c.is_ascii_hexdigit()).next()).filter(|id| id.len() >= 4)
}

pub fn trailer<T: std::str::FromStr>(message: &str, key: &str) -> Option<T> {
    message.lines().rev().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))?.trim().parse().ok()
}

/// The run that a commit's trailers name, if they name this mission.
pub(super) fn run_of(message: &str, mission: &MissionId) -> Option<RunId> {
    trailer::<MissionId>(message, "Mission").filter(|id| id == mission)?;
    trailer(message, "Mission-Run")
}
