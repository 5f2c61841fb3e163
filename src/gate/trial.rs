//! What the finished work has to pass. The final gate and `audit --rerun` both hold this one trial.

use anyhow::Result;

use super::check::Ran;
use super::ratchet::{Bar, Measure};
use crate::git::{Checkout, Repo};
use crate::model::{Rejection, ended, text};

pub struct Trial {
    pub verify: Option<String>,
    pub bar: Bar,
    /// Commands that have to exit 0, each with what it stands for.
    pub others: Vec<(String, String)>,
}

#[derive(Debug, Default)]
pub struct Held {
    pub failure: Option<Rejection>,
    pub measure: Measure,
    pub tolerated: Vec<String>,
}

impl Trial {
    /// Every command once, in the order in which they run.
    pub fn commands(&self) -> Vec<(&str, &str)> {
        let verify = self.verify.iter().map(|command| ("the verify command", command.as_str()));
        let mut seen = std::collections::HashSet::new();
        let all = verify.chain(self.others.iter().map(|(label, command)| (label.as_str(), command.as_str())));
        all.filter(|(_, command)| seen.insert(*command)).collect()
    }

    /// `checkout` holds `tree`. The trial stops at its first failure.
    pub async fn hold(
        &self,
        repo: &Repo,
        checkout: &Checkout,
        tree: &str,
        mut run: impl AsyncFnMut(&str) -> Result<Ran>,
    ) -> Result<Held> {
        let mut held = Held::default();
        for (label, command) in self.commands() {
            let Ran { measure, output, .. } = run(command).await?;
            let verdict = if self.verify.as_deref() == Some(command) {
                let verdict = self.bar.judge(&measure).map(|tolerated| held.tolerated = tolerated);
                held.measure = measure;
                verdict
            } else if measure.exit == Some(0) {
                Ok(())
            } else {
                Err(failed(label, command, measure.exit))
            };
            if let Err(reason) = verdict {
                return Ok(Held { failure: Some(Rejection::new(reason, output)), ..held });
            }
        }
        let changed = repo.changes(tree, &checkout.snapshot().await?).await?;
        let tracked: Vec<String> = changed.into_iter().filter_map(|entry| Some(entry.old?.path)).collect();
        if !tracked.is_empty() {
            let reason = format!(
                "the checks changed tracked files, so what passed is not what is committed: {}",
                text::list(&tracked, 8, ", ")
            );
            held.failure = Some(Rejection::new(reason, ""));
        }
        Ok(held)
    }
}

pub fn failed(label: &str, command: &str, exit: Option<i32>) -> String {
    format!("{label}, `{}`, {}", text::line(command, 200), ended(exit))
}
