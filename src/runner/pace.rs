//! When a shared runner looks at the mirror, and when it may push.
//!
//! A push is lost if another comes between it and the fetch before it. So runners that have met keep apart, and
//! whoever has waited longest goes first, which keeps a slow machine from losing every time.

use std::time::{Duration, Instant};

const QUICKEST: Duration = Duration::from_millis(50);
const SLOWEST: Duration = Duration::from_secs(3);

pub(super) struct Pace {
    lease: Duration,
    /// Between two pushes, whoever makes them.
    interval: Duration,
    /// When it first saw the mirror as that now is.
    changed: Instant,
    /// Since when it has had something to push.
    waiting: Option<Instant>,
    /// How long the last fetch took.
    fetch: Duration,
    /// The pushes that it has lost in a row, and of late.
    losses: (u32, f64),
    /// It leaves the mirror to the others until then.
    yields_until: Instant,
}

impl Pace {
    pub fn new(lease: Duration, interval: Duration) -> Self {
        let now = Instant::now();
        let changed = now.checked_sub(interval / 2).unwrap_or(now);
        Self { lease, interval, changed, waiting: None, fetch: Duration::ZERO, losses: (0, 0.0), yields_until: now }
    }

    pub fn fetched(&mut self, took: Duration) {
        self.fetch = took;
    }

    pub fn mirror_changed(&mut self) {
        self.changed = Instant::now();
    }

    /// How long it has had something to push.
    pub fn waited(&self) -> Duration {
        self.waiting.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn set_waiting(&mut self, is_waiting: bool) {
        self.waiting = is_waiting.then(|| self.waiting.unwrap_or_else(Instant::now));
    }

    /// No wait is so long that the lease could run out.
    fn bound(&self, wait: Duration) -> Duration {
        wait.min(self.lease / 8)
    }

    /// Until it next looks. The longer nothing has happened, the longer that is. `is_busy` if it has no room for more work.
    pub fn rest(&self, is_busy: bool) -> Duration {
        let least = if is_busy { SLOWEST / 3 } else { QUICKEST };
        self.bound((self.changed.elapsed() / 6).clamp(least, SLOWEST).max(self.interval / 4).max(2 * self.fetch))
    }

    pub fn after_an_outage_of(&self, lasted: Duration) -> Duration {
        self.bound((lasted / 4).clamp(5 * QUICKEST, 4 * SLOWEST))
    }

    /// How long until it may push, if it may not now. While another runner is `overdue`, all leave gaps for it.
    pub fn turn(&self, overdue: Option<Duration>) -> Option<Duration> {
        let patience = 1.0 + self.waited().div_duration_f64(self.interval.max(QUICKEST));
        let gap = self.bound(overdue.unwrap_or_default().min(self.interval.max(self.fetch * 20)));
        let quiet = self.interval + self.interval.mul_f64(0.5 / patience) + gap;
        quiet.checked_sub(self.changed.elapsed()).map(|left| self.bound(left))
    }

    /// `took` is the time from the fetch to the end of the push, and `rivals` how many runners it gives way to.
    pub fn pushed(&mut self, has_won: bool, took: Duration, rivals: usize) {
        let (in_a_row, of_late) = self.losses;
        self.losses = if has_won { (0, of_late / 2.0) } else { (in_a_row + 1, (of_late + 1.0) / 2.0) };
        let share = if has_won { of_late } else { fastrand::f64() / f64::from(self.losses.0) };
        self.yields_until = Instant::now() + self.bound(took.mul_f64(share * rivals as f64 / 2.0));
    }

    pub fn yielding(&self) -> Duration {
        self.yields_until.saturating_duration_since(Instant::now())
    }
}
