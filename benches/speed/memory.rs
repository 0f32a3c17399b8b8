//! The runner's peak memory while its workers flood it with output. It reads `/proc`, so it needs Linux.

use crate::support::{Project, until};
use crate::{print, time};

pub fn rows() {
    let commands = Project::new();
    commands.worker("yes 'a line of output' | head -c 134217728; touch $MISSION_TICKET", "");
    row("the runner, 8 workers printing 1 GiB", &commands);

    let agents = Project::new();
    let result = r#"'{"sessionUpdate":"tool_call_update","toolCallId":"'$calls'","status":"completed","content":[{"type":"content","content":{"type":"text","text":"'$text'"}}]}'"#;
    let text = r"text=$(head -c 1048576 /dev/zero | tr '\0' x)";
    let turns = format!("for _ in $(seq 128); do spend 1000; may read file; update {result}; done");
    agents.agent(&format!("{text}; {turns}; touch $MISSION_TICKET; finish"), "");
    row("the runner, 8 agents reading 1 GiB", &agents);
}

fn row(work: &str, project: &Project) {
    let ids: Vec<String> = (0..8).map(|at| format!("t{at}")).collect();
    let tickets: String = ids.iter().map(|id| format!("  - {{ id: {id}, title: Print }}\n")).collect();
    // A job cannot see the runner's process, so the last one waits while it is measured.
    let last_step = format!("touch $SIGNALS/last; {}", until("measured"));
    project.approve(&format!(
        "parallelism: 8\ntickets:\n{tickets}  - {{ id: last, needs: [{}], run: {last_step} }}",
        ids.join(", ")
    ));
    let measure = "grep VmHWM /proc/$!/status > $SIGNALS/peak; touch $SIGNALS/measured";
    let took = time(|| project.ok(&format!("git-mission run & {}; {measure}; wait $!", until("last"))));
    let kibibytes: f64 = project.signalled("peak").split_whitespace().nth(1).unwrap().parse().unwrap();
    print(work, &format!("in {took:.1?}"), &format!("{:.1} MB", kibibytes * 1.024e-3), "50 MB");
}
