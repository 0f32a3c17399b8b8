//! Workers: what the settings say of each, and which one takes a prompt.

use schemars::JsonSchema;
use serde::Deserialize;

use super::document::Findings;
use super::settings::parse_timeout;
use super::text::{self, words};
use super::{Actor, Mission, Patience, Plan, Settings, Ticket};
use crate::error::{Error, Result};

const MOST_TURNS: u32 = 500;

words! {
    /// A supported agent. Its name is also its program's.
    #[derive(JsonSchema)]
    Agent {
        /// Claude Code.
        Claude = "claude",
        /// Codex.
        Codex = "codex",
        /// Gemini CLI.
        Gemini = "gemini",
        /// opencode.
        Opencode = "opencode",
    }
}

/// Give one of `agent`, `acp` and `command`. A worker that has an agent's name needs none.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerSetting {
    pub agent: Option<Agent>,
    /// A command that starts any other agent that speaks the Agent Client Protocol.
    pub acp: Option<String>,
    /// Runs under `sh -c` in a lane, with the prompt on standard input and in `$MISSION_PROMPT`.
    pub command: Option<String>,
    /// As the agent names it. Default: the agent's own choice. A command gets it as `$MISSION_MODEL`.
    pub model: Option<String>,
    /// How many tool calls an agent may make in one go, before a person is asked. Default: 500.
    #[schemars(range(min = 1))]
    pub max_turns: Option<u32>,
    /// How long one attempt may take. Default: the settings' `timeout`.
    pub timeout: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Program<'a> {
    Agent(Agent),
    Acp(&'a str),
    Command(&'a str),
}

/// A worker as one job gets it.
#[derive(Debug, Clone, Copy)]
pub struct Worker<'a> {
    pub name: &'a str,
    pub program: Program<'a>,
    pub model: Option<&'a str>,
    pub max_turns: u32,
    pub patience: Patience,
}

impl Agent {
    /// In the order in which one is looked for.
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.as_ref() == name)
    }

    pub fn how_to_install(self) -> &'static str {
        match self {
            Self::Claude => "npm install -g @anthropic-ai/claude-code",
            Self::Codex => "npm install -g @openai/codex",
            Self::Gemini => "npm install -g @google/gemini-cli",
            Self::Opencode => "npm install -g opencode-ai",
        }
    }

    pub fn how_to_log_in(self) -> &'static str {
        match self {
            Self::Claude => "log in with `claude auth login`, or set ANTHROPIC_API_KEY",
            Self::Codex => "log in with `codex login`",
            Self::Gemini => "start `gemini` once to log in, or set GEMINI_API_KEY",
            Self::Opencode => "log in with `opencode auth login`",
        }
    }
}

impl WorkerSetting {
    fn programs(&self) -> impl Iterator<Item = Program<'_>> {
        let (acp, command) = (self.acp.as_deref().map(Program::Acp), self.command.as_deref().map(Program::Command));
        [self.agent.map(Program::Agent), acp, command].into_iter().flatten()
    }

    pub(super) fn check(&self, name: &str, findings: &mut Findings) {
        let (path, help) = (format!("workers/{name}"), "give one of `agent`, `acp` and `command`");
        match self.programs().count() {
            0 if Agent::named(name).is_none() => {
                findings.add_unless_pruned(&path, format!("worker `{name}` has nothing to run"), help)
            }
            0 | 1 => {}
            _ => findings.add(&path, format!("worker `{name}` has more than one thing to run"), help),
        }
    }
}

impl Worker<'_> {
    /// Whether the runner follows it call by call. A command is only started and waited for.
    pub fn is_an_agent(&self) -> bool {
        !matches!(self.program, Program::Command(_))
    }

    pub fn describe(&self) -> String {
        let program = match self.program {
            Program::Agent(agent) => format!("the agent {agent}"),
            Program::Acp(command) => format!("{command} (ACP)"),
            Program::Command(command) => command.to_owned(),
        };
        self.model.iter().fold(program, |program, model| format!("{program}, with {model}"))
    }
}

fn what_to_install() -> String {
    let commands = Agent::ALL.map(|agent| format!("\n  {}", agent.how_to_install())).concat();
    format!("install one of these agents and log in, or define a worker in .mission/config.toml:{commands}")
}

impl Settings {
    /// A supported agent is a worker without being defined.
    fn named<'a>(&'a self, name: &'a str) -> Option<Worker<'a>> {
        let setting = self.workers.get(name);
        let program = setting.and_then(|it| it.programs().next()).or_else(|| Agent::named(name).map(Program::Agent))?;
        let timeout = setting.and_then(|it| parse_timeout(it.timeout.as_ref()?)).unwrap_or(self.patience.timeout);
        Some(Worker {
            name,
            program,
            model: setting.and_then(|it| it.model.as_deref()),
            max_turns: setting.and_then(|it| it.max_turns).unwrap_or(MOST_TURNS),
            patience: Patience { timeout, ..self.patience },
        })
    }

    fn installed<'a>(&self, worker: Worker<'a>) -> Result<Worker<'a>> {
        match worker.program {
            Program::Agent(agent) if !self.agents.contains(&agent) => {
                Err(Error::new(format!("the agent {agent} is not on PATH"))
                    .help(format!("install it with `{}`", agent.how_to_install())))
            }
            _ => Ok(worker),
        }
    }

    /// The one that the settings choose, else the only one with no other role, else the lead, else the first agent on `PATH`.
    fn default_worker(&self) -> Option<&str> {
        let others: Vec<&String> = self
            .workers
            .keys()
            .filter(|name| ![self.lead.as_ref(), self.reviewer.as_ref()].contains(&Some(name)))
            .collect();
        self.worker.as_deref().or(match others[..] {
            [only] => Some(only),
            [] => self.lead.as_deref().or(self.agents.first().map(AsRef::as_ref)),
            _ => None,
        })
    }

    /// The worker that takes this ticket's prompts.
    pub fn worker<'a>(&'a self, ticket: &'a Ticket) -> Result<Worker<'a>> {
        let (id, names) = (&ticket.id, self.worker_names());
        let Some(name) = ticket.worker.as_deref().or(self.default_worker()) else {
            return Err(match names.is_empty() {
                true => Error::new(format!("ticket {id} needs a worker, and no coding agent is on PATH"))
                    .help(what_to_install()),
                false => Error::new(format!("ticket {id} needs a worker, and the settings choose none")).help(format!(
                    "set `worker` in .mission/config.toml or in the ticket to {}",
                    text::list(names, "or")
                )),
            });
        };
        let worker = self.named(name).ok_or_else(|| {
            Error::new(format!("ticket {id} needs the worker `{name}`, which the settings do not define")).help(
                match names.is_empty() {
                    true => format!(
                        "add this to .mission/config.toml:\n[workers.{name}]\ncommand = \"my-agent --prompt-file $MISSION_PROMPT\""
                    ),
                    false => text::suggest(name, &names),
                },
            )
        })?;
        self.installed(Worker { model: ticket.model.as_deref().or(worker.model), ..worker })
    }

    /// The worker, the lead and the reviewer, installed or not.
    pub fn usual_workers(&self) -> Vec<Worker<'_>> {
        let names = [self.default_worker(), self.lead.as_deref(), self.reviewer.as_deref()];
        names.into_iter().flatten().filter_map(|name| self.named(name)).collect()
    }

    /// Only a supported agent leads without being named so: any other worker may not know how to hand in a draft.
    pub fn lead(&self) -> Result<Worker<'_>> {
        if let Some(name) = &self.lead {
            return self.in_role("lead", name);
        }
        let usual = self.default_worker().and_then(|name| self.named(name));
        match (usual, self.worker_names().first()) {
            (Some(worker @ Worker { program: Program::Agent(_), .. }), _) => self.installed(worker),
            (_, Some(&first)) => Err(Error::new("no agent is set as the lead").help(format!(
                "add this at the top of .mission/config.toml:\nlead = {}",
                toml::Value::from(usual.map_or(first, |worker| worker.name))
            ))),
            (_, None) => Err(Error::new("there is no coding agent on PATH to draft the plan").help(what_to_install())),
        }
    }

    /// `None` if your own approval is the whole review.
    pub fn reviewer(&self, plan: &Plan) -> Result<Option<Worker<'_>>> {
        if let Some(name) = &self.reviewer {
            return self.in_role("reviewer", name).map(Some);
        }
        let has_workers =
            plan.tickets.iter().any(|ticket| ticket.last_worker_step().is_some() && ticket.merges.is_none());
        let usual = self.default_worker().and_then(|name| self.named(name));
        usual
            .filter(|it| has_workers && matches!(it.program, Program::Agent(_)))
            .map(|it| self.installed(it))
            .transpose()
    }

    /// `None` too if a person has chosen to go without.
    pub fn reviewer_now(&self, mission: &Mission) -> Result<Option<Worker<'_>>> {
        if mission.skips_the_reviewer() { Ok(None) } else { self.reviewer(mission.revision.plan()) }
    }

    /// The lead, or for want of one the reviewer.
    pub fn chat_partner(&self, plan: &Plan) -> Result<Worker<'_>> {
        self.lead().or_else(|error| self.reviewer(plan)?.ok_or(error))
    }

    fn in_role<'a>(&'a self, role: &str, name: &'a str) -> Result<Worker<'a>> {
        let undefined = || {
            Error::new(format!("the {role} is `{name}`, which the settings do not define"))
                .help(text::suggest(name, self.worker_names()))
        };
        self.installed(self.named(name).ok_or_else(undefined)?)
    }

    /// Whose name a report of usage goes under. A `run:` step has none.
    pub fn spender<'a>(&'a self, mission: &'a Mission, actor: &Actor) -> &'a str {
        let worker = match actor.run().and_then(|run| mission.runs.get(run)) {
            None if *actor == Actor::Reviewer => self.reviewer(mission.revision.plan()).ok().flatten(),
            None => self.lead().ok(),
            Some(run) => {
                let ticket = mission.in_force().ticket(&run.ticket).filter(|ticket| ticket.is_worker_step(run.step));
                ticket.and_then(|ticket| self.worker(ticket).ok())
            }
        };
        worker.map_or("", |worker| worker.name)
    }

    /// Those that are defined, and then the agents on `PATH`.
    pub fn worker_names(&self) -> Vec<&str> {
        let agents = self.agents.iter().map(AsRef::as_ref).filter(|name: &&str| !self.workers.contains_key(*name));
        self.workers.keys().map(String::as_str).chain(agents).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SettingsFile;

    /// The lead and the default worker, on a machine that has Codex and Gemini CLI.
    fn chosen(source: &str) -> String {
        let mut settings = Settings::from(SettingsFile::read("config.toml", source.as_bytes()).unwrap());
        settings.agents = vec![Agent::Codex, Agent::Gemini];
        let ticket = Ticket::named("a".parse().unwrap());
        [settings.lead(), settings.worker(&ticket)].map(|it| it.map_or("none".into(), |it| it.describe())).join(" / ")
    }

    #[test]
    fn the_first_agent_on_path_serves_unless_the_settings_say_otherwise() {
        for (source, expected) in [
            ("", "the agent codex / the agent codex"),
            ("worker = 'gemini'", "the agent gemini / the agent gemini"),
            ("worker = 'claude'", "none / none"),
            ("workers.gemini.model = 'm'", "the agent gemini, with m / the agent gemini, with m"),
            ("workers.w.command = 'c'", "none / c"),
            ("workers.w.acp = 'c'", "none / c (ACP)"),
            ("lead = 'codex'\nworkers.w.command = 'c'", "the agent codex / c"),
            (
                "lead = 'big'\nworkers.big = { agent = 'codex', model = 'b' }\nworkers.codex.model = 's'",
                "the agent codex, with b / the agent codex, with s",
            ),
        ] {
            assert_eq!(chosen(source), expected, "{source}");
        }
    }
}
