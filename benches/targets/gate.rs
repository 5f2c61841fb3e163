//! What judging a change costs.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use autopilot::gate::ratchet::{AttemptFacts, RatchetVerdict, TestRun, judge};
use autopilot::gate::results::Reader;
use jiff::Timestamp;

use crate::room::Room;
use crate::table::{ROUNDS, Row, median, median_of};

const FILES: usize = 20_000;
const TESTS: usize = 100_000;

pub fn rows() -> Result<Vec<Row>> {
    Ok(vec![
        Row::new("the gate's own time, 20,000 files", gate_time()?, "s").at_most(0.5),
        Row::new("100,000 results, cargo test", results_time(cargo_output)?, "s").at_most(1.0),
        Row::new("100,000 results, pytest", results_time(pytest_output)?, "s").at_most(1.0),
    ])
}

/// From the end of a worker's call until the worktree is settled after the verdict, less the checks.
fn gate_time() -> Result<f64> {
    let room = Room::new(FILES)?.with_tasks(ROUNDS)?;
    room.time(
        &mut room.implement(r#"echo more >> src/part0/file0.txt; echo new > "src/new$AUTOPILOT_TASK.txt""#),
    )?;
    let (mut times, mut began, mut checks) = (Vec::new(), None, 0.0);
    for record in room.ledger()? {
        let at: Timestamp = record["at"].as_str().context("a record has no time")?.parse()?;
        let event = &record["event"];
        match event["type"].as_str().unwrap_or_default() {
            "call-ended" => (began, checks) = (Some(at), 0.0),
            "check-ran" => checks += event["check"]["seconds"].as_f64().context("a check has no time")?,
            "settled" => {
                times.extend(began.take().map(|began| at.duration_since(began).as_secs_f64() - checks))
            }
            _ => {}
        }
    }
    ensure!(times.len() == ROUNDS, "{} attempts were made for {ROUNDS} tasks", times.len());
    Ok(median(times))
}

fn cargo_output() -> String {
    let tests: String =
        (0..TESTS).map(|n| format!("test part{}::tests::case_{n} ... ok\n", n % 500)).collect();
    format!(
        "     Running unittests src/lib.rs (target/debug/deps/big-0123456789abcdef)\n\nrunning {TESTS} tests\n{tests}\n\
         test result: ok. {TESTS} passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 9.00s\n"
    )
}

fn pytest_output() -> String {
    let test = |n| format!("tests/test_part{}.py::test_case[{n}] PASSED [{:3}%]\n", n % 500, n * 100 / TESTS);
    let tests: String = (0..TESTS).map(test).collect();
    format!(
        "===== test session starts =====\ncollecting ... collected {TESTS} items\n\n{tests}\n\
         ===== {TESTS} passed in 9.00s =====\n"
    )
}

/// What one attempt costs: its output is read and stored, and the last accepted results are loaded and compared.
fn results_time(output: fn() -> String) -> Result<f64> {
    let output = output();
    let round = || {
        let began = Instant::now();
        let mut reader = Reader::default();
        output.lines().for_each(|line| reader.line(line));
        let after = TestRun { exit: Some(0), results: reader.finish(), ..TestRun::default() };
        let before: TestRun = serde_json::from_slice(&serde_json::to_vec(&after)?)?;
        let ruling = judge(&before, &after, AttemptFacts::default());
        let seconds = began.elapsed().as_secs_f64();
        ensure!(after.results.complete && after.results.tests.len() == TESTS, "some results were not read");
        ensure!(matches!(ruling, RatchetVerdict::Accepted { .. }), "equal results were judged {ruling:?}");
        Ok(seconds)
    };
    median_of(ROUNDS, round)
}
