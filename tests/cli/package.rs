//! What ships beside the program: the demo, the schemas, the hooks and the examples.

use std::fs;
use std::path::Path;

use crate::support::Project;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_demo_ships_a_working_program_without_its_reverted_ticket() {
    let project = Project::new();
    project.mission("demo ../demo").exits(0).says("workers are scripts").says("set back: verify longest failed");
    let listed = project.ok("cd ../demo/tally && sh test.sh > /dev/null && git mission list");
    assert!(listed.contains("completed  4/5"), "{listed}");
    assert_eq!(project.ok("cd ../demo/tally && echo a bb | sh tally.sh longest 2>&1"), "bb");
    assert_eq!(project.ok("git for-each-ref refs/missions; ls -A ~"), ".gitconfig");
}

#[test]
fn the_committed_schemas_match_the_types() {
    let project = Project::new();
    for name in ["plan", "settings"] {
        let committed = fs::read_to_string(format!("{ROOT}/schema/{name}.schema.json")).unwrap();
        let generated = project.mission(&format!("schema {name}")).exits(0).out;
        assert!(committed == generated, "run: cargo run -- schema {name} > schema/{name}.schema.json");
    }
}

#[test]
fn the_example_runs_to_its_review() {
    let project = Project::new();
    project.commit("notes.txt", "trailing  \nspace\t\n");
    let plan = Path::new(ROOT).join("examples/tidy.yaml");
    project
        .ok(&format!("git mission new --id m --file '{}' && git mission approve && git mission run", plan.display()));
    assert_eq!(project.ok("git show mission/m:notes.txt"), "trailing\nspace");
    assert_eq!(project.state(), "pending_review");
}
