//! The runner is killed at any instant, and the next one ends with the same tree.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Project, leftovers, wait_until};

/// It has a worker that is sent back once, a conflict, several steps, and commands that would show if they ran twice.
fn mission() -> Project {
    let project = Project::new();
    project.commit("shared", "start\n");
    // The worker notes each file once it is on disk. If a noted file is ever gone, its work was lost.
    project.worker(
        r#"for part in one two; do
             test ! -e $SIGNALS/$part || test -s $part || touch $SIGNALS/lost
             test -s $part || echo $part > $part; touch $SIGNALS/$part
           done
           ! grep -q 'did not land' $MISSION_PROMPT || echo mended > mended"#,
        "checks.once = 'test -z \"$(sort shared | uniq -d)\"'",
    );
    project.approve(
        "tickets:
  - { id: work, title: Work, verify: test -s mended }
  - { id: left, run: 'echo left >> shared; sort -o shared shared' }
  - { id: right, run: 'echo right >> shared; sort -o shared shared' }
  - { id: last, needs: [work, left], steps: [run: echo 1 >> last, run: cat one >> last] }",
    );
    project
}

/// The tree of the finished mission, once all that must hold of it has been looked at.
#[track_caller]
fn finish(project: &Project) -> String {
    let ran = project.mission("run").exits(0);
    assert!(!project.outside("signals/lost").exists(), "uncommitted work was lost: {ran:?}");
    let landed = project
        .ok("git log --first-parent --format='%(trailers:key=Mission-Ticket,valueonly)' mission/m | sort | xargs");
    assert_eq!(landed, "last left right work", "{ran:?}");
    assert_eq!(project.listed("changements", &["state"]), "applied applied applied applied");
    wait_until("no process is left", || leftovers(project).is_empty());
    project.assert_sound();
    project.ok("git rev-parse mission/m^{tree}")
}

/// Calls `trial` with 0, 1, 2 and so on, on several threads, until it says that it is done.
fn until_done(trial: impl Fn(u64) -> bool + Sync) -> u64 {
    let next = std::sync::atomic::AtomicU64::new(0);
    let work = || while !trial(next.fetch_add(1, std::sync::atomic::Ordering::Relaxed)) {};
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    next.into_inner()
}

#[test]
fn killed_on_either_side_of_every_write() {
    let undisturbed = finish(&mission());
    let points = until_done(|point| {
        let project = mission();
        let status = project.sh(&format!("GIT_MISSION_CRASH_AT={} exec git-mission run", point + 1)).status;
        assert!(status == -1 || status == 0, "point {point} ended with {status}");
        assert_eq!(finish(&project), undisturbed, "point {point}");
        status == 0
    });
    assert!(points > 100, "only {points} points were visited");
}

#[test]
fn killed_200_times_at_random() {
    let (project, started) = (mission(), Instant::now());
    project.mission("run").exits(0);
    let (length, undisturbed) = (started.elapsed(), finish(&project));
    let kills = std::sync::atomic::AtomicU32::new(0);
    until_done(|seed| {
        let (project, mut rng) = (mission(), fastrand::Rng::with_seed(seed));
        for _ in 0..12 {
            let runner = project.background("run");
            std::thread::sleep(Duration::from_millis(5) + length.mul_f64(rng.f64() * rng.f64()));
            // Sometimes git and the jobs die with it, as when a container is stopped.
            let others = if rng.u8(..3) == 0 { leftovers(&project) } else { Vec::new() };
            let others = others.iter().filter_map(|process| Pid::from_raw(process.split(' ').next()?.parse().ok()?));
            runner.signal("KILL");
            others.for_each(|process| _ = kill_process(process, Signal::KILL));
            match runner.finish() {
                ran if ran.status == -1 => kills.fetch_add(1, std::sync::atomic::Ordering::Relaxed),
                ran => {
                    ran.exits(0);
                    break;
                }
            };
        }
        assert_eq!(finish(&project), undisturbed, "seed {seed}");
        kills.load(std::sync::atomic::Ordering::Relaxed) >= 200
    });
}

#[test]
fn a_lane_that_git_was_killed_while_adding_is_replaced() {
    // Git locks the new worktree, writes these one by one, and unlocks it last.
    let files = ["gitdir", "lane/.git", "HEAD", "commondir"];
    for (at, harm) in (0..files.len()).flat_map(|at| [(at, "rm"), (at, ": >")]) {
        let project = Project::new();
        project.approve("tickets: { id: a, run: touch a }");
        project.mission("run").exits(0);
        project.ok(&format!(
            "cd .git/worktrees/*; lane=$(dirname \"$(cat gitdir)\"); rm -r \"$lane\"/* index
             echo initializing > locked; ln -s \"$lane\" lane; {harm} {}; rm -f {}; rm lane",
            files[at],
            files[at + 1..].join(" ")
        ));
        project.mission("retry a").exits(0);
        let ran = project.mission("run");
        assert_eq!(ran.status, 0, "{harm} {}: {ran:?}", files[at]);
    }
}
