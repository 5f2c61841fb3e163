//! Reading large plans, and running a graph of tasks.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::room::Room;
use crate::table::{ROUNDS, Row, median_of};

const TASKS: usize = 10_000;

pub fn rows() -> Result<Vec<Row>> {
    let chain: Vec<_> = (0..TASKS).map(|n| Vec::from_iter(n.checked_sub(1))).collect();
    Ok(vec![
        Row::new("10,000 tasks of a checklist", reading_time(checklist())?, "s").at_most(1.0),
        Row::new("10,000 stories of a PRD", reading_time(prd(&chain))?, "s").at_most(1.0),
        Row::new("20 tasks in parallel, of the critical path", graph_time(&graph())?, "×").at_most(1.25),
        Row::new("the same in waves", graph_time(&waves(&graph()))?, "×"),
    ])
}

/// A whole `--dry-run`, from the start of the process.
fn reading_time(plan: String) -> Result<f64> {
    let room = Room::new(1)?;
    fs::write(room.path("work.md"), plan)?;
    median_of(ROUNDS, || {
        let seconds = room.time(&mut room.autopilot("--dry-run --json ../work.md"))?;
        let found = serde_json::from_str::<Value>(&room.read("out")?)?["tasks"].as_array().map(Vec::len);
        ensure!(found == Some(TASKS), "{found:?} tasks were read");
        Ok(seconds)
    })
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
    let room = Room::new(100)?;
    fs::write(room.path("work.md"), prd(needs))?;
    let lengths = SECONDS.map(|seconds| seconds.to_string()).join(" ");
    let worker = format!(
        r#"lengths=({lengths}); sleep ${{lengths[AUTOPILOT_TASK]}}; echo new > "new$AUTOPILOT_TASK.txt""#
    );
    let seconds = room.time(room.implement(&worker).args(["--parallel", "5"]))?;
    let critical_path = ends(&graph(), |n| SECONDS[n]).into_iter().max().context("the graph is empty")?;
    Ok(seconds / f64::from(critical_path))
}
