//! Times the built program beside its baselines, on inputs that it makes itself, and prints ratios.
//!
//! `cargo bench` runs every row; `cargo bench -- WORD` runs those whose name holds the word.

#[path = "../../tests/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

mod builds;
mod gate;
mod measure;
mod memory;
mod plans;
mod queries;
mod rivals;
mod sandbox;
mod scale;
mod schedule;
mod steering;
mod team;
mod ticket;
mod web;
mod why;

use self::measure::{median, print, time};

fn main() {
    let rows: [(&str, fn()); 16] = [
        ("ticket-500", || ticket::row(500, 3)),
        ("ticket-20000", || ticket::row(20_000, 20)),
        ("sandbox", sandbox::rows),
        ("schedule", schedule::rows),
        ("queries", queries::rows),
        ("steering", steering::rows),
        ("why", why::rows),
        ("shared", team::runners),
        ("sync", team::sync),
        ("web", web::rows),
        ("gate", gate::row),
        ("memory", memory::rows),
        ("record", scale::record),
        ("scale", scale::table),
        ("builds", builds::rows),
        ("bernstein", rivals::bernstein),
    ];
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, row) in rows {
        if words.is_empty() || words.iter().any(|word| name.contains(word.as_str())) {
            row();
        }
    }
}
