//! What a job can and cannot do. These need a machine that has a sandbox.

mod files;
mod git;
mod processes;
mod variables;

use crate::support::{Namespaces, Project};

/// Returns a project in `parent`. One in `/var/tmp` keeps everything in its home, as a user with no XDG variable does.
fn create_project(parent: &str, namespaces: Namespaces) -> Project {
    let mut project = Project::init_in(parent.as_ref(), "");
    project.namespaces = namespaces;
    project.ok("rm $XDG_STATE_HOME/git-mission/unsandboxed");
    if parent == "/var/tmp" {
        project.ok("mv $XDG_CONFIG_HOME ~/.config");
        project.variables.extend(["XDG_CONFIG_HOME", "XDG_STATE_HOME"].map(|name| (name.to_owned(), String::new())));
    }
    project
}

/// Runs `test` with and without user namespaces, on a project that is in `/tmp` and on one that is not.
fn run_in_each_mode(test: impl Fn(Project)) {
    for namespaces in [Namespaces::Unprivileged, Namespaces::Forbidden] {
        for parent in ["/var/tmp", "/tmp"] {
            eprintln!("in {parent}, with namespaces {namespaces:?}");
            test(create_project(parent, namespaces));
        }
    }
}

/// Has a worker run each of `commands`, given with its name. Returns the names of those that failed.
fn try_commands(project: &Project, commands: &[(&str, String)]) -> String {
    let lines = commands.iter().map(|(name, command)| format!("({command}) || echo {name} >> $SIGNALS/refused\n"));
    project.worker(&format!("{}touch a", lines.collect::<String>()), "");
    project.complete("tickets: { id: a, title: A }");
    project.signalled("refused").replace('\n', " ")
}

/// Returns the line of settings that the first refusal in `output` advises.
#[track_caller]
fn extract_setting(output: &str) -> String {
    let lines = output.lines().filter_map(|line| line.strip_prefix("  │ "));
    lines.skip_while(|line| *line != "[sandbox]").nth(1).unwrap_or_else(|| panic!("no setting in {output}")).to_owned()
}

#[test]
fn the_sandbox_can_be_turned_off_and_the_gate_says_so() {
    let project = Project::new();
    project.settings("sandbox.enabled = false");
    project.propose("tickets: { id: a, run: touch ~/free }").says("turn the sandbox off");
    project.ok("git mission approve && git mission run && test -f ~/free");
}

/// A process can be in only 16 Landlock domains, so a thread that has used them up starts children that can have none.
#[cfg(target_os = "linux")]
#[test]
fn where_there_can_be_no_sandbox_it_says_so_and_asks_once() {
    use landlock::{AccessFs, Ruleset, RulesetAttr};
    let project = Project::new();
    project.approve("tickets: { id: a, run: echo a >> a }");
    project.ok("rm $XDG_STATE_HOME/git-mission/unsandboxed");
    let one_more = || {
        let ruleset = Ruleset::default().handle_access(AccessFs::MakeBlock | AccessFs::Refer)?.create()?;
        let anywhere = landlock::path_beneath_rules(["/"], AccessFs::Refer);
        landlock::RulesetCreatedAttr::add_rules(ruleset, anywhere)?.restrict_self()
    };
    let test = || {
        (0..16).for_each(|_| _ = one_more());
        for command in ["run", "run --detach"] {
            project
                .mission(command)
                .exits(3)
                .says("there is no sandbox")
                .says("next: git mission run --allow-unsandboxed");
        }
        assert_eq!(project.tickets(), "a:pending");
        let terminal = crate::prompts::Terminal::start(&project, "git mission run");
        terminal.answer("from now on? [y/N]", "yes");
        assert_eq!(terminal.finish(), 0);
        project.sh("git mission retry a && git mission run").exits(0).says("there is no sandbox");
    };
    std::thread::scope(|scope| scope.spawn(test).join().unwrap());
}
