//! Sends Linear what the runs without a worker owe their tickets.

use std::collections::HashMap;

use crate::config::Settings;
use crate::flow::TicketSync;
use crate::git::Repo;
use crate::model::factory::{Board, Progress, Work};
use crate::store::Store;

/// By run: its courier, and its job's work when it last owed nothing, which spares a reading of its ledger.
#[derive(Default)]
pub struct Tickets(HashMap<String, (TicketSync, Option<Work>)>);

impl Tickets {
    /// The runs that may owe something. One that is about to get a worker is left to that.
    pub fn due(&self, board: &Board) -> Vec<(String, Work)> {
        let idle = board.0.values().map(|job| &job.work);
        let idle = idle.filter(|work| !matches!(work.progress, Progress::Open | Progress::Running { .. }));
        let is_settled =
            |run: &str, work: &Work| self.0.get(run).is_some_and(|it| it.1.as_ref() == Some(work));
        let due = |work: &Work| Some((work.run.clone().filter(|run| !is_settled(run, work))?, work.clone()));
        idle.filter_map(due).collect()
    }

    pub async fn update(&mut self, repo: &Repo, settings: &Settings, due: Vec<(String, Work)>) {
        for (run, work) in due {
            let store = Store::of(repo, &run);
            let (ticket_sync, settled) = self.0.entry(run).or_default();
            *settled = ticket_sync.deliver(&store, settings).await.then_some(work);
        }
    }
}
