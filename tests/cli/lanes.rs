//! What a lane holds when a job starts, and what is kept of what the job leaves.

use crate::support::Project;

#[test]
fn an_ignored_file_cannot_make_a_check_pass() {
    let project = Project::new();
    project.commit(".gitignore", "*.local\n");
    project.approve("strategy: sequential\ntickets: { id: a, run: touch a pass.local, verify: test -f pass.local }");
    project.mission("run").exits(3).says("verify a failed");
    assert_eq!(project.files("mission/m"), "");
}

#[test]
fn nothing_that_git_was_told_to_overlook_can_make_a_check_pass() {
    for (run, verify) in [
        ("echo pass > .gitignore; touch pass", "test -f pass"),
        ("mkdir empty; touch a", "test -d empty"),
        ("mkdir d; echo '*' > d/.gitignore; touch a d/pass", "test -f d/pass"),
    ] {
        let project = Project::new();
        project.approve(&format!("tickets: {{ id: a, run: \"{run}\", verify: {verify} }}"));
        project.mission("run").exits(3).says("verify a failed");
    }
}

#[test]
fn an_edit_hidden_from_git_is_committed_all_the_same() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: git update-index --assume-unchanged README && echo hidden > README }");
    assert_eq!(project.ok("git show mission/m:README"), "hidden");
}

#[test]
fn one_check_cannot_prepare_the_ground_for_the_next() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: touch a, verify: [echo pass > README, grep -q pass README] }");
    project.mission("run").exits(3).says("verify a failed");
}

#[test]
fn a_lane_is_set_up_once_keeps_its_caches_and_is_set_up_again_after_a_lock_file_changes() {
    let project = Project::new();
    project
        .settings("[lanes]\nsetup = 'mkdir -p deps; echo setup | tee -a $SIGNALS/log >> deps/log'\ncaches = 'deps/'");
    project.complete(
        "strategy: sequential
tickets:
  - { id: a, run: cp $SIGNALS/log a }
  - { id: b, run: cp $SIGNALS/log b; touch package-lock.json }
  - { id: c, run: cp $SIGNALS/log c; cp deps/log d }",
    );
    assert_eq!(project.ok("for f in a b c d; do git show mission/m:$f | grep -c setup; done"), "1\n1\n2\n1");
    assert_eq!(project.files("mission/m"), "a b c d package-lock.json");
}

#[test]
fn a_broken_set_up_asks_once() {
    let project = Project::new();
    project.settings("[lanes]\nsetup = 'echo no registry; false'");
    project.approve("parallelism: 1\ntickets: [{ id: a, run: touch a }, { id: b, run: touch b }]");
    project.mission("run").exits(3).says("no registry");
    assert_eq!(project.listed("decisions", &["kind"]), "failed_step");
}

#[test]
fn teardown_runs_when_the_runner_is_done_with_a_lane() {
    let project = Project::new();
    project.settings("[lanes]\nsetup = 'echo up >> $SIGNALS/log'\nteardown = 'echo down >> $SIGNALS/log'");
    project.complete("tickets: { id: a, run: touch a }");
    assert_eq!(project.signalled("log"), "up\ndown");
}

#[test]
fn included_files_are_in_every_lane_and_never_committed() {
    let project = Project::new();
    project.commit(".gitignore", ".env\n");
    project.commit(".worktreeinclude", ".env\n");
    project.write(".env", "A=1\n");
    project.complete("tickets: { id: a, run: 'test -f .env && touch a && : > .gitignore', verify: grep -q A=1 .env }");
    assert_eq!(project.ok("git log --all --format= --name-only -- .env"), "");
}

#[test]
fn whatever_a_step_leaves_is_what_git_would_commit() {
    let project = Project::new();
    project.ok("mkdir -p d/e f; echo 1 > d/e/x; echo 2 > f/y; echo 3 > z; echo '*.o' > .gitignore");
    project.ok("git add . && git commit -qm More");
    let steps = [
        "chmod +x z; echo 4 > 'sp ace'; echo 5 > ./-dash; touch skipped.o",
        "rm -r d; ln -s f d",
        "rm d; mkdir d; echo 6 > d/new; rm -r f; echo 7 > f",
        "mv z d/z; echo 8 > ':(glob)*'; echo 9 > é",
        "echo 10 > aux.c; echo 11 > $(printf 'not\\377text'); rm f; chmod -x d/z; echo 12 >> é",
        "rm d/new d/z; ln -sf aux.c ./-dash",
        "mkdir many; for n in $(seq 150); do echo $n > many/$n; done",
    ];
    let ticket = |(at, run)| format!("  - id: t{at}\n    run: |\n      {run}\n");
    project.complete(&format!(
        "strategy: sequential\ntickets:\n{}",
        steps.iter().enumerate().map(ticket).collect::<String>()
    ));
    // The other way round, a lane is taken through the same trees, and must hold each exactly.
    let changements = project.ok("git rev-list --first-parent --reverse main..mission/m");
    let exact = "test -z \"$(git status --porcelain --ignored; find . -type d -empty)\"";
    let mut plan = "title: Again\nparallelism: 3\ntickets:\n".to_owned();
    for (at, commit) in changements.lines().enumerate() {
        let needs = at.checked_sub(1).map(|before| format!("t{before}")).unwrap_or_default();
        plan += &format!(
            "  - {{ id: t{at}, needs: [{needs}], run: '{exact} && git restore -s {commit} .', verify: '{exact}', candidates: 3, accept: auto }}\n"
        );
    }
    project.write("../again.yaml", &plan);
    project.ok("git mission new --file ../again.yaml --id n; git mission approve; git mission run");
    assert_eq!(project.ok("git diff mission/m mission/n; git mission log | grep 'set back' || true"), "");
    let by_hand = project.ok(&format!("{}; git add -A; git write-tree", steps.join("; ")));
    assert_eq!(project.ok("git rev-parse mission/m^{tree}"), by_hand);
}

#[test]
fn a_steps_own_commits_and_a_repository_inside_its_lane_are_kept() {
    let project = Project::new();
    project.complete(
        "tickets: { id: a, run: 'touch a; git add a; git commit -qm Mine; git init -q inner; touch inner/b' }",
    );
    assert_eq!(project.files("mission/m"), "a inner/b");
    assert_eq!(project.ok("git log --format=%s --grep=^Mine mission/m"), "Mine");
}

#[test]
fn a_job_that_points_its_git_file_at_the_checkout_moves_nothing_there() {
    let project = Project::new();
    let checkout = project.path(".git");
    project.complete(&format!("tickets: {{ id: a, run: 'touch a; echo \"gitdir: {}\" > .git' }}", checkout.display()));
    assert_eq!((project.files("mission/m"), project.ok("git status -sb")), ("a".into(), "## main".into()));
}

#[test]
fn a_lane_deleted_by_hand_is_made_again() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: echo a >> a }");
    project.ok("rm -r $XDG_STATE_HOME/git-mission/*/mission-lane-*; git mission retry a; git mission run");
    assert_eq!(project.ok("git show mission/m:a"), "a\na");
}

#[test]
fn run_leaves_the_checkout_the_hooks_and_the_configuration_as_they_were() {
    let project = Project::new();
    for hook in ["pre-commit", "post-commit", "commit-msg", "post-checkout", "post-merge", "reference-transaction"] {
        project.write(&format!(".git/hooks/{hook}"), &format!("#!/bin/sh\necho {hook} >> $SIGNALS/hooks\n"));
    }
    project.ok("echo staged > staged; git add staged; echo edited >> README; echo mine > a");
    let look = "find . ~/.gitconfig -type f ! -path './.git/objects/*' ! -path '*mission*' | sort | xargs cksum";
    let before = project.ok(look);
    project.complete("tickets: [{ id: a, run: touch a, verify: test ! -f staged }, { id: b, run: echo b > README }]");
    assert_eq!(project.ok(look), before);
    assert_eq!(project.signalled("hooks"), "");
    project.assert_sound();
}

#[test]
fn a_folder_that_only_has_a_caches_name_is_code() {
    let project = Project::new();
    project.commit(".gitignore", "/target\n/web/target\n");
    project.settings(
        "lanes.caches = 'target/'\nchecks.litter = 'test ! -e lib/target && mkdir -p lib/target && touch lib/target/x'",
    );
    project.complete(
        "strategy: sequential\ntickets:
  - { id: a, run: 'for top in . src web; do mkdir -p $top/target; touch $top/target/x; done' }
  - { id: b, needs: a, run: test -f target/x && test -f web/target/x && touch b }",
    );
    assert_eq!(project.files("mission/m"), "b src/target/x");
}

#[test]
fn what_one_job_installs_misleads_neither_the_next_step_nor_the_next_ticket() {
    let project = Project::new();
    project.commit("requirements.txt", "old\n");
    project.settings("lanes = { setup = 'cp requirements.txt installed', caches = 'installed' }\nchecks.same = 'cmp requirements.txt installed'");
    project.approve(
        "strategy: sequential\ntickets:
  - { id: swap, run: echo other | tee requirements.txt > installed; false }
  - { id: plain, run: cmp requirements.txt installed && touch plain }
  - { id: spoil, run: echo spoilt > installed; touch spoil }
  - { id: steps, steps: [run: echo new > requirements.txt, run: cmp requirements.txt installed] }",
    );
    project.mission("run").exits(3);
    assert_eq!(project.tickets(), "swap:failed plain:completed spoil:completed steps:completed");
}

#[test]
fn an_edit_inside_a_submodule_does_not_pass_for_done_and_is_kept() {
    let project = Project::new();
    project.ok(
        "git config --global protocol.file.allow always; git clone -q . ../lib; git submodule -q add ../lib s; git commit -qm Lib",
    );
    project.approve(
        "tickets:
  - { id: edit, run: echo edited > s/README; touch s/new top }
  - { id: commit, run: 'cd s; echo committed > README; git commit -qam Own' }
  - { id: litter, run: touch s/built litter }",
    );
    project.mission("run").exits(3).says("it changed files inside a submodule");
    assert_eq!(
        (project.tickets(), project.files("mission/m")),
        ("edit:failed commit:failed litter:completed".into(), "litter s".into())
    );
    let kept = project.ok("git for-each-ref --format='%(refname):submodules.patch' refs/missions/m/kept | xargs -n1 git show 2> /dev/null || :");
    assert!(["+edited", "b/s/new", "+committed"].iter().all(|words| kept.contains(words)), "{kept}");
}

#[test]
fn jobs_that_run_at_once_have_ports_of_their_own() {
    let project = Project::new();
    let step = "echo $MISSION_PORT > $MISSION_TICKET; touch $SIGNALS/$MISSION_TICKET; until test -e $SIGNALS/a -a -e $SIGNALS/b; do sleep 0.02; done";
    project.complete(&format!("tickets: [{{ id: a, run: {step} }}, {{ id: b, run: {step} }}]"));
    let [a, b] = ["a", "b"].map(|id| project.ok(&format!("git show mission/m:{id}")).parse::<u16>().unwrap());
    assert!(a.abs_diff(b) >= 10);
}
