//! Asking about missions, and saying which one is meant.

use crate::support::Project;

#[test]
fn status_has_the_documented_fields() {
    let project = Project::new();
    project.approve("tickets: [{ id: a, run: touch a }, { id: b, needs: a, run: 'false' }]");
    project.mission("run").exits(3);
    let status = project.json("status");
    for (key, value) in
        [("id", "m"), ("title", "Test"), ("stage", "execution"), ("base", "main"), ("branch", "mission/m")]
    {
        assert_eq!(status[key], value);
    }
    assert_eq!(project.state(), "pending_operator_decision");
    assert_eq!(project.listed("tickets", &["id", "title", "needs"]), r#"a:touch a:[] b:false:["a"]"#);
    assert_eq!(project.listed("runs", &["ticket", "state", "outcome"]), "a:accepted:passed b:proposed:failed");
    assert_eq!(project.listed("changements", &["commit", "state"]), format!("{}:applied", project.changement("a")));
    assert_eq!(project.listed("decisions", &["kind", "ticket"]), "failed_step:b");
    assert_eq!(status["decisions"], project.json("decisions"));
    assert_eq!((&status["findings"], &status["usage"]["usd"]), (&serde_json::json!([]), &serde_json::Value::Null));
    assert!(project.ok("git mission status").ends_with("next: git mission retry b"));
}

#[test]
fn log_show_and_diff_take_any_unique_prefix() {
    let project = Project::new();
    project.complete(
        "tickets: [{ id: api, run: echo one > api }, { id: app, run: touch app }, { id: web, run: touch web }]",
    );
    project.mission("show ap").exits(1).says("`ap` could mean api or app");
    project.mission("show wbe").exits(1).says("did you mean `web`?");
    assert_eq!(project.json("show w")["id"], "web");
    assert_eq!(project.json(&format!("show {}", &project.changement("api")[..8]))["ticket"], "api");
    assert!(project.ok("git mission diff api").ends_with("+one"));
    assert_eq!(project.json("diff")[0]["files"].as_array().unwrap().len(), 3);
    let events = project.json("log w");
    let events: Vec<_> = events.as_array().unwrap().iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(events, ["run_started", "run_passed", "landed"]);
}

#[test]
fn a_command_acts_on_the_named_mission_or_else_the_current_one() {
    let project = Project::new();
    project.mission("status").exits(1).says("no mission yet");
    project.propose("tickets: { id: a, run: touch a }").exits(0);
    project.ok("git mission new --file ../plan.yaml --id second");
    assert_eq!((&project.json("status")["id"], &project.json("status -m m")["id"]), (&"second".into(), &"m".into()));
    project.mission("approve -m m").exits(0).says("next: git mission run -m m");
    project.ok("rm .git/git-mission/current");
    project.mission("status").exits(1).says("not clear which mission");
    project.ok("git mission switch sec");
    assert_eq!(project.json("status")["id"], "second");
    let list = project.json("list");
    assert_eq!([&list[0]["state"], &list[1]["state"], &list[1]["stage"]], ["in_progress", "decomposed", "tickets"]);
}

#[test]
fn outside_a_repository_the_error_points_to_the_demo() {
    Project::new()
        .sh("cd ../home; GIT_CEILING_DIRECTORIES=${PWD%/*} git mission status")
        .exits(1)
        .says("git mission demo");
}
