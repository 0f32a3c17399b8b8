//! Repositories that need a recent git, or another program.

use crate::support::Project;

#[test]
fn with_reftable_a_mission_with_a_conflict_a_revert_and_a_stale_lock_ships() {
    let project = Project::new();
    std::os::unix::fs::symlink(crate::installed("git/bin/git"), project.outside("bin/git")).unwrap();
    project.ok("git refs migrate --ref-format=reftable");
    project.worker("echo $MISSION_TICKET > shared", "");
    project.approve(
        r#"tickets:
  - { id: a, title: A, verify: 'test "$(git log -1 --format=%s)" != Start && git diff --quiet HEAD' }
  - { id: b, title: B }
  - { id: c, run: touch c }"#,
    );
    project.ok("touch -t 202001010000 .git/reftable/tables.list.lock");
    project.mission("run").exits(0).says("conflict in shared");
    project.ok("git mission revert c; git mission run; git mission approve; git mission ship --merge");
    assert_eq!(project.files("main"), "shared");
    project.assert_sound();
}

#[test]
fn with_git_lfs_lanes_have_the_content_and_commits_the_pointers() {
    let project = Project::new();
    std::os::unix::fs::symlink(crate::installed("git-lfs/bin/git-lfs"), project.outside("bin/git-lfs")).unwrap();
    let before = r#"git lfs install >&2; git lfs track '*.bin' >&2; echo old > old.bin
        printf '[checks]\nlfs = "grep -qx old old.bin"\n' >> .mission/config.toml; git add .; git commit -qm Large"#;
    project.ships(before, "git show HEAD:new.bin | grep -q ^oid; grep -qx data new.bin; git lfs fsck");
}
