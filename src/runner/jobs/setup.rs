//! Running `lanes.setup` and `lanes.teardown`.

use super::Context;
use crate::error::Result;
use crate::isolation::{Role, discard_homes};
use crate::lane::{CacheOwner, Lane, Seed};
use crate::model::{CommitId, Evidence};
use crate::worker::Environment;

impl Context {
    /// Makes `lane` what a fresh clone of `commit` would be after setup, with the caches of `owner`.
    /// Returns the evidence if setup fails.
    pub fn prepare_lane(
        &self,
        lane: &mut Lane,
        commit: &CommitId,
        owner: CacheOwner,
        environment: Environment<'_>,
    ) -> Result<Option<Evidence>> {
        let settings = &self.frozen().lanes;
        let mut is_current = lane.is_setup_current(commit, settings)?;
        if is_current {
            lane.reset(commit, settings.caches(), owner)?;
            // The reset replaces a damaged lane with a new one.
            is_current = lane.has_setup() || settings.get_setup().is_none();
        }
        let mut failure = None;
        if !is_current {
            failure = self.run_setup(lane, commit, environment)?;
            lane.reset(commit, settings.caches(), owner)?;
        }
        lane.take_cargo_seed(commit, settings, owner)?;
        Ok(failure)
    }

    /// Undoes any earlier setup of `lane`, and runs setup on `commit`. Returns the evidence if that fails.
    fn run_setup(&self, lane: &mut Lane, commit: &CommitId, environment: Environment<'_>) -> Result<Option<Evidence>> {
        let settings = &self.frozen().lanes;
        self.say("setting up its lane");
        if lane.has_setup() && settings.teardown.is_some() {
            lane.reset(commit, settings.caches(), CacheOwner::Checks)?;
            self.run_teardown(lane, environment);
        }
        lane.discard_setup(commit, settings)?;
        discard_homes(lane.get_job_directory())?;
        let Some(command) = settings.get_setup() else { return Ok(None) };
        lane.take_cargo_seed(commit, settings, CacheOwner::Checks)?;
        let _first_install = self.site.lanes.pioneer(Seed::Node, settings, &self.control);
        if lane.take_node_seed(settings)? {
            return Ok(None);
        }
        let setup = lane.begin_setup(self.rules.isolation.is_some())?;
        let invocation = self.invocation("setup", command, Role::Setup);
        let evidence = self.run(lane, &invocation, environment);
        self.finish_isolated_setup(lane, &invocation)?;
        let evidence = evidence?;
        if !evidence.passed() {
            return Ok(Some(evidence));
        }
        lane.finish_setup(setup, settings)?;
        lane.leave_node_seed(settings);
        Ok(None)
    }

    /// Runs teardown, if there is one, in each lane that this runner holds and no job uses, and releases those lanes.
    pub fn tear_down_idle_lanes(&self, tip: &CommitId) {
        for mut lane in self.site.lanes.drain().into_iter().take_while(|_| !self.control.is_cancelled()) {
            self.run_teardown(&mut lane, self.environment(None, tip));
        }
    }

    /// A failure is reported, and stops nothing.
    fn run_teardown(&self, lane: &mut Lane, environment: Environment<'_>) {
        let Some(command) = &self.frozen().lanes.teardown else { return };
        let invocation = self.invocation("teardown", command, Role::Teardown);
        let result = lane.remove_setup_record().and_then(|()| self.run(lane, &invocation, environment));
        match result {
            Ok(evidence) if evidence.passed() => {}
            Ok(evidence) => self.shared.notice(format!("{}\n{}", evidence.summary(), evidence.transcript())),
            Err(error) => self.shared.notice(format!("teardown failed: {error}")),
        }
    }
}
