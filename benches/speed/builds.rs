//! What a project's own build costs in lanes. `SPEED_PROJECTS` lists pairs such as `../hexyl=src/lib.rs`: a repository,
//! and a file of code that each ticket adds a comment to.

use crate::measure::{print, typed};
use crate::support::{Project, write};

pub fn rows() {
    for pair in std::env::var("SPEED_PROJECTS").unwrap_or_default().split_whitespace() {
        let ((source, file), mut project) = (pair.split_once('=').expect("it is REPOSITORY=FILE"), Project::new());
        // The toolchains, and the registries that they are set to use, are the machine's own.
        let home = std::env::home_dir().unwrap();
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("npm_config_userconfig", ".npmrc")]
        {
            project
                .variables
                .push((name.into(), std::env::var(name).unwrap_or(home.join(usual).display().to_string())));
        }
        let source = std::path::absolute(source).unwrap();
        project.ok(&format!("git fetch -q '{}' HEAD; git reset -q --hard FETCH_HEAD", source.display()));
        let mut count = 0;
        let mut mission = |work: &str, tickets: usize| {
            let line = |at| {
                format!(
                    "  - {{ id: t{at}, run: 'echo {count} > note{at}; test {at} != 0 || echo // {count} >> {file}' }}\n"
                )
            };
            let plan = format!("title: Build\ntickets:\n{}", (0..tickets).map(line).collect::<String>());
            write(&project.outside("plan.yaml"), &plan);
            project.ok("git mission new --file ../plan.yaml; git mission approve");
            let ran = typed(&project, "git mission run");
            assert_eq!(project.state(), "pending_review");
            count += 1;
            print(&format!("{file}: {work}"), &ran.to_string(), "", "none");
        };
        mission("one ticket, cold", 1);
        mission("one more", 1);
        project.ok("rm -rf $XDG_STATE_HOME/git-mission/*/mission-lane-*");
        mission("one more, in a new lane", 1);
        project.mission("clean").exits(0);
        mission("four at once, cold", 4);
    }
}
