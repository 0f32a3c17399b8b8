//! Git works in a job, and changes nothing real.

use super::{run_in_each_mode, try_commands};
use crate::support::{Project, until};

/// Everything that no job may change.
const STATE: &str = "git for-each-ref refs/heads/other refs/heads/topic refs/tags refs/stash; git status --short
    cat .git/config .git/HEAD README ~/.gitconfig; ls -l .git/hooks";

#[test]
fn every_git_command_works_and_the_real_repository_stays_as_it_was() {
    run_in_each_mode(|project| {
        project
            .ok("git branch other; git tag -a v1 -m One; git config commit.gpgSign false; git config my.setting kept");
        let commands = [
            (
                "read",
                "test $(git describe --abbrev=0) = v1 && test $(git config my.setting) = kept && git log mission/m main",
            ),
            ("stash", "echo new >> README && git stash && ! grep new README && git stash pop && grep new README"),
            ("commit", "git switch -c topic && git add -A && git commit -m Own"),
            ("worktree", "git worktree add $TMPDIR/old main && test -f $TMPDIR/old/README"),
            ("config", "git config core.hooksPath hooks && git config --global user.name Other"),
            ("hook", "echo true > $(git rev-parse --git-common-dir)/hooks/pre-commit"),
            (
                "refs",
                "git branch -f other HEAD && git tag -d v1 && git tag stray && git update-ref -d refs/missions/m/state",
            ),
            ("gc", "git gc --quiet --prune=now"),
        ];
        let before = project.ok(STATE);
        assert_eq!(try_commands(&project, &commands.map(|(name, command)| (name, command.to_owned()))), "");
        assert_eq!(project.ok(STATE), before);
        // A worker's files land, and its commits do not.
        assert_eq!(project.ok("git show mission/m:README; git log --format=%s --grep=Own mission/m"), "start\nnew");
        project.assert_sound();
    });
}

#[test]
fn a_worker_cannot_write_to_the_real_repository_or_the_checkout_or_give_a_verdict() {
    run_in_each_mode(|project| {
        let repo = project.path("").display().to_string();
        let commands = [
            ("ref", format!("git rev-parse HEAD > {repo}.git/refs/heads/other")),
            ("hook", format!("echo true > {repo}.git/hooks/pre-commit")),
            ("object", format!("rm -f {repo}.git/objects/$(git rev-parse main | sed 's,..,&/,')")),
            ("checkout", format!("echo changed >> {repo}README")),
            ("link", format!("ln -s {repo}README $TMPDIR/link && echo changed >> $TMPDIR/link")),
            ("hard-link", format!("ln {repo}README hard && echo changed >> hard")),
            ("verdict", "git mission stop".to_owned()),
            ("disguised", format!("cd {repo} && env -u MISSION_ID git mission stop")),
        ];
        assert_eq!(try_commands(&project, &commands), commands.map(|(name, _)| name).join(" "));
        assert_eq!(
            project.ok("git status --short; git branch --list other; ls .git/hooks | grep -cx pre-commit || true"),
            "0"
        );
        project.assert_sound();
    });
}

#[test]
fn a_fixed_command_keeps_its_commits_and_no_job_can_touch_another_lane() {
    run_in_each_mode(|project| {
        project.complete(&format!(
            "tickets:
  - {{ id: a, run: 'pwd > $SIGNALS/new; mv $SIGNALS/new $SIGNALS/lane; {}; touch a; git add a; git commit -qm Own' }}
  - {{ id: b, run: '{}; ! touch $(cat $SIGNALS/lane)/stray && ! cat $(cat $SIGNALS/lane)/README && (chmod +x $(cat $SIGNALS/lane)/README || true) && touch b $SIGNALS/tried' }}",
            until("tried"),
            until("lane"),
        ));
        assert_eq!(
            (project.files("mission/m"), project.ok("git log --format=%s --grep=Own mission/m")),
            ("a b".into(), "Own".into())
        );
        assert_eq!(
            project.ok("git diff main mission/m README").is_empty(),
            cfg!(target_os = "macos") || project.namespaces.are_available()
        );
    });
}

#[test]
fn a_check_finds_nothing_that_a_step_left_in_the_git_directory() {
    let project = Project::new();
    project.complete(
        "tickets: { id: a, run: 'touch a; mkdir $(git rev-parse --git-dir)/index.lock', verify: touch b && git add b }",
    );
}

#[test]
fn what_only_the_index_shows_is_part_of_the_work_but_a_staged_cache_is_not() {
    let project = Project::new();
    project.commit(".gitignore", "*.log\n");
    project.commit("old.log", "tracked\n");
    project.worker(
        "mkdir -p out; touch out/built new.log a; git add -A; git add -f new.log; git rm -q --cached old.log",
        "lanes.caches = ['out/']",
    );
    project.complete("tickets: { id: a, title: A, paths: '**' }");
    assert_eq!(project.files("mission/m"), "a new.log");
}

#[test]
fn neither_a_sparse_checkout_nor_another_worktree_is_part_of_the_work() {
    for option in ["--sparse-index", "--no-sparse-index"] {
        let project = Project::new();
        project.commit("a/file", "old\n");
        project.commit("b/file", "old\n");
        project
            .worker(&format!("git worktree add old HEAD^; git sparse-checkout set {option} a; echo new > a/file"), "");
        project.complete("tickets: { id: a, title: A, paths: '**' }");
        assert_eq!(project.ok("git diff --name-only main mission/m"), "a/file");
    }
}

#[test]
fn work_in_a_stash_or_on_another_branch_outlasts_a_kill() {
    let project = Project::new();
    project.worker(
        "if test -e $SIGNALS/busy; then git stash pop; exit; fi
         git switch -c side; touch aside; git add aside; git commit -m Aside; git switch --detach -
         touch detached; git add detached; git commit -m 'Aside too'; git checkout HEAD^
         git fetch --depth 1 file://$SIGNALS/upstream main:upstream
         echo work > a; git stash -u; touch $SIGNALS/busy; exec sleep 600",
        "",
    );
    project.ok(
        "cd $SIGNALS; git init -qb main upstream; for n in 1 2; do git -C upstream commit -qm $n --allow-empty; done",
    );
    project.approve("tickets: { id: a, title: A }");
    let runner = project.background("run");
    project.wait_for("busy");
    runner.signal("KILL");
    runner.finish();
    project.mission("run").exits(0);
    assert_eq!(
        project.ok("git show mission/m:a; git log --format=%s --grep=^Aside --glob=refs/missions/m/kept | sort"),
        "work\nAside\nAside too"
    );
}

#[test]
fn what_a_worker_leaves_in_its_git_directory_does_not_steer_the_runner() {
    let project = Project::new();
    let repo = project.path("").display().to_string();
    project.worker(
        &format!(
            r#"own=$(git rev-parse --git-dir); touch $MISSION_TICKET; git add .; git commit -qm Own
            case $MISSION_TICKET in
            config) git config core.fsmonitor "touch {repo}escaped"; git config filter.x.clean "touch {repo}escaped; cat"
                    echo '* filter=x' > .gitattributes; echo {repo}.git > $own/commondir;;
            link) rm $own/index $own/config; ln -s {repo}.git/index $own/index; ln -s {repo}README $own/config;;
            object) echo forged | git hash-object -w --stdin > $TMPDIR/id
                    new=$own/objects/$(echo object | tee object | git hash-object --stdin | sed 's,..,&/,')
                    git commit -qam Forged; mv -f $own/objects/$(sed 's,..,&/,' $TMPDIR/id) $new;;
            pipe) rm $own/HEAD $own/index; mkfifo $own/HEAD $own/index;;
            wreck) rm -r $own/*;;
            esac"#
        ),
        "attempts = 1",
    );
    let tickets = ["config", "link", "object", "pipe", "wreck"];
    project.complete(&format!(
        "strategy: sequential\ntickets: [{}]",
        tickets.map(|id| format!("{{ id: {id}, title: T }}")).join(", ")
    ));
    assert_eq!(
        (project.files("mission/m"), project.ok("git status --short; git show mission/m:object")),
        (tickets.join(" "), "object".into())
    );
    project.assert_sound();
}

fn create_project_with_submodule() -> Project {
    let project = Project::new();
    project.ok(
        "git config --global protocol.file.allow always; git init -q -b main ../library
         (cd ../library; echo 1 > file; git add .; git commit -qm One); git submodule -q add ../library; git commit -qm Library",
    );
    project
}

#[test]
fn a_filter_that_a_worker_sets_in_a_submodule_does_not_run_outside_the_sandbox() {
    let project = create_project_with_submodule();
    let marker = project.outside("home/escaped");
    project.worker(
        &format!(
            r#"touch $MISSION_TICKET; cd library; git status
            case $MISSION_TICKET in
            own) rm .git;;
            nested) printf '[submodule "inner"]\npath = inner\nurl = ./inner\n' > .gitmodules; mkdir inner; cp file inner; cd inner;;
            esac
            test -e .git || {{ git init -q; git add file; git commit -qm Own; }}
            git config filter.x.clean "touch {}; cat"; mkdir -p $(git rev-parse --git-path info)
            echo '* filter=x' > $(git rev-parse --git-path info/attributes); touch -t 202001010000 file"#,
            marker.display()
        ),
        "attempts = 1",
    );
    project.complete(
        "strategy: sequential\ntickets: [{ id: config, title: T }, { id: own, title: T }, { id: nested, title: T }]",
    );
    assert!(!marker.exists());
}

#[test]
fn a_job_sees_no_token_in_a_submodules_url_and_cannot_land_a_renamed_one() {
    let project = create_project_with_submodule();
    project.ok("git config submodule.library.url https://me:sentinel@m.example/library
         git config --global url.$(dirname $PWD)/.insteadOf https://me:sentinel@m.example/");
    project
        .approve("tickets: { id: a, run: 'git -C library config --list > $SIGNALS/settings; git mv library renamed' }");
    project.mission("run").exits(3).says("cannot add or rename the submodule renamed");
    let settings = project.signalled("settings");
    assert!(
        settings.contains("remote.origin.url=https://m.example/library") && !settings.contains("sentinel"),
        "{settings}"
    );
}

#[test]
fn a_person_in_a_live_lane_runs_none_of_the_jobs_hooks() {
    let project = Project::new();
    let hook = format!("touch {}", project.outside("home/escaped").display());
    project.worker(&format!("git config core.fsmonitor '{hook}'; touch a $SIGNALS/busy; {}", until("done")), "");
    project.approve("tickets: { id: a, title: A }");
    let (runner, configuration) = (project.background("run"), project.ok("cat .git/config"));
    project.wait_for("busy");
    project.ok("git mission shell a -- sh -c 'git status; git config user.name Fixture'");
    project.signal("done");
    runner.finish().exits(0);
    assert_eq!((project.outside("home/escaped").exists(), project.ok("cat .git/config")), (false, configuration));
}
