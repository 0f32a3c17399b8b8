//! A shared runner's way to the others. It syncs on a thread of its own, and claims work as it pushes.
//!
//! A claim is a commit on top of the mirror's record, which this clone takes up only once the push has gone through. So
//! the mirror decides every race, and the dispatcher just does what its record says is its own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::jobs::Message;
use super::pace::Pace;
use crate::branch::sync::{Exchange, Extras, Sent, Shelves};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::schedule::claims;
use crate::model::{Change, CommitId, Mission, RunnerId};
use crate::store::{Record, Transaction, trust};

/// How long the mirror may be out of reach before the runner gives up. What it has done stays in its clone.
const OUTAGE: Duration = Duration::from_secs(600);
/// How often a lease is renewed within its length.
const RENEWALS: u32 = 4;
/// How long an outage may be once it has been told to stop.
const HASTE: Duration = Duration::from_secs(3);

/// When a runner last renewed its lease, if it has one.
pub(super) type Renewal = Arc<Mutex<Option<Instant>>>;

pub struct Sharing {
    pub exchange: Exchange,
    pub lease: Duration,
    /// Between two pushes, whoever makes them.
    pub interval: Duration,
}

pub(super) enum Word {
    /// The record has changed, and these places in the queue are on the mirror.
    Synced(HashSet<u64>),
    Expelled,
    GaveUp(Error),
}

pub(super) struct Courier {
    repo: Arc<Repo>,
    sharing: Arc<Sharing>,
    record: Record,
    runner: RunnerId,
    jobs: Option<usize>,
    messages: UnboundedSender<Message>,
    /// The dispatcher holds it from deciding to land until that is recorded, so a lease cannot be lost in between.
    turns: Arc<Mutex<()>>,
    pace: Pace,
    /// The mirror's record.
    mirrored: Option<CommitId>,
    /// Each other runner's last renewal, and when that was first seen.
    watched: HashMap<RunnerId, (Timestamp, Instant)>,
    renewed: Renewal,
    is_expelled: bool,
    outage: Option<Instant>,
    /// In a row.
    failures: u32,
    said: HashSet<String>,
}

enum Round {
    /// Nothing is left to push.
    Settled,
    /// It goes on after this long.
    Again(Duration),
}

impl Courier {
    pub fn new(
        repo: &Arc<Repo>,
        sharing: Arc<Sharing>,
        record: Record,
        jobs: Option<usize>,
        messages: UnboundedSender<Message>,
    ) -> Self {
        Self {
            repo: repo.clone(),
            pace: Pace::new(sharing.lease, sharing.interval),
            mirrored: Some(record.commit().clone()),
            sharing,
            record,
            runner: RunnerId::mint(fastrand::u64(..)),
            jobs,
            messages,
            turns: Arc::default(),
            watched: HashMap::new(),
            renewed: Renewal::default(),
            is_expelled: false,
            outage: None,
            failures: 0,
            said: HashSet::new(),
        }
    }

    pub fn identity(&self) -> (RunnerId, Arc<Mutex<()>>, Renewal, Duration) {
        (self.runner.clone(), self.turns.clone(), self.renewed.clone(), self.sharing.lease)
    }

    /// Works until the dispatcher hangs up. Each signal says that it has written something.
    pub fn work(mut self, signals: &Receiver<()>) -> Self {
        loop {
            let (rest, is_urgent) = match self.attempt(false) {
                Ok(Round::Settled) => (self.rest(), true),
                Ok(Round::Again(rest)) => (rest, self.sharing.interval.is_zero() && self.outage.is_none()),
                Err(error) => {
                    self.tell(Message::Courier(Word::GaveUp(error)));
                    return self;
                }
            };
            let until = Instant::now() + rest;
            loop {
                match signals.recv_timeout(until.saturating_duration_since(Instant::now())) {
                    Err(RecvTimeoutError::Disconnected) => return self,
                    Ok(()) if !is_urgent => {}
                    _ => break,
                }
            }
            std::thread::sleep(self.pace.yielding());
            signals.try_iter().for_each(drop);
        }
    }

    /// Pushes what is left, and gives up its lease. `is_patient` if it may sit out an outage.
    pub fn leave(mut self, is_patient: bool) -> Result<()> {
        while let Round::Again(rest) = self.attempt(true)? {
            if !is_patient && self.outage.is_some_and(|since| since.elapsed() > HASTE) {
                return Err(Error::new("the mirror cannot be reached, so the last work is only in this clone")
                    .command("git mission sync"));
            }
            std::thread::sleep(rest.max(self.pace.yielding()));
        }
        Ok(())
    }

    fn tell(&self, message: Message) {
        let _ = self.messages.send(message);
    }

    fn rest(&self) -> Duration {
        let mission = self.record.mission();
        let own = mission.runs.values().filter(|run| run.is_working() && mission.holder(run) == Some(&self.runner));
        let is_full =
            own.count() >= mission.revision.plan().cap(self.jobs) && mission.integrator() != Some(&self.runner);
        self.pace.rest(is_full)
    }

    fn attempt(&mut self, is_leaving: bool) -> Result<Round> {
        match self.round(is_leaving) {
            Ok(round) => {
                self.outage = None;
                if std::mem::take(&mut self.failures) > 1 {
                    self.tell(Message::Notice("the mirror is back".into()));
                }
                Ok(round)
            }
            Err(error) => {
                // Whoever else could not reach it has not been idle.
                self.watched.clear();
                // Once is no outage: git's fetch trips over a lane that git is just making.
                self.failures += 1;
                if self.failures == 2 {
                    self.tell(Message::Notice(format!("{error}\nwork goes on, and is pushed when that is over")));
                }
                let lasted = self.outage.get_or_insert_with(Instant::now).elapsed();
                if lasted > OUTAGE { Err(error) } else { Ok(Round::Again(self.pace.after_an_outage_of(lasted))) }
            }
        }
    }

    fn take(&mut self, is_fetched: bool) -> Result<Shelves> {
        let (exchange, id) = (&self.sharing.exchange, self.record.mission().id().clone());
        let started = Instant::now();
        let mut all =
            if is_fetched { exchange.home.shelves(Some(&id)) } else { exchange.home.fetch(Some(&id), false) }?;
        if !is_fetched {
            self.pace.fetched(started.elapsed());
        }
        let mut shelves = exchange.shelves(all.remove(&id).unwrap_or_default());
        exchange.visit(self.record.mission(), &mut shelves)?;
        let turn = self.turns.lock();
        exchange.take(&mut self.record, &mut shelves)?;
        drop(turn);
        if self.mirrored.as_ref() != shelves.home().state() {
            self.mirrored = shelves.home().state().cloned();
            self.pace.mirror_changed();
            let there = self
                .mirrored
                .as_ref()
                .filter(|it| *it != self.record.commit())
                .map(|it| self.record.at(it))
                .transpose()?;
            let places = there.as_ref().unwrap_or(&self.record).mission().runs.values().filter_map(|run| run.queued);
            self.tell(Message::Courier(Word::Synced(places.collect())));
        }
        let has_a_lease = self.record.mission().head.leases.contains_key(&self.runner);
        if !has_a_lease && self.renewed.lock().take().is_some() {
            self.is_expelled = true;
            self.tell(Message::Courier(Word::Expelled));
        } else if has_a_lease {
            self.renewed.lock().get_or_insert_with(Instant::now);
        }
        Ok(shelves)
    }

    fn round(&mut self, is_leaving: bool) -> Result<Round> {
        let (started, shelves) = (Instant::now(), self.take(false)?);
        let expired = self.expired();
        let unpushed = self.record.events_since(shelves.home().state())?;
        let has_news = shelves.home().state() != Some(self.record.commit());
        let waited = self.pace.waited();
        // An agent's every step is history, and can wait for a push that matters.
        let is_due = has_news
            && (is_leaving || waited > self.sharing.lease / 20 || !unpushed.iter().all(|it| it.change.is_an_account()));
        let next = self.record.extended(None, |transaction| self.claim(transaction, &expired, is_leaving, is_due))?;
        let has_a_claim = next.commit() != self.record.commit();
        let integrates = self.record.mission().integrator() == Some(&self.runner);
        self.pace.set_waiting(has_news || has_a_claim);
        match self.pace.turn(self.overdue(integrates)) {
            _ if !has_news && !has_a_claim => return Ok(Round::Settled),
            _ if !is_due && !has_a_claim => return Ok(Round::Again(self.rest())),
            Some(left) => return Ok(Round::Again(left)),
            None => {}
        }
        let exchange = &self.sharing.exchange;
        let parcel = exchange.parcel(&next, &shelves, Extras::default())?;
        // All wait for the integrator's landings, and its rounds are the longest, so it does not back off.
        let rivals = if integrates { 0 } else { next.mission().head.leases.len().max(2) };
        let sent = exchange.send(&[&parcel])?;
        self.pace.pushed(matches!(sent, Sent::Done(_)), started.elapsed(), rivals);
        let notes = match sent {
            Sent::Raced(error) if waited > OUTAGE => return Err(error),
            Sent::Refused(error) => return Err(error),
            Sent::Raced(_) => return Ok(Round::Again(Duration::ZERO)),
            Sent::Done(notes) => notes,
        };
        for note in
            notes.into_iter().chain(parcel.notes).filter(|note| self.said.insert(note.clone())).collect::<Vec<_>>()
        {
            self.tell(Message::Notice(note));
        }
        self.pace.set_waiting(false);
        *self.renewed.lock() = next.mission().head.leases.contains_key(&self.runner).then(Instant::now);
        self.tell(Message::Wake);
        self.take(true).map(|_| Round::Settled)
    }

    /// How many renewals it has missed.
    fn missed(&self) -> u32 {
        self.renewed.lock().map_or(0, |at| self.renewals_in(at.elapsed()))
    }

    fn renewals_in(&self, time: Duration) -> u32 {
        time.div_duration_f64(self.sharing.lease / RENEWALS) as u32
    }

    /// How long the quietest of the others has been trying to renew its lease, if this runner should give way to it.
    /// That one may be dead, so nobody gives way with half of their own lease gone, nor the integrator with a quarter.
    fn overdue(&self, integrates: bool) -> Option<Duration> {
        let quiet = self.watched.values().map(|(_, seen)| seen.elapsed()).max()?;
        let can_wait = self.missed() < if integrates { 1 } else { RENEWALS / 2 };
        (can_wait && self.renewals_in(quiet) > self.missed()).then(|| quiet - self.sharing.lease / RENEWALS)
    }

    /// The runners whose leases it has seen stand still for their whole length.
    fn expired(&mut self) -> Vec<RunnerId> {
        let others = self.record.mission().head.leases.iter().filter(|(runner, _)| **runner != self.runner);
        let earlier = std::mem::take(&mut self.watched);
        let mut expired = Vec::new();
        for (runner, lease) in others {
            let seen = earlier
                .get(runner)
                .filter(|(renewed, _)| *renewed == lease.renewed)
                .map_or_else(Instant::now, |it| it.1);
            self.watched.insert(runner.clone(), (lease.renewed, seen));
            expired.extend((seen.elapsed() > lease.length()).then(|| runner.clone()));
        }
        expired
    }

    /// `is_pushing` if there is a push anyway, which may as well renew the lease.
    fn claim(
        &self,
        transaction: &mut Transaction<'_>,
        expired: &[RunnerId],
        is_leaving: bool,
        is_pushing: bool,
    ) -> Result<()> {
        let (runner, by) = (&self.runner, self.runner.as_str());
        expired.iter().try_for_each(|runner| transaction.apply(by, Change::Expired { runner: runner.clone() }))?;
        let is_free = !is_leaving && !self.is_expelled && trust::lacking(&self.repo, transaction.mission()).is_empty();
        let (tickets, mut runs) =
            if is_free { claims(transaction.mission(), runner, self.jobs) } else { Default::default() };
        for ticket in tickets {
            let Some(start) = transaction.mission().opening(&ticket, fastrand::u64(..)) else { continue };
            runs.extend(start.run().cloned());
            transaction.apply(by, start)?;
        }
        let mission: &Mission = transaction.mission();
        let was_integrator = mission.integrator() == Some(runner);
        let integrates = was_integrator || is_free && mission.integrator().is_none() && mission.can_run();
        let holds = integrates
            || !runs.is_empty()
            || mission.runs.values().any(|run| run.is_working() && mission.holder(run) == Some(runner));
        let is_stale = self.missed() > 0;
        let change = match mission.head.leases.contains_key(runner) {
            true if is_leaving || !holds && is_stale => Change::Left { runner: runner.clone() },
            has_a_lease
                if !runs.is_empty() || integrates != was_integrator || has_a_lease && (is_stale || is_pushing) =>
            {
                Change::Claimed {
                    runner: runner.clone(),
                    millis: self.sharing.lease.as_millis() as u64,
                    runs,
                    integrates,
                }
            }
            _ => return Ok(()),
        };
        transaction.apply(by, change)
    }
}
