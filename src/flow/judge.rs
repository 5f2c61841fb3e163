//! Takes an attempt's tree through the gate: rules, the user's hooks, checks, and a veto.

use anyhow::Result;

use super::call::Question;
use super::check::Required;
use super::criteria;
use super::driver::{CHANGED_BY_READER, Driver, OnReset};
use crate::agent::answer::{Findings, Fixes, Work, WorkStatus};
use crate::agent::prompt::Context;
use crate::config::CommitReview;
use crate::gate::ratchet::evidence::Terms;
use crate::git::{Checkout, Commit};
use crate::model::{
    Acceptance, Attempt, CallEnd, Ending, Event, Kind, Purpose, Rejection, Remedy, ReviewPath, Role,
    Severity, Subject, Verdict, text,
};

/// Why a stage of the gate did not let the attempt through.
pub enum Halt {
    Rejected(Rejection),
    /// The driver could not judge. No attempt is spent.
    Failed(anyhow::Error),
}

impl From<Rejection> for Halt {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

/// What a worker or a fixer has answered. Whatever its role does not say is empty.
fn read_answer(end: &CallEnd) -> (Work, String) {
    let work: Work = serde_json::from_value(end.answer.clone().unwrap_or_default()).unwrap_or_default();
    let note = text::head(work.note.as_deref().unwrap_or_default().trim(), 4000).to_owned();
    (work, note)
}

/// The verdict on an attempt whose tree is not worth a look.
pub fn without_gate(attempt: &Attempt, end: &CallEnd) -> Option<Verdict> {
    let (work, note) = read_answer(end);
    if !matches!(end.ending, Ending::Answered | Ending::Invalid) {
        Some(Verdict::CutShort {
            reason: format!("the agent {}\n{}", end.ending, end.detail).trim_end().into(),
        })
    } else if work.status == Some(WorkStatus::Blocked) {
        Some(Verdict::Blocked { question: if note.is_empty() { "it gave no reason".into() } else { note } })
    } else {
        attempt.stranded.clone().map(Verdict::Rejected)
    }
}

/// Work that no commit would carry, and that would otherwise be dropped without a word.
pub async fn beyond_the_snapshot(checkout: &Checkout) -> Result<Option<Rejection>> {
    let found = [
        (
            "changes inside a submodule cannot be delivered, and have to be undone",
            checkout.stranded_submodules().await?,
        ),
        (
            "a folder with a .git of its own cannot be committed; remove that .git, or the folder",
            checkout.nested_repositories(),
        ),
    ];
    let found = found.into_iter().find(|(_, paths)| !paths.is_empty());
    Ok(found.map(|(why, paths)| Rejection::new(format!("{why}: {}", text::list(&paths, 5, ", ")), "")))
}

impl Driver {
    /// The worktree holds `tree`, and the latest snapshot is of it.
    pub(super) async fn judge(&self, attempt: &Attempt, tree: &str, end: &CallEnd) -> Result<Verdict> {
        let (work, note) = read_answer(end);
        let fixes = serde_json::from_value::<Fixes>(end.answer.clone().unwrap_or_default());
        let resolutions = fixes.map(|fixes| fixes.resolutions).unwrap_or_default();
        let may_be_empty = match &attempt.subject {
            Subject::Tasks { keys } => {
                work.status == Some(WorkStatus::Unchanged) || self.run().tasks_of(keys).all(|task| task.redo)
            }
            Subject::Cycle { .. } => false,
            _ if end.answer.is_none() => {
                return Ok(Verdict::Rejected(Rejection::new("the fixer gave no valid answer", &end.detail)));
            }
            Subject::Findings { .. } if self.run().review.mended_by_hand.is_some() => true,
            Subject::Findings { .. } => {
                resolutions.iter().all(|resolution| resolution.status != Remedy::Fixed)
            }
            _ => false,
        };
        let declared = work.removes_tests.filter(|reason| !reason.trim().is_empty());
        if let Some(rejection) = beyond_the_snapshot(self.checkout()?).await? {
            return Ok(Verdict::Rejected(rejection));
        }
        let gated = if tree == self.tree_before(attempt).await? && !may_be_empty {
            let mut output = end.detail.clone();
            for folder in self.checkout()?.generated() {
                output += &format!(
                    "\n{folder} looks like a tool's output, and the base tracks nothing there, so it is left out."
                );
            }
            Err(Rejection { output, ..Rejection::of_nothing() }.into())
        } else {
            self.gate(attempt, tree, declared, &note).await
        };
        match gated {
            Ok(acceptance) => Ok(Verdict::Accepted(Acceptance {
                note,
                resolutions,
                suits_inline: work.review == Some(ReviewPath::Inline),
                ..acceptance
            })),
            Err(Halt::Rejected(rejection)) => Ok(Verdict::Rejected(rejection)),
            Err(Halt::Failed(error)) => Err(error),
        }
    }

    async fn gate(
        &self,
        attempt: &Attempt,
        tree: &str,
        declared: Option<String>,
        note: &str,
    ) -> Result<Acceptance, Halt> {
        let (checkout, before) = (self.checkout()?, self.tree_before(attempt).await?);
        let mut survey = self.apply_rules(attempt, &before, tree, &[]).await?;
        let ticked = self.tick(attempt, note).await?;
        let tree = &if ticked.is_empty() { tree.into() } else { checkout.snapshot().await? };
        if *tree == before {
            return self.own_criteria(attempt, &attempt.head, tree).await.map(|()| Acceptance::default());
        }
        let message = self.message_for(attempt);
        let merges =
            if let Subject::Conflict { base, .. } = &attempt.subject { Some(base.as_str()) } else { None };
        let commit =
            Commit { parent: &attempt.head, merges, message: &message, limit: self.settings().check_timeout };
        let refused = |said| Rejection::new("the pre-commit hook refused the change", said);
        let candidate = checkout.commit(&self.repo, &commit).await?.map_err(refused)?;
        let committed = self.repo.tree(&candidate).await?;
        if committed == before {
            return Err(Rejection::new("the commit hooks undid the whole change", "").into());
        }
        if committed != *tree {
            survey = self.apply_rules(attempt, &before, &committed, &ticked).await?;
        }
        // A hook may leave edits that it did not stage, and the checks are to see the commit alone.
        if self.repo.may_have_hooks().await? {
            self.reset(&candidate, &committed, OnReset::Discard).await?;
        }
        self.set_up(checkout).await?.map_or(Ok(()), Err)?;
        if !survey.now_expected_to_fail.is_empty() {
            let reason = format!(
                "newly expected to fail, which is a skip: {}",
                text::list(&survey.now_expected_to_fail, 8, ", ")
            );
            if declared.is_none() {
                return Err(Rejection::new(reason, "").into());
            }
            survey.flags.push(format!("{reason}; the agent declared this"));
        }
        let (mut acceptance, results) = self.ratchet(attempt, &candidate, &survey, declared).await?;
        self.own_criteria(attempt, &candidate, &committed).await?;
        self.judge_progress(attempt, &candidate, &survey).await?;
        acceptance.flags.extend(survey.flags);
        if !acceptance.flags.is_empty() || self.settings().commit_review == CommitReview::Veto {
            self.reset(&candidate, &committed, OnReset::Discard).await?;
            let (flags, diff) = (acceptance.flags.clone(), Some(self.diff(&before, &committed).await?));
            let vetoed = self
                .veto(
                    &format!("attempt-{}-{}", attempt.n, text::short(&committed)),
                    self.task_id(&attempt.subject),
                    Context {
                        flags,
                        diff,
                        test_results: results,
                        ..self.brief_subject(&attempt.subject).await?
                    },
                )
                .await;
            self.reset(&candidate, &committed, OnReset::Backup(CHANGED_BY_READER)).await?;
            vetoed?;
        }
        Ok(Acceptance { commit: Some(candidate), ..acceptance })
    }

    /// The worktree holds `commit`, whose tree is `tree`.
    async fn own_criteria(&self, attempt: &Attempt, commit: &str, tree: &str) -> Result<(), Halt> {
        let Subject::Tasks { keys } = &attempt.subject else { return Ok(()) };
        let site = self.repo.site(&self.run().worktree).await?;
        let commands = criteria::newly_found(&self.run().criteria_of(keys), &site);
        // Recorded first, so that the next attempt gains nothing by deleting a script that fails.
        self.record_all((!commands.is_empty()).then_some(Event::CommandsFound { commands }))?;
        let run = self.run();
        for criterion in &run.criteria_of(keys) {
            for command in criterion.due() {
                criteria::screened(&run, criterion, command, Kind::Refused).map_err(anyhow::Error::from)?;
                let required = Required {
                    label: &format!("criterion {}", criterion.id),
                    command,
                    purpose: Purpose::Criterion,
                    tree,
                    commit,
                    base: &run.base.commit,
                    users_checkout: None,
                };
                // A narrower command has to pass outright, since the task may be there to mend that test.
                let terms = if run.commands.verify.as_ref() == Some(command) {
                    let baseline = self.baseline(command, &run.base.commit).await?;
                    Terms { by_exit_code: true, ..Terms::no_new_failures(self.threshold(&baseline).may_fail) }
                } else {
                    Terms::exit_zero()
                };
                if let Some(rejection) = self.require(required, terms).await? {
                    return Err(Rejection { waivable: vec![criterion.id.clone()], ..rejection }.into());
                }
            }
        }
        Ok(())
    }

    /// `topic` tells this change from any other of the run.
    pub(super) async fn veto(&self, topic: &str, task: Option<String>, context: Context) -> Result<(), Halt> {
        let question = Question { task, ..self.question(Role::TaskReview, topic, context) };
        let Findings { mut findings, .. } = self.answer(question).await?;
        findings.retain(|finding| finding.severity > Severity::Minor);
        if findings.is_empty() {
            return Ok(());
        }
        let titles: Vec<&String> = findings.iter().map(|finding| &finding.title).collect();
        let details: String =
            findings.iter().map(|finding| format!("{}\n{}\n\n", finding.title, finding.detail)).collect();
        Err(Rejection::new(
            format!("a reviewer vetoed it: {}", text::list(&titles, 5, "; ")),
            text::head(&details, 12_000),
        )
        .into())
    }
}
