//! `07-visual-verify`: has an agent look at the work in a browser. It advises, and never stops a run.

use anyhow::Result;

use crate::agent::answer::{Sight, Sights};
use crate::agent::prompt::Context;
use crate::config::Visual;
use crate::flow::driver::Driver;
use crate::flow::evidence::advisory;
use crate::gate::{self, facing};
use crate::model::{Event, Inspection, Phase, Probe, Role, VisualMove, text};
use crate::report::terminal::{self, Tone};

impl Driver {
    pub(in crate::flow) async fn verify_visually(&self) -> Result<()> {
        loop {
            self.may_go_on()?;
            let next = self.run().visual_move(self.settings().task_attempts.0);
            match next {
                VisualMove::Look if self.run().looks.is_empty() && !self.is_worth_a_look().await? => {
                    terminal::say(Tone::Quiet, "  nothing that a user sees has changed");
                    break;
                }
                VisualMove::Look => self.record(Event::Looked { seen: self.look().await? })?,
                VisualMove::Fix(subject) => self.attempt(subject).await?,
                VisualMove::Review => self.review().await?,
                VisualMove::End => break,
            }
        }
        self.advance(Phase::VisualVerifyDone)
    }

    async fn is_worth_a_look(&self) -> Result<bool> {
        let (run, mode) = (self.run(), self.settings().visual);
        if mode != Visual::Auto {
            return Ok(mode == Visual::On && !self.is_empty().await?);
        }
        let mut is_seen = false;
        gate::each_change(&self.repo, &run.base.commit, &run.head, |change| {
            is_seen |= facing::is_user_facing(change)
        })
        .await?;
        Ok(is_seen)
    }

    async fn look(&self) -> Result<Inspection> {
        let run = self.run();
        let earlier = run.looks.last().map(|seen| seen.markdown("The last pass")).unwrap_or_default();
        let context = Context { test_results: earlier, ..self.brief_behaviour().await? };
        let question =
            self.question(Role::Visual, &format!("pass-{}-{}", run.looks.len() + 1, run.head), context);
        let (key, unseen) =
            (question.key.clone(), Inspection { commit: run.head.clone(), ..Inspection::default() });
        self.make_room_for_screenshots()?;
        let Sights { runtime, failure, criteria } = match advisory(self.consult(question).await)? {
            Ok(sights) => sights,
            Err(why) => return Ok(Inspection { gap: Some(why), ..unseen }),
        };
        let observe = |sight: &Sight| self.observed(&key, &sight.criterion, Probe::Browser, &sight.result);
        let failure = failure.map(|why| text::line(&why, 600)).filter(|why| !why.is_empty());
        Ok(Inspection {
            setting: text::line(&runtime.unwrap_or_default(), 600),
            gap: failure.or(criteria.is_empty().then(|| "the agent looked at nothing".into())),
            observations: criteria.iter().take(100).map(observe).collect(),
            ..unseen
        })
    }
}
