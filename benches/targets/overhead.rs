//! What the driver adds to the commands that a run needs in any case.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use wiremock::{Request, ResponseTemplate};

use crate::room::{Room, WORK, agent};
use crate::server::Server;
use crate::table::{ROUNDS, Row, median};

const FILES: usize = 100;
const PULL_REQUEST: &str = "http://github.localhost/acme/app/pull/1";

/// What a person would type to get the same: a branch from the newest base, a commit that is reviewed and
/// then checked in a fresh checkout, and a single pull request. The driver's proofs and receipt are left out.
const BARE: [&str; 11] = [
    "gh repo view acme/app --json name",
    "git fetch -q origin main",
    "git worktree add -q -b feature/work ../work origin/main",
    "git -C ../work add --all",
    "git -C ../work commit -qm Change",
    "git -C ../work diff origin/main HEAD",
    "git worktree add -q --detach ../fresh feature/work",
    "git worktree remove ../fresh",
    "git push -qu origin feature/work",
    "gh pr list -R acme/app --head feature/work --state all --json number,url,state",
    "gh pr create -R acme/app --head feature/work --base main --title Change --body Change",
];

pub fn rows() -> Result<Vec<Row>> {
    let github = Server::start(github);
    let room = || Room::new(FILES)?.with_tasks(1)?.with_origin();
    let deliver = |room: &Room| {
        let seconds = room.time(near(&github, &mut room.autopilot("--full ../work.md")))?;
        ensure!(room.read("out")?.contains(PULL_REQUEST), "no pull request was opened");
        Ok(seconds)
    };
    let done = room()?;
    deliver(&done)?;
    let calls = done.ledger()?.iter().filter(|record| record["event"]["type"] == "call-ended").count();
    let git_status = || done.time(&mut done.command("git status"));
    let quick = |what: &str, own: &dyn Fn() -> Result<f64>| {
        anyhow::Ok(Row::against(&format!("{what}, of `git status`"), 101, own, git_status)?.at_most(3.0))
    };
    let mut rows = vec![
        Row::new("a clean one-task plan", calls as f64, "calls").at_most(3.0),
        Row::against("that run, of bare git and gh", 11, || deliver(&room()?), || bare(&room()?, &github))?
            .at_most(1.5),
        quick("`status`", &|| done.time(&mut done.autopilot("status --name work")))?,
        quick("`next`", &|| done.time(&mut done.autopilot("next --name work")))?,
        quick("a finished run again", &|| deliver(&done))?,
    ];
    rows.extend(growth()?);
    Ok(rows)
}

fn bare(room: &Room, github: &Server) -> Result<f64> {
    let time = |line: &&str| {
        if line.ends_with("add --all") {
            std::fs::write(room.path("work/new.txt"), "new\n")?;
        }
        room.time(near(github, &mut room.command(line)))
    };
    BARE.iter().map(time).sum()
}

/// This one host name makes gh speak plain HTTP, and the proxy is the mock itself.
fn near<'a>(github: &Server, command: &'a mut Command) -> &'a mut Command {
    command
        .env("GH_HOST", "github.localhost")
        .env("HTTP_PROXY", github.url())
        .env("HTTPS_PROXY", github.url());
    command.env("GH_TOKEN", "dummy").env("GH_TELEMETRY", "false").env("GH_NO_UPDATE_NOTIFIER", "1");
    command.env("GH_REPO", "acme/app")
}

fn github(request: &Request) -> ResponseTemplate {
    let query = String::from_utf8_lossy(&request.body);
    let data = if query.contains("createPullRequest(") {
        json!({"createPullRequest": {"pullRequest": {"id": "PR_1", "url": PULL_REQUEST}}})
    } else if query.contains("pullRequests(") {
        json!({"repository": {"pullRequests": {"nodes": []}}})
    } else {
        json!({"repository": {
            "id": "R_1", "name": "app", "owner": {"login": "acme"}, "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
        }})
    };
    ResponseTemplate::new(200).set_body_json(json!({ "data": data }))
}

/// What a task costs in a plan of 200, as a multiple of what it costs in one of 20.
fn growth() -> Result<[Row; 2]> {
    let per_task = |tasks: usize| {
        let room = Room::new(FILES)?.with_tasks(tasks)?;
        let counting = format!("wc -c >> ~/sizes\n{}", agent(WORK));
        let seconds = room.time(room.implement(WORK).env("AUTOPILOT_AGENT_CMD", counting))?;
        let sizes = room.read("sizes")?;
        let bytes: f64 = sizes.split_whitespace().map(str::parse::<f64>).sum::<Result<_, _>>()?;
        anyhow::Ok((seconds / tasks as f64, bytes / tasks as f64))
    };
    let medians = |tasks| {
        let (seconds, bytes) = (0..ROUNDS).map(|_| per_task(tasks)).collect::<Result<_>>()?;
        anyhow::Ok((median(seconds), median(bytes)))
    };
    let (few, many) = (medians(20)?, medians(200)?);
    let time = Row::new("time per task, 200 against 20", many.0 / few.0, "×");
    let size = Row::new("prompts per task, 200 against 20", many.1 / few.1, "×");
    Ok([
        time.noting(format!("{:.1} ms against {:.1}", many.0 * 1e3, few.0 * 1e3)).at_most(1.5),
        size.noting(format!("{:.0} bytes against {:.0}", many.1, few.1)).at_most(1.5),
    ])
}
