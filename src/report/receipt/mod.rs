//! What the ledger proves about a tree.

use super::inert;
use crate::git::DiffStat;
use crate::model::Run;

pub struct Receipt(Run, DiffStat);

pub fn concerns(run: &Run) -> Vec<String> {
    run.commands.verify.is_none().then(|| "unverified".into()).into_iter().collect()
}

impl Receipt {
    pub fn of(run: &Run, _: &str, stat: &DiffStat) -> Self {
        Self(run.clone(), stat.clone())
    }

    pub fn headline(&self) -> String {
        inert::title(&self.0.title())
    }

    pub fn markdown(&self) -> String {
        format!("{}\n\n{}\n", inert::prose(&self.0.title(), 200), inert::block(&self.1.to_string(), 200))
    }
}
