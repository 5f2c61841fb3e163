//! `05-review-cycles`: performs the moves that `model::review` decides on.

use anyhow::Result;

use crate::agent::answer::{Challenges, Findings};
use crate::agent::prompt::PromptData;
use crate::config::{CommitReview, ReviewMode};
use crate::flow::agents::{self, AgentAccount, Agents, Question};
use crate::flow::context::{self, CHANGED_BY_READER, OnReset, RunContext};
use crate::flow::{attempt, briefs, checkouts, checks};
use crate::model::{
    Cross, Event, Kind, Problem, Raised, ReviewEvent, ReviewMove, ReviewPath, Role, Run, Subject, text,
};
use crate::report::terminal;

const COMMIT_LIMIT: usize = 20;

/// The largest change that a worker can have reviewed inline.
const INLINE_FILES: usize = 10;

const INLINE_LINES: u64 = 400;

pub async fn review(ctx: &RunContext, agents: &Agents) -> Result<()> {
    while !ctx.run().review.ended {
        context::may_go_on(ctx)?;
        let settings = ctx.settings();
        let next = ctx.run().review_move(settings.review_cycles.0, settings.task_attempts.0);
        let review = match next {
            ReviewMove::Open if checkouts::is_empty(ctx).await? => ReviewEvent::Ended,
            ReviewMove::Open => {
                checks::pin_criteria(ctx).await?;
                checks::try_new_tests(ctx).await?;
                ReviewEvent::Opened { base: unseen_from(ctx).await?, path: choose_path(ctx, agents).await? }
            }
            ReviewMove::Read => read(ctx, agents).await?,
            ReviewMove::ReadCold => read_cold(ctx, agents).await?,
            ReviewMove::Escalate(why) => ReviewEvent::Escalated { why: why.into() },
            ReviewMove::Challenge => {
                let question = agents::question(
                    &ctx.run(),
                    Role::Adversary,
                    &topic(&ctx.run()),
                    briefs::brief_review(ctx, &cycle_base(&ctx.run())).await?,
                );
                let Challenges { findings, verdicts, .. } = agents.consult(ctx, question).await?;
                ReviewEvent::Challenged { verdicts: verdicts.unwrap_or_default(), findings }
            }
            ReviewMove::Fix(by) => {
                let cycle = ctx.run().review.cycle();
                attempt::attempt(ctx, agents, Subject::Findings { cycle, by }).await?;
                continue;
            }
            ReviewMove::Close => ReviewEvent::Closed,
            ReviewMove::FinallyRead => {
                let topic = format!("{}-{}", topic(&ctx.run()), ctx.run().attempts.len());
                let context = briefs::brief_review(ctx, &unseen_from(ctx).await?).await?;
                let Findings { findings, .. } = agents
                    .consult(ctx, agents::question(&ctx.run(), Role::FinalReview, &topic, context))
                    .await?;
                ReviewEvent::FinallyRead { findings }
            }
            ReviewMove::End => ReviewEvent::Ended,
            ReviewMove::Withhold => return Err(ctx.run().withheld().into()),
        };
        ctx.record(Event::Review { review })?;
    }
    Ok(())
}

/// A worker may ask for an inline review, but the driver measures the change itctx.
async fn choose_path(ctx: &RunContext, agents: &Agents) -> Result<ReviewPath> {
    let (run, settings) = (ctx.run(), ctx.settings());
    let is_asked = match settings.review_mode {
        ReviewMode::Agent => run.suits_inline(),
        mode => mode == ReviewMode::Inline,
    };
    if !is_asked || run.review.path == Some(ReviewPath::Phased) {
        return Ok(ReviewPath::Phased);
    }
    let files = ctx.repo.diff_stat(&run.base.commit, &run.head).await?.files;
    let is_small =
        files.len() <= INLINE_FILES && files.iter().map(|file| file.1 + file.2).sum::<u64>() <= INLINE_LINES;
    let account = AgentAccount { agent: agents.agent_for(&ctx.settings(), Role::Inline), is_fallback: false };
    let obstacles = [
        (!agents.has_cross_reviewer(), "there is no cross reviewer"),
        (agents::worker_session(&ctx.run(), &account).is_none(), "there is no worker's session to resume"),
        (settings.commit_review == CommitReview::On, "each commit is to be reviewed"),
        (settings.review_mode == ReviewMode::Agent && !is_small, "the change is not small"),
    ];
    let Some((_, why)) = obstacles.into_iter().find(|(holds, _)| *holds) else {
        return Ok(ReviewPath::Inline);
    };
    terminal::note(&format!("the review is phased, since {why}"));
    Ok(ReviewPath::Phased)
}

async fn read_cold(ctx: &RunContext, agents: &Agents) -> Result<ReviewEvent> {
    if !agents.has_cross_reviewer() {
        return Ok(ReviewEvent::Escalated { why: "there is no cross reviewer".into() });
    }
    let context =
        PromptData { reads_alone: true, ..briefs::brief_review(ctx, &cycle_base(&ctx.run())).await? };
    match agents
        .consult::<Findings>(ctx, agents::question(&ctx.run(), Role::Cross, &topic(&ctx.run()), context))
        .await
    {
        Ok(answer) => Ok(ReviewEvent::ReadCold { findings: answer.findings }),
        Err(error) if Problem::of(&error).kind == Kind::Failed => {
            Ok(ReviewEvent::Escalated { why: text::line(&error.to_string(), 300) })
        }
        Err(error) => Err(error),
    }
}

/// The reviewer and the cross reviewer, side by side.
async fn read(ctx: &RunContext, agents: &Agents) -> Result<ReviewEvent> {
    let commits = read_commits(ctx, agents).await?;
    let context = briefs::brief_review(ctx, &cycle_base(&ctx.run())).await?;
    let ask = async |role| {
        agents
            .answer::<Findings>(ctx, agents::question(&ctx.run(), role, &topic(&ctx.run()), context.clone()))
            .await
    };
    let wants_cross =
        agents.has_cross_reviewer() && ctx.run().review.read_cold != Some(ctx.run().review.cycle());
    let cross = async { if wants_cross { Some(ask(Role::Cross).await) } else { None } };
    let (reviewer, cross) = tokio::join!(ask(Role::Reviewer), cross);
    ctx.worktree.settle(&ctx.recorder, OnReset::Backup(CHANGED_BY_READER)).await?;
    let reviewer = reviewer?.findings;
    let cross = match cross {
        None => Cross::Off,
        Some(Ok(answer)) => Cross::Found(answer.findings),
        Some(Err(error))
            if agents::is_optional(&ctx.settings(), Role::Cross)
                && Problem::of(&error).kind == Kind::Failed =>
        {
            Cross::Skipped(text::line(&error.to_string(), 300))
        }
        Some(Err(error)) => return Err(error),
    };
    Ok(ReviewEvent::Read { reviewer, cross, commits })
}

/// With `COMMIT_REVIEW=on`, the first cycle has each task's commit read on its own too.
async fn read_commits(ctx: &RunContext, agents: &Agents) -> Result<Vec<Raised>> {
    let (run, mut found) = (ctx.run(), Vec::new());
    if ctx.settings().commit_review != CommitReview::On || run.review.done > 0 {
        return Ok(found);
    }
    let for_tasks = run.attempts.iter().filter(|attempt| matches!(attempt.subject, Subject::Tasks { .. }));
    let commits: Vec<_> =
        for_tasks.filter_map(|attempt| Some((attempt, attempt.accepted()?.commit.as_ref()?))).collect();
    if commits.len() > COMMIT_LIMIT {
        tracing::warn!("only the last {COMMIT_LIMIT} of {} commits are reviewed one by one", commits.len());
    }
    for (attempt, commit) in &commits[commits.len().saturating_sub(COMMIT_LIMIT)..] {
        let diff = Some(briefs::diff(ctx, &attempt.head, commit).await?);
        let context = PromptData { diff, ..briefs::brief_subject(ctx, &attempt.subject).await? };
        let question = Question {
            task: briefs::task_id(&ctx.run(), &ctx.settings(), &attempt.subject),
            ..agents::question(&ctx.run(), Role::TaskReview, commit, context)
        };
        found.extend(agents.consult::<Findings>(ctx, question).await?.findings);
    }
    Ok(found)
}

/// An answer holds for one cycle and one commit.
fn topic(run: &Run) -> String {
    format!("cycle-{}-{}", run.review.cycle(), text::short(&run.head))
}

fn cycle_base(run: &Run) -> String {
    run.review.feedback.cycles.last().map_or(&run.base.commit, |cycle| &cycle.base_sha).clone()
}

/// Where the part of the branch begins that no reviewer has seen.
async fn unseen_from(ctx: &RunContext) -> Result<String> {
    let run = ctx.run();
    Ok(match &run.review.seen {
        Some(seen) if ctx.repo.is_ancestor(seen, &run.head).await? => seen.clone(),
        _ => run.base.commit.clone(),
    })
}
