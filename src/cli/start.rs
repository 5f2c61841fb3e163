//! `start`: begins a run in the background.

use anyhow::Result;
use serde_json::json;

use super::args::{CommonArgs, RunArgs};
use super::detach::{Detached, detach};
use super::{output, project, run};
use crate::flow::drafts;
use crate::model::Problem;

pub async fn start(args: RunArgs, common: &CommonArgs) -> Result<u8> {
    if args.interactive {
        let problem = Problem::usage("a run in the background cannot pause");
        return Err(problem.hint("leave out --interactive").into());
    }
    let mut name = common.name.clone();
    if name.is_none() && args.input.is_none() {
        name = Some(drafts::run_to_start(&project::repo().await?)?);
    }
    if args.dry_run {
        return run::run(args, &CommonArgs { name, json: common.json }).await;
    }
    match detach(background_args(args, name), common).await? {
        Detached::Exited { code } => Ok(code),
        Detached::Started { name, pid } => {
            let text = format!(
                "{name} is running in the background.\n\
                 Watch  autopilot logs -f --name {name}\n\
                 Stop   autopilot stop --name {name}\n"
            );
            output::answer(common, &json!({"ticket": name, "pid": pid}), &text)?;
            Ok(0)
        }
    }
}

/// Returns the arguments for the same run in the foreground, with `--full`.
fn background_args(args: RunArgs, name: Option<String>) -> Vec<String> {
    let values = [
        ("name", name),
        ("action", args.action.map(|action| action.to_string())),
        ("base", args.destination.base),
        ("from", args.from.map(|step| step.to_string())),
        ("verify", args.verify.map(|depth| depth.to_string())),
        ("parallel", args.parallel.map(|slots| slots.to_string())),
        ("until", args.until.map(|step| step.to_string())),
    ];
    let mut words = Vec::new();
    for (flag, value) in values {
        if let Some(value) = value {
            words.push(format!("--{flag}={value}"));
        }
    }
    for (flag, is_given) in [
        ("--managed", args.managed),
        ("--draft", args.destination.draft),
        ("--no-draft", args.destination.no_draft),
    ] {
        if is_given {
            words.push(flag.into());
        }
    }
    words.extend(["--full".into(), "--".into()]);
    words.extend(args.input);
    words
}
