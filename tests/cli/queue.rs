//! What lands, and in what order.

use crate::support::{Project, until};

#[test]
fn two_tickets_that_pass_alone_and_fail_together_never_both_land() {
    let project = Project::new();
    project.settings("[checks]\napart = '! test -f a -a -f b'");
    project.approve(&format!(
        "tickets:
  - {{ id: a, run: 'touch a $SIGNALS/a; {}' }}
  - {{ id: b, run: 'touch b $SIGNALS/b; {}' }}",
        until("b"),
        until("a")
    ));
    project.mission("run").exits(3).says("check apart failed");
    assert!(["a:completed b:failed", "a:failed b:completed"].contains(&project.tickets().as_str()));
    assert_eq!(project.files("mission/m").len(), 1);
    assert_eq!(project.ok("git rev-list --count --first-parent main..mission/m"), "1");
}

#[test]
fn merged_trees_are_checked_at_once_and_rebuilt_when_one_ahead_fails() {
    let project = Project::new();
    // `a` fails only after `b` has been checked on top of it.
    project.approve(&format!(
        "tickets:
  - {{ id: a, run: touch a, verify: 'touch $SIGNALS/checking-a; {}; false' }}
  - {{ id: b, run: 'touch b; {}', verify: 'echo * >> $SIGNALS/seen' }}",
        until("seen"),
        until("checking-a")
    ));
    project.mission("run").exits(3);
    assert_eq!(project.signalled("seen"), "README a b\nREADME b");
    assert_eq!((project.tickets(), project.files("mission/m")), ("a:failed b:completed".into(), "b".into()));
}

#[test]
fn a_dependent_always_sees_its_prerequisites() {
    let project = Project::new();
    let mut random = fastrand::Rng::with_seed(7);
    let ticket = |at: usize| {
        let needs: Vec<String> = (0..at).filter(|_| random.u8(..4) == 0).map(|need| format!("t{need}")).collect();
        format!(
            "  - {{ id: t{at}, needs: [{}], run: 'ls README {} && touch t{at}' }}\n",
            needs.join(","),
            needs.join(" ")
        )
    };
    project.complete(&format!("strategy: parallel-first\ntickets:\n{}", (0..24).map(ticket).collect::<String>()));
    assert_eq!(project.files("mission/m").split(' ').count(), 24);
    project.assert_sound();
}

#[test]
fn a_changement_is_a_merge_of_the_tip_and_the_run_whose_tree_was_checked() {
    let project = Project::new();
    project.complete("tickets: { id: a, title: Add a, run: touch a, verify: test -f a }");
    let run = project.listed("runs", &["id"]);
    assert_eq!(
        project.ok("git log -1 --format='%P%n%B' mission/m"),
        format!(
            "{}\nAdd a\n\nMission: m\nMission-Ticket: a\nMission-Run: {run}",
            project.ok(&format!("echo $(git rev-parse main mission-run/m/{run})"))
        )
    );
    let evidence = &project.json(&format!("show {run}"))["evidence"][1];
    assert_eq!((&evidence["command"], &evidence["exit"]), (&"test -f a".into(), &0.into()));
    assert_eq!(evidence["tree"], project.ok("git rev-parse mission/m^{tree}"));
}

#[test]
fn a_command_that_changes_nothing_completes_without_a_changement() {
    let project = Project::new();
    project.complete("tickets: [{ id: a, run: 'true', verify: 'true' }, { id: b, needs: a, run: touch b }]");
    assert_eq!(project.tickets(), "a:completed b:completed");
    assert_eq!(project.listed("changements", &["ticket"]), "b");
}

#[test]
fn a_failed_ticket_holds_only_its_dependents() {
    let project = Project::new();
    project.approve(
        "tickets:
  - { id: a, run: 'echo tried >> $SIGNALS/a; echo broken; test -f $SIGNALS/mended && touch a' }
  - { id: b, needs: a, run: touch b }
  - { id: c, run: touch c }",
    );
    project.mission("run").exits(3).says("│ broken").says("git mission retry a");
    assert_eq!((project.tickets(), project.signalled("a")), ("a:failed b:pending c:completed".into(), "tried".into()));
    project.signal("mended");
    project.ok("git mission retry a && git mission run");
    assert_eq!(project.files("mission/m"), "a b c");
}

#[test]
fn a_skipped_ticket_holds_back_its_dependents_and_the_rest_ships() {
    let project = Project::new();
    project.approve("tickets: [{ id: a, run: 'false' }, { id: b, needs: a, run: touch b }, { id: c, run: touch c }]");
    project.mission("run").exits(3);
    project.sh("git mission skip a && git mission run").exits(0).says("left out: a and b");
    assert_eq!(project.files("mission/m"), "c");
}

#[test]
fn landings_wait_while_someone_else_has_the_mission_branch_checked_out() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: touch a }");
    project.ok("git worktree add -q ../other mission/m");
    project.mission("run").exits(3).says("mission/m is checked out in");
    assert_eq!(project.ok("git -C ../other status --short; git rev-list main..mission/m"), "");
    assert_eq!(project.ok("cd ../other && git mission run && git status --short && ls a"), "a");
}

#[test]
fn an_exclusive_check_never_runs_twice_at_once() {
    let project = Project::new();
    project
        .settings("[checks]\ndb = { run = 'mkdir $SIGNALS/db && sleep 0.05 && rmdir $SIGNALS/db', exclusive = true }");
    let tickets: String = (0..6).map(|at| format!("  - {{ id: t{at}, run: touch t{at} }}\n")).collect();
    let ran = project.complete(&format!("tickets:\n{tickets}"));
    assert!(!ran.err.contains("failed"), "{}", ran.err);
}
