//! The files in a worktree's `.autopilot/`. They show the ledger, and are read back only for what a
//! person may change between starts.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use crate::model::{Base, Event, Feedback, Journal, Phase, Run, Source, Ticket, text};
use crate::process::secrets;

const STATE_VERSION: u32 = 1;

pub fn folder(worktree: &Path) -> PathBuf {
    worktree.join(".autopilot")
}

/// Brings `state.json` up to date, and the other views if asked. A person at a checkpoint may be editing one.
pub fn write(run: &Run, touches_all: bool) -> Result<()> {
    if !run.checked_out || !run.worktree.is_dir() {
        return Ok(());
    }
    let folder = folder(&run.worktree);
    // A link in the folder's place would send these files somewhere else.
    if folder.is_symlink() || folder.is_file() {
        fs::remove_file(&folder)?;
    }
    if touches_all || !folder.join(".gitignore").exists() {
        for (name, content) in contents(run)? {
            if fs::read(folder.join(name)).ok().as_deref() != Some(content.as_bytes()) {
                super::replace(&folder.join(name), content)?;
            }
        }
    }
    // Last, since the record that it names vouches for the others.
    super::replace(&folder.join("state.json"), pretty(&state(run))?)
}

/// What `plan.md` holds, unless that is the run's plan or nothing.
pub fn changed_plan(run: &Run) -> Option<String> {
    if !run.checked_out {
        return None;
    }
    let found = read_text(&folder(&run.worktree).join("plan.md"))?;
    (!found.trim().is_empty() && !is_plan_of(run, &found)).then_some(found)
}

/// Whether a text that was read from a file says what the run's plan does.
pub fn is_plan_of(run: &Run, found: &str) -> bool {
    let masked = secrets::mask(found);
    found == run.plan.text || text::decode(run.plan.text.as_bytes()).is_some_and(|own| own == masked)
}

/// Puts the files that prompts refer to into another checkout of the run.
pub fn copy_into(run: &Run, top: &Path) -> Result<()> {
    for (name, content) in contents(run)? {
        super::replace(&folder(top).join(name), content)?;
    }
    for image in run.ticket.iter().flat_map(|ticket| &ticket.images) {
        let path = |top: &Path| folder(top).join("criteria").join(image);
        fs::read(path(&run.worktree)).map_or(Ok(()), |bytes| super::replace(&path(top), bytes))?;
    }
    Ok(())
}

/// For records added outside a start, since the record `shown`. What a person has edited is left for the next start.
pub fn follow(run: &Run, shown: u64) -> Result<()> {
    let Some(state) = read_state(&run.worktree).filter(|state| state.record == Some(shown)) else {
        return Ok(());
    };
    let (folder, mut json) = (folder(&run.worktree), self::state(run));
    json["phase"] = json!(state.phase);
    super::replace(&folder.join("feedback.json"), pretty(&run.review.feedback)?)?;
    super::replace(&folder.join("state.json"), pretty(&json)?)
}

/// Whether views other than `state.json` may be out of date after this event.
pub fn touches_all(event: &Event) -> bool {
    use Event::*;
    !matches!(
        event,
        Started { .. }
            | Ended { .. }
            | Rewound { .. }
            | ActionChosen { .. }
            | Paused { .. }
            | CommentBegun { .. }
            | TicketWritten { .. }
            | StepsSet { .. }
            | Unsettled
    )
}

fn contents(run: &Run) -> Result<Vec<(&'static str, String)>> {
    let from_plan = |path: &Path| Ticket {
        identifier: run.name.clone(),
        title: run.title(),
        description: format!("From {}", path.display()),
        ..Ticket::default()
    };
    let ticket = match &run.source {
        Some(Source::Plan { key, .. }) => Some(from_plan(key)),
        _ => run.ticket.clone(),
    };
    let config = json!({
        "version": STATE_VERSION,
        "agent": run.models.agent,
        "preset": run.models.preset,
        "roles": run.models.roles,
        "commands": run.commands,
    });
    let looks: Vec<String> = run
        .looks
        .iter()
        .enumerate()
        .rev()
        .map(|(n, seen)| seen.markdown(&format!("Visual pass {}", n + 1)))
        .collect();
    let files = [
        (".gitignore", Some("*\n".into())),
        ("ticket.json", ticket.as_ref().map(pretty).transpose()?),
        ("research.md", run.research.clone()),
        ("plan.md", Some(run.plan.text.clone()).filter(|text| !text.is_empty())),
        ("progress.txt", Some(journal(&run.journal)).filter(|text| !text.is_empty())),
        ("visual-report.md", Some(looks.join("\n")).filter(|text| !text.is_empty())),
        ("test-results.md", run.verification.as_ref().map(|seen| seen.markdown("Test results"))),
        ("feedback.json", Some(pretty(&run.review.feedback)?)),
        ("run-config.json", Some(pretty(&config)?)),
    ];
    Ok(files.into_iter().filter_map(|(name, content)| Some((name, content?))).collect())
}

fn journal(journal: &Journal) -> String {
    let section = |heading: &str, lines: &[String]| {
        let items: String = lines.iter().map(|line| format!("- {line}\n")).collect();
        if items.is_empty() { items } else { format!("## {heading}\n\n{items}\n") }
    };
    section("Lessons", &journal.lessons) + &section("Journal", &journal.entries)
}

fn state(run: &Run) -> serde_json::Value {
    json!({
        "version": STATE_VERSION,
        "ticket": run.name,
        "worktree": run.worktree,
        "branch": run.branch,
        "plan_path": ".autopilot/plan.md",
        "phase": run.phase,
        "updated_at": run.updated_at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "total_cost_usd": run.spend().known_usd,
        "calls_of_unknown_cost": run.spend().unknown_calls,
        "calls_of_estimated_cost": run.spend().estimated_calls,
        "base_branch": run.base.branch,
        "base_sha": run.base.commit,
        "head_sha": run.head,
        "review_mode_used": run.review.path,
        "source": run.source,
        "first_base_sha": run.first_base,
        "finished_tasks": run.tasks.iter().filter(|task| task.accepted).map(|task| &task.key).collect::<Vec<_>>(),
        "record": run.seq,
        "is_unsettled": run.unsettled,
    })
}

fn pretty(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

/// `state.json` as found. Everything may be missing, since people and other tools write it too.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct State {
    pub version: Option<u32>,
    pub branch: Option<String>,
    pub phase: Option<String>,
    pub plan_path: Option<PathBuf>,
    pub total_cost_usd: Option<f64>,
    /// The ledger record that it shows.
    pub record: Option<u64>,
    /// The last commit that the driver accepted.
    pub head_sha: Option<String>,
    /// What differs from that commit is not a person's.
    pub is_unsettled: bool,
    /// The keys of the tasks that were accepted up to that commit.
    pub finished_tasks: Vec<String>,
}

impl State {
    pub fn phase(&self) -> Option<Phase> {
        self.phase.as_ref()?.parse().ok()
    }

    pub fn is_newer(&self) -> bool {
        self.version.is_some_and(|version| version > STATE_VERSION)
    }
}

pub fn read_text(path: &Path) -> Option<String> {
    Some(text::decode_lossy(&fs::read(path).ok()?))
}

fn read_json<T: serde::de::DeserializeOwned>(worktree: &Path, name: &str) -> Option<T> {
    serde_json::from_str(&read_text(&folder(worktree).join(name))?).ok()
}

pub fn read_state(worktree: &Path) -> Option<State> {
    read_json(worktree, "state.json")
}

/// The first record of the run named `name`, made again from its `state.json`.
pub fn read_creation(worktree: &Path, name: &str) -> Option<Event> {
    #[derive(Deserialize)]
    struct Creation {
        source: Source,
        branch: String,
        base_branch: String,
        first_base_sha: String,
    }
    let Creation { source, branch, base_branch, first_base_sha } = read_json(worktree, "state.json")?;
    let base = Base { branch: base_branch, commit: first_base_sha };
    Some(Event::Created { name: name.into(), source, worktree: worktree.into(), branch, base, found: None })
}

pub fn read_feedback(worktree: &Path) -> Option<Feedback> {
    read_json(worktree, "feedback.json")
}

/// Other tools store more fields, in shapes of their own; these four are common to all.
pub fn read_ticket(worktree: &Path) -> Option<Ticket> {
    let json: serde_json::Value = read_json(worktree, "ticket.json")?;
    let field = |name: &str| json[name].as_str().unwrap_or_default().to_owned();
    let [identifier, title, description, url] = ["identifier", "title", "description", "url"].map(field);
    let common = Ticket { identifier, title, description, url, ..Ticket::default() };
    Some(serde_json::from_value(json).unwrap_or(common))
}
