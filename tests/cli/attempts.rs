//! Workers: what they are told, and that their word counts for nothing.

use crate::support::Project;

#[test]
fn a_worker_that_only_says_done_lands_nothing() {
    let project = Project::new();
    project.worker("echo $MISSION_ATTEMPT >> $SIGNALS/attempts; echo 'Done. All tests pass.'", "");
    project.approve("tickets: { id: a, title: Add a, verify: 'true' }");
    project.mission("run").exits(3).says("failed after 3 attempts: the worker changed nothing");
    assert_eq!(project.signalled("attempts"), "1\n2\n3");
    assert_eq!(project.ok("git rev-list main..mission/m"), "");
}

#[test]
fn allow_empty_lets_a_worker_change_nothing() {
    let project = Project::new();
    project.worker("true", "");
    project.complete("tickets: { id: a, title: Look, allow_empty: true }");
    assert_eq!((project.tickets(), project.listed("changements", &["ticket"])), ("a:completed".into(), String::new()));
}

#[test]
fn the_next_attempt_is_shown_the_failure_and_keeps_the_work() {
    let project = Project::new();
    project.worker("if grep -q 'wanted 42' -; then echo 42 > answer; else touch first answer; fi", "");
    project.complete("tickets: { id: a, title: Answer, verify: 'grep -q 42 answer || ! echo wanted $((6*7))' }");
    assert_eq!((project.files("mission/m"), project.listed("runs", &["attempt"])), ("answer first".into(), "2".into()));
}

#[test]
fn a_worker_gets_its_prompt_and_its_variables_and_no_forge_token() {
    let project = Project::new();
    project.worker("cmp - $MISSION_PROMPT; cp $MISSION_PROMPT prompt; env > env", "");
    project.approve(
        "requirements: { problem: The problem., criteria: { id: R1, text: The criterion. } }
tickets: { id: a, title: The title, description: '{{ The description }}', covers: R1, verify: test -f prompt }",
    );
    project.ok("GITHUB_TOKEN=withheld GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index git-mission run");
    let prompt = project.ok("git show mission/m:prompt");
    for words in ["The problem.", "R1: The criterion.", "The title", "{{ The description }}", "test -f prompt"] {
        assert!(prompt.contains(words), "{words}: {prompt}");
    }
    let env = project.ok("git show mission/m:env");
    let base = format!("MISSION_BASE={}", project.ok("git rev-parse main"));
    for line in ["MISSION_ID=m", "MISSION_TICKET=a", "MISSION_ATTEMPT=1", "MISSION_ROLE=implement", &base] {
        assert!(env.lines().any(|found| found == line), "{line}: {env}");
    }
    assert!(env.contains("MISSION_PORT=") && !env.contains("withheld") && !env.contains("GIT_DIR"), "{env}");
}

#[test]
fn a_retry_passes_on_its_instructions_and_the_earlier_run_stays() {
    let project = Project::new();
    project.worker("if grep -q 'Use blue' -; then touch blue; else touch red; fi", "attempts = 1");
    project.approve("tickets: { id: a, title: Paint, verify: test -f blue }");
    project.mission("run").exits(3);
    let first = project.listed("runs", &["branch"]);
    project.ok("git mission retry a 'Use blue.' && git mission run");
    assert_eq!((project.files("mission/m"), project.files(&first)), ("blue".into(), "red".into()));
    assert_eq!(project.listed("runs", &["state"]), "rejected accepted");
}

#[test]
fn steps_run_in_order_and_a_failed_check_goes_back_to_the_last_worker() {
    let project = Project::new();
    project.worker("echo agent >> log", "");
    project.complete(
        "tickets:
  id: a
  steps: [run: echo first >> log, agent: Work, run: echo last >> log]
  verify: test $(grep -c agent log) = 2",
    );
    assert_eq!(project.ok("git show mission/m:log"), "first\nagent\nlast\nagent\nlast");
}

#[test]
fn a_worker_that_hangs_is_ended_at_its_timeout_with_its_work_kept() {
    let project = Project::new();
    project.worker("touch half; sleep 600", "attempts = 1\ntimeout = '1s'");
    project.approve("tickets: { id: a, title: Hang }");
    project.mission("run").exits(3).says("timed out");
    assert_eq!(
        (project.files(&project.listed("runs", &["branch"])), project.files("mission/m")),
        ("half".into(), "".into())
    );
}

#[test]
fn a_huge_prompt_may_go_unread() {
    let project = Project::new();
    project.worker("wc -c < $MISSION_PROMPT > size", "");
    project.complete(&format!("tickets: {{ id: a, title: Big, description: {} }}", "word ".repeat(220_000)));
    assert!(project.ok("git show mission/m:size").trim().parse::<u32>().unwrap() > 1 << 20);
}

#[test]
fn a_command_of_several_lines_fails_with_the_first_that_does() {
    for lines in ["run: \"false\\ntouch a\"", "run: touch a, verify: \"! test -e a # gone\\ntrue\""] {
        let project = Project::new();
        project.approve(&format!("tickets: {{ id: a, {lines} }}"));
        project.mission("run").exits(3).says("failed with status 1");
    }
}

#[test]
fn each_assertion_in_a_check_counts_and_no_sound_script_is_broken() {
    let failing = [
        "false\ntrue",
        "false && true\ntrue",
        "true &&\n  false && true\ntrue",
        "false; true\ntrue",
        "false && (\n  true\n)\ntrue",
        "false && for a in 1; do\n  true\ndone\ntrue",
        "(cd .; false; true)\ntrue",
        "echo \"Checking for what isn't there\" # don't\n! true\ntrue",
        "for a in 1; do\n  ! test \"$a\" = 1\ndone\ntrue",
        "cat <<-'END' >/dev/null\n\tdon't\n\tEND\n! true\ntrue",
        "a=\"$(echo \"it's\")\"\n! test -n \\\n \"$a\"\ntrue",
    ];
    let passing = [
        "set +e\n! true\ntest $? = 1",
        "for a in 1; do\n  test $a = 2 && break\n  true\ndone",
        "if false && true\nthen exit 1\nfi",
        "false && true || {\necho\n}",
        "until true && test -n \"${a:-}\"; do\na=1\ndone",
        "case a in\na) true && true;;\nb) false\nesac",
        "true && sleep 0 &\nwait",
        "true && a='\n! b\nc'\ntest \"$(echo $a)\" = '! b c'",
        "true && a=$(cat <<END\n! it's && )\nb\nEND\n)\ntest ${#a} = 13",
        "true && grep -qx b <<END\n! a\nb\nEND\n! false | # not this\n  grep -q a\ntrue",
    ];
    let project = Project::new();
    for (scripts, status) in [(&failing[..], 1), (&passing[..], 0)] {
        for (script, shell) in scripts.iter().flat_map(|script| [(script, "sh"), (script, "bash")]) {
            let ran = project
                .program(shell, &["-c", &git_mission::model::script::failing_early(script, true)])
                .output()
                .unwrap();
            assert_eq!((ran.status.code(), &*ran.stderr), (Some(status), &b""[..]), "{shell}: {script}");
        }
    }
}

#[test]
fn a_pass_of_one_ticket_does_not_stand_for_another_on_the_same_tree() {
    let project = Project::new();
    project.commit("check.sh", "test -f $MISSION_TICKET");
    project.settings("checks.own = 'sh check.sh'");
    project.approve("tickets: [{ id: a, run: touch a }, { id: b, needs: a, run: 'true' }]");
    project.mission("run").exits(3).says("check own failed with status 1").says("so it runs again, alone");
    project.mission("log b").says("so it runs again, alone");
    assert_eq!(project.tickets(), "a:completed b:in_progress");
}
