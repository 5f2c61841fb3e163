//! `05-review-cycles`: performs the moves that `model::review` decides on.

use anyhow::Result;

use crate::agent::answer::{Challenges, Findings};
use crate::flow::driver::{Driver, Leavings};
use crate::model::{Cross, Event, Kind, Problem, ReviewEvent, ReviewMove, Role, Run, Subject, text};

impl Driver {
    pub(in crate::flow) async fn review(&self) -> Result<()> {
        while !self.run().review.ended {
            self.may_go_on()?;
            let settings = self.settings();
            let next = self.run().review_move(settings.review_cycles.0, settings.task_attempts.0);
            let review = match next {
                ReviewMove::Open if self.is_empty().await? => ReviewEvent::Ended,
                ReviewMove::Open => ReviewEvent::Opened { base: self.unseen_from().await? },
                ReviewMove::Read => self.read().await?,
                ReviewMove::Challenge => {
                    let question = self.question(
                        Role::Adversary,
                        &self.topic(),
                        self.brief_review(&self.cycle_base()).await?,
                    );
                    let Challenges { findings, verdicts, .. } = self.consult(question).await?;
                    ReviewEvent::Challenged { verdicts: verdicts.unwrap_or_default(), findings }
                }
                ReviewMove::Fix => {
                    let cycle = self.run().review.cycle();
                    self.attempt(Subject::Findings { cycle }).await?;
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

    /// The reviewer and the cross reviewer, side by side.
    async fn read(&self) -> Result<ReviewEvent> {
        let context = self.brief_review(&self.cycle_base()).await?;
        let ask =
            async |role| self.answer::<Findings>(self.question(role, &self.topic(), context.clone())).await;
        let cross = async { if self.cross.is_some() { Some(ask(Role::Cross).await) } else { None } };
        let (reviewer, cross) = tokio::join!(ask(Role::Reviewer), cross);
        self.settle(Leavings::Keep("an agent that may only read changed the worktree")).await?;
        let reviewer = reviewer?.findings;
        let cross = match cross {
            None => Cross::Off,
            Some(Ok(answer)) => Cross::Found(answer.findings),
            Some(Err(error)) if self.is_optional(Role::Cross) && Problem::of(&error).kind == Kind::Failed => {
                Cross::Skipped(text::line(&error.to_string(), 300))
            }
            Some(Err(error)) => return Err(error),
        };
        Ok(ReviewEvent::Read { reviewer, cross })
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
    Problem::new(Kind::NotDelivered, format!("a critical finding is open:{list}")).hint(
        "run the same command for another fixer attempt, or overrule it with `autopilot waive ID REASON`",
    )
}
