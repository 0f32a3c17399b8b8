//! The tools that an agent is given in a person's own conversation.

use serde_json::{Value, json};

use crate::support::Project;

fn call(project: &Project, name: &str, arguments: Value) -> (bool, String) {
    let result = project.mcp("tools/call", json!({ "name": name, "arguments": arguments }));
    (result["isError"] != true, result["content"][0]["text"].as_str().unwrap().to_owned())
}

#[test]
fn a_proposal_waits_for_a_person_and_does_not_take_their_next_approval() {
    let project = Project::new();
    project.worker("touch $SIGNALS/led", "lead = 'script'");
    project.propose("tickets: { id: a, run: touch a }").exits(0);
    let (is_done, said) = call(&project, "propose_mission", json!({ "goal": "Add CSV", "context": "Use semicolons." }));
    let id = said.split(' ').nth(1).unwrap();
    assert!(is_done && said.contains("is awaiting_approval"), "{said}");
    project.ok("git mission approve && git mission run");
    project.ok(&format!("git mission switch {id}"));
    project.mission("run").exits(3).says("An agent has proposed it");
    project.mission("log").says("chat proposed it");
    assert_eq!((project.state(), project.outside("signals/led").exists()), ("awaiting_approval".into(), false));
    project.mission("approve").exits(0);
    assert_eq!(project.state(), "pending");
    project.mission("plan --prompt").says("Add CSV").says("Use semicolons.");
}

#[test]
fn the_other_tools_only_read_and_a_bad_call_creates_nothing() {
    let project = Project::new();
    project.worker("true", "lead = 'script'");
    project.complete("tickets: { id: a, run: touch a }");
    let (refs, tools) = (project.ok("git for-each-ref"), project.mcp("tools/list", json!({})));
    let names: Vec<_> = tools["tools"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(names.join(" "), "propose_mission list_missions mission_status mission_plan mission_log mission_show");
    for (name, arguments, command) in [
        ("list_missions", json!({}), "list"),
        ("mission_status", json!({ "mission": "m" }), "status"),
        ("mission_plan", json!({}), "plan"),
        ("mission_log", json!({ "ticket": "a" }), "log a"),
        ("mission_show", json!({ "id": "a" }), "show a"),
    ] {
        assert_eq!(serde_json::from_str::<Value>(&call(&project, name, arguments).1).unwrap(), project.json(command));
    }
    for (name, arguments, cause) in [
        ("approve", json!({}), "no tool"),
        ("propose_mission", json!({ "goal": " " }), "empty"),
        ("propose_mission", json!({ "goal": "G", "contxt": "C" }), "context"),
        ("propose_mission", json!({ "goal": "G", "context": "x".repeat(70_000) }), "64 KiB"),
        ("mission_status", json!({ "mission": "nope" }), "no mission"),
    ] {
        let (is_done, said) = call(&project, name, arguments);
        assert!(!is_done && said.contains(cause), "{said}");
    }
    assert_eq!(project.ok("git for-each-ref"), refs);
}
