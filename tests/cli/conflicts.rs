//! Runs that touch the same lines.

use crate::support::{Project, until};

const FILE: &str = "head\n1\n2\n3\n4\n5\n6\ntail\n";

/// `a` and `b` change the first line, and `a` the last too. `b` finishes once `a` has landed.
fn conflict(resolve: &str) -> Project {
    let project = Project::new();
    project.commit("file", FILE);
    project.worker(
        &format!(
            "if grep -q 'Resolve a merge conflict' -; then {resolve}; exit; fi
             {}; sed 's/head/b/' file > new; mv new file",
            until("landed")
        ),
        "attempts = 2",
    );
    project.approve(
        "tickets:
  - { id: a, run: 'sed -e s/head/a/ -e s/tail/end/ file > new; mv new file' }
  - { id: b, title: Edit }
  - { id: tell, needs: a, run: touch $SIGNALS/landed }",
    );
    project
}

#[test]
fn a_conflict_goes_back_to_the_worker_with_the_merge_in_its_lane() {
    let project = conflict("grep -v '^[<=>]' file > new; mv new file");
    project.mission("run").exits(0).says("conflict in file");
    assert_eq!(project.ok("git show mission/m:file"), "b\na\n1\n2\n3\n4\n5\n6\nend");
    project.ok(&format!("git switch -q mission/m && git revert --no-edit -m 1 {}", project.changement("b")));
    assert_eq!(project.ok("cat file"), "a\n1\n2\n3\n4\n5\n6\nend");
}

#[test]
fn a_resolution_that_drops_the_other_side_does_not_land() {
    let project = conflict("git checkout --ours file");
    project.mission("run").exits(3).says("this line had merged cleanly and is gone: end");
    assert_eq!(project.ok("git show mission/m:file"), "a\n1\n2\n3\n4\n5\n6\nend");
}

#[test]
fn conflict_markers_do_not_land() {
    conflict("true").mission("run").exits(3).says("conflict markers remain");
}

#[test]
fn commands_that_conflict_take_turns_to_run_again_on_the_new_tip() {
    let project = Project::new();
    let ticket = |at| format!("  - {{ id: t{at}, run: 'echo {at} | tee -a list $SIGNALS/ran', verify: sleep 0.05 }}\n");
    project.complete(&format!("tickets:\n{}", (0..20).map(ticket).collect::<String>()));
    assert_eq!(project.ok("git show mission/m:list | sort -n"), project.ok("seq 0 19"));
    // Once each, once more in turn, and at worst once for each first try that lands in between.
    assert!(project.signalled("ran").lines().count() <= 60, "{}", project.signalled("ran"));
}
