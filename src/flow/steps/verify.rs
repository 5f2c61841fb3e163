//! `08-verify`: tries the work as a tester would. What the test plan finds is recorded and stops nothing;
//! only a full verification's merge, and its gate, can withhold a run.

use anyhow::Result;

use super::evidence;
use crate::agent::answer::{Findings, TestPlan, TestResults, TestStep};
use crate::agent::prompt::PromptData;
use crate::flow::agents::{self, Agents};
use crate::flow::context::{self, OnReset, RunContext};
use crate::flow::{briefs, checkouts, checks, deliver};
use crate::gate::screen;
use crate::model::{Depth, Event, Inspection, Mark, Observation, Phase, Probe, Purpose, Role, ended, text};
use crate::process::{Exit, Job, interrupt, secrets};
use crate::report::terminal;
use crate::services;

const STEP_LIMIT: usize = 30;

/// How many times, a second apart, a restarted app is asked whether it is up.
const HEALTH_TRIES: usize = 30;

pub async fn verify(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if checkouts::is_empty(ctx).await? {
        return ctx.recorder.advance(Phase::VerifyDone);
    }
    let seen = Inspection { commit: ctx.run().head.clone(), ..Inspection::default() };
    let context = briefs::brief_behaviour(ctx).await?;
    let mut plan = test_plan(ctx, agents, &seen.commit, context.clone()).await?;
    if ctx.run().verify == Depth::Light {
        return ctx.record(Event::Verified { seen: carry_out(ctx, agents, plan, seen).await? });
    }
    let remark = match &mut plan {
        Ok(plan) => challenge(ctx, agents, plan, context).await?,
        Err(_) => None,
    };
    remark.iter().for_each(|remark| terminal::note(remark));
    let on_the_base = async |top: &std::path::Path, gate: Option<Observation>| {
        let observations = gate.into_iter().chain(check_health(ctx, top).await?).collect();
        let merged = format!("Merged into the local branch {}.", ctx.run().base.branch);
        let setting = Vec::from_iter([merged].into_iter().chain(remark)).join(" ");
        ctx.record(Event::Verified {
            seen: carry_out(ctx, agents, plan, Inspection { observations, setting, ..seen }).await?,
        })
    };
    deliver::merged_locally(ctx, on_the_base).await
}

/// The inner error says why there is none.
async fn test_plan(
    ctx: &RunContext,
    agents: &Agents,
    topic: &str,
    context: PromptData,
) -> Result<Result<TestPlan, String>> {
    evidence::advisory(
        agents.consult(ctx, agents::question(&ctx.run(), Role::TestPlan, topic, context)).await,
    )
}

/// Has the cross reviewer challenge the plan, and refines it once. Gives a remark if either fell through.
async fn challenge(
    ctx: &RunContext,
    agents: &Agents,
    plan: &mut TestPlan,
    context: PromptData,
) -> Result<Option<String>> {
    let unchallenged = |why: &str| Ok(Some(format!("The plan went unchallenged, since {why}.")));
    if !agents.has_cross_reviewer() {
        return unchallenged("there is no cross reviewer");
    }
    let head = ctx.run().head.clone();
    let context = PromptData { test_plan: serde_json::to_string_pretty(plan)?, ..context };
    let challenge = agents::question(
        &ctx.run(),
        Role::Cross,
        &format!("test-plan-{head}"),
        PromptData { template: "test-challenge".into(), ..context.clone() },
    );
    let objections = match evidence::advisory(agents.consult(ctx, challenge).await)? {
        Ok(Findings { findings, .. }) if findings.is_empty() => return Ok(None),
        Ok(Findings { findings, .. }) => {
            findings.iter().map(|it| format!("{}: {}", it.title, it.detail)).collect()
        }
        Err(why) => return unchallenged(&why),
    };
    match test_plan(ctx, agents, &format!("refined-{head}"), PromptData { objections, ..context }).await? {
        Ok(refined) => *plan = refined,
        Err(why) => return Ok(Some(format!("The objections to the plan stand, since {why}."))),
    }
    Ok(None)
}

/// Adds the plan's results to `seen`, which holds what the driver found before.
async fn carry_out(
    ctx: &RunContext,
    agents: &Agents,
    plan: Result<TestPlan, String>,
    mut seen: Inspection,
) -> Result<Inspection> {
    let TestPlan { topology, mut steps } = match plan {
        Ok(plan) => plan,
        Err(why) => return Ok(Inspection { gap: Some(why), ..seen }),
    };
    let is_down = seen.count(Mark::Failed) > 0;
    seen.setting = format!("{} Topology: {topology}.", seen.setting).trim_start().into();
    seen.gap = (steps.len() > STEP_LIMIT).then(|| format!("only the first {STEP_LIMIT} steps were tried"));
    steps.truncate(STEP_LIMIT);
    let (commands, others): (Vec<_>, Vec<_>) =
        steps.into_iter().partition(|step| step.kind == Probe::Command);
    for step in &commands {
        seen.observations.push(run_step(ctx, step).await?);
    }
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    if is_down {
        seen.observations.extend(others.iter().map(|step| untried(step, "The app did not answer.")));
    } else if !others.is_empty() {
        ask_verifier(ctx, agents, &others, &mut seen).await?;
    }
    Ok(seen)
}

async fn run_step(ctx: &RunContext, step: &TestStep) -> Result<Observation> {
    let command = step.command.clone().unwrap_or_default();
    let seen = match screen::screen(&command) {
        Err(refusal) => untried(step, &format!("It was not run, because {refusal}")),
        Ok(()) if ctx.run().is_outsiders_command(&command) => {
            untried(step, "It was not run, because it comes from an outsider's issue.")
        }
        Ok(()) => {
            let tree = ctx.repo.tree(&ctx.run().head.clone()).await?;
            let checked =
                checks::check(ctx, ctx.worktree.checkout()?, &command, &tree, Purpose::TestPlan).await?;
            let mark = if checked.measure.exit == Some(0) { Mark::Passed } else { Mark::Failed };
            let said =
                if mark == Mark::Failed { text::tail(text::last_lines(&checked.output, 5), 600) } else { "" };
            Observation::by_driver(
                &step.title,
                step.kind,
                mark,
                &format!("It {}. {said}", ended(checked.measure.exit)),
            )
        }
    };
    Ok(Observation { command: Some(command), ..seen })
}

async fn ask_verifier(
    ctx: &RunContext,
    agents: &Agents,
    steps: &[TestStep],
    seen: &mut Inspection,
) -> Result<()> {
    let id = |n: usize| format!("S{}", n + 1);
    let listed = |(n, step): (usize, &TestStep)| {
        format!(
            "{} [{}] {}\n{}\n\n",
            id(n),
            step.kind,
            step.title,
            step.instructions.as_deref().unwrap_or_default()
        )
    };
    let test_plan =
        format!("{}\n\n{}", seen.setting, steps.iter().enumerate().map(listed).collect::<String>());
    let context = PromptData { test_plan, ..briefs::brief_runtime(ctx, briefs::brief(ctx).await?) };
    let question = agents::question(&ctx.run(), Role::Verifier, &seen.commit, context);
    let key = question.key.clone();
    evidence::make_room_for_screenshots(&ctx.run())?;
    let answer = evidence::advisory(agents.consult::<TestResults>(ctx, question).await)?;
    let TestResults { failure, results } = answer.unwrap_or_else(|why| {
        seen.gap = Some(why);
        TestResults::default()
    });
    let failure = failure.filter(|why| !why.trim().is_empty());
    let start_up = |why: String| {
        Observation::by_driver("The app and the tools to try it start", Probe::Api, Mark::Failed, &why)
    };
    seen.observations.extend(failure.map(|why| start_up(why).reported(&[])));
    for (n, step) in steps.iter().enumerate() {
        seen.observations.push(match results.iter().find(|it| it.step.trim().eq_ignore_ascii_case(&id(n))) {
            Some(found) => evidence::observed(&ctx.run(), &key, &step.title, step.kind, &found.result),
            None => untried(step, "The verifier gave no result for it."),
        });
    }
    Ok(())
}

/// Asks the user's own app whether it is up, and has it restarted once if not.
async fn check_health(ctx: &RunContext, top: &std::path::Path) -> Result<Option<Observation>> {
    let settings = ctx.settings();
    let Some(url) = settings.app_url.as_ref().map(|url| &url.0) else { return Ok(None) };
    terminal::doing("health check", url);
    let (mut health, mut story) = (interrupt::unless(services::answers(url)).await?, String::new());
    if let Some(command) = settings.env_restart_cmd.as_ref().filter(|_| health.is_err()) {
        terminal::doing("restart", command);
        let job = Job::shell(command).cwd(top).limit(settings.check_timeout);
        let (exit, _) = job
            .run_lasting("environment".into(), Some(&context::own_file(&ctx.run(), "logs/restart.log")))
            .await?;
        story = format!("AUTOPILOT_ENV_RESTART_CMD was run, and {exit}.");
        for _ in 0..if exit == Exit::Code(0) { HEALTH_TRIES } else { 0 } {
            health = interrupt::unless(services::answers(url)).await?;
            if health.is_ok() {
                break;
            }
            interrupt::unless(tokio::time::sleep(std::time::Duration::from_secs(1))).await?;
        }
    }
    let mark = if health.is_ok() { Mark::Passed } else { Mark::Failed };
    let detail = secrets::mask(&format!("{story} {}", health.err().unwrap_or_default())).into_owned();
    Ok(Some(Observation::by_driver("AUTOPILOT_APP_URL answers", Probe::Api, mark, &detail)))
}

fn untried(step: &TestStep, why: &str) -> Observation {
    Observation::by_driver(&step.title, step.kind, Mark::NotVerified, why)
}
