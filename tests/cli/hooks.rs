//! The hooks that can be installed.

use crate::support::{Project, write};
use crate::syncing::{TWO, converge, pair};

#[test]
fn no_hook_is_installed_unasked_or_displaced() {
    let (ours, _) = pair(TWO);
    assert!(!ours.path(".git/hooks/pre-push").exists());
    write(&ours.path("own/pre-push"), "#!/bin/sh\necho mine >&2; exit 1\n");
    ours.ok("git config core.hooksPath own && git mission comment a More");
    ours.mission("hooks install").exits(1).says("left as it is");
    ours.mission("sync").exits(1).says("mine");
}

#[test]
fn an_unaccepted_run_stays_off_origin_under_any_name() {
    let project = Project::new();
    project.publish();
    project.mission("hooks install").exits(0);
    project.mission("hooks install").exits(0).says("already");
    project.approve(&format!("accept: manual\n{TWO}"));
    project.ok("! git mission run && git mission accept b && ! git mission run");
    let run = project.json("show a")["runs"][0]["branch"].as_str().unwrap().to_owned();
    project.sh("git push --all").exits(1).says("its work may be unchecked");
    project.sh(&format!("git branch copy {run} && git push origin copy")).exits(1).says(&run);
    project.ok("git push -q origin mission/m && git mission sync");
}

#[test]
fn a_server_refuses_a_rewritten_deleted_or_invalid_record() {
    let (ours, theirs) = pair(TWO);
    ours.beside("origin").mission("hooks install --server").exits(0);
    ours.mission("run").exits(0);
    theirs.mission("comment a Meanwhile").exits(0);
    converge(&[&ours, &theirs]);
    let before = ours.ok("git ls-remote origin");
    ours.sh("git push -f origin refs/missions/m/state~2:refs/missions/m/state").exits(1).says("may not be rewritten");
    ours.sh("git push origin :refs/missions/m/work").exits(1).says("may not be deleted");
    ours.ok("git worktree add -q --detach ../record refs/missions/m/state && cd ../record && git rm -qr comments && git commit -qm Damage");
    for name in ["missions/m", "heads/mission-record/n"] {
        ours.beside("record")
            .sh(&format!("git push origin HEAD:refs/{name}/state"))
            .exits(1)
            .says("would not be a valid record");
    }
    assert_eq!(ours.ok("git ls-remote origin"), before);
}
