//! The entries of the two screens that show settings: the screen before a start, and the list of settings.

use std::num::NonZeroUsize;

use super::entry::{Effect, Entry, command, words};
use crate::agent::models;
use crate::config::Settings;
use crate::model::{Models, Role, Run};

/// Returns the ways to start, and the settings that matter most for a start. `work` is the arguments that
/// name the work. For new work, `run` is an empty run.
pub fn before_start(
    work: &[String],
    run: &Run,
    settings: &Settings,
    parallel: Option<NonZeroUsize>,
) -> Vec<Entry> {
    let start_with = |first_word: &str| {
        let mut line = vec![first_word.to_owned()];
        line.extend_from_slice(work);
        if let Some(count) = parallel {
            line.extend(["--parallel".into(), count.to_string()]);
        }
        Effect::Command(line)
    };
    let tasks_at_once = match parallel {
        Some(count) => count.to_string(),
        None => settings.parallel.0.to_string(),
    };
    vec![
        Entry::new("Run here", "it pauses for your approval", start_with("--interactive")),
        Entry::new("Run here, unattended", "it never pauses", start_with("--full")),
        Entry::new(
            "Run in the background",
            "it never pauses, and outlives this terminal",
            start_with("start"),
        ),
        Entry::new(
            "Show what it would do",
            "tasks, commands and calls; nothing is spent",
            start_with("--dry-run"),
        ),
        cost_cap(settings, run),
        model_presets(settings, run),
        delivery(settings, run),
        Entry::new("Tasks at once", tasks_at_once, Effect::AskParallel),
    ]
}

pub fn all(settings: &Settings) -> Vec<Entry> {
    let new_run = Run::default();
    let agent = settings.agent_cmd.clone().unwrap_or(settings.agent.to_string());
    let verify = settings.verify_cmd.clone().unwrap_or("detected".into());
    vec![
        cost_cap(settings, &new_run),
        model_presets(settings, &new_run),
        role_entry("Planner", "PLAN", model(settings, &new_run, Role::Plan)),
        role_entry("Worker", "WORKER", model(settings, &new_run, Role::Worker)),
        role_entry("Reviewers", "REVIEW", model(settings, &new_run, Role::Reviewer)),
        Entry::new("Agent", agent, ask_to_set("AGENT", "The agent, such as claude or codex")),
        delivery(settings, &new_run),
        Entry::new("Verify command", verify, ask_to_set("VERIFY_CMD", "The command that builds and tests")),
    ]
}

fn ask_to_set(setting: &str, question: &'static str) -> Effect {
    Effect::Ask(question, words(&["set", setting]))
}

/// Returns the entry for a role's model and effort. `suffix` is the role's part of the settings' names.
fn role_entry(label: &str, suffix: &str, current: String) -> Entry {
    let choices = vec![
        Entry::new("Model", "", ask_to_set(&format!("MODEL_{suffix}"), "The model's name")),
        Entry::new("Effort", "", ask_to_set(&format!("EFFORT_{suffix}"), "The effort, such as high")),
    ];
    Entry::new(label, current, Effect::Screen(choices))
}

fn cost_cap(settings: &Settings, run: &Run) -> Entry {
    let mut detail = format!("${:.2}", settings.max_cost_usd.0);
    if !run.calls.is_empty() {
        detail += &format!(", of which {} is spent", run.spend());
    }
    Entry::new("Cost cap", detail, ask_to_set("MAX_COST_USD", "Dollars for a whole run"))
}

fn model_presets(settings: &Settings, run: &Run) -> Entry {
    let mut choices = Vec::new();
    for preset in ["cheap", "balanced", "best"] {
        let mut given = settings.given.clone();
        given.insert("MODELS".into(), preset.into());
        let detail = Settings::parse(given).map(|changed| main_models(&changed, run)).unwrap_or_default();
        choices.push(Entry::new(preset, detail, command(&["set", "MODELS", preset])));
    }
    let preset = next_models(settings, run).preset;
    Entry::new("Models", format!("{preset}: {}", main_models(settings, run)), Effect::Screen(choices))
}

fn main_models(settings: &Settings, run: &Run) -> String {
    format!(
        "worker {}, reviewer {}",
        model(settings, run, Role::Worker),
        model(settings, run, Role::Reviewer)
    )
}

/// Returns the models of the run's next start. A run keeps its models until a setting changes them.
fn next_models(settings: &Settings, run: &Run) -> Models {
    models::follow(settings, None, &run.models).unwrap_or_else(|| run.models.clone())
}

fn model(settings: &Settings, run: &Run, role: Role) -> String {
    let choice = next_models(settings, run).roles.get(&role).cloned().unwrap_or_default();
    let name = choice.model.unwrap_or("as the agent chooses".into());
    match choice.effort {
        Some(effort) => format!("{name} ({effort})"),
        None => name,
    }
}

fn delivery(settings: &Settings, run: &Run) -> Entry {
    let actions = [
        ("pr", "open a pull request"),
        ("preview", "push the branch only"),
        ("merge", "merge into the base"),
        ("hold", "push nothing"),
    ];
    let choices = actions
        .map(|(action, detail)| Entry::new(action, detail, command(&["set", "DEFAULT_ACTION", action])));
    let current = match run.action {
        Some(action) => format!("{action}, which was chosen for this run"),
        None => settings.default_action.to_string(),
    };
    Entry::new("Delivery", current, Effect::Screen(choices.into()))
}
