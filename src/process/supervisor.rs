//! Runs the commands of a plan: each under a keeper, with a deadline and bounded output.
//!
//! When the command exits, whatever it started is killed, so nothing goes on writing to a lane that
//! the runner believes to be still.

use std::fs::File;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use super::control::ask_to_stop;
use super::keeper::{self, Ended, Order};
use super::sandbox::PRIVATE_TMP;
use super::sockets::list_sockets_below;
use super::tail::{Redact, Tail};
use super::{Control, Sandbox, Variables, crash_point, kill_orphans, share, tree};
use crate::error::{Context, Error, Result};
use crate::model::{Exit, Patience, text};

pub struct Shell<'a> {
    pub script: &'a str,
    pub folder: &'a Path,
    pub env: Variables,
    /// A file, not a pipe, so input of any size may go unread.
    pub input: Option<&'a Path>,
    pub patience: Patience,
    pub sandbox: Option<Sandbox>,
    /// The lock on `folder`, which is then held for as long as anything runs there.
    pub lock: Option<&'a File>,
    /// Whether servers that it starts may go on after it has succeeded.
    pub may_linger: bool,
    /// The servers that an earlier command left running. It shares their temporary directory, and may use their sockets.
    pub servers: Option<&'a Lingering>,
    pub redact: Redact<'a>,
    pub spare: Option<&'a Spare>,
    /// Receives the last lines of its output, redacted, at intervals while it runs.
    pub on_output: Option<&'a dyn Fn(String)>,
}

/// The least time between two calls of [`Shell::on_output`], and before the first.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(400);
const REPORTED_LINE_COUNT: usize = 6;

pub struct Finished {
    pub exit: Exit,
    pub millis: u64,
    pub output: String,
    pub lingering: Option<Lingering>,
}

/// A keeper. Whatever still runs under it ends when this is dropped.
pub struct Lingering {
    process: Child,
    line: Arc<UnixStream>,
    /// Its temporary directory, once its command has ended and left servers running.
    scratch: Option<PathBuf>,
}

/// The keepers that run no command, so that neither starting nor ending one holds up a job.
#[derive(Default)]
pub struct Spare {
    /// It was started while the last command ran, and waits for the next.
    next: Mutex<Option<(Lingering, PipeReader)>>,
    /// They are removing their temporary directories.
    exiting: Mutex<Vec<Lingering>>,
}

impl Spare {
    fn take(&self) -> Option<(Lingering, PipeReader)> {
        self.next.lock().take().and_then(|(mut keeper, output)| keeper.is_running().then_some((keeper, output)))
    }

    fn reap_later(&self, keeper: Lingering) {
        let mut exiting = self.exiting.lock();
        exiting.retain_mut(Lingering::is_running);
        exiting.push(keeper);
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        self.next.get_mut().iter().for_each(|(keeper, _)| _ = keeper.line.shutdown(std::net::Shutdown::Both));
    }
}

impl Lingering {
    /// Also gives all that it will print.
    fn start(talk: Option<(PipeReader, PipeWriter)>) -> Result<(Self, PipeReader)> {
        let (output, writer) = std::io::pipe().context("could not create a pipe")?;
        let (line, far_end) = UnixStream::pair().context("could not create a socket")?;
        let (mut command, (hears, says)) = (keeper::command()?, talk.unzip());
        command.stdout(says.map_or_else(|| writer.try_clone(), Ok).context("could not share a pipe")?).stderr(writer);
        hears.as_ref().map(|pipe| share(&mut command, pipe));
        let process = command.stdin(OwnedFd::from(far_end)).spawn().context("could not start a command")?;
        Ok((Self { process, line: Arc::new(line), scratch: None }, output))
    }

    fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Returns the sockets that its servers have made in `/tmp`, which is private if they have namespaces.
    fn list_temporary_sockets(&self, has_namespaces: bool) -> Vec<PathBuf> {
        let private_directory = self.scratch.as_ref().filter(|_| has_namespaces).map(|path| path.join(PRIVATE_TMP));
        let directory = private_directory.unwrap_or_else(|| "/tmp".into());
        let sockets = list_sockets_below(Pid::from_child(&self.process));
        let sockets = sockets.iter().filter_map(|path| Some(directory.join(path.strip_prefix("/tmp").ok()?)));
        // A link could lead to any other socket.
        sockets.filter(|path| path.canonicalize().is_ok_and(|canonical| canonical == *path)).collect()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        ask_to_stop(&self.line);
        let _ = self.process.wait();
    }
}

pub fn supervise(shell: Shell<'_>, control: &Control) -> Result<Finished> {
    let mut supervised = Supervised::start(shell, control, None)?;
    control.attach(Some(supervised.keeper.line.clone()));
    while !supervised.has_ended {
        supervised.watch(&[], Duration::MAX);
    }
    control.attach(None);
    supervised.finish()
}

/// A command that is running.
pub(super) struct Supervised<'a> {
    keeper: Lingering,
    spare: Option<&'a Spare>,
    directory: PathBuf,
    control: &'a Control,
    redact: Redact<'a>,
    patience: Patience,
    output: PipeReader,
    tail: Tail,
    on_output: Option<&'a dyn Fn(String)>,
    /// When the output that has not been reported is due to be.
    output_deadline: Option<Instant>,
    started: Instant,
    waited_before: Duration,
    pulse: Pulse,
    /// Why it was made to end, if it was.
    interruption: Option<Exit>,
    pub has_ended: bool,
}

impl<'a> Supervised<'a> {
    /// `talk` is the command's standard input and output, if they are not to be the usual ones.
    pub fn start(shell: Shell<'a>, control: &'a Control, talk: Option<(PipeReader, PipeWriter)>) -> Result<Self> {
        let input = talk.as_ref().map(|(hears, _)| format!("/dev/fd/{}", hears.as_raw_fd()).into());
        let mut sandbox = shell.sandbox;
        if let (Some(sandbox), Some(servers)) = (&mut sandbox, shell.servers) {
            sandbox.has_servers = true;
            sandbox.sockets.extend(servers.list_temporary_sockets(sandbox.uses_namespaces));
        }
        let order = Order {
            script: shell.script.to_owned(),
            folder: shell.folder.into(),
            env: shell.env,
            input: input.or(shell.input.map(Into::into)),
            sandbox,
            may_linger: shell.may_linger,
            scratch: shell.servers.and_then(|servers| servers.scratch.clone()),
        };
        let order = serde_json::to_string(&order).context("could not describe a command")?;
        let (started, spare) = (Instant::now(), shell.spare.filter(|_| talk.is_none()));
        let (keeper, output) = spare.and_then(Spare::take).map_or_else(|| Lingering::start(talk), Ok)?;
        keeper::send_lock(&keeper.line, shell.lock).context("could not start a command")?;
        (&*keeper.line).write_all((order + "\n").as_bytes()).context("could not start a command")?;
        if let Some(mut slot) = spare.map(|spare| spare.next.lock()).filter(|slot| slot.is_none()) {
            *slot = Lingering::start(None).ok();
        }
        crash_point();
        Ok(Self {
            keeper,
            spare: shell.spare,
            directory: shell.folder.to_owned(),
            control,
            redact: shell.redact,
            patience: shell.patience,
            output,
            tail: Tail::new(),
            on_output: shell.on_output,
            output_deadline: None,
            started,
            waited_before: control.waited(),
            pulse: Pulse::default(),
            interruption: None,
            has_ended: false,
        })
    }

    /// Collects output and keeps the time, until one of `others` is ready or `longest` has passed. It may return sooner.
    pub fn watch(&mut self, others: &[(BorrowedFd<'_>, PollFlags)], longest: Duration) {
        let Patience { timeout, stall } = self.patience;
        let glance = (timeout.min(stall) / 8).min(Duration::from_secs(5)).min(longest);
        let until_report = self.output_deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let glance = glance.min(until_report.unwrap_or(glance));
        let own = [(self.output.as_fd(), PollFlags::IN), (self.keeper.line.as_fd(), PollFlags::IN)];
        let ready = ready(&[&own, others].concat(), glance);
        if ready[1] || ready[0] && !pump(&mut self.output, &mut self.tail) {
            self.interruption = self.interruption.or(self.control.is_cancelled().then_some(Exit::Stopped));
            self.has_ended = true;
            return;
        }
        self.report_output(ready[0]);
        let now = self.started.elapsed().saturating_sub(self.control.waited() - self.waited_before);
        if ready.contains(&true) {
            self.pulse.last_sign = now;
        }
        if self.interruption.is_none() {
            let timed_out = (now > timeout).then_some(Exit::TimedOut);
            self.interruption =
                timed_out.or_else(|| self.pulse.has_stopped(&self.keeper, now, stall).then_some(Exit::Stalled));
            self.interruption.inspect(|_| self.stop());
        }
    }

    fn report_output(&mut self, has_new_output: bool) {
        let Some(on_output) = self.on_output else { return };
        if has_new_output {
            self.output_deadline.get_or_insert_with(|| Instant::now() + OUTPUT_INTERVAL);
        }
        if self.output_deadline.take_if(|deadline| *deadline <= Instant::now()).is_some()
            && let Ok(text) = self.tail.to_text(false, self.redact)
        {
            on_output(text::last_lines(&text, REPORTED_LINE_COUNT).to_owned());
        }
    }

    pub fn stop(&self) {
        ask_to_stop(&self.keeper.line);
    }

    /// Call once it has ended.
    pub fn finish(self) -> Result<Finished> {
        let Self { mut keeper, mut output, mut tail, .. } = self;
        let millis = self.started.elapsed().as_millis() as u64;
        crash_point();
        let mut reply = String::new();
        let _ = BufReader::new(&*keeper.line).read_line(&mut reply);
        let ended: Result<Ended, String> = serde_json::from_str(&reply).unwrap_or_else(|_| {
            let _ = keeper.process.wait();
            kill_orphans(&self.directory);
            Err("its keeper was killed".into())
        });
        let Ended { status, lingers_in } =
            ended.map_err(|message| Error::new(message).within("could not run a command"))?;
        let lingers = lingers_in.is_some();
        keeper.scratch = lingers_in;
        // Something may hold the pipe open for ever, so take only what is there.
        for _ in 0..64 {
            if ready(&[(output.as_fd(), PollFlags::IN)], Duration::ZERO) != [true] || !pump(&mut output, &mut tail) {
                break;
            }
        }
        if lingers {
            std::thread::spawn(move || std::io::copy(&mut output, &mut std::io::sink()));
        }
        let exit = self.interruption.unwrap_or(Exit::Code(status));
        let output = tail.to_text(exit != Exit::Code(0), self.redact)?;
        if lingers {
            return Ok(Finished { exit, millis, output, lingering: Some(keeper) });
        }
        if let Some(spare) = self.spare {
            spare.reap_later(keeper);
        }
        Ok(Finished { exit, millis, output, lingering: None })
    }
}

/// Signs of life: output, or time on the processor. A quiet compiler is not stalled.
#[derive(Default)]
struct Pulse {
    last_sign: Duration,
    last_taken: Duration,
    processor_time: Duration,
}

impl Pulse {
    fn has_stopped(&mut self, keeper: &Lingering, now: Duration, stall: Duration) -> bool {
        if now.saturating_sub(self.last_sign.max(self.last_taken)) < stall / 4 {
            return false;
        }
        let processes = tree::descendants(Pid::from_child(&keeper.process));
        let used: Duration = processes.iter().map(|process| process.processor_time).sum();
        // An event loop that only ticks stays below a thousandth of the time.
        if processes.is_empty() || used.abs_diff(self.processor_time) > now.saturating_sub(self.last_taken) / 1000 {
            self.last_sign = now;
        }
        (self.last_taken, self.processor_time) = (now, used);
        now.saturating_sub(self.last_sign) >= stall
    }
}

fn ready(sources: &[(BorrowedFd<'_>, PollFlags)], patience: Duration) -> Vec<bool> {
    let mut sources: Vec<_> = sources.iter().map(|(source, flags)| PollFd::from_borrowed_fd(*source, *flags)).collect();
    let _ = poll(&mut sources, Timespec::try_from(patience).ok().as_ref());
    sources.iter().map(|source| !source.revents().is_empty()).collect()
}

/// False once the pipe has closed.
fn pump(output: &mut PipeReader, tail: &mut Tail) -> bool {
    let mut chunk = [0; 64 << 10];
    let length = output.read(&mut chunk).unwrap_or(0);
    tail.push(&chunk[..length]);
    length > 0
}
