//! How soon a command from a second terminal takes effect, and what waiting costs. It reads `/proc`, so it needs Linux.

use std::time::Duration;

use crate::support::{Background, Project, wait_until};
use crate::{median, print, time};

const IDLE: Duration = Duration::from_secs(10);

pub fn rows() {
    let project = Project::new();
    project.worker("trap 'touch $SIGNALS/stopped; exit' TERM; touch $SIGNALS/started; sleep 600 & wait", "");
    let others: String = (0..39).map(|at| format!("  - {{ id: t{at}, title: Later, needs: a }}\n")).collect();
    project.approve(&format!("tickets:\n  - {{ id: a, title: Work }}\n{others}"));
    let runner = project.background("run --wait");
    project.wait_for("started");
    // From before the command starts until the worker has seen its effect.
    let effect = |command: &str, signal: &str| {
        let signal = project.outside("signals").join(signal);
        let _ = std::fs::remove_file(&signal);
        let mut typed = None;
        let took = time(|| {
            typed = Some(project.background(command));
            let typed_at = std::time::Instant::now();
            while !signal.exists() {
                assert!(typed_at.elapsed() < IDLE, "`{command}` had no effect");
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        typed.map(|typed| typed.finish().exits(0));
        std::thread::sleep(Duration::from_millis(100));
        took
    };
    let (stops, retries): (Vec<_>, Vec<_>) =
        (0..15).map(|_| (effect("stop a", "stopped"), effect("retry a", "started"))).unzip();
    for (work, times) in
        [("`stop`, until the worker has its signal", stops), ("`retry`, until the worker runs again", retries)]
    {
        let worst = format!("worst of {}: {:.0?}", times.len(), times.iter().max().unwrap());
        print(work, &worst, &format!("{:.0?}", median(times)), "100 ms");
    }
    effect("stop a", "stopped");
    wait_until("the runner waits", || project.json("status")["runs"][0]["outcome"] == "stopped");
    // Idle threads end after ten seconds, and would take their time with them.
    std::thread::sleep(IDLE + Duration::from_secs(1));
    let before = processor_time(&runner);
    std::thread::sleep(IDLE);
    let used = processor_time(&runner).saturating_sub(before);
    let share = format!("{:.2}% of a core", 100.0 * used.as_secs_f64() / IDLE.as_secs_f64());
    print("the runner and its git processes, waiting", &format!("{used:.1?} in {IDLE:?}"), &share, "1%");
}

/// Of every thread of the runner and of its children.
fn processor_time(runner: &Background) -> Duration {
    fn of(process: &str) -> Duration {
        let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().map(|entry| entry.unwrap().path());
        let of_thread = |thread: std::path::PathBuf| {
            let read = |name| std::fs::read_to_string(thread.join(name)).unwrap();
            let own = Duration::from_nanos(read("schedstat").split(' ').next().unwrap().parse().unwrap());
            own + read("children").split_whitespace().map(of).sum::<Duration>()
        };
        threads.map(of_thread).sum()
    }
    of(&runner.id().to_string())
}
