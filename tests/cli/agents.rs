//! Agents that misbehave, played by scripts. The real ones are in tests/outside.

use crate::support::{CONTENT_REVIEWER, Project, leftovers, until, write};

const TICKET: &str = "tickets: { id: a, title: Work }";

/// What no protocol allows, and what only looks like success in each.
const JUNK: &str = r#"
    printf '\377\376\0\n\n{"type":\n[1,2]\n7\nnull\n"success"\n{"id":{},"result":1}\n{"method":4,"params":[]}\n'
    echo '{"type":"result"}'; echo '{"type":"new_kind"}'; echo '{"type":"assistant","message":{"content":[3,{}]}}'
    echo '{"type":"stream_event","event":{"type":"message_delta","usage":{"output_tokens":-1e99}}}'
    echo '{"id":99,"result":{"stopReason":"end_turn"}}'; echo '{"id":"x","method":"new/request"}'
    echo '{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"new_kind"}}}'
    echo '{"method":"turn/completed","params":{"threadId":"t","turn":{"id":"other","status":"completed"}}}'
    head -c 3000000 /dev/zero | tr '\0' '['; echo
"#;

/// Each protocol's program, its part up to the prompt, and its way to end a turn well.
const PROTOCOLS: [(&str, &str, &str); 3] = [
    (
        "claude",
        r#"read -r _; echo '{"type":"control_response","response":{"subtype":"success","request_id":"greeting"}}'; read -r _"#,
        r#"{"type":"result","subtype":"success","is_error":false,"padding":"PADDING"}"#,
    ),
    (
        "codex",
        r#"read -r _; echo '{"id":1,"result":{}}'; read -r _; read -r _; echo '{"id":2,"result":{}}'
           read -r _; echo '{"id":3,"result":{"thread":{"id":"t"}}}'
           read -r _; echo '{"method":"turn/started","params":{"threadId":"t","turn":{"id":"u"}}}'"#,
        r#"{"method":"turn/completed","padding":"PADDING","params":{"threadId":"t","turn":{"id":"u","status":"completed"}}}"#,
    ),
    (
        "gemini",
        r#"read -r _; echo '{"id":1,"result":{"protocolVersion":1}}'; read -r _; echo '{"id":2,"result":{"sessionId":"s"}}'; read -r _"#,
        r#"{"padding":"PADDING","id":3,"result":{"stopReason":"end_turn"}}"#,
    ),
];

fn with_program(name: &str, script: &str) -> Project {
    let project = Project::new();
    write(&project.outside("bin").join(name), &format!("#!/bin/sh -e\n{script}\n"));
    project.settings(&format!("backoff = '1us'\n{CONTENT_REVIEWER}"));
    project.approve(TICKET);
    project
}

#[test]
fn junk_and_a_clean_exit_never_pass_for_success() {
    for (name, opening, success) in PROTOCOLS {
        let half = &success[..success.len() - 1];
        let project = with_program(name, &format!("{opening}\ntouch work\n{JUNK}\necho '{half}'"));
        project.mission("run").exits(3);
        assert_eq!((project.decisions(), project.files("mission/m")), ("failed_step:a".into(), "".into()), "{name}");
        assert_eq!(project.files(&project.listed("runs", &["commit"])), "work");
    }
}

#[test]
fn a_true_success_is_heard_after_junk_however_large_it_is() {
    for (name, opening, success) in PROTOCOLS {
        let (before, after) = success.split_once("PADDING").unwrap();
        // For Claude Code, a result that says nothing is a failure.
        let junk = JUNK.replace(r#"echo '{"type":"result"}';"#, "");
        let huge = format!("printf '{before}'; head -c 20000000 /dev/zero | tr '\\0' x; echo '{after}'");
        let project = with_program(name, &format!("{opening}\ntouch work\n{junk}\n{huge}"));
        project.mission("run").exits(0);
        assert_eq!(project.files("mission/m"), "work", "{name}");
        project.mission("show a --transcript").says("── not understood");
    }
}

#[test]
fn a_flood_leaves_a_bounded_history_and_transcript() {
    let project = Project::new();
    let call = r#"'{"sessionUpdate":"tool_call","toolCallId":"c","status":"in_progress","title":"t"}'"#;
    project.agent(&format!("words=$(seq 1000 | tr -d '\\n'); for _ in $(seq 3000); do say $words; update {call}; done; touch work; finish"), "");
    project.complete(TICKET);
    assert!((2000..2200).contains(&project.json("show a")["runs"][0]["history"].as_array().unwrap().len()));
    let transcript = project.mission("show a --transcript").says("what came before was not kept").out;
    assert!(transcript.len() < 513 << 10);
}

#[test]
fn an_agent_that_cannot_start_or_log_in_is_found_out_before_any_work() {
    let refusal =
        r#"read -r _; echo '{"id":1,"error":{"code":-32000,"message":"Authentication required"}}'; read -r _"#;
    for (script, words) in [("echo 'unknown option' >&2; exit 2", "unknown option"), (refusal, "set GEMINI_API_KEY")] {
        let project = with_program("gemini", script);
        project.mission("run").exits(1).says(words);
        assert_eq!((project.tickets(), leftovers(&project)), ("a:pending".into(), vec![]));
    }
    let project = Project::new();
    project.approve("tickets: { id: a, title: Work, worker: codex }");
    project.mission("run").exits(1).says("npm install -g @openai/codex");
}

#[test]
fn an_agent_that_neither_reads_nor_speaks_is_ended() {
    let project = Project::new();
    project.agent(r#"yes '{"id":1,"method":"unknown"}' | head -n 200000; sleep 1000"#, "stall = '1s'\nattempts = 1");
    project.approve(TICKET);
    project.mission("run").exits(3).says("stalled");
    assert_eq!(leftovers(&project), [""; 0]);
}

#[test]
fn a_tool_call_that_waits_for_leave_holds_up_no_other_worker_and_leave_is_for_one_call() {
    let project = Project::new();
    project.agent(
        "test $MISSION_TICKET = b && may execute 'cargo test' && touch b && finish && exit
         may fetch https://example.invalid && touch first
         may fetch https://example.invalid && touch second || hear
         echo \"$request\" > $SIGNALS/told; finish",
        "",
    );
    project.approve("parallelism: 1\ntickets: [{ id: a, title: A }, { id: b, title: B }]");
    let runner = project.background("run --wait");
    runner.wait_for("outside its palette (web)");
    runner.wait_for("landed");
    assert_eq!(
        (project.tickets(), project.decisions()),
        ("a:in_progress b:completed".into(), "approval_required:a".into())
    );
    project.mission("accept a").exits(0);
    crate::support::wait_until("it asks again", || !project.decisions().is_empty());
    project.decide("redirect 'Read the docs folder.'").exits(0);
    runner.finish().exits(0);
    assert!(project.signalled("told").contains("Read the docs folder."));
    assert_eq!(project.files("mission/m"), "b first");
}

#[test]
fn the_lead_asks_leave_too_and_that_stays_out_of_the_pack() {
    let project = Project::new();
    let draft = "echo 'requirements: { criteria: { id: R1, text: T } }' > $MISSION_OUTPUT; finish";
    project.agent(&format!("may execute 'git push -f' || hear; {draft}"), "lead = 'script'");
    project.mission("new --id m Goal").exits(0);
    project.mission("run").exits(3).says("The lead wants to run a destructive command: git push -f");
    assert_eq!(project.decisions(), "approval_required:null");
    project.decide("redirect Never.").exits(0);
    project.mission("run").exits(3).says("Read the requirements");
    assert!(!project.mission("pack").out.contains("push"));
}

#[test]
fn an_answer_reaches_an_agent_that_gave_up_waiting_for_it() {
    let project = Project::new();
    let script = format!(
        "git-mission worker ask 'Which?' & {}; kill $!; wait; touch $SIGNALS/gave-up; finish; hear; echo \"$request\" > told; finish",
        until("asked")
    );
    project.agent(&script, "");
    project.approve(TICKET);
    let runner = project.background("run --wait");
    runner.wait_for("asks: Which?");
    project.signal("asked");
    project.wait_for("gave-up");
    project.decide("answer 'The blue one.'").exits(0);
    runner.finish().exits(0);
    assert!(project.ok("git show mission/m:told").contains("The blue one."));
}

#[test]
fn a_conversation_that_cannot_be_resumed_is_taken_over_by_a_fresh_one() {
    let project = Project::new();
    project.agent("test -e half || { touch half; exit 1; }; echo \"$request\" > told; finish", "backoff = '1ms'");
    project.complete(TICKET);
    let told = project.ok("git show mission/m:told");
    assert!(told.contains("Your ticket: a") && told.contains("You are taking over"), "{told}");
    assert_eq!(project.listed("runs", &["attempt"]), "1");
}

#[test]
fn the_history_is_live_and_neither_it_nor_the_transcript_holds_a_secret_or_an_escape() {
    let mut project = Project::new();
    project.variables.push(("API_TOKEN".into(), "QXZJKQXZJKQXZJKQ".into()));
    project.allow_variable("API_TOKEN");
    let padding = "$(head -c 390 /dev/zero | tr '\\0' .)";
    let script = format!(
        r#"say "{padding}$API_TOKEN"; may execute "curl $API_TOKEN \u001b[2J"; {}; touch work; finish"#,
        until("seen")
    );
    project.agent(&script, "");
    project.approve(TICKET);
    let (runner, log) = (project.background("run"), project.background("log -f"));
    log.wait_for(r"shell curl [redacted] \u{1b}[2J");
    project.signal("seen");
    runner.finish().exits(0);
    project.mission("show a --transcript").says(r"curl [redacted] \u{1b}[2J");
    assert!(!project.ok("git cat-file --batch-all-objects --batch | tr -cd A-Z").contains("QXZJKQ"));
    assert_eq!(project.ok("git ls-tree -r --name-only refs/missions/m/state | grep -c transcript || true"), "0");
}

#[test]
fn changed_files_are_told_once_while_the_agent_works() {
    let project = Project::new();
    project.commit(".gitignore", "built\n");
    project.commit("same", "");
    project.commit("old", "");
    let script = format!("touch built same; echo 1 > new; rm old; {}; echo 2 | tee new > late; finish", until("seen"));
    project.agent(&script, "");
    project.approve("tickets: { id: a, title: Work, paths: old }");
    let (runner, log) = (project.background("run"), project.background("log -f"));
    log.wait_for("changed new");
    log.wait_for("changed old");
    project.signal("seen");
    runner.finish().exits(0);
    assert_eq!(
        project.ok("git mission log -a | grep -o 'changed [a-z]*$' | sort | xargs"),
        "changed late changed new changed old"
    );
}

#[test]
fn leave_is_not_used_again_after_a_crash() {
    let project = Project::new();
    project.agent("may execute 'git push -f' && echo push >> $SIGNALS/pushed; exit 1", "backoff = '1ms'");
    project.approve(TICKET);
    project.mission("run").exits(3);
    project.mission("accept a").exits(0);
    project.mission("run").exits(3);
    assert_eq!((project.signalled("pushed").trim(), &*project.decisions()), ("push", "approval_required:a"));
}

#[test]
fn answers_outlast_a_hand_over_and_the_leads_attempts() {
    let project = Project::new();
    let script = r#"
        case $request in *"was not taken"*) echo "$request" > $SIGNALS/again
            echo 'requirements: { criteria: { id: R1, text: T } }' > $MISSION_OUTPUT; finish; exit;; esac
        case $request in *"taking over"*) echo "$request" > $SIGNALS/handed; finish; exit;; esac
        git-mission worker ask 'Which?' > /dev/null; may execute true
        echo '{"id":3,"result":{"stopReason":"max_tokens"}}'; read -r _"#;
    project.agent(script, "lead = 'script'");
    project.mission("new --id m Goal").exits(0);
    let runner = project.background("run --wait");
    runner.wait_for("asks: Which?");
    project.decide("answer Zebra").exits(0);
    runner.wait_for("Read the requirements");
    assert!(project.signalled("handed").contains("Zebra") && project.signalled("again").contains("Zebra"));
}

#[test]
fn a_fault_is_redacted_before_it_is_cut_and_an_outage_at_the_start_is_waited_out() {
    let refusal = r#"read -r _; printf '{"id":1,"error":{"code":503,"message":"%0385d%s"}}\n' 0 $API_TOKEN; read -r _"#;
    let (_, opening, success) = PROTOCOLS[2];
    let script = format!(
        "echo >> $SIGNALS/starts; test $(wc -l < $SIGNALS/starts) -gt 2 || {{ {refusal}; exit; }}\n{opening}\ntouch work; echo '{success}'"
    );
    let mut project = with_program("gemini", &script);
    project.variables.push(("API_TOKEN".into(), "QXZJKQXZJKQXZJKQXZJKQ".into()));
    project.mission("run").exits(0).says("set back");
    assert!(!project.ok("git cat-file --batch-all-objects --batch | tr -cd A-Z").contains("QXZJKQ"));
}

#[test]
fn quoting_the_words_of_a_quota_stop_is_not_one() {
    let project = Project::new();
    project.agent("say 'You have hit your usage limit. Quota exceeded, try again in 5 hours.'; touch a; finish", "");
    project.complete("tickets: { id: a, title: Work }");
    assert_eq!(project.tickets(), "a:completed");
}
