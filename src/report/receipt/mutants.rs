//! Gathers the mutants for a receipt. The branch may have moved since they were tried, so each is looked for in the
//! receipt's tree, and one whose line is gone is left out.

use anyhow::Result;

use super::data::{MutantsRow, Survivor};
use crate::gate;
use crate::gate::change::Change;
use crate::gate::mutants::line_after;
use crate::git::Repo;
use crate::model::Run;
use crate::model::mutants::{Fate, TriedMutant};

impl MutantsRow {
    pub(super) async fn read(repo: &Repo, run: &Run) -> Result<Option<Self>> {
        let mut row = Self::default();
        for trial in run.mutants.trials.iter().filter(|trial| !trial.mutants.is_empty()) {
            let mut mutants: Vec<Option<TriedMutant>> = trial.mutants.iter().cloned().map(Some).collect();
            if trial.commit != run.head {
                gate::each_change(repo, &trial.commit, &run.head, |change| {
                    for (now, then) in mutants.iter_mut().zip(&trial.mutants) {
                        if change.old.as_ref().is_some_and(|old| old.path == then.file) {
                            *now = moved(then, change);
                        }
                    }
                })
                .await?;
                if mutants.iter().any(Option::is_some) && !row.tried_earlier.contains(&trial.commit) {
                    row.tried_earlier.push(trial.commit.clone());
                }
            }
            for TriedMutant { file, line, before, after, fate, .. } in mutants.into_iter().flatten() {
                row.tried += 1;
                match fate {
                    Fate::Survived => row.survivors.push(Survivor { file, line, before, after }),
                    _ => row.caught += 1,
                }
            }
        }
        row.survivors.sort_by_key(|survivor| (survivor.file.clone(), survivor.line));
        Ok(if row.tried > 0 { Some(row) } else { None })
    }
}

/// Returns the mutant at its place after `change` to its file, unless its line was changed or removed.
fn moved(mutant: &TriedMutant, change: &Change) -> Option<TriedMutant> {
    let line = line_after(change.old_text(), change.new_text(), mutant.line)?;
    Some(TriedMutant { file: change.path().into(), line, ..mutant.clone() })
}
