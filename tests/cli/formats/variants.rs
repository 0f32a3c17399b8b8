//! Requires a stored example of each variant of the stored enums. The variant names come from `Deserialize`.

use std::collections::BTreeSet;
use std::fmt;

use git_mission::model::{Act, Anchor, Cause, Change, Hold, HoldKind, Matter, SetbackKind};
use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned};
use serde_json::Value;

use super::fixture::{StoredRecord, get_fixtures};

/// A name that no variant has.
const UNKNOWN_VARIANT: &str = "?";

/// A deserialization error that keeps the variant names which serde passes to `unknown_variant`.
#[derive(Debug)]
struct VariantNames(&'static [&'static str]);

impl fmt::Display for VariantNames {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "expected one of {:?}", self.0)
    }
}

impl std::error::Error for VariantNames {}

impl de::Error for VariantNames {
    fn custom<T: fmt::Display>(message: T) -> Self {
        panic!("expected an unknown-variant error, got: {message}")
    }

    fn unknown_variant(_variant: &str, expected: &'static [&'static str]) -> Self {
        Self(expected)
    }
}

/// Returns the serialized variant names of an enum that has `tag` as its serde tag.
fn get_tagged_variants<T: DeserializeOwned + fmt::Debug>(tag: &str) -> &'static [&'static str] {
    let deserializer = MapDeserializer::<_, VariantNames>::new([(tag, UNKNOWN_VARIANT)].into_iter());
    T::deserialize(deserializer).unwrap_err().0
}

/// Returns the serialized variant names of an enum that is stored as a string.
fn get_unit_variants<T: DeserializeOwned + fmt::Debug>() -> &'static [&'static str] {
    T::deserialize(StrDeserializer::<VariantNames>::new(UNKNOWN_VARIANT)).unwrap_err().0
}

/// Asserts that each of `variants` is at the JSON pointer `pointer` in some value that `read_values` returns.
#[track_caller]
fn assert_all_stored(variants: &[&str], pointer: &str, read_values: impl Fn(&StoredRecord) -> Vec<Value>) {
    let mut missing: BTreeSet<&str> = variants.iter().copied().collect();
    for record in get_fixtures().iter().flat_map(|fixture| &fixture.records) {
        for value in read_values(record) {
            if let Some(variant) = value.pointer(pointer).and_then(Value::as_str) {
                missing.remove(variant);
            }
        }
    }
    assert!(
        missing.is_empty(),
        "no fixture has an example of {missing:?} at {pointer}; add one with tests/fixtures/add (see CONTRIBUTING.md)"
    );
}

/// A block reason or a failure can be stored in only one of the two: a run's row, or an event.
fn read_runs_and_events(record: &StoredRecord) -> Vec<Value> {
    let mut values = record.parse_rows("runs");
    values.extend(record.parse_events());
    values
}

#[test]
fn every_event_kind_has_a_stored_example() {
    assert_all_stored(get_tagged_variants::<Change>("event"), "/event", StoredRecord::parse_events);
}

#[test]
fn every_decision_cause_has_a_stored_example() {
    let read_decisions = |record: &StoredRecord| record.parse_rows("decisions");
    assert_all_stored(get_tagged_variants::<Cause>("cause"), "/cause", read_decisions);
    assert_all_stored(get_unit_variants::<HoldKind>(), "/hold", read_decisions);
}

#[test]
fn every_block_reason_has_a_stored_example() {
    assert_all_stored(get_tagged_variants::<Hold>("for"), "/hold/for", read_runs_and_events);
}

#[test]
fn every_agent_activity_has_a_stored_example() {
    assert_all_stored(get_tagged_variants::<Act>("did"), "/act/did", StoredRecord::parse_events);
}

#[test]
fn every_attempt_failure_kind_has_a_stored_example() {
    assert_all_stored(get_unit_variants::<SetbackKind>(), "/setback/kind", read_runs_and_events);
}

#[test]
fn every_sync_conflict_kind_has_a_stored_example() {
    assert_all_stored(get_tagged_variants::<Matter>("over"), "/dispute/matter/over", StoredRecord::parse_events);
}

#[test]
fn every_comment_anchor_has_a_stored_example() {
    assert_all_stored(get_tagged_variants::<Anchor>("on"), "/anchor/on", StoredRecord::parse_events);
}
