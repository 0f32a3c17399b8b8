//! Prompts. Each starts with the pack, and a repository may have its own in `.mission/prompts/`.

use serde_json::json;

use crate::error::Result;
use crate::model::{
    Act, Check, Comment, CommitId, Exchange, Mission, Outcome, Part, RepoName, Run, Setback, Settings, Step, Ticket,
    Worker, render, yaml,
};

pub const IMPLEMENT: &str = "implement";
pub const CHAT: &str = "chat";
pub const REVIEW: &str = "review";

/// By role.
pub const PROMPTS: [(&str, &str); 5] = [
    ("requirements", include_str!("../../prompts/requirements.md")),
    ("tickets", include_str!("../../prompts/tickets.md")),
    (IMPLEMENT, include_str!("../../prompts/implement.md")),
    (REVIEW, include_str!("../../prompts/review.md")),
    (CHAT, include_str!("../../prompts/chat.md")),
];

fn fill_in(role: &str, settings: &Settings, values: &serde_json::Value) -> Result<String> {
    let built_in = PROMPTS.iter().find(|(known, _)| *known == role).expect("every role has a prompt").1;
    let template = settings.prompts.get(role).map_or(built_in, String::as_str);
    render(&format!(".mission/prompts/{role}.md"), template, values)
}

/// Each question and its answer, in words for the worker that asked.
fn told<'a>(exchanges: impl IntoIterator<Item = &'a Exchange>) -> Vec<serde_json::Value> {
    let tell = |Exchange { question, answer, allowed, .. }: &Exchange| match allowed {
        None => json!({ "question": question, "answer": answer }),
        Some(allowed) => {
            let verdict =
                if *allowed { "Yes. Make that call again, unless it has run." } else { "No. Go on without it." };
            json!({ "question": format!("May I {question}"), "answer": answer.iter().fold(verdict.to_owned(), |no, why| format!("{no} {why}")) })
        }
    };
    exchanges.into_iter().filter(|it| !it.is_used).map(tell).collect()
}

fn variables<'a>(repos: impl Iterator<Item = &'a RepoName>) -> Vec<serde_json::Value> {
    repos.map(|name| json!({ "name": name, "variable": name.variable() })).collect()
}

/// What a worker's prompt needs of the mission, beyond its ticket and its run.
pub struct Briefing {
    pack: String,
    /// The mission's other repositories.
    repos: Vec<serde_json::Value>,
    checks: Vec<String>,
    comments: Vec<Comment>,
    /// Why the run before this one failed.
    earlier: Option<Setback>,
}

/// Returns the command of `check`, as a worker is told of it.
fn format_check(check: Check) -> String {
    let condition = if check.is_optional { "# Only if it passes without your change:\n" } else { "" };
    format!("{condition}{}", check.command)
}

impl Briefing {
    pub fn new(mission: &Mission, ticket: &Ticket) -> Self {
        let failed = mission.runs_of(&ticket.id).rfind(|run| run.outcome == Outcome::Failed);
        Self {
            pack: mission.pack(Some(ticket)),
            repos: variables(mission.head.repos.keys().filter(|name| **name != ticket.repo)),
            checks: mission.checks_for(ticket).into_iter().map(format_check).collect(),
            comments: mission.comments_for(ticket).into_iter().cloned().collect(),
            earlier: failed.and_then(|run| run.setback.clone()),
        }
    }

    /// `conflicts` are the files of the conflicted merge in the lane, if there is one.
    pub fn prompt(
        &self,
        settings: &Settings,
        ticket: &Ticket,
        run: &Run,
        conflicts: Option<Vec<String>>,
    ) -> Result<String> {
        let step = match ticket.steps.get(run.step) {
            Some(Step::Agent(text)) => text.as_str(),
            _ => "",
        };
        let values = json!({
            "pack": self.pack,
            "ticket": ticket,
            "is_an_agent": settings.worker(ticket)?.is_an_agent(),
            "step": step,
            "checks": self.checks,
            "repos": self.repos,
            "comments": self.comments,
            "instructions": run.instructions,
            "answers": told(&run.answers),
            "setback": run.setback,
            "earlier": self.earlier,
            "conflicts": conflicts,
        });
        fill_in(IMPLEMENT, settings, &values)
    }
}

/// A draft that was not taken.
#[derive(Default)]
pub struct Refused {
    pub output: String,
    pub problems: String,
}

/// What the lead is sent for the mission's request.
pub fn lead_prompt(
    mission: &Mission,
    settings: &Settings,
    earlier: &[(String, String)],
    refused: &Refused,
) -> Result<String> {
    let request = mission.request().ok_or_else(|| mission.refuse("the lead has nothing to draft"))?;
    let planning = &mission.head.planning;
    let (prompt, answers): (_, Vec<_>) = match &request.prompt {
        // It was edited before these were given.
        Some(prompt) => {
            (prompt.clone(), planning.answers.iter().filter(|it| it.attempt == planning.requests).collect())
        }
        None => {
            let comment = |it: &Comment| json!({ "place": it.anchor.to_string(), "quote": it.quote, "text": it.text });
            let tickets = mission.revision.tickets();
            let values = json!({
                "pack": mission.pack(None),
                "is_an_agent": settings.lead()?.is_an_agent(),
                "earlier": earlier,
                "feedback": request.feedback,
                "comments": request.comments.iter().filter_map(|id| mission.comments.get(id)).map(comment).collect::<Vec<_>>(),
                "workers": settings.worker_names(),
                "repos": variables(settings.frozen.repos.keys()),
                "current": (request.part == Part::Tickets && !tickets.is_empty()).then(|| yaml::write(&tickets)),
            });
            (fill_in(request.part.as_ref(), settings, &values)?, Vec::new())
        }
    };
    again(&prompt, answers, refused)
}

fn again(prompt: &str, answers: Vec<&Exchange>, refused: &Refused) -> Result<String> {
    let values =
        json!({ "prompt": prompt, "answers": told(answers), "output": refused.output, "problems": refused.problems });
    render("again", include_str!("again.md"), &values)
}

/// What the mission changes in one repository.
#[derive(serde::Serialize)]
pub struct Changes {
    pub repo: RepoName,
    pub variable: String,
    pub from: CommitId,
    pub to: CommitId,
    pub files: Vec<String>,
}

/// It holds nothing that a worker has said of its own work.
pub fn review_prompt(
    mission: &Mission,
    settings: &Settings,
    reviewer: Worker<'_>,
    changes: &[Changes],
    refused: &Refused,
) -> Result<String> {
    let values = json!({
        "pack": mission.pack(None),
        "is_an_agent": reviewer.is_an_agent(),
        "changes": changes,
        "checks": mission.validation_checks().iter().map(|check| &check.command).collect::<Vec<_>>(),
        "waived": mission.waivers(),
        "findings": mission.findings_in_order(),
    });
    again(&fill_in(REVIEW, settings, &values)?, Vec::new(), refused)
}

/// What the lead is sent in a chat. `earlier` is what was said before, each with its reply.
pub fn chat_prompt(
    mission: &Mission,
    settings: &Settings,
    earlier: &[(String, String)],
    message: &str,
) -> Result<String> {
    let tickets = mission.revision.tickets();
    let setback = |run: &Run| {
        Some(json!({ "ticket": run.ticket, "summary": run.setback.as_ref().filter(|_| run.is_open())?.summary }))
    };
    let values = json!({
        "pack": mission.pack(None),
        "is_an_agent": settings.chat_partner(mission.revision.plan())?.is_an_agent(),
        "findings": mission.findings_in_order(),
        "state": mission.state(),
        "used": mission.head.usage.to_string(),
        "decisions": mission.agenda().iter().map(|decision| &decision.question).collect::<Vec<_>>(),
        "setbacks": mission.runs.values().filter_map(setback).collect::<Vec<_>>(),
        "current": (!tickets.is_empty()).then(|| yaml::write(&tickets)),
        "may_revise": !mission.is_over() && !mission.is_being_planned(),
        "earlier": earlier,
        "message": message,
    });
    fill_in(CHAT, settings, &values)
}

/// What an agent is told when a conversation goes on.
#[derive(Clone, Default, serde::Serialize)]
pub struct Nudge {
    /// It is a new process, and the lane was made ready again.
    pub is_resumed: bool,
    /// Its lane was cleaned, and what it had handed in with it.
    pub is_the_lead: bool,
    /// The call that was not run for a reason of the runner's own, and may be made again.
    pub is_held_up: bool,
    /// What it was not allowed to do, and why.
    pub refusal: Option<(String, String)>,
    pub instructions: String,
    #[serde(skip)]
    pub answers: Vec<Exchange>,
    /// Why its draft was not taken.
    pub problems: String,
    /// It is to write a note for the conversation that takes its place.
    pub is_handing_over: bool,
}

impl Nudge {
    pub fn prompt(&self) -> Result<String> {
        let mut values = json!(self);
        values["answers"] = json!(told(&self.answers));
        render("nudge", include_str!("nudge.md"), &values)
    }
}

/// For a fresh conversation that takes over from another.
pub fn hand_over(prompt: &str, note: &str, acts: &[Act], nudge: &Nudge) -> Result<String> {
    let acts: Vec<_> = acts.iter().map(Act::to_string).collect();
    let values = json!({ "prompt": prompt, "note": note, "acts": acts, "nudge": nudge.prompt()? });
    render("hand-over", include_str!("hand-over.md"), &values)
}
