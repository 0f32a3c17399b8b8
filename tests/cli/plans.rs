//! Starting a mission from a file.

use crate::support::Project;

#[test]
fn a_bad_plan_shows_every_problem_at_its_line_and_creates_nothing() {
    let project = Project::new();
    let plan =
        "tickets:\n  - { id: a, run: x, needs: b }\n  - { id: b, run: x, needs: a, verfy: x }\n  - { id: a, run: x }\n";
    let ran = project.propose(plan).exits(1).says("circular needs: a → b → a").says("did you mean `verify`?");
    ran.says("ticket `a` is defined twice").says("plan.yaml:5:11").says("it has 3 problems");
    assert_eq!(project.ok("git for-each-ref --format='%(refname)'; ls .git | grep mission || true"), "refs/heads/main");
}

#[test]
fn the_gate_points_out_what_nothing_covers_or_checks() {
    let project = Project::new();
    let plan = "requirements: { criteria: [{ id: R1, text: One }, { id: R2, text: Two }] }
tickets:
  - { id: a, run: x, covers: R1, verify: x }
  - { id: b, run: x }";
    project.propose(plan).exits(0).says("no ticket covers criterion R2;").says("nothing checks ticket b;");
}

#[test]
fn any_title_gives_a_distinct_id_and_reads_back_unchanged() {
    let project = Project::new();
    project.write("plan.yaml", "title: \"导出 \\e[2J $(touch x)\"\ntickets: { id: a, run: touch a }");
    let ids = [(); 2].map(|()| project.ok("git mission new --file plan.yaml"));
    assert_ne!(ids[0], ids[1]);
    assert_eq!(project.json("status")["title"], "导出 \x1b[2J $(touch x)");
    let shown = project.sh("git mission status; git mission plan; git mission list").exits(0);
    assert!(shown.out.contains("导出") && !shown.out.contains('\x1b'));
}

#[test]
fn a_title_cannot_forge_a_trailer() {
    let project = Project::new();
    project.complete("tickets: { id: a, title: \"A\\n\\nMission-Ticket: b\", run: touch a }");
    assert_eq!(project.ok("git log -1 --format='%(trailers:key=Mission-Ticket)' mission/m"), "Mission-Ticket: a");
}

#[test]
fn a_taken_id_and_a_missing_base_are_refused() {
    let project = Project::new();
    project.propose("tickets: { id: a, run: x }").exits(0);
    project.propose("tickets: { id: b, run: x }").exits(1).says("there is already a mission m");
    project.mission("new --file ../plan.yaml --base mian").exits(1).says("did you mean `main`?");
    assert_eq!(project.tickets(), "a:pending");
}

#[test]
fn init_writes_what_was_detected_and_never_overwrites() {
    let project = Project::new();
    project.commit("Cargo.toml", "");
    project.mission("init").exits(0).says("cargo test");
    project.ok("rm Cargo.toml && echo '# mine' >> .mission/config.toml");
    assert_eq!(project.json("init")["settings"]["lanes"]["caches"][0], "target/");
    assert_eq!(project.ok("tail -n 1 .mission/config.toml"), "# mine");
}

#[test]
fn a_missing_worker_is_reported_before_any_work_starts() {
    let project = Project::new();
    project.approve("tickets: [{ id: a, run: touch a }, { id: b, title: Think }]");
    project.mission("run").exits(1).says("ticket b needs a worker").says("no coding agent is on PATH");
    assert_eq!(project.tickets(), "a:pending b:pending");
}

#[test]
fn an_id_that_looks_like_the_output_of_git_describe_is_only_an_id() {
    let project = Project::new();
    project.write("plan.yaml", "title: Test\ntickets: { id: a, run: touch a }");
    let id = project.ok("git mission new --file plan.yaml --id v1-g$(git rev-parse --short HEAD)");
    project.ok("git mission approve && git mission run");
    assert_eq!(project.files(&format!("mission/{id}")), "a");
}
