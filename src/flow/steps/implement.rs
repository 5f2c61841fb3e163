//! `04-implement`: attempts each task once its needs are accepted, until it is accepted or blocked.

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::config::{Implement, Settings};
use crate::flow::agents::Agents;
use crate::flow::checkouts::{self, Slot};
use crate::flow::context::{self, RunContext};
use crate::flow::{attempt, briefs, checks, deliver};
use crate::model::{Event, Order, Phase, Run, Subject, TaskState};
use crate::report::{blocked, terminal};

pub async fn implement(ctx: &RunContext, agents: &Agents) -> Result<()> {
    checks::pin_criteria(ctx).await?;
    checks::take_baselines(ctx).await?;
    mind_slots(ctx);
    attempt_tasks(ctx, agents).await?;
    checkouts::clear_slots(ctx).await?;
    if ctx.run().open_tasks().next().is_some() {
        return Err(blocked::problem(&ctx.run()).into());
    }
    if let Some(problem) = blocked::by_the_plan(&ctx.run()) {
        return Err(problem.into());
    }
    deliver::full_check(ctx, agents).await?;
    ctx.recorder.advance(Phase::ImplementDone)
}

/// After an error nothing more starts, and what is running is left to finish, since it is paid for.
async fn attempt_tasks(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let slots = context::slot_count(&ctx.settings(), &ctx.options);
    let mut free: Vec<Slot> = (1..=slots).rev().map(Slot::new).collect();
    let (mut attempts, mut running, mut result) = (FuturesUnordered::new(), Vec::new(), Ok(()));
    loop {
        if result.is_ok() {
            match due(ctx, slots, &running) {
                Ok(due) => attempts.extend(due.into_iter().map(|subject| {
                    let is_aside = slots > 1 || ctx.run().open_attempts().next().is_some();
                    running.push(subject.clone());
                    attempt_task(ctx, agents, subject, is_aside.then(|| free.pop()).flatten())
                })),
                Err(error) => result = Err(error),
            }
        }
        let Some((subject, slot, ended)) = attempts.next().await else { return result };
        running.retain(|other| *other != subject);
        free.extend(slot.map(Slot::handed_on));
        result = result.and(ended).and_then(|()| block_if_spent(ctx, &subject).map(drop));
    }
}

async fn attempt_task(
    ctx: &RunContext,
    agents: &Agents,
    subject: Subject,
    slot: Option<Slot>,
) -> (Subject, Option<Slot>, Result<()>) {
    if let Some((slot, id)) = slot.as_ref().zip(briefs::task_id(&ctx.run(), &ctx.settings(), &subject)) {
        terminal::open_lane(slot.n, &format!("task {id}"));
    }
    let ended = Box::pin(attempt::attempt_in(ctx, agents, slot.as_ref(), subject.clone())).await;
    slot.iter().for_each(|slot| terminal::close_lane(slot.n));
    (subject, slot, ended)
}

/// What to start now. What would start, but has had all its attempts, is recorded as blocked.
fn due(ctx: &RunContext, slots: usize, running: &[Subject]) -> Result<Vec<Subject>> {
    loop {
        let (run, settings) = (ctx.run(), ctx.settings());
        let due = if settings.implement == Implement::Whole && run.open_attempts().next().is_none() {
            let keys: Vec<String> = run.open_tasks().map(|state| state.key.clone()).collect();
            let is_due = !keys.is_empty() && running.is_empty() && run.blocked.is_empty();
            Vec::from_iter(is_due.then_some(Subject::Tasks { keys }))
        } else {
            // Tasks that could only wait for their budget would get it in no order.
            let room = affordable(&ctx.run(), &ctx.settings()).max(1).saturating_sub(running.len());
            run.tasks_to_start(slots, running).into_iter().take(room).collect()
        };
        drop(run);
        if !due.iter().try_fold(false, |any, subject| block_if_spent(ctx, subject).map(|it| any || it))? {
            return Ok(due);
        }
    }
}

fn block_if_spent(ctx: &RunContext, subject: &Subject) -> Result<bool> {
    let run = ctx.run();
    let is_spent = run.exhausted(subject, ctx.settings().task_attempts.0)
        && run.tasks_of(subject.keys()).any(TaskState::is_open)
        && run.open_attempts().all(|open| open.subject != *subject);
    drop(run);
    ctx.recorder.record_all(is_spent.then(|| Event::Blocked { subject: subject.clone() })).map(|()| is_spent)
}

/// How many calls can hold a reservation at once.
fn affordable(run: &Run, settings: &Settings) -> usize {
    ((settings.max_cost_usd.0 - run.charged_usd()) / settings.max_call_cost_usd.0).ceil() as usize
}

/// Says where several slots will not do what the user may expect.
fn mind_slots(ctx: &RunContext) {
    let (run, slots) = (ctx.run(), context::slot_count(&ctx.settings(), &ctx.options));
    if slots == 1 || run.open_tasks().count() < 2 {
        return;
    }
    let guess = match run.plan.order {
        Order::Declared => None,
        Order::Listed => Some("its tasks run one after another"),
        Order::Marks => Some("neighbours that are marked [P] run together"),
        Order::Priorities => Some("stories of equal priority run together"),
    };
    guess.iter().for_each(|guess| tracing::warn!("the plan declares no dependencies, so {guess}"));
    let affordable = affordable(&ctx.run(), &ctx.settings());
    if (1..slots.min(run.open_tasks().count())).contains(&affordable) {
        tracing::warn!(
            "each call reserves AUTOPILOT_MAX_CALL_COST_USD, so what is left of AUTOPILOT_MAX_COST_USD lets only {affordable} run at once"
        );
    }
}
