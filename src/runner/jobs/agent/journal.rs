//! What is kept of an agent's work: its history, its transcript and its usage. All of it is bounded.

use std::time::{Duration, Instant};

use crate::lane::{Lane, Watch};
use crate::model::{Act, Change, Conversation, Tokens, Tool, ToolCall, Usage, text};
use crate::runner::jobs::errand::Errand;
use crate::runner::jobs::{Context, Message};
use crate::store::transcripts::Transcript;
use crate::worker::agent::Event;

/// The characters that the transcript keeps of one prompt, message or tool result.
const LONGEST_ENTRY: usize = 16 << 10;
/// How many more are searched, so that a secret is seen whole where the cut falls inside it.
const MARGIN: usize = 8 << 10;
/// How much of the transcript a killed runner can lose.
const SAVE_EVERY: Duration = Duration::from_secs(60);
const LAST_ACTS: usize = 20;

pub(super) struct Journal<'a> {
    context: &'a Context,
    errand: &'a Errand<'a>,
    lane: (usize, String),
    transcript: Transcript,
    saved: Instant,
    /// Only a run's changes are kept.
    watch: Option<Watch>,
    /// A tool has finished since the lane was last looked at.
    has_returned: bool,
    last_acts: Vec<Act>,
    /// How many more acts the history takes.
    room: u64,
    is_a_subscription: bool,
    has_warned: bool,
    /// What was reported in this turn.
    turn: Usage,
    /// What the ledger has yet to be told, and what that replaces.
    unreported: (Usage, Usage),
    pub tool_calls: u32,
    /// Of this turn.
    pub last_message: String,
    pub conversation: Option<Conversation>,
}

impl<'a> Journal<'a> {
    pub fn new(context: &'a Context, errand: &'a Errand<'a>, lane: &Lane) -> Self {
        Self {
            context,
            errand,
            lane: (lane.number(), lane.path().to_string_lossy().into_owned()),
            transcript: Transcript::default(),
            saved: Instant::now(),
            watch: errand.run.and_then(|_| lane.watch()),
            has_returned: false,
            last_acts: Vec::new(),
            room: 4 * u64::from(errand.worker.max_turns) + 100,
            is_a_subscription: false,
            has_warned: false,
            turn: Usage::default(),
            unreported: Default::default(),
            tool_calls: 0,
            last_message: String::new(),
            conversation: None,
        }
    }

    /// Its start, without secrets.
    pub fn screened(&self, words: &str, limit: usize) -> String {
        let redacted = self.context.redact(&text::clip(words, limit + MARGIN), 0);
        text::clip(&redacted.unwrap_or_else(|error| error.message), limit)
    }

    /// The same in any lane.
    fn relative(&self, words: &str) -> String {
        words.replace(&format!("{}/", self.lane.1), "")
    }

    pub fn objection(&self, call: &ToolCall, palette: &[Tool]) -> Option<String> {
        call.objection(palette, &self.lane.1).map(|words| if call.is_a_command { words } else { self.relative(&words) })
    }

    pub fn prompted(&mut self, prompt: &str) {
        self.transcribe("prompt", prompt);
        self.last_message.clear();
        self.turn = Usage::default();
    }

    pub fn hear(&mut self, event: &Event) {
        match event {
            Event::Ready { is_a_subscription } => self.is_a_subscription = *is_a_subscription,
            Event::Named(id) => self.name(id),
            Event::Said(words) if !words.trim().is_empty() => {
                self.transcribe("said", words);
                self.last_message = self.screened(words.trim(), LONGEST_ENTRY);
                self.act(Act::Said { text: self.last_message.clone() });
            }
            Event::Called(ToolCall { name, subject, .. }) => {
                self.tool_calls = self.tool_calls.saturating_add(1);
                self.transcribe("called", &format!("{name} {subject}"));
                self.act(Act::Called { tool: name.clone(), subject: self.relative(subject) });
            }
            Event::Returned(result) => {
                self.has_returned = true;
                self.transcribe("returned", result);
            }
            Event::Spent(tokens) if tokens.total() > 0 || tokens.usd > Some(0.0) => {
                let usage = self.price(tokens);
                if usage.usd.is_none() {
                    self.warn_of_no_price(&tokens.model);
                }
                self.turn += usage;
                self.unreported.0 += usage;
            }
            Event::Settled(accounts) => self.settle(accounts),
            Event::Compacted => self.act(Act::Compacted),
            Event::Retrying(reason) => self.act(Act::Retried { reason: reason.clone() }),
            _ => {}
        }
    }

    fn name(&mut self, id: &str) {
        let is_usable = (1..=200).contains(&id.len()) && id.chars().all(|c| c.is_ascii_graphic());
        if !is_usable || self.conversation.as_ref().is_some_and(|known| known.id == id) || !self.take_room() {
            return;
        }
        let (worker, part) = (self.errand.worker.name.to_owned(), self.errand.part);
        let conversation = Conversation { worker, id: id.to_owned(), lane: self.lane.0, part: part.unwrap_or(0) };
        self.conversation = Some(conversation.clone());
        if part.is_some() {
            self.context.record(Change::Conversed { actor: self.errand.actor(), conversation });
        }
    }

    fn price(&self, tokens: &Tokens) -> Usage {
        tokens.priced(&self.context.rules.settings.prices, self.is_a_subscription)
    }

    fn warn_of_no_price(&mut self, model: &str) {
        let ticket = self.errand.run.map(|run| self.context.ticket(run).budget);
        let is_capped = self.context.revision.plan().budget.usd.or(ticket.and_then(|cap| cap.usd)).is_some();
        if is_capped && !std::mem::replace(&mut self.has_warned, true) {
            let model = self.screened(model, Act::BRIEF);
            self.context.shared.notice(format!(
                "the price of `{model}` is unknown, so only the cap in tokens holds it back\nadd [prices.{model:?}] to the settings"
            ));
        }
    }

    /// An account that leaves out tokens which were seen is not of the whole turn.
    fn settle(&mut self, accounts: &[Tokens]) {
        let mut whole = Usage::default();
        accounts.iter().filter(|tokens| tokens.total() > 0).for_each(|tokens| whole += self.price(tokens));
        if whole != self.turn && whole.tokens >= self.turn.tokens {
            self.unreported.0 += whole;
            self.unreported.1 += std::mem::replace(&mut self.turn, whole);
        }
    }

    pub fn report(&mut self) {
        let (usage, replaces) = std::mem::take(&mut self.unreported);
        if usage != Usage::default() {
            let (actor, worker) = (self.errand.actor(), self.errand.worker.name.to_owned());
            self.context.record(Change::Used { actor, worker, usage, replaces });
        }
    }

    fn take_room(&mut self) -> bool {
        self.room = self.room.saturating_sub(1);
        self.room > 0
    }

    pub fn act(&mut self, act: Act) {
        if self.take_room() {
            self.publish(act);
        }
    }

    fn tell_changes(&mut self) {
        self.has_returned = false;
        for path in self.watch.as_mut().map(Watch::look).unwrap_or_default() {
            self.publish(Act::Changed { path: path.to_string_lossy().into_owned() });
        }
    }

    fn publish(&mut self, mut act: Act) {
        act.free_text().into_iter().for_each(|words| *words = self.screened(words, Act::BRIEF));
        self.context.say(act.to_string());
        self.last_acts.drain(..self.last_acts.len().saturating_sub(LAST_ACTS - 1));
        self.last_acts.push(act.clone());
        self.context.tell(Message::Did(Box::new(Change::Did { actor: self.errand.actor(), act })));
    }

    pub fn last_acts(&self) -> &[Act] {
        &self.last_acts
    }

    pub fn transcribe(&mut self, label: &str, words: &str) {
        if !words.trim().is_empty() {
            self.transcript.push(&format!("── {label}\n{}\n", self.screened(words.trim_end(), LONGEST_ENTRY)));
        }
    }

    pub fn tick(&mut self) {
        self.report();
        if self.has_returned || self.watch.as_ref().is_some_and(Watch::is_rested) {
            self.tell_changes();
        }
        if self.saved.elapsed() > SAVE_EVERY {
            self.close();
        }
    }

    pub fn close(&mut self) {
        self.report();
        self.tell_changes();
        self.saved = Instant::now();
        if let Err(error) = self.transcript.save(&self.context.shared.repo, &self.context.mission, &self.errand.actor())
        {
            self.context.shared.notice(format!("could not keep a transcript: {error}"));
        }
    }
}
