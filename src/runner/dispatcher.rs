//! The one owner of a running mission's state.
//!
//! Each turn is the same: record what has happened, ask `next`, carry out its orders, and wait.
//! Jobs run on threads of their own and only ever report back.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::calls::{self, Calls, Who};
use super::courier::{Courier, Word};
use super::jobs::{self, Done, Message, Shared, StepReport};
use super::notify::Notifier;
use super::output::OutputFile;
use super::presence::{self, Presence};
use super::seat::Seat;
use super::{Ending, Options, RUNNER, Report};
use crate::branch::{self, Advance};
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::model::schedule::{Job, Limits, Order, Running, Share, next};
use crate::model::{Change, CommitId, DecisionId, DecisionKind, Event, RunId};
use crate::process::{Awake, Control};
use crate::store::{self, Record, Transaction, trust};
use crate::worker::Line;

/// How soon a hand commit, or a checkout that is no longer in the way, is noticed.
const TICK: Duration = Duration::from_secs(1);

struct Dispatcher<'a> {
    repo: &'a Arc<Repo>,
    record: &'a mut Record,
    report: &'a mut dyn FnMut(Report<'_>),
    options: Options<'a>,
    shared: Arc<Shared>,
    socket: Option<PathBuf>,
    calls: Calls,
    notifier: Notifier,
    output_file: OutputFile,
    running: Running,
    seat: Option<Seat>,
    jobs: BTreeMap<u64, (Job, Control)>,
    threads: JoinSet<(u64, Done)>,
    jobs_started: u64,
    /// What jobs have reported since the last transaction.
    unrecorded: Vec<Change>,
    ended_steps: Vec<StepReport>,
    /// Whether `run` was typed in a checkout of the mission branch, which asks for it to be moved.
    typed_on_the_branch: bool,
    held: Option<Error>,
    /// The open decisions, as of when it last said that it waits.
    waiting_for: Option<Vec<DecisionId>>,
    /// What has happened since, and is not worth disturbing a person who may be typing an answer.
    untold: Vec<Event>,
    awake: Option<Awake>,
    /// Once set, nothing new starts.
    winding_down: Option<Result<Ending>>,
}

pub(super) async fn dispatch(
    repo: &Arc<Repo>,
    record: &mut Record,
    options: Options<'_>,
    report: &mut dyn FnMut(Report<'_>),
) -> Result<Ending> {
    let id = record.mission().id().clone();
    let listen = |kind| signal(kind).context("could not listen for signals");
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let (sender, mut messages) = mpsc::unbounded_channel();
    let presence = Presence::claim(repo, &id).await?;
    let settings = (options.settings)(record.mission())?;
    let shared = Shared::new(repo, record.screen(), options.state_dir, settings, sender.clone())?;
    shared.open(record.mission())?;
    let mut dispatcher = Dispatcher {
        repo,
        notifier: Notifier::new(&shared, record.mission()),
        output_file: OutputFile::new(repo, &id),
        record,
        report,
        options,
        shared,
        socket: presence.socket.path(),
        calls: Calls::default(),
        running: Running::default(),
        seat: None,
        jobs: BTreeMap::new(),
        threads: JoinSet::new(),
        jobs_started: 0,
        unrecorded: Vec::new(),
        ended_steps: Vec::new(),
        typed_on_the_branch: repo.checkout_of(&id.branch())?.is_some_and(|checkout| checkout.is_here),
        held: None,
        waiting_for: None,
        untold: Vec::new(),
        awake: None,
        winding_down: None,
    };
    if presence.follows_a_crash {
        dispatcher.shared.kill_orphans();
    }
    dispatcher.shared.salvage(Some(&id))?;
    dispatcher.record.news()?;
    if presence.follows_a_crash {
        dispatcher.unrecorded = branch::interruptions(repo, dispatcher.record.mission())?;
    }
    if let Some(sharing) = dispatcher.options.sharing.clone() {
        // The seat's fence would take these for a late job's.
        dispatcher.record.transact(|transaction| {
            dispatcher.unrecorded.iter().for_each(|change| transaction.offer(RUNNER, change.clone()));
            Ok(())
        })?;
        dispatcher.unrecorded.clear();
        let seat = Seat::take(Courier::new(
            repo,
            sharing,
            dispatcher.record.clone(),
            dispatcher.options.manner.jobs,
            sender.clone(),
        ));
        dispatcher.running.share =
            Some(Share { runner: seat.runner.clone(), places: Default::default(), is_safe: false });
        dispatcher.seat = Some(seat);
    }
    let turns = dispatcher.seat.as_ref().map(|seat| seat.turns.clone()).unwrap_or_default();
    loop {
        if let Err(error) = dispatcher.take_turns(&mut messages, &turns) {
            dispatcher.wind_down(Err(error));
        }
        if !dispatcher.goes_on() {
            break;
        }
        let tick = tokio::time::Instant::now() + TICK;
        let mut has_news = false;
        while !has_news {
            has_news = true;
            tokio::select! {
                biased;
                Some(message) = messages.recv() => has_news = dispatcher.receive(message),
                _ = interrupt.recv() => dispatcher.interrupt(),
                _ = terminate.recv() => dispatcher.interrupt(),
                Some(joined) = dispatcher.threads.join_next() => dispatcher.collect(joined),
                stream = presence.socket.accept() => {
                    tokio::spawn(calls::take(stream, sender.clone()));
                    has_news = false;
                }
                () = tokio::time::sleep_until(tick) => {}
            }
        }
        while let Some(joined) = dispatcher.threads.try_join_next() {
            dispatcher.collect(joined);
        }
    }
    let control = Control::default();
    let mut teardown =
        tokio::task::spawn_blocking(dispatcher.shared.teardown(dispatcher.record.mission(), control.clone()));
    loop {
        tokio::select! {
            _ = &mut teardown => return dispatcher.finish(&mut messages),
            _ = interrupt.recv() => control.cancel(),
            _ = terminate.recv() => control.cancel(),
        }
    }
}

impl Dispatcher<'_> {
    fn take_turns(
        &mut self,
        messages: &mut mpsc::UnboundedReceiver<Message>,
        turns: &parking_lot::Mutex<()>,
    ) -> Result<()> {
        let _turn = turns.lock();
        loop {
            while let Ok(message) = messages.try_recv() {
                self.receive(message);
            }
            if !self.turn()? {
                return Ok(());
            }
        }
    }

    /// Whether there is more to do at once.
    fn turn(&mut self) -> Result<bool> {
        self.read_news()?;
        let limits = Limits { jobs: self.options.manner.jobs, attempts: self.shared.rules().settings.attempts };
        self.running.share.iter_mut().zip(&self.seat).for_each(|(share, seat)| share.is_safe = seat.is_safe());
        let by = self.seat.as_ref().map_or(RUNNER, |seat| seat.runner.as_str());
        let ((orders, is_trusted), events) = self.record.transact(|transaction| {
            let ended = self.ended_steps.iter().flat_map(|step| step.changes(transaction.mission()));
            for change in self.unrecorded.iter().cloned().chain(ended).collect::<Vec<_>>() {
                let change = self.seat.iter().fold(change, |change, seat| seat.fence(transaction.mission(), change));
                transaction.offer(by, change);
            }
            for question in self.calls.questions(transaction.mission()) {
                transaction.offer(by, question);
            }
            branch::catch_up(self.repo, transaction)?;
            let is_trusted = trust::lacking(self.repo, transaction.mission()).is_empty();
            if is_trusted && self.winding_down.is_none() {
                return Ok((plan(transaction, by, &self.running, limits)?, true));
            }
            let mut orders = next(transaction.mission(), &self.running, limits);
            orders.retain(|order| matches!(order, Order::Stop(_)));
            Ok((orders, is_trusted))
        })?;
        self.seat.iter().filter(|_| !events.is_empty()).for_each(Seat::nudge);
        self.unrecorded.clear();
        self.ended_steps.clear();
        self.announce(&events);
        let mut again = false;
        if !is_trusted && self.winding_down.is_none() && self.record.mission().can_run() {
            again = (self.options.vouch)(self.record.mission())?;
            if !again {
                self.wind_down(Ok(Ending::Untrusted));
            }
        }
        let was_held = self.held.take().is_some();
        for order in orders {
            match order {
                Order::Start(job) => self.start(job)?,
                Order::Stop(key) => {
                    self.running.stopped(&key);
                    self.jobs.values().filter(|(job, _)| job.key() == key).for_each(|(_, control)| control.cancel());
                    again = true;
                }
                Order::Land(runs) => again |= self.land(runs, was_held)?,
                Order::Record(_) | Order::Open(_) => unreachable!("`plan` carries these out"),
            }
        }
        let used = self.calls.reply(self.record.mission());
        again |= !used.is_empty();
        self.unrecorded.extend(used);
        Ok(again)
    }

    /// Takes in what people have done. They may have mended the settings before they answered.
    fn read_news(&mut self) -> Result<()> {
        let may_be_mended = self
            .record
            .mission()
            .open_decisions()
            .any(|decision| decision.cause.kind() == DecisionKind::FailedStep || decision.cause.shows_the_plan());
        let news = self.record.news()?;
        self.announce(&news);
        self.seat.iter().filter(|_| news.iter().any(|event| !is_a_runners(event))).for_each(Seat::nudge);
        let needs_them = |event: &Event| matches!(event.change, Change::Revised { .. } | Change::PlanApproved { .. });
        if may_be_mended && !news.is_empty() || news.iter().any(needs_them) {
            self.shared.look_again()?;
            self.shared.salvage(None)?;
            match (self.options.settings)(self.record.mission()) {
                Ok(settings) => self.shared.adopt(settings),
                Err(error) => self.shared.notice(format!("keeping the settings as they were: {error}")),
            }
        }
        Ok(())
    }

    fn announce(&mut self, events: &[Event]) {
        let can_wait = |Event { change, .. }: &Event| {
            change.is_routine()
                || matches!(change, Change::Did { .. } | Change::Commented { .. } | Change::Chatted { .. })
        };
        if self.waiting_for.is_some() && events.iter().all(can_wait) {
            self.untold.extend_from_slice(events);
        } else if !events.is_empty() {
            self.stop_waiting();
            (self.report)(Report::Recorded(events, self.record.mission()));
            self.notifier.update(self.record.mission(), events.iter().any(is_a_runners));
        }
    }

    fn stop_waiting(&mut self) {
        if self.waiting_for.take().is_some() {
            (self.report)(Report::Resumed);
            (self.report)(Report::Recorded(&std::mem::take(&mut self.untold), self.record.mission()));
        }
    }

    /// False once there is nothing to do and nobody to wait for.
    fn goes_on(&mut self) -> bool {
        if !self.jobs.keys().all(|job| self.calls.is_asking(*job)) {
            self.stop_waiting();
            if self.options.manner.keep_awake {
                self.awake.get_or_insert_with(Awake::keep);
            }
            return true;
        }
        self.awake = None;
        let mission = self.record.mission();
        let has_more = self.winding_down.is_none() && !mission.is_over() && !mission.is_ready();
        // Another runner's work may yet give this one something to do.
        if self.seat.is_some() && has_more && self.held.is_none() && mission.can_run() {
            self.stop_waiting();
            return true;
        }
        let waits = || has_more && self.options.manner.wait.is_some_and(|wait| wait.load(Ordering::Relaxed));
        let agenda = Some(mission.open_decisions().map(|decision| decision.id.clone()).collect());
        if waits() && self.waiting_for != agenda {
            self.waiting_for = agenda;
            (self.report)(Report::Waiting(mission));
        }
        // A step that still asks goes on from its saved work once it has its answer.
        self.jobs.values().filter(|_| !waits()).for_each(|(_, control)| control.cancel());
        self.unrecorded.extend(self.calls.reply(mission));
        waits() || !self.jobs.is_empty()
    }

    fn finish(mut self, messages: &mut mpsc::UnboundedReceiver<Message>) -> Result<Ending> {
        let mut ending = self.winding_down.unwrap_or(Ok(self.held.map_or(Ending::Idle, Ending::Held)));
        if let Some(seat) = self.seat {
            let left =
                seat.leave(!matches!(ending, Ok(Ending::Interrupted) | Err(_))).and_then(|()| self.record.news());
            ending = ending.and_then(|ending| {
                left.map(|news| (self.report)(Report::Recorded(&news, self.record.mission()))).map(|()| ending)
            });
        }
        let mission = self.record.mission();
        if let Some(end) = &mission.head.end {
            ending = branch::runs::archive(self.repo, mission).and(ending);
            if let Some(report) = end.report.as_ref().filter(|_| end.fatal) {
                self.notifier.send(mission, &format!("The mission has failed: {}.", report.summary), None);
            }
        }
        if let Err(error) = &ending {
            let message = self.shared.screen.redact(&error.message)?;
            let _ = store::replace_file(&presence::error_path(self.repo, mission.id()), message.as_bytes());
            self.notifier.send(mission, &format!("The runner has stopped: {message}"), None);
        }
        self.notifier.finish();
        while let Ok(message) = messages.try_recv() {
            if let Message::Notice(text) = message {
                (self.report)(Report::Notice(&text));
            }
        }
        ending
    }

    fn start(&mut self, job: Job) -> Result<()> {
        self.jobs_started += 1;
        let (number, control) = (self.jobs_started, Control::default());
        let mission = self.record.mission();
        self.running.started(mission, &job);
        let line = match (&job, &self.socket) {
            (Job::Step(_) | Job::Draft(_) | Job::Review, socket) => {
                let role = if matches!(job, Job::Review) { Who::Reviewer } else { Who::Lead };
                let (who, rules) = (job.run().cloned().map_or(role, Who::Run), self.shared.rules());
                let worker = rules.settings.spender(mission, &who.actor());
                let token = self.calls.admit(number, who, worker, &control, mission);
                socket.clone().map(|socket| Line { socket, token })
            }
            _ => None,
        };
        let work = jobs::prepare(&self.shared, mission, job.clone(), number, control.clone(), line)?;
        self.threads.spawn_blocking(move || (number, work()));
        self.jobs.insert(number, (job, control));
        Ok(())
    }

    /// Whether the branch moved, by our hand or another's.
    fn land(&mut self, runs: Vec<(RunId, CommitId)>, was_held: bool) -> Result<bool> {
        let mission = self.record.mission();
        let Some((name, to)) = runs.last().and_then(|(id, to)| Some((&mission.runs.get(id)?.repo, to))) else {
            return Ok(false);
        };
        let (repo, from) = (self.repo.of(mission, name)?, mission.tip(name).expect("a run's repository has a tip"));
        let advance = branch::advance(&repo, mission.id(), from, to, self.typed_on_the_branch && name.is_home())?;
        let has_moved = !matches!(advance, Advance::Held(_));
        match advance {
            Advance::Moved => {
                self.unrecorded.extend(runs.into_iter().map(|(run, commit)| Change::Landed { run, commit }))
            }
            Advance::Raced => branch::ensure_exists(self.repo, mission)?,
            Advance::Held(reason) => {
                if !was_held {
                    (self.report)(Report::Notice(&format!("landings are held: {reason}")));
                    self.notifier.send(mission, &format!("Landings are held: {reason}"), None);
                }
                self.held = Some(reason);
            }
        }
        Ok(has_moved)
    }

    fn collect(&mut self, joined: Result<(u64, Done), tokio::task::JoinError>) {
        let (number, done) = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let (job, control) = self.jobs.remove(&number).expect("every thread is a listed job");
        (self.report)(Report::Finished { job: number });
        self.output_file.clear_output(number);
        self.calls.dismiss(number);
        self.running.ended(&job);
        match done {
            Done::Step(report) => self.ended_steps.push(*report),
            Done::Role(change) => self.unrecorded.extend(change.map(|change| *change)),
            _ if control.is_cancelled() => {}
            Done::Rest => {}
            Done::Merge(run, result) => self.running.merged(&run, result),
            Done::Check(run, evidence, objection) => self.running.checked(&run, evidence, objection),
            Done::CheckBase(repo, failure) => {
                self.running.finish_base_check(&repo, failure.is_some());
                self.unrecorded.extend(failure.map(|change| *change));
            }
            Done::Validate(tried) => self.running.validated(&tried.0, tried.1),
        }
    }

    /// Whether it calls for a turn. Most do not, so a talkative job costs the record nothing.
    fn receive(&mut self, message: Message) -> bool {
        match message {
            Message::Working { job, subject, activity } => {
                if self.jobs.contains_key(&job) {
                    (self.report)(Report::Working { job, subject: &subject, activity: &activity });
                    self.output_file.clear_output(job);
                }
                return false;
            }
            Message::Output(job, output) => {
                if self.jobs.contains_key(&job) {
                    (self.report)(Report::Output { job, tail: &output.tail });
                    self.output_file.set_output(job, output);
                }
                return false;
            }
            Message::Notice(text) => {
                (self.report)(Report::Notice(&text));
                return false;
            }
            Message::Record(change) => self.unrecorded.push(*change),
            // The next turn takes it along, a tick from now at the latest.
            Message::Did(change) => {
                self.unrecorded.push(*change);
                return false;
            }
            Message::Plea(job, plea) => self.calls.plead(job, plea, &self.shared.screen),
            Message::Call(call, caller) => {
                self.unrecorded.extend(self.calls.receive(call, caller, &self.shared.screen))
            }
            Message::Courier(Word::Synced(places)) => {
                self.running.share.iter_mut().for_each(|it| it.places.clone_from(&places))
            }
            Message::Courier(Word::Expelled) => {
                (self.report)(Report::Notice(
                    "this runner's lease ran out; its work is kept, and others have taken over",
                ));
                self.wind_down(Ok(Ending::Expelled));
                self.jobs.values().for_each(|(_, control)| control.cancel());
            }
            Message::Courier(Word::GaveUp(error)) => self.wind_down(Err(error)),
            Message::Wake => {}
        }
        true
    }

    fn interrupt(&mut self) {
        self.wind_down(Ok(Ending::Interrupted));
        self.jobs.values().for_each(|(_, control)| control.cancel());
    }

    fn wind_down(&mut self, ending: Result<Ending>) {
        if self.winding_down.is_some() {
            return;
        }
        if !self.jobs.is_empty() {
            (self.report)(Report::Notice(&match &ending {
                Ok(_) => "stopping, and saving the work so far".to_owned(),
                Err(error) => format!("letting running jobs finish, then stopping: {error}"),
            }));
        }
        self.winding_down = Some(ending);
    }
}

fn is_a_runners(event: &Event) -> bool {
    event.signature.by.starts_with(RUNNER) && !event.signature.by.contains(' ')
}

/// Asks `next` until it has nothing more to record, and gives the orders that are left.
fn plan(transaction: &mut Transaction<'_>, by: &str, running: &Running, limits: Limits) -> Result<Vec<Order>> {
    loop {
        let orders = next(transaction.mission(), running, limits);
        let mission = transaction.mission();
        let to_record = |order: &Order| match order {
            Order::Record(change) => Some(change.clone()),
            Order::Open(ticket) => mission.opening(ticket, fastrand::u64(..)),
            _ => None,
        };
        let changes: Vec<Change> = orders.iter().filter_map(to_record).collect();
        if changes.is_empty() {
            let announce = |order: &Order| match order {
                Order::Start(job) => job.announcement(transaction.mission()),
                _ => None,
            };
            for change in orders.iter().filter_map(announce).collect::<Vec<_>>() {
                transaction.apply(by, change)?;
            }
            return Ok(orders);
        }
        for change in changes {
            transaction.apply(by, change)?;
        }
    }
}
