//! What a typed id means. Any unique prefix will do, and an exact match wins.

use crate::error::{Error, Result};
use crate::model::{Anchor, Cause, Criterion, Decision, Finding, Mission, RepoName, Run, Ticket, resolve_prefix, text};

pub(super) enum Target<'a> {
    Ticket(&'a Ticket),
    Run(&'a Run),
    Decision(&'a Decision),
}

/// Tickets come first, since each run's id begins with its ticket's. A changement's commit means its run.
pub(super) fn any<'a>(mission: &'a Mission, typed: &str) -> Result<Target<'a>> {
    let tickets = || mission.revision.tickets().iter().map(|ticket| &ticket.id);
    let exact_run =
        mission.runs.keys().find(|id| id.as_str() == typed).filter(|_| tickets().all(|id| id.as_str() != typed));
    if exact_run.is_none()
        && let Some(ticket) = resolve_prefix(typed, tickets())?.and_then(|id| mission.revision.ticket(id))
    {
        return Ok(Target::Ticket(ticket));
    }
    let commit = resolve_prefix(
        typed,
        mission.changements.values().map(|changement| &changement.commit).filter(|_| typed.len() >= 4),
    )?;
    let of_commit = mission
        .changements
        .values()
        .find(|changement| Some(&changement.commit) == commit)
        .map(|changement| &changement.run);
    if let Some(run) = resolve_prefix(typed, mission.runs.keys())?.or(of_commit).and_then(|id| mission.runs.get(id)) {
        return Ok(Target::Run(run));
    }
    if let Some(decision) = resolve_prefix(typed, mission.decisions.keys())?.and_then(|id| mission.decisions.get(id)) {
        return Ok(Target::Decision(decision));
    }
    Err(Error::new(format!("{} has no ticket, run or decision `{typed}`", mission.id()))
        .help(text::suggest(typed, tickets()))
        .command("git mission status"))
}

/// A ticket stands for its only proposed run, and a decision for the run that it is about.
pub(super) fn run<'a>(mission: &'a Mission, typed: &str) -> Result<&'a Run> {
    let ticket = match any(mission, typed)? {
        Target::Run(run) => return Ok(run),
        Target::Decision(Decision { cause: Cause::Held { run: id, .. }, .. }) => return run(mission, id.as_str()),
        _ => &ticket(mission, typed)?.id,
    };
    let proposed: Vec<_> = mission.proposed_runs(ticket).map(|run| &run.id).collect();
    if proposed.len() > 1 {
        return Err(Error::new(format!("ticket {ticket} has several runs: {}", text::list(proposed, "and")))
            .help("name one")
            .command(format!("git mission compare {ticket}")));
    }
    let run = proposed.first().and_then(|id| mission.runs.get(id)).or_else(|| mission.latest_run(ticket));
    run.ok_or_else(|| mission.refuse(format!("ticket {ticket} has not run")).into())
}

/// A ticket or a run stands for its only open decision.
pub(super) fn decision<'a>(mission: &'a Mission, typed: &str) -> Result<&'a Decision> {
    let is_exact = |it: &&Decision| it.cause.ticket().is_some_and(|ticket| ticket.as_str() == typed);
    let mut open: Vec<_> = mission.open_decisions().filter(is_exact).collect();
    if open.is_empty() {
        let id = resolve_prefix(typed, mission.open_decisions().map(|decision| &decision.id))?;
        let about = any(mission, typed).ok().filter(|_| id.is_none());
        let is_meant = |it: &&Decision| match about {
            Some(Target::Ticket(ticket)) => it.cause.ticket() == Some(&ticket.id),
            Some(Target::Run(run)) => it.cause.run() == Some(&run.id),
            _ => Some(&it.id) == id,
        };
        open = mission.open_decisions().filter(is_meant).collect();
    }
    let reason = match open[..] {
        [only] => return Ok(only),
        [] => format!("it has no open decision `{typed}`"),
        _ => format!("`{typed}` could mean {}", text::list(open.iter().map(|decision| &decision.id), "or")),
    };
    Err(mission.refuse(reason).0.command("git mission decisions"))
}

/// What a comment is on, and the passage that it quotes. Text that names nothing else is itself a passage.
pub(super) fn anchor(mission: &Mission, typed: &str, quote: Option<&str>) -> Result<(Anchor, String)> {
    let named = match any(mission, typed) {
        Ok(Target::Ticket(ticket)) if ticket.id.as_str() == typed => Ok(Anchor::Ticket(ticket.id.clone())),
        _ if criterion(mission, typed).is_some() => Ok(Anchor::Criterion(typed.to_owned())),
        _ if typed == "plan" => Ok(Anchor::Plan),
        Ok(Target::Run(run)) => Ok(Anchor::Run(run.id.clone())),
        found => found.and_then(|_| ticket(mission, typed)).map(|ticket| Anchor::Ticket(ticket.id.clone())),
    };
    if let (Ok(anchor), None) = (&named, quote) {
        return Ok((anchor.clone(), String::new()));
    }
    let passage = quote.unwrap_or(typed);
    let anchor =
        match (named, quote, &mission.anchors_of(passage)[..]) {
            (Ok(anchor), _, places) if places.contains(&anchor) || matches!(anchor, Anchor::Run(_)) => anchor,
            (Ok(anchor), ..) => {
                return Err(Error::new(format!("{anchor} does not say `{}`", text::headline(passage)))
                    .command("git mission plan"));
            }
            (Err(_), None, [only]) => only.clone(),
            (Err(_), None, places @ [_, ..]) => {
                return Err(Error::new(format!(
                    "that passage is in {}",
                    text::list(places.iter().map(Anchor::to_string), "and")
                ))
                .help("quote more of it, or name the place and give the passage with --quote"));
            }
            (Err(_), None, []) if typed.contains(char::is_whitespace) => {
                return Err(Error::new(format!("the plan does not say `{}`", text::headline(typed)))
                    .command("git mission plan"));
            }
            (Err(error), ..) => return Err(error),
        };
    Ok((anchor, passage.to_owned()))
}

pub(super) fn criterion<'a>(mission: &'a Mission, typed: &str) -> Option<&'a Criterion> {
    mission.revision.plan().requirements.criteria.iter().find(|criterion| criterion.id == typed)
}

/// A run, or a decision about a ticket, stands for that ticket.
pub(super) fn ticket<'a>(mission: &'a Mission, typed: &str) -> Result<&'a Ticket> {
    let id = match any(mission, typed)? {
        Target::Ticket(ticket) => return Ok(ticket),
        Target::Run(run) => Some(&run.ticket),
        Target::Decision(decision) => decision.cause.ticket(),
    };
    id.and_then(|id| mission.revision.ticket(id))
        .ok_or_else(|| Error::new(format!("`{typed}` is not a ticket")).command("git mission status"))
}

/// The `f-` may be left out.
pub(super) fn finding<'a>(mission: &'a Mission, typed: &str) -> Result<&'a Finding> {
    let id = resolve_prefix(&format!("f-{}", typed.trim_start_matches("f-")), mission.findings.keys())?;
    id.and_then(|id| mission.findings.get(id))
        .ok_or_else(|| Error::new(format!("{} has no finding `{typed}`", mission.id())).command("git mission findings"))
}

/// The one that is named, or else all.
pub(super) fn repos(mission: &Mission, typed: Option<&str>) -> Result<Vec<RepoName>> {
    let names = mission.head.repos.keys();
    let chosen: Vec<_> =
        names.clone().filter(|name| typed.is_none_or(|typed| name.as_str() == typed)).cloned().collect();
    match typed.filter(|_| chosen.is_empty()) {
        Some(typed) => {
            Err(Error::new(format!("{} has no repository `{typed}`", mission.id())).help(text::suggest(typed, names)))
        }
        None => Ok(chosen),
    }
}
