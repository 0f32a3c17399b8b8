//! What the page's forms ask for. Each is one action, the same as its command's.

use crate::actions::{
    Approval, Detached, NewMission, Offer, Origin, Shipment, Shipping, Stop, Terms, Workspace, Written,
};
use crate::error::{Context, Error, Result};
use crate::model::{Change, Method, text};
use crate::runner::{Ending, Report};
use crate::store::Record;

pub(super) struct Order(pub Vec<(String, String)>);

impl Order {
    fn all(&self, name: &str) -> Vec<String> {
        let named = self.0.iter().filter(|(key, value)| key == name && !value.is_empty());
        named.map(|(_, value)| value.replace("\r\n", "\n")).collect()
    }

    fn one(&self, name: &str) -> String {
        self.all(name).pop().unwrap_or_default()
    }
}

fn stopped(stop: Stop) -> Error {
    match stop {
        Stop::NoSandbox(reason) => reason.within("there is no sandbox").command("git mission run --allow-unsandboxed"),
        Stop::Ran(Ending::Untrusted) => {
            Error::new("this plan came from another clone; `run` shows its commands").command("git mission run")
        }
        Stop::Ran(Ending::Held(reason)) => reason,
        Stop::Ran(_) => Error::new("nothing more can be done until you have seen what the mission waits for"),
    }
}

fn shipped((_, shipping): (Record, Shipping)) -> Result<Vec<String>> {
    match shipping {
        Shipping::Shipped => Ok(vec!["Delivered.".into()]),
        Shipping::Stopped(stop) => Err(stopped(stop).within("it did not pass with its base merged in")),
    }
}

/// Gives what to tell the person.
pub(super) fn carry_out(workspace: &Workspace, order: &Order) -> Result<String> {
    let [verb, id, words] = ["do", "id", "text"].map(|name| order.one(name));
    if verb == "new" {
        let record = workspace.create(&NewMission { origin: Origin::Goal(&words), id: None, base: None })?;
        return Ok(format!("Created {}.", record.mission().id()));
    }
    let (workspace, ids, mut notices) = (workspace.pinned(&order.one("mission").parse()?), order.all("id"), Vec::new());
    let report = &mut |report: Report<'_>| {
        if let Report::Notice(words) = report {
            notices.push(words.to_owned());
        }
    };
    let (verb, choice) = verb.split_once(' ').unwrap_or((&verb, ""));
    let repo = Some(&*id).filter(|id| !id.is_empty());
    let (message, is_ticked) = (Some(&*words).filter(|it| !it.trim().is_empty()), |name| !order.one(name).is_empty());
    if ids.is_empty() && ["fix", "triage", "ask"].contains(&verb) {
        return Err(Error::new("no finding is selected"));
    }
    if verb == "ask" && ids.len() > 1 {
        return Err(Error::new("the lead is asked about one finding at a time"));
    }
    let question = match verb {
        "chat" if id.is_empty() => Some(words.clone()),
        "chat" | "ask" => workspace.ask_about(&id, &words)?,
        _ => None,
    };
    let said = match (verb, choice, question) {
        (.., Some(question)) => {
            let answered = workspace.chat(&question, report)?;
            let file = answered.proposal.map(|it| text::shell_word(&it.file.to_string_lossy()).into_owned());
            let offer = file
                .map(|file| format!("The lead proposes another plan. To take it up:\ngit mission plan --file {file}"));
            (!id.is_empty()).then(|| answered.reply + "\n").into_iter().chain(offer).collect()
        }
        ("run", ..) => match workspace.detach(None, Terms::default(), report)? {
            (_, Detached::Started { .. }) => vec!["A runner has started. It outlives this page.".into()],
            (_, Detached::Stopped(stop)) => return Err(stopped(stop)),
        },
        ("delete", part, _) => {
            let loss = workspace.widest_loss()?;
            if loss.digest().as_str() != id {
                return Err(Error::new("the mission has changed since, so nothing was deleted"));
            }
            let loss = if (part == "record") == loss.keep { loss } else { workspace.loss(!loss.keep)? };
            workspace.delete(&loss, is_ticked("local"))?;
            vec![format!("Deleted {}.", loss.id)]
        }
        ("ship", "pr", _) => {
            shipped(workspace.request_merge(Offer { repo, title: message, ..Offer::default() }, report)?)?
        }
        ("ship", method, _) => {
            let shipment = Shipment {
                repo,
                message,
                delete_branch: is_ticked("delete_branch"),
                remove_lanes: is_ticked("remove_lanes"),
                ..Shipment::by(if method == "squash" { Method::Squash } else { Method::Merge })
            };
            shipped(workspace.ship(&shipment, report)?)?
        }
        _ => {
            let (_, events) = change(&workspace, order, (verb, choice), report)?;
            let told =
                events.iter().filter(|it| !it.change.is_routine() && !matches!(it.change, Change::Raised { .. }));
            told.take(2).map(|it| it.change.to_string()).collect()
        }
    };
    Ok([said, notices].concat().join("\n"))
}

/// The orders whose whole result is their events.
fn change(
    workspace: &Workspace,
    order: &Order,
    (verb, choice): (&str, &str),
    report: &mut dyn FnMut(Report<'_>),
) -> Result<Written> {
    let ([id, words, quote], ids) = (["id", "text", "quote"].map(|name| order.one(name)), order.all("id"));
    match verb {
        "decide" => workspace.decide(&id, choice, &words),
        "comment" => workspace.comment(&id, Some(&*quote).filter(|it| !it.is_empty()), &words),
        "revise" => workspace.revise(&words, false, report),
        "adopt" => {
            workspace.approve(&Approval { expect: Some(&id), ..Approval::default() }).map(|it| (it.record, it.events))
        }
        "accept" => workspace.accept(&id),
        "reject" => workspace.reject(&id, &words),
        "retry" => workspace.retry(Some(&id), &words),
        "skip" => workspace.skip(&ids, false),
        "stop" => workspace.stop(&ids),
        "revert" => workspace.revert(&id, !choice.is_empty()),
        "reapply" => workspace.reapply(&id),
        "chat" => workspace.tell(&id, &words),
        "review" => workspace.review_again(),
        "fix" => workspace.fix(&ids, &words, report),
        "triage" => {
            workspace.triage(&ids, serde_json::from_value(choice.into()).context("there is no such state")?, &words)
        }
        "update" => workspace.update(Some(&id)).map(|(written, _)| written),
        "pause" => workspace.pause(),
        "resume" => workspace.resume(),
        "cancel" => workspace.cancel(),
        _ => Err(Error::new(format!("there is no order `{}`", text::headline(verb)))),
    }
}
