//! What the sandbox adds to one command: its home, its git directory, its rules and its namespaces.

use std::time::Duration;

use crate::support::{Namespaces, Project};
use crate::{median, print, time};

const COMMAND_COUNTS: [u32; 2] = [10, 90];

/// Returns the time of one more trivial check, in a repository of 500 files.
fn time_command(namespaces: Namespaces, settings: &str) -> Duration {
    let [few, many] = COMMAND_COUNTS.map(|count| {
        median(Vec::from_iter((0..5).map(|_| {
            // In `/tmp`, each allowed path would need a mount of its own.
            let mut project = Project::init_in("/var/tmp".as_ref(), "");
            project.namespaces = namespaces;
            project.ok("touch $(seq 500); git add .; git commit -qm Files");
            project.settings(settings);
            let commands = Vec::from_iter((0..count).map(|index| format!("true {index}")));
            project.approve(&format!("tickets: {{ id: a, run: touch a, verify: [{}] }}", commands.join(", ")));
            time(|| project.ok("git mission run"))
        })))
    });
    many.saturating_sub(few) / (COMMAND_COUNTS[1] - COMMAND_COUNTS[0])
}

pub fn rows() {
    let baseline = time_command(Namespaces::Default, "sandbox.enabled = false");
    for (name, namespaces) in [("with", Namespaces::Unprivileged), ("without", Namespaces::Forbidden)] {
        let added = time_command(namespaces, "").saturating_sub(baseline);
        print(
            &format!("the sandbox, {name} namespaces"),
            &format!("none {baseline:.1?}"),
            &format!("adds {added:.1?}"),
            "5 ms",
        );
    }
}
