//! Queries, beside `git log -1`.

use crate::measure::{median, print, typed};
use crate::support::{Project, write};
use crate::{plans, rivals};

fn row(project: &Project, words: &str, size: &str, target: u32) {
    let pair = |_| (typed(project, "git log -1").time, typed(project, &format!("git mission {words}")));
    let (git, ours): (Vec<_>, Vec<_>) = (0..41).map(pair).unzip();
    let (git, ours) = (median(git), median(ours));
    let ratio = format!("{:.1}×", ours.time.div_duration_f64(git));
    print(&format!("{words}, {size}"), &format!("{ours}; git log -1 {git:.1?}"), &ratio, &format!("within {target}×"));
}

pub fn rows() {
    let many = Project::new();
    plans::half_done(&many, 40);
    let tickets: String = (0..50).map(|at| format!("  - {{ id: t{at}, run: touch t{at} }}\n")).collect();
    write(&many.outside("plan.yaml"), &format!("title: Other\ntickets:\n{tickets}"));
    plans::more_missions(&many, 199);
    plans::pack(&many);
    row(&many, "status", "40 tickets among 200 missions", 6);
    row(&many, "list", "200 missions", 8);

    let large = Project::new();
    plans::half_done(&large, 2000);
    plans::pack(&large);
    for words in ["status --json", "show t5", "comment t5 Look"] {
        row(&large, words, "2,000 tickets", 12);
    }
    rivals::backlog(&large);
}
