//! Puts together the present state of a pull request.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::checks::read_checks;
use super::json::string;
use super::{GitHub, NAME};
use crate::model::CommitId;
use crate::model::follow::{Obstacle, PrEnd, PrSnapshot};

const FIELDS: &str =
    "state,isDraft,mergeable,mergeStateStatus,reviewDecision,mergeCommit,headRefOid,comments,reviews";

impl GitHub {
    /// Reads the present state of a pull request.
    pub async fn snapshot(
        &self,
        number: u64,
        handled: &BTreeSet<String>,
        bots: &[String],
    ) -> Result<PrSnapshot> {
        let view = self.view(number, &format!("{FIELDS},statusCheckRollup")).await?;
        let mut snapshot = read_snapshot(&view).context("cannot read gh's answer about the pull request")?;
        if snapshot.end.is_some() {
            return Ok(snapshot);
        }
        // Write access may be taken away, so those who had it are looked up again for each snapshot.
        self.writers.borrow_mut().retain(|_, has_access| *has_access != Some(true));
        self.add_remarks(&mut snapshot, number, &view, handled, bots).await?;
        snapshot.checks = read_checks(&view["statusCheckRollup"]);
        snapshot.obstacles.extend(read_obstacle(&view));
        Ok(snapshot)
    }
}

/// Reads the facts that need no further request.
fn read_snapshot(view: &Value) -> Option<PrSnapshot> {
    let end = match view["state"].as_str()? {
        "MERGED" => Some(PrEnd::Merged { commit: CommitId::deserialize(&view["mergeCommit"]["oid"]).ok() }),
        "CLOSED" => Some(PrEnd::Closed),
        _ => None,
    };
    let status = string(&view["mergeStateStatus"]);
    Some(PrSnapshot {
        forge: NAME,
        end,
        head: CommitId::deserialize(&view["headRefOid"]).ok()?,
        conflicts: status == "DIRTY" || view["mergeable"] == "CONFLICTING",
        is_behind: status == "BEHIND",
        ..PrSnapshot::default()
    })
}

fn read_obstacle(view: &Value) -> Option<Obstacle> {
    if view["isDraft"] == true {
        return Some(Obstacle::Draft);
    }
    if view["reviewDecision"] == "CHANGES_REQUESTED" {
        return Some(Obstacle::ChangesRequested { by: Vec::new() });
    }
    match string(&view["mergeStateStatus"]) {
        "BLOCKED" => Some(Obstacle::OtherRule),
        "BEHIND" | "UNKNOWN" => Some(Obstacle::NotCleared),
        _ => None,
    }
}
