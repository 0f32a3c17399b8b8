use super::{Limits, Order, Running, next};
use crate::model::{Change, Mission, fixture};

/// The tickets that would start, once `landed` have landed and while `under_way` are working.
fn opens(plan: &str, jobs: Option<usize>, landed: &[&str], under_way: &[&str]) -> String {
    let mut mission = Mission::approved(plan);
    for ticket in landed {
        let run = mission.start(ticket).unwrap();
        mission.give(Change::StepPassed { run: run.clone() }).unwrap();
        mission.prove(&run, &[]).unwrap();
        mission.give(Change::Landed { commit: fixture::commit(run.as_str()), run }).unwrap();
    }
    under_way.iter().for_each(|ticket| _ = mission.start(ticket).unwrap());
    let opened = |order| match order {
        Order::Open(ticket) => Some(ticket.to_string()),
        _ => None,
    };
    next(&mission, &Running::default(), Limits { jobs, attempts: 3 }).into_iter().filter_map(opened).collect()
}

fn plan(strategy: &str) -> String {
    format!(
        "strategy: {strategy}\nparallelism: 2\ntickets:
  - {{ id: a, run: x, paths: src/** }}
  - {{ id: b, run: x, paths: docs/** }}
  - {{ id: c, run: x, paths: src/api.rs }}
  - {{ id: d, run: x, needs: c }}"
    )
}

#[test]
fn each_strategy_starts_its_own_choice_of_the_ready_tickets() {
    for (strategy, first) in
        [("sequential", "a"), ("parallel-lite", "ab"), ("parallel-first", "abc"), ("wave", "ab"), ("adaptive", "cb")]
    {
        assert_eq!(opens(&plan(strategy), None, &[], &[]), first, "{strategy}");
    }
}

#[test]
fn a_wave_ends_before_the_next_begins() {
    assert_eq!(opens(&plan("wave"), None, &["b", "c"], &["a"]), "");
    assert_eq!(opens(&plan("parallel-lite"), None, &["b", "c"], &["a"]), "d");
    assert_eq!(opens(&plan("wave"), None, &["a", "b", "c"], &[]), "d");
}

#[test]
fn jobs_overrides_the_cap_but_not_sequential() {
    assert_eq!(opens(&plan("parallel-lite"), Some(3), &[], &[]), "abc");
    assert_eq!(opens(&plan("parallel-first"), Some(1), &[], &[]), "a");
    assert_eq!(opens(&plan("sequential"), Some(3), &[], &[]), "a");
}

#[test]
fn an_estimate_lengthens_a_path() {
    let plan = "parallelism: 1\ntickets:
  - { id: a, run: x, estimate: { tokens: 1 } }
  - { id: b, run: x, estimate: { tokens: 1 }, needs: a }
  - { id: c, run: x, estimate: { tokens: 9 } }";
    assert_eq!(opens(plan, None, &[], &[]), "c");
}
