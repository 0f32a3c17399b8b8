//! `why`, beside `git blame` on the same line.

use super::support::Project;
use super::{median, print, time};

const TICKETS: usize = 200;

pub fn rows() {
    for method in ["merge", "squash"] {
        let project = Project::new();
        let tickets: Vec<_> =
            (1..=TICKETS).map(|at| format!("{{ id: t{at}, run: echo {at} >> file, verify: 'true' }}")).collect();
        project.complete(&format!("strategy: sequential\ntickets: [{}]", tickets.join(", ")));
        project.ok(&format!("git mission approve && git mission ship --{method}"));
        let run = |script: &str| median((0..15).map(|_| time(|| project.ok(script))).collect());
        let (blame, why) = (run("git blame -L20,20 file"), run("git mission why file:20"));
        let work = format!("why, {TICKETS} tickets after a {method}");
        print(
            &work,
            &format!("{why:.1?}, git blame {blame:.1?}"),
            &format!("{:.1?} over twice", why.saturating_sub(2 * blame)),
            "20 ms",
        );
    }
}
