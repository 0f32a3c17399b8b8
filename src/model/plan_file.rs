//! Reads a plan file, and finds everything that is wrong with it in one pass.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::document::{self, Findings, Syntax};
use super::graph::{Fault, Graph};
use super::{Plan, Requirements, Step, Ticket, text};
use crate::error::Result;

impl Plan {
    /// `name` is what messages call the file.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        document::read(Syntax::Yaml, "plan", name, bytes, |plan: &Plan, findings| {
            check_shape(plan, findings);
            check_criteria(&plan.requirements, findings);
            check_tickets(plan, findings);
        })
    }
}

pub(super) fn check_criteria(requirements: &Requirements, findings: &mut Findings) {
    let mut ids = HashSet::new();
    for (at, criterion) in requirements.criteria.iter().enumerate().filter(|(_, criterion)| !ids.insert(&criterion.id))
    {
        let message = format!("criterion `{}` is defined twice", criterion.id);
        findings.add(&format!("requirements/criteria/{at}/id"), message, "give each criterion its own id");
    }
}

pub(super) fn check_tickets(plan: &Plan, findings: &mut Findings) {
    check_graph(plan, findings);
    let criteria: IndexSet<&String> = plan.requirements.criteria.iter().map(|criterion| &criterion.id).collect();
    for (at, ticket) in plan.tickets.iter().enumerate() {
        check_ticket(ticket, &format!("tickets/{at}"), findings);
        for (index, id) in ticket.covers.iter().enumerate().filter(|(_, id)| !criteria.contains(id)) {
            let message = format!("there is no criterion `{id}`");
            findings.add(&format!("tickets/{at}/covers/{index}"), message, text::suggest(id, &criteria));
        }
    }
}

fn check_shape(plan: &Plan, findings: &mut Findings) {
    if plan.tickets.is_empty() && plan.steps.is_empty() && plan.goal.is_empty() && !findings.has("tickets") {
        findings.add_unless_pruned(
            "",
            "`tickets` is missing".into(),
            "add `tickets`, or `steps` for a single workflow, or a `goal` for the lead to plan",
        );
    }
    if !plan.tickets.is_empty() && !plan.steps.is_empty() {
        findings.add("steps", "the plan has both `tickets` and `steps`", "move the steps into a ticket");
    }
    check_steps(&plan.steps, "steps", findings);
    for name in plan.parameters.keys() {
        let is_variable = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name.starts_with(|c: char| !c.is_ascii_digit());
        if !is_variable
            || name.starts_with("MISSION_")
            || ["PATH", "HOME", "PWD", "TMPDIR", "IFS"].contains(&name.as_str())
        {
            let help =
                "it becomes an environment variable: use letters, digits and `_`, and a name that nothing else needs";
            findings.add(&format!("parameters/{name}"), format!("`{name}` cannot name a parameter"), help);
        }
    }
}

fn check_steps(steps: &[Step], path: &str, findings: &mut Findings) {
    if !steps.is_empty() && steps.iter().all(|step| matches!(step, Step::Gate(_))) {
        findings.add(path, "no step does any work", "add an `agent` or a `run` step");
    }
}

fn check_graph(plan: &Plan, findings: &mut Findings) {
    let tickets = &plan.tickets;
    for fault in Graph::new(tickets).err().into_iter().flatten().take(document::MOST_PROBLEMS) {
        match fault {
            Fault::Duplicate { ticket } => {
                let message = format!("ticket `{}` is defined twice", tickets[ticket].id);
                findings.add(&format!("tickets/{ticket}/id"), message, "give each ticket its own id");
            }
            Fault::Missing { ticket, need } => {
                let (id, missing) = (&tickets[ticket].id, &tickets[ticket].needs[need]);
                let others = tickets.iter().map(|other| &other.id).filter(|other| *other != id);
                let message = format!("`{id}` needs `{missing}`, but there is no such ticket");
                findings.add(
                    &format!("tickets/{ticket}/needs/{need}"),
                    message,
                    text::suggest(missing.as_str(), others),
                );
            }
            Fault::Cycle(circle) => {
                let (first, last) = (circle[0], circle[circle.len() - 1]);
                let need = tickets[last].needs.iter().position(|id| *id == tickets[first].id).unwrap_or(0);
                let ids: Vec<_> = circle.iter().chain([&first]).map(|&at| tickets[at].id.as_str()).collect();
                let message = format!("circular needs: {}", text::headline(&ids.join(" → ")));
                findings.add(
                    &format!("tickets/{last}/needs/{need}"),
                    message,
                    "none of these could ever start; remove one need",
                );
            }
        }
    }
}

fn check_ticket(ticket: &Ticket, path: &str, findings: &mut Findings) {
    let id = &ticket.id;
    if ticket.title.is_empty() && ticket.description.is_empty() && ticket.run.is_none() && ticket.steps.is_empty() {
        let message = format!("ticket `{id}` does not say what to do");
        findings.add_unless_pruned(path, message, "give it a `title`, a `description`, a `run` command or `steps`");
    }
    if ticket.run.is_some() && !ticket.steps.is_empty() {
        let message = format!("ticket `{id}` has both `run` and `steps`");
        findings.add(&format!("{path}/run"), message, "move the command into `steps`, as `- run: …`");
    }
    check_steps(&ticket.steps, &format!("{path}/steps"), findings);
    findings.check_globs(&format!("{path}/paths"), &ticket.paths);
    findings.check_globs(&format!("{path}/for_each"), &ticket.for_each);
    for (at, _) in ticket.verify.iter().enumerate().filter(|(_, command)| command.starts_with('-')) {
        let help = "YAML reads `[ … ]` as a list; put the whole command in quotes";
        findings.add(&format!("{path}/verify/{at}"), "a command cannot start with `-`", help);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each problem as its line, the text that it points at, and its message.
    fn problems(source: &str) -> Vec<(usize, String, String)> {
        let file = Plan::read("plan.yaml", source.as_bytes()).unwrap_err().file.unwrap();
        let describe = |problem: &crate::error::Problem| {
            (file.line_of(problem), file.text[problem.span.clone()].to_owned(), problem.message.clone())
        };
        file.problems.iter().map(describe).collect()
    }

    fn ticket(body: &str) -> Ticket {
        let source = format!("title: T\ntickets:\n  - id: a\n{body}");
        Plan::read("plan.yaml", source.as_bytes()).unwrap().tickets.remove(0)
    }

    #[test]
    fn every_problem_is_found_at_once_and_points_at_its_line() {
        let found = problems(
            "title: Été
strategy: fast
parallelism: 0
tickets:
  - { id: a, run: x, neeeds: b }
  - { id: a, run: x }
  - { id: b, run: x, needs: [c, nope] }
  - { id: c, run: x, needs: b }
  - { id: no spaces, run: x }
  - { id: d }
  - { id: e, run: x, covers: R9 }
  - { run: x }
",
        );
        let found: Vec<_> = found.iter().map(|(line, at, message)| (*line, at.as_str(), message.as_str())).collect();
        assert_eq!(
            found,
            [
                (2, "fast", "`fast` is not a valid `strategy`"),
                (3, "0", "`parallelism` must be a whole number from 1 to 64"),
                (5, "neeeds", "unknown key `neeeds`"),
                (6, "a", "ticket `a` is defined twice"),
                (7, "nope", "`b` needs `nope`, but there is no such ticket"),
                (8, "b", "circular needs: b → c → b"),
                (9, "no spaces", "`no spaces` is not a valid ticket id"),
                (10, "id", "ticket `d` does not say what to do"),
                (11, "R9", "there is no criterion `R9`"),
                (12, "run", "`id` is missing"),
            ]
        );
    }

    #[test]
    fn a_missing_title_does_not_hide_the_other_problems() {
        let found = problems("tickets:\n  - { id: a, run: x, needs: a }\n");
        let messages: Vec<_> = found.iter().map(|(.., message)| message.as_str()).collect();
        assert_eq!(messages, ["`title` is missing", "circular needs: a → a"]);
    }

    #[test]
    fn a_misspelled_key_is_one_problem() {
        assert_eq!(problems("titel: T\ntickets:\n  - { id: a, rnu: x }\n").len(), 2);
    }

    #[test]
    fn numbers_and_booleans_stay_as_they_were_typed() {
        let ticket = ticket("    title: 1.10\n    description: 007\n    run: true\n    verify: [no, 0x1F, .inf]\n");
        assert_eq!((ticket.title.as_str(), ticket.description.as_str()), ("1.10", "007"));
        assert_eq!(ticket.workflow(), [Step::Run("true".into())]);
        assert_eq!(ticket.verify, ["no", "0x1F", ".inf"]);
    }

    #[test]
    fn an_empty_value_is_the_same_as_none() {
        assert_eq!(ticket("    title: A\n    needs:\n    description:\n    verify: ''\n"), ticket("    title: A\n"));
    }

    #[test]
    fn a_single_value_serves_as_a_list() {
        assert_eq!(ticket("    title: A\n    verify: x\n"), ticket("    title: A\n    verify: [x]\n"));
    }

    #[test]
    fn anchors_and_merge_keys_are_followed() {
        let source = "title: T\ntickets:\n  - &first { id: a, run: &n 1.50 }\n  - { <<: *first, id: b, title: *n }\n";
        let second = Plan::read("plan.yaml", source.as_bytes()).unwrap().tickets.remove(1);
        assert_eq!((second.run.as_deref(), second.title.as_str()), (Some("1.50"), "1.50"));
    }

    #[test]
    fn a_byte_order_mark_crlf_and_utf16_read_like_a_clean_file() {
        let clean = "title: Été\ntickets:\n  - id: a\n    run: |\n      one\n      two\n";
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [saved.as_bytes(), &utf16] {
            assert_eq!(Plan::read("p", bytes).unwrap(), Plan::read("p", clean.as_bytes()).unwrap());
        }
    }

    #[test]
    fn a_negated_command_is_never_read_as_its_opposite() {
        for verify in ["! grep -q old file", "!grep old", "[ ! -f old ]", "[ -f new ]", "\n      - ! true"] {
            let found = problems(&format!("title: T\ntickets:\n  - id: a\n    run: x\n    verify: {verify}\n"));
            assert!(found[0].0 >= 5, "{verify}: {found:?}");
        }
        assert_eq!(ticket("    title: Stop!\n    verify: '! true'\n").verify, ["! true"]);
    }

    #[test]
    fn syntax_errors_point_at_their_line() {
        for (source, line) in [
            ("title: T\ntickets:\n\t- id: a\n", 3),
            ("title: Fix: this\ntickets: []\n", 1),
            ("title: T\ntitle: U\n", 2),
        ] {
            assert_eq!(problems(source)[0].0, line, "{source}");
        }
    }

    #[test]
    fn deep_nesting_and_alias_bombs_are_refused() {
        let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..12 {
            bomb += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
        }
        for source in ["[".repeat(80_000), bomb] {
            assert_eq!(problems(&source).len(), 1);
        }
    }
}
