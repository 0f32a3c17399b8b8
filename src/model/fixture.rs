//! Missions in memory, for the model's tests.

use std::sync::Arc;

use super::{
    Change, CommitId, Digest, Event, Evidence, Exit, Head, Mission, Plan, Point, Priority, Proof, Refusal, Revision,
    RunId, Settings, SettingsFile, Signature, Tips, apply,
};

pub fn signature() -> Signature {
    Signature { by: "Tester <tester@example.invalid>".into(), at: jiff::Timestamp::UNIX_EPOCH }
}

/// A commit id that stands for this name.
pub fn commit(name: impl AsRef<[u8]>) -> CommitId {
    Digest::of(name).as_str().parse().unwrap()
}

pub fn tips(name: &str) -> Tips {
    Tips([(Default::default(), commit(name))].into())
}

pub fn evidence(passed: bool) -> Evidence {
    let (tree, exit) = (commit("tree").as_str().parse().unwrap(), Exit::Code(i32::from(!passed)));
    Evidence {
        name: "check".into(),
        command: "check".into(),
        tree,
        exit,
        millis: 1,
        output: String::new(),
        note: String::new(),
        artifacts: Vec::new(),
    }
}

/// `plan` is a plan file less its title.
pub fn revision(plan: &str, settings: &str) -> Arc<Revision> {
    let plan = Plan::read("plan.yaml", format!("title: Test\n{plan}").as_bytes()).unwrap();
    let settings = Settings::from(SettingsFile::read("config.toml", settings.as_bytes()).unwrap());
    Arc::new(Revision::new(plan, settings.frozen).unwrap())
}

impl Mission {
    pub fn proposed(revision: Arc<Revision>) -> Self {
        let mut mission = Self::new(Head::new("m".parse().unwrap(), "main".into(), signature()), revision.clone());
        mission.give(Change::PlanProposed { revision }).unwrap();
        mission
    }

    pub fn approved(plan: &str) -> Self {
        let mut mission = Self::proposed(revision(plan, ""));
        mission.give(Change::PlanApproved { digest: mission.revision.digest().clone(), start: tips("base") }).unwrap();
        mission
    }

    /// Applies a change, and holds `apply` to its promise that a refusal changes nothing.
    pub fn give(&mut self, change: Change) -> Result<(), Refusal> {
        let before = self.clone();
        let outcome = apply(self, &Event { change: change.clone(), signature: signature() });
        self.conclude(true);
        assert!(outcome.is_ok() || *self == before, "the refused {change:?} changed the mission");
        outcome
    }

    /// Offers these checks as proof of the run, whose candidate is then the commit that stands for its id.
    pub fn prove(&mut self, run: &RunId, checks: &[&str]) -> Result<(), Refusal> {
        let proof = Proof {
            skipped_checks: Vec::new(),
            candidate: commit(run.as_str()),
            tree: evidence(true).tree,
            plan: self.revision.digest().clone(),
            empty: false,
            may_land: true,
            checks: checks.iter().map(|check| check.to_string()).collect(),
        };
        self.give(Change::RunPassed { run: run.clone(), proof, evidence: Vec::new() })
    }

    /// A review of the work as it stands, with a finding of each of these priorities.
    pub fn review_with(&self, priorities: &[Priority]) -> Change {
        let point = |&priority: &Priority| {
            let (title, repo, impact) = (format!("A {priority} fault"), Default::default(), String::new());
            Point { title, priority, repo, file: None, line: None, impact, reopens: None }
        };
        let mut numbers = self.findings.keys().count() as u64..;
        self.reviewed(priorities.iter().map(point).collect(), None, || numbers.next().unwrap())
    }

    pub fn start(&mut self, ticket: &str) -> Result<RunId, Refusal> {
        let (ticket, base) = (ticket.parse().unwrap(), self.home().tip.clone().unwrap_or_else(|| commit("base")));
        let run = RunId::mint(&ticket, self.runs.keys().count() as u64);
        self.give(Change::RunStarted { ticket, run: run.clone(), base }).map(|()| run)
    }
}
