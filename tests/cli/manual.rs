//! The commands that the README shows are typed, and the reference is what the program prints.

use crate::support::{Project, readme_block, write};

#[test]
fn the_first_mission_of_the_readme_ships() {
    let project = Project::new();
    let script = r#"case $MISSION_ROLE in
        requirements) echo 'requirements: { criteria: { id: R1, text: It exports. } }' > $MISSION_OUTPUT;;
        tickets) echo 'tickets: { id: api, title: Export, covers: R1, verify: test -s src/export.rs }' > $MISSION_OUTPUT;;
        *) mkdir -p src; seq 50 > src/export.rs;;
        esac"#;
    project.worker(script, "lead = 'script'");
    let commands = readme_block("sh", "git mission why")
        .replace("git mission web", "{ timeout 2 git mission web || true; } | grep key=");
    project.sh(&commands).exits(0).says("Shipped to main").says("verify api");
}

#[test]
fn the_plan_of_the_readme_runs() {
    let project = Project::new();
    write(&project.outside("bin/npm"), "#!/bin/sh\ntest \"$*\" = 'test -- export' -a -e api");
    write(&project.outside("plan.yaml"), &readme_block("yaml", "tickets:"));
    project.worker("touch $MISSION_TICKET", "");
    project.ok("git mission new --id m --file ../plan.yaml; git mission approve; git mission run");
    assert_eq!(project.files("mission/m"), "api docs");
}

#[test]
fn the_command_reference_is_current() {
    let project = Project::new();
    let mut page = "# Commands\n\nThis page is generated from `git mission help`. Every command also takes `-m ID`, `--json` and `-h`.\n".to_owned();
    let names = |words: &str| project.ok(&format!("git mission complete -- {words} '' | cut -f1 | grep -vx help"));
    let inner = |name: &str| if ["ci", "hooks", "worker"].contains(&name) { names(name) } else { String::new() };
    for name in names("").lines() {
        for words in [name.to_owned()].into_iter().chain(inner(name).lines().map(|it| format!("{name} {it}"))) {
            let help = project.ok(&format!("git mission help {words}"));
            let is_global =
                |part: &&str| ["--mission <ID>\n", "--json\n", "--help\n"].iter().any(|it| part.contains(it));
            let own = help.split("\n\n").filter(|part| !is_global(part)).collect::<Vec<_>>().join("\n\n");
            page += &format!("\n## {words}\n\n```text\n{}\n```\n", own.replace("\n\n  ", "\n  "));
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("REGENERATE").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run: REGENERATE=1 cargo test --test cli manual");
}
