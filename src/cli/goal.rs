//! `goal`: a run whose attempts are drawn from a measurement.

use std::io::IsTerminal;

use anyhow::Result;
use clap::Args;

use super::args::{self, Common, named};
use crate::config::{Globs, Value};
use crate::flow::{self, Options, StartRequest};
use crate::model::goal::{Direction, GoalRequest, GoalTerms, words};
use crate::model::{Action, Depth, Problem, Step};
use crate::process::{interrupt, secrets};
use crate::report::terminal;
use crate::source::Input;

#[derive(Args)]
pub struct Goal {
    /// What you want. Lines such as `Verify: CMD`, `Metric: LABEL` and `Scope: GLOBS` stand for flags
    #[arg(value_name = "TEXT")]
    words: Vec<String>,
    /// A command that exits 0 once the goal is met
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// A command whose last number is to be improved
    #[arg(long, value_name = "CMD")]
    metric: Option<String>,
    /// Which way is better
    #[arg(long, value_parser = named::<Direction>())]
    direction: Option<Direction>,
    /// The value that is good enough. Without one, the goal goes on until it gains no more
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    target: Option<f64>,
    /// A command that has to go on exiting 0
    #[arg(long, value_name = "CMD")]
    guard: Option<String>,
    /// Paths that may change; repeat the flag for more
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// The most cycles, across starts. Default: 50
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_cycles: Option<u32>,
    /// Print the trend and the keep rate after each third of the cycles
    #[arg(long)]
    evals: bool,
    /// Print the trend and the keep rate every N cycles
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    evals_interval: Option<u32>,
    /// Never pause
    #[arg(long, overrides_with = "interactive")]
    full: bool,
    /// Pause to confirm the predicate, and after review (the default)
    #[arg(long, overrides_with = "full")]
    interactive: bool,
    /// How to deliver. Without it the work is held, whatever the settings say
    #[arg(long, alias = "delivery", value_parser = named::<Action>())]
    action: Option<Action>,
    /// Try the work in a running app before delivery
    #[arg(long, value_name = "DEPTH", num_args = 0..=1, require_equals = true, default_missing_value = "light")]
    #[arg(value_parser = named::<Depth>())]
    verify: Option<Depth>,
    /// Redo the goal from this step; 03-plan asks for another proposal
    #[arg(long, value_name = "STEP", value_parser = named::<Step>(), hide_possible_values = true)]
    from: Option<Step>,
    /// Stop after this step
    #[arg(long, value_name = "STEP", value_parser = named::<Step>(), hide_possible_values = true)]
    until: Option<Step>,
    /// Show the archetype, predicate, pipeline and budget, and stop
    #[arg(long)]
    dry_run: bool,
}

pub async fn goal(mut args: Goal, common: &Common) -> Result<u8> {
    let repo = super::repo().await?;
    if args.words.is_empty() && common.name.is_none() {
        interview(&mut args).await?;
    }
    let (text, asked) = wishes(&args)?;
    let input =
        (!args.words.is_empty()).then(|| Input::Goal { name: super::plan::name_for(&text, "goal"), text });
    let run = args::Run {
        full: args.full,
        interactive: args.interactive,
        action: args.action,
        verify: args.verify,
        from: args.from,
        until: args.until,
        ..args::Run::default()
    };
    let evals = (args.evals || args.evals_interval.is_some()).then_some(args.evals_interval);
    let options = Options { asked: Some(asked), evals, ..super::run::options(&run, common) };
    let settings = super::load_settings(&repo).await?;
    let request = StartRequest::new(repo, settings, input, options).await?;
    let preview = flow::preview(&request).await?;
    let Some(goal) = &preview.run.goal else {
        let problem = Problem::usage(format!("{} is not a goal", preview.run.name));
        return Err(problem.hint("say what you want, or resume it without `goal`").into());
    };
    if args.dry_run && goal.spec.is_some() {
        return super::run::show(&preview, common).map(|()| 0);
    }
    interrupt::listen()?;
    if !args.dry_run {
        return super::run::report(&flow::drive(request, |_| {}).await?, common);
    }
    terminal::note(
        "without --check or --metric, this needs a worktree and one call to propose them; a later start reuses both",
    );
    let finish = flow::drive(request.until(Step::Plan), |_| {}).await?;
    if finish.exit_code != 0 {
        return super::run::report(&finish, common);
    }
    let steps = finish.run.ahead(None);
    super::run::show(&crate::report::preview::Preview { run: finish.run, steps, ..preview }, common)
        .map(|()| 0)
}

/// The goal's own text, and all else that was asked. A flag wins over a line of the text.
fn wishes(args: &Goal) -> Result<(String, GoalRequest), Problem> {
    let (text, written) = words::read(&secrets::mask(&args.words.join(" ")));
    let Goal { check, metric, direction, target, guard, max_cycles, .. } = args;
    let (check, metric, guard, scope) =
        (check.clone(), metric.clone(), guard.clone(), Some(args.scope.clone()));
    let terms =
        GoalTerms { check, metric, label: None, direction: *direction, target: *target, guard, scope };
    if terms.commands().any(|command| command.trim().is_empty())
        || target.is_some_and(|target| !target.is_finite())
    {
        return Err(Problem::usage("a command is empty, or the target is no number")
            .hint("see `autopilot goal --help`"));
    }
    let asked = GoalRequest { terms, max_cycles: *max_cycles }.or(written);
    let text = Some(text).filter(|text| !text.is_empty()).or(asked.terms.label.clone()).unwrap_or_default();
    if !args.words.is_empty() && (text.is_empty() || text.len() > 100_000) {
        return Err(Problem::usage("the goal is empty, or too long")
            .hint("say what you want, as in `autopilot goal \"fix the tests\"`"));
    }
    let is_unread = asked.terms.metric.is_some() && text.to_lowercase().contains("\ndirection:");
    if is_unread && asked.terms.direction.is_none() {
        return Err(Problem::usage("`Direction:` names no direction").hint("write lower, or higher"));
    }
    if args.metric.is_some() && asked.terms.direction.is_none() {
        return Err(
            Problem::usage("--metric needs --direction").hint("add --direction lower, or --direction higher")
        );
    }
    if asked.terms.check.is_some() && asked.terms.metric.is_none() && asked.terms.target.is_some() {
        return Err(Problem::usage("--target needs --metric").hint("add the command that prints the number"));
    }
    Globs::parse(&asked.terms.scope().join("\n"))
        .map_err(|expected| Problem::usage("the scope cannot be read").hint(format!("use {expected}")))?;
    Ok((text, asked))
}

async fn interview(args: &mut Goal) -> Result<()> {
    if !std::io::stdin().is_terminal() {
        let problem = Problem::usage("there is no goal, and no terminal to ask on");
        return Err(problem.hint("say what you want, as in `autopilot goal \"make the API faster\"`").into());
    }
    let ask = async |question: &str| {
        let line = terminal::ask(question).await?.ok_or(Problem::interrupted())?;
        Ok::<_, anyhow::Error>(Some(line).filter(|line| !line.is_empty()))
    };
    args.words = vec![ask("What do you want").await?.unwrap_or_default()];
    if args.check.is_some() || args.metric.is_some() || args.words[0].is_empty() {
        return Ok(());
    }
    terminal::show("Leave the next two empty, and an agent proposes them.");
    args.check = ask("Which command exits 0 once that is so").await?;
    args.metric = ask("Which command prints a number to improve").await?;
    while args.metric.is_some() && args.direction.is_none() {
        args.direction =
            ask("Is lower or higher better").await?.and_then(|word| word.to_lowercase().parse().ok());
    }
    while args.metric.is_some() && args.target.is_none() {
        let Some(line) = ask("Which value is good enough, if any").await? else { break };
        args.target = line.parse().ok();
    }
    Ok(())
}
