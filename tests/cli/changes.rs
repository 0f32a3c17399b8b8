//! Changing the plan midway, and commenting on it.

use crate::support::{Project, until, write};

#[test]
fn a_changed_plan_shows_what_it_resets_keeps_finished_work_and_waits_for_approval() {
    let project = Project::new();
    let same = format!("{{ id: same, needs: done, run: 'echo x >> $SIGNALS/same; {}; touch same' }}", until("go"));
    project.approve(&format!(
        "tickets: [{{ id: done, run: echo x >> done }}, {same}, {{ id: old, needs: done, run: 'touch half $SIGNALS/old; sleep 600' }}]"
    ));
    let runner = project.background("run --wait");
    ["same", "old"].into_iter().for_each(|name| project.wait_for(name));
    let plan = format!(
        "title: Test\ntickets: [{{ id: done, run: 'false' }}, {same}, {{ id: old, run: touch old }}, {{ id: new, run: touch new }}]"
    );
    write(&project.outside("plan.yaml"), &plan);
    let shown = project.mission("plan --file ../plan.yaml").exits(0).says("+    run: touch old");
    shown
        .says("old   is reset")
        .says("new   is new")
        .says("done  has changed, but is finished")
        .says("next: git mission approve");
    assert_eq!(
        (project.state(), project.tickets()),
        ("decomposed".into(), "done:completed same:in_progress old:in_progress new:pending".into())
    );
    project.ok("rm -r .git/git-mission/cache");
    project.mission("plan").says("Since the last approval").says("is reset");
    project.mission("approve").exits(0);
    project.signal("go");
    runner.finish().exits(0);
    assert_eq!((project.files("mission/m"), project.signalled("same")), ("done new old same".into(), "x".into()));
    assert_eq!(project.ok("git show mission/m:done"), "x");
    assert_eq!(project.files(project.json("show old")["runs"][0]["kept"][0].as_str().unwrap()), "done half");
}

#[test]
fn a_finished_ticket_cannot_drop_out_and_a_changed_plan_needs_a_new_review() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    project.mission("approve").exits(0);
    project.ok("git mission plan --yaml > ../same.yaml");
    project.mission("plan --file ../same.yaml").exits(0).says("unchanged").says("next: git mission ship");
    project
        .sh("echo '{title: T, tickets: {id: b, run: touch b}}' | git mission plan --file -")
        .exits(0)
        .says("stay in the plan: a");
    project.mission("ship --merge").exits(1).says("not approved");
    project.ok("git mission approve && git mission run");
    assert_eq!((project.tickets(), project.state()), ("a:completed b:completed".into(), "pending_review".into()));
}

#[test]
fn edits_that_make_a_bad_plan_change_nothing_and_are_not_lost() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: touch a }");
    let edit = |script: &str| project.sh(&format!("GIT_EDITOR=\"perl -pi -e '{script}'\" git mission plan --edit"));
    let refused = edit("s/run: touch a/rnu: touch precious/").exits(1).says("unknown key `rnu`");
    let file = refused.err.rsplit_once("--file ").unwrap().1.trim();
    assert!(project.ok(&format!("cat {file}")).contains("precious") && project.state() == "in_progress");
    edit("s/touch a/touch b/").exits(0).says("a  has changed, and has not started");
    project.ok("git mission approve && git mission run");
    assert_eq!(project.files("mission/m"), "b");
}

#[test]
fn a_comment_is_anchored_to_a_ticket_a_criterion_or_a_passage_and_reaches_the_worker() {
    let project = Project::new();
    project.worker("cp $MISSION_PROMPT $SIGNALS/$MISSION_TICKET; touch $MISSION_TICKET", "");
    project.approve(
        "requirements: { criteria: { id: R1, text: Only staff can export. } }
tickets: [{ id: api, description: \"Keep the\\n current filters.\", covers: R1 }, { id: web, title: Keep the button }]",
    );
    project.ok("git mission comment ap First.; git mission comment R1 Second.; git mission comment 'the current filters' Third.");
    project.mission("comment 'Keep the' x").exits(1).says("ticket api and ticket web");
    project.mission("comment 'no such words' x").exits(1).says("the plan does not say");
    project.mission("comment web x --quote filters").exits(1).says("ticket web does not say");
    project.mission("comment web Fourth. --quote 'Keep the'").exits(0);
    let comments = project.json("plan")["comments"].as_array().unwrap().clone();
    let anchors: Vec<_> =
        comments.iter().map(|it| format!("{}/{}", it["target"], it["quote"]).replace('"', "")).collect();
    assert_eq!(anchors, ["api/null", "R1/null", "api/the current filters", "web/Keep the"]);
    project.mission("show R1").says("Second.");
    project.mission("show api").says("Tester on ticket api").says("Third.");
    project.mission("run").exits(0);
    let reads =
        |ticket| ["First.", "Second.", "Third.", "Fourth."].map(|words| project.signalled(ticket).contains(words));
    assert_eq!((reads("api"), reads("web")), ([true, true, true, false], [false, false, false, true]));
}
