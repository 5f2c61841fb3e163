//! Following an agent's output: its time, and the driver's memory.

use std::fs::{self, File};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use nix::pty::{Winsize, openpty};
use serde_json::json;

use crate::room::{Room, WORK};
use crate::table::{ROUNDS, Row};

const TURNS: usize = 10_000;
const GIGABYTE: usize = 1_000_000_000;
const RESULT: &str = r#"{"type": "result", "subtype": "success", "is_error": false, "result": "Done."}"#;

pub fn rows() -> Result<Vec<Row>> {
    let room = Room::new(1)?;
    let file = room.path("stream.jsonl").display().to_string();
    fs::write(&file, stream())?;
    let jq = || room.time(&mut room.command(&format!("jq empty {file}")));
    let mut rows =
        vec![Row::against("rendering a stream, of `jq`", ROUNDS, || rendering(&file), jq)?.at_most(0.5)];
    // Only Linux tells one process's peak apart from its children's.
    if cfg!(target_os = "linux") {
        let text = json!({"type": "text", "text": "word ".repeat(180)});
        let event = json!({"type": "assistant", "message": {"content": [text]}});
        for (what, source) in [
            ("peak memory, 1 GB of stream events", format!("yes '{event}'")),
            ("peak memory, 1 GB in one line", r"tr '\0' x < /dev/zero".into()),
        ] {
            rows.push(Row::new(what, peak_memory(&source)?, "MB").at_most(30.0));
        }
    }
    Ok(rows)
}

/// In Claude Code's form. In each turn the agent says something and reads a file, which is quoted twice.
fn stream() -> String {
    let turn = |n: usize| {
        let (id, path) = (format!("toolu_{n:024}"), format!("/work/src/part{n}.rs"));
        let source = format!("    let total_{n} = sum(\"prices\", &cart[{n}..]);\n").repeat(1 + n % 80);
        let session = "3f0c9a52-7a3e-4c56-9d0b-1f2e3d4c5b6a";
        let assistant = |content| {
            let usage =
                json!({"input_tokens": 3, "cache_read_input_tokens": 20_000 + n, "output_tokens": 80});
            let message = json!({
                "id": format!("msg_{n:024}"), "type": "message", "role": "assistant", "model": "opus",
                "content": [content], "stop_reason": null, "usage": usage,
            });
            json!({"type": "assistant", "message": message, "parent_tool_use_id": null, "session_id": session})
        };
        let says = assistant(json!({"type": "text", "text": "Next I look at how the totals are added up."}));
        let reads =
            assistant(json!({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": path}}));
        let content = json!({"tool_use_id": id, "type": "tool_result", "content": source});
        let gets = json!({
            "type": "user", "message": {"role": "user", "content": [content]}, "session_id": session,
            "tool_use_result": {"type": "text", "file": {"filePath": path, "content": source}},
        });
        format!("{says}\n{reads}\n{gets}\n")
    };
    (0..TURNS).map(turn).collect::<String>() + RESULT + "\n"
}

/// The time of a call whose agent prints `file`, while the driver logs it and shows it in a terminal.
fn rendering(file: &str) -> Result<f64> {
    let room = Room::new(1)?.with_tasks(1)?;
    let terminal = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
    thread::spawn(|| io::copy(&mut File::from(terminal.master), &mut io::sink()));
    let mut driver = room.implement(&format!("{WORK}; exec cat {file}"));
    ensure!(
        room.logged(&mut driver)?.env("TERM", "xterm").stderr(terminal.slave).status()?.success(),
        "the run failed"
    );
    let ledger = room.ledger()?;
    let ended = ledger.iter().find(|record| record["event"]["type"] == "call-ended");
    ended.and_then(|record| record["event"]["end"]["seconds"].as_f64()).context("no call has a time")
}

/// The driver's peak resident memory, in MB, in a run whose worker prints a gigabyte from `source`.
fn peak_memory(source: &str) -> Result<f64> {
    let read = |pid: u32| -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    };
    let room = Room::new(1)?.with_tasks(1)?;
    let worker = format!("{source} | head -c {GIGABYTE}; echo; echo '{RESULT}'; {WORK}");
    let (mut driver, mut kibibytes) = (room.logged(&mut room.implement(&worker))?.spawn()?, None);
    while driver.try_wait()?.is_none() {
        kibibytes = read(driver.id()).or(kibibytes);
        thread::sleep(Duration::from_millis(10));
    }
    ensure!(driver.wait()?.success(), "the run failed:\n{}", room.read("log")?);
    Ok(kibibytes.context("the driver's memory could not be read")? * 1024.0 / 1e6)
}
