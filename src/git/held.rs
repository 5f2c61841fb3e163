//! Gives a ref to each object that a ledger names, so that `git gc` never removes the object.

use anyhow::Result;

use super::Repo;
use super::command::is_object_id;
use crate::model::TreeIsh;

impl Repo {
    /// Gives a commit or a tree a ref that belongs to `run`. If libgit2 cannot write the ref, the next call of
    /// [`Repo::write_pending_refs`] writes it.
    pub fn hold(&self, run: &str, object: &dyn TreeIsh) {
        let id = object.as_str();
        if !is_object_id(id) {
            return;
        }
        let name = format!("refs/autopilot-held/{run}/{id}");
        if let Some(libgit2) = &self.libgit2
            && let Ok(oid) = id.parse()
            && (libgit2.find_reference(&name).is_ok() || libgit2.reference(&name, oid, true, "").is_ok())
        {
            return;
        }
        self.pending_refs.borrow_mut().insert(name, id.into());
    }

    /// Writes the refs that [`Repo::hold`] could not write.
    pub async fn write_pending_refs(&self) -> Result<()> {
        for (name, id) in self.pending_refs.take() {
            // This fails if the object is gone already. The code that needs the object reports that better.
            self.git.try_text(&["update-ref", &name, &id]).await?;
        }
        Ok(())
    }
}
