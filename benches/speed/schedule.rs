//! A whole mission of steps and checks that sleep, beside the best schedule for its graph.

use std::time::Duration;

use crate::measure::{print, typed};
use crate::support::Project;

const CAP: usize = 8;

/// Times are in tenths of a second.
struct Ticket {
    needs: Vec<usize>,
    step: u64,
    check: u64,
}

type Shape = fn(usize, &mut fastrand::Rng) -> Vec<usize>;

pub fn rows() {
    let shapes: [(&str, usize, Shape); 5] = [
        ("wide", 8, |_, _| Vec::new()),
        ("wide", 32, |_, _| Vec::new()),
        ("chain", 5, |at, _| at.checked_sub(1).into_iter().collect()),
        ("diamond", 10, |at, _| if at == 9 { (1..9).collect() } else { (0..at.min(1)).collect() }),
        ("random", 24, |at, random| (0..at).filter(|_| random.u8(..12) == 0).collect()),
    ];
    for (name, count, shape) in shapes {
        let mut random = fastrand::Rng::with_seed(count as u64);
        let ticket =
            |at| Ticket { needs: shape(at, &mut random), step: random.u64(10..=20), check: random.u64(10..=20) };
        let tickets: Vec<Ticket> = (0..count).map(ticket).collect();
        let project = Project::new();
        project.approve(&plan(&tickets));
        let ours = typed(&project, "git mission run");
        let best = Duration::from_millis(100 * lower_bound(&tickets));
        let is_wide = tickets.iter().all(|ticket| ticket.needs.is_empty());
        let blind =
            if is_wide { format!(", or {:.1?} in the plan's order", in_order(&tickets)) } else { String::new() };
        print(
            &format!("a mission of {count} tickets, {name}"),
            &format!("{ours}; at least {best:.1?}{blind}"),
            &format!("{:.1}% longer", (ours.time.as_secs_f64() / best.as_secs_f64() - 1.0) * 100.0),
            "10%",
        );
    }
}

/// A check sleeps only for its own ticket's run, so that the final validation adds no sleep of its own.
fn plan(tickets: &[Ticket]) -> String {
    let seconds = |tenths: u64| format!("{}.{}", tenths / 10, tenths % 10);
    let line = |(at, ticket): (usize, &Ticket)| {
        let needs: Vec<String> = ticket.needs.iter().map(|need| format!("t{need}")).collect();
        let (needs, step, check) = (needs.join(", "), seconds(ticket.step), seconds(ticket.check));
        let verify = format!(
            "test $(ls t* | wc -l) = {} -a -e $SIGNALS/t{at} || sleep {check}; touch $SIGNALS/t{at}",
            tickets.len()
        );
        format!("  - {{ id: t{at}, needs: [{needs}], run: sleep {step}; touch t{at}, verify: '{verify}' }}\n")
    };
    format!("parallelism: {CAP}\ntickets:\n{}", tickets.iter().enumerate().map(line).collect::<String>())
}

/// No schedule is shorter than the longest path, or than all the steps spread over the
/// places with one of the shortest checks after the last step in each.
fn lower_bound(tickets: &[Ticket]) -> u64 {
    let mut ends: Vec<u64> = Vec::new();
    for ticket in tickets {
        ends.push(ticket.needs.iter().map(|&need| ends[need]).max().unwrap_or(0) + ticket.step + ticket.check);
    }
    let steps: u64 = tickets.iter().map(|ticket| ticket.step).sum();
    let mut checks: Vec<u64> = tickets.iter().map(|ticket| ticket.check).collect();
    checks.sort();
    let spread = |places: usize| (steps + checks.iter().take(places).sum::<u64>()).div_ceil(places as u64);
    ends.into_iter().chain((1..=CAP).map(spread).min()).max().unwrap_or(0)
}

/// What independent tickets take with no overhead at all, if nobody knows their durations ahead.
fn in_order(tickets: &[Ticket]) -> Duration {
    let mut places = [0; CAP];
    let end = |ticket: &Ticket| {
        let free = places.iter_mut().min().expect("there are places");
        *free += ticket.step;
        *free + ticket.check
    };
    Duration::from_millis(100 * tickets.iter().map(end).max().unwrap_or(0))
}
