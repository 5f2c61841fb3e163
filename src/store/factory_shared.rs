//! What the workers of one factory share: its brief, their spend and usage limits, and their last words.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Locked, replace, shared};
use crate::model::factory::JobExit;
use crate::model::{BudgetUse, Problem};
use crate::process::Identity;

/// Tells a run that it is a factory's worker. It holds a [`Membership`].
pub const VARIABLE: &str = "AUTOPILOT_FACTORY";

/// The folder of one factory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FactoryShared {
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    #[serde(rename = "crew")]
    pub shared: FactoryShared,
    pub run: String,
    /// The merges of its blockers.
    pub needs: Vec<String>,
}

/// One run's part in the factory's spend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub run: String,
    pub driver: Option<Identity>,
    #[serde(rename = "purse")]
    pub budget_use: BudgetUse,
    pub limits: Vec<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub account: u32,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Share {
    /// What a dead driver had reserved is free again. Its next start charges for the calls that were lost.
    pub fn standing(&self) -> BudgetUse {
        let is_alive = self.driver.is_some_and(|driver| driver.is_alive());
        if is_alive {
            self.budget_use
        } else {
            BudgetUse { reserved: 0.0, with_masters: 0.0, ..self.budget_use }
        }
    }
}

impl FactoryShared {
    pub fn brief(&self) -> String {
        std::fs::read_to_string(self.folder.join("brief.md")).unwrap_or_default()
    }

    pub fn set_brief(&self, brief: &str) -> Result<()> {
        if self.brief() == brief { Ok(()) } else { replace(&self.folder.join("brief.md"), brief) }
    }

    /// In a file of its own, so that workers which outlive one supervisor keep to the next one's cap.
    pub fn cap_usd(&self) -> Option<f64> {
        std::fs::read_to_string(self.folder.join("cap")).ok()?.parse().ok()
    }

    pub fn set_cap(&self, usd: Option<f64>) -> Result<()> {
        replace(&self.folder.join("cap"), usd.map(|usd| usd.to_string()).unwrap_or_default())
    }

    pub fn shares(&self) -> Result<Vec<Share>> {
        shared::read(&self.folder.join("shares.json"))
    }

    pub async fn lock_shares(&self) -> Result<Locked<Share>> {
        Locked::open(self.folder.join("shares.json")).await
    }

    /// The runs that have had a worker, as their logs show.
    pub fn runs(&self) -> Vec<String> {
        let files = std::fs::read_dir(self.folder.join("workers")).into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".log")?.to_owned())).collect()
    }

    /// All that a run's latest worker printed.
    pub fn output(&self, run: &str) -> PathBuf {
        self.folder.join(format!("workers/{run}.log"))
    }

    pub fn job_exit(&self, run: &str) -> Option<JobExit> {
        serde_json::from_slice(&std::fs::read(self.exit_path(run)).ok()?).ok()
    }

    pub fn forget_exit(&self, run: &str) {
        let _ = std::fs::remove_file(self.exit_path(run));
    }

    fn exit_path(&self, run: &str) -> PathBuf {
        self.folder.join(format!("workers/{run}.end-v1.json"))
    }
}

impl Membership {
    /// This process's own.
    pub fn own() -> Option<Self> {
        serde_json::from_str(&std::env::var(VARIABLE).ok()?).ok()
    }

    /// The first stands. Without one the supervisor starts the run again, so a failure to write loses nothing.
    pub fn leave_word(&self, problem: Option<Problem>) {
        let path = self.shared.exit_path(&self.run);
        if let (false, Ok(json)) = (path.exists(), serde_json::to_vec(&JobExit { problem })) {
            let _ = replace(&path, json);
        }
    }
}
