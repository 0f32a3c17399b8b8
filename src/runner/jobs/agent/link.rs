//! One process of an agent. Whatever the job waits for, the agent is heard meanwhile.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::oneshot::{Receiver, error::TryRecvError};

use super::journal::Journal;
use crate::error::{Error, Result};
use crate::process::{Control, Finished, Heard, Session};
use crate::worker::agent::{COMPACT_AT, Event, Fault, Gate, Protocol, Wire};

/// How soon a stop is noticed.
const GLANCE: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_secs(1);
/// How long it has to end a turn that was halted: if it is to go on afterwards, and if it is being stopped.
const TO_HALT: Duration = Duration::from_secs(60);
const TO_STOP: Duration = Duration::from_secs(2);
const MOST_GATES: usize = 64;

/// Why a process is of no more use.
pub(super) enum Cut {
    Stopped,
    Died,
    Fault(Fault),
    /// With a note for the conversation that takes over.
    HandOver(String),
    /// One of the runner's own.
    Error(Error),
}

impl From<Error> for Cut {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) struct Link<'a, 'j> {
    session: Session<'a>,
    protocol: Box<dyn Protocol>,
    control: &'a Control,
    /// A trial has none.
    journal: Option<&'a mut Journal<'j>>,
    is_ready: bool,
    is_in_a_turn: bool,
    /// How the last turn ended, until that is taken.
    ending: Option<Result<(), Fault>>,
    gates: VecDeque<Gate>,
    pub is_full: bool,
    last_tick: Instant,
}

impl<'a, 'j> Link<'a, 'j> {
    pub fn new(
        session: Session<'a>,
        protocol: Box<dyn Protocol>,
        control: &'a Control,
        journal: Option<&'a mut Journal<'j>>,
    ) -> Self {
        Self {
            session,
            protocol,
            control,
            journal,
            is_ready: false,
            is_in_a_turn: false,
            ending: None,
            gates: VecDeque::new(),
            is_full: false,
            last_tick: Instant::now(),
        }
    }

    pub fn journal(&mut self) -> &mut Journal<'j> {
        self.journal.as_mut().expect("a trial takes no turn")
    }

    pub fn start(&mut self) -> Result<(), Cut> {
        self.with(|protocol, wire| protocol.greet(wire));
        self.until(|link| link.is_ready || link.ending.is_some())?;
        self.ending.take().map_or(Ok(()), |ending| ending.map_err(Cut::Fault))
    }

    pub fn prompt(&mut self, text: &str) {
        self.journal().prompted(text);
        (self.is_in_a_turn, self.ending) = (true, None);
        self.with(|protocol, wire| protocol.prompt(text, wire));
    }

    /// False if it cannot.
    pub fn compact(&mut self) -> bool {
        self.is_in_a_turn = self.with(|protocol, wire| protocol.compact(wire));
        self.is_in_a_turn
    }

    /// The next gate that it waits at, or `None` once the turn has ended well.
    pub fn next_gate(&mut self) -> Result<Option<Gate>, Cut> {
        self.until(|link| link.ending.is_some() || !link.gates.is_empty())?;
        match self.ending.take() {
            Some(ending) => ending.map(|()| None).map_err(Cut::Fault),
            None => Ok(self.gates.front().cloned()),
        }
    }

    /// Lets it through the gate that `next_gate` gave.
    pub fn allow(&mut self) {
        match self.gates.pop_front().and_then(|gate| gate.replies) {
            Some((on, _)) => self.session.send(&on),
            None => self.protocol.let_on(),
        }
    }

    /// Ends the turn, and refuses every call until it has ended.
    pub fn halt(&mut self) -> Result<(), Cut> {
        self.halt_within(TO_HALT, true)?;
        match self.ending.take() {
            Some(Ok(()) | Err(Fault::Passing(_))) => Ok(()),
            Some(Err(fault)) => Err(Cut::Fault(fault)),
            None => Err(Cut::Fault(Fault::Passing("it did not end its turn when it was asked to".into()))),
        }
    }

    fn halt_within(&mut self, patience: Duration, may_be_stopped: bool) -> Result<(), Cut> {
        let (started, is_at_a_gate) = (Instant::now(), self.gates.iter().any(|gate| gate.replies.is_some()));
        if self.is_in_a_turn {
            self.with(|protocol, wire| protocol.halt(is_at_a_gate, wire));
        }
        while self.is_in_a_turn && started.elapsed() < patience {
            self.gates.drain(..).filter_map(|gate| gate.replies).for_each(|(_, off)| self.session.send(&off));
            self.listen(GLANCE)?;
            if may_be_stopped {
                self.go_on()?;
            }
        }
        Ok(())
    }

    /// Waits for the dispatcher's answer. If the job is stopped meanwhile, one that is on its way still counts.
    pub fn answer<T>(&mut self, mut answer: Receiver<T>, is_worth_a_wait: bool) -> Result<T, Cut> {
        let (started, mut stopped) = (Instant::now(), None);
        loop {
            match answer.try_recv() {
                Ok(answer) => return Ok(answer),
                Err(TryRecvError::Closed) => return Err(Cut::Stopped),
                Err(TryRecvError::Empty) => {}
            }
            if self.control.is_cancelled()
                && (!is_worth_a_wait || stopped.get_or_insert_with(Instant::now).elapsed() > TO_STOP)
            {
                return Err(Cut::Stopped);
            }
            let patience = (started.elapsed() / 4).clamp(Duration::from_millis(1), GLANCE);
            match self.listen(patience) {
                // It may leave as soon as its turn is over.
                Err(_) if !self.is_in_a_turn => std::thread::sleep(patience),
                heard => heard?,
            }
        }
    }

    pub fn go_on(&self) -> Result<(), Cut> {
        if self.control.is_cancelled() { Err(Cut::Stopped) } else { Ok(()) }
    }

    /// An agent that is stopped first gets to end its turn, since some report a model call only then.
    pub fn finish(mut self, outcome: &Result<(), Cut>) -> Result<Finished> {
        if matches!(outcome, Err(Cut::Stopped)) {
            let _ = self.halt_within(TO_STOP, false);
        }
        self.with(|protocol, wire| protocol.tick(true, wire));
        self.session.finish()
    }

    fn until(&mut self, holds: impl Fn(&Self) -> bool) -> Result<(), Cut> {
        while !holds(self) {
            self.go_on()?;
            self.listen(GLANCE)?;
        }
        Ok(())
    }

    fn listen(&mut self, patience: Duration) -> Result<(), Cut> {
        match self.session.hear(patience) {
            Heard::End => return Err(Cut::Died),
            Heard::Nothing => {}
            Heard::Line(line) => match (serde_json::from_slice(&line), &mut self.journal) {
                (Ok(message), _) => self.with(|protocol, wire| protocol.hear(message, wire)),
                (Err(_), Some(journal)) => journal.transcribe("not understood", &String::from_utf8_lossy(&line)),
                (Err(_), None) => {}
            },
        }
        self.with(|protocol, wire| protocol.glance(wire));
        if self.last_tick.elapsed() > TICK {
            self.with(|protocol, wire| protocol.tick(false, wire));
            self.journal.iter_mut().for_each(|journal| journal.tick());
            self.last_tick = Instant::now();
        }
        match self.gates.len() > MOST_GATES {
            true => Err(Cut::Fault(Fault::Other(format!("it asks for more than {MOST_GATES} tool calls at once")))),
            false => Ok(()),
        }
    }

    fn with<T>(&mut self, step: impl FnOnce(&mut dyn Protocol, &mut Wire) -> T) -> T {
        let mut wire = Wire::default();
        let result = step(&mut *self.protocol, &mut wire);
        wire.messages.iter().for_each(|message| self.session.send(message));
        for event in wire.events {
            self.journal.iter_mut().for_each(|journal| journal.hear(&event));
            match event {
                Event::Ready { .. } => self.is_ready = true,
                // One that it does not wait at says no more than the one before it.
                Event::Gate(Gate { replies: None, .. }) if !self.gates.is_empty() => {}
                Event::Gate(gate) if self.is_in_a_turn => self.gates.push_back(gate),
                Event::Gate(gate) => gate.replies.iter().for_each(|(_, off)| self.session.send(off)),
                Event::Context { used, size } => {
                    self.is_full |= size > 0 && used.saturating_mul(100) / size >= COMPACT_AT
                }
                Event::Compacted => self.is_full = false,
                Event::Ended(ending) if self.is_in_a_turn || !self.is_ready && ending.is_err() => {
                    (self.ending, self.is_in_a_turn) = (Some(ending), false);
                    self.gates.clear();
                }
                _ => {}
            }
        }
        result
    }
}
