//! The record under `refs/missions`.

use crate::support::{Project, leftovers, wait_until};

#[test]
fn plain_git_reads_the_record() {
    let project = Project::new();
    project.complete("requirements: { problem: None yet. }\ntickets: { id: a, run: touch a }");
    let show = |file| project.ok(&format!("git show refs/missions/m/state:{file}"));
    assert!(show("mission.yaml").starts_with("format: 1\ntitle: Test\nid: m\nrepos:\n  home:\n    base: main\n"));
    assert_eq!(show("requirements.yaml"), "problem: None yet.");
    assert_eq!(show("tickets/a.yaml"), "id: a\nrun: touch a");
    let log = project.ok("git log --format=%B refs/missions/m/state");
    assert!(log.contains(" landed at ") && log.contains("- event: plan_approved"), "{log}");
}

#[test]
fn sixteen_processes_writing_at_once_lose_nothing() {
    let project = Project::new();
    let tickets: String = (0..64).map(|at| format!("  - {{ id: t{at}, run: touch t{at} }}\n")).collect();
    project.approve(&format!("tickets:\n{tickets}  - {{ id: last, run: touch last }}"));
    std::thread::scope(|scope| {
        for writer in 0..16 {
            let project = &project;
            scope.spawn(move || {
                (0..4).for_each(|at| _ = project.mission(&format!("skip t{}", writer * 4 + at)).exits(0))
            });
        }
    });
    assert_eq!(project.tickets().matches(":skipped").count(), 64);
    assert_eq!(project.ok("git rev-list --count refs/missions/m/state"), "66");
    project.assert_sound();
}

const DAMAGE: [&str; 6] = [
    "sed 's/completed/failed/g; s/applied/reverted/g' $file > ../x; mv ../x $file",
    "head -c 60 $file > ../x; mv ../x $file",
    ": > $file",
    "cp $(find .git/git-mission/cache -type f | sort | tail -1) ../x; mv ../x $file",
    "rm $file; mkdir $file",
    "rm -rf .git/git-mission/cache",
];

#[test]
fn deleting_or_damaging_any_cache_changes_no_answer() {
    let project = Project::new();
    project.publish();
    project.complete("tickets: [{ id: a, run: touch a, verify: 'true' }, { id: b, run: touch b }]");
    project.ok("cp -r .git/git-mission/cache ../stale; git mission revert a; git mission run; git mission approve
         git mission ship --pr --yes; git mission new --file ../plan.yaml --id n; git mission sync; git mission sync");
    let ask = "for id in m n; do for words in status 'show a' log review cost; do git mission $words --json -m $id; done; done
               git mission list --json; git mission sync --json";
    let cached = project.ok(ask);
    assert!(project.ok("ls .git/git-mission/cache").lines().count() >= 4);
    project.ok("cp -r .git/git-mission/cache ../whole");
    for damage in DAMAGE.iter().chain(&["cp -r ../stale/. .git/git-mission/cache"]) {
        let restore = "rm -rf .git/git-mission/cache; cp -r ../whole .git/git-mission/cache";
        project.ok(&format!("{restore}; for file in $(find .git/git-mission/cache -type f); do {damage}; done"));
        assert_eq!(project.ok(ask), cached, "{damage}");
    }
}

#[test]
fn a_damaged_memory_of_a_pass_only_has_the_check_run_again() {
    for damage in [DAMAGE[1], DAMAGE[2], DAMAGE[5]] {
        let project = Project::new();
        project.settings("checks.count = 'test ! -e a || echo >> $SIGNALS/runs'");
        project.approve("gates: execution\ntickets: { id: a, run: touch a }");
        project.mission("run").exits(3);
        project.ok(&format!(
            "for file in .git/git-mission/cache/passed/*; do {damage}; done; git mission approve; git mission run"
        ));
        assert_eq!(project.ok("grep -c '' $SIGNALS/runs"), "2", "{damage}");
    }
}

#[test]
fn git_packs_in_the_background_unless_it_is_told_not_to() {
    let project = Project::new();
    project.approve("tickets: { id: a, title: A, run: touch a }");
    // Newer versions of git pack geometrically, and then take their threshold from the second setting.
    project.ok("git config gc.auto 1; git config maintenance.geometric-repack.auto -1");
    let is_packed = || project.ok("ls .git/objects/pack").contains(".pack");
    project.ok("for at in $(seq 150); do git mission comment a $at; done");
    assert!(!is_packed());
    project.ok("git config maintenance.auto true");
    wait_until("a comment has git pack", || project.mission("comment a More").exits(0).status == 0 && is_packed());
    wait_until("git has gone", || leftovers(&project).is_empty());
    project.assert_sound();
}

#[test]
fn a_lock_that_a_killed_process_left_needs_no_person() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: touch a }");
    project.ok("touch .git/refs/missions/m/state.lock .git/refs/heads/mission/m.lock");
    project.mission("run").exits(0);
}

#[test]
fn a_damaged_or_newer_record_is_named_and_spares_the_rest() {
    let project = Project::new();
    project.propose("tickets: { id: a, run: touch a }").exits(0);
    project.ok(
        "git update-ref refs/missions/broken/state main
         tree=$(printf '100644 blob %s\\tmission.yaml\\n' $(echo 'format: 99' | git hash-object -w --stdin) | git mktree)
         git update-ref refs/missions/newer/state $(git commit-tree -m Newer $tree)",
    );
    project.mission("list").exits(0).says("* m").says("the record of broken cannot be read");
    project.mission("status -m newer").exits(1).says("format 99").says("upgrade git mission");
}

#[test]
fn everything_survives_a_full_garbage_collection() {
    let project = Project::new();
    project.approve("tickets: [{ id: a, run: touch a }, { id: b, run: touch b, verify: 'false' }]");
    project.mission("run").exits(3);
    project.ok("git mission skip b && git mission run && git mission approve && git mission ship --merge");
    project.ok("git branch -qD mission/m; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(project.json("diff b")[0]["files"][0]["path"], "b");
    project.assert_sound();
}
