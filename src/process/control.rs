//! The dispatcher's hold on one job: to stop it, or to stop its clock while it waits for a person.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

#[derive(Debug, Clone, Default)]
pub struct Control(Arc<(Mutex<State>, Condvar)>);

#[derive(Debug, Default)]
struct State {
    cancelled: bool,
    /// The line to the keeper of the command that the job is running.
    keeper: Option<Arc<UnixStream>>,
    waiting_since: Option<Instant>,
    waited: Duration,
}

pub(super) fn ask_to_stop(mut keeper: &UnixStream) {
    let _ = keeper.write_all(b"stop\n");
}

impl Control {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock()
    }

    pub fn cancel(&self) {
        let mut state = self.state();
        if !std::mem::replace(&mut state.cancelled, true) {
            state.keeper.as_deref().map(ask_to_stop);
            self.0.1.notify_all();
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.state().cancelled
    }

    /// Returns early if the job is cancelled.
    pub fn sleep(&self, duration: Duration) {
        self.0.1.wait_while_for(&mut self.state(), |state| !state.cancelled, duration);
    }

    /// While a job waits for a person, it neither times out nor counts as stalled.
    pub fn set_waiting(&self, waiting: bool) {
        let mut state = self.state();
        state.waited = state.waited();
        state.waiting_since = waiting.then(Instant::now);
    }

    pub(super) fn waited(&self) -> Duration {
        self.state().waited()
    }

    pub(super) fn attach(&self, keeper: Option<Arc<UnixStream>>) {
        let mut state = self.state();
        keeper.as_deref().filter(|_| state.cancelled).map(ask_to_stop);
        state.keeper = keeper;
    }
}

impl State {
    fn waited(&self) -> Duration {
        self.waited + self.waiting_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
