//! What two clones did that cannot both hold.

use crate::support::Project;
use crate::syncing::{TWO, converge, pair};

const JUDGED: &str = "accept: manual\ntickets: [{ id: a, title: A }, { id: b, title: B }]";

/// `theirs` reaches the mirror first.
fn dispute(ours: &Project, theirs: &Project, words: &str) {
    theirs.sync();
    ours.sync().says("1 conflict to decide");
    converge(&[ours, theirs]);
    assert_eq!(theirs.decisions().matches("sync_conflict").count(), 1);
    theirs.mission("decisions").says(words);
}

#[test]
fn a_ticket_that_landed_twice_keeps_one_changement_whichever_is_chosen() {
    for choice in ["ours", "theirs"] {
        let (ours, theirs) = pair("tickets: [{ id: a, title: A }, { id: b, run: touch b }]");
        ours.ok("git mission skip b && git mission run");
        theirs.ok("git mission skip b && git mission run --trust");
        let winner = if choice == "ours" { &ours } else { &theirs }.ok("git show mission/m:a");
        dispute(&ours, &theirs, "a has landed there too");
        ours.ok("git mission run || true; ! git mission ship --merge");
        theirs.mission(&format!("decide conflict {choice}")).exits(0);
        converge(&[&theirs, &ours]);
        assert_eq!((ours.ok("git show mission/m:a"), ours.tickets()), (winner.clone(), "a:completed b:skipped".into()));
        assert!(ours.listed("changements", &["run", "state"]).contains(&format!("{winner}:applied")));
        assert_eq!(ours.listed("changements", &["state"]).matches("applied").count(), 1);
        ours.mission("revert a").exits(0);
        assert_eq!(ours.files("mission/m"), "");
    }
}

#[test]
fn of_conflicting_work_the_loser_is_reverted_and_the_rest_is_merged() {
    let plan = "accept: manual\ntickets: [{ id: a, run: echo a >> same }, { id: b, run: echo b >> same }, { id: c, run: touch c }]";
    for (choice, tickets, loser) in [("ours", "a:completed b:reverted", "b"), ("theirs", "a:reverted b:completed", "a")]
    {
        let (ours, theirs) = pair(plan);
        ours.mission("run").exits(3);
        converge(&[&ours, &theirs]);
        ours.ok("git mission accept a && git mission accept c && ! git mission run");
        theirs.ok("git mission accept b && ! git mission run --trust");
        dispute(&ours, &theirs, "a conflicts in same");
        ours.mission(&format!("decide conflict {choice}")).exits(0);
        assert_eq!((ours.tickets(), ours.files("mission/m")), (format!("{tickets} c:completed"), "c same".into()));
        ours.ok(&format!(
            "git mission retry {loser} && ! git mission run && git mission accept {loser} && git mission run"
        ));
        assert_eq!(ours.ok("git show mission/m:same | tail -n 1"), loser);
        assert_eq!(ours.ok("git show mission/m:same | wc -l"), "2");
    }
}

#[test]
fn opposite_verdicts_are_a_conflict_and_ours_can_be_given_again() {
    for (our_move, their_move, files) in [
        ("accept a", "reject a", "a"),
        ("reject a", "accept a", ""),
        ("skip a", "accept a; git mission run --trust || true", ""),
        ("accept a; git mission run || true", "reject a", "a"),
    ] {
        let (ours, theirs) = pair(JUDGED);
        ours.mission("run").exits(3);
        converge(&[&ours, &theirs]);
        ours.mission(our_move).exits(0);
        theirs.mission(their_move).exits(0);
        dispute(&ours, &theirs, "theirs, which stands for now");
        ours.ok("git mission decide conflict ours; git mission run || true");
        assert_eq!(ours.files("mission/m"), files, "{our_move}");
        assert!(!ours.decisions().contains("sync_conflict"));
    }
}

#[test]
fn the_same_verdict_in_both_is_no_conflict() {
    let (ours, theirs) = pair(JUDGED);
    ours.mission("run").exits(3);
    converge(&[&ours, &theirs]);
    ours.ok("git mission accept a && git mission reject b 'Too long.' && git mission pause");
    theirs.ok("git mission decide a accept && git mission reject b 'Too short.' && git mission pause");
    converge(&[&ours, &theirs]);
    assert_eq!((ours.state(), ours.decisions()), ("paused".into(), "failed_step:b".into()));
}

#[test]
fn two_changes_of_plan_are_a_conflict_and_an_approval_holds_only_for_what_it_named() {
    let (ours, theirs) = pair(TWO);
    let propose = |clone: &Project, title: &str| {
        clone.ok(&format!("printf 'title: {title}\\n{TWO}' | git mission plan --file -"))
    };
    propose(&ours, "Ours");
    ours.mission("approve").exits(0);
    propose(&theirs, "Theirs");
    dispute(&ours, &theirs, "disagree about the plan");
    assert_eq!((ours.json("status")["title"].as_str(), ours.state()), (Some("Theirs"), "decomposed".into()));
    theirs.mission("decide conflict ours").exits(0);
    assert_eq!((theirs.json("status")["title"].as_str(), theirs.state()), (Some("Ours"), "in_progress".into()));
    theirs.mission("run").exits(3).says("--trust");
}

/// `a` and `b`, which needs it, have landed in both. Each run writes a file of its own.
fn landed() -> (Project, Project) {
    let (ours, theirs) =
        pair("tickets: [{ id: a, run: echo a > $MISSION_RUN }, { id: b, needs: a, accept: manual, run: touch b }]");
    ours.mission("run").exits(3);
    converge(&[&ours, &theirs]);
    (ours, theirs)
}

/// The record says of each changement what the tree shows.
#[track_caller]
fn assert_true_to_the_tree(clone: &Project, tickets: &str) {
    let changements = clone.listed("changements", &["run", "state"]);
    let applied = changements.split(' ').filter_map(|it| it.strip_suffix(":applied"));
    let mut files: Vec<_> = applied.map(|run| if run.starts_with('b') { "b" } else { run }).collect();
    files.sort();
    assert_eq!((clone.files("mission/m"), clone.tickets()), (files.join(" "), tickets.into()));
}

#[test]
fn reverts_in_two_clones_leave_a_record_that_is_true_to_the_tree() {
    const EDIT: &str = "git switch -q mission/m; echo more >> $(ls a-*); git commit -qam More; git switch -q main";
    const LAND: &str = "git mission accept b; git mission run --trust";
    let done = "a:completed b:completed";
    for (our_moves, their_moves, stands, if_ours) in [
        ("git mission skip b; git mission revert a", EDIT, "a:completed b:skipped", Some("a:reverted b:skipped")),
        ("git mission revert a --cascade", LAND, done, Some("a:reverted b:reverted")),
        (LAND, "git mission skip b; git mission revert a", "a:reverted b:reverted", Some(done)),
        (
            "git mission skip b; git mission revert a; git mission reapply a",
            "git mission skip b; git mission revert a",
            "a:reverted b:skipped",
            None,
        ),
        (LAND, LAND, done, None),
    ] {
        let (ours, theirs) = landed();
        ours.ok(our_moves);
        theirs.ok(their_moves);
        converge(&[&theirs, &ours]);
        assert_true_to_the_tree(&ours, stands);
        assert_eq!(ours.decisions().contains("sync_conflict"), if_ours.is_some(), "{our_moves}");
        if let Some(tickets) = if_ours {
            let id = ours.listed("decisions", &["id", "question"]);
            let id = id
                .split(' ')
                .find(|word| word.starts_with("conflict-") && id.contains(&format!("{word} clones' work")))
                .unwrap();
            ours.mission(&format!("decide {} ours", &id[..id.find(':').unwrap()])).exits(0);
            assert_true_to_the_tree(&ours, tickets);
        }
    }
}

#[test]
fn a_reapplied_ticket_and_a_second_run_of_it_do_not_both_land() {
    let (ours, theirs) = landed();
    ours.ok("git mission skip b && git mission revert a");
    converge(&[&ours, &theirs]);
    ours.mission("reapply a").exits(0);
    theirs.ok("git mission retry a && git mission run --trust");
    dispute(&ours, &theirs, "a has landed there too");
    assert_true_to_the_tree(&ours, "a:completed b:skipped");
    assert_eq!(ours.files("mission/m").split(' ').count(), 1);
}

#[test]
fn a_landing_behind_an_unpushed_merge_is_still_seen_to_be_the_second() {
    let (ours, theirs) = pair("accept: manual\ntickets: [{ id: a, run: touch $MISSION_RUN }, { id: b, run: touch b }]");
    ours.ok("! git mission run && git mission accept a && ! git mission run");
    theirs.ok("! git mission run --trust && git mission accept b && ! git mission run && git mission sync");
    ours.mission("sync --no-push").exits(0).says("not pushed");
    theirs.ok("git mission accept a && git mission run");
    dispute(&ours, &theirs, "a has landed there too");
    assert_true_to_the_tree(&ours, "a:completed b:completed");
    assert_eq!(ours.files("mission/m").split(' ').count(), 2);
}

#[test]
fn work_that_needs_a_ticket_which_they_skipped_is_left_out_with_it() {
    let (ours, theirs) = pair("tickets: [{ id: a, run: touch $MISSION_RUN }, { id: b, needs: a, run: touch b }]");
    ours.mission("run").exits(0);
    theirs.mission("skip a").exits(0);
    dispute(&ours, &theirs, "b needs a");
    assert_true_to_the_tree(&ours, "a:reverted b:reverted");
}

#[test]
fn an_acceptance_holds_only_for_the_work_that_was_seen() {
    let (ours, theirs) = pair(JUDGED);
    ours.mission("run").exits(3);
    converge(&[&ours, &theirs]);
    theirs.ok(
        "git mission run --trust || true; git mission shell a -- touch unseen && ! git mission run && git mission sync",
    );
    ours.ok("git mission accept a && git mission sync && ! git mission run");
    assert_eq!((ours.files("mission/m"), ours.decisions().contains("run_review:a")), ("".into(), true));

    let (ours, theirs) = pair("accept: manual\ntickets: { id: a, run: echo line >> a }");
    ours.ok("! git mission run && git mission accept a");
    theirs.mission("skip a").exits(0);
    dispute(&ours, &theirs, "a skipped");
    theirs.ok("git mission decide conflict ours && git mission run --trust");
    assert_eq!(theirs.ok("git show mission/m:a"), "line");
}

#[test]
fn a_mission_that_has_shipped_is_not_cancelled_afterwards() {
    let (ours, theirs) = pair(TWO);
    ours.mission("run").exits(0);
    converge(&[&ours, &theirs]);
    ours.ok("git mission approve && git mission ship --merge");
    theirs.mission("cancel").exits(0);
    converge(&[&theirs, &ours]);
    assert_eq!(theirs.state(), "completed");
}
