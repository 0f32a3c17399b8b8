//! Changes that a worker may not land without a person.

use crate::support::Project;

fn guarded(work: &str, ticket: &str) -> Project {
    let project = Project::new();
    project.commit("test.sh", "test -f feature\n");
    project.commit("db/1.sql", "");
    project.worker(work, "attempts = 1\nprotect = 'db/**'");
    project.approve(&format!(
        "tickets: [{{ id: a, title: A, verify: sh test.sh, {ticket} }}, {{ id: free, run: git rm -q README }}]"
    ));
    project
}

#[test]
fn a_worker_that_weakens_its_own_check_is_held_and_can_be_sent_back() {
    let project = guarded(
        "if grep -q 'changes test.sh' $MISSION_PROMPT; then git show $MISSION_BASE:test.sh > test.sh; touch feature; else echo true > test.sh; fi",
        "",
    );
    project.mission("run").exits(3).says("It changes test.sh, which a check runs.");
    assert_eq!(
        (project.decisions(), project.tickets()),
        ("approval_required:a".into(), "a:in_progress free:completed".into())
    );
    project.decide("redirect 'Leave the test alone.'").exits(0);
    project.mission("run").exits(0);
    assert_eq!(project.ok("git show mission/m:test.sh"), "test -f feature");
}

#[test]
fn each_guard_holds_unless_the_ticket_names_the_file_or_a_person_accepts() {
    for (work, path, words) in [
        ("rm db/1.sql", "db/1.sql", "deletes db/1.sql"),
        ("touch db/2.sql", "db", "db/2.sql, which is protected"),
        ("echo >> .mission/config.toml", ".mission/*", "config.toml, which is protected"),
        ("touch .gitlab-ci.yml", ".gitlab-ci.yml", "which is protected"),
    ] {
        let work = format!("touch feature; {work}");
        guarded(&work, &format!("paths: '{path}'")).mission("run").exits(0);
        let project = guarded(&work, "paths: feature");
        project.mission("run").exits(3).says(words);
        project.mission("accept a").exits(0);
        project.mission("run").exits(0);
    }
}

#[test]
fn accepting_one_change_to_a_protected_file_accepts_no_other() {
    let project = guarded("echo $MISSION_ATTEMPT > db/1.sql; test $MISSION_ATTEMPT = 1 || touch feature", "");
    project.ok("perl -pi -e 's/attempts = 1/attempts = 2/' .mission/config.toml");
    for _ in 0..2 {
        project.mission("run").exits(3).says("db/1.sql, which is protected");
        project.decide("accept").exits(0);
    }
    project.mission("run").exits(0);
}
