//! One thing in depth.

use serde::Serialize;

use super::status::RunView;
use super::{DecisionView, FindingView, TicketView};
use crate::actions::Workspace;
use crate::actions::target::{self, Target};
use crate::branch::runs;
use crate::error::{Error, Result};
use crate::model::{
    Act, Actor, Anchor, Changement, Comment, Criterion, Evidence, Exchange, Red, Run, Setback, Subject, Ticket, Tips,
};
use crate::store::{Preview, transcripts};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Shown<'a> {
    Ticket {
        #[serde(flatten)]
        view: TicketView<'a>,
        definition: &'a Ticket,
        comments: Vec<&'a Comment>,
        runs: Vec<RunDetail<'a>>,
    },
    Criterion {
        #[serde(flatten)]
        criterion: &'a Criterion,
        comments: Vec<&'a Comment>,
    },
    Planning {
        answers: &'a [Exchange],
        history: Vec<Act>,
        evidence: Vec<Evidence>,
    },
    Review {
        history: Vec<Act>,
        evidence: Vec<Evidence>,
    },
    Finding {
        #[serde(flatten)]
        view: FindingView<'a>,
        /// Of its fix.
        run: Option<RunDetail<'a>>,
    },
    Run(RunDetail<'a>),
    Decision(DecisionView<'a>),
    Validation {
        tips: Tips,
        finished: bool,
        waived: bool,
        failures: &'a [Red],
        evidence: Vec<Evidence>,
    },
}

#[derive(Serialize)]
pub struct RunDetail<'a> {
    #[serde(flatten)]
    pub run: RunView<'a>,
    pub setback: Option<&'a Setback>,
    pub changement: Option<&'a Changement>,
    pub instructions: &'a str,
    pub rejection: &'a str,
    pub answers: &'a [Exchange],
    pub comments: Vec<&'a Comment>,
    /// The refs that hold work which is not on its branch.
    pub kept: Vec<String>,
    pub history: Vec<Act>,
    pub evidence: Vec<Evidence>,
}

impl Workspace {
    fn run_detail<'a>(&self, preview: &'a Preview, run: &'a Run) -> Result<RunDetail<'a>> {
        let mission = preview.mission();
        Ok(RunDetail {
            run: RunView::new(mission, run),
            setback: run.setback.as_ref(),
            changement: mission.changements.get(&run.id),
            instructions: &run.instructions,
            rejection: &run.rejection,
            answers: &run.answers,
            comments: mission.comments_on(|anchor| matches!(anchor, Anchor::Run(id) if *id == run.id)),
            kept: runs::kept(&*self.repo.of(mission, &run.repo)?, mission.id(), &run.id)?,
            history: preview.acts(&Actor::Run(run.id.clone()))?,
            evidence: preview.evidence(Subject::Run(&run.id))?,
        })
    }

    /// Of a run, a ticket's latest run, or with the word `planning` the lead.
    pub fn transcript(&self, preview: &Preview, typed: &str) -> Result<String> {
        let mission = preview.mission();
        let run = match self.show(preview, typed)? {
            Shown::Planning { .. } => Some(Actor::Lead),
            Shown::Review { .. } => Some(Actor::Reviewer),
            Shown::Run(detail) => Some(Actor::Run(detail.run.id.clone())),
            Shown::Ticket { view, .. } => mission.latest_run(view.id).map(|run| Actor::Run(run.id.clone())),
            _ => None,
        };
        run.map(|run| transcripts::read(&self.repo, mission.id(), &run)).transpose()?.flatten().ok_or_else(|| {
            Error::new(format!("there is no transcript of `{typed}`"))
                .help("an agent's run has one, and so has `planning`, within a minute of starting")
        })
    }

    /// A ticket, a run, a changement's commit, a criterion, a decision, a finding, or the word `planning`, `review` or `validation`.
    pub fn show<'a>(&self, preview: &'a Preview, typed: &str) -> Result<Shown<'a>> {
        let mission = preview.mission();
        let is_a_ticket = mission.revision.tickets().iter().any(|ticket| ticket.id.as_str() == typed);
        if typed == "validation" && !is_a_ticket {
            let (tips, crate::model::Validation { finished, waived, failures }) =
                (mission.tips(), &mission.head.validation);
            let evidence = preview.evidence(Subject::Validation(&tips))?;
            return Ok(Shown::Validation { tips, finished: *finished, waived: *waived, failures, evidence });
        }
        if typed == "review" && !is_a_ticket {
            return Ok(Shown::Review {
                history: preview.acts(&Actor::Reviewer)?,
                evidence: preview.evidence(Subject::Review)?,
            });
        }
        if let Some(finding) = target::finding(mission, typed).ok().filter(|_| typed.starts_with("f-") && !is_a_ticket)
        {
            let run =
                finding.fix.as_ref().and_then(|fix| mission.latest_run(fix)).map(|run| self.run_detail(preview, run));
            return Ok(Shown::Finding { view: FindingView::new(finding), run: run.transpose()? });
        }
        if typed == "planning" && !is_a_ticket {
            return Ok(Shown::Planning {
                answers: &mission.head.planning.answers,
                history: preview.acts(&Actor::Lead)?,
                evidence: preview.evidence(Subject::Planning)?,
            });
        }
        if let Some(criterion) = target::criterion(mission, typed).filter(|_| !is_a_ticket) {
            let comments = mission.comments_on(|anchor| matches!(anchor, Anchor::Criterion(id) if id == typed));
            return Ok(Shown::Criterion { criterion, comments });
        }
        Ok(match target::any(mission, typed)? {
            Target::Ticket(definition) => {
                let runs =
                    mission.runs_of(&definition.id).map(|run| self.run_detail(preview, run)).collect::<Result<_>>()?;
                let view = TicketView::all(mission).into_iter().find(|view| *view.id == definition.id);
                let comments =
                    mission.comments_on(|anchor| matches!(anchor, Anchor::Ticket(id) if *id == definition.id));
                Shown::Ticket { view: view.expect("it is one of the plan's tickets"), definition, comments, runs }
            }
            Target::Run(run) => Shown::Run(self.run_detail(preview, run)?),
            Target::Decision(decision) => Shown::Decision(DecisionView::new(decision)),
        })
    }
}
