//! Mutated input for each parser that is ours. None may panic or take long, and what is accepted must read back the same.
//!
//! `FUZZ_ROUNDS=N` sets how many inputs each gets, and `FUZZ_SEED=N` which.

use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use git_mission::error::Result;
use git_mission::forge::Address;
use git_mission::model::credentials::list_credentials;
use git_mission::model::import::{File, Imported, Source, backlog, beads, checklist, task_master};
use git_mission::model::{
    Frozen, Plan, Revision, Secrets, SettingsFile, Tool, ToolCall, guard, resolution, text, yaml,
};
use git_mission::policy::credentials::remove_credentials;
use git_mission::policy::lost_tests;

const SPLINTERS: &str = "\n|\r|\r\n|\t| |  |\0|\u{feff}|é|報|📊|\u{202e}|İ|#|## |- |- [ ] |- [x]* |---\n|```|**|_|:|: |,|.|..|/|\\|\\\n|'|\"|`|$|${|$(|(|)|[|]|{|}|&a |*a|<<: |!|!!|~|?|>|;|&&|=|@|%|-1|0|1.|1.1|1e999|99999999999999999999|null|true| -c |sh |<<<<<<< |=======\n";

fn mutated(random: &mut Rng, samples: &[&str]) -> String {
    let (mut text, splinters) =
        (samples[random.usize(..samples.len())].to_owned(), Vec::from_iter(SPLINTERS.split('|')));
    let span = |random: &mut Rng, text: &str| {
        let (start, most) = (random.usize(..=text.len()), 1 << random.usize(..8));
        text.floor_char_boundary(start)..text.floor_char_boundary(start + random.usize(..most))
    };
    for _ in 0..1 << random.usize(..4) {
        let (other, place) = (samples[random.usize(..samples.len())], span(random, &text));
        let splinter = splinters[random.usize(..splinters.len())];
        match random.u8(..16) {
            0..3 => text.replace_range(place, ""),
            3..6 => text.insert_str(place.start, &other[span(random, other)]),
            6..8 => text.replace_range(place, splinter),
            8 => text.truncate(place.start),
            9 => text.insert_str(place.start, &splinter.repeat(random.usize(..200))),
            _ => text.insert_str(place.start, splinter),
        }
    }
    text
}

fn fuzz(samples: &[&str], parse: impl Fn(&str) + std::panic::RefUnwindSafe) {
    let number = |name, usual| std::env::var(name).map_or(usual, |it| it.parse().unwrap());
    let mut random = Rng::with_seed(number("FUZZ_SEED", 1));
    let known = samples.iter().map(|it| (*it).to_owned());
    for input in known.chain((0..number("FUZZ_ROUNDS", 300)).map(|_| mutated(&mut random, samples))) {
        let started = Instant::now();
        assert!(std::panic::catch_unwind(|| parse(&input)).is_ok(), "{input:?}");
        assert!(started.elapsed() < Duration::from_secs(20), "{input:?}");
    }
}

/// An error points at places that the file has, and a plan is the same once it has been stored.
fn judge(read: Result<Plan>) {
    match read {
        Ok(plan) => assert_eq!(yaml::read::<Plan>(yaml::write(&plan).as_bytes()).unwrap(), plan),
        Err(error) => {
            error
                .file
                .iter()
                .for_each(|file| assert!(file.problems.iter().all(|it| file.text.get(it.span.clone()).is_some())));
            assert!(!error.describe().is_empty());
        }
    }
}

fn file(text: &str) -> File {
    File { name: "file".into(), text: text.replace('\r', "\n") }
}

fn import(source: Result<Source>) {
    judge(source.and_then(|source| Imported::from("file", source)).map(|it| it.plan));
}

#[test]
fn plans() {
    let samples = [
        include_str!("../../examples/demo/tally/plan.yaml"),
        include_str!("../../examples/tidy.yaml"),
        include_str!("../../templates/codemod.yaml"),
        include_str!("../../templates/test-first.yaml"),
    ];
    fuzz(&samples, |input| {
        judge(Plan::read("file", input.as_bytes()));
        judge(Revision::read_file("file", input.as_bytes()).map(|(plan, _)| plan));
    });
}

#[test]
fn settings() {
    let more = "attempts = 2\ntimeout = '1h30m'\nstall = '90s'\nprotect = ['a/**']\n[checks]\ndb = { run = 'x', exclusive = true }\n[sync]\nlease = '10m'\n[prices.m]\ninput = 1.5\n";
    fuzz(&[include_str!("../../examples/two-repos/api/.mission/config.toml"), more], |input| {
        judge(
            SettingsFile::read("file", input.as_bytes())
                .map(git_mission::model::Settings::from)
                .map(|_| Plan::default()),
        );
    });
}

#[test]
fn checklists() {
    let kiro = "# Plan\n- [x] 1. Set up\n- [ ] 2. Build\n  - [-] 2.1 Model\n    - A detail\n    - _Requirements: 1.1, 2.1-2.3_\n  - [ ]* 2.2 Test\n- [ ] 3. Checkpoint - ask\n### Requirement 1\n**User Story:** As one\n#### Acceptance Criteria\n1. WHEN a THEN b\n";
    let open_spec = "## Why\nSlow.\n## 1. Core\n- [x] 1.1 Add\n- [ ] 1.2 Wire\n## 2. Docs\n- [ ] 2.1 Write\n## ADDED Requirements\n### Requirement: Fast\nIt SHALL.\n#### Scenario: One\n- **WHEN** a\n";
    let spec_kit = format!(
        "{}### User Story 1 - Export\nAs CSV.\n## Requirements\n- **FR-001**: Commas\n",
        crate::imports::SPEC_KIT
    );
    fuzz(&[kiro, open_spec, &spec_kit], |input| {
        for beside in 0..4 {
            let only = |kind| (beside == kind).then(|| file(input));
            let (spec, requirements, proposal, specs) = (only(1), only(2), only(3), Vec::from_iter(only(3)));
            let folder =
                checklist::Folder { name: "name".into(), tasks: file(input), spec, requirements, proposal, specs };
            import(checklist::read(&folder, input.len() % 2 == 0));
        }
    });
}

#[test]
fn trackers() {
    let samples = [
        r#"{"master":{"tasks":[{"id":1,"title":"A","status":"done","dependencies":[]},{"id":"2","title":"B","details":"D","dependencies":[1,"1.1"],"subtasks":[{"id":1,"title":"C","dependencies":[2]},{"id":2,"title":"E"}]}]}}"#,
        "{\"id\":\"b-1\",\"title\":\"A\",\"status\":\"open\",\"issue_type\":\"epic\"}\n{\"id\":\"b-1.1\",\"title\":\"B\",\"status\":\"closed\",\"dependencies\":[{\"depends_on_id\":\"b-1\",\"type\":\"parent-child\"},{\"depends_on_id\":\"b-1.1\",\"type\":\"blocks\"}]}\n",
        "---\nid: TASK-01.2\ntitle: A\nstatus: To Do\ndependencies: [task-1]\nparent_task_id: task-1\n---\n## Description\nD\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It works\n<!-- AC:END -->\n",
    ];
    fuzz(&samples, |input| {
        import(task_master::read(&file(input), None, None, input.len() % 2 == 0).map(|(source, _)| source));
        import(beads::read(&file(input)));
        import(backlog::read(&[file(input), file(samples[2])], &[], Some(&file(input))));
    });
}

#[test]
fn shell_text() {
    let samples = [
        "cd sub && env A=1 sh -c 'rm -rf ../x; git -C . push' | timeout 5 python3 t.py > out",
        "make -C dir test; npm run lint -- --fix; \"$(dirname \"$0\")/run.sh\" `id` \\\n bash -ec \"just x\"",
        "! grep -q a <<-'END' # b\n\tc\nEND\nfor a in \"$(ls (b))\"; do\n  a &&\n b\ndone\n",
        r#"{"scripts": {"test": "npm run lint && node t.js", "lint": "npm test"}}"#,
    ];
    fuzz(&samples, read_as_shell_text);
}

#[test]
fn shell_text_without_end_overflows_no_stack() {
    ["sh -c ".repeat(30_000), format!("git{}", " -p".repeat(80_000))].iter().for_each(|it| read_as_shell_text(it));
}

fn read_as_shell_text(input: &str) {
    let checked = git_mission::model::script::failing_early(input, true);
    assert!(checked.replace("mission_status $?; ", "").ends_with(input));
    ToolCall { name: "shell".into(), kind: Some(Tool::Shell), subject: input.into(), is_a_command: true }
        .objection(Tool::USUAL, "/lane");
    let mut plan = Plan::read("plan", b"{ title: T, tickets: { id: a, title: A, verify: npm test } }").unwrap();
    plan.tickets[0].verify.push(input.into());
    let (revision, read) = (Revision::new(plan, Frozen::default()).unwrap(), |path: &Path| {
        (path.iter().count() < 3).then(|| input.to_owned())
    });
    let touched = ["package.json", "t.js"].map(|it| guard::Touched {
        path: it.as_ref(),
        existed: true,
        version: Some("1".into()),
    });
    guard::trips(&revision, &revision.tickets()[0], &touched, &read, &read);
    assert_eq!(shlex::split(&text::shell_word(&input.replace('\0', ""))).unwrap(), [input.replace('\0', "")]);
}

#[test]
fn other_text() {
    let samples = [
        "API_TOKEN='a-long-value-9' # c\nexport URL=postgres://me:pass-word-9@host/db\n\"key\": \"another-value-9\",\nplanted-secret-9",
        "a\n<<<<<<< ours\n#[test]\nfn one() {}\n=======\nit.skip('two', f)\n>>>>>>> theirs\nb\n",
        "ssh://git@ssh.example.com:443/a/b.git",
    ];
    fuzz(&samples, |input| {
        let secrets = Secrets::new(
            [("MY_TOKEN".to_owned(), "planted-secret-9".to_owned())],
            [(".env".to_owned(), input.to_owned())],
            list_credentials(&remove_credentials(input)).into_iter().map(|value| (".npmrc".to_owned(), value)),
        );
        assert!(!secrets.redact_from(input, 0, &|_| false).contains("planted-secret-9"));
        let (sample, bytes) = (Some(samples[1].as_bytes()), Some(input.as_bytes()));
        resolution::fault(
            &resolution::Versions { ours: sample, theirs: sample, merged: bytes, resolved: sample },
            true,
        );
        let mut tally = lost_tests::Tally::default();
        tally.add(lost_tests::Edit {
            path: "tests/a.rs".into(),
            old: sample.map(Vec::from),
            new: bytes.map(Vec::from),
        });
        tally.losses();
        Address::parse(input);
        assert!(
            !text::headline(input).contains(char::is_control)
                && !text::printable(input).contains(['\x1b', '\0', '\u{202e}'])
        );
        text::clip(text::last_lines(input, 2), 9);
    });
}
