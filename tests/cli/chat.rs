//! Talking with the lead and to workers.

use crate::support::{Project, until};

#[test]
fn the_lead_answers_while_the_work_goes_on_and_remembers_what_was_said() {
    let project = Project::new();
    let script = format!(
        "if test $MISSION_ROLE = chat; then
             cp $MISSION_PROMPT $SIGNALS/prompt; touch scribble; git mission worker usage --tokens 9
             git mission worker ask Why || git mission cancel || echo 'All is well.'
         else touch $SIGNALS/working; {}; touch a; fi",
        until("go")
    );
    project.worker(&script, "lead = 'script'");
    project.approve("tickets: { id: a, title: Work }");
    let runner = project.background("run");
    project.wait_for("working");
    project.mission("chat 'How is it going?'").exits(0).says("All is well.").says("next: git mission log -f");
    assert_eq!(project.json("chat 'And now?'")["proposal"], serde_json::Value::Null);
    let prompt = project.signalled("prompt");
    assert!(
        ["a (in_progress)", "They: How is it going?", "And now?"].iter().all(|words| prompt.contains(words)),
        "{prompt}"
    );
    project.signal("go");
    runner.finish().exits(0);
    assert_eq!((project.files("mission/m"), project.json("cost")["lead"]["tokens"].clone()), ("a".into(), 18.into()));
    project.mission("log").says("chat with the lead: And now?");
}

#[test]
fn a_proposal_that_is_not_valid_is_reported_and_changes_nothing() {
    let project = Project::new();
    project.worker("echo 'tickets: { id: a, title: A, needs: z }' > $MISSION_OUTPUT; echo There.", "lead = 'script'");
    project.approve("tickets: { id: a, title: Work }");
    project
        .mission("chat 'Split it.'")
        .exits(0)
        .says("There.")
        .says("revision was not taken")
        .says("next: git mission run");
    project.mission("chat").exits(1).says("there is no message");
}

#[test]
fn a_message_is_never_lost_on_a_worker_that_cannot_hear_it_in_time() {
    let project = Project::new();
    project.worker(&format!("touch $SIGNALS/working; {}; cp $MISSION_PROMPT $MISSION_TICKET", until("go")), "");
    project.approve("tickets: [{ id: a, title: A }, { id: b, title: B, needs: a }, { id: c, run: 'true' }]");
    let runner = project.background("run");
    project.wait_for("working");
    project.ok("git mission chat a 'Mind the gap.' && git mission chat b 'Go slowly.'");
    project.mission("chat c Hello").exits(1).says("no worker would read it");
    project.signal("go");
    runner.finish().exits(0);
    assert!(
        project.ok("git show mission/m:a").contains("Mind the gap.")
            && project.ok("git show mission/m:b").contains("Go slowly.")
    );
    assert_eq!(project.listed("runs", &["attempt"]), "1 1 1");
    project.mission("chat a Late").exits(1).says("git mission retry a");
}

#[test]
fn what_was_said_in_chat_reaches_the_leads_draft() {
    let project = Project::new();
    project.worker("cp $MISSION_PROMPT $SIGNALS/$MISSION_ROLE; echo Noted.", "lead = 'script'\nattempts = 1");
    project.ok("git mission new Export; git mission chat 'Admins may export too.'");
    project.mission("run").exits(3);
    assert!(project.signalled("requirements").contains("They: Admins may export too.\nYou: Noted."));
}

#[test]
fn a_message_answers_a_worker_that_has_asked_and_goes_to_the_lead_once_it_has_finished() {
    let project = Project::new();
    let script = "test $MISSION_ROLE != chat || exec tail -1 $MISSION_PROMPT; git mission worker ask Zone > zone";
    project.worker(script, "lead = 'script'");
    project.approve("tickets: { id: a, title: Work }");
    project.mission("run").exits(3);
    project.ok("git mission chat a UTC; git mission run");
    assert_eq!(project.ok("git show mission/m:zone"), "UTC");
    project.mission("chat a Why").exits(0).says("About ticket a, whose worker has finished: Why");
}
