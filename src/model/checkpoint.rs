//! Which checkpoint a run waits at, and whether an answer that a person has sent is for that very checkpoint.

use serde::{Deserialize, Serialize};

use super::{Action, CommitId, Kind, Phase, Problem, Run, Step, text};

/// One visit to a checkpoint. It is another visit once the work has changed, or the run has gone back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub step: Step,
    pub commit: CommitId,
    pub rewinds: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Reply {
    /// The plan is approved.
    Go,
    /// The work is approved, for this delivery.
    Deliver {
        action: Action,
    },
    Changes {
        text: String,
    },
}

/// A reply that comes through the inbox, with what the person had in view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckpointAnswer {
    pub checkpoint: Checkpoint,
    /// The checksum of the plan, with the edits that the person had made by then.
    pub plan_sum: u32,
    pub reply: Reply,
    /// The person has changed their mind while the run was stopped. Otherwise the first answer counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaces: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Checkpoints {
    /// The last checkpoint that was shown to a person.
    shown: Option<Checkpoint>,
    /// Whether the last of `answers` is for that showing.
    is_answered: bool,
    /// The answers that came in time, each with the id of its message.
    pub answers: Vec<(String, CheckpointAnswer)>,
}

impl Reply {
    /// Returns the reply as a person types it, without the text of changes.
    pub fn word(&self) -> String {
        match self {
            Self::Go => "go".into(),
            Self::Deliver { action } => action.to_string(),
            Self::Changes { .. } => "changes".into(),
        }
    }
}

impl Run {
    /// Returns the checkpoint that a person was shown, if the run still stands there with the same work.
    pub fn open_checkpoint(&self) -> Option<&Checkpoint> {
        let shown = self.checkpoints.shown.as_ref()?;
        let is_passed = self.checkpoint_answered || !self.due_revisions().is_empty();
        if !is_passed && self.checkpoint_ahead().as_ref() == Some(shown) { Some(shown) } else { None }
    }

    /// Returns the step of the open checkpoint, while it has no answer.
    pub fn waiting_checkpoint(&self) -> Option<Step> {
        if self.checkpoints.is_answered { None } else { Some(self.open_checkpoint()?.step) }
    }

    /// Returns the answer that was sent to the open checkpoint.
    pub fn checkpoint_answer(&self) -> Option<&CheckpointAnswer> {
        self.open_checkpoint()?;
        if self.checkpoints.is_answered { Some(&self.checkpoints.answers.last()?.1) } else { None }
    }

    /// Returns the delivery that a person has approved, and that the run has yet to take up.
    pub fn approved_action(&self) -> Option<Action> {
        if let Reply::Deliver { action } = self.checkpoint_answer()?.reply { Some(action) } else { None }
    }

    /// Whether the work that was shown at the last checkpoint has changed since, or is about to.
    pub fn has_outdated_checkpoint(&self) -> bool {
        let Some(shown) = &self.checkpoints.shown else { return false };
        shown.commit != self.head || shown.rewinds != self.rewinds || !self.due_revisions().is_empty()
    }

    /// Whether the run was last started to pause, and has its last checkpoint still ahead.
    pub fn owes_last_checkpoint(&self) -> bool {
        self.start.as_ref().is_some_and(|start| start.interactive) && self.phase < Phase::ReviewApproved
    }

    /// Whether the run will need a person's answer before it has taken the step `until`.
    pub fn needs_answer(&self, until: Option<Step>) -> bool {
        let approved = match self.checkpoint_answer() {
            Some(CheckpointAnswer { reply: Reply::Changes { .. }, .. }) | None => None,
            Some(answer) => Some(answer.checkpoint.step),
        };
        self.ahead(until).into_iter().any(|step| step.is_checkpoint() && Some(step) != approved)
    }

    /// Reads the word that follows `approve`. A word that has grave effects is never assumed.
    pub fn approval(&self, word: Option<&str>) -> Result<Reply, Problem> {
        let name = &self.name;
        let Some(checkpoint) = self.open_checkpoint() else { return Err(self.no_checkpoint()) };
        let (what, words) = match checkpoint.step {
            Step::PlanCheckpoint => ("its plan", "`go`"),
            _ => ("its delivery", "`merge`, `pr`, `preview` or `hold`"),
        };
        let refusal = |message: String| {
            Problem::usage(message)
                .hint(format!("read `autopilot status --name {name}`, and give `autopilot approve` {words}"))
        };
        let unfit = |word| {
            refusal(format!(
                "{name} waits for the approval of {what}, and `{}` is no answer to that",
                text::line(word, 40)
            ))
        };
        match (checkpoint.step, word) {
            (Step::PlanCheckpoint, None) if self.criteria().iter().any(|criterion| criterion.is_held) => {
                Err(refusal(
                    "approving this plan allows commands from an issue whose author has no write access"
                        .into(),
                ))
            }
            (Step::PlanCheckpoint, None) => Ok(Reply::Go),
            (Step::PlanCheckpoint, Some(word)) if word.eq_ignore_ascii_case("go") => Ok(Reply::Go),
            (Step::PlanCheckpoint, Some(word)) => Err(unfit(word)),
            (_, Some(word)) => word.parse().map(|action| Reply::Deliver { action }).map_err(|_| unfit(word)),
            (_, None) => match self.approved_action().unwrap_or(self.intended_action()) {
                Action::Merge => Err(refusal("a merge has to be approved by name".into())),
                action => Ok(Reply::Deliver { action }),
            },
        }
    }

    /// Fails if no agent may be asked to change the plan.
    pub fn may_change_plan(&self) -> Result<(), Problem> {
        if self.goal.as_ref().is_some_and(|goal| goal.asked.terms.has_predicate()) {
            return Err(Problem::new(Kind::Refused, "you gave the goal's predicate yourself")
                .hint("to change it, stop the run, and run the goal with other flags"));
        }
        Ok(())
    }

    /// Notes that the run has begun to wait for a person. If that is at a checkpoint, it wants a new answer.
    pub(super) fn show_checkpoint(&mut self) {
        self.checkpoints.shown = self.checkpoint_ahead();
        self.checkpoints.is_answered = false;
    }

    pub(super) fn receive_checkpoint_answer(&mut self, id: String, answer: CheckpointAnswer) {
        let is_wanted = !self.checkpoints.is_answered || answer.replaces;
        if is_wanted && self.open_checkpoint() == Some(&answer.checkpoint) {
            if self.checkpoints.is_answered {
                self.checkpoints.answers.pop();
            }
            self.checkpoints.answers.push((id, answer));
            self.checkpoints.is_answered = true;
        }
    }

    fn checkpoint_ahead(&self) -> Option<Checkpoint> {
        let step = self.next().filter(|step| step.is_checkpoint())?;
        Some(Checkpoint { step, commit: self.head.clone(), rewinds: self.rewinds })
    }

    /// Returns how the run would be delivered if it had no checkpoint.
    fn intended_action(&self) -> Action {
        match (self.action, &self.start) {
            (Some(action), _) => action,
            (None, Some(start)) if self.goal.is_none() => start.usual_action,
            (None, _) => Action::Hold,
        }
    }

    fn no_checkpoint(&self) -> Problem {
        let name = &self.name;
        let hint = match self.next() {
            None => format!(
                "it is finished; to deliver it another way, run `autopilot --name {name} --action ACTION`"
            ),
            Some(_) if self.idea().is_some() && self.has_waiting_draft() => {
                format!("accept its draft with `autopilot plan accept --name {name}`")
            }
            Some(_) => {
                format!("an approval cannot be given in advance; see `autopilot status --name {name}`")
            }
        };
        Problem::new(Kind::Refused, format!("{name} is not waiting at a checkpoint")).hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Event, Message, Pause, Revision, Source};

    const PR: Reply = Reply::Deliver { action: Action::Pr };
    const HOLD: Reply = Reply::Deliver { action: Action::Hold };

    fn after(mut run: Run, events: impl IntoIterator<Item = Event>) -> Run {
        for event in events {
            run.apply(event, Default::default());
        }
        run
    }

    fn pause() -> Event {
        Event::Paused { pause: Pause { reason: String::new(), until: None } }
    }

    fn before(step: Step) -> Run {
        Run {
            source: Some(Source::Idea { text: "a shop".into() }),
            phase: step.starts_at(),
            ..Run::default()
        }
    }

    fn waiting_at(step: Step) -> Run {
        after(before(step), [pause()])
    }

    fn sent(message: Message) -> Event {
        Event::MessageReceived { id: String::new(), message }
    }

    fn answer(step: Step, reply: Reply, replaces: bool) -> Event {
        let checkpoint = before(step).checkpoint_ahead().unwrap();
        sent(Message::Checkpoint(CheckpointAnswer { checkpoint, plan_sum: 0, reply, replaces }))
    }

    #[test]
    fn an_answer_counts_only_for_the_checkpoint_that_was_shown() {
        let last = Step::ReviewCheckpoint;
        let pr = || answer(last, PR, false);
        let moved = || Event::HeadMoved { commit: CommitId::fake("new") };
        let again = Event::Rewound { phase: Phase::VisualVerifyDone };
        let revision = sent(Message::Revision(Revision::new("more", None).unwrap()));
        for (case, events, reply) in [
            ("in time", vec![pause(), pr()], Some(PR)),
            ("early", vec![pr(), pause()], None),
            ("second", vec![pause(), pr(), answer(last, HOLD, false)], Some(PR)),
            ("changed mind", vec![pause(), pr(), answer(last, HOLD, true)], Some(HOLD)),
            ("for the plan", vec![pause(), answer(Step::PlanCheckpoint, Reply::Go, false)], None),
            ("before a commit", vec![pause(), pr(), moved()], None),
            ("for an earlier commit", vec![pause(), moved(), pause(), pr()], None),
            ("for an earlier visit", vec![pause(), again, pause(), pr()], None),
            ("overtaken by a revision", vec![pause(), pr(), revision], None),
            ("after a typed one", vec![pause(), Event::ActionChosen { action: Action::Hold }, pr()], None),
        ] {
            let run = after(before(last), events);
            assert_eq!(run.checkpoint_answer().map(|answer| answer.reply.clone()), reply, "{case}");
            assert_eq!(run.needs_answer(None), reply.is_none(), "{case}");
        }
    }

    #[test]
    fn a_word_has_to_fit_its_checkpoint() {
        let plan = || waiting_at(Step::PlanCheckpoint);
        let last = |action| Run { action, ..waiting_at(Step::ReviewCheckpoint) };
        for (run, word, reply) in [
            (plan(), None, Ok(Reply::Go)),
            (plan(), Some("GO"), Ok(Reply::Go)),
            (plan(), Some("pr"), Err("`go`")),
            (last(None), Some("pr"), Ok(PR)),
            (last(None), Some("go"), Err("`merge`, `pr`, `preview` or `hold`")),
            (last(Some(Action::Pr)), None, Ok(PR)),
            (last(Some(Action::Merge)), None, Err("`merge`")),
            (before(Step::ReviewCheckpoint), Some("pr"), Err("in advance")),
        ] {
            match reply {
                Ok(reply) => assert_eq!(run.approval(word), Ok(reply)),
                Err(hint) => {
                    assert!(run.approval(word).unwrap_err().hint.unwrap().contains(hint), "{word:?}")
                }
            }
        }
    }
}
