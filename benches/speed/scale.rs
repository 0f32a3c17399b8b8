//! Everything that a person calls, at several sizes, with no cache and with a warm one.

use std::time::Duration;

use serde_json::json;

use crate::measure::{Cost, median, print, time, typed};
use crate::plans;
use crate::support::Project;
use crate::web::Site;

const QUERIES: [&str; 19] = [
    "status",
    "status --json",
    "list",
    "show t1",
    "log -n 20",
    "log",
    "log t1",
    "graph",
    "plan",
    "pack",
    "cost",
    "decisions",
    "review",
    "findings",
    "artifacts",
    "report",
    "diff --stat",
    "why d0/t1:1 --rev mission/m",
    "doctor",
];
/// In this order, they leave the mission as they found it.
const WRITES: [&str; 12] = [
    "comment t1 Look",
    "pause",
    "resume",
    "revert t1",
    "reapply t1",
    "update",
    "retry",
    "run",
    "plan --file ../plan.yaml",
    "new --file ../plan.yaml --id n",
    "delete n --yes",
    "switch m",
];
const PAGES: [&str; 8] =
    ["overview", "plan", "ticket&id=t1", "changes", "review", "history", "history&search=t77", "chat"];
const TOOLS: [&str; 4] = ["list_missions", "mission_status", "mission_plan", "mission_log"];

fn sized(tickets: usize) -> Project {
    let project = Project::new();
    plans::half_done(&project, tickets);
    project
}

/// Each of an agent's tool calls is two events.
fn talkative() -> Project {
    let project = Project::new();
    let work = "for _ in $(seq 400); do spend 100; may read file; done; mkdir -p d0; echo > d0/$MISSION_TICKET; finish";
    project.agent(work, "");
    let tickets: String = (0..63).map(|at| format!("  - {{ id: t{at}, title: Work }}\n")).collect();
    project.approve(&format!("tickets:\n{tickets}  - {{ id: last, run: exit 1 }}"));
    project.mission("run").exits(3);
    assert!(project.ok("git mission log --all | wc -l").parse::<usize>().unwrap() >= 50_000);
    project
}

/// For each call, what it costs cold and then warm.
fn column(project: &Project) -> Vec<(String, [Cost; 2])> {
    plans::pack(project);
    let forget = || _ = std::fs::remove_dir_all(project.path(".git/git-mission/cache"));
    let command = |words: &str| typed(project, &format!("git mission {words}"));
    let twice = |name: String, call: &dyn Fn() -> Cost| {
        forget();
        let cold = call();
        (name, [cold, median((0..if cold.time.as_millis() > 300 { 1 } else { 5 }).map(|_| call()).collect())])
    };
    let only = |time: Duration| Cost { time, peak_bytes: 0 };
    let mut rows = Vec::from(QUERIES.map(|words| twice(words.into(), &|| command(words))));
    for page in PAGES.map(|page| format!("mission=m&page={page}")).into_iter().chain(["page=decisions".into()]) {
        let site = Site::open(project);
        rows.push(twice(format!("web {page}"), &|| only(time(|| site.get(&format!("page?{page}"), "")))));
    }
    for name in TOOLS {
        let call = || assert_ne!(project.mcp("tools/call", json!({ "name": name, "arguments": {} }))["isError"], true);
        rows.push(twice(format!("mcp {name}"), &|| only(time(call))));
    }
    let cold = WRITES.map(|words| (forget(), command(words)).1);
    rows.extend(WRITES.into_iter().zip(cold).map(|(words, cold)| (words.into(), [cold, command(words)])));
    project.publish();
    rows.push(("sync: the first, then another".into(), [command("sync -m m"), command("sync -m m")]));
    rows
}

pub fn table() {
    let many = || {
        let project = sized(10);
        plans::more_missions(&project, 999);
        project
    };
    let columns = [sized(10), sized(200), sized(2000), many(), talkative()].map(|project| column(&project));
    let line = |name: &str, cells: [String; 5]| println!("{name:<42}{}", cells.map(|it| format!("{it:>20}")).concat());
    line(
        "ms cold / ms warm / peak MB",
        ["10 tickets", "200", "2,000", "1,000 missions", "50,000 events"].map(String::from),
    );
    for (at, (name, _)) in columns[0].iter().enumerate() {
        let cell = |column: &Vec<(String, [Cost; 2])>| {
            let [cold, warm] = column[at].1;
            let peak = Some(cold.peak_bytes.max(warm.peak_bytes) / 1_000_000).filter(|it| *it > 0);
            format!(
                "{} / {} / {}",
                cold.time.as_millis(),
                warm.time.as_millis(),
                peak.map_or("-".into(), |it| it.to_string())
            )
        };
        line(name, columns.each_ref().map(cell));
    }
}

/// What 1,000 tickets leave behind, where git may pack as it usually does.
pub fn record() {
    let project = Project::new();
    project.ok("git config gc.auto 6700; git config maintenance.auto true");
    let ticket = |at| {
        format!(
            "  - {{ id: t{at}, title: Write file {at}, run: mkdir -p d{0}; echo > d{0}/t{at}, verify: 'true' }}\n",
            at / 40
        )
    };
    project.approve(&format!("tickets:\n{}", (0..1000).map(ticket).collect::<String>()));
    let ran = typed(&project, "git mission run");
    crate::support::wait_until("git has packed", || crate::support::leftovers(&project).is_empty());
    let loose = project.ok("git count-objects | cut -d' ' -f1");
    let size = || {
        let bytes = project.ok("git rev-list --objects --disk-usage refs/missions/m/state").parse::<f64>().unwrap();
        format!("{:.1} MB", bytes / 1e6)
    };
    print("the record of 1,000 tickets, as run", &format!("{ran}; {loose} objects are loose"), &size(), "none");
    project.ok("git gc -q");
    print("the same after git gc", "", &size(), "10 MB");
}
