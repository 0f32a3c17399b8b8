//! Plans and deliveries with no forge: a pushed branch, and a plain git merge.

use crate::support::Project;
use crate::syncing::TWO;

fn proposed() -> (Project, Project) {
    let ours = Project::new();
    ours.settings("checks.test = 'true'");
    ours.publish();
    ours.propose(TWO).exits(0);
    ours.mission("plan --pr").exits(0).says("mission-plan/m").says("merge it with git");
    let reviewer = ours.teammate("reviewer");
    (ours, reviewer)
}

const EDIT: &str = "git switch -q mission-plan/m && sed -i 's/echo b > b/echo edited > b/' .mission/plans/m.yaml && git commit -qam Edit";

#[test]
fn merging_the_plans_branch_approves_exactly_what_was_merged_in_every_clone() {
    let (ours, reviewer) = proposed();
    reviewer.ok(&format!(
        "{EDIT} && git switch -q main && git merge -q --squash mission-plan/m && git commit -qm Plan && git push -q"
    ));
    assert_eq!(ours.state(), "decomposed");
    let runner = ours.runner("ci");
    runner.mission("run --shared").exits(0);
    ours.sync();
    assert_eq!((ours.state(), ours.ok("git show mission/m:b")), ("pending_review".into(), "edited".into()));
    ours.mission("plan").says("was approved by reviewer");
    ours.ok("git mission retry a && git mission run");
}

#[test]
fn a_merge_in_the_same_clone_needs_no_sync() {
    let (ours, _) = proposed();
    ours.ok("git merge -q --no-ff -m Plan mission-plan/m && mv ../origin ../away");
    assert_eq!(ours.state(), "in_progress");
    ours.mission("run").exits(0);
}

#[test]
fn edits_on_the_branch_become_a_revision_and_merge_with_those_made_here() {
    let (ours, reviewer) = proposed();
    reviewer.ok(&format!("{EDIT} && git push -q"));
    ours.ok("sed -i 's/Test/Renamed/' ../plan.yaml && git mission plan --file ../plan.yaml && git mission sync");
    ours.mission("plan").says("Renamed").says("echo edited").says("waits for approval");
    reviewer.ok("git pull -q && grep -q Renamed .mission/plans/m.yaml && echo 'oops: 1' >> .mission/plans/m.yaml && git commit -qam Oops && git push -q");
    ours.mission("sync").exits(1).says("unknown key `oops`").says("plan --pr --replace");
    ours.mission("plan --pr --replace").exits(0);
    reviewer.ok("git pull -q && ! grep -q oops .mission/plans/m.yaml");
}

#[test]
fn a_merged_plan_that_cannot_be_read_approves_nothing() {
    let (ours, reviewer) = proposed();
    reviewer.ok("git merge -q origin/mission-plan/m && echo 'oops: 1' >> .mission/plans/m.yaml && git commit -qam Oops && git push -q");
    ours.mission("sync").exits(1).says("is not approved").says("oops").says("mend it on main");
    ours.mission("ci report").exits(1).says("oops");
    assert_eq!(ours.state(), "decomposed");
}

#[test]
fn a_merge_a_squash_and_a_rebase_onto_a_base_that_has_moved_are_each_recognised() {
    for merge in [
        "git merge -q --no-edit origin/mission/m",
        "git merge -q --squash origin/mission/m && git commit -qm Squashed",
        "git switch -q mission/m && git rebase -q main && git switch -q main && git merge -q mission/m",
    ] {
        let ours = Project::new();
        ours.publish();
        ours.complete(TWO);
        ours.mission("ship --pr").exits(1).says("its review is not approved");
        ours.mission("ship --pr --draft").exits(0);
        assert_eq!(ours.state(), "pending_review");
        let reviewer = ours.teammate("reviewer");
        reviewer.commit("other", "");
        reviewer.ok(merge);
        let merged = reviewer.ok("git rev-parse main");
        reviewer.commit("later", "");
        reviewer.commit("b", "changed since");
        reviewer.ok("git push -q");
        ours.sync();
        assert_eq!(
            (ours.state(), ours.json("status")["shipped"].as_str()),
            ("completed".into(), Some(&*merged)),
            "{merge}"
        );
        ours.mission("report").says("reviewer approved it");
        ours.ok("git mission revert a && git mission run && git mission approve");
        let branch = ours.mission("ship --pr").exits(0).out;
        assert_eq!(
            (ours.state(), ours.beside("origin").files(branch.trim())),
            ("completed".into(), "b later other".into())
        );
    }
}

#[test]
fn after_a_rebase_each_commit_is_traced_to_its_ticket_and_reverts_only_that() {
    let ours = Project::new();
    ours.publish();
    ours.complete("tickets: [{ id: a, run: echo a > a }, { id: b, needs: a, run: echo b > b }]");
    ours.ok("git mission approve && git mission ship --pr");
    let reviewer = ours.teammate("reviewer");
    reviewer.commit("other", "other");
    reviewer.ok(
        "git switch -q mission/m && git rebase -q main && git switch -q main && git merge -q mission/m && git push -q",
    );
    ours.ok("git mission sync && git pull -q");
    ours.mission("why a:1").exits(0).says("from run a-");
    ours.mission("why b:1").exits(0).says("from run b-");
    assert!(ours.json("why other:1")["work"].is_null());
    ours.ok("git revert --no-edit HEAD");
    let states: Vec<_> =
        ours.json("status")["changements"].as_array().unwrap().iter().map(|it| it["state"].to_string()).collect();
    assert_eq!(states.join(" "), r#""applied" "reverted""#);
}

#[test]
fn a_clone_that_comes_after_a_squash_and_a_revert_still_traces_a_line() {
    let ours = Project::new();
    ours.publish();
    ours.complete("tickets: [{ id: a, run: echo a > a }, { id: b, needs: a, run: echo b > b }]");
    ours.ok("git mission sync && git mission approve && git mission ship --pr");
    ours.teammate("reviewer").ok("git merge -q --squash origin/mission/m && git commit -qm Squashed && git push -q");
    ours.sync();
    ours.mission("revert a").exits(1).says("revert a --cascade");
    ours.ok("git mission revert b && git mission sync");
    let late = ours.teammate("late");
    late.sync();
    late.mission("why a:1").exits(0).says("from run a-");
}

#[test]
fn a_base_with_unpushed_commits_is_not_published_unasked_and_one_that_has_moved_is_validated_first() {
    let ours = Project::new();
    ours.publish();
    ours.commit("private", "");
    ours.complete("tickets: { id: a, run: touch a, verify: test ! -e poison }");
    ours.mission("approve").exits(0);
    ours.mission("ship --pr").exits(1).says("--carry");
    assert_eq!(ours.ok("git ls-remote origin 'mission/*'"), "");
    ours.ok("git push -q");
    let other = ours.teammate("other");
    other.commit("poison", "");
    other.ok("git push -q");
    ours.mission("ship --pr").exits(3).says("Validation failed");
}

#[test]
fn no_other_commit_is_taken_for_the_merge() {
    let (ours, reviewer) = proposed();
    reviewer.ok(
        "git merge -q origin/mission-plan/m && git -c user.name=Other commit -q --allow-empty -m Later && git push -q",
    );
    ours.ok("git mission run && git mission ship --pr --draft && git merge -q mission/m && git mission sync && git reset -q --hard origin/main");
    ours.mission("plan").says("approved by Tester");
    assert_eq!(ours.state(), "pending_review");
    ours.ok("git mission revert a && git mission revert b");
    reviewer.commit("unrelated", "");
    reviewer.ok("git push -q");
    ours.sync();
    assert_eq!(ours.state(), "in_progress");

    ours.ok("sed -i 's/Test/Second/' ../plan.yaml && git mission plan --file ../plan.yaml && git mission plan --pr");
    reviewer.ok("echo '# A licence' >> .mission/plans/m.yaml && git commit -qam Licence && git push -q");
    ours.sync();
    assert_eq!((ours.state(), ours.json("status")["title"].as_str()), ("decomposed".into(), Some("Second")));
}

#[test]
fn a_dry_run_shows_the_route_and_the_description_and_pushes_nothing() {
    let project = Project::new();
    project.publish();
    project.complete("tickets: { id: a, run: touch a }");
    project.mission("ship --pr --draft --dry-run").exits(0).says("mission/m → main at file://").says("│ # Test");
    assert_eq!(project.ok("git ls-remote --refs origin | cut -f2"), "refs/heads/main");
}

#[test]
fn a_pull_request_goes_to_the_remote_that_the_settings_name() {
    let project = Project::new();
    project.settings("forge.remote = 'up'");
    project.publish();
    project.ok("git clone -q --bare . ../up; git remote add up ../up");
    project.complete("tickets: { id: a, run: touch a }");
    project.mission("ship --pr --draft").exits(0);
    let branches = |remote: &str| project.ok(&format!("git ls-remote {remote} 'refs/heads/mission/*' | cut -f2"));
    assert_eq!((branches("up"), branches("origin")), ("refs/heads/mission/m".into(), String::new()));
}

#[test]
fn a_pull_request_goes_into_another_branch_only_if_that_is_here_and_there() {
    let project = Project::new();
    project.publish();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok("git mission approve; git switch -qc release");
    project.commit("notes", "");
    project.mission("ship --pr --into nope").exits(1).says("there is no branch `nope`");
    project.mission("ship --pr --into release").exits(1).says("git push origin release");
    assert_eq!(project.json("status")["base"], "main");
    project.ok("git push -q origin release; git switch -q main; git branch -qD release");
    let tip = project.ok("git rev-parse origin/release");
    project.mission("ship --pr --into release").exits(1).says(&format!("git branch release {tip}"));
    project.ok("git switch -q release");
    project.mission("ship --pr --message 'Two\nlines'").exits(1).says("title is one line");
    project.mission("ship --pr --into release --message $(seq -s- 40) -n").exits(0).says("→ release at").says("-39-40");
    project.mission("ship --pr --into release").exits(0);
    assert_eq!((project.json("status")["base"].as_str(), &*project.files("mission/m")), (Some("release"), "a notes"));
    project.ok("git merge -q --no-ff --no-edit mission/m; git push -q origin release; git mission sync");
    assert_eq!(project.json("status")["shipped"], project.ok("git rev-parse release"));
}

#[test]
fn on_a_terminal_a_draft_that_was_merged_meanwhile_is_heard_of_before_any_question() {
    let project = Project::new();
    project.publish();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok("git mission ship --pr --draft; git push -q origin mission/m:main");
    assert_eq!(crate::prompts::Terminal::start(&project, "git mission ship --pr").finish(), 0);
    assert_eq!(project.state(), "completed");
}

#[test]
fn update_takes_a_base_that_has_moved_into_an_open_pull_request() {
    let project = Project::new();
    project.publish();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok("git mission approve; git mission ship --pr");
    project.mission("update").exits(1);
    project.commit("news", "");
    project
        .ok("git push -q origin main; git mission update; git mission run; git mission approve; git mission ship --pr");
    assert_eq!((&*project.state(), &*project.beside("origin").files("mission/m")), ("completed", "a news"));
}
