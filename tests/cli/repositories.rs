//! Repositories as people have them.

use crate::support::{Project, write};

const PLAN: &str =
    "tickets: [{ id: a, run: touch a, verify: test -f a }, { id: b, run: touch b }, { id: c, run: touch c }]";

#[test]
fn sha_256() {
    let project = Project::init("--object-format=sha256");
    project.ships("", "");
    project.assert_sound();
}

#[test]
fn from_a_subfolder_of_a_linked_worktree() {
    Project::new().ships("git worktree add -qb side ../tree; cd ../tree/deep", "");
}

#[test]
fn paths_with_spaces_quotes_and_other_scripts() {
    let before = r#"odd="$PWD/../it's \"a\" \$HOME 目录"; mkdir "$odd"; git clone -q . "$odd/мой код"; cd "$odd/мой код"
        export XDG_STATE_HOME="$odd/state" TMPDIR="$odd"; touch "a 'b' \"ç\""; git add .; git commit -qm Odd"#;
    Project::new().ships(before, "git diff --quiet HEAD");
}

#[test]
fn a_shallow_clone_with_no_identity() {
    let before =
        "git clone -q --depth 1 file://$PWD ../clone; cd ../clone; printf '[user]\\nuseConfigOnly\\n' > ~/.gitconfig";
    Project::new().ships(before, "");
}

#[test]
fn partial_clones() {
    for filter in ["blob:none", "tree:0"] {
        let clone = format!("git clone -q --sparse --filter={filter} file://$PWD ../clone; cd ../clone");
        Project::new().ships(&format!("git config uploadpack.allowFilter true; {clone}"), "");
    }
}

#[test]
fn a_sparse_checkout_stays_sparse() {
    Project::new().ships("git sparse-checkout set --sparse-index other", "test ! -e deep; git diff --quiet HEAD");
}

#[test]
fn a_bare_repository() {
    Project::new().ships("git clone -q --bare . ../bare.git; cd ../bare.git", "");
}

#[test]
fn started_from_a_hook() {
    for hook in ["post-commit", "pre-commit"] {
        let project = Project::new();
        let script =
            "#!/bin/sh -e\nrm $0; git mission new --id h --file ../hook.yaml; git mission approve; git mission run";
        write(&project.outside("hook.yaml"), &format!("title: Hook\n{PLAN}"));
        write(&project.path(&format!(".git/hooks/{hook}")), script);
        project.ok("git worktree add -qb side ../tree; cd ../tree; echo mine >> README; git commit -qam Mine");
        assert_eq!(project.ok("cd ../tree; git status --porcelain; git show --format= --name-only"), "README");
        assert_eq!(project.files("mission/h"), "a b c");
        project.ships("", "");
    }
}

#[test]
fn a_base_named_trunk_and_a_remote_named_up() {
    let before =
        "git branch -m trunk; git init -q --bare -b trunk ../up; git remote add up ../up; git push -qu up trunk";
    Project::new().ships(before, "git mission sync; git -C ../up rev-parse refs/missions/m/state");
}

#[test]
fn autocrlf_and_a_merge_driver() {
    let before = r#"git config core.autocrlf true; git config merge.both.driver 'sort -u %A %B -o %A; touch $SIGNALS/driven'
        echo 'list merge=both' > .gitattributes; git add .; git commit -qm Attributes; rm deep/list; git checkout -q ."#;
    Project::new().ships(before, r#"test -e $SIGNALS/driven; grep -q "$(printf '\r')" deep/list"#);
}

#[test]
fn hooks_in_a_folder_of_the_project_run_only_for_what_ships() {
    let before = r#"mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_
        for hook in pre-commit commit-msg post-checkout post-merge; do
            printf '#!/bin/sh\necho %s >> $SIGNALS/hooks\n' $hook > .husky/_/$hook; chmod +x .husky/_/$hook; done"#;
    Project::new().ships(before, r#"test "$(echo $(cat $SIGNALS/hooks))" = 'commit-msg post-merge'"#);
}

#[test]
fn git_gc_again_and_again_during_a_run() {
    let before = "(until test -e $SIGNALS/done; do git gc -q || true; done) & trap 'touch $SIGNALS/done; wait' EXIT";
    let project = Project::new();
    project.ships(before, "");
    project.assert_sound();
}

#[test]
fn a_base_that_was_force_pushed_does_not_get_back_what_it_dropped() {
    let project = Project::new();
    project.commit("leak", "");
    project.complete(PLAN);
    project.ok("git mission approve; git reset -q --hard HEAD^; touch new; git add new; git commit -qm New");
    project.mission("ship --merge").exits(1).says("--carry");
    project.mission("update");
    project.ok("git mission run; git mission approve || true");
    project.mission("ship --merge").exits(1).says("--carry");
    assert_eq!(project.files("main"), "new");
}

#[test]
fn a_repository_with_no_commit_is_told_so() {
    let project = Project::new();
    project.ok("git init -q -b main ../empty");
    let empty = project.beside("empty");
    empty.propose(PLAN).exits(1).says("no commit");
    empty.mission("status").exits(1).says("no mission yet");
    assert!(!empty.mission("doctor").err.contains("panicked"));
}

#[test]
fn a_submodule() {
    let before = "git config --global protocol.file.allow always; git clone -q . ../library
         git submodule -q add ../library library; git commit -qm 'Add a submodule'";
    Project::new().ships(before, "git diff --quiet HEAD");
}

#[test]
fn lanes_have_their_submodules() {
    let project = Project::new();
    project.ok("git config --global protocol.file.allow always; git clone -q . ../library
         git submodule -q add ../library library; git commit -qm 'Add a submodule'");
    let configuration = project.ok("cat .git/config");
    project.complete("tickets: { id: a, run: cp library/README a, verify: cmp library/README a }");
    assert_eq!(project.ok("cat .git/config"), configuration);
}

#[test]
fn commits_that_can_ship_are_signed_and_a_broken_key_is_found_before_work_starts() {
    let project = Project::new();
    project.ok("git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true");
    project.approve(PLAN);
    project.mission("run").exits(1).says("could not sign a commit");
    assert_eq!(project.listed("runs", &["id"]), "");
    project.ok("ssh-keygen -q -t ed25519 -N '' -f ~/key; git mission run; git mission revert c; git mission run");
    project.ok("git mission approve; git mission ship --merge");
    let unsigned = "for id in $(git rev-list main); do git cat-file commit $id | grep -q ^gpgsig || git log -1 --format=%s $id; done";
    assert_eq!(project.ok(unsigned), "Start");
}

#[test]
fn a_shallow_clone_fetches_the_history_that_a_teammates_mission_needs() {
    let project = Project::new();
    project.publish();
    project.complete(PLAN);
    project.ok("git mission sync; for at in 1 2 3; do git commit -q --allow-empty -m $at; done; touch new; git add new; git commit -qm New; git push -q");
    project.ok("git clone -q --depth 1 $(git config remote.origin.url) ../shallow");
    let shallow = project.beside("shallow");
    shallow.ok("git mission sync; git mission update; git mission run --trust");
    assert_eq!(shallow.files("mission/m"), "a b c new");
}
