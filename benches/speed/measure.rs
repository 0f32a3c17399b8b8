//! Timing a program, and printing a row.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::Project;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub time: Duration,
    /// Of its largest process.
    pub peak_bytes: u64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1?}, {} MB", self.time, self.peak_bytes / 1_000_000)
    }
}

/// It must succeed, or stop for a person.
#[expect(clippy::zombie_processes, reason = "`wait4` reaps it, and also gives its peak memory")]
pub fn cost(mut command: Command) -> Cost {
    let started = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // SAFETY: `rusage` is plain numbers, and both pointers are to our own variables.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert!([0, 3 << 8].contains(&status), "{:?} failed", command.get_args());
    Cost { time: started.elapsed(), peak_bytes: usage.ru_maxrss as u64 * 1024 }
}

/// With no shell, whose start would flatter every ratio.
pub fn typed(project: &Project, line: &str) -> Cost {
    let words: Vec<_> = line.split(' ').collect();
    cost(project.program(words[0], &words[1..]))
}

pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

pub fn median<T: Ord + Copy>(mut all: Vec<T>) -> T {
    all.sort();
    all[all.len() / 2]
}

pub fn print(work: &str, measured: &str, result: &str, target: &str) {
    println!("{work:<48} {measured:<50} {result:<16} target: {target}");
}
