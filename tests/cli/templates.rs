//! Templates, parameters and `for_each`.

use crate::support::Project;

#[test]
fn for_each_makes_a_ticket_for_each_match_and_its_item_stays_text() {
    let project = Project::new();
    project.ok(
        r#"mkdir -p p/one 'p/$(touch oops)'; touch p/one/f 'p/$(touch oops)/f' p/file; git add .; git commit -qm P"#,
    );
    project.complete(
        r#"tickets:
  - { id: each, for_each: p/*/, run: touch "$MISSION_ITEM/done", verify: test -f "$MISSION_ITEM/done" }
  - { id: last, needs: each, run: ls p/*/done | wc -l | tr -d ' ' > count }"#,
    );
    assert_eq!(project.tickets(), "each-touch-oops:completed each-one:completed last:completed");
    assert_eq!(project.ok("git show mission/m:count; git ls-tree --name-only mission/m oops"), "2");
    project.ok("git mission delete --yes");
    project.propose("tickets: { id: a, for_each: q/*, run: x }").exits(1).says("matches nothing");
}

#[test]
fn a_templates_parameters_reach_commands_only_as_variables() {
    let project = Project::new();
    project.write(
        ".mission/templates/greet.yaml",
        "title: Greet $WHO\nparameters: { WHO: { about: whom to greet }, HOW: Hello }\ntickets: { id: a, run: echo \"$HOW $WHO\" > out }",
    );
    project.mission("new --template gret").exits(1).says("did you mean `greet`?");
    project.mission("new --template greet").exits(1).says("--set WHO=…  whom to greet");
    project.mission("new --template greet --set WHOM=x").exits(1).says("did you mean `WHO`?");
    project.mission("new --template greet --set WHO").exits(2);
    project.ok(
        "git mission new --id m --template greet --set 'WHO=$(touch oops); a=b'; git mission approve; git mission run",
    );
    assert_eq!(
        (project.files("mission/m"), project.ok("git show mission/m:out")),
        ("out".into(), "Hello $(touch oops); a=b".into())
    );
}

#[test]
fn every_built_in_template_runs_to_its_review() {
    for (template, files) in [
        ("feature --set GOAL=Export", "code src/a src/b"),
        ("test-first --set GOAL=Export --set 'TEST_COMMAND=sh new-test'", "code new-test src/a src/b"),
        ("bug-fix --set BUG=Crash --set 'TEST_COMMAND=sh new-test'", "code new-test src/a src/b"),
        ("dependency-upgrade --set DEPENDENCY=lib --set 'UPGRADE_COMMAND=touch lock'", "code lock src/a src/b"),
        ("codemod --set CHANGE=Rename --set 'MATCHING=src/*'", "src/a.new src/b.new"),
    ] {
        let project = Project::new();
        ["src/a", "src/b"].into_iter().for_each(|name| project.commit(name, name));
        project.worker(
            r#"if test -n "$MISSION_ITEM"; then mv "$MISSION_ITEM" "$MISSION_ITEM.new"
               elif grep -q 'which `sh new-test` runs' $MISSION_PROMPT; then echo 'test -f code' > new-test
               else touch code; fi"#,
            "",
        );
        project.ok(&format!("git mission new --id m --template {template}; git mission approve"));
        if template.starts_with("test-first") {
            project.mission("run").exits(3).says("Does this test ask");
            project.mission("approve").exits(0);
        }
        project.mission("run").exits(0);
        assert_eq!(project.files("mission/m"), files, "{template}");
    }
}
