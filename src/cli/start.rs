//! `start`: begins a run in the background.

use anyhow::Result;
use serde_json::json;

use super::args::{CommonArgs, RunArgs};
use super::detach::{Detached, detach};
use super::{output, project, run};
use crate::flow::drafts;

pub async fn start(args: RunArgs, common: &CommonArgs) -> Result<u8> {
    let mut name = common.name.clone();
    if name.is_none() && args.input.is_none() {
        name = Some(drafts::run_to_start(&project::repo().await?)?);
    }
    if args.dry_run {
        return run::run(args, &CommonArgs { name, json: common.json }).await;
    }
    in_background(None, args, name, common).await
}

/// Starts the run in the background, through `command` if one is given.
pub async fn in_background(
    command: Option<&str>,
    args: RunArgs,
    name: Option<String>,
    common: &CommonArgs,
) -> Result<u8> {
    let is_interactive = args.interactive;
    match detach(command.map(String::from).into_iter().chain(background_args(args, name)), common).await? {
        Detached::Exited { code } => Ok(code),
        Detached::Started { name, pid } => {
            let mut text = format!(
                "{name} is running in the background.\n\
                 Watch  autopilot logs -f --name {name}\n\
                 Stop   autopilot stop --name {name}\n"
            );
            if is_interactive {
                text += &format!(
                    "It waits at each checkpoint, and `autopilot status --name {name}` then says what to type.\n"
                );
            }
            output::answer(common, &json!({"ticket": name, "pid": pid}), &text)?;
            Ok(0)
        }
    }
}

/// Returns the arguments for the same run in the foreground, with `--full` unless `--interactive` is given.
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
    let mode = if args.interactive { "--interactive" } else { "--full" };
    words.extend([mode.into(), "--".into()]);
    words.extend(args.input);
    words
}
