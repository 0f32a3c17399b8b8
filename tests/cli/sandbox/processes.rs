//! Sockets made outside a job, and processes that would outlive it.

use std::os::unix::net::UnixListener;

use super::{extract_setting, run_in_each_mode};
use crate::support::{Project, write};

/// Installs `connect PATH`, and `serve PATH`, which returns once it listens. A path that starts with `@` is abstract.
fn install_socket_programs(project: &Project) {
    let start = "#!/usr/bin/perl\nuse IO::Socket::UNIX; my $path = $ARGV[0] =~ s/^@/\\0/r;";
    write(&project.outside("bin/connect"), &format!("{start} IO::Socket::UNIX->new($path) or die \"$ARGV[0]: $!\\n\""));
    let serve = "my $server = IO::Socket::UNIX->new(Local => $path, Listen => 99) or die $!; fork and exit; sleep 600";
    write(&project.outside("bin/serve"), &format!("{start} {serve}"));
}

fn is_limit_reported(project: &Project, limit: &str) -> bool {
    project.mission("doctor").out.contains(limit)
}

#[test]
fn a_socket_made_outside_is_refused_until_the_settings_name_it() {
    run_in_each_mode(|project| {
        install_socket_programs(&project);
        let socket = project.outside("agent.sock");
        let _listener = UnixListener::bind(&socket).unwrap();
        project.approve(
            "tickets: { id: a, run: 'serve own.sock && connect own.sock && rm own.sock && connect $SSH_AUTH_SOCK' }",
        );
        let run = || project.sh(&format!("SSH_AUTH_SOCK={} git mission run", socket.display()));
        if !is_limit_reported(&project, "connect to Unix sockets") {
            let setting = extract_setting(&run().exits(3).says("allows no connection to").err);
            assert_eq!(setting, r#"sockets = ["$SSH_AUTH_SOCK"]"#);
            project.write(".mission/config.toml", &format!("[sandbox]\n{setting}"));
            project.ok("git mission retry a");
        }
        run().exits(0);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_abstract_socket_made_outside_is_refused() {
    use std::os::linux::net::SocketAddrExt;
    run_in_each_mode(|project| {
        install_socket_programs(&project);
        let name = project.outside("abstract").display().to_string();
        let _listener =
            UnixListener::bind_addr(&std::os::unix::net::SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        project.ok(&format!("connect @{name}"));
        let refused = super::try_commands(&project, &[("abstract", format!("connect @{name}"))]);
        assert_eq!(refused.is_empty(), is_limit_reported(&project, "abstract Unix sockets"));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_check_reaches_the_sockets_of_a_server_that_setup_started() {
    run_in_each_mode(|project| {
        install_socket_programs(&project);
        let has_tmp = project.namespaces.are_available() || !project.path("").starts_with("/tmp");
        let sockets = format!("$TMPDIR/s {}", if has_tmp { "/tmp/mission-server-$MISSION_PORT-$NAME" } else { "" });
        let for_each = |program: &str| format!("'for socket in {sockets}; do {program} $socket; done'");
        project.settings(&format!(
            "lanes.setup = {}\nlanes.teardown = {}\nchecks.up = {}",
            for_each("serve"),
            for_each("rm"),
            for_each("connect")
        ));
        project.approve("tickets: { id: a, run: touch a }");
        project.ok("NAME=$$ git mission run");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_does_not_outlive_its_runner_and_keeper_and_its_work_is_saved() {
    use crate::support::{leftovers, until, wait_until};
    run_in_each_mode(|project| {
        project.worker(
            &format!(
                "if test -e $SIGNALS/busy; then touch second; exit; fi
                 touch first; sleep 601 & setsid sh -c 'touch $SIGNALS/detached; exec sleep 602' & {}; touch $SIGNALS/busy; wait",
                until("detached")
            ),
            "",
        );
        project.approve("tickets: { id: a, title: A }");
        let runner = project.background("run");
        project.wait_for("busy");
        runner.signal("STOP");
        project.ok(&format!("kill -s KILL $(pgrep -P {0} -f mission-keeper) {0}", runner.id()));
        runner.finish();
        let is_running = |command: &str| leftovers(&project).iter().any(|process| process.contains(command));
        wait_until("its process group is gone", || !is_running("sleep\x00601"));
        if project.namespaces.are_available() {
            wait_until("its detached process is gone", || !is_running("sleep\x00602"));
        }
        project.mission("run").exits(0).says("saved the work that an interrupted runner left");
        assert_eq!((project.files("mission/m"), leftovers(&project)), ("first second".into(), Vec::new()));
    });
}
