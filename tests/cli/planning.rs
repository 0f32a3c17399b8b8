//! From a goal to a plan, with a script as the lead.

use crate::prompts::Terminal;
use crate::support::{Project, is_alive, until, write};

const REQUIREMENTS: &str = "title: Greeting\nrequirements: { problem: It is rude., criteria: { id: R1, text: It greets., check: test -f hello } }";
const TICKETS: &str = "reason: There is only one.\ntickets: { id: hello, title: Greet, covers: R1, verify: test -f hello, estimate: { tokens: 500 } }";

/// The lead does `first`, and then answers with the file that is named after its role and its turn, or else its role.
fn led(first: &str, settings: &str) -> Project {
    let project = Project::new();
    project.worker(
        &format!(
            r#"cp $MISSION_PROMPT $SIGNALS/$MISSION_ROLE.prompt; echo $MISSION_ROLE >> $SIGNALS/turns
            test $MISSION_ROLE != implement || exec touch $MISSION_TICKET
            touch scribble; {first}
            answer=$SIGNALS/$MISSION_ROLE; turn=$(grep -c $MISSION_ROLE $SIGNALS/turns)
            cp $(ls $answer.$turn 2> /dev/null || echo $answer) $MISSION_OUTPUT"#
        ),
        &format!("lead = 'script'\n{settings}"),
    );
    answers(&project, "requirements", REQUIREMENTS);
    answers(&project, "tickets", TICKETS);
    project.mission("new --id m Say hello to people").exits(0).says("next: git mission run");
    project
}

fn answers(project: &Project, name: &str, draft: &str) {
    write(&project.outside("signals").join(name), draft);
}

fn stands(project: &Project) -> String {
    let status = project.json("status");
    format!("{} at {}", status["state"], status["stage"]).replace('"', "")
}

fn to_the_plan_gate(project: &Project) {
    project.ok("git mission run || git mission approve");
    project.mission("run").exits(3);
    assert_eq!(stands(project), "decomposed at tickets");
}

#[test]
fn a_goal_goes_through_both_gates_and_nothing_of_the_plan_runs_before_the_second() {
    let project = led("git mission worker usage --tokens 7", "lanes.setup = 'touch $SIGNALS/set-up'");
    assert_eq!(stands(&project), "pending at requirements");
    project.mission("approve").exits(1).says("is being drafted");
    let prompt = project.mission("plan --prompt").exits(0).out;
    project.mission("run").exits(3).says("Read the requirements");
    assert_eq!(project.signalled("requirements.prompt"), prompt.trim_end());
    assert_eq!(
        (stands(&project), project.decisions()),
        ("pending_operator_decision at requirements".into(), "phase_approval:null".into())
    );
    project.mission("plan").says("It is rude.").says("Say hello to people");
    project.mission("run").exits(3);
    project.mission("approve").exits(0);
    assert_eq!(stands(&project), "planning at tickets");
    project.mission("run").exits(3);
    project.mission("plan").says("There is only one.").says("500 tokens, with steps in 1 lane at once");
    assert!(!project.outside("signals/set-up").exists() && project.ok("git branch --list 'mission*'").is_empty());
    project.ok("git mission approve; git mission run");
    assert_eq!(
        (project.files("mission/m"), project.signalled("turns")),
        ("hello".into(), "requirements\ntickets\nimplement".into())
    );
    assert!(
        ["Say hello to people", "It is rude.", "R1: It greets."]
            .iter()
            .all(|it| project.signalled("implement.prompt").contains(it))
    );
    assert_eq!(project.json("status")["usage"]["tokens"], 14);
}

#[test]
fn without_a_lead_a_goal_says_what_to_do_and_creates_nothing() {
    let project = Project::new();
    project
        .mission("new 'Add export'")
        .exits(1)
        .says("npm install -g @openai/codex")
        .says("--file PLAN")
        .says("git mission demo");
    project.mission("new plan.yaml").exits(1).says("git mission new --file plan.yaml");
    project.worker("", "");
    project.mission("new 'Add export'").exits(1).says("lead = \"script\"");
    assert_eq!(project.ok("git for-each-ref refs/missions"), "");
    project.propose("tickets: { id: a, run: x }").exits(0);
    project.mission("revise More").exits(1).says("no agent is set as the lead");
    project.decide("redirect More").exits(1).says("no agent is set as the lead");
}

#[test]
fn an_invalid_draft_goes_back_with_all_its_errors() {
    let project = led("", "");
    answers(
        &project,
        "tickets.1",
        "tickets:\n  - { id: a, title: A, needs: b, worker: nobody }\n  - { id: c, rnu: x }",
    );
    answers(&project, "tickets.2", "");
    project.ok("git mission run || git mission approve");
    project.mission("run").exits(3).says("a draft was not taken");
    assert!(project.signalled("tickets.prompt").contains("nothing was written"));
    let reasons = project.json("log").to_string();
    for problem in [
        "line 2: `a` needs `b`",
        "no worker `nobody`",
        "has no `verify`",
        "no ticket covers criterion `R1`",
        "line 3: unknown key `rnu`",
    ] {
        assert!(reasons.contains(problem), "{problem}");
    }
    assert_eq!(
        (stands(&project), project.json("show planning")["evidence"].as_array().unwrap().len()),
        ("decomposed at tickets".into(), 4)
    );
}

#[test]
fn a_draft_that_only_leaves_something_unproved_is_sent_back_once_and_then_shown_with_a_warning() {
    let project = led("", "");
    answers(&project, "tickets", "tickets: { id: a, title: A }");
    to_the_plan_gate(&project);
    assert!(
        project.signalled("tickets.prompt").contains("    tickets: { id: a, title: A }"),
        "it is shown what it wrote"
    );
    project.mission("plan").says("no ticket covers criterion R1");
}

#[test]
fn a_lead_that_keeps_failing_raises_a_decision_and_a_rate_limit_costs_it_nothing() {
    let project = led(
        "test $(wc -l < $SIGNALS/turns) -gt 3 || exit 75; test -e $SIGNALS/mended",
        "attempts = 2\nbackoff = '1ms'",
    );
    project.mission("run").exits(3).says("could not draft the requirements");
    assert_eq!((project.decisions(), project.signalled("turns").lines().count()), ("failed_step:null".into(), 5));
    project.signal("mended");
    project.mission("retry").exits(0);
    project.mission("run").exits(3).says("Read the requirements");
}

#[test]
fn revise_sends_feedback_and_new_comments_and_the_next_draft_shows_as_a_difference() {
    let project = led("", "");
    answers(&project, "requirements.2", &REQUIREMENTS.replace("It is rude.", "It is curt."));
    answers(&project, "tickets.2", &TICKETS.replace("Greet,", "Greet warmly,"));
    project.mission("run").exits(3);
    project.mission("revise").exits(1).says("say what should change");
    project.ok("git mission comment 'is rude' 'Too strong.'; git mission revise");
    project.mission("approve").exits(1);
    project.mission("run").exits(3);
    assert!(project.signalled("requirements.prompt").contains("at \"is rude\": Too strong."));
    project.ok("rm -r .git/git-mission/cache");
    project
        .mission("plan")
        .says("Since the last draft")
        .says("-    problem: It is rude.")
        .says("+    problem: It is curt.");
    project.ok("git mission approve; git mission run || git mission revise Be warmer");
    project.mission("run").exits(3);
    let prompt = project.signalled("tickets.prompt");
    assert!(
        prompt.contains("Be warmer") && prompt.contains("title: Greet\n") && !prompt.contains("Too strong."),
        "{prompt}"
    );
    project.mission("plan").says("+    title: Greet warmly");
}

#[test]
fn a_mission_under_way_can_be_revised_and_keeps_its_finished_work() {
    let project = led("", "");
    to_the_plan_gate(&project);
    project.ok("git mission approve; git mission run; git mission approve");
    answers(&project, "tickets", "tickets: { id: bye, title: Part, covers: R1, verify: test -f bye }");
    project.mission("revise Say goodbye too").exits(0);
    project.mission("ship --merge").exits(1).says("is being drafted");
    project.mission("run").exits(3);
    assert!(project.signalled("tickets.prompt").contains("hello (completed)"));
    project.ok("git mission approve; git mission run");
    assert_eq!((project.tickets(), project.state()), ("hello:completed bye:completed".into(), "pending_review".into()));
}

#[test]
fn the_leads_question_is_answered_on_the_terminal_and_workers_hear_of_it() {
    let project =
        led("test $MISSION_ROLE != requirements || git mission worker ask 'In which language?' > $SIGNALS/heard", "");
    let terminal = Terminal::start(&project, "git mission run");
    terminal.answer("It is drafting the requirements", "Welsh");
    terminal.wait_for("It is rude.");
    terminal.answer("Approve the requirements", "approve");
    terminal.answer("Approve the plan", "revise Shorter");
    terminal.answer("Approve the plan", "yes");
    assert_eq!(terminal.finish(), 0);
    assert_eq!(
        (project.signalled("heard"), project.signalled("turns")),
        ("Welsh".into(), "requirements\ntickets\ntickets\nimplement".into())
    );
    assert!(project.signalled("implement.prompt").contains("A: Welsh"));
}

#[test]
fn a_plan_of_your_own_takes_over_from_a_lead_that_is_drafting() {
    let project = led(&format!("echo $$ > $SIGNALS/pid; touch $SIGNALS/busy; {}", until("never")), "");
    let runner = project.background("run --wait");
    project.wait_for("busy");
    assert_eq!(stands(&project), "planning at requirements");
    project.ok(
        "echo '{title: Mine, tickets: {id: mine, run: touch mine}}' | git mission plan --file -; git mission approve",
    );
    runner.finish().exits(0);
    assert!(project.files("mission/m") == "mine" && !is_alive(&project.signalled("pid")));
}

#[test]
fn a_prompt_can_be_edited_for_one_draft_or_replaced_by_the_repository() {
    let project = led("", "");
    project.ok("GIT_EDITOR='echo Only this. >' git mission plan --prompt --edit");
    project.write(".mission/prompts/tickets.md", "\u{feff}{% if %}\r\n");
    project.ok("git mission run || git mission approve");
    assert_eq!(project.signalled("requirements.prompt"), "Only this.");
    project.mission("run").exits(1).says(".mission/prompts/tickets.md:1");
    project.write(".mission/prompts/tickets.md", "\u{feff}Ours.\r\n{{ pack }}");
    project.mission("run").exits(3);
    assert!(project.signalled("tickets.prompt").starts_with("Ours.\n# Greeting"));
}

#[test]
fn a_pack_is_stored_for_each_stage_and_a_mission_can_be_replayed_from_one() {
    let project = led("", "");
    to_the_plan_gate(&project);
    project.mission("pack --stage tickets").exits(1).says("has not passed the tickets stage");
    project.ok("git mission approve; git mission run; git mission approve");
    let pack = |stage: &str| project.ok(&format!("git mission pack {stage}"));
    assert!(!pack("--stage requirements").contains("hello (") && pack("--stage tickets").contains("hello (pending)"));
    assert!(pack("--stage execution").contains("hello (completed)"));
    project.ok("rm -r .git/git-mission/cache");
    assert_eq!(pack(""), project.ok("git show refs/missions/m/state:packs/review.md"));
    assert_eq!(project.json("plan --stage requirements").get("tickets"), None);

    project.mission("new --from m --stage tickets --id again").exits(0);
    assert_eq!((stands(&project), project.tickets()), ("decomposed at tickets".into(), "hello:pending".into()));
    project.mission("new --from m --stage requirements --id afresh").exits(0);
    assert_eq!((stands(&project), project.tickets()), ("pending_operator_decision at requirements".into(), "".into()));
}

#[test]
fn a_workers_prompt_does_not_grow_with_unrelated_tickets() {
    let prompt = |others: usize| {
        let project = Project::new();
        project.worker("cp $MISSION_PROMPT $SIGNALS/prompt; false", "attempts = 1");
        let criteria: String = (0..=others).map(|at| format!("{{ id: R{at}, text: T }}, ")).collect();
        let others: String =
            (1..=others).map(|at| format!("{{ id: t{at}, title: T, needs: a, covers: R{at} }}, ")).collect();
        project.approve(&format!(
            "requirements: {{ criteria: [{criteria}] }}\ntickets: [{others}{{ id: a, title: A, covers: R0 }}]"
        ));
        project.mission("run").exits(3);
        project.signalled("prompt")
    };
    assert_eq!(prompt(0), prompt(200));
}

#[test]
fn an_unapproved_plan_reaches_the_lead_only_as_text_and_keeps_its_own_cap() {
    let project = led("echo \"given:$HOOK\" > $SIGNALS/given", "");
    answers(&project, "tickets", &format!("budget: {{ tokens: 900, usd: 50 }}\n{TICKETS}"));
    project.ok("echo '{title: T, goal: G, parameters: {HOOK: x}, budget: {usd: 1}}' | git mission new --file -");
    to_the_plan_gate(&project);
    assert_eq!(
        (project.signalled("given"), &project.json("plan")["budget"]),
        ("given:".into(), &serde_json::json!({ "usd": 1.0, "tokens": 900 }))
    );
}

#[test]
fn what_is_said_of_the_tickets_reaches_their_draft_whatever_happens_in_between() {
    let project = led("", "");
    to_the_plan_gate(&project);
    project.ok("git mission comment hello FIRST; git mission revise SECOND; GIT_EDITOR=true git mission plan --edit");
    project.ok("git mission revise --requirements THIRD; git mission run || :");
    project
        .sh("GIT_EDITOR=\"perl -pi -e s/rude/curt/\" git mission plan --edit; git mission plan")
        .says("will draft again");
    project.ok("git mission approve; git mission run || :");
    let reads = |role: &str| {
        ["FIRST", "SECOND", "THIRD"].map(|words| project.signalled(&format!("{role}.prompt")).contains(words))
    };
    assert_eq!((reads("requirements"), reads("tickets")), ([false, false, true], [true, true, false]));
    project.ok("git mission revise More; GIT_EDITOR='echo Mine >' git mission plan --prompt --edit");
    project.mission("revise Again").exits(1).says("edited by hand");
}

#[test]
fn a_lead_that_ignores_a_revision_of_an_approved_plan_raises_a_decision_and_costs_no_approval() {
    let project = led("", "");
    to_the_plan_gate(&project);
    project.ok("git mission approve; git mission run; git mission approve; git mission revise Differently");
    project.mission("run").exits(3).says("the same as the approved plan");
    project.decide("skip").exits(0).says("next: git mission ship");
}

#[test]
fn a_new_mission_remembers_what_was_settled_and_what_was_still_asked() {
    let project = led("test $MISSION_ROLE != requirements || git mission worker ask Colour", "");
    project.mission("run").exits(3);
    project.decide("answer Blue").exits(0);
    to_the_plan_gate(&project);
    project.ok("git mission revise Shorter; git mission cancel; git mission new --from m");
    project.mission("plan --prompt").exits(0).says("A: Blue").says("Shorter");
}
