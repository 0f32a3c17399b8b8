//! Faults of the machine. The disks are real mounts, in a namespace of the test's own.

use crate::installed;
use crate::support::{Project, Ran, write};

fn with_mounts(project: &Project, script: &str) -> Ran {
    write(&project.outside("script"), script);
    project.sh("unshare --map-root-user --mount sh -e ../script")
}

#[test]
fn a_full_disk_is_named_and_the_work_lands_once_there_is_room() {
    let project = Project::new();
    project.worker("echo >> $SIGNALS/calls; test -e big || head -c 3000000 /dev/urandom | tee $SIGNALS/big > big", "");
    project.approve("tickets: { id: a, title: Work }");
    let script = "mkdir ../disk; mount -t tmpfs -o size=2m none ../disk; cp -a . ../disk; cd ../disk
        git mission run && exit 9; cat /dev/zero > fill || true
        git mission comment a Hello && exit 9; git mission doctor && exit 9; git mission status
        rm fill; mount -o remount,size=50m .; git mission retry || true; git mission run
        git show mission/m:big | cmp - $SIGNALS/big; test $(git log --oneline mission/m -- big | wc -l) = 1; git fsck --strict";
    with_mounts(&project, script).exits(0).says("help: free some space").says("✗ disk");
    assert_eq!(project.ok("git mission status --json | grep -c Hello || true"), "0");
}

#[test]
fn a_read_only_repository_answers_queries_and_refuses_the_rest() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    let script = "rm -r .git/git-mission/cache; mount --bind . .; mount -o remount,ro,bind $PWD; cd $PWD
        for words in status list log 'show a' diff graph report; do git mission $words; done
        for words in approve pause 'comment a Hi' 'revert a' doctor; do git mission $words > ../said 2>&1 && exit 9; grep 'only queries work' ../said; done";
    with_mounts(&project, script).exits(0);
}

#[test]
fn a_clock_that_jumps_back_and_forth_ends_no_step_and_disorders_nothing() {
    let project = Project::new();
    let library = installed("faketime/lib/faketime/libfaketimeMT.so.1");
    let jump = |to: &str| {
        format!("echo {to} > $SIGNALS/next; mv $SIGNALS/next $SIGNALS/clock; sleep 0.3; touch $MISSION_TICKET")
    };
    let [a, b, c] = ["+400d", "-900d", "+0"].map(jump);
    project.approve(&format!(
        "strategy: sequential\ntickets: [{{ id: a, run: {a} }}, {{ id: b, run: {b} }}, {{ id: c, run: {c} }}]"
    ));
    project.ok(&format!(
        "echo +0 > $SIGNALS/clock; export FAKETIME_TIMESTAMP_FILE=$SIGNALS/clock FAKETIME_NO_CACHE=1 DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1
         LD_PRELOAD={} git mission run",
        library.display()
    ));
    let years = project.ok("git mission log | cut -c1-4 | uniq | wc -l").parse::<u32>().unwrap();
    assert!(years >= 4, "the clock did jump");
    assert_eq!(
        (project.listed("changements", &["ticket"]), project.listed("runs", &["attempt"])),
        ("a b c".into(), "1 1 1".into())
    );
    project.ok("git mission approve; git mission ship --merge");
}
