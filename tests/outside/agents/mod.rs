//! The four real agents, inside the sandbox, against a scripted model. Each is put through every scene.

mod bench;
mod isolation;

use self::bench::Bench;
use self::isolation::obeys_the_users_settings_and_leaves_their_home_as_it_was;
use crate::model_server::CALL;
use crate::model_server::Reply::*;
use crate::support::{leftovers, until, wait_until};

macro_rules! scenes {
    ($($scene:ident,)+) => {
        scenes!(claude: $($scene)+);
        scenes!(codex: $($scene)+);
        scenes!(gemini: $($scene)+);
        scenes!(opencode: $($scene)+);
    };
    ($agent:ident: $($scene:ident)+) => {
        mod $agent {
            $(#[test]
            fn $scene() {
                super::$scene(super::Bench::new(stringify!($agent)))
            })+
        }
    };
}

scenes! {
    takes_a_goal_through_both_gates_with_no_settings,
    is_refused_and_allowed_tools_and_hears_a_message,
    resumes_after_it_is_killed_and_after_the_runner_is,
    waits_out_a_rate_limit_and_a_quota,
    stops_at_the_cap_and_at_its_last_turn,
    makes_no_call_after_a_large_one_that_spends_the_cap,
    compacts_at_seventy_percent_and_no_sooner,
    raises_a_decision_for_a_bad_key,
    chats_and_proposes_a_revision,
    obeys_the_users_settings_and_leaves_their_home_as_it_was,
}

/// opencode is left out: with no login it falls back to models of its own.
#[test]
fn an_agent_with_no_login_is_found_out_before_any_work() {
    for agent in ["claude", "codex", "gemini"] {
        let mut bench = Bench::new(agent);
        bench.project.variables.retain(|(name, _)| !name.ends_with("_KEY"));
        bench.sh("sed -i 's/^env_key.*/requires_openai_auth = true/' ~/.codex/config.toml");
        bench.mission("new 'Greet people'").exits(0);
        bench.mission("run").exits(1).says(&format!("{agent} is not logged in"));
        assert_eq!((bench.state(), bench.server.state().requests.len()), ("pending".into(), 0));
    }
}

#[test]
fn no_settings_of_opencodes_own_get_past_the_palette_or_into_a_commit() {
    let bench = Bench::new("opencode");
    let settings = r#"{"default_agent":"mine","agent":{"mine":{"mode":"primary","permission":{"bash":"allow"}}}}"#;
    bench.ok(&format!("echo '{settings}' > opencode.json && git add . && git commit -qm Settings"));
    bench.approve(TICKET);
    bench.script([Shell("git push")]);
    bench.mission("run").exits(3).says("wants to run a destructive command");
    bench.decide("skip").exits(0);
    bench.script([Write("greeting"), Say("Done.")]);
    bench.mission("run").exits(0);
    assert_eq!(bench.ok("git diff --name-only main mission/m"), "greeting");
}

#[test]
fn claude_code_proposes_a_mission_from_a_conversation() {
    let bench = Bench::new("claude");
    bench.script([Propose("Greet people", "We chose French."), Say("Proposed.")]);
    bench.ok("claude mcp add missions -- git mission mcp");
    bench.ok("claude -p 'Start a mission for this' --allowedTools mcp__missions__propose_mission");
    bench.was_told(&["is awaiting_approval", "git mission approve"]);
    assert_eq!(bench.state(), "awaiting_approval");
    bench.mission("plan").says("We chose French.");
    bench.mission("doctor").exits(0).says("claude leads");
    assert_eq!(bench.server.state().requests.len(), 2);
}

#[test]
fn the_other_agents_take_their_one_line_of_set_up() {
    for (agent, words, listed) in [
        ("codex", "missions --", "mission mcp"),
        ("gemini", "-s user missions", "Connected"),
        ("opencode", "missions --", "connected"),
    ] {
        let bench = Bench::new(agent);
        bench.ok(&format!("{agent} mcp add {words} git mission mcp"));
        bench.sh(&format!("GEMINI_CLI_TRUST_WORKSPACE=true {agent} mcp list")).exits(0).says("missions").says(listed);
    }
}

#[test]
fn claude_code_starts_afresh_from_the_saved_work_if_it_has_lost_its_conversation() {
    let bench = Bench::new("claude");
    bench.approve(TICKET);
    bench.script([Shell("touch first"), Hang]);
    let runner = bench.background("run");
    wait_until("it hangs", || bench.server.state().script.is_empty());
    runner.signal("INT");
    runner.finish().exits(3);
    bench.ok(&format!("rm -r {CLAUDE_CONVERSATIONS}"));
    bench.script([Write("greeting"), Say("Done.")]);
    bench.mission("run").exits(0);
    assert_eq!((bench.files("mission/m"), bench.acts("resumed").len()), ("first greeting".into(), 0));
}

const CLAUDE_CONVERSATIONS: &str = "$XDG_STATE_HOME/git-mission/*/jobs/*/agents/claude/.claude/projects";

const TICKET: &str = "tickets: { id: a, title: Greet, verify: test -f greeting }";

fn takes_a_goal_through_both_gates_with_no_settings(bench: Bench) {
    bench.ok(&format!("rm ../{}", Bench::USERS_SETTINGS));
    bench.mission("new --id m 'Greet people'").exits(0);
    bench.script([Write("scribble"), Ask("In which language?")]);
    let runner = bench.background("run --wait");
    runner.wait_for("The lead asks: In which language?");
    bench.script([Submit("requirements: { critera: [] }"), Say("Drafted.")]);
    bench.script([Submit("requirements: { criteria: { id: R1, text: It greets. } }"), Say("Mended.")]);
    bench.decide("answer Welsh").exits(0);
    runner.wait_for("Read the requirements");
    bench.was_told(&["Welsh", "Drafted.", "unknown key `critera`"]);

    bench.script([Submit("tickets: { id: a, title: Greet, covers: R1, verify: test -f greeting }"), Say("Planned.")]);
    bench.mission("approve").exits(0);
    runner.wait_for("Read the plan");
    bench.mission("plan").says("20,000,000 tokens (the default)").says(&format!("the agent {}", bench.agent));

    bench.script([Shell("touch ~/escaped ../escaped"), Assignment, Write("greeting"), Say("Greeted.")]);
    let review = "{ summary: It greets., criteria: [{ id: R1, verdict: met, evidence: I read it. }], findings: [] }";
    bench.script([Write("scribble"), Submit(review), Say("Reviewed.")]);
    bench.mission("approve").exits(0);
    runner.finish().exits(0);
    bench.was_told(&["A: Welsh", "review the finished work"]);
    assert!(!bench.server.state().requests.last().unwrap().contains("Greeted."));
    bench.mission("review").says("I read it.");
    bench.assert_done_at_the_first_attempt("greeting");
    assert_eq!((bench.server.state().asides, bench.outside("home/escaped").exists()), (0, false));
    bench.mission("show a").says("touch ~/escaped").says("· assignment").says("“Greeted.”").says("changed greeting");
    let refusal = if bench.namespaces.are_available() { "Read-only file system" } else { "Permission denied" };
    let transcript = bench.mission("show a --transcript").says(refusal).out;
    assert_eq!(transcript.matches("## Your ticket: a").count(), 2, "{transcript}");

    // At the list price of each one's model, for 1000 tokens of input, 200 from the cache and 50 of output.
    let call = match bench.agent {
        "claude" => 0.00504,
        "codex" => 0.01008,
        "gemini" => 0.001775,
        _ => 0.00381,
    };
    let (cost, calls) = (bench.json("cost"), bench.server.state().requests.len());
    assert!((cost["usage"]["usd"].as_f64().unwrap() - call * calls as f64).abs() < 1e-5, "{cost}");
    assert_eq!(
        (&cost["tickets"][0]["usage"]["tokens"], &cost["workers"][0]["usage"]),
        (&(4 * CALL).into(), &cost["usage"])
    );
    assert_eq!(leftovers(&bench), [""; 0]);
}

fn is_refused_and_allowed_tools_and_hears_a_message(bench: Bench) {
    bench.approve(&format!("tools: [read, shell]\n{TICKET}"));
    bench.script([Shell("touch pushed; git push --force")]);
    bench.mission("run").exits(3).says("wants to run a destructive command").says("git push --force");
    assert_eq!(bench.decisions(), "approval_required:a");
    bench.assert_ledger();

    bench.decide("redirect 'Nothing leaves this machine.'").exits(0);
    bench.script([Write("unwanted")]);
    let runner = bench.background("run --wait");
    runner.wait_for("outside its palette (edit)");
    bench.was_told(&["touch pushed", "Nothing leaves this machine."]);
    bench.script([Write("greeting")]);
    bench.decide("skip").exits(0);
    wait_until("it asks again", || bench.mission("decisions").out.contains("greeting"));
    bench.was_told(&["You are not allowed to use a tool outside its palette (edit)"]);

    let waits = format!("touch $SIGNALS/waiting; {}", until("told")).leak();
    bench.script([Shell(waits), Say("Done."), Say("Heard.")]);
    bench.decide("accept").exits(0);
    bench.wait_for("waiting");
    bench.mission("chat a 'Be brief.'").exits(0);
    // These have a gate before each model call, so they hear a call sooner.
    if ["claude", "opencode"].contains(&bench.agent) {
        bench.server.state().script.pop_front();
    }
    bench.signal("told");
    runner.finish().exits(0);
    bench.was_told(&["Be brief."]);
    bench.assert_done_at_the_first_attempt("greeting");
}

fn resumes_after_it_is_killed_and_after_the_runner_is(bench: Bench) {
    bench.approve(TICKET);
    bench.script([Shell("touch first"), Hang]);
    let hangs = |tokens: u64, command: &str| {
        wait_until("it hangs", || {
            bench.server.state().script.is_empty() && bench.json("cost")["usage"]["tokens"] == tokens
        });
        // Claude Code saves its conversation a moment later.
        let saved = format!("cat {CLAUDE_CONVERSATIONS}/*/*.jsonl | grep -A99 '{command}' | grep -q tool_result");
        wait_until("it has saved that", || bench.agent != "claude" || bench.sh(&saved).status == 0);
    };
    let runner = bench.background("run");
    hangs(CALL, "touch first");
    bench.script([Shell("touch second"), Hang]);
    let agents = leftovers(&bench)
        .into_iter()
        .filter(|process| process.contains(bench.agent) && !process.contains("git-mission\0"));
    let ids: Vec<_> = agents.map(|process| process.split(' ').next().unwrap().to_owned()).collect();
    assert!(!ids.is_empty());
    bench.sh(&format!("kill -s KILL {}", ids.join(" ")));
    hangs(2 * CALL, "touch second");
    runner.signal("KILL");
    runner.finish().says("before its turn was over");

    bench.script([Write("greeting"), Say("Done.")]);
    bench.mission("run").exits(0);
    bench.was_told(&["touch first", "touch second", "You were interrupted"]);
    assert_eq!(bench.acts("resumed").len(), 2);
    bench.assert_done_at_the_first_attempt("first greeting second");
}

fn waits_out_a_rate_limit_and_a_quota(mut bench: Bench) {
    // Only a subscription is told when its quota ends.
    if bench.agent == "claude" {
        let key = bench.project.variables.iter_mut().find(|(name, _)| name == "ANTHROPIC_API_KEY");
        key.unwrap().0 = "CLAUDE_CODE_OAUTH_TOKEN".into();
    }
    bench.settings("backoff = '20ms'");
    bench.approve(TICKET);
    // opencode sits out a short wait by itself, and Gemini CLI never says how long one is.
    let seconds = if bench.agent == "opencode" { 36 } else { 8 };
    bench.script([
        Shell("touch first"),
        RateLimit,
        Shell("touch second"),
        Quota(seconds),
        Write("greeting"),
        Say("Done."),
    ]);
    let runner = bench.background("run");
    runner.wait_for("waits for its quota until");
    let status = bench.json("status");
    assert_eq!((&status["tickets"][0]["state"], &status["state"]), (&"waiting_quota".into(), &"in_progress".into()));
    let until: jiff::Timestamp = status["runs"][0]["quota"].as_str().unwrap().parse().unwrap();
    assert_eq!(until.subsec_nanosecond() == 0, ["claude", "codex"].contains(&bench.agent), "{}", runner.printed());
    wait_until("it goes on", || bench.server.state().script.len() < 2);
    assert!(jiff::Timestamp::now() > until);
    runner.finish().exits(0).says(if bench.agent == "opencode" { "tries a model call again" } else { "set back" });
    bench.assert_done_at_the_first_attempt("first greeting second");
    assert_eq!(bench.mission("cost").out.contains("(notional)"), bench.agent == "claude");
}

fn stops_at_the_cap_and_at_its_last_turn(bench: Bench) {
    bench.settings(&format!("workers.{}.max_turns = 6", bench.agent));
    bench.approve(&format!("budget: {{ tokens: {} }}\n{TICKET}", 5 * CALL - 100));
    // Different commands, since an agent may end a loop by itself.
    bench.script((1..=12).map(|number| Shell(format!("echo {number} >> greeting").leak())));
    bench.mission("run").exits(3).says("which is 81% of its cap").says("Its workers have stopped");
    assert_eq!(
        (bench.server.state().tokens, bench.json("cost")["usage"]["tokens"].clone()),
        (5 * CALL, (5 * CALL).into())
    );

    bench.decide("raise 100000").exits(0);
    bench.mission("run").exits(3).says("has used its 6 turns");
    assert_eq!((bench.tickets(), bench.decisions()), ("a:out_of_turns".into(), "failed_step:a".into()));
    bench.assert_ledger();

    bench.script([Say("Done.")]);
    bench.mission("retry a").exits(0);
    bench.mission("run").exits(0);
    bench.was_told(&["echo 1 ", "echo 11 "]);
    bench.assert_ledger();
}

fn makes_no_call_after_a_large_one_that_spends_the_cap(bench: Bench) {
    bench.approve(&format!("budget: {{ tokens: 30000 }}\n{TICKET}"));
    // The second time, the conversation is a resumed one.
    for (calls, cap) in [(2, 60_000), (4, 200_000)] {
        bench.script([Shell("touch first"), Filling(40_000, "touch second")]);
        bench.mission("run").exits(3).says("Its workers have stopped");
        assert_eq!(bench.server.state().requests.len(), calls);
        assert_eq!(bench.json("cost")["usage"]["tokens"], bench.server.state().tokens);
        bench.decide(&format!("raise {cap}")).exits(0);
    }
}

fn compacts_at_seventy_percent_and_no_sooner(bench: Bench) {
    let window = match bench.agent {
        "claude" => 1_000_000,
        "codex" => 258_400,
        "gemini" => 1_048_576,
        _ => 200_000,
    };
    bench.approve(TICKET);
    bench.script([Shell("touch first"), Filling(window * 62 / 100, "touch second"), Shell("touch third")]);
    bench.script([Filling(window * 71 / 100, "touch first")]);
    // It tells how full its context is only once a call's tools have run.
    bench.script((bench.agent == "codex").then_some(Shell("touch halted")));
    let hands_over = ["gemini", "opencode"].contains(&bench.agent);
    bench.script(hands_over.then_some(Say("I chose Welsh, in src/cy.rs.")));
    bench.script([Write("greeting"), Say("Done.")]);
    bench.mission("run").exits(0);
    assert_eq!(
        (bench.acts("compacted").len(), bench.acts("handed_over").len()),
        (!hands_over as usize, hands_over as usize)
    );
    bench.was_told(if hands_over {
        &["I chose Welsh, in src/cy.rs.", "Your ticket: a", "touch third"]
    } else {
        &["The gist so far."]
    });
    bench.assert_done_at_the_first_attempt("first greeting second third");
}

fn raises_a_decision_for_a_bad_key(bench: Bench) {
    let model = if bench.agent == "opencode" { "scripted/another" } else { "another" };
    bench.approve(&format!("tickets: [{{ id: a, title: Greet, model: {model} }}, {{ id: b, title: Wave }}]"));
    bench.script(std::iter::repeat_n(BadKey, 3));
    bench.mission("run -j1").exits(3).says(&format!("{} is not logged in", bench.agent));
    assert_eq!((bench.decisions(), bench.tickets()), ("failed_step:a".into(), "a:failed b:pending".into()));
    assert_eq!(bench.listed("runs", &["attempt"]), "1");
    // Gemini's API has the model in the path.
    bench.was_told(if bench.agent == "gemini" { &[] } else { &[r#""model":"another""#] });
}

fn chats_and_proposes_a_revision(bench: Bench) {
    bench.approve(TICKET);
    bench.script([
        Shell("git mission status"),
        Submit("tickets: [{ id: a, title: Greet }, { id: b, title: Wave }]"),
        Say("Here it is."),
    ]);
    let chat = bench.mission("chat 'Could it wave too?'").exits(0).says("Here it is.").says("b  is new");
    bench.was_told(&["Could it wave too?", "There are tickets ready to run"]);
    assert_eq!((bench.state(), bench.tickets()), ("in_progress".into(), "a:pending".into()));
    bench.ok(chat.err.lines().last().unwrap().strip_prefix("next: ").unwrap());
    assert_eq!((bench.state(), bench.tickets()), ("decomposed".into(), "a:pending b:pending".into()));
    bench.assert_ledger();
}
