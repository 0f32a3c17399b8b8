//! Giving a worker a prompt in a lane, whether it is an agent or a command.

use std::path::Path;

use jiff::Timestamp;

use super::context::Invocation;
use super::{Context, agent, rest, wait_for_quota};
use crate::error::{Error, Result};
use crate::isolation::Role;
use crate::lane::Lane;
use crate::model::{Actor, Change, CommitId, Conversation, Evidence, Exit, Hold, Program, Run, Tool, Worker, text};
use crate::worker::{Environment, Nudge, Prompt, REVIEW};

pub(super) struct Errand<'a> {
    /// What the evidence calls it.
    pub name: String,
    pub role: &'a str,
    pub worker: Worker<'a>,
    pub palette: &'a [Tool],
    pub prompt: &'a str,
    /// Where a role that answers in YAML writes it.
    pub output: Option<&'a Path>,
    pub run: Option<&'a Run>,
    pub base: &'a CommitId,
    /// The step or the request that its conversation is recorded for. `None` if it could not go on later.
    pub part: Option<usize>,
    /// A conversation to go on with if it can be, and what is new since.
    pub resume: Option<(&'a Conversation, Nudge)>,
}

pub(super) struct Worked {
    pub evidence: Evidence,
    pub upset: Option<Upset>,
    /// An agent's last message, or the end of a command's output.
    pub reply: String,
    pub conversation: Option<Conversation>,
    /// The run's instructions, as far as it was told them.
    pub instructions: String,
}

/// What cut an agent short. None is a fault of its work, so none costs an attempt.
pub(super) enum Upset {
    /// It is tried again after a wait.
    Passing(String),
    Quota(Timestamp),
    /// A person is needed.
    Hold(Hold),
}

impl Errand<'_> {
    pub fn run(&self, context: &Context, lane: &mut Lane) -> Result<Worked> {
        let path = lane.write_prompt(self.prompt)?;
        let prompt = Prompt { role: self.role, path: &path, model: self.worker.model, output: self.output };
        let environment = Environment {
            prompt: Some(prompt),
            line: context.line.as_ref(),
            ..context.environment(self.run, self.base)
        };
        let Program::Command(command) = self.worker.program else {
            return agent::work(context, lane, self, environment);
        };
        let evidence = context.run(lane, &self.invocation(command), environment)?;
        let (reply, instructions) = (evidence.output.clone(), self.instructions());
        Ok(Worked { evidence, upset: None, reply, conversation: None, instructions })
    }

    pub fn invocation<'a>(&'a self, command: &'a str) -> Invocation<'a> {
        Invocation {
            name: &self.name,
            command,
            directory: "",
            role: Role::Worker,
            worker: Some(self.worker),
            patience: self.worker.patience,
        }
    }

    pub fn actor(&self) -> Actor {
        self.run
            .map_or(if self.role == REVIEW { Actor::Reviewer } else { Actor::Lead }, |run| Actor::Run(run.id.clone()))
    }

    /// Those that are in its prompt.
    pub fn instructions(&self) -> String {
        self.run.map(|run| run.instructions.clone()).unwrap_or_default()
    }
}

/// What follows a turn of the lead or the reviewer.
pub(super) enum Sequel {
    /// It ended by itself, so what it handed in is read.
    Judge,
    /// It has waited, and is asked again at no cost.
    Again,
    Hold(Hold),
}

impl Sequel {
    /// `resumed` is recorded once a wait for a quota is over.
    pub fn of(
        context: &Context,
        actor: Actor,
        evidence: &Evidence,
        upset: Option<Upset>,
        waits: &mut u32,
        resumed: &Change,
    ) -> Result<Self> {
        let may_pass = upset.is_some() || evidence.is_recoverable();
        Ok(match upset {
            _ if evidence.exit == Exit::Stopped => return Err(Error::new("it was stopped")),
            Some(Upset::Hold(Hold::OutOfTurns { turns })) => {
                return Err(Error::new(format!("it has used its {}", text::count(turns as usize, "turn"))));
            }
            Some(Upset::Hold(hold)) => Self::Hold(hold),
            Some(Upset::Quota(until)) => {
                context.record(Change::QuotaReached { actor, until });
                wait_for_quota(context, until);
                if !context.control.is_cancelled() {
                    context.record(resumed.clone());
                }
                Self::Again
            }
            _ if may_pass && *waits + 1 < Run::MOST_WAITS => {
                *waits += 1;
                rest(context, *waits);
                Self::Again
            }
            _ if may_pass || evidence.never_began() => Self::Hold(evidence.trouble()),
            _ => Self::Judge,
        })
    }
}
