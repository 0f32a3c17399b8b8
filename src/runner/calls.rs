//! Calls from steps and agents: their questions, which wait for a person, and their reports of usage.

use std::collections::{HashMap, HashSet};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::jobs::Message;
use crate::model::{Actor, Change, Exchange, Hold, Mission, RunId, Usage};
use crate::process::Control;
use crate::store::Screen;
use crate::worker::{Call, Line, Reply, Request};

type Caller = oneshot::Sender<Reply>;

#[derive(Default)]
pub(super) struct Calls {
    /// By job.
    steps: HashMap<u64, Step>,
    /// Those who are told once their report is in the record.
    reporters: Vec<Caller>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Who {
    Run(RunId),
    Lead,
    /// It raises no decision either.
    Reviewer,
    /// The lead in a chat, where no decision is raised.
    Chat,
}

/// What the runner asks on an agent's behalf. No job can, over its line.
pub(super) enum Plea {
    /// May it make this tool call? A refusal comes as an error, with the person's words.
    Tool(String, Caller),
    /// May it go on? The answer comes once its usage is in the record, and no question of its is open.
    Onward(oneshot::Sender<Clearance>),
}

pub(super) struct Clearance {
    /// All that people have told it.
    pub instructions: String,
    /// Those that came after it had given up waiting.
    pub answers: Vec<Exchange>,
    /// Every answer since its job began.
    pub all_answers: Vec<Exchange>,
}

struct Step {
    token: String,
    who: Who,
    worker: String,
    control: Control,
    questions: Vec<Question>,
    /// Which of the run's answers it has had. A step that was interrupted gets each again without asking.
    heard: HashSet<usize>,
    /// How many answers were in its prompt.
    prompted: usize,
    onward: Option<oneshot::Sender<Clearance>>,
}

struct Question {
    text: String,
    for_a_tool: bool,
    caller: Caller,
}

/// Takes one call and sends its reply. A caller that says nothing only wakes the runner.
pub(super) async fn take(stream: UnixStream, messages: UnboundedSender<Message>) {
    let (input, mut output) = stream.into_split();
    let (mut input, mut line) = (BufReader::new(input.take(8 * Line::LONGEST_QUESTION as u64)), String::new());
    if input.read_line(&mut line).await.is_ok()
        && let Ok(call) = serde_json::from_str(&line)
    {
        let (caller, reply) = oneshot::channel();
        let _ = messages.send(Message::Call(call, caller));
        tokio::select! {
            Ok(reply) = reply => drop(output.write_all(format!("{}\n", serde_json::json!(reply)).as_bytes()).await),
            _ = input.read_u8() => {}
        }
    }
    let _ = messages.send(Message::Wake);
}

/// What the mission knows of a caller.
struct Standing<'a> {
    hold: Option<&'a Hold>,
    answers: &'a [Exchange],
    instructions: &'a str,
    /// The step and the attempt that its own answers have.
    at: (usize, u32),
}

impl Who {
    pub fn run(&self) -> Option<&RunId> {
        match self {
            Self::Run(run) => Some(run),
            Self::Lead | Self::Reviewer | Self::Chat => None,
        }
    }

    pub fn actor(&self) -> Actor {
        self.run().cloned().map_or(if *self == Self::Reviewer { Actor::Reviewer } else { Actor::Lead }, Actor::Run)
    }

    fn standing<'a>(&self, mission: &'a Mission) -> Option<Standing<'a>> {
        let planning = &mission.head.planning;
        match self {
            Self::Run(run) => mission.runs.get(run).map(|run| Standing {
                hold: run.hold.as_ref(),
                answers: &run.answers,
                instructions: &run.instructions,
                at: (run.step, run.attempt),
            }),
            Self::Lead => mission.request().map(|request| Standing {
                hold: request.hold.as_ref(),
                answers: &planning.answers,
                instructions: "",
                at: (0, planning.requests),
            }),
            Self::Reviewer | Self::Chat => Some(Standing { hold: None, answers: &[], instructions: "", at: (0, 0) }),
        }
    }
}

impl Step {
    /// The answer to its first question, and which one that is.
    fn answer_in<'a>(&self, mission: &'a Mission) -> Option<(usize, &'a Exchange)> {
        let (question, standing) = (self.questions.first()?, self.who.standing(mission)?);
        let is_for_it = |it: &Exchange| {
            (it.step, it.attempt) == standing.at
                && it.question == question.text
                && it.allowed.is_some() == question.for_a_tool
                && !it.is_used
        };
        standing.answers.iter().enumerate().find(|(at, it)| is_for_it(it) && !self.heard.contains(at))
    }

    fn ask(&mut self, text: &str, for_a_tool: bool, caller: Caller, screen: &Screen) {
        let refusal = match screen.redact(text.trim()) {
            _ if self.who == Who::Chat => "Nothing can be asked or allowed in a chat. Say so in your reply.".to_owned(),
            _ if self.who == Who::Reviewer => "Nothing can be asked or allowed in a review. Say so in it.".to_owned(),
            _ if text.trim().is_empty() => "the question is empty".to_owned(),
            _ if text.len() > Line::LONGEST_QUESTION => "it is too long to put to a person".to_owned(),
            Ok(text) => return self.questions.push(Question { text, for_a_tool, caller }),
            Err(error) => error.message,
        };
        let _ = caller.send(Err(refusal));
    }

    fn clear(&mut self, mission: &Mission) -> Option<()> {
        self.onward.take_if(|caller| caller.is_closed() || self.who.standing(mission).is_none());
        let standing = self.who.standing(mission)?;
        let is_asking = matches!(standing.hold, Some(Hold::Question { .. }));
        // One that is being stopped gets no leave, but is not kept waiting for that.
        let caller = self.onward.take_if(|_| !is_asking || self.control.is_cancelled()).filter(|_| !is_asking)?;
        let answers = standing.answers.iter().enumerate().skip(self.prompted);
        let answers =
            answers.filter(|(at, it)| it.allowed.is_none() && self.heard.insert(*at)).map(|(_, it)| it.clone());
        let instructions = standing.instructions.to_owned();
        let all_answers = standing.answers.iter().skip(self.prompted).cloned().collect();
        caller.send(Clearance { instructions, answers: answers.collect(), all_answers }).ok()
    }

    fn is_asking(&self) -> bool {
        !self.questions.is_empty() || self.onward.is_some()
    }
}

impl Calls {
    /// Gives the step's token.
    pub fn admit(&mut self, job: u64, who: Who, worker: &str, control: &Control, mission: &Mission) -> String {
        let step = Step {
            token: Line::new_token(),
            prompted: who.standing(mission).map_or(0, |standing| standing.answers.len()),
            who,
            worker: worker.to_owned(),
            control: control.clone(),
            questions: Vec::new(),
            heard: HashSet::new(),
            onward: None,
        };
        self.steps.entry(job).insert_entry(step).get().token.clone()
    }

    pub fn dismiss(&mut self, job: u64) {
        self.steps.remove(&job);
    }

    /// Whether it waits for a person, as of the last `reply`.
    pub fn is_asking(&self, job: u64) -> bool {
        self.steps.get(&job).is_some_and(Step::is_asking)
    }

    /// Gives what there is to record at once.
    pub fn receive(&mut self, Call { token, request }: Call, caller: Caller, screen: &Screen) -> Option<Change> {
        let refusal = match (self.steps.values_mut().find(|step| step.token == token), request) {
            (None, _) => "this step is no longer running",
            (Some(_), Request::Usage(usage)) if usage.usd.is_some_and(|usd| usd < 0.0) => "a cost cannot be negative",
            (Some(step), Request::Usage(Usage { tokens, usd, .. })) => {
                self.reporters.push(caller);
                let (actor, worker) = (step.who.actor(), step.worker.clone());
                return Some(Change::Used {
                    actor,
                    worker,
                    usage: Usage::new(tokens, usd),
                    replaces: Usage::default(),
                });
            }
            (Some(step), Request::Ask(text)) => {
                step.ask(&text, false, caller, screen);
                return None;
            }
        };
        let _ = caller.send(Err(refusal.to_owned()));
        None
    }

    pub fn plead(&mut self, job: u64, plea: Plea, screen: &Screen) {
        match (self.steps.get_mut(&job), plea) {
            (Some(step), Plea::Tool(text, caller)) => step.ask(&text, true, caller, screen),
            (Some(step), Plea::Onward(caller)) => step.onward = Some(caller),
            (None, _) => {}
        }
    }

    /// The questions to put to a person.
    pub fn questions(&self, mission: &Mission) -> Vec<Change> {
        let raise = |step: &Step| {
            let standing =
                step.who.standing(mission).filter(|it| it.hold.is_none() && step.answer_in(mission).is_none())?;
            let question = step.questions.first().filter(|question| !question.caller.is_closed())?;
            let hold = Hold::Question { text: question.text.clone(), for_a_tool: question.for_a_tool };
            Some(match step.who.run().cloned() {
                Some(run) => Change::Held { run, hold, evidence: Vec::new() },
                None => Change::DraftHeld { request: standing.at.1, hold },
            })
        };
        self.steps.values().filter(|step| !step.control.is_cancelled()).filter_map(raise).collect()
    }

    /// Call after each transaction. Replies to whoever the mission now has a reply for, and gives what that leaves
    /// to record.
    pub fn reply(&mut self, mission: &Mission) -> Vec<Change> {
        let mut used = Vec::new();
        self.reporters.drain(..).for_each(|caller| _ = caller.send(Ok(None)));
        for step in self.steps.values_mut() {
            step.questions.retain(|question| !question.caller.is_closed());
            while let Some((at, Exchange { answer, allowed, .. })) = step.answer_in(mission) {
                step.heard.insert(at);
                if *allowed == Some(true) {
                    used.push(Change::LeaveUsed { run: step.who.run().cloned(), answer: at });
                }
                let reply =
                    if *allowed == Some(false) { Err(answer.clone().unwrap_or_default()) } else { Ok(answer.clone()) };
                let _ = step.questions.remove(0).caller.send(reply);
            }
            step.clear(mission);
            step.control.set_waiting(step.is_asking());
        }
        used
    }
}
