//! The settings of a mission's other repositories.

use std::collections::BTreeSet;

use super::Workspace;
use super::workspace::checkout_settings;
use crate::branch;
use crate::error::{Error, Result};
use crate::model::{Frozen, Mission, Neighbour, Plan, RepoName, Settings, text};

impl Workspace {
    /// With the repositories that the plan names, or with all of them while it is being drafted.
    pub(super) fn settings_for(&self, mission: &Mission) -> Result<Settings> {
        self.settings_with(Some(mission), (!mission.is_being_planned()).then(|| mission.revision.plan()))
    }

    /// What the plan's approval is to cover. A repository that the settings do not name is refused.
    pub(super) fn freeze(&self, mission: Option<&Mission>, plan: &Plan) -> Result<Frozen> {
        let settings = self.settings_with(mission, Some(plan))?;
        let frozen =
            mission.map_or(settings.frozen.clone(), |it| it.revision.settings().with_repos_of(&settings.frozen));
        let Some(unknown) = plan.repos().find(|name| !frozen.repos.contains_key(name)) else { return Ok(frozen) };
        let known = text::suggest(unknown.as_str(), settings.repos.keys().chain([RepoName::home()]));
        Err(Error::new(format!("the plan names the repository `{unknown}`, which the settings do not"))
            .help(format!("{known}\nor add it to .mission/config.toml: repos.{unknown}.path = \"../{unknown}\"")))
    }

    fn settings_with(&self, mission: Option<&Mission>, plan: Option<&Plan>) -> Result<Settings> {
        let (mut settings, named) = (self.settings()?, plan.map(|plan| BTreeSet::from_iter(plan.repos())));
        for (name, setting) in settings.repos.clone() {
            let Some(source) = setting.source().filter(|_| named.as_ref().is_none_or(|named| named.contains(&name)))
            else {
                continue;
            };
            let (repo, earlier) =
                (self.repo.neighbour(&source)?, mission.and_then(|it| it.revision.settings().repos.get(&name)));
            let base = match setting.base.or(earlier.map(|it| it.base.clone())) {
                Some(base) => base,
                None => repo.usual_branch()?.ok_or_else(|| {
                    Error::new(format!("the repository {name} is not on a branch"))
                        .help(format!("set `repos.{name}.base`"))
                })?,
            };
            if mission.is_none() || branch::base_tip(&repo, &base).is_err() {
                repo.refresh(&base)
                    .and_then(|()| branch::base_tip(&repo, &base))
                    .map_err(|error| error.within(&name))?;
            }
            let mut own = Settings::from(checkout_settings(&repo, Default::default())?);
            settings.commit_messages.extend(own.commit_messages.remove(RepoName::home()).map(|it| (name.clone(), it)));
            settings.frozen.repos.insert(name, Neighbour { source, base, settings: own.frozen });
        }
        Ok(settings)
    }
}
