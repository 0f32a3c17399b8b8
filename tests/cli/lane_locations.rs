//! Where lanes are kept, and what they are called.

use std::path::Path;

use crate::support::{Project, until};

fn get_lane_path(project: &Project) -> String {
    project.complete("tickets: { id: a, run: pwd -P > lane }");
    project.ok("git show mission/m:lane")
}

#[test]
fn a_lane_has_no_hidden_component_or_space_in_its_path() {
    for state_directory in ["", ".state", "my state"] {
        let mut project = Project::new();
        let value = if state_directory.is_empty() { Default::default() } else { project.outside(state_directory) };
        project.variables.push(("XDG_STATE_HOME".to_owned(), value.display().to_string()));
        let lane = get_lane_path(&project);
        assert!(Path::new(&lane).starts_with(project.outside("home/git-mission-lanes")), "{lane}");
    }
}

#[test]
fn lanes_of_two_repositories_have_different_names() {
    let project = Project::new();
    project.ok("git clone -q . ../other/repo");
    let other = project.beside("other/repo");
    other.write("../plan.yaml", "title: Test\ntickets: { id: a, run: pwd -P > lane }");
    assert_ne!(Path::new(&get_lane_path(&project)).file_name(), Path::new(&get_lane_path(&other)).file_name());
}

#[test]
fn work_left_in_a_lane_at_the_location_of_0_1_0_is_recovered() {
    let project = Project::new();
    project
        .worker(&format!("test -e first || {{ touch first $SIGNALS/started; {}; }}; touch second", until("never")), "");
    project.approve("tickets: { id: a, title: A }");
    let runner = project.background("run");
    project.wait_for("started");
    runner.signal("KILL");
    runner.finish();
    project.ok(
        "old=~/.local/state/git-mission/repo-00000000; mkdir -p $old/notes; new=$(echo $XDG_STATE_HOME/git-mission/repo-*)
         mv $new/notes/1-* $old/notes/1; rm $new/mission-lane-1-*/.git; git worktree repair
         git worktree move $new/mission-lane-1-* $old/mission-lane-1",
    );
    project.mission("run").exits(0);
    assert_eq!(project.files("mission/m"), "first second");
    project.ok("git mission clean; test ! -e ~/.local/state/git-mission/*/mission-lane-1");
}
