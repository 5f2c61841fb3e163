//! How much of the driver's own checking is hidden behind the agents' calls.

use anyhow::{Result, ensure};

use crate::room::{Room, agent};
use crate::table::{Row, median};

const ROUNDS: usize = 3;
const CALL_SECONDS: u32 = 4;
const COMMAND_SECONDS: u32 = 2;
/// The set-up, the worker, the suite, the reviewer and the adversary. Each of them needs the one before.
const CRITICAL_PATH_SECONDS: u32 = 2 * COMMAND_SECONDS + 3 * CALL_SECONDS;

/// The suite names its tests in TAP. The new test wants the new source as the worker wrote it, so it fails on the base
/// and catches every mutant.
const SUITE: &str = r#"echo 'ok 1 - old'
[ -e tests/test_fee.py ] || { echo 1..1; exit 0; }
if cmp -s fee.py tests/test_fee.py; then printf 'ok 2 - fee\n1..2\n'; else printf 'not ok 2 - fee\n1..2\n'; exit 1; fi"#;
const WORKER: &str = r"mkdir -p tests
printf 'def fee(total):\n    if total >= 100:\n        return 0\n    return 5 + total // 10\n' > fee.py
cp fee.py tests/test_fee.py";

pub fn rows() -> Result<Vec<Row>> {
    let mut first = Vec::new();
    let mut second = Vec::new();
    let mut with_mutants = Vec::new();
    for _ in 0..ROUNDS {
        let room = new_room()?;
        first.push(time_run(&room, "first", "off")?);
        second.push(time_run(&room, "second", "off")?);
        with_mutants.push(time_run(&new_room()?, "mutants", "8")?);
    }
    Ok(vec![
        row("a run, of its critical path", first).at_most(1.25),
        row("a second run from the same base", second).at_most(1.1),
        row("a first run with mutants", with_mutants),
    ])
}

fn new_room() -> Result<Room> {
    Room::new(100)?.with_tasks(1)?.with_origin()
}

/// Returns the seconds that a run takes from its start until its branch is pushed.
fn time_run(room: &Room, name: &str, mutants: &str) -> Result<f64> {
    let mut command = room.autopilot(&format!("--full --action preview --name {name} ../work.md"));
    command
        .env(
            "AUTOPILOT_AGENT_CMD",
            format!("echo >> ~/calls-{name}; sleep {CALL_SECONDS}\n{}", agent(WORKER)),
        )
        .env("AUTOPILOT_SETUP_CMD", format!("sleep {COMMAND_SECONDS}"))
        .env("AUTOPILOT_VERIFY_CMD", format!("sleep {COMMAND_SECONDS}\n{SUITE}"))
        .env("AUTOPILOT_MUTANTS", mutants);
    let seconds = room.time(&mut command)?;
    let calls = room.read(&format!("calls-{name}"))?.lines().count();
    ensure!(calls == 3, "the run made {calls} calls, and the critical path has three");
    Ok(seconds)
}

fn row(what: &str, seconds: Vec<f64>) -> Row {
    let seconds = median(seconds);
    Row::new(what, seconds / f64::from(CRITICAL_PATH_SECONDS), "×")
        .noting(format!("{seconds:.1} s against {CRITICAL_PATH_SECONDS}"))
}
