//! What one more ticket costs, beside the same cycle typed in plain git.

use crate::measure::{median, print, time, typed};
use crate::rivals;
use crate::support::{Project, write};

/// Enough to use every lane, since a runner looks each over once.
const FEW: usize = 16;
const MORE: usize = 20;
const ROUNDS: usize = 7;

fn file(number: usize) -> String {
    format!("src/d{}/e{}/f{number}.txt", number / 500, number / 25 % 20)
}

pub fn row(files: usize, target: u32) {
    let project = Project::new();
    for number in 0..files {
        write(&project.path(&file(number)), &format!("line of file {number}\n").repeat(40));
    }
    project.ok("git add . && git commit -qm Files && git gc -q");

    let cycles = std::cell::Cell::new(0);
    let cycle = |script: fn(usize, &str) -> String| {
        let number = cycles.replace(cycles.get() + 1);
        time(|| project.ok(&script(number, &format!("echo more >> {}", file(number)))))
    };
    let worktrunk =
        rivals::is_installed(&project, "wt").then(|| median((0..5).map(|_| cycle(rivals::worktrunk_cycle)).collect()));

    for strategy in ["sequential", "adaptive"] {
        let mission = |tickets: usize| {
            let ticket = |at| format!("  - {{ id: t{at}, run: echo more >> {}, verify: 'true' }}\n", file(at * 19));
            let tickets: String = (0..tickets).map(ticket).collect();
            write(&project.outside("plan.yaml"), &format!("title: Speed\nstrategy: {strategy}\ntickets:\n{tickets}"));
            project.ok("git mission new --file ../plan.yaml; git mission approve");
            typed(&project, "git mission run")
        };
        // The first mission makes the lanes. Then the difference between two leaves out what each pays once.
        let peak = mission(FEW + MORE).peak_bytes / 1_000_000;
        let round = |_| (cycle(plain_cycle), mission(FEW + MORE).time.saturating_sub(mission(FEW).time) / MORE as u32);
        let (plain, ours): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
        let (plain, ours) = (median(plain), median(ours));
        let rival = worktrunk.map(|it| format!(", Worktrunk {it:.1?}")).unwrap_or_default();
        print(
            &format!("one more ticket, {files} files, {strategy}"),
            &format!("{ours:.1?}, {peak} MB; git {plain:.1?}{rival}"),
            &format!("{:.1}× faster", plain.div_duration_f64(ours)),
            &format!("{target}×"),
        );
    }
}

fn plain_cycle(number: usize, edit: &str) -> String {
    format!(
        "git worktree add -q -b t{number} ../tree; (cd ../tree; {edit}; git add -A; git commit -qm Edit)
         git merge -q --no-ff --no-edit t{number}; git worktree remove ../tree"
    )
}
