//! The ledger, prices and caps.

use serde_json::json;

use crate::support::Project;

const TWO: &str = "tickets: [{ id: a, title: A, estimate: { tokens: 40000 } }, { id: b, title: B }]";

#[test]
fn an_unknown_price_is_unknown_until_the_settings_give_it() {
    for (prices, usd, words) in [
        ("", json!(null), "a         50,000    40,000  unknown"),
        ("prices.home-made = { input = 2, output = 8 }", json!(0.2), "$0.10"),
        ("prices.home-made = { input = 0, output = 0 }", json!(0.0), "$0.00"),
    ] {
        let project = Project::new();
        project.agent("spend 50000; touch $MISSION_TICKET; finish", prices);
        project.complete(TWO);
        project.mission("cost").says(words);
        assert_eq!(project.json("plan")["estimate_usd"], json!(usd.as_f64().map(|usd| (usd * 40.0).round() / 100.0)));
        assert_eq!(project.ok("git mission plan").contains("at the rate so far"), !usd.is_null());
        assert_eq!(
            (&project.json("cost")["usage"]["usd"], &project.json("status")["usage"]["tokens"]),
            (&usd, &json!(100_000))
        );
    }
}

#[test]
fn a_total_that_leaves_out_unpriced_tokens_says_so() {
    let project = Project::new();
    project.worker(
        "git mission worker usage --tokens 7 $(test $MISSION_TICKET = a || echo --usd 2); touch $MISSION_TICKET",
        "",
    );
    project.complete(TWO);
    project.mission("cost").says("at least $2.00").says("the price of 7 tokens is unknown").says("script");
}

#[test]
fn a_plan_with_workers_always_has_a_cap_that_holds() {
    for (budget, shown) in
        [("", "20,120,000 tokens (the default)"), ("budget: { usd: 5 }", "$5.00, and 20,120,000 tokens once")]
    {
        let project = Project::new();
        project.agent("while spend 3000000 && may read file; do echo >> $SIGNALS/calls; done", "");
        project.propose(&format!("{budget}\n{TWO}")).exits(0).says(shown);
        project.mission("approve").exits(0);
        project.mission("run").exits(3).says("Its workers have stopped");
        // Seven calls reach the cap, and the other worker may have one under way.
        let tokens = project.json("cost")["usage"]["tokens"].as_u64().unwrap();
        assert!([21_000_000, 24_000_000].contains(&tokens), "{tokens}");
    }
}

#[test]
fn a_cap_stops_the_lead_and_its_chat() {
    let project = Project::new();
    let draft = "echo 'requirements: { criteria: { id: R1, text: T } }' > $MISSION_OUTPUT; finish";
    project.agent(&format!("spend 100; may read file || exit; {draft}"), "lead = 'script'");
    project.propose("goal: G\nbudget: { tokens: 100 }").exits(0);
    project.mission("run").exits(3).says("100% of its cap");
    assert_eq!(project.json("decisions")[0]["choices"], json!(["raise", "cancel"]));
    project.mission("chat Hello").exits(1).says("its cap of 100 tokens is spent");
    project.decide("raise 1,000").exits(0);
    project.mission("run").exits(3).says("Read the requirements");
    assert_eq!(project.json("cost")["lead"]["tokens"], 200);
}
