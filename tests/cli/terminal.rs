//! The graph, the doctor, help, man pages and completions.

use crate::support::Project;

const DIAMOND: &str = "tickets: [{ id: api, run: touch a }, { id: web, needs: api, run: exit 1 }, \
                       { id: app, needs: api, run: touch c }, { id: docs, needs: [web, app], run: touch d }]";

#[test]
fn the_graph_joins_each_ticket_to_what_it_needs_or_names_that_if_it_is_too_wide() {
    let project = Project::new();
    project.approve(DIAMOND);
    project.mission("run").exits(3);
    let drawn = "✓    api   completed  touch a\n├─✗  web   failed     exit 1\n✓ │  app   completed  touch c\n○─╯  docs  pending    touch d";
    assert_eq!(project.ok("git mission graph"), drawn);
    project.mission("graph --mermaid").says("t1[\"web: failed\"]\n").says("t1 --> t3\n  t2 --> t3\n");
    let ids: Vec<_> = (0..17).map(|at| format!("t{at}")).collect();
    let tickets: String = ids.iter().map(|id| format!("{{ id: {id}, run: x }}, ")).collect();
    project.write("wide", &format!("title: W\ntickets: [{tickets}{{ id: z, run: x, needs: [{}] }}]", ids.join(", ")));
    project.ok("git mission new --file wide");
    project.mission("graph").says("○  z    pending  x  needs t0, t1");
}

#[test]
fn the_doctor_names_each_fault_with_its_remedy_and_changes_nothing() {
    let project = Project::new();
    project.publish();
    project.approve(DIAMOND);
    let faults = || {
        let found: serde_json::Value = serde_json::from_str(&project.mission("doctor --json").out).unwrap();
        let bad = found.as_array().unwrap().iter().filter(|it| it["health"] == "bad");
        bad.inspect(|it| assert!(it["remedy"].is_string()))
            .map(|it| it["of"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(", ")
    };
    project.mission("doctor").exits(0).says("1 mission sound").says("npm install");
    project.ok("git config commit.gpgSign true && git config gpg.program false && mv ../origin ../away");
    project.ok("git update-ref refs/missions/broken/state HEAD");
    let refs = project.ok("git for-each-ref");
    assert_eq!(faults(), "mirror, signing, mission broken");
    project.write(".mission/config.toml", "cheks = 1");
    project.mission("doctor").exits(1).says("line 1: unknown key");
    assert_eq!(project.ok("git for-each-ref"), refs);
}

#[test]
fn every_command_has_an_example_and_a_man_page() {
    let project = Project::new();
    project.ok("git mission install --prefix ../usr");
    let commands = project.ok("git mission complete -- '' | cut -f1 | grep -vx help");
    assert!(commands.lines().count() > 45);
    let help = project.ok("git mission help");
    assert!(help.lines().all(|line| line.len() <= 90) && help.contains("\nJudge:\n  decisions"), "{help}");
    for command in commands.lines() {
        assert!(help.contains(&format!("\n  {command} ")), "{command}");
        let page =
            std::fs::read_to_string(project.outside(&format!("usr/share/man/man1/git-mission-{command}.1"))).unwrap();
        assert!(page.contains("Example"), "{command}");
    }
    assert!(project.outside("usr/share/man/man1/git-mission.1").exists());
}

#[test]
fn bash_completes_commands_options_and_ids() {
    let project = Project::new();
    project.approve(DIAMOND);
    project.mission("run").exits(3);
    project.ok("git mission install --prefix ../usr && echo '{ title: N, tickets: { id: other, run: x } }' | git mission new --file - --id n");
    let complete = |words: &str| {
        project.ok(&format!(
            "bash -c '. ../usr/share/bash-completion/completions/git-mission; COMP_WORDS=(git mission {words}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _git_mission; echo ${{COMPREPLY[@]}}'"
        ))
    };
    let decision = project.json("status -m m")["decisions"][0]["id"].as_str().unwrap().to_owned();
    for (words, expected) in [
        ("rev", "revise revert review"),
        ("graph --me", "--mermaid"),
        ("retry \"\"", "other"),
        ("-m m retry ap", "api app"),
        ("decide -m m \"\"", &decision),
        ("status -m \"\"", "m n"),
        ("new --file READ", "README"),
    ] {
        assert_eq!(complete(words), expected, "{words}");
    }
}
