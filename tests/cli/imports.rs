//! Plans that other tools keep.

use serde_json::{Value, json};

use crate::support::Project;

/// Each ticket as `id:state<needs`.
fn graph(project: &Project) -> String {
    let one = |it: &Value| {
        let needs: Vec<_> = it["needs"].as_array().unwrap().iter().map(|need| need.as_str().unwrap()).collect();
        format!("{}:{}<{}", it["id"].as_str().unwrap(), it["state"].as_str().unwrap(), needs.join(","))
    };
    project.json("graph").as_array().unwrap().iter().map(one).collect::<Vec<_>>().join(" ")
}

fn plan(project: &Project) -> Value {
    project.json("plan")
}

pub const SPEC_KIT: &str = "---
description: Tasks
---
# Tasks: Export

## Phase 1: Set up
- [x] T001 Make the folder

## Phase 2: The writer
### Tests
- [ ] T002 [P] [US1] Test it; `touch $SIGNALS/ran`
### Code
- [X] T003 [US1] Write it, for FR-001
- [ ] Looks right

## Phase 3: Tidy
- [x] T004 Sweep

## Phase 4: Announce
- [ ] T005 Tell people

## Notes
- [P] means parallel
```
- [ ] T900 An example
```
";

#[test]
fn spec_kit_comes_in_by_phase_runs_only_what_is_left_and_comes_in_again_unchanged() {
    let project = Project::new();
    project.worker("echo $MISSION_TICKET >> $SIGNALS/worked; touch $MISSION_TICKET", "");
    project.write("specs/001-export/tasks.md", SPEC_KIT);
    project.write(
        "specs/001-export/spec.md",
        "### User Story 1 - Export\nAs CSV.\n## Requirements\n- **FR-001**: Commas are\n  quoted\n",
    );
    project.mission("import .").exits(0).says("Spec Kit: 4 tickets (2 finished)").says("has no id: \"Looks right\"\n");
    let expected =
        "phase-1:completed< phase-2:pending<phase-1 phase-3:completed<phase-2 phase-4:pending<phase-2,phase-3";
    assert_eq!((project.state(), graph(&project)), ("decomposed".into(), expected.into()));
    assert_eq!(plan(&project)["tickets"][1]["covers"], json!(["US1", "FR-001"]));
    assert_eq!(plan(&project)["requirements"]["criteria"][1]["text"], "Commas are\n  quoted");
    project.mission("run").exits(3);

    project.ok("git mission plan --yaml | sed 's/^title: .*/title: Mine/' | git mission plan --file -");
    let record = project.ok("git for-each-ref refs/missions");
    project.mission("import specs/001-export/tasks.md").exits(0).says("Nothing has changed");
    assert_eq!(project.ok("git for-each-ref refs/missions"), record);

    project.ok("git mission approve && git mission run");
    assert_eq!((project.signalled("worked").trim(), project.signalled("ran")), ("phase-2\nphase-4", String::new()));
    project.write("specs/001-export/tasks.md", &SPEC_KIT.replace("## Notes", "## Phase 5: More\n- [ ] T006 More"));
    project.mission("import specs").exits(0).says("It has changed");
    assert_eq!(project.state(), "decomposed");
    let id = project.json("status")["id"].as_str().unwrap().to_owned();
    project.ok(&format!("git mission new --from {id}"));
    assert_eq!(
        project.tickets(),
        "phase-1:completed phase-2:completed phase-3:completed phase-4:completed phase-5:pending"
    );

    project.write(
        "specs/001-export/tasks.md",
        &SPEC_KIT.replace("Sweep", "Sweep\n- [ ] T007 Mop").replace("Tell people", "Tell all"),
    );
    project.mission("import specs").exits(0).says("done here until you `retry` it: phase-4");
    assert_eq!(project.tickets(), "phase-1:completed phase-2:completed phase-3:pending phase-4:completed");

    project.write("specs/001-export/tasks.md", SPEC_KIT);
    project.mission("import specs --each --id each").exits(0);
    assert!(graph(&project).starts_with(
        "T001:completed< T002:pending<T001 T003:completed<T002 T004:completed<T003 T005:pending<T002,T004"
    ));
}

#[test]
fn open_spec_reads_alike_however_it_was_saved() {
    let tasks = "## 1. Schema\n\n* [x] 1.1 Add it\n\n## 3. Client\n\n      - [x] 3.1 Send it\n      - [ ] 3.4 Test é\n\n## 3. Docs\n- [ ] Write\n";
    let saved = format!("\u{feff}{}", tasks.replace('\n', "\r\n"));
    let project = Project::new();
    project.write("openspec/changes/headers/proposal.md", "## Why\nProxies need them.\n");
    project.write(
        "openspec/changes/headers/specs/a/spec.md",
        "## ADDED\n### Requirement: Sent\nAlways.\n#### Scenario: One\n- WHEN x\n",
    );
    let mut said = "OpenSpec: 3 tickets (1 finished)";
    for bytes in
        [tasks.as_bytes(), saved.as_bytes(), &saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()]
    {
        std::fs::write(project.path("openspec/changes/headers/tasks.md"), bytes).unwrap();
        project.mission("import openspec").exits(0).says(said).says("used twice: group-3");
        said = "Nothing has changed";
    }
    assert_eq!(graph(&project), "group-1:completed< group-3:pending<group-1 group-3-2:pending<group-3");
    let criteria = json!([{ "id": "R1", "text": "Sent\n\nAlways.\n#### Scenario: One\n- WHEN x" }]);
    assert_eq!(plan(&project)["requirements"], json!({ "problem": "Proxies need them.", "criteria": criteria }));
}

#[test]
fn kiro_keeps_its_requirements_leaves_optional_work_and_waits_at_a_checkpoint() {
    let project = Project::new();
    project.worker("true", "");
    project.write(
        ".kiro/specs/login/tasks.md",
        "# Plan\n- [x] 1. Base\n  - [x] 1.1 One\n  - [ ]* 1.2 Extra\n- [-] 2. Form\n  - _Requirements: 1.1-1.3, 9.9_\n- [ ]* 2.1 Extra\n\
         - [ ]* 3. Frills\n- [ ] 4. Checkpoint - Look\n",
    );
    project.write(".kiro/specs/login/requirements.md", "### Requirement 1\n1. A\n2. B\n3. C\n4. D\n");
    project
        .mission("import .kiro")
        .exits(0)
        .says("as it is optional: task-3")
        .says("not found: 9.9")
        .says("optional tasks: task-1");
    assert_eq!(graph(&project), "task-1:completed< task-2:pending<task-1 task-4:pending<task-2");
    assert_eq!(plan(&project)["tickets"][1]["covers"], json!(["1.1", "1.2", "1.3"]));
    project.mission("approve").exits(0);
    project.mission("run").exits(3).says("waits at a gate: Checkpoint - Look");
    project.ok("git mission approve && git mission run");
}

#[test]
fn a_task_that_is_more_than_its_parts_is_not_lost() {
    let project = Project::new();
    project.write("tasks.md", "- [ ] 1. Own\n  - Build it\n- [ ] 1.1 Test\n- [ ] 2. Bare\n  - [ ] 2.1 Part\n- [ ] 3. Open\n  - [x] 3.1 Done\n");
    project.mission("import tasks.md --each --id each").exits(0);
    assert_eq!(project.tickets(), "task-1:pending task-1.1:pending task-2.1:pending task-3:pending task-3.1:completed");
    project.mission("import tasks.md").exits(0).says("3 tickets (0 finished)");
}

#[test]
fn task_master_mixes_its_ids_and_has_tags() {
    let project = Project::new();
    let parts = json!([{ "id": 1, "title": "A" }, { "id": 2, "title": "B", "dependencies": [1, "3.1"] }]);
    let tasks = json!([
        { "id": 1, "title": "One", "status": "done", "details": null },
        { "id": "2", "title": "Two", "dependencies": ["1", 4, 77], "subtasks": parts },
        { "id": 3, "title": "Three", "status": "deferred", "subtasks": [{ "id": 1, "title": "C" }] },
        { "id": 4, "title": "Four", "status": "cancelled" },
        { "id": 5, "title": "Five", "dependencies": [2] },
    ]);
    project.write(
        ".taskmaster/tasks/tasks.json",
        &json!({ "other": { "tasks": [{ "id": 9 }] }, "master": { "tasks": tasks } }).to_string(),
    );
    project
        .mission("import .")
        .exits(0)
        .says("task-2 needs task-4 and task-2 needs task-77")
        .says("--tag imports: other");
    assert_eq!(graph(&project), "task-1:completed< task-2:pending<task-1,task-3 task-3:skipped< task-5:pending<task-2");
    project.mission("import . --each --id each").exits(0);
    assert_eq!(
        graph(&project),
        "task-1:completed< task-2.1:pending<task-1 task-2.2:pending<task-2.1,task-3.1,task-1 task-3.1:skipped< task-5:pending<task-2.1,task-2.2"
    );
    project.ok("sed -i s/deferred/pending/ .taskmaster/tasks/tasks.json && git mission import .");
    assert!(graph(&project).contains("task-3:pending"));
    project.mission("import . --tag othr").exits(1).says("other");
    project.mission("import . --tag other").exits(0);
    assert_eq!(graph(&project), "task-9:pending<");
}

#[test]
fn in_beads_only_blocks_orders_and_a_circle_is_reported() {
    let project = Project::new();
    let link = |id: &str, kind: &str| json!({ "depends_on_id": id, "type": kind });
    let issues = [
        json!({ "id": "b-1", "title": "After", "dependencies": [link("b-2", "blocks"), link("b-4", "related")] }),
        json!({ "id": "b-2", "title": "Epic", "issue_type": "epic", "dependencies": [link("b-4", "blocks")] }),
        json!({ "id": "b-2.1", "title": "Part", "acceptance_criteria": "Works", "dependencies": [link("b-2", "parent-child")] }),
        json!({ "id": "b-4", "title": "First", "status": "Closed " }),
        json!({ "id": "b-5", "status": "tombstone" }),
        json!({ "id": "b-6", "issue_type": "message" }),
        json!({ "id": "x", "dependencies": [link("y z", "blocks")] }),
        json!({ "id": "y z", "dependencies": [link("x", "blocks")] }),
        json!({ "id": "x", "status": "parked" }),
        json!({ "_type": "memory" }),
    ];
    project.write(".beads/issues.jsonl", &issues.map(|it| format!("{it}\n")).concat());
    let ran = project.mission("import .beads").exits(0).says("circle of needs: item-y-z needs x").says("x is x-2");
    ran.says("unfinished: \"parked\"")
        .says("deleted: b-5")
        .says("not work: b-6")
        .says("not issues: memory")
        .says("order nothing: related");
    assert_eq!(
        graph(&project),
        "b-1:pending<b-2.1 b-2.1:pending<b-4 b-4:completed< x:pending<item-y-z item-y-z:pending< x-2:pending<"
    );
    assert_eq!(plan(&project)["tickets"][1]["criteria"], json!(["Works"]));
}

#[test]
fn backlog_ids_match_without_case_or_padding_and_no_hook_comes_along() {
    let project = Project::new();
    project.write("backlog/completed/task-1 - Old.md", "---\nid: task-1\ntitle: Old\nstatus: Done\n---\n");
    project.write("backlog/completed/task-3 - Older.md", "---\nid: task-3\ntitle: Older\nstatus: Done\n---\n");
    project
        .write("backlog/tasks/task-2 - Mid.md", "--- \nid: task-2\ntitle: Mid\nstatus: Done\ndependencies: []\n---\n");
    project.write(
        "backlog/tasks/task-10 - New.md",
        "---\nid: task-10\ntitle: New\nassignee: @someone\nonStatusChange: touch ran\ndependencies:\n  - TASK-002\n  - 1\n---\n\
         ## Description\n<!-- BEGIN -->\nDo it.\n\n## Acceptance Criteria\n- [ ] #1 It works\n",
    );
    project.mission("import backlog").exits(0);
    assert_eq!(graph(&project), "task-1:completed< task-2:completed< task-10:pending<task-2,task-1");
    let new = json!({ "id": "task-10", "title": "New", "description": "Do it.", "needs": ["task-2", "task-1"], "criteria": ["It works"] });
    assert_eq!(plan(&project)["tickets"][2], new);
}

#[test]
fn subtasks_go_before_their_parent_and_after_what_it_needs_and_are_deferred_with_it() {
    let project = Project::new();
    let issue = |id: &str, kind: &str, status: &str, links: &[(&str, &str)]| {
        let links = Vec::from_iter(links.iter().map(|(kind, id)| json!({ "depends_on_id": id, "type": kind })));
        format!("{}\n", json!({ "id": id, "issue_type": kind, "status": status, "dependencies": links }))
    };
    let issues = [
        issue("before", "task", "open", &[]),
        issue("epic", "epic", "open", &[("blocks", "before")]),
        issue("feature", "feature", "open", &[("parent-child", "epic")]),
        issue("task", "task", "open", &[("parent-child", "feature")]),
        issue("after", "task", "open", &[("blocks", "epic")]),
        issue("shelf", "epic", "deferred", &[]),
        issue("shelved", "task", "open", &[("parent-child", "shelf")]),
    ];
    project.write(".beads/issues.jsonl", &issues.concat());
    project.mission("import .beads").exits(0);
    assert_eq!(
        graph(&project),
        "before:pending< feature:pending<task,before task:pending<before after:pending<feature,task shelved:skipped<"
    );

    for (id, more) in [
        ("1", ""),
        ("2", "dependencies: [1, 2.1]"),
        ("2.1", "parent_task_id: t-2"),
        ("2.2", "parent_task_id: t-2"),
        ("3", ""),
        ("3.1", "parent_task_id: t-3\ndependencies: 3"),
    ] {
        let body = "## Acceptance Criteria\n- [ ] It works\n\nOn Linux.\n";
        project.write(&format!("backlog/tasks/t-{id}.md"), &format!("---\nid: t-{id}\n{more}\n---\n{body}"));
    }
    project.mission("import backlog").exits(0);
    assert_eq!(
        graph(&project),
        "t-1:pending< t-2:pending<t-1,t-2.1,t-2.2 t-2.1:pending<t-1 t-2.2:pending<t-1 t-3:pending< t-3.1:pending<t-3"
    );
    assert_eq!(plan(&project)["tickets"][0]["description"], "## Acceptance Criteria\nOn Linux.");
}

#[test]
fn a_step_that_is_not_ticked_under_a_task_that_is_gets_a_mention() {
    let project = Project::new();
    project.write("tasks.md", "## 1. API\n- [x] 1.1 Add it\n  - [ ] Handle 404\n## 2. Docs\n- [ ] 2.1 Write\n");
    project.mission("import tasks.md").exits(0).says("task above it: \"Handle 404\"");
}

#[test]
fn a_file_that_cannot_be_read_gets_its_cause_and_line_and_creates_nothing() {
    let project = Project::new();
    for (path, content, cause) in [
        ("issues.jsonl", "{\"id\":\"a\"}\n\n<<<<<<< HEAD\n", "issues.jsonl:3:"),
        ("issues.jsonl", "{\"id\":\"a\"}\n{\"title\":\"b\"}\n", "has no `id`"),
        ("tasks.json", "{\"tasks\": [\n{\"id\": 1},\n{\"id\": 2, \"dependencies\": 1}]}", "tasks.json:3:"),
        ("tasks.json", "", "EOF"),
        ("task-1.md", "---\nid: task-1\ntitle: Fix: this\n---\n", "task-1.md:3:"),
        ("tasks.md", "# Nothing\n", "has no task"),
        ("tasks.md", "## 1. A\n- [x] 1.1 a\n```\n- [ ] 1.2 b\n", "tasks.md:3:"),
        ("plan.yaml", "title: T\n", "new --file plan.yaml"),
    ] {
        project.write(path, content);
        project.mission(&format!("import {path}")).exits(1).says(cause);
    }
    project.mission("import .").exits(1).says("there are 3 plans there");
    assert_eq!(project.ok("git for-each-ref refs/missions"), "");
}
