//! Every kind of event has a sample ledger, which opens whole and folds as it did when it was written.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use autopilot::model::{Event, Run};
use autopilot::store::Store;
use serde_json::{Map, Value};

use super::state::state;
use super::{path, read_without_loss, values};

/// A ledger, and the file that says what each of its records changes in the run.
struct Sample {
    ledger: PathBuf,
    states: PathBuf,
}

/// The samples in a folder beside `v1`, or in `v1` itself.
fn samples(folder: &str) -> Vec<Sample> {
    let folder = path("..").join(folder);
    let ledgers = fs::read_dir(folder.join("ledgers")).unwrap().map(|entry| entry.unwrap().path());
    ledgers
        .map(|ledger| Sample { states: folder.join("states").join(ledger.file_name().unwrap()), ledger })
        .collect()
}

fn released() -> Vec<Sample> {
    let mut all = samples("v1");
    for run in ["issue-7", "smaller", "b"] {
        let ledger = path(format!("store/runs/{run}/ledger.jsonl"));
        all.push(Sample { ledger, states: path(format!("states/{run}.jsonl")) });
    }
    all
}

fn all_samples() -> Vec<Sample> {
    released().into_iter().chain(samples("added")).collect()
}

fn kinds_in(samples: &[Sample]) -> BTreeSet<String> {
    let records = samples.iter().flat_map(|sample| values(&sample.ledger));
    records.map(|record| record["event"]["type"].as_str().unwrap().to_owned()).collect()
}

/// Serde lists every kind that it can read when it meets another, so this list cannot fall behind `Event`.
fn readable_kinds() -> BTreeSet<String> {
    let error = serde_json::from_str::<Event>(r#"{"type":"?"}"#).unwrap_err().to_string();
    let (_, listed) = error.split_once("expected one of").unwrap();
    listed.split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn each_of_the_59_kinds_of_the_first_release_has_a_sample() {
    let sampled = kinds_in(&released());
    assert_eq!(sampled.len(), 59, "{sampled:?}");
    let unreadable = Vec::from_iter(&sampled - &readable_kinds());
    assert_eq!(unreadable, [""; 0], "stored ledgers have these kinds; keep the name with #[serde(rename)]");
}

#[test]
fn a_new_kind_of_event_has_a_sample() {
    let missing = &readable_kinds() - &kinds_in(&all_samples());
    assert!(
        missing.is_empty(),
        "no sample has these kinds of event: {missing:?}. To add one:
  1. Run a test that records it: mkdir -p /tmp/sample && KEEP_WORLDS=1 TMPDIR=/tmp/sample cargo test --test e2e TEST
  2. Copy /tmp/sample/*/app/.git/autopilot/runs/*/ledger.jsonl to tests/formats/added/ledgers/KIND.jsonl
  3. Show what the event changes in tests/e2e/formats/state.rs
  4. Pin its states: INSTA_UPDATE=always cargo test --test e2e formats::
  5. List it in tests/formats/added/README.md"
    );
}

#[test]
fn every_sample_opens_whole() {
    for sample in all_samples() {
        let records = values(&sample.ledger);
        for record in &records {
            read_without_loss::<Event>(&record["event"]);
        }
        let folder = tempfile::tempdir().unwrap();
        fs::copy(&sample.ledger, folder.path().join("ledger.jsonl")).unwrap();
        let opened = Store { folder: folder.path().into() }.read().unwrap().unwrap();
        assert_eq!(opened.seq, records.len() as u64, "{}", sample.ledger.display());
        assert_eq!(Some(state(&opened)), states_of(&records).pop(), "{}", sample.ledger.display());
    }
}

#[test]
fn every_sample_folds_to_its_pinned_states() {
    for sample in all_samples() {
        let records = values(&sample.ledger);
        let states = states_of(&records);
        if !sample.states.exists() {
            pin(&sample, &states);
        }
        let changes = values(&sample.states);
        assert_eq!(changes.len(), states.len(), "{} is of another ledger", sample.states.display());
        let mut pinned = Map::new();
        for ((change, state), record) in changes.iter().zip(&states).zip(&records) {
            pinned.extend(change.as_object().unwrap().clone());
            // A state may have keys that were added after this sample was pinned.
            for (key, value) in &pinned {
                assert_eq!(
                    state.get(key),
                    Some(value),
                    "`{key}` is not as pinned after line {} ({}) of {}; mend the fold, and never the sample",
                    record["seq"],
                    record["event"]["type"],
                    sample.ledger.display()
                );
            }
        }
    }
}

/// The state after each record.
fn states_of(records: &[Value]) -> Vec<Map<String, Value>> {
    let mut run = Run::default();
    let mut states = Vec::new();
    for record in records {
        let event = serde_json::from_value(record["event"].clone()).unwrap();
        run.apply(event, record["at"].as_str().unwrap().parse().unwrap());
        states.push(state(&run));
    }
    states
}

/// Writes a line for each record, with the keys that it changed. Only a new sample is ever pinned.
fn pin(sample: &Sample, states: &[Map<String, Value>]) {
    assert!(
        std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always"),
        "{} is missing; to write it, run INSTA_UPDATE=always cargo test --test e2e formats::",
        sample.states.display()
    );
    let mut lines = String::new();
    let mut before = &Map::new();
    for state in states {
        let mut changed = state.clone();
        changed.retain(|key, value| before.get(key) != Some(value));
        lines += &format!("{}\n", Value::Object(changed));
        before = state;
    }
    fs::create_dir_all(sample.states.parent().unwrap()).unwrap();
    fs::write(&sample.states, lines).unwrap();
}
