//! What the runner adds to each of an agent's tool calls: the ledger, the history and the palette.

use crate::support::Project;
use crate::{median, print, time};

pub fn row() {
    let mission = |calls: u32| {
        let project = Project::new();
        project.agent(
            &format!("for _ in $(seq {calls}); do spend 1000; may execute 'cargo test'; done; touch a; finish"),
            "",
        );
        project.approve("tickets: { id: a, title: Work }");
        time(|| project.ok("git mission run"))
    };
    let each = median((0..3).map(|_| mission(420).saturating_sub(mission(20)) / 400).collect());
    print("one more tool call", "checked and recorded", &format!("{each:.1?}"), "none");
}
