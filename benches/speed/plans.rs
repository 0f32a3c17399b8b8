//! The mission that queries are timed on.

use crate::support::Project;

/// Makes mission `m`. Half of its tickets land, one fails, and the rest hang from that one as a tree.
pub fn half_done(project: &Project, tickets: usize) {
    let half = tickets / 2;
    let ticket = |at: usize| {
        let run = if at == half { "exit 1".to_owned() } else { format!("mkdir -p d{0}; echo > d{0}/t{at}", at / 40) };
        let needs = if at > half { format!("t{}", half + (at - half - 1) / 3) } else { String::new() };
        format!("  - {{ id: t{at}, title: Write file {at}, needs: [{needs}], run: {run}, verify: 'true' }}\n")
    };
    project.approve(&format!("tickets:\n{}", (0..tickets).map(ticket).collect::<String>()));
    project.mission("run").exits(3);
}

/// More missions with the last plan, each approved.
pub fn more_missions(project: &Project, count: usize) {
    project.ok(&format!(
        "for at in $(seq {count}); do git mission new --file ../plan.yaml --id m$at; git mission approve; done; git mission switch m"
    ));
}

/// As git would have by now, in a repository that allows it.
pub fn pack(project: &Project) {
    project.ok("git -c gc.auto=6700 -c gc.autoDetach=false gc --auto --quiet");
}
