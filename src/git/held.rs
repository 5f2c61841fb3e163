//! Refs for the objects that a ledger names, so that `git gc` never removes one.

use anyhow::Result;

use super::Repo;
use super::recent::is_id;

impl Repo {
    /// Keeps a commit or a tree for the run. Where libgit2 cannot write the ref, it waits for [`Repo::hold_waiting`].
    pub fn hold(&self, run: &str, id: &str) {
        if !is_id(id) {
            return;
        }
        let name = format!("refs/autopilot-held/{run}/{id}");
        let is_held = self.library.as_ref().zip(id.parse().ok()).is_some_and(|(library, id)| {
            library.find_reference(&name).is_ok() || library.reference(&name, id, true, "").is_ok()
        });
        if !is_held {
            self.to_hold.borrow_mut().insert(name, id.into());
        }
    }

    pub async fn hold_waiting(&self) -> Result<()> {
        for (name, id) in self.to_hold.take() {
            // An object that is gone already is missed where it is needed, which gives the better message.
            self.git.ask(&["update-ref", &name, &id]).await?;
        }
        Ok(())
    }
}
