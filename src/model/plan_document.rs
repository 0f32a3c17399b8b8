//! A revision as one file for people to review: the frozen settings, and then the plan.

use serde::{Deserialize, Serialize};

use super::{Anchor, Frozen, Plan, Revision, Ticket, document, yaml};
use crate::error::Result;

const PREFACE: &str = "# A plan for `git mission`. Merging this file approves it, and every command in it.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    settings: Option<Frozen>,
}

/// Whether the line begins a key at the top.
fn is_at_the_top(line: &str) -> bool {
    line.starts_with(|c: char| !c.is_whitespace() && !"#-]}".contains(c))
}

impl Revision {
    pub fn to_file(&self) -> String {
        let settings = yaml::write(&Settings { settings: Some(self.settings().clone()) });
        format!("{PREFACE}{settings}\n{}", yaml::write(self.plan()))
    }

    /// The plan keeps its lines, so a problem in it is shown where it is.
    pub fn read_file(name: &str, bytes: &[u8]) -> Result<(Plan, Option<Frozen>)> {
        let (mut plan, mut settings, mut is_a_setting) = (String::new(), String::new(), false);
        for line in document::decode("plan", name, bytes)?.lines() {
            is_a_setting = line.starts_with("settings:") || is_a_setting && !is_at_the_top(line);
            *(if is_a_setting { &mut settings } else { &mut plan }) += line;
            plan.push('\n');
            settings.push('\n');
        }
        let read = || yaml::read::<Settings>(settings.as_bytes()).map_err(|error| error.within(name));
        let settings = (!settings.trim().is_empty()).then(read).transpose()?.map(|it| it.settings.unwrap_or_default());
        Ok((Plan::read(name, plan.as_bytes())?, settings))
    }

    /// Whether it is `merged`, with at most what `fix`, `redirect` and `update` add: more words for a worker that it
    /// uses, and no command that it lacks.
    pub fn follows_from(&self, merged: &Self) -> bool {
        let Some((same, added)) = self.tickets().split_at_checked(merged.tickets().len()) else { return false };
        let checks = merged.validation_of(merged.tickets().iter(), &|_| true);
        let only_asks = |it: &Ticket| {
            let Ticket { title, description, repo, needs, verify, worker, merges, allow_empty, accept, .. } =
                it.clone();
            *it == Ticket {
                title,
                description,
                repo,
                needs,
                verify,
                worker,
                merges,
                allow_empty,
                accept,
                ..Ticket::named(it.id.clone())
            } && it.verify.iter().all(|command| checks.iter().any(|check| check.command == *command))
                && same.iter().any(|other| {
                    other.last_worker_step().is_some() && (it.worker.is_none() || it.worker == other.worker)
                })
        };
        self.settings() == merged.settings()
            && Plan { tickets: same.to_vec(), ..self.plan().clone() } == *merged.plan()
            && added.iter().all(only_asks)
    }

    /// What a line of such a file, counted from 1, is part of, and the line itself.
    pub fn anchor_in<'a>(&self, file: &'a str, line: usize) -> (Anchor, &'a str) {
        let lines: Vec<&str> = file.lines().take(line).collect();
        let section = lines.iter().rposition(|line| is_at_the_top(line)).unwrap_or(0);
        let id = lines[section..].iter().rev().find_map(|line| {
            let rest = line.trim_start().strip_prefix('-')?.trim_start_matches([' ', '{']).strip_prefix("id:")?;
            rest.split([',', '}', '#']).next().map(|id| id.trim().trim_matches(['"', '\'']))
        });
        let criterion = |id: &str| self.plan().requirements.criteria.iter().find(|it| it.id == id);
        let anchor = match lines.get(section).and_then(|line| line.split(':').next()).zip(id) {
            Some(("tickets", id)) => id.parse().ok().filter(|id| self.ticket(id).is_some()).map(Anchor::Ticket),
            Some(("requirements", id)) => criterion(id).map(|it| Anchor::Criterion(it.id.clone())),
            _ => None,
        };
        (anchor.unwrap_or(Anchor::Plan), lines.last().map_or("", |line| line.trim()))
    }
}
