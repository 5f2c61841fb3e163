//! What the finished work has to pass. The final gate and `audit --rerun` both hold this one trial.

use anyhow::Result;

use super::check::Ran;
use super::ratchet::{Bar, Measure};
use crate::git::{Checkout, Repo};
use crate::model::{Rejection, ended, text};

pub struct Trial {
    pub verify: Option<String>,
    pub bar: Bar,
    pub others: Vec<Demand>,
}

/// A command that has to exit 0.
#[derive(Clone, Debug)]
pub struct Demand {
    /// What it stands for.
    pub label: String,
    pub command: String,
    /// It may fail if only tolerated tests do, as when a plan names the suite in its own words.
    pub tolerant: bool,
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
        let all =
            verify.chain(self.others.iter().map(|demand| (demand.label.as_str(), demand.command.as_str())));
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
        for (_, command) in self.commands() {
            let Ran { measure, output, .. } = run(command).await?;
            let only_tolerated = || {
                Bar { floor: 0, ..self.bar.clone() }
                    .judge(&measure)
                    .is_ok_and(|tolerated| !tolerated.is_empty())
            };
            let mut demands =
                self.others.iter().filter(|demand| demand.command == command && measure.exit != Some(0));
            let unmet = demands.find(|demand| !(demand.tolerant && only_tolerated()));
            let mut verdict =
                unmet.map_or(Ok(()), |demand| Err(failed(&demand.label, command, measure.exit)));
            if self.verify.as_deref() == Some(command) {
                verdict = self.bar.judge(&measure).map(|tolerated| held.tolerated = tolerated).and(verdict);
                held.measure = measure;
            }
            if let Err(reason) = verdict {
                return Ok(Held { failure: Some(Rejection::new(reason, output)), ..held });
            }
        }
        let tracked = checkout.changed_since(repo, tree).await?;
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
