//! Talking with the lead, or to a ticket's worker, while the work goes on.

use std::path::PathBuf;

use serde::Serialize;

use super::verdicts::answer;
use super::{Workspace, Written, target};
use crate::error::{Error, Result};
use crate::model::{Change, Choice, FindingState, PlanDifference, TicketState, yaml};
use crate::process::Sandbox;
use crate::runner::{self, Chat, Report};
use crate::store::Record;
use crate::worker::chat_prompt;

#[derive(Serialize)]
pub struct Answered {
    pub reply: String,
    pub proposal: Option<Proposal>,
    #[serde(skip)]
    pub record: Record,
}

/// A revision that is not the mission's until a person gives it to `plan --file`.
#[derive(Serialize)]
pub struct Proposal {
    pub file: PathBuf,
    pub difference: PlanDifference,
}

impl Workspace {
    /// If its worker waits for an answer, that is what this is.
    pub fn tell(&self, ticket: &str, text: &str) -> Result<Written> {
        self.give(|mission| {
            let ticket = &target::ticket(mission, ticket)?.id;
            let asked = mission
                .open_decisions()
                .filter(|it| it.cause.ticket() == Some(ticket) && it.choices.contains(&Choice::Answer));
            Ok(vec![match Vec::from_iter(asked)[..] {
                [question] => answer(question, Choice::Answer, text),
                _ => Change::Told { ticket: ticket.clone(), text: text.trim().to_owned() },
            }])
        })
    }

    /// The words that put a question to the lead, if it is about a finding or a ticket whose worker has gone.
    /// An open finding is then being investigated.
    pub fn ask_about(&self, typed: &str, text: &str) -> Result<Option<String>> {
        let mut record = self.record()?;
        let mission = record.mission();
        if let Ok(ticket) = target::ticket(mission, typed) {
            let is_for_the_lead = mission.ticket_state(&ticket.id) == TicketState::Completed
                && self.settings()?.chat_partner(mission.revision.plan()).is_ok();
            return Ok(
                is_for_the_lead.then(|| format!("About ticket {}, whose worker has finished: {text}", ticket.id))
            );
        }
        let Ok(finding) = target::finding(mission, typed).cloned() else { return Ok(None) };
        self.settings()?.chat_partner(record.mission().revision.plan())?;
        let change =
            Change::Triaged { finding: finding.id.clone(), state: FindingState::Investigating, note: String::new() };
        let changes = Vec::from_iter((finding.state == FindingState::Open).then_some(change));
        self.write(&mut record, |transaction| self.apply_all(transaction, changes.clone()))?;
        Ok(Some(format!("About finding {} ({}): {text}", finding.id, finding.point.place())))
    }

    pub fn chat(&self, text: &str, report: &mut dyn FnMut(Report<'_>)) -> Result<Answered> {
        let mut record = self.record()?;
        self.write(&mut record, |_| Ok(()))?;
        self.require_trust(record.mission())?;
        let settings = self.settings_to_run(record.mission())?;
        let (mission, text) = (record.mission(), record.screen().redact(text.trim())?);
        let account = mission.account(None);
        if text.is_empty() {
            return Err(Error::new("the message is empty"));
        } else if account.is_spent() {
            let reason = format!("its cap of {} is spent", account.cap);
            let error = Error::new(format!("the lead cannot answer: {reason}"));
            return Err(error.help("`raise` it if a decision is open, and otherwise give the plan a higher `budget`"));
        } else if settings.is_sandboxed() {
            Sandbox::probe().map_err(|error| error.command("git mission run --allow-unsandboxed"))?;
        }
        let earlier = record.conversation()?;
        let (prompt, before) = (chat_prompt(mission, &settings, &earlier, &text)?, mission.revision.clone());
        let chatted =
            runner::chat(&self.repo, &mut record, Chat { prompt, settings, state_dir: self.state_dir()? }, report)?;
        let change = Change::Chatted { text, reply: chatted.reply.clone() };
        self.write(&mut record, |transaction| self.apply_all(transaction, vec![change.clone()]))?;
        let proposal = match chatted.proposal {
            Some(Ok(revision)) if revision != before => {
                let mut revised = record.mission().clone();
                let file = self.file_to_edit(&revised, "yaml", &yaml::write(revision.plan()))?;
                let old = std::mem::replace(&mut revised.revision, revision);
                Some(Proposal { file, difference: revised.difference_from(&old) })
            }
            Some(Err(error)) => {
                report(Report::Notice(&format!("the lead's revision was not taken: {}", error.describe())));
                None
            }
            _ => None,
        };
        Ok(Answered { reply: chatted.reply, proposal, record })
    }
}
