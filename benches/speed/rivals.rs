//! The same work in other tools. Each is timed only if it is on `PATH`.

use std::time::{Duration, Instant};

use crate::measure::{cost, median, print, typed};
use crate::support::{Project, write};

pub fn is_installed(project: &Project, program: &str) -> bool {
    project.sh(&format!("command -v {program}")).status == 0
}

/// One ticket, which lands as a merge commit with no squash, hook or question.
pub fn worktrunk_cycle(number: usize, edit: &str) -> String {
    format!(
        "wt switch --create --no-cd --no-hooks w{number}; cd ../repo.w{number}; {edit}; git commit -qam Edit
         wt merge --no-squash --no-ff --no-hooks --no-remove; cd ../repo; wt remove --foreground --no-hooks w{number}"
    )
}

/// `ours` has 2,000 tickets. Backlog.md is told to leave git and other branches alone.
pub fn backlog(ours: &Project) {
    let theirs = Project::new();
    if !is_installed(&theirs, "backlog") {
        return;
    }
    theirs.ok("backlog init Speed --defaults --integration-mode none --check-branches false --include-remote false");
    for at in 1..=2000 {
        let head = format!("id: TASK-{at}\ntitle: Write file {at}\nstatus: To Do\ncreated_date: '2027-01-01'");
        theirs.write(&format!("backlog/tasks/task-{at} - Write.md"), &format!("---\n{head}\n---\n"));
    }
    for (words, their_words) in [
        ("status --all", "task list --plain"),
        ("show t5", "task 5 --plain"),
        ("comment t5 Look", "task edit 5 --comment Look"),
    ] {
        let ours = median((0..9).map(|_| typed(ours, &format!("git mission {words}"))).collect());
        let theirs = median((0..3).map(|_| typed(&theirs, &format!("backlog {their_words}"))).collect());
        let ratio = format!("{:.0}× faster", theirs.time.div_duration_f64(ours.time));
        print(&format!("{words}, 2,000 tickets"), &format!("{ours}; Backlog.md {theirs}"), &ratio, "2×");
    }
}

/// Twelve independent tickets. In both tools the agent is a script that writes a file. Bernstein merges directly and has no
/// gates. It starts two agents in ten seconds at most and fails tasks that wait too long for that, so it is given two places.
pub fn bernstein() {
    let (ours, mut theirs) = (Project::new(), Project::new());
    if !is_installed(&theirs, "bernstein") {
        return;
    }
    let each = |line: fn(usize) -> String| (0..12).map(line).collect::<String>();
    ours.worker("touch $MISSION_TICKET", "");
    ours.approve(&format!(
        "tickets:\n{}",
        each(|at| format!("  - {{ id: file-{at}, title: Write, verify: test -e file-{at} }}\n"))
    ));
    let ours = typed(&ours, "git mission run");

    let agent = r#"#!/bin/sh
touch $(printf '%s' "$*" | grep -o 'Write file-[0-9]*' | cut -d' ' -f2); git add file-*; git commit -qm Work
printf '%s\n' "$@" | grep '^bernstein task complete [0-9a-f]' | sh"#;
    ["bin/generic", "bin/generic-cli"].iter().for_each(|name| write(&theirs.outside(name), agent));
    let step = |at| {
        format!(
            "  - {{ title: Write file-{at}, role: backend, completion_signals: [{{ type: path_exists, path: file-{at} }}] }}\n"
        )
    };
    write(
        &theirs.outside("plan.yaml"),
        &format!("name: Speed\ncli: generic\nstages:\n- name: all\n  steps:\n{}", each(step)),
    );
    let settings = "cli: generic, max_agents: 2, internal_llm_provider: none, quality_gates: { enabled: false }";
    theirs.write("bernstein.yaml", &format!("{{ goal: Speed, {settings} }}"));
    theirs.write(".sdd/runtime/run_config.json", r#"{ "merge_strategy": "direct" }"#);
    theirs.variables.push(("DO_NOT_TRACK".into(), "1".into()));
    theirs.ok("echo .sdd > .gitignore; git add .; git commit -qm Ignore; git checkout -qb work");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let run = format!(
        "timeout 150 bernstein run ../plan.yaml --cli generic --model none --auto-approve --quiet --port {port} || true"
    );
    let (started, mut landed, mut took) = (Instant::now(), 0, Duration::ZERO);
    let whole = std::thread::scope(|scope| {
        let whole = scope.spawn(|| cost(theirs.command(&run)));
        while landed < 12 && !whole.is_finished() {
            std::thread::sleep(Duration::from_millis(250));
            let now = theirs.files("work").matches("file-").count();
            if now > landed {
                (landed, took) = (now, started.elapsed());
            }
        }
        theirs.sh("bernstein stop --force");
        whole.join().unwrap()
    });
    assert!(landed > 0, "Bernstein has landed nothing");
    let measured = format!("{ours}; Bernstein {took:.1?} for {landed}, {} MB", whole.peak_bytes / 1_000_000);
    let ratio = format!("{:.0}× faster", took.div_duration_f64(ours.time));
    print("12 instant tickets, until the last landing", &measured, &ratio, "2×");
}
