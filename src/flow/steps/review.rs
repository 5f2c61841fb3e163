//! The review step, which performs the moves that `model::review` decides on.

use anyhow::Result;

use super::live_plan::{PlanEdit, take_up_plan_edit};
use super::side_checks::{self, NewTests, Unfinished};
use crate::agent::answer::{Assessment, Challenges, Findings};
use crate::agent::prompt::PromptData;
use crate::config::{CommitReview, ReviewMode, Settings};
use crate::flow::agents::{self, AgentAccount, Agents, Question};
use crate::flow::context::{self, CHANGED_BY_READER, OnReset, RunContext};
use crate::flow::{attempt, briefs, checkouts, checks};
use crate::git::DiffStat;
use crate::model::{
    CommitId, Cross, Event, Kind, Problem, Raised, ReviewEvent, ReviewMove, ReviewPath, Role, Run, Subject,
    text,
};
use crate::report::terminal;

/// The most commits that are reviewed one by one.
const COMMIT_LIMIT: usize = 20;

/// The most files in a change for which a worker can choose an inline review.
const INLINE_FILES: usize = 10;

/// The most added and removed lines in a change for which a worker can choose an inline review.
const INLINE_LINES: u64 = 400;

/// What an inline review depends on, beside the settings.
#[derive(Clone, Copy)]
struct InlineFacts {
    has_cross_reviewer: bool,
    has_worker_session: bool,
    is_small: bool,
}

/// Reviews and fixes the work until the review has ended. Fails if a finding withholds the work.
pub async fn review(ctx: &RunContext, agents: &Agents) -> Result<()> {
    while !ctx.run().review.ended {
        context::may_go_on(ctx)?;
        if take_up_plan_edit(ctx, &[]).await? == PlanEdit::TakenUp && ctx.run().open_tasks().next().is_some()
        {
            return Ok(());
        }
        let next = next_move(ctx);
        if next.only_reads() {
            side_checks::beside(ctx, async |new_tests| read(ctx, agents, new_tests).await).await?;
        } else {
            make_move(ctx, agents, next).await?;
        }
    }
    Ok(())
}

/// Has the reviewers and the adversary read the change once. Their findings stay open, since no fixer is called.
pub async fn review_without_fixing(ctx: &RunContext, agents: &Agents) -> Result<()> {
    loop {
        context::may_go_on(ctx)?;
        match next_move(ctx) {
            next @ (ReviewMove::Open | ReviewMove::Prove) => make_move(ctx, agents, next).await?,
            next if next.only_reads() => {
                side_checks::beside(ctx, async |new_tests| read(ctx, agents, new_tests).await).await?;
            }
            _ => return Ok(()),
        }
    }
}

fn next_move(ctx: &RunContext) -> ReviewMove {
    let settings = ctx.settings();
    let cycles = settings.review_cycles.0;
    let next = ctx.run().review_move(cycles, settings.task_attempts.0);
    if checks::has_mutants(ctx) { ctx.run().move_with_mutants(next, cycles) } else { next }
}

/// Makes moves for as long as they only read. The last reader of a cycle is told what the new-test check found.
async fn read(ctx: &RunContext, agents: &Agents, mut new_tests: NewTests) -> Result<Unfinished> {
    loop {
        let next = next_move(ctx);
        if !next.only_reads() {
            return Ok(if next.supersedes_checks() { Unfinished::Cancel } else { Unfinished::Await });
        }
        if matches!(next, ReviewMove::Challenge | ReviewMove::CrossReview) {
            new_tests.wait(ctx).await?;
        }
        context::may_go_on(ctx)?;
        make_move(ctx, agents, next).await?;
        if next == ReviewMove::Read {
            // The adversary needs the result, so the check must not be cancelled by a move that comes between.
            new_tests.wait(ctx).await?;
        }
    }
}

async fn make_move(ctx: &RunContext, agents: &Agents, next: ReviewMove) -> Result<()> {
    let review = match next {
        ReviewMove::Open => open_cycle(ctx, agents).await?,
        ReviewMove::Read => ask_reviewers(ctx, agents).await?,
        ReviewMove::CrossReview => ask_cross_reviewer_alone(ctx, agents).await?,
        ReviewMove::Escalate(why) => ReviewEvent::Escalated { why: why.into() },
        ReviewMove::Challenge => ask_adversary(ctx, agents).await?,
        ReviewMove::Prove => return checks::try_findings(ctx).await,
        ReviewMove::Fix(by) => {
            let cycle = ctx.run().review.cycle();
            return attempt::attempt(ctx, agents, Subject::Findings { cycle, by }).await;
        }
        ReviewMove::Mutate => {
            checks::try_mutants(ctx).await?;
            let Some(finding) = ctx.run().mutant_finding() else { return Ok(()) };
            finding
        }
        ReviewMove::Close => ReviewEvent::Closed,
        ReviewMove::FinalReview => ask_final_reviewer(ctx, agents).await?,
        ReviewMove::End => ReviewEvent::Ended,
        ReviewMove::Withhold => return Err(ctx.run().withheld().into()),
    };
    ctx.record(Event::Review { review })
}

/// Opens the next cycle, or ends the review if the run has changed nothing.
async fn open_cycle(ctx: &RunContext, agents: &Agents) -> Result<ReviewEvent> {
    if checkouts::is_empty(ctx).await? {
        return Ok(ReviewEvent::Ended);
    }
    checks::pin_criteria(ctx).await?;
    let base = last_reviewed_commit(ctx).await?;
    Ok(ReviewEvent::Opened { base, path: choose_path(ctx, agents).await? })
}

/// Chooses between an inline and a phased review. A worker may ask for an inline review, but the driver measures the
/// change itself.
async fn choose_path(ctx: &RunContext, agents: &Agents) -> Result<ReviewPath> {
    let run = ctx.run();
    let settings = ctx.settings();
    if !wants_inline(&run, &settings) {
        return Ok(ReviewPath::Phased);
    }
    let account = AgentAccount { agent: agents.agent_for(&settings, Role::Inline), is_fallback: false };
    let facts = InlineFacts {
        has_cross_reviewer: agents.has_cross_reviewer(),
        has_worker_session: agents::worker_session(&run, &account).is_some(),
        is_small: is_small(&ctx.repo.diff_stat(&run.base.commit, &run.head).await?),
    };
    let Some(why) = obstacle_to_inline(&settings, facts) else { return Ok(ReviewPath::Inline) };
    terminal::note(&format!("the review is phased, since {why}"));
    Ok(ReviewPath::Phased)
}

/// Whether the settings or the workers ask for an inline review. A review that has become phased stays phased.
fn wants_inline(run: &Run, settings: &Settings) -> bool {
    let is_asked_for = match settings.review_mode {
        ReviewMode::Agent => run.suits_inline(),
        ReviewMode::Inline => true,
        ReviewMode::Phased => false,
    };
    is_asked_for && run.review.path != Some(ReviewPath::Phased)
}

fn obstacle_to_inline(settings: &Settings, facts: InlineFacts) -> Option<&'static str> {
    if !facts.has_cross_reviewer {
        Some("there is no cross reviewer")
    } else if !facts.has_worker_session {
        Some("there is no worker's session to resume")
    } else if settings.commit_review == CommitReview::On {
        Some("each commit is to be reviewed")
    } else if settings.review_mode == ReviewMode::Agent && !facts.is_small {
        Some("the change is not small")
    } else {
        None
    }
}

fn is_small(change: &DiffStat) -> bool {
    let lines: u64 = change.files.iter().map(|file| file.added + file.removed).sum();
    change.files.len() <= INLINE_FILES && lines <= INLINE_LINES
}

/// Has the reviewer and the cross reviewer read the change at the same time.
async fn ask_reviewers(ctx: &RunContext, agents: &Agents) -> Result<ReviewEvent> {
    let commits = review_each_commit(ctx, agents).await?;
    let context = brief_cycle(ctx).await?;
    let ask = async |role| {
        let question = cycle_question(&ctx.run(), role, context.clone());
        agents.answer::<Assessment>(ctx, question).await
    };
    let has_cross_read = ctx.run().review.cross_reviewed_in == Some(ctx.run().review.cycle());
    let wants_cross = agents.has_cross_reviewer() && !has_cross_read;
    let ask_cross = async { if wants_cross { Some(ask(Role::Cross).await) } else { None } };
    let (reviewer, cross) = tokio::join!(ask(Role::Reviewer), ask_cross);
    // The two share the worktree, so it is reset only after both have ended.
    ctx.worktree.settle(&ctx.recorder, OnReset::Backup(CHANGED_BY_READER)).await?;
    let reviewer = reviewer?;
    let mut verdicts = reviewer.criteria.unwrap_or_default();
    let is_cross_optional = agents::is_optional(&ctx.settings(), Role::Cross);
    let cross = match cross {
        None => Cross::Off,
        Some(Ok(answer)) => {
            verdicts.extend(answer.criteria.unwrap_or_default());
            Cross::Found(answer.findings)
        }
        Some(Err(error)) if is_cross_optional && Problem::of(&error).kind == Kind::Failed => {
            Cross::Skipped(text::line(&error.to_string(), 300))
        }
        Some(Err(error)) => return Err(error),
    };
    let criteria = ctx.run().judgements(&verdicts);
    Ok(ReviewEvent::Read { reviewer: reviewer.findings, cross, commits, criteria })
}

/// Has each task's commit reviewed on its own. This happens only in the first cycle, with `COMMIT_REVIEW=on`.
async fn review_each_commit(ctx: &RunContext, agents: &Agents) -> Result<Vec<Raised>> {
    let run = ctx.run();
    if ctx.settings().commit_review != CommitReview::On || run.review.done > 0 {
        return Ok(Vec::new());
    }
    let commits: Vec<_> = run
        .attempts
        .iter()
        .filter(|attempt| matches!(attempt.subject, Subject::Tasks { .. }))
        .filter_map(|attempt| Some((attempt, attempt.accepted()?.commit.as_ref()?)))
        .collect();
    let skipped = commits.len().saturating_sub(COMMIT_LIMIT);
    if skipped > 0 {
        tracing::warn!("only the last {COMMIT_LIMIT} of {} commits are reviewed one by one", commits.len());
    }
    let mut findings = Vec::new();
    for &(attempt, commit) in &commits[skipped..] {
        let diff = Some(briefs::diff(ctx, &attempt.head, commit).await?);
        let context = PromptData { diff, ..briefs::brief_subject(ctx, &attempt.subject).await? };
        let question = Question {
            task: briefs::task_id(&ctx.run(), &ctx.settings(), &attempt.subject),
            ..agents::question(&ctx.run(), Role::TaskReview, commit.as_str(), context)
        };
        findings.extend(agents.consult::<Findings>(ctx, question).await?.findings);
    }
    Ok(findings)
}

/// Has the cross reviewer alone read the change, for an inline review. If that fails, the review becomes phased.
async fn ask_cross_reviewer_alone(ctx: &RunContext, agents: &Agents) -> Result<ReviewEvent> {
    if !agents.has_cross_reviewer() {
        return Ok(ReviewEvent::Escalated { why: "there is no cross reviewer".into() });
    }
    let context = PromptData { reads_alone: true, ..brief_cycle(ctx).await? };
    let question = cycle_question(&ctx.run(), Role::Cross, context);
    match agents.consult(ctx, question).await {
        Ok(Assessment { findings, criteria, .. }) => {
            let criteria = ctx.run().judgements(&criteria.unwrap_or_default());
            Ok(ReviewEvent::CrossReviewed { findings, criteria })
        }
        Err(error) if Problem::of(&error).kind == Kind::Failed => {
            Ok(ReviewEvent::Escalated { why: text::line(&error.to_string(), 300) })
        }
        Err(error) => Err(error),
    }
}

async fn ask_adversary(ctx: &RunContext, agents: &Agents) -> Result<ReviewEvent> {
    let question = cycle_question(&ctx.run(), Role::Adversary, brief_cycle(ctx).await?);
    let Challenges { findings, verdicts, .. } = agents.consult(ctx, question).await?;
    Ok(ReviewEvent::Challenged { verdicts: verdicts.unwrap_or_default(), findings })
}

async fn ask_final_reviewer(ctx: &RunContext, agents: &Agents) -> Result<ReviewEvent> {
    let topic = format!("{}-{}", cycle_topic(&ctx.run()), ctx.run().attempts.len());
    let context = briefs::brief_review(ctx, &last_reviewed_commit(ctx).await?).await?;
    let question = agents::question(&ctx.run(), Role::FinalReview, &topic, context);
    let Assessment { findings, criteria, .. } = agents.consult(ctx, question).await?;
    let criteria = ctx.run().judgements(&criteria.unwrap_or_default());
    Ok(ReviewEvent::FinalReviewed { findings, criteria })
}

/// Briefs a reviewer on the change since the commit at which the current cycle began.
async fn brief_cycle(ctx: &RunContext) -> Result<PromptData> {
    let base = match ctx.run().review.feedback.cycles.last() {
        Some(cycle) => cycle.base_sha.clone(),
        None => ctx.run().base.commit.clone(),
    };
    briefs::brief_review(ctx, &base).await
}

fn cycle_question(run: &Run, role: Role, context: PromptData) -> Question {
    agents::question(run, role, &cycle_topic(run), context)
}

/// The topic names the cycle and the head, since a reviewer's answer holds only for those.
fn cycle_topic(run: &Run) -> String {
    format!("cycle-{}-{}", run.review.cycle(), run.head.short())
}

/// Returns the last commit of the branch that a reviewer has seen, or else the base.
async fn last_reviewed_commit(ctx: &RunContext) -> Result<CommitId> {
    let run = ctx.run();
    match &run.review.seen {
        Some(seen) if ctx.repo.is_ancestor(seen, &run.head).await? => Ok(seen.clone()),
        _ => Ok(run.base.commit.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::FileStat;

    fn settings(review_mode: ReviewMode, commit_review: CommitReview) -> Settings {
        let mut settings = Settings::parse(Default::default()).unwrap();
        settings.review_mode = review_mode;
        settings.commit_review = commit_review;
        settings
    }

    #[test]
    fn an_inline_review_is_wanted_until_the_review_has_become_phased() {
        for (mode, path, is_wanted) in [
            (ReviewMode::Inline, None, true),
            (ReviewMode::Inline, Some(ReviewPath::Inline), true),
            (ReviewMode::Inline, Some(ReviewPath::Phased), false),
            (ReviewMode::Phased, None, false),
            // No worker of this run has asked for an inline review.
            (ReviewMode::Agent, None, false),
        ] {
            let mut run = Run::default();
            run.review.path = path;
            assert_eq!(
                wants_inline(&run, &settings(mode, CommitReview::Off)),
                is_wanted,
                "{mode:?}, {path:?}"
            );
        }
    }

    #[test]
    fn the_first_obstacle_to_an_inline_review_is_named() {
        let fit = InlineFacts { has_cross_reviewer: true, has_worker_session: true, is_small: true };
        let large = InlineFacts { is_small: false, ..fit };
        let no_cross = InlineFacts { has_cross_reviewer: false, ..large };
        let no_session = InlineFacts { has_worker_session: false, ..large };
        for (mode, commit_review, facts, obstacle) in [
            (ReviewMode::Agent, CommitReview::Off, fit, None),
            (ReviewMode::Inline, CommitReview::Off, large, None),
            (ReviewMode::Agent, CommitReview::Off, large, Some("the change is not small")),
            (ReviewMode::Inline, CommitReview::On, fit, Some("each commit is to be reviewed")),
            (ReviewMode::Agent, CommitReview::Off, no_cross, Some("there is no cross reviewer")),
            (
                ReviewMode::Agent,
                CommitReview::Off,
                no_session,
                Some("there is no worker's session to resume"),
            ),
        ] {
            assert_eq!(obstacle_to_inline(&settings(mode, commit_review), facts), obstacle);
        }
    }

    #[test]
    fn a_small_change_has_few_files_and_few_lines() {
        for (files, added, removed, expected) in [(10, 20, 20, true), (11, 1, 0, false), (1, 200, 201, false)]
        {
            let change = DiffStat { files: vec![FileStat { path: "file".into(), added, removed }; files] };
            assert_eq!(is_small(&change), expected, "{files} files, each +{added} -{removed}");
        }
    }
}
