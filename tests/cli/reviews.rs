//! The review, and its findings.

use crate::support::{Project, write};

const PLAN: &str =
    "requirements: { criteria: { id: R1, text: It works. } }\ntickets: { id: a, title: Work, covers: R1 }";
const TWO: &str = "summary: Fine.
criteria: [{ id: R1, verdict: met, evidence: I ran it. }]
findings: [{ title: Loses data, priority: P0, file: a, line: 1 }, { title: '<b>Slow</b> | @you', priority: P2 }]";

/// The reviewer hands in `$SIGNALS/review`, unless `script` has left first.
fn reviewed_by(script: &str) -> Project {
    let project = Project::new();
    write(&project.outside("signals/review"), TWO);
    let reviewer = format!("cat > $SIGNALS/prompt; touch scribble; {script}\ncp $SIGNALS/review $MISSION_OUTPUT");
    project.worker(
        "echo $MISSION_TICKET > $MISSION_TICKET",
        &format!("reviewer = 'r'\nworkers.r.command = '''{reviewer}'''"),
    );
    project
}

fn id(project: &Project, priority: &str) -> String {
    let findings = project.json("findings");
    findings.as_array().unwrap().iter().find(|it| it["priority"] == priority).unwrap()["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn an_open_p0_keeps_it_from_shipping_and_only_the_chosen_finding_is_fixed() {
    let project = reviewed_by("git mission worker usage --tokens 7");
    project.complete(PLAN);
    project.mission("review").says("r has reviewed").says("I ran it.").says("Loses data");
    assert_eq!(
        (project.files("mission/m"), project.json("cost")["reviewer"]["tokens"].clone()),
        ("a".into(), 7.into())
    );
    let (p0, states) = (id(&project, "P0"), || project.listed("findings", &["priority", "state"]));
    project.mission("approve").exits(0);
    project.mission("ship --merge").exits(1).says("Loses data");
    project.mission(&format!("findings defer {p0}")).exits(0);
    project.mission("ship --merge").exits(1).says("is deferred");

    project.mission(&format!("fix {p0}")).exits(0);
    assert_eq!(states(), "P0:investigating P2:open");
    project.mission("run").exits(0);
    assert_eq!(
        (states(), project.listed("changements", &["state"])),
        ("P2:open P0:resolved".into(), "applied applied".into())
    );
    project.mission("ship --merge").exits(1).says("not approved");
    project.mission("revert fix").exits(0);
    assert_eq!(states(), "P0:open P2:open");

    project.ok(&format!(
        "git mission findings dismiss {p0} --note Meant. && git mission run && git mission review --again"
    ));
    assert!(states() == "P2:open P0:dismissed" && project.signalled("prompt").contains("Meant."));
    project.ok("git mission approve && git mission ship --merge");
    project
        .mission("report")
        .says(r"\<b\>Slow\</b\> \| \@&#8288;you")
        .says("dismissed (Tester) Meant.")
        .says("| reviewer |");
}

#[test]
fn invalid_output_is_sent_back_and_never_counts_as_a_clean_review() {
    for script in [
        "exit 0",
        "echo LGTM > $MISSION_OUTPUT; exit",
        "echo 'summary: Fine.' > $MISSION_OUTPUT; exit",
        "cp $SIGNALS/review $MISSION_OUTPUT; exit 1",
    ] {
        let project = reviewed_by(&format!("test -e $SIGNALS/mended || {{ {script}; }}"));
        project.approve(PLAN);
        project.mission("run").exits(3).says("none of its 3 answers was taken");
        assert!(project.signalled("prompt").contains("Your last answer was not taken"));
        project.mission("review").says("no review yet");
        project.mission("approve").exits(1);
        project.signal("mended");
        project.ok("git mission retry && git mission run");
        assert_eq!(project.listed("findings", &["priority"]), "P0 P2");
    }
}

#[test]
fn a_chat_about_a_finding_marks_it_as_being_investigated() {
    let project = reviewed_by("test $MISSION_ROLE = review || { echo Because.; exit; }");
    project.complete(PLAN);
    project.mission(&format!("chat {} 'Why?'", id(&project, "P0"))).exits(0).says("Because.");
    assert!(project.signalled("prompt").contains("Loses data"));
    assert_eq!(project.listed("findings", &["state"]), "investigating open");
}

#[test]
fn the_runner_finds_a_removed_test_with_no_reviewer() {
    let project = Project::new();
    project.commit("test_it.py", "def test_one(): pass\ndef test_two(): pass\n");
    project.complete("tickets: { id: a, run: 'echo \"def test_one(): pass\" > test_it.py' }");
    project.mission("findings").says("removes `test_two`").says("found by the runner").says("changed by a.");
}

#[test]
fn a_dismissed_finding_that_turns_out_graver_opens_again() {
    let project = reviewed_by("");
    project.complete(PLAN);
    project.mission(&format!("findings dismiss {}", id(&project, "P2"))).exits(0);
    write(&project.outside("signals/review"), &TWO.replace("P2", "P1"));
    project.mission("review --again").exits(0);
    assert_eq!(project.listed("findings", &["priority", "state"]), "P0:open P1:open");
}
