//! The verify step, which tries the work as a tester would.
//!
//! What the test plan finds is recorded, and stops nothing. Only a full verification can withhold a run, when its
//! local merge or the verify command on that merge fails.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::advice::{Advice, ask_for_advice};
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

/// Has an agent write a test plan, carries the plan out, and records the results.
///
/// A full verification has the plan challenged first, and carries it out with the work merged into the user's own
/// checkout.
pub async fn verify(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if checkouts::is_empty(ctx).await? {
        return ctx.recorder.advance(Phase::VerifyDone);
    }
    let mut inspection = Inspection { commit: ctx.run().head.clone(), ..Inspection::default() };
    let context = briefs::brief_behaviour(ctx).await?;
    let mut plan = ask_for_test_plan(ctx, agents, inspection.commit.as_str(), context.clone()).await?;
    if ctx.run().verify == Depth::Light {
        carry_out(ctx, agents, plan, &mut inspection).await?;
        return ctx.record(Event::Verified { seen: inspection });
    }

    inspection.setting = format!("Merged into the local branch {}.", ctx.run().base.branch);
    if let Advice::Given(plan) = &mut plan
        && let Some(remark) = challenge(ctx, agents, plan, context).await?
    {
        terminal::note(&remark);
        inspection.setting += &format!(" {remark}");
    }
    let verify_merged = async |users_checkout: &Path, verify_command: Option<Observation>| {
        inspection.observations.extend(verify_command);
        inspection.observations.extend(check_health(ctx, users_checkout).await?);
        carry_out(ctx, agents, plan, &mut inspection).await?;
        ctx.record(Event::Verified { seen: inspection })
    };
    deliver::merged_locally(ctx, verify_merged).await
}

async fn ask_for_test_plan(
    ctx: &RunContext,
    agents: &Agents,
    topic: &str,
    context: PromptData,
) -> Result<Advice<TestPlan>> {
    let question = agents::question(&ctx.run(), Role::TestPlan, topic, context);
    ask_for_advice(ctx, agents, question).await
}

/// Has the cross reviewer challenge `plan`, and refines the plan once if there are objections. Returns a remark for
/// the receipt if the challenge or the refinement could not be had.
async fn challenge(
    ctx: &RunContext,
    agents: &Agents,
    plan: &mut TestPlan,
    context: PromptData,
) -> Result<Option<String>> {
    let unchallenged = |why: &str| Some(format!("The plan went unchallenged, since {why}."));
    if !agents.has_cross_reviewer() {
        return Ok(unchallenged("there is no cross reviewer"));
    }
    let head = ctx.run().head.clone();
    let context = PromptData { test_plan: serde_json::to_string_pretty(plan)?, ..context };
    let challenge = PromptData { template: "test-challenge".into(), ..context.clone() };
    let question = agents::question(&ctx.run(), Role::Cross, &format!("test-plan-{head}"), challenge);
    let findings = match ask_for_advice(ctx, agents, question).await? {
        Advice::Given(Findings { findings, .. }) => findings,
        Advice::Missing(why) => return Ok(unchallenged(&why)),
    };
    if findings.is_empty() {
        return Ok(None);
    }
    let objections =
        findings.iter().map(|finding| format!("{}: {}", finding.title, finding.detail)).collect();
    match ask_for_test_plan(ctx, agents, &format!("refined-{head}"), PromptData { objections, ..context })
        .await?
    {
        Advice::Given(refined) => {
            *plan = refined;
            Ok(None)
        }
        Advice::Missing(why) => Ok(Some(format!("The objections to the plan stand, since {why}."))),
    }
}

/// Adds the results of the plan's steps to `inspection`. The driver runs the commands itself, and the verifier tries
/// the other steps.
async fn carry_out(
    ctx: &RunContext,
    agents: &Agents,
    plan: Advice<TestPlan>,
    inspection: &mut Inspection,
) -> Result<()> {
    let TestPlan { topology, mut steps } = match plan {
        Advice::Given(plan) => plan,
        Advice::Missing(why) => {
            inspection.gap = Some(why);
            return Ok(());
        }
    };
    // So far, only the health check can have failed.
    let is_app_down = inspection.count(Mark::Failed) > 0;
    inspection.setting = format!("{} Topology: {topology}.", inspection.setting).trim_start().into();
    if steps.len() > STEP_LIMIT {
        inspection.gap = Some(format!("only the first {STEP_LIMIT} steps were tried"));
        steps.truncate(STEP_LIMIT);
    }
    let (commands, others): (Vec<_>, Vec<_>) =
        steps.into_iter().partition(|step| step.kind == Probe::Command);
    for step in &commands {
        let command = step.command.clone().unwrap_or_default();
        let observation = run_command(ctx, step, &command).await?;
        inspection.observations.push(Observation { command: Some(command), ..observation });
    }
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    if is_app_down {
        inspection.observations.extend(others.iter().map(|step| untried(step, "The app did not answer.")));
    } else if !others.is_empty() {
        ask_verifier(ctx, agents, &others, inspection).await?;
    }
    Ok(())
}

async fn run_command(ctx: &RunContext, step: &TestStep, command: &str) -> Result<Observation> {
    if let Err(refusal) = screen::screen(command) {
        return Ok(untried(step, &format!("It was not run, because {refusal}")));
    }
    if ctx.run().is_outsiders_command(command) {
        return Ok(untried(step, "It was not run, because it comes from an outsider's issue."));
    }
    let tree = ctx.repo.tree(&ctx.run().head).await?;
    let checked = checks::check(ctx, ctx.worktree.checkout()?, command, &tree, Purpose::TestPlan).await?;
    let mut detail = format!("It {}. ", ended(checked.test_run.exit));
    let mark = if checked.test_run.exit == Some(0) { Mark::Passed } else { Mark::Failed };
    if mark == Mark::Failed {
        detail += text::tail(text::last_lines(&checked.output, 5), 600);
    }
    Ok(Observation::by_driver(&step.title, step.kind, mark, &detail))
}

/// Has the verifier try `steps`, and adds an observation for each step to `inspection`.
async fn ask_verifier(
    ctx: &RunContext,
    agents: &Agents,
    steps: &[TestStep],
    inspection: &mut Inspection,
) -> Result<()> {
    let mut test_plan = format!("{}\n\n", inspection.setting);
    for (index, step) in steps.iter().enumerate() {
        let instructions = step.instructions.as_deref().unwrap_or_default();
        test_plan += &format!("{} [{}] {}\n{instructions}\n\n", step_id(index), step.kind, step.title);
    }
    let context = PromptData { test_plan, ..briefs::brief_runtime(ctx, briefs::brief(ctx).await?) };
    let question = agents::question(&ctx.run(), Role::Verifier, inspection.commit.as_str(), context);
    let key = question.key.clone();
    evidence::make_screenshot_folder(&ctx.run())?;
    let TestResults { failure, results } = match ask_for_advice(ctx, agents, question).await? {
        Advice::Given(results) => results,
        Advice::Missing(why) => {
            inspection.gap = Some(why);
            TestResults::default()
        }
    };
    if let Some(why) = failure
        && !why.trim().is_empty()
    {
        let title = "The app and the tools to try it start";
        inspection
            .observations
            .push(Observation::by_driver(title, Probe::Api, Mark::Failed, &why).reported(&[]));
    }
    for (index, step) in steps.iter().enumerate() {
        let reported = results.iter().find(|result| result.step.trim().eq_ignore_ascii_case(&step_id(index)));
        inspection.observations.push(match reported {
            Some(reported) => {
                evidence::observation(&ctx.run(), &key, &step.title, step.kind, &reported.result)
            }
            None => untried(step, "The verifier gave no result for it."),
        });
    }
    Ok(())
}

/// The name by which the verifier knows a step.
fn step_id(index: usize) -> String {
    format!("S{}", index + 1)
}

/// Asks the user's own app whether it is up, and restarts the app once if it is not. Returns `None` if the settings
/// name no app.
async fn check_health(ctx: &RunContext, users_checkout: &Path) -> Result<Option<Observation>> {
    let settings = ctx.settings();
    let Some(url) = settings.app_url.as_ref().map(|url| &url.0) else { return Ok(None) };
    terminal::doing("health check", url);
    let mut health = interrupt::unless(services::answers(url)).await?;
    let mut restart_note = String::new();
    if health.is_err()
        && let Some(command) = &settings.env_restart_cmd
    {
        terminal::doing("restart", command);
        let log = context::own_file(&ctx.run(), "logs/restart.log");
        let job = Job::shell(command).cwd(users_checkout).limit(settings.check_timeout);
        let (exit, _) = job.run_lasting("environment".into(), Some(&log)).await?;
        restart_note = format!("AUTOPILOT_ENV_RESTART_CMD was run, and {exit}.");
        if exit == Exit::Code(0) {
            for _ in 0..HEALTH_TRIES {
                health = interrupt::unless(services::answers(url)).await?;
                if health.is_ok() {
                    break;
                }
                interrupt::unless(tokio::time::sleep(Duration::from_secs(1))).await?;
            }
        }
    }
    let mark = if health.is_ok() { Mark::Passed } else { Mark::Failed };
    let detail = format!("{restart_note} {}", health.err().unwrap_or_default());
    Ok(Some(Observation::by_driver("AUTOPILOT_APP_URL answers", Probe::Api, mark, &secrets::mask(&detail))))
}

fn untried(step: &TestStep, why: &str) -> Observation {
    Observation::by_driver(&step.title, step.kind, Mark::NotVerified, why)
}
