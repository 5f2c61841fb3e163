//! The screens that show settings: the last one before a start, and the settings' own.

use std::num::NonZeroUsize;

use super::offers::{Act, Entry, command, entry, words};
use crate::agent::models;
use crate::config::Settings;
use crate::model::{Role, Run};

/// `target` names the work on a command line. A new run is an empty one.
pub fn before_start(
    target: &[String],
    run: &Run,
    settings: &Settings,
    parallel: Option<NonZeroUsize>,
) -> Vec<Entry> {
    let slots = parallel.map(|slots| vec!["--parallel".into(), slots.to_string()]).unwrap_or_default();
    let way = |word: &str| Act::Command([&[word.into()], target, &slots].concat());
    let usual = settings.parallel.0;
    vec![
        entry("Run here", "it pauses for your answers", way("--interactive")),
        entry("Run here, unattended", "it never pauses", way("--full")),
        entry("Run in the background", "unattended; it outlives this terminal", way("start")),
        entry("Show what it would do", "tasks, commands and calls; nothing is spent", way("--dry-run")),
        cap(settings, run),
        presets(settings, run),
        delivery(settings, run),
        entry("Tasks at once", parallel.map_or(usual.to_string(), |slots| slots.to_string()), Act::Parallel),
    ]
}

pub fn all(settings: &Settings) -> Vec<Entry> {
    let run = Run::default();
    let ask =
        |label, name, question, value: String| entry(label, value, Act::Ask(question, words(&["set", name])));
    let verify = settings.verify_cmd.clone().unwrap_or("detected".into());
    let agent = settings.agent_cmd.clone().unwrap_or(settings.agent.to_string());
    let role = |(label, name, role)| {
        let asks = [("Model", "MODEL", "The model's name"), ("Effort", "EFFORT", "The effort, such as high")];
        let asks = asks.map(|(label, what, question)| {
            entry(label, "", Act::Ask(question, words(&["set", &format!("{what}_{name}")])))
        });
        entry(label, model(settings, &run, role), Act::Screen(asks.into()))
    };
    let mut entries = vec![cap(settings, &run), presets(settings, &run)];
    entries.extend(
        [
            ("Planner", "PLAN", Role::Plan),
            ("Worker", "WORKER", Role::Worker),
            ("Reviewers", "REVIEW", Role::Reviewer),
        ]
        .map(role),
    );
    entries.extend([
        ask("Agent", "AGENT", "The agent, such as claude or codex", agent),
        delivery(settings, &run),
        ask("Verify command", "VERIFY_CMD", "The command that builds and tests", verify),
    ]);
    entries
}

fn cap(settings: &Settings, run: &Run) -> Entry {
    let spent =
        if run.calls.is_empty() { String::new() } else { format!(", of which {} is spent", run.spend()) };
    let act = Act::Ask("Dollars for a whole run", words(&["set", "MAX_COST_USD"]));
    entry("Cost cap", format!("${:.2}{spent}", settings.max_cost_usd.0), act)
}

fn presets(settings: &Settings, run: &Run) -> Entry {
    let roles = |settings: &Settings| {
        let [worker, reviewer] = [Role::Worker, Role::Reviewer].map(|role| model(settings, run, role));
        format!("worker {worker}, reviewer {reviewer}")
    };
    let preset = |name: &str| {
        let mut given = settings.given.clone();
        given.insert("MODELS".into(), name.into());
        let detail = Settings::parse(given).map(|settings| roles(&settings)).unwrap_or_default();
        entry(name, detail, command(&["set", "MODELS", name]))
    };
    let name =
        models::follow(settings, None, &run.models).map_or(run.models.preset.clone(), |now| now.preset);
    let screen = Act::Screen(["cheap", "balanced", "best"].map(preset).into());
    entry("Models", format!("{name}: {}", roles(settings)), screen)
}

/// A run keeps the models that it began with, until a setting says otherwise.
fn model(settings: &Settings, run: &Run, role: Role) -> String {
    let models = models::follow(settings, None, &run.models).unwrap_or_else(|| run.models.clone());
    let choice = models.roles.get(&role).cloned().unwrap_or_default();
    let effort = choice.effort.map(|effort| format!(" ({effort})")).unwrap_or_default();
    choice.model.unwrap_or("as the agent chooses".into()) + &effort
}

fn delivery(settings: &Settings, run: &Run) -> Entry {
    let ways = [
        ("pr", "open a pull request"),
        ("preview", "push the branch only"),
        ("merge", "merge into the base"),
        ("hold", "push nothing"),
    ];
    let ways =
        ways.map(|(action, detail)| entry(action, detail, command(&["set", "DEFAULT_ACTION", action])));
    let now =
        run.action.map_or(settings.default_action.to_string(), |own| format!("{own}, as named for this run"));
    entry("Delivery", now, Act::Screen(ways.into()))
}
