//! The final gate: the commit to deliver has to pass in a fresh checkout.

use anyhow::Result;

use super::driver::{Driver, Leavings};
use crate::git::Checkout;
use crate::model::{Event, FinalPass, Kind, Problem, Purpose, Rejection, Subject, text};

impl Driver {
    /// Returns once the head has passed. A failure is run once more, and then gets one fixer attempt.
    pub(super) async fn final_gate(&self) -> Result<()> {
        loop {
            let head = self.run().head.clone();
            if self.run().final_pass.as_ref().is_some_and(|pass| pass.commit == head) {
                return Ok(());
            }
            let (tree, fresh) = (self.repo.tree(&head).await?, self.settings().fresh_checkout);
            let failure = match self.gate_once(&head, &tree).await? {
                Some(_) => self.gate_once(&head, &tree).await?,
                None => None,
            };
            let Some(failure) = failure else {
                return self.record(Event::FinalGatePassed { pass: FinalPass { commit: head, tree, fresh } });
            };
            let subject = Subject::FinalGate { failure: failure.clone() };
            if !self.run().exhausted(&subject, 1) {
                self.attempt(subject).await?;
            }
            if self.run().head == head {
                let message = format!(
                    "the final gate failed: {}\n{}",
                    failure.reason,
                    text::tail(&failure.output, 2000)
                );
                let hint = "mend it in the worktree, or run the same command again for another fixer attempt";
                return Err(Problem::new(Kind::NotDelivered, message.trim_end()).hint(hint).into());
            }
        }
    }

    async fn gate_once(&self, head: &str, tree: &str) -> Result<Option<Rejection>> {
        let Some(command) = self.run().commands.verify.clone() else { return Ok(None) };
        let checks = async |checkout: &Checkout| {
            let (check, output) = self.check(checkout, &command, tree, Purpose::FinalGate).await?;
            Ok((!check.passed()).then(|| Rejection::new(format!("`{command}` {}", check.failure()), output)))
        };
        let failure = match self.settings().fresh_checkout {
            true => self.in_fresh_checkout(head, checks).await?.unwrap_or_else(Some),
            false => checks(self.checkout()?).await?,
        };
        self.settle(Leavings::Discard).await?;
        Ok(failure)
    }
}
