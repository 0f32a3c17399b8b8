//! A plan as people write it. The doc comments here are the descriptions in its JSON Schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::{self, words};
use super::{Budget, CommitId, RepoName, TicketId, Tool};

/// What a mission is for, and the tickets that get there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The goal, in a few words. The mission's id is made from it.
    pub title: String,
    /// What was asked for, in a person's own words. With this and no tickets, the lead drafts what is missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub goal: String,
    /// Values that `--set NAME=VALUE` fills in. Commands get them as environment variables, and other text as `$NAME`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: IndexMap<String, Parameter>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requirements: Requirements,
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// The most steps that run at once: 4 unless set. `run -j` overrides it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = Plan::MOST_PARALLEL))]
    pub parallelism: Option<usize>,
    /// Why this strategy and this cap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// Whether a run that passes its checks lands by itself. A ticket may say otherwise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accept: Option<Accept>,
    /// The stages after which the mission waits for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gates: Vec<Gate>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// What agents may use without asking. Default: read, edit and shell. A ticket may say otherwise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<Tool>,
    /// The units of work. Each lands as one merge commit.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = Plan::MOST_TICKETS))]
    pub tickets: Vec<Ticket>,
    /// In place of `tickets`: the steps of one ticket, `workflow`, whose runs you accept by hand.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[schemars(extend("default" = {}))]
pub enum Parameter {
    /// Its value, unless `--set` gives another.
    Value(String),
    Described {
        /// What it is for.
        #[serde(default)]
        about: String,
        /// Its value, unless `--set` gives another. Without one, `--set` must.
        default: Option<String>,
    },
}

words! {
    #[derive(JsonSchema)]
    Accept {
        /// A run lands once it passes its checks.
        Auto = "auto",
        /// A run that passes its checks waits for `accept`.
        Manual = "manual",
    }
}

words! {
    #[derive(JsonSchema)]
    Gate {
        /// Before validation starts.
        Execution = "execution",
        /// Before the review.
        Validation = "validation",
    }
}

/// The problem, the scope and the acceptance criteria.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirements {
    /// What is wrong or missing today. Every worker reads it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub problem: String,
    /// What this mission leaves alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub out_of_scope: Vec<String>,
    /// What must hold when the mission is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub criteria: Vec<Criterion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    /// The name that tickets give in `covers`, such as `R1`.
    pub id: String,
    /// What must hold.
    pub text: String,
    /// A command that proves it. It runs at validation, on the final tree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<String>,
    /// The repository that the check runs in. Default: this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: RepoName,
}

words! {
    /// Which of the ready tickets start.
    #[derive(Default, JsonSchema)]
    Strategy {
        /// One ticket at a time, in the plan's order.
        Sequential = "sequential",
        /// Up to the cap, in the plan's order.
        ParallelLite = "parallel-lite",
        /// Every ready ticket at once.
        ParallelFirst = "parallel-first",
        /// One level of dependencies at a time, up to the cap.
        Wave = "wave",
        /// Up to the cap, longest remaining path first, keeping apart tickets whose `paths` overlap.
        #[default]
        Adaptive = "adaptive",
    }
}

/// One unit of work. It needs an `id` and one of `title`, `description`, `run` or `steps`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ticket {
    /// A short name, unique in the plan.
    pub id: TicketId,
    /// What to do, in one line. It becomes the subject of the ticket's merge commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: String,
    /// Whatever else the worker needs to know.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// The repository that it changes, as the settings name it. Default: this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: RepoName,
    /// Tickets that must be merged before this one starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<TicketId>,
    /// The ids of the criteria that this ticket works towards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub covers: Vec<String>,
    /// What must hold for this ticket alone, in words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub criteria: Vec<String>,
    /// A worker from the settings, or a supported agent. Default: the settings' `worker`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker: Option<String>,
    /// The model for its worker, as that agent names it. Default: the worker's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// What its agent may use without asking. Default: the plan's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<Tool>,
    /// Glob patterns for the files that it is expected to change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paths: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimate: Option<Estimate>,
    /// A fixed command that does the work, in place of a worker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<String>,
    /// Several steps that do the work, one after another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
    /// Commands that must pass on the merged tree before it lands, and again at validation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verify: Vec<String>,
    /// Whether a worker may finish without changing anything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_empty: bool,
    /// Default: the plan's, or `manual` where there are several candidates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accept: Option<Accept>,
    /// How many sibling runs to make and choose from.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 16))]
    pub candidates: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// Glob patterns. The ticket becomes one for each committed file or folder that matches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_each: Vec<String>,
    /// What it gets as `$MISSION_ITEM`. `for_each` sets this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<String>,
    /// A commit of the base that it merges in, resolving the conflicts. `update` sets this.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub merges: Option<CommitId>,
}

/// How large a ticket is. The `adaptive` strategy starts long paths first.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Estimate {
    /// The model tokens that it is expected to take.
    pub tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// An instruction for the ticket's worker.
    Agent(String),
    /// A fixed command.
    Run(String),
    /// What a person should look at before the run goes on.
    Gate(String),
}

/// Values left at their default stay out of files, so a new optional key changes no digest.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Plan {
    pub const MOST_TICKETS: usize = 20_000;
    pub const MOST_PARALLEL: usize = 64;

    /// A plan that is yet to be drafted.
    pub fn for_goal(goal: &str) -> Self {
        Self { title: text::headline(goal), goal: goal.trim().to_owned(), ..Self::default() }
    }

    /// As far as its requirements. Its title stands for its goal if it has none.
    pub fn without_tickets(&self) -> Self {
        let goal = if self.goal.is_empty() { &self.title } else { &self.goal };
        let (title, parameters, requirements) =
            (self.title.clone(), self.parameters.clone(), self.requirements.clone());
        Self { title, goal: goal.clone(), parameters, requirements, ..Self::default() }
    }

    /// Whether there is nothing but its goal.
    pub fn is_blank(&self) -> bool {
        self.tickets.is_empty() && self.requirements == Requirements::default()
    }

    /// Whether the ticket's runs wait to be accepted.
    pub fn is_manual(&self, ticket: &Ticket) -> bool {
        ticket.accept.or(self.accept).map_or(ticket.candidates() > 1, |accept| accept == Accept::Manual)
    }

    /// The most steps that run at once, given `run -j`.
    pub fn cap(&self, jobs: Option<usize>) -> usize {
        match self.strategy {
            Strategy::Sequential => 1,
            Strategy::ParallelFirst => jobs.unwrap_or(Self::MOST_PARALLEL),
            _ => jobs.or(self.parallelism).unwrap_or(4),
        }
    }
}

impl Parameter {
    pub fn value(&self) -> Option<&str> {
        match self {
            Self::Value(value) => Some(value),
            Self::Described { default, .. } => default.as_deref(),
        }
    }

    pub fn about(&self) -> &str {
        match self {
            Self::Value(_) => "",
            Self::Described { about, .. } => about,
        }
    }
}

impl Ticket {
    /// Forgets the criteria that these no longer have.
    pub(super) fn keep_covering(&mut self, requirements: &Requirements) {
        self.covers.retain(|id| requirements.criteria.iter().any(|criterion| criterion.id == *id));
    }

    /// A ticket that says nothing yet.
    pub(super) fn named(id: TicketId) -> Self {
        serde_json::from_value(serde_json::json!({ "id": id })).expect("every other key has a default")
    }

    pub fn candidates(&self) -> u32 {
        self.candidates.unwrap_or(1)
    }

    /// Its estimate, for all of its siblings.
    pub fn expected_tokens(&self) -> Option<u64> {
        Some(self.estimate?.tokens.saturating_mul(self.candidates().into()))
    }

    /// Its steps, however they were written. There is always at least one.
    pub fn workflow(&self) -> Vec<Step> {
        match &self.run {
            Some(command) => vec![Step::Run(command.clone())],
            None if self.steps.is_empty() => vec![Step::Agent(String::new())],
            None => self.steps.clone(),
        }
    }

    /// Where a failed check or a conflict goes back to. `None` when no step has a worker.
    pub fn last_worker_step(&self) -> Option<usize> {
        self.worker_step_before(usize::MAX)
    }

    pub fn worker_step_before(&self, step: usize) -> Option<usize> {
        match self.steps.is_empty() {
            true => (self.run.is_none() && step > 0).then_some(0),
            false => self.steps.iter().take(step).rposition(|step| matches!(step, Step::Agent(_))),
        }
    }

    pub fn is_worker_step(&self, step: usize) -> bool {
        self.worker_step_before(step + 1) == Some(step)
    }

    /// One line that says what the ticket does.
    pub fn headline(&self) -> String {
        let first_step = self.steps.first().map(|(Step::Agent(text) | Step::Run(text) | Step::Gate(text))| text);
        let texts = [Some(&self.title), Some(&self.description), self.run.as_ref(), first_step];
        let text = texts.into_iter().flatten().find(|text| !text.is_empty());
        text::headline(text.map_or(self.id.as_str(), String::as_str))
    }
}
