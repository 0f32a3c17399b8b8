//! Manual acceptance, and choosing between siblings.

use crate::support::Project;

fn runs(project: &Project) -> Vec<String> {
    project.listed("runs", &["id"]).split(' ').map(str::to_owned).collect()
}

#[test]
fn accepting_one_sibling_rejects_the_rest_which_stay_reachable() {
    let project = Project::new();
    project.worker(
        "echo $MISSION_RUN > page; git mission worker usage --usd 0.25
         ! mkdir $SIGNALS/first || touch $SIGNALS/$MISSION_RUN broken",
        "attempts = 1",
    );
    project.approve(
        "tickets: [{ id: a, title: A, candidates: 3, verify: test ! -f broken }, { id: b, needs: a, run: touch b }]",
    );
    project.mission("run").exits(3).says("git mission compare a");
    let (bad, good): (Vec<_>, Vec<_>) =
        runs(&project).into_iter().partition(|run| project.outside("signals").join(run).exists());
    assert_eq!((project.state(), project.decisions()), ("pending_review".into(), "run_review:a run_review:a".into()));
    let shown =
        project.mission("compare a").exits(0).says("✗ failed").says("✓ passed").says("$0.25").says("2 files +1 -0");
    assert_eq!(shown.out.matches("\nFrom a-").count(), 2);
    let patch = project.json(&format!("compare {} {}", good[0], good[1]))["differences"][0]["patch"].to_string();
    assert!(patch.contains(&format!("-{}\\n+{}", good[0], good[1])), "{patch}");

    project.mission("accept a").exits(1).says("several runs");
    project.mission(&format!("accept {}", bad[0])).exits(1).says("not waiting to be accepted");
    project.mission(&format!("accept {}", good[1])).exits(0);
    project.ok("git mission run; git mission approve; git mission ship --merge; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(project.ok("cat page"), good[1]);
    let loser = project.json(&format!("show {}", good[0]));
    assert_eq!((&loser["state"], &loser["review"]), (&"rejected".into(), &"cancelled".into()));
    assert_eq!(project.ok(&format!("git show {}:page", loser["branch"].as_str().unwrap())), good[0]);
}

#[test]
fn a_run_goes_through_the_review_states_and_a_rejection_reaches_the_next() {
    let project = Project::new();
    project.worker("cp $MISSION_PROMPT $SIGNALS/prompt; echo $MISSION_RUN > page", "");
    project.approve("accept: manual\ntickets: { id: a, title: A }");
    project.mission("run").exits(3);
    assert_eq!(project.listed("runs", &["state", "outcome", "review"]), "proposed:passed:pending");
    project.mission(&format!("comment {} 'Why so long?'", runs(&project)[0])).exits(0);
    assert_eq!(project.listed("runs", &["review"]), "in_review");
    project.mission("reject a 'Half the length.'").exits(0).says("next: git mission retry a");
    project.mission("retry a").exits(0);
    project.mission("run").exits(3);
    assert!(["Half the length.", "Why so long?"].iter().all(|words| project.signalled("prompt").contains(words)));
    assert_eq!(project.files("mission/m"), "");
    project.ok("git mission accept a && git mission run");
    assert_eq!(project.listed("runs", &["state", "review"]), "rejected:rejected accepted:approved");
}

#[test]
fn an_accepted_run_is_checked_again_with_what_has_landed_since() {
    let project = Project::new();
    project.settings("checks.apart = 'test ! -f a -o ! -f b'");
    project.approve("accept: manual\ntickets: [{ id: a, run: touch a }, { id: b, run: touch b }]");
    project.mission("run").exits(3);
    project.ok("git mission accept a && git mission accept b");
    project.mission("run").exits(3);
    assert_eq!((project.files("mission/m"), project.decisions()), ("a".into(), "failed_step:b".into()));
}

#[test]
fn under_auto_the_first_sibling_to_pass_lands_alone() {
    let project = Project::new();
    project.complete("tickets: { id: a, candidates: 3, accept: auto, run: touch $MISSION_RUN }");
    assert_eq!(project.files("mission/m").split(' ').count(), 1);
    assert_eq!(project.listed("runs", &["state"]).matches("accepted").count(), 1);
}

#[test]
fn a_commit_on_the_branch_of_a_waiting_run_is_checked_and_lands_with_it() {
    let project = Project::new();
    project.approve("accept: manual\ntickets: { id: a, run: touch a }");
    project.mission("run").exits(3);
    let branch = project.listed("runs", &["branch"]);
    project.ok(&format!("git switch -q {branch}; touch mine; git add mine; git commit -qm Mine; git switch -q main"));
    project.mission("accept a").exits(1).says("has yet to pass its checks");
    project.ok("git mission run || git mission accept a; git mission run");
    assert_eq!(project.files("mission/m"), "a mine");
}
