//! Plans and settings as people save them, and past their limits.

use std::time::{Duration, Instant};

use crate::support::Project;

const PLAN: &str = "title: Отчёт 报表 📊\ntickets:\n  - id: a\n    title: '1.10'\n    run: |\n      echo é\n      touch a\n    verify: ['true']\n  - id: b\n    run: touch b\n    verify: ['true']\n";
const SETTINGS: &str = "attempts = 2\n[checks]\ntest = \"\"\"\necho é\ntrue\"\"\"\n";

fn saved_ways(text: &str) -> Vec<Vec<u8>> {
    let (marked, crlf) = (format!("\u{feff}{text}"), text.replace('\n', "\r\n"));
    let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(unit).collect();
    let commented = format!("# A comment\n\n{text}\n# Another");
    let plain = [marked, crlf.clone(), commented, text.trim_end().to_owned()].map(String::into_bytes);
    [plain.to_vec(), vec![wide(u16::to_le_bytes), wide(u16::to_be_bytes)]].concat()
}

#[test]
fn however_they_were_saved_or_spelt_they_give_the_same_plan() {
    let project = Project::new();
    project.write(".mission/config.toml", "");
    let digest = |plan: &[u8], settings: &[u8]| {
        std::fs::write(project.outside("plan.yaml"), plan).unwrap();
        std::fs::write(project.path(".mission/config.toml"), settings).unwrap();
        project.mission("new --file ../plan.yaml").exits(0);
        project.json("plan")["digest"].as_str().unwrap().to_owned()
    };
    let clean = digest(PLAN.as_bytes(), SETTINGS.as_bytes());
    for (plan, settings) in saved_ways(PLAN).iter().zip(saved_ways(SETTINGS)) {
        assert_eq!(digest(plan, &settings), clean, "{}", String::from_utf8_lossy(plan));
    }
    for spelt in [
        PLAN.replace("'1.10'", "1.10").replace("['true']", "true"),
        PLAN.replace("  - id: b\n", "  - id: b\n    needs:\n    description:\n    paths: ~\n"),
        PLAN.replacen("['true']", "&same ['true']", 1).replace("verify: ['true']", "verify: *same"),
        PLAN.replacen("verify: ['true']", "<<: &usual { verify: 'true' }", 1).replace("verify: ['true']", "<<: *usual"),
    ] {
        assert_eq!(digest(spelt.as_bytes(), SETTINGS.as_bytes()), clean, "{spelt}");
    }
}

#[test]
fn a_tab_and_an_unquoted_colon_are_named() {
    let project = Project::new();
    project.propose("tickets:\n\t- { id: a, run: x }").exits(1).says("does not allow a tab");
    project.propose("tickets:\n  - id: a\n    title: Fix: this").exits(1).says("if a colon is part of the text");
}

/// The time allowed is for a debug build on a busy machine. It is far below what reading any of these would take.
#[test]
fn input_past_a_limit_is_refused_soon_and_in_little_memory() {
    let project = Project::new();
    let laughs: String = (1..30).map(|at| format!("k{at}: &k{at} [*k{0}, *k{0}, *k{0}]\n", at - 1)).collect();
    let tickets: String = (0..20_001).map(|at| format!("- {{ id: t{at}, run: x }}\n")).collect();
    for (name, content) in [
        ("deep.yaml", format!("title: {}", "[".repeat(1 << 20))),
        ("laughs.yaml", format!("k0: &k0 [a]\n{laughs}")),
        ("many.yaml", format!("title: T\ntickets:\n{tickets}")),
        ("deep.json", format!("{{\"tasks\": {}", "[".repeat(1 << 20))),
        (".mission/config.toml", format!("protect = {}", "[".repeat(1 << 20))),
    ] {
        project.write(name, &content);
    }
    project.ok("truncate -s 8G huge.jsonl");
    for (words, limit) in [
        ("new --file /dev/zero", "16 MiB"),
        ("import huge.jsonl", "16 MiB"),
        ("new --file deep.yaml", "16 levels"),
        ("new --file laughs.yaml", "alias"),
        ("new --file many.yaml", "20"),
        ("import deep.json", "recursion limit"),
        ("new Goal", "recurs"),
    ] {
        let started = Instant::now();
        project.sh(&format!("ulimit -d 400000; git mission {words}")).exits(1).says(limit);
        assert!(started.elapsed() < Duration::from_secs(20), "{words}");
    }
}

#[test]
fn what_yaml_or_toml_would_silently_misread_is_named() {
    let project = Project::new();
    for (ticket, words) in [
        ("title: Fix issue #42 now", "start of a comment"),
        ("run: grep \"see #todo\" a", "start of a comment"),
        ("run: x\n    verify:\n      npm test\n      npm run lint", "joins these lines"),
        ("run: x\n    paths: *.js", "name of an anchor"),
        ("run: x\n    run: y", "each key once"),
    ] {
        project.propose(&format!("tickets:\n  - id: a\n    {ticket}")).exits(1).says(words);
    }
    let meant = "tickets:\n  - id: a #first\n    title: Fix # 42\n    run: >-\n      echo #1\n      b\n    verify: test -e\n      README";
    project.propose(meant).exits(0);
    project.write(".mission/config.toml", "[checks]\ntest = 'true'\nprotect = 'm/**'");
    project.mission("doctor").exits(1).says("would be a check, not the setting");
}
