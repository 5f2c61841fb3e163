//! `goal`: starts a run that keeps making attempts until a measurement shows that the goal is met.

use std::io::IsTerminal;

use anyhow::Result;

use super::args::{CommonArgs, GoalArgs, RunArgs};
use super::{output, plan, project, run};
use crate::config::{Globs, Value};
use crate::flow::{self, Options, StartRequest};
use crate::model::goal::{GoalRequest, GoalTerms, words};
use crate::model::{Problem, Step};
use crate::process::{interrupt, secrets};
use crate::report::goal::TrendInterval;
use crate::report::preview::Preview;
use crate::report::terminal;
use crate::source::Input;

const MAX_TEXT_BYTES: usize = 100_000;

pub async fn goal(mut args: GoalArgs, common: &CommonArgs) -> Result<u8> {
    let repo = project::repo().await?;
    if args.words.is_empty() && common.name.is_none() {
        ask_for_goal(&mut args).await?;
    }
    let (text, asked) = read_goal(&args);
    validate(&args, &text, &asked)?;
    // Without any text, the goal that --name names is resumed.
    let input = if args.words.is_empty() {
        None
    } else {
        Some(Input::Goal { name: plan::name_for(&text, "goal"), text })
    };
    let settings = project::settings(&repo).await?;
    let request = StartRequest::new(repo, settings, input, options(&args, asked, common)).await?;
    let preview = flow::preview(&request).await?;
    let Some(goal) = &preview.run.goal else {
        let problem = Problem::usage(format!("{} is not a goal", preview.run.name));
        let hint = format!("resume it with `autopilot --name {}`, or say what you want", preview.run.name);
        return Err(problem.hint(hint).into());
    };
    if !args.dry_run {
        interrupt::listen()?;
        return output::finish(&flow::drive(request, |_| {}).await?, common);
    }
    if goal.spec.is_none() {
        return propose_and_preview(request, preview, common).await;
    }
    output::preview(&preview, common)?;
    Ok(0)
}

/// Makes the dry run of a goal that has no check and no metric yet, for which an agent has to propose them.
async fn propose_and_preview(request: StartRequest, preview: Preview, common: &CommonArgs) -> Result<u8> {
    interrupt::listen()?;
    terminal::note(
        "without --check or --metric, this dry run needs a worktree and one call, in which an agent proposes \
         them. A later start reuses both",
    );
    let finish = flow::drive(request.until(Step::Plan), |_| {}).await?;
    if finish.exit_code != 0 {
        return output::finish(&finish, common);
    }
    let steps = finish.run.ahead(None);
    output::preview(&Preview { run: finish.run, steps, ..preview }, common)?;
    Ok(0)
}

fn options(args: &GoalArgs, asked: GoalRequest, common: &CommonArgs) -> Options {
    let run_args = RunArgs {
        full: args.full,
        interactive: args.interactive,
        action: args.action,
        destination: args.destination.clone(),
        verify: args.verify,
        from: args.from,
        until: args.until,
        ..RunArgs::default()
    };
    let evals = match args.evals_interval {
        Some(cycles) => Some(TrendInterval::Cycles(cycles)),
        None if args.evals => Some(TrendInterval::ThirdOfCycles),
        None => None,
    };
    Options { asked: Some(asked), evals, ..run::options(&run_args, common) }
}

/// Returns the goal's own text, and the terms that the user has set. A flag wins over a line of the text.
fn read_goal(args: &GoalArgs) -> (String, GoalRequest) {
    let (mut text, from_text) = words::read(&secrets::mask(&args.words.join(" ")));
    let terms = GoalTerms {
        check: args.check.clone(),
        metric: args.metric.clone(),
        label: None,
        direction: args.direction,
        target: args.target,
        guard: args.guard.clone(),
        scope: Some(args.scope.clone()),
    };
    let asked = GoalRequest { terms, max_cycles: args.max_cycles }.or(from_text);
    if text.is_empty() {
        text = asked.terms.label.clone().unwrap_or_default();
    }
    (text, asked)
}

fn validate(args: &GoalArgs, text: &str, asked: &GoalRequest) -> Result<(), Problem> {
    for (flag, command) in [("--check", &args.check), ("--metric", &args.metric), ("--guard", &args.guard)] {
        if command.as_ref().is_some_and(|command| command.trim().is_empty()) {
            return Err(Problem::usage(format!("{flag} is empty"))
                .hint(format!("give a command, or leave out {flag}")));
        }
    }
    if args.target.is_some_and(|target| !target.is_finite()) {
        return Err(
            Problem::usage("--target is not a finite number").hint("give a number, as in --target 100")
        );
    }
    if !args.words.is_empty() && text.is_empty() {
        return Err(Problem::usage("the goal is empty")
            .hint("say what you want, as in `autopilot goal \"fix the tests\"`"));
    }
    if text.len() > MAX_TEXT_BYTES {
        return Err(Problem::usage("the goal is too long").hint("say what you want in a few pages at most"));
    }
    let terms = &asked.terms;
    if terms.metric.is_some() && terms.direction.is_none() {
        // A `Direction:` line stays in the text only if its value could not be read.
        if text.to_lowercase().contains("\ndirection:") {
            return Err(Problem::usage("`Direction:` names no direction")
                .hint("write `Direction: lower`, or `Direction: higher`"));
        }
        if args.metric.is_some() {
            return Err(Problem::usage("--metric needs --direction")
                .hint("add --direction lower, or --direction higher"));
        }
    }
    if terms.check.is_some() && terms.metric.is_none() && terms.target.is_some() {
        return Err(Problem::usage("--target needs --metric")
            .hint("add --metric with the command that prints the number"));
    }
    match Globs::parse(&terms.scope().join("\n")) {
        Ok(_) => Ok(()),
        Err(expected) => Err(Problem::usage("the scope cannot be read").hint(format!("use {expected}"))),
    }
}

/// Asks on the terminal for the goal and for how it is measured, and puts the answers into `args`.
async fn ask_for_goal(args: &mut GoalArgs) -> Result<()> {
    if !std::io::stdin().is_terminal() {
        let problem = Problem::usage("no goal was given, and there is no terminal to ask for one");
        return Err(problem.hint("say what you want, as in `autopilot goal \"make the API faster\"`").into());
    }
    let text = ask("What do you want").await?;
    args.words = vec![text.clone().unwrap_or_default()];
    if text.is_none() || args.check.is_some() || args.metric.is_some() {
        return Ok(());
    }
    terminal::show("If you leave the next two answers empty, an agent proposes the commands.");
    args.check = ask("Which command exits 0 once the goal is met").await?;
    args.metric = ask("Which command prints a number to improve").await?;
    if args.metric.is_none() {
        return Ok(());
    }
    while args.direction.is_none() {
        let answer = ask("Is lower or higher better").await?;
        args.direction = answer.and_then(|word| word.to_lowercase().parse().ok());
    }
    while args.target.is_none() {
        let Some(answer) = ask("Which value is good enough, if any").await? else { break };
        args.target = answer.parse().ok();
    }
    Ok(())
}

/// Returns the answer, or `None` for an empty line. The end of input counts as an interrupt.
async fn ask(question: &str) -> Result<Option<String>> {
    match terminal::ask(question).await? {
        None => Err(Problem::interrupted().into()),
        Some(line) if line.is_empty() => Ok(None),
        Some(line) => Ok(Some(line)),
    }
}
