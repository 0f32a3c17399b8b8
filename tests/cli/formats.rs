//! Compatibility with the missions that earlier releases stored. The files in `tests/fixtures` are never changed.

mod fixture;
mod variants;

use std::collections::BTreeSet;

use git_mission::model::{Act, Cause, Change, Changement, Comment, Decision, Event, Evidence, Finding};
use git_mission::model::{Progress, Revision, Run, Ticket, yaml};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::fixture::{get_fixtures, restore_fixture};

/// Asserts that `actual` has every value of `expected`. It may have further keys, which later releases can add.
#[track_caller]
fn assert_contains(actual: &Value, expected: &Value, location: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(expected)) => {
            for (key, expected) in expected {
                assert_contains(&actual[key], expected, &format!("{location}.{key}"));
            }
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert_contains(actual, expected, &format!("{location}[{index}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{location}"),
    }
}

/// Deserializes `text` as `T`, and asserts that the result serializes to the value that `text` holds.
#[track_caller]
fn assert_round_trips<T: Serialize + DeserializeOwned>(text: &str, location: &str) {
    let stored: Value = yaml::read(text.as_bytes()).unwrap();
    let parsed: T = yaml::read(text.as_bytes()).unwrap_or_else(|error| panic!("{location}: {error:?}\n{text}"));
    assert_eq!(serde_json::to_value(parsed).unwrap(), stored, "{location}");
}

#[test]
fn every_stored_mission_opens_and_gives_the_recorded_json_output() {
    for fixture in get_fixtures() {
        let project = restore_fixture(&fixture.name);
        for (arguments, expected) in &fixture.outputs {
            assert_contains(&project.json(arguments), expected, &format!("{}: {arguments}: ", fixture.name));
        }
        // The exit code of `doctor` also depends on the machine, so only the check of the records is read.
        let summary = match fixture.records.len() {
            1 => "1 mission sound".to_owned(),
            mission_count => format!("{mission_count} missions sound"),
        };
        project.mission("doctor").says(&summary);
    }
}

#[test]
fn the_log_lists_every_stored_event() {
    for fixture in get_fixtures() {
        let project = restore_fixture(&fixture.name);
        for record in &fixture.records {
            let log = project.json(&format!("log --all -m {}", record.mission_id));
            let expected: Vec<Value> = record.parse_events();
            // The log goes on with the events that the refs imply and the record does not have yet.
            let actual: Vec<Value> = log.as_array().unwrap().iter().take(expected.len()).cloned().collect();
            assert_contains(&actual.into(), &expected.into(), &format!("{}: log", fixture.name));
        }
    }
}

#[test]
fn every_stored_event_round_trips() {
    for fixture in get_fixtures() {
        for event_list in fixture.records.iter().flat_map(|record| &record.event_lists) {
            assert_round_trips::<Vec<Event>>(event_list, &fixture.name);
        }
    }
}

#[test]
fn every_version_of_every_stored_row_round_trips() {
    for fixture in get_fixtures() {
        for file in fixture.records.iter().flat_map(|record| &record.files) {
            let location = format!("{}: {}", fixture.name, file.path);
            match file.get_root_name() {
                "changements" => assert_round_trips::<Changement>(&file.text, &location),
                "comments" => assert_round_trips::<Comment>(&file.text, &location),
                "decisions" => assert_round_trips::<Decision>(&file.text, &location),
                "evidence" => assert_round_trips::<Vec<Evidence>>(&file.text, &location),
                "findings" => assert_round_trips::<Finding>(&file.text, &location),
                "history" => assert_round_trips::<Vec<Act>>(&file.text, &location),
                "progress" => assert_round_trips::<Progress>(&file.text, &location),
                "runs" => assert_round_trips::<Run>(&file.text, &location),
                "tickets" => assert_round_trips::<Ticket>(&file.text, &location),
                "approved.yaml" | "previous.yaml" => assert_round_trips::<Revision>(&file.text, &location),
                // These have no public type. Opening the mission reads them.
                "mission.yaml" | "plan.yaml" | "requirements.yaml" | "packs" => {}
                _ => panic!("{location}: no type is known for this path"),
            }
        }
    }
}

#[test]
fn every_stored_decision_id_is_derived_from_its_cause() {
    for fixture in get_fixtures() {
        for record in &fixture.records {
            for decision in record.parse_rows::<Decision>("decisions") {
                assert_eq!(decision.cause.id(), decision.id, "{}: {:?}", fixture.name, decision.cause);
            }
        }
    }
}

#[test]
fn every_stored_sync_conflict_key_is_derived_from_its_dispute() {
    for fixture in get_fixtures() {
        for record in &fixture.records {
            let mut derived_keys = BTreeSet::new();
            for event in record.parse_events::<Event>() {
                if let Change::Disputed { dispute } = event.change {
                    derived_keys.insert(dispute.key().to_string());
                }
            }
            for decision in record.parse_rows::<Decision>("decisions") {
                if let Cause::SyncConflict { key, .. } = decision.cause {
                    assert!(derived_keys.contains(key.as_str()), "{}: {key} is not in {derived_keys:?}", fixture.name);
                }
            }
        }
    }
}

#[test]
fn missions_of_format_1_can_be_finished() {
    let project = restore_fixture("format-1");
    project.mission("why greet:1").exits(0).says("Greet");
    project.ok("git mission switch open; git mission skip broken; git mission run --trust");
    project.ok("git mission approve; git mission ship --merge");
    assert_eq!(project.ok("cat later"), "later");
}

/// The plan has frozen checks in both forms, and lane settings. Its first run tripped five guards, which were accepted.
#[test]
fn a_plan_and_guards_that_0_1_0_approved_land_and_ship_without_another_approval() {
    const PLAN_DIGEST: &str = "8055a46ce636b512f7c15b2aa8ec1bb4d3137ae130d7e955cdb92aea80c35691";
    let project = restore_fixture("0.1.0/accepted-guards");
    // A bundle holds no trust grants. This is the file that `approve` wrote.
    project.write(&format!(".git/mission-trust/m/plan-{PLAN_DIGEST}"), "");
    let accepted_run = project.json("status")["runs"][0].clone();
    assert_eq!(project.tickets(), "guarded:in_progress later:pending");

    project.mission("run").exits(0);

    assert_eq!(project.tickets(), "guarded:completed later:completed");
    assert_eq!(project.signalled("worker-calls"), "later");
    let landed_commit = project.ok(&format!("git rev-parse {}^2", project.changement("guarded")));
    assert_eq!(landed_commit, accepted_run["commit"]);

    project.ok("git mission approve; git mission ship --merge");
    assert_eq!(project.state(), "completed");
    assert_eq!(project.ok("git show main:feature main:later"), "feature\nlater");
}
