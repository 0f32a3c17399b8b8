//! The dispatcher's end of sharing a mission: its name among the runners, and the courier's thread.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::courier::{Courier, Renewal};
use crate::error::Result;
use crate::model::{Change, Mission, RunnerId};

pub(super) struct Seat {
    pub runner: RunnerId,
    /// Held while the dispatcher acts on what the record says.
    pub turns: Arc<Mutex<()>>,
    renewed: Renewal,
    lease: Duration,
    signal: Sender<()>,
    thread: JoinHandle<Courier>,
}

impl Seat {
    pub fn take(courier: Courier) -> Self {
        let ((runner, turns, renewed, lease), (signal, signals)) = (courier.identity(), channel());
        Self { runner, turns, renewed, lease, signal, thread: std::thread::spawn(move || courier.work(&signals)) }
    }

    /// Whether its lease is fresh enough that what it checks and lands now will count.
    pub fn is_safe(&self) -> bool {
        self.renewed.lock().is_some_and(|at| at.elapsed() < self.lease / 2)
    }

    /// There is something to push.
    pub fn nudge(&self) {
        let _ = self.signal.send(());
    }

    /// What a job reports once the lease has gone is kept, and counts for nothing.
    pub fn fence(&self, mission: &Mission, change: Change) -> Change {
        if change.is_an_account() || mission.head.leases.contains_key(&self.runner) {
            change
        } else {
            change.set_aside()
        }
    }

    pub fn leave(self, is_patient: bool) -> Result<()> {
        drop(self.signal);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).leave(is_patient)
    }
}
