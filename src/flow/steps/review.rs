//! `05-review-cycles`: performs the moves that `model::review` decides on.

use anyhow::Result;

use crate::agent::answer::{Challenges, Findings};
use crate::agent::prompt::Context;
use crate::config::{CommitReview, ReviewMode};
use crate::flow::call::{AgentAccount, Question};
use crate::flow::driver::Driver;
use crate::model::{
    Cross, Event, Kind, Problem, Raised, ReviewEvent, ReviewMove, ReviewPath, Role, Run, Subject, text,
};
use crate::report::terminal;

const COMMIT_LIMIT: usize = 20;
/// The largest change that a worker can have reviewed inline.
const INLINE_FILES: usize = 10;
const INLINE_LINES: u64 = 400;

impl Driver {
    pub(in crate::flow) async fn review(&self) -> Result<()> {
        while !self.run().review.ended {
            self.may_go_on()?;
            let settings = self.settings();
            let next = self.run().review_move(settings.review_cycles.0, settings.task_attempts.0);
            let review = match next {
                ReviewMove::Open if self.is_empty().await? => ReviewEvent::Ended,
                ReviewMove::Open => {
                    self.pin_criteria().await?;
                    self.try_new_tests().await?;
                    ReviewEvent::Opened { base: self.unseen_from().await?, path: self.choose_path().await? }
                }
                ReviewMove::Read => self.read().await?,
                ReviewMove::ReadCold => self.read_cold().await?,
                ReviewMove::Escalate(why) => ReviewEvent::Escalated { why: why.into() },
                ReviewMove::Challenge => {
                    let question = self.question(
                        Role::Adversary,
                        &self.topic(),
                        self.brief_review(&self.cycle_base()).await?,
                    );
                    let Challenges { findings, verdicts, .. } = self.consult(question).await?;
                    ReviewEvent::Challenged { verdicts: verdicts.unwrap_or_default(), findings }
                }
                ReviewMove::Fix(by) => {
                    let cycle = self.run().review.cycle();
                    self.attempt(Subject::Findings { cycle, by }).await?;
                    continue;
                }
                ReviewMove::Close => ReviewEvent::Closed,
                ReviewMove::FinallyRead => {
                    let topic = format!("{}-{}", self.topic(), self.run().attempts.len());
                    let context = self.brief_review(&self.unseen_from().await?).await?;
                    let Findings { findings, .. } =
                        self.consult(self.question(Role::FinalReview, &topic, context)).await?;
                    ReviewEvent::FinallyRead { findings }
                }
                ReviewMove::End => ReviewEvent::Ended,
                ReviewMove::Withhold => return Err(withheld(&self.run()).into()),
            };
            self.record(Event::Review { review })?;
        }
        Ok(())
    }

    /// A worker may ask for an inline review, but the driver measures the change itself.
    async fn choose_path(&self) -> Result<ReviewPath> {
        let (run, settings) = (self.run(), self.settings());
        let is_asked = match settings.review_mode {
            ReviewMode::Agent => run.suits_inline(),
            mode => mode == ReviewMode::Inline,
        };
        if !is_asked || run.review.path == Some(ReviewPath::Phased) {
            return Ok(ReviewPath::Phased);
        }
        let files = self.repo.diff_stat(&run.base.commit, &run.head).await?.files;
        let is_small = files.len() <= INLINE_FILES
            && files.iter().map(|file| file.1 + file.2).sum::<u64>() <= INLINE_LINES;
        let account = AgentAccount { agent: self.agent_for(Role::Inline), is_fallback: false };
        let obstacles = [
            (self.cross.is_none(), "there is no cross reviewer"),
            (self.session_for(&account).is_none(), "there is no worker's session to resume"),
            (settings.commit_review == CommitReview::On, "each commit is to be reviewed"),
            (settings.review_mode == ReviewMode::Agent && !is_small, "the change is not small"),
        ];
        let Some((_, why)) = obstacles.into_iter().find(|(holds, _)| *holds) else {
            return Ok(ReviewPath::Inline);
        };
        terminal::note(&format!("the review is phased, since {why}"));
        Ok(ReviewPath::Phased)
    }

    async fn read_cold(&self) -> Result<ReviewEvent> {
        if self.cross.is_none() {
            return Ok(ReviewEvent::Escalated { why: "there is no cross reviewer".into() });
        }
        let context = Context { reads_alone: true, ..self.brief_review(&self.cycle_base()).await? };
        match self.consult::<Findings>(self.question(Role::Cross, &self.topic(), context)).await {
            Ok(answer) => Ok(ReviewEvent::ReadCold { findings: answer.findings }),
            Err(error) if Problem::of(&error).kind == Kind::Failed => {
                Ok(ReviewEvent::Escalated { why: text::line(&error.to_string(), 300) })
            }
            Err(error) => Err(error),
        }
    }

    /// The reviewer and the cross reviewer, side by side.
    async fn read(&self) -> Result<ReviewEvent> {
        let commits = self.read_commits().await?;
        let context = self.brief_review(&self.cycle_base()).await?;
        let ask =
            async |role| self.answer::<Findings>(self.question(role, &self.topic(), context.clone())).await;
        let wants_cross =
            self.cross.is_some() && self.run().review.read_cold != Some(self.run().review.cycle());
        let cross = async { if wants_cross { Some(ask(Role::Cross).await) } else { None } };
        let (reviewer, cross) = tokio::join!(ask(Role::Reviewer), cross);
        self.settle_after_reading().await?;
        let reviewer = reviewer?.findings;
        let cross = match cross {
            None => Cross::Off,
            Some(Ok(answer)) => Cross::Found(answer.findings),
            Some(Err(error)) if self.is_optional(Role::Cross) && Problem::of(&error).kind == Kind::Failed => {
                Cross::Skipped(text::line(&error.to_string(), 300))
            }
            Some(Err(error)) => return Err(error),
        };
        Ok(ReviewEvent::Read { reviewer, cross, commits })
    }

    /// With `COMMIT_REVIEW=on`, the first cycle has each task's commit read on its own too.
    async fn read_commits(&self) -> Result<Vec<Raised>> {
        let (run, mut found) = (self.run(), Vec::new());
        if self.settings().commit_review != CommitReview::On || run.review.done > 0 {
            return Ok(found);
        }
        let for_tasks =
            run.attempts.iter().filter(|attempt| matches!(attempt.subject, Subject::Tasks { .. }));
        let commits: Vec<_> =
            for_tasks.filter_map(|attempt| Some((attempt, attempt.accepted()?.commit.as_ref()?))).collect();
        if commits.len() > COMMIT_LIMIT {
            tracing::warn!(
                "only the last {COMMIT_LIMIT} of {} commits are reviewed one by one",
                commits.len()
            );
        }
        for (attempt, commit) in &commits[commits.len().saturating_sub(COMMIT_LIMIT)..] {
            let diff = Some(self.diff(&attempt.head, commit).await?);
            let context = Context { diff, ..self.brief_subject(&attempt.subject).await? };
            let question = Question {
                task: self.task_id(&attempt.subject),
                ..self.question(Role::TaskReview, commit, context)
            };
            found.extend(self.consult::<Findings>(question).await?.findings);
        }
        Ok(found)
    }

    /// An answer holds for one cycle and one commit.
    fn topic(&self) -> String {
        format!("cycle-{}-{}", self.run().review.cycle(), text::short(&self.run().head))
    }

    fn cycle_base(&self) -> String {
        let run = self.run();
        run.review.feedback.cycles.last().map_or(&run.base.commit, |cycle| &cycle.base_sha).clone()
    }

    /// Where the part of the branch begins that no reviewer has seen.
    async fn unseen_from(&self) -> Result<String> {
        let run = self.run();
        Ok(match &run.review.seen {
            Some(seen) if self.repo.is_ancestor(seen, &run.head).await? => seen.clone(),
            _ => run.base.commit.clone(),
        })
    }

    /// Whether the branch differs in nothing from its base.
    pub(in crate::flow) async fn is_empty(&self) -> Result<bool> {
        let run = self.run();
        Ok(self.repo.tree(&run.head).await? == self.repo.tree(&run.base.commit).await?)
    }
}

pub(in crate::flow) fn withheld(run: &Run) -> Problem {
    let critical = run.review.open().filter(|item| item.withholds());
    let list: String =
        critical.map(|item| format!("\n{} {}", item.id, text::line(&item.title, 200))).collect();
    Problem::new(Kind::NotDelivered, format!("a critical finding is open:{list}")).hint(format!("run the same command for another fixer attempt, or overrule it with `autopilot waive ID REASON --name {}`", run.name))
}
