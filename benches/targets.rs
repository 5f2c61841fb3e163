//! Measures what autopilot has targets for, and fails if one is missed. `docs/benchmarks.md` has the method.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use autopilot::gate::ratchet::{Facts, Measure, Ruling, judge};
use autopilot::gate::results::Reader;
use autopilot::model::text;
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

const FILES: usize = 20_000;
const TESTS: usize = 100_000;
const TASKS: usize = 10_000;
const ROUNDS: usize = 5;
const GIGABYTE: usize = 1_000_000_000;

fn main() -> Result<ExitCode> {
    let mut is_met = true;
    let mut show = |what: &str, figure: f64, target: f64, unit: &str| {
        is_met &= figure < target;
        let verdict = if figure < target { "met" } else { "MISSED" };
        writeln!(std::io::stdout(), "{what:<44}{figure:>7.2} {unit:<2}  target {target} {unit}: {verdict}")
    };
    show("the gate's own time, 20,000 files", gate_time()?, 0.5, "s")?;
    show("100,000 results, cargo test", results_time(cargo_output)?, 1.0, "s")?;
    show("100,000 results, pytest", results_time(pytest_output)?, 1.0, "s")?;
    show("10,000 tasks of a checklist", reading_time(checklist())?, 1.0, "s")?;
    show(
        "10,000 stories of a PRD",
        reading_time(prd(&(0..TASKS).map(|n| Vec::from_iter(n.checked_sub(1))).collect::<Vec<_>>()))?,
        1.0,
        "s",
    )?;
    show("20 tasks in parallel, of the critical path", graph_time(&graph())?, 1.25, "×")?;
    // Only Linux tells one process's peak apart from its children's.
    if cfg!(target_os = "linux") {
        let text = json!({"type": "text", "text": "word ".repeat(180)});
        let event = json!({"type": "assistant", "message": {"content": [text]}});
        show("peak memory, 1 GB of stream events", peak_memory(&format!("yes '{event}'"))?, 30.0, "MB")?;
        show("peak memory, 1 GB in one line", peak_memory(r"tr '\0' x < /dev/zero")?, 30.0, "MB")?;
    }
    let in_waves = graph_time(&waves(&graph()))?;
    writeln!(std::io::stdout(), "{:<44}{in_waves:>7.2} ×", "the same in waves, for comparison")?;
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// A repository and a plan, in a home of their own.
struct Room {
    home: TempDir,
    slots: usize,
}

impl Room {
    fn new(files: usize, tasks: usize) -> Result<Self> {
        let room = Self { home: tempfile::tempdir()?, slots: 1 };
        for n in 0..files {
            let folder = room.path(&format!("repo/src/part{}", n / 100));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("file{n}.txt")), format!("line of file {n}\n").repeat(40))?;
        }
        let plan: String = (1..=tasks).map(|n| format!("- [ ] Make change {n}\n")).collect();
        fs::write(room.path("work.md"), plan)?;
        // Packing in the background would compete with what is measured.
        fs::write(room.path(".gitconfig"), "[user]\nname = B\nemail = b@example.com\n[gc]\nauto = 0\n")?;
        for arguments in ["init -qb main", "add --all", "commit -qm Start", "gc --quiet"] {
            ensure!(room.command("git").args(arguments.split(' ')).status()?.success(), "git {arguments}");
        }
        Ok(room)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("repo")).env_clear().env("HOME", self.home.path());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    /// Runs the plan with `worker` as the agent, and shows `watch` the driver's pid until it ends.
    fn run(&self, worker: &str, mut watch: impl FnMut(u32)) -> Result<()> {
        let mut driver = self
            .command(env!("CARGO_BIN_EXE_autopilot"))
            .args(["--full", "--until", "04-implement", "../work.md"])
            .env("AUTOPILOT_AGENT_CMD", format!(r#"{worker}; echo '{{"status": "done"}}'"#))
            .env("AUTOPILOT_CODEX_CMD", "")
            .env("AUTOPILOT_PARALLEL", self.slots.to_string())
            .env("AUTOPILOT_MAX_CALL_COST_USD", "1")
            .env("AUTOPILOT_VERIFY_CMD", "echo '1 passed'")
            .stdout(Stdio::null())
            .stderr(fs::File::create(self.path("log"))?)
            .spawn()?;
        while driver.try_wait()?.is_none() {
            watch(driver.id());
            thread::sleep(Duration::from_millis(10));
        }
        let log = fs::read_to_string(self.path("log"))?;
        ensure!(driver.wait()?.success(), "the run failed:\n{}", text::tail(&log, 2000));
        Ok(())
    }
}

/// From the end of a worker's call until the worktree is settled after the verdict, less the checks.
fn gate_time() -> Result<f64> {
    let room = Room::new(FILES, ROUNDS)?;
    room.run(r#"echo more >> src/part0/file0.txt; echo new > "src/new$AUTOPILOT_TASK.txt""#, |_| {})?;
    let (mut times, mut began, mut checks) = (Vec::new(), None, 0.0);
    for line in fs::read_to_string(room.path("repo/.git/autopilot/runs/work/ledger.jsonl"))?.lines() {
        let record: Value = serde_json::from_str(line)?;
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

/// A whole `--dry-run`, from the start of the process.
fn reading_time(plan: String) -> Result<f64> {
    let room = Room::new(1, 1)?;
    fs::write(room.path("work.md"), plan)?;
    let time = |_| {
        let began = Instant::now();
        let output = room
            .command(env!("CARGO_BIN_EXE_autopilot"))
            .args(["--dry-run", "--json", "../work.md"])
            .output()?;
        let seconds = began.elapsed().as_secs_f64();
        let found = serde_json::from_slice::<Value>(&output.stdout)?["tasks"].as_array().map(Vec::len);
        ensure!(found == Some(TASKS), "{found:?} tasks were read");
        Ok(seconds)
    };
    Ok(median((0..ROUNDS).map(time).collect::<Result<_>>()?))
}

fn checklist() -> String {
    let task =
        |n| format!("- [ ] {n}. (after {}) Make change {n}. Done when `test -f file{n}` exits 0\n", n / 2);
    "- [ ] 1. Begin\n".to_owned() + &(2..=TASKS).map(task).collect::<String>()
}

/// For each story, the positions of those that it needs.
fn prd(needs: &[Vec<usize>]) -> String {
    let story = |(n, needs): (usize, &Vec<usize>)| {
        let needs: Vec<String> = needs.iter().map(usize::to_string).collect();
        json!({"id": n.to_string(), "title": format!("Story {n}"), "acceptanceCriteria": ["It works"], "dependsOn": needs})
    };
    format!("{:#}", json!({"userStories": needs.iter().enumerate().map(story).collect::<Vec<_>>()}))
}

/// How many seconds each task of the graph takes: five to a layer, and one slow task in each layer.
const SECONDS: [u32; 20] = [8, 2, 3, 1, 2, 1, 2, 7, 3, 1, 2, 1, 1, 2, 8, 1, 6, 2, 3, 1];

/// Five chains, with two links across.
fn graph() -> Vec<Vec<usize>> {
    let across = |n| [(11, 8), (18, 11)].into_iter().find(|(task, _)| *task == n).map(|(_, need)| need);
    (0..SECONDS.len()).map(|n: usize| n.checked_sub(5).into_iter().chain(across(n)).collect()).collect()
}

/// When each task ends at the earliest, if task `n` takes `length(n)`.
fn ends(needs: &[Vec<usize>], length: impl Fn(usize) -> u32) -> Vec<u32> {
    let mut ends: Vec<u32> = Vec::new();
    for (n, needs) in needs.iter().enumerate() {
        ends.push(needs.iter().map(|need| ends[*need]).max().unwrap_or(0) + length(n));
    }
    ends
}

/// The same graph with a barrier after each wave.
fn waves(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let depths = ends(needs, |_| 1);
    depths.iter().map(|own| (0..depths.len()).filter(|n| depths[*n] + 1 == *own).collect()).collect()
}

/// A whole run's time, as a multiple of the critical path of `graph()`.
fn graph_time(needs: &[Vec<usize>]) -> Result<f64> {
    let room = Room { slots: 5, ..Room::new(100, 1)? };
    fs::write(room.path("work.md"), prd(needs))?;
    let lengths = SECONDS.map(|seconds| seconds.to_string()).join(" ");
    let worker = format!(
        r#"lengths=({lengths}); sleep ${{lengths[AUTOPILOT_TASK]}}; echo new > "new$AUTOPILOT_TASK.txt""#
    );
    let began = Instant::now();
    room.run(&worker, |_| {})?;
    let critical_path = ends(&graph(), |n| SECONDS[n]).into_iter().max().context("the graph is empty")?;
    Ok(began.elapsed().as_secs_f64() / f64::from(critical_path))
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
    let round = |_| {
        let began = Instant::now();
        let mut reader = Reader::default();
        output.lines().for_each(|line| reader.line(line));
        let after = Measure { exit: Some(0), results: reader.finish(), from_report: false };
        let before: Measure = serde_json::from_slice(&serde_json::to_vec(&after)?)?;
        let ruling = judge(&before, &after, Facts::default());
        let seconds = began.elapsed().as_secs_f64();
        ensure!(after.results.complete && after.results.tests.len() == TESTS, "some results were not read");
        ensure!(matches!(ruling, Ruling::Accepted { .. }), "equal results were judged {ruling:?}");
        Ok(seconds)
    };
    Ok(median((0..ROUNDS).map(round).collect::<Result<_>>()?))
}

/// The driver's peak resident memory, in MB, in a run whose worker prints a gigabyte from `source`.
fn peak_memory(source: &str) -> Result<f64> {
    let read = |pid: u32| -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    };
    let mut kibibytes = None;
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "result": "Done."});
    let worker = format!("{source} | head -c {GIGABYTE}; echo; echo '{result}'; echo new > new.txt");
    Room::new(1, 1)?.run(&worker, |pid| kibibytes = read(pid).or(kibibytes))?;
    Ok(kibibytes.context("the driver's memory could not be read")? * 1024.0 / 1e6)
}
