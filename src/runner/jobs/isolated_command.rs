//! Describing a command in a lane to [`Isolation`](crate::isolation::Isolation).

use std::path::Path;

use super::Context;
use super::context::Invocation;
use crate::error::Result;
use crate::isolation::{Isolation, Job, PreparedJob, Role, read_setup_git_configuration};
use crate::lane::{HeldLane, JobGitRequest, Lane};
use crate::process::Sandbox;
use crate::runner::site::Site;

impl Context {
    /// Gives `lane`, and the lanes of the other repositories, their disposable git directories, and prepares the home.
    pub(super) fn isolate_command(
        &self,
        isolation: &Isolation,
        lane: &mut Lane,
        other_lanes: &mut [HeldLane<'_>],
        invocation: &Invocation<'_>,
        socket: Option<&Path>,
    ) -> Result<PreparedJob> {
        self.attach_git_directory(&self.site, lane, invocation.role)?;
        let mut job = self.describe_job(lane, invocation)?;
        for (view, other_lane) in self.views.iter().zip(other_lanes) {
            self.attach_git_directory(&view.site, other_lane, Role::Check)?;
            job.paths.hidden.extend_from_slice(&view.site.hidden_paths);
            job.paths.readable.extend_from_slice(&view.site.borrowed_paths);
            let paths =
                [other_lane.path().into(), other_lane.get_job_git_directory(), other_lane.get_modules_directory()];
            job.paths.readable.extend(paths);
        }
        job.paths.sockets.extend(socket.map(Path::to_owned));
        let prepared = isolation.prepare_job(&job)?;
        self.site.screen.add_secret_files(&prepared.secret_files)?;
        self.site.screen.add_secret_files(&[self.repo().common_dir().join("config")])?;
        Ok(prepared)
    }

    /// See [`Isolation::finish_setup`].
    pub(super) fn finish_isolated_setup(&self, lane: &Lane, invocation: &Invocation<'_>) -> Result<()> {
        let Some(isolation) = &self.rules.isolation else { return Ok(()) };
        isolation.finish_setup(self.describe_job(lane, invocation)?, &lane.get_job_git_directory())
    }

    fn attach_git_directory(&self, site: &Site, lane: &mut Lane, role: Role) -> Result<()> {
        let from_setup = read_setup_git_configuration(lane.get_job_directory());
        lane.attach_job_git_directory(&JobGitRequest {
            mission: &self.mission,
            configuration: from_setup.as_deref().unwrap_or(site.get_git_configuration()?.local.as_bytes()),
            keeps_commits: role == Role::Command,
        })
    }

    fn describe_job<'a>(&'a self, lane: &'a Lane, invocation: &Invocation<'a>) -> Result<Job<'a>> {
        Ok(Job {
            role: invocation.role,
            worker: invocation.worker,
            lane: lane.path(),
            project_directory: invocation.directory.as_ref(),
            directory: lane.get_job_directory(),
            cache_directory: &self.site.cache_directory,
            checkout: self.site.checkouts.first().map(AsRef::as_ref),
            git: self.site.get_git_configuration()?,
            paths: Sandbox {
                writable: vec![lane.get_job_git_directory(), lane.get_modules_directory()],
                has_servers: lane.has_servers(),
                hidden: self.site.hidden_paths.clone(),
                readable: self.site.borrowed_paths.iter().cloned().chain([lane.notes().into()]).collect(),
                ..Sandbox::default()
            },
        })
    }
}
