//! Questions on a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{Project, wait_until};

/// A script on a terminal of its own. Dropping it hangs up on the script, as closing a window does.
pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn start(project: &Project, script: &str) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        rustix::io::fcntl_setfd(&keyboard, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let line = rustix::fs::open(ptsname(&keyboard, Vec::new()).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
        let mut command = project.command(script);
        command.stdin(line.try_clone().unwrap()).stdout(line.try_clone().unwrap()).stderr(line);
        let take_the_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(std::io::stdin())?)
        };
        // SAFETY: these are system calls, which are safe between fork and exec.
        let child =
            unsafe { command.pre_exec(take_the_terminal) }.env("TERM", "xterm").env("NO_COLOR", "1").spawn().unwrap();
        let screen = Arc::new(Mutex::new(Vec::new()));
        let (mut output, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend_from_slice(&chunk[..length]);
            }
        });
        Self { child, keyboard, screen }
    }

    /// Looks only at what has appeared since the words that were last waited for.
    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        wait_until(&format!("the terminal shows {words:?}"), || {
            let mut screen = self.screen.lock().unwrap();
            let found = screen.windows(words.len()).position(|window| window == words.as_bytes());
            found.inspect(|at| drop(screen.drain(..at + words.len()))).is_some()
        });
    }

    #[track_caller]
    pub fn answer(&self, question: &str, line: &str) {
        self.wait_for(question);
        self.wait_for(if question.ends_with(']') { " " } else { "> " });
        writeln!(&self.keyboard, "{line}").unwrap();
    }

    pub fn finish(mut self) -> i32 {
        wait_until("the script ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            let group = rustix::process::Pid::from_child(&self.child);
            rustix::process::kill_process_group(group, rustix::process::Signal::HUP).unwrap();
            self.child.wait().unwrap();
        }
    }
}

#[test]
fn run_asks_at_each_decision_and_goes_on_at_once() {
    let project = Project::new();
    project.worker("echo x >> $SIGNALS/starts; git mission worker ask Which > answer", "");
    project.propose("tickets: [{ id: a, title: A }, { id: b, needs: a, run: 'false' }]").exits(0);
    let terminal = Terminal::start(&project, "git mission run");
    terminal.answer("Approve the plan", "approve");
    terminal.answer("It is working on", "skip the second one");
    terminal.answer("Ticket b failed", "skpi");
    terminal.answer("did you mean `skip`?", "skip");
    assert_eq!(terminal.finish(), 0);
    assert_eq!(
        (project.ok("git show mission/m:answer"), project.signalled("starts")),
        ("skip the second one".into(), "x".into())
    );
}

#[test]
fn a_question_can_be_put_off_or_answered_from_elsewhere() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: 'false' }");
    let terminal = Terminal::start(&project, "git mission run");
    terminal.answer("Ticket a failed", "");
    assert_eq!(terminal.finish(), 3);
    let terminal = Terminal::start(&project, "git mission run");
    terminal.wait_for("Enter alone");
    project.mission("skip a").exits(0);
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn cancelling_at_the_prompt_ends_the_mission() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: 'false' }");
    let terminal = Terminal::start(&project, "git mission run");
    for sure in ["", "yes"] {
        terminal.answer("Ticket a failed", "cancel");
        terminal.answer("for good? [y/N]", sure);
    }
    assert_eq!((terminal.finish(), project.state()), (1, "cancelled".into()));
}

#[test]
fn delete_asks_first() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    for (answer, status, left) in [("", 1, 1), ("y", 0, 0)] {
        let terminal = Terminal::start(&project, "git mission delete");
        terminal.answer("Delete it? [y/N]", answer);
        assert_eq!((terminal.finish(), project.json("list").as_array().unwrap().len()), (status, left));
    }
}
