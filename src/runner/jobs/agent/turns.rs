//! Whether an agent goes on at each gate.
//!
//! There are only two answers, since that is all that every protocol has: it goes on, or its turn is halted.
//! A refusal, a person's message and a compaction are each a halt, and then a prompt that says why.

use tokio::sync::oneshot;

use super::link::{Cut, Link};
use crate::model::{Exchange, ToolCall};
use crate::runner::calls::Plea;
use crate::runner::jobs::errand::Errand;
use crate::runner::jobs::{Context, Message};
use crate::worker::Nudge;
use crate::worker::agent::Fault;

pub(super) struct Turns<'a> {
    context: &'a Context,
    errand: &'a Errand<'a>,
    /// The run's, as far as it has been told them.
    pub instructions: String,
    /// Those that it was told after its prompt.
    answers: Vec<Exchange>,
    /// What it has yet to be told.
    nudge: Nudge,
    /// Whether this conversation has got anywhere. If not, a fresh one would be just as full.
    has_advanced: bool,
}

impl<'a> Turns<'a> {
    pub fn new(context: &'a Context, errand: &'a Errand<'a>) -> Self {
        let (instructions, answers) = (errand.instructions(), Vec::new());
        Self { context, errand, instructions, answers, nudge: Nudge::default(), has_advanced: false }
    }

    /// What people have said that its first prompt does not hold.
    pub fn since_the_prompt(&mut self) -> Nudge {
        let instructions = news(&self.errand.instructions(), &self.instructions);
        Nudge {
            instructions,
            answers: self.answers.clone(),
            refusal: std::mem::take(&mut self.nudge).refusal,
            ..Nudge::default()
        }
    }

    /// Returns once a turn has ended well, and there is nothing more to tell it.
    pub fn take(&mut self, link: &mut Link<'_, '_>, mut prompt: String, is_resumed: bool) -> Result<(), Cut> {
        self.has_advanced = is_resumed;
        loop {
            link.prompt(&prompt);
            let was_halted = match self.turn(link) {
                Err(Cut::Fault(Fault::Overflow)) if self.has_advanced => return Err(Cut::HandOver(String::new())),
                turn => turn?,
            };
            self.check(link, !was_halted)?;
            if !was_halted && !self.has_news() {
                return Ok(());
            }
            link.go_on()?;
            if self.is_out_of_turns(link) {
                return Err(Cut::Fault(Fault::OutOfTurns));
            }
            if link.is_full && self.has_advanced {
                self.compact(link)?;
            }
            prompt = Nudge { is_held_up: was_halted, ..std::mem::take(&mut self.nudge) }.prompt()?;
        }
    }

    /// Whether it was halted.
    fn turn(&mut self, link: &mut Link<'_, '_>) -> Result<bool, Cut> {
        while let Some(gate) = link.next_gate()? {
            if !self.may_pass(link, gate.call.as_ref())? {
                return link.halt().map(|()| true);
            }
            link.allow();
            self.has_advanced = true;
        }
        Ok(false)
    }

    fn may_pass(&mut self, link: &mut Link<'_, '_>, call: Option<&ToolCall>) -> Result<bool, Cut> {
        self.check(link, false)?;
        link.go_on()?;
        if self.has_news() || self.is_out_of_turns(link) || link.is_full && self.has_advanced {
            return Ok(false);
        }
        let Some(objection) = call.and_then(|call| link.journal().objection(call, self.errand.palette)) else {
            return Ok(true);
        };
        let (caller, verdict) = oneshot::channel();
        self.context.tell(Message::Plea(self.context.number, Plea::Tool(objection.clone(), caller)));
        self.nudge.refusal = link.answer(verdict, false)?.err().map(|why| (objection, why));
        link.go_on().map(|()| self.nudge.refusal.is_none())
    }

    fn has_news(&self) -> bool {
        !self.nudge.instructions.is_empty() || !self.nudge.answers.is_empty()
    }

    fn is_out_of_turns(&self, link: &mut Link<'_, '_>) -> bool {
        link.journal().tool_calls > self.errand.worker.max_turns
    }

    /// Brings the ledger up to date, which stops the job if a cap is spent, and takes in what people have said.
    fn check(&mut self, link: &mut Link<'_, '_>, is_done: bool) -> Result<(), Cut> {
        link.journal().report();
        let clearance = link.answer(self.context.ask_to_go_on(), is_done)?;
        self.nudge.instructions += &news(&self.instructions, &clearance.instructions);
        self.instructions.clone_from(&clearance.instructions);
        self.nudge.answers.extend_from_slice(&clearance.answers);
        self.answers.clone_from(&clearance.all_answers);
        Ok(())
    }

    fn compact(&mut self, link: &mut Link<'_, '_>) -> Result<(), Cut> {
        let is_its_own = link.compact();
        if !is_its_own {
            link.prompt(&Nudge { is_handing_over: true, ..Nudge::default() }.prompt()?);
        }
        match link.next_gate() {
            Ok(Some(_)) => link.halt()?,
            Ok(None) if is_its_own => {
                (link.is_full, self.has_advanced) = (false, false);
                return self.check(link, false).and_then(|()| link.go_on());
            }
            Ok(None) | Err(Cut::Fault(Fault::Overflow)) => {}
            Err(cut) => return Err(cut),
        }
        self.check(link, false)?;
        Err(Cut::HandOver(link.journal().last_message.clone()))
    }
}

/// Instructions are only ever added to.
fn news(before: &str, now: &str) -> String {
    now.strip_prefix(before).unwrap_or(now).to_owned()
}
