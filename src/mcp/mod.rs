//! The way in from a conversation with an agent. It can propose a mission and read missions, and gives no verdict.

use serde::Serialize;

use crate::actions::queries::LogFilter;
use crate::actions::{NewMission, Origin, Surroundings, Workspace};
use crate::error::{Context, Error, Result};
use crate::worker::mcp::{self, Call, Offered, Toolbox};

/// Of a goal and its context together. Every worker reads them.
const LONGEST: usize = 64 << 10;
const LOGGED: usize = 100;

const TOOLS: [Offered; 6] = [
    Offered {
        name: "propose_mission",
        purpose: "Propose a mission: a piece of work that coding agents plan, carry out and verify in this repository. Use \
                  it when the user asks for a mission. `goal` is one line. `context` is all from this conversation that \
                  its planner needs and cannot see: what was decided and ruled out, files, errors and constraints. Nothing \
                  starts until the user approves it in their own terminal; never do that for them.",
        required: &["goal"],
        optional: &["context"],
    },
    Offered {
        name: "list_missions",
        purpose: "List this repository's missions, with their states.",
        required: &[],
        optional: &[],
    },
    Offered {
        name: "mission_status",
        purpose: "Read where a mission stands: tickets, open decisions, findings, cost, and what the user types next. \
                  `mission` is its id; without that, the user's current one.",
        required: &[],
        optional: &["mission"],
    },
    Offered {
        name: "mission_plan",
        purpose: "Read a mission's goal, requirements and tickets.",
        required: &[],
        optional: &["mission"],
    },
    Offered {
        name: "mission_log",
        purpose: "Read a mission's last 100 events, or one ticket's.",
        required: &[],
        optional: &["mission", "ticket"],
    },
    Offered {
        name: "mission_show",
        purpose: "Read one ticket, run, criterion or decision of a mission, by its `id`, with its history and evidence.",
        required: &["id"],
        optional: &["mission"],
    },
];

struct Missions(Surroundings);

/// On standard input and output, until that closes.
pub fn serve(surroundings: Surroundings) -> Result<()> {
    mcp::serve(Missions(surroundings))
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).context("could not write JSON")
}

fn propose(workspace: &Workspace, call: &Call) -> Result<String> {
    let (goal, context) = (call.required("goal")?, call.optional("context")?.unwrap_or_default());
    if goal.len() + context.len() > LONGEST {
        return Err(Error::new(format!("the goal and its context are over {} KiB", LONGEST >> 10)).help("sum them up"));
    }
    let origin = Origin::Suggestion { goal, context, agent: &call.client };
    let record = workspace.create(&NewMission { origin, id: None, base: None })?;
    let (id, state) = (record.mission().id(), record.mission().state());
    Ok(format!(
        "Mission {id} is {state}. Tell the user to type these themselves:\n\
         git mission switch {id}\ngit mission plan\ngit mission approve\ngit mission run"
    ))
}

impl Toolbox for Missions {
    fn offered(&self) -> Vec<Offered> {
        TOOLS.into()
    }

    async fn call(&self, call: &Call) -> Result<String> {
        let mission = call.optional("mission")?.map(str::to_owned).or(self.0.mission.clone());
        let workspace = Workspace::open(Surroundings { mission, ..self.0.clone() })?;
        match &*call.tool {
            "propose_mission" => propose(&workspace, call),
            "list_missions" => json(&workspace.list()?.missions),
            "mission_status" => json(&workspace.status(workspace.preview()?.mission())?),
            "mission_plan" => json(&workspace.plan(workspace.preview()?.mission())?),
            "mission_log" => {
                let filter = LogFilter { ticket: call.optional("ticket")?, limit: LOGGED, routine: false };
                json(&filter.history(&workspace.preview()?)?)
            }
            _ => json(&workspace.show(&workspace.preview()?, call.required("id")?)?),
        }
    }
}
