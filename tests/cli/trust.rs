//! A record from elsewhere is not enough to run a command, or to merge.

use crate::syncing::{TWO, converge, pair};

#[test]
fn a_fetched_plan_shows_its_commands_and_runs_none_until_that_content_is_trusted() {
    let plan = "accept: manual\ntickets: [{ id: a, run: 'touch a $SIGNALS/ran', verify: test -f a }]";
    let (ours, theirs) = pair(plan);
    theirs.mission("status").says("only with --trust");
    for words in ["run", "run --shared", "run --detach"] {
        theirs.mission(words).exits(3).says("touch a $SIGNALS/ran").says("test -f a").says("run --trust");
    }
    theirs.mission("chat Hello").exits(1).says("not trusted");
    assert!(!theirs.outside("signals/ran").exists());
    theirs.mission("run --trust").exits(3);
    theirs.ok("git mission clean && git mission accept a && git mission run");
    converge(&[&theirs, &ours]);

    ours.ok("sed -i 's/}]/}, { id: b, run: touch $SIGNALS\\/other }]/' ../plan.yaml && git mission plan --file ../plan.yaml && git mission approve && git mission sync");
    theirs.sync().says("not trusted to run here");
    theirs.mission("run").exits(3).says("--trust");
    assert!(!theirs.outside("signals/other").exists());
}

#[test]
fn refs_that_were_fetched_by_hand_are_not_trusted_and_adding_a_ticket_launders_nothing() {
    let (ours, _) = pair("gates: execution\ntickets: { id: a, run: touch a, verify: touch $SIGNALS/verified }");
    ours.ok("! git mission run && rm $SIGNALS/verified && git mission sync");
    let copy = ours.teammate("copy");
    copy.ok("git fetch -q origin 'refs/missions/*:refs/missions/*'");
    copy.decide("redirect 'And more.'").exits(0);
    copy.mission("run").exits(3).says("--trust");
    copy.mission("shell a -- true").exits(1).says("not trusted");
    assert!(!copy.outside("signals/verified").exists());
}

#[test]
fn a_runner_that_waits_does_not_run_a_plan_that_arrives_approved() {
    let (ours, theirs) = pair("accept: manual\ntickets: { id: a, run: touch a }");
    let runner = ours.background("run --wait");
    runner.wait_for("Accept run");
    theirs.ok("echo '{ title: T, tickets: { id: b, run: touch $SIGNALS/ran } }' | git mission plan --file - && git mission approve && git mission sync");
    ours.sync();
    runner.finish().exits(3).says("--trust");
    assert!(!ours.outside("signals/ran").exists());
}

#[test]
fn a_review_that_was_approved_elsewhere_merges_only_with_trust() {
    let (ours, theirs) = pair(TWO);
    ours.ok("git mission run && git mission approve && git mission sync");
    theirs.sync();
    theirs.mission("ship --merge").exits(1).says("that was not in this clone");
    assert_eq!(theirs.files("main"), "");
    theirs.mission("ship --merge --trust").exits(0);
    assert_eq!(theirs.files("main"), "a b");
}

#[test]
fn a_plan_on_a_branch_that_anyone_may_push_to_is_not_trusted() {
    let (ours, theirs) = pair(TWO);
    theirs.ok("git switch -qc side && git push -qu origin side && git mission new --file ../plan.yaml --id n && git mission plan --pr");
    theirs.ok("git merge -q mission-plan/n && git push -q && git mission sync");
    ours.ok("git fetch -q && git branch side origin/side && git mission sync");
    ours.mission("run -m n").exits(3).says("--trust");
}

#[test]
fn neither_adopting_settings_nor_the_fetch_of_a_shared_run_trusts_what_was_not_shown() {
    let (ours, theirs) = pair("tickets: { id: a, run: touch a }");
    theirs.write(".mission/config.toml", "checks.more = 'true'");
    theirs.mission("approve").exits(1).says("not trusted");
    ours.ok("echo '{ title: T, tickets: { id: b, run: touch $SIGNALS/ran } }' | git mission plan --file - && git mission approve && git mission sync");
    theirs.mission("run --shared --trust").exits(3).says("touch $SIGNALS/ran");
    assert!(!ours.outside("signals/ran").exists());
}

#[test]
fn a_merged_plan_covers_a_ticket_that_an_answer_adds_and_no_new_command() {
    let ours = crate::support::Project::new();
    ours.worker("touch $MISSION_TICKET", "");
    ours.publish();
    ours.propose("tickets: { id: a, title: A }").exits(0);
    ours.ok("git mission plan --pr && git merge -q mission-plan/m && git push -q && git mission run");
    ours.decide("redirect 'And more.'").exits(0);
    ours.sync();
    ours.runner("one").mission("run --shared --all").exits(0).says("follow-up-");
    ours.ok("git mission sync; (git mission plan --yaml; echo '- { id: c, title: C, verify: touch $SIGNALS/ran }') > ../more.yaml");
    ours.ok("git mission plan --file ../more.yaml && git mission approve && git mission sync");
    ours.runner("two").mission("run --shared --all").exits(0).says("is left alone");
    assert!(!ours.outside("signals/ran").exists());
}
