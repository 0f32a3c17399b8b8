//! Shared runners beside one alone, and a sync with nothing new beside `git fetch`.

use crate::support::Project;
use crate::{median, print, time};

const MISSIONS: usize = 200;

pub fn runners() {
    for (seconds, tickets, target) in [(1, 24, "over 2×"), (10, 8, "over 3.5×")] {
        let took = |runners: usize| {
            let project = Project::new();
            let step = |at| {
                format!(
                    "{{ id: t{at}, run: 'sleep {seconds}; touch t{at}; echo >> $SIGNALS/steps t{at}', verify: 'true' }}"
                )
            };
            project.publish();
            project.approve(&format!("tickets: [{}]", (0..tickets).map(step).collect::<Vec<_>>().join(", ")));
            project.sync();
            let clones: Vec<_> = (0..runners).map(|at| project.runner(&format!("runner{at}"))).collect();
            let start = |clone: &Project| clone.background("run --shared --trust -j1");
            let took = time(|| {
                clones.iter().map(start).collect::<Vec<_>>().into_iter().for_each(|it| drop(it.finish().exits(0)))
            });
            assert_eq!(project.signalled("steps").lines().count(), tickets);
            took
        };
        let (one, four) = (took(1), took(4));
        let work = format!("4 shared runners, {tickets} steps of {seconds} s");
        print(
            &work,
            &format!("{four:.1?}, one runner {one:.1?}"),
            &format!("{:.2}×", one.div_duration_f64(four)),
            target,
        );
    }
}

pub fn sync() {
    let project = Project::new();
    project.publish();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok(&format!("for at in $(seq 2 {MISSIONS}); do git mission new --file ../plan.yaml --id m$at; git mission approve; git mission run; done"));
    project.sync();
    let clone = project.teammate("clone");
    let first = time(|| clone.sync());
    for refs in ["loose", "packed"] {
        let pairs: Vec<_> =
            (0..15).map(|_| (time(|| clone.ok("git fetch")), time(|| clone.sync().says("Nothing is new")))).collect();
        let (fetch, sync): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let (fetch, sync) = (median(fetch), median(sync));
        let work = format!("sync, nothing new in {MISSIONS} missions, {refs}");
        print(
            &work,
            &format!("{sync:.1?}, git fetch {fetch:.1?}"),
            &format!("{:.2}×", sync.div_duration_f64(fetch)),
            "within 2×",
        );
        clone.ok("git gc -q && git -C ../origin gc -q");
    }
    print(&format!("the first sync of {MISSIONS} missions"), &format!("{first:.1?}"), "", "none");
}
