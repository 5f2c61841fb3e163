//! The rows of `list`, as data and as a table.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::counts::tasks_done;
use super::status::{self, ListedRun};
use super::{clock, table};
use crate::model::follow::PrEnd;
use crate::model::{Action, Outcome, Run, Source, Spend, Step, text};

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub project: String,
    /// The repository's folder.
    pub repository: PathBuf,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Content {
    Run(Box<RunSummary>),
    /// A run whose ledger cannot be read or, without a name, a repository that is gone.
    Unreadable {
        #[serde(rename = "ticket")]
        name: Option<String>,
        error: String,
    },
}

/// How a run stands. The fields that serialization skips are in `status`, under the keys of `status --json`.
#[derive(Clone, Debug, Serialize)]
pub struct RunSummary {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub outcome: Outcome,
    #[serde(skip)]
    pub step: Option<Step>,
    #[serde(skip)]
    pub spend: Spend,
    #[serde(skip)]
    pub pr_url: Option<String>,
    #[serde(flatten)]
    status: Value,
    pub pr_state: Option<PrState>,
    pub tasks_done: usize,
    pub tasks_total: usize,
    /// The cap at the run's latest start. Release 0.1.0 did not record it.
    pub max_cost_usd: Option<f64>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// What the run was started from.
    pub from: String,
}

/// The state of a pull request when the run last saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PrState {
    Open,
    Merged,
    Closed,
}

impl PrState {
    pub fn of(run: &Run) -> Option<Self> {
        let delivery = run.delivery.as_ref().filter(|delivery| delivery.url.is_some())?;
        Some(match run.following.end {
            Some(PrEnd::Merged { .. }) => Self::Merged,
            Some(PrEnd::Closed) => Self::Closed,
            None if delivery.action == Action::Merge => Self::Merged,
            None => Self::Open,
        })
    }
}

impl RunSummary {
    pub fn of(listed: &ListedRun) -> Self {
        let run = &listed.run;
        let from = match &run.source {
            Some(Source::Plan { key, .. }) => key.display().to_string(),
            Some(Source::Ticket(ticket)) => ticket.identifier.clone(),
            Some(Source::Goal { .. }) => "a goal".into(),
            Some(Source::Idea { .. }) => "an idea".into(),
            Some(Source::Branch(source)) => source.label().into(),
            None => String::new(),
        };
        Self {
            name: run.name.clone(),
            outcome: listed.outcome(),
            step: run.next(),
            spend: run.spend(),
            pr_url: status::pr_url(run).cloned(),
            status: status::json(run, listed.driver),
            pr_state: PrState::of(run),
            tasks_done: tasks_done(run),
            tasks_total: run.tasks.len(),
            max_cost_usd: run.max_cost_usd,
            created_at: run.created_at,
            updated_at: run.updated_at,
            from,
        }
    }
}

impl Row {
    pub fn summary(&self) -> Option<&RunSummary> {
        match &self.content {
            Content::Run(summary) => Some(summary),
            Content::Unreadable { .. } => None,
        }
    }
}

/// Returns a table for each repository, under its name and folder. The repositories keep the order of their first rows.
pub fn by_repository(rows: &[Row]) -> String {
    let mut groups: Vec<Vec<&Row>> = Vec::new();
    for row in rows {
        match groups.iter_mut().find(|group| group[0].repository == row.repository) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    let section = |group: &Vec<&Row>| {
        let heading = format!("{} in {}", group[0].project, group[0].repository.display());
        format!("{}\n{}", text::line(&heading, 2000), runs(group.iter().copied()))
    };
    groups.iter().map(section).collect::<Vec<_>>().join("\n")
}

/// Returns the table of one repository's runs, and below it a line for each that cannot be read.
pub fn runs<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut cells = Vec::new();
    let mut errors = String::new();
    let mut last_heading = "";
    for row in rows {
        match &row.content {
            Content::Run(run) => {
                if run.pr_url.is_some() {
                    last_heading = "PULL REQUEST";
                }
                cells.push(cells_of(run));
            }
            Content::Unreadable { name, error } => {
                let name = name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
                errors += &format!("{}\n", text::line(&format!("{name}{error}"), 2000));
            }
        }
    }
    if cells.is_empty() {
        return errors;
    }
    let headings = ["RUN", "OUTCOME", "NEXT", "TASKS", "COST", "UPDATED", "FROM", last_heading];
    cells.insert(0, headings.map(String::from));
    table::for_answer(cells) + &errors
}

fn cells_of(run: &RunSummary) -> [String; 8] {
    let pull_request = match (run.pr_state, &run.pr_url) {
        (Some(state), Some(url)) => format!("{state} {url}"),
        _ => String::new(),
    };
    [
        run.name.clone(),
        run.outcome.to_string(),
        run.step.map_or("-", Step::title).into(),
        format!("{}/{}", run.tasks_done, run.tasks_total),
        run.spend.short(),
        clock::local(run.updated_at),
        run.from.clone(),
        pull_request,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CommitId, Delivery};

    #[test]
    fn a_pull_request_is_open_until_the_run_has_seen_it_end() {
        for (action, url, end, expected) in [
            (Action::Preview, None, None, None),
            (Action::Merge, None, None, None),
            (Action::Pr, Some("u"), None, Some(PrState::Open)),
            (Action::Pr, Some("u"), Some(PrEnd::Closed), Some(PrState::Closed)),
            (Action::Pr, Some("u"), Some(PrEnd::Merged { commit: None }), Some(PrState::Merged)),
            (Action::Merge, Some("u"), None, Some(PrState::Merged)),
        ] {
            let url = url.map(String::from);
            let delivery = Delivery { action, commit: CommitId::default(), url, note: None };
            let mut run = Run { delivery: Some(delivery), ..Run::default() };
            run.following.end = end;
            assert_eq!(PrState::of(&run), expected, "{action}");
        }
    }
}
