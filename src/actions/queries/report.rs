//! The whole mission as one page of Markdown, which also serves as a pull request's body.

use super::markdown::{link, plain, table};
use super::why::Work;
use super::{Cost, ReviewView, TicketView};
use crate::actions::Workspace;
use crate::error::Result;
use crate::model::{Evidence, TicketState, Usage, text};
use crate::store::{Preview, each};

impl Workspace {
    pub fn report(&self, preview: &Preview) -> Result<String> {
        let (mission, review) = (preview.mission(), ReviewView::of(preview)?);
        let (plan, cost) = (mission.revision.plan(), Cost::of(mission));
        let approved = review.approved.map(|by| format!(" {} approved it.", by.name())).unwrap_or_default();
        let standing = format!("Mission {} is {}. {}{approved}", mission.id(), mission.state(), review.headline());
        let mut page = format!("# {}\n\n{}\n", plain(mission.title()), plain(standing));
        // The first of several pull requests to be merged has not done all that the issue asks.
        let verb = if mission.has_several_repos() { "Part of" } else { "Closes" };
        page.extend(mission.head.issue.as_deref().map(|it| format!("\n{verb} {}\n", link(it))));
        for (label, words) in
            [("Goal", if plan.goal == plan.title { "" } else { &plan.goal }), ("Review", review.summary)]
        {
            page.extend((!words.is_empty()).then(|| format!("\n**{label}:** {}\n", plain(words))));
        }
        let criteria = review.criteria.iter().map(|it| {
            let evidence = it.judgement.map(|it| &it.evidence).into_iter().chain(&it.criterion.check).cloned();
            [
                it.criterion.id.clone(),
                it.criterion.text.clone(),
                it.standing(),
                Vec::from_iter(evidence).join(" Check: "),
                text::list(&it.tickets, "and"),
            ]
        });
        table(&mut page, "Criteria", ["id", "criterion", "verdict", "evidence", "tickets"], criteria);
        let work = each(&mission.changements_in_order(), |it| Work::of(preview, &it.run))?;
        let changements = work.iter().map(|Work { changement: it, ticket, evidence, workers, .. }| {
            let checks = if evidence.is_empty() {
                "none".to_owned()
            } else {
                text::list(evidence.iter().map(|seen| &seen.name), "and")
            };
            let (commit, title) = (
                format!("{}{}", it.commit.short(), it.repo.aside()),
                ticket.map(|it| it.headline()).unwrap_or_default(),
            );
            [it.ticket.to_string(), title, commit, it.state.to_string(), checks, workers.join(", ")]
        });
        table(&mut page, "Changements", ["ticket", "title", "commit", "state", "checks passed", "worker"], changements);
        let tickets = TicketView::all(mission)
            .into_iter()
            .filter(|it| !matches!(it.state, TicketState::Completed | TicketState::Reverted));
        table(
            &mut page,
            "Not done",
            ["ticket", "title", "state"],
            tickets.map(|it| [it.id.to_string(), it.title, it.state.to_string()]),
        );
        let check = |seen: &Evidence| {
            [seen.summary(), seen.command.clone(), text::list(seen.artifacts.iter().map(|it| &it.path), "and")]
        };
        table(&mut page, "Validation", ["result", "command", "artifacts"], review.validation.iter().map(check));
        let findings = review.findings.iter().map(|it| {
            let how = it
                .fix
                .map(|ticket| format!(" (ticket {ticket})"))
                .or(it.settled.map(|by| format!(" ({}) {}", by.name(), it.note)));
            let state = format!("{}{}", it.state, how.unwrap_or_default());
            [
                it.id.to_string(),
                it.point.priority.to_string(),
                it.point.title.clone(),
                it.point.place(),
                it.point.impact.clone(),
                state,
            ]
        });
        table(&mut page, "Findings", ["id", "priority", "finding", "where", "impact", "state"], findings);
        let not_enforced = review.not_enforced.iter().map(|name| [name.to_string()]);
        table(&mut page, "Not enforced", ["already fails on the base"], not_enforced);
        table(&mut page, "Waivers", ["waived"], review.waivers.iter().map(|it| [it.to_string()]));
        let spenders =
            [("lead", cost.lead)].into_iter().chain(cost.tickets.iter().map(|it| (it.id.as_str(), it.usage)));
        let spenders = spenders
            .chain([("reviewer", cost.reviewer), ("all", cost.usage)])
            .filter(|(_, usage)| *usage != Usage::default());
        let row = |(name, usage): (&str, Usage)| {
            [name.to_owned(), text::number(usage.tokens), usage.dollars().unwrap_or("unknown".into())]
        };
        table(&mut page, "Cost", ["for", "tokens", "cost"], spenders.map(row));
        Ok(page)
    }
}
