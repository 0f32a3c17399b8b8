//! `graph`: a row for each ticket, after all that it needs, and a rail from it down to the last that needs it.

use crate::actions::queries::TicketView;
use crate::cli::page::{Page, Tone, widest};
use crate::model::{Graph, text};

/// Past this many side by side, nobody could follow them, so needs are named instead.
const MOST_RAILS: usize = 16;

/// What is drawn to the left and to the right of each ticket's sign, in the graph's order.
fn rails(graph: &Graph) -> Option<Vec<(String, String)>> {
    let mut last_needed_by = vec![None; graph.needs.len()];
    graph.order.iter().for_each(|&at| graph.needs[at].iter().for_each(|&need| last_needed_by[need] = Some(at)));
    let (mut rails, mut rows) = ([None::<usize>; MOST_RAILS], Vec::new());
    for &at in &graph.order {
        let is_needed = |rail: &Option<usize>| rail.is_some_and(|it| graph.needs[at].contains(&it));
        let ends = |rail: &Option<usize>| rail.is_some_and(|it| last_needed_by[it] == Some(at));
        let own = rails.iter().position(ends).or_else(|| rails.iter().position(Option::is_none))?;
        let first = rails.iter().position(is_needed).map_or(own, |it| it.min(own));
        let last = rails.iter().rposition(is_needed).map_or(own, |it| it.max(own));
        let cell = |column: usize| {
            let (rail, side) = (&rails[column], usize::from(column > first) + usize::from(column == last));
            match (is_needed(rail), ends(rail)) {
                (true, true) => ['╰', '┴', '╯'][side],
                (true, false) => ['├', '┼', '┤'][side],
                _ if rail.is_some() => '│',
                _ if (first..last).contains(&column) => '─',
                _ => ' ',
            }
        };
        let gap = |column: usize| if (first..last).contains(&column) { '─' } else { ' ' };
        let left: String = (0..own).flat_map(|column| [cell(column), gap(column)]).collect();
        let right: String = (own + 1..MOST_RAILS).flat_map(|column| [gap(column - 1), cell(column)]).collect();
        rows.push((left, right.trim_end().to_owned()));
        rails.iter_mut().filter(|rail| ends(rail)).for_each(|rail| *rail = None);
        rails[own] = last_needed_by[at].map(|_| at);
    }
    Some(rows)
}

pub fn draw(page: &mut Page, graph: &Graph, tickets: &[TicketView<'_>]) {
    if tickets.is_empty() {
        page.line(Tone::Plain, "It has no tickets yet.");
    }
    let rows = rails(graph);
    let drawn = widest(rows.iter().flatten().map(|(left, right)| format!("{left}{right}")));
    let (ids, states) = (widest(tickets.iter().map(|it| it.id)), widest(tickets.iter().map(|it| it.state)));
    for (row, ticket) in graph.order.iter().map(|&at| &tickets[at]).enumerate() {
        let (left, right) = rows.as_ref().map_or(("", ""), |rows| (&rows[row].0, &rows[row].1));
        let (tone, sign) = super::ticket_sign(ticket.state);
        page.put(Tone::Quiet, left).put(tone, sign).cell(Tone::Quiet, right, drawn - left.chars().count());
        page.cell(Tone::Plain, ticket.id, ids).cell(tone, ticket.state, states).plain(super::title(&ticket.title));
        if rows.is_none() && !ticket.needs.is_empty() {
            page.put(Tone::Quiet, format!("  needs {}", text::list(ticket.needs, "and")));
        }
        page.end();
    }
}
