//! Which entries the menu offers: a pure function of what exists.

use super::facts::Facts;
use super::plans::Found;
use crate::model::{Action, Outcome, Run, Step, text};

/// The first screen has this many runs and plans. The rest are one screen further.
const RUNS_ON_TOP: usize = 3;
const PLANS_ON_TOP: usize = 5;

/// Label and detail may hold outside text; the picker makes them safe.
pub struct Entry {
    pub label: String,
    pub detail: String,
    pub act: Act,
}

pub enum Act {
    /// The words after `autopilot`.
    Command(Vec<String>),
    /// A question, and the words that its answer completes.
    Ask(&'static str, Vec<String>),
    Screen(Vec<Entry>),
    /// The words that name the work, and its run so far. Cap, models and mode are confirmed first.
    Start(Vec<String>, Box<Run>),
    StartTyped,
    Settings,
    Parallel,
}

impl Entry {
    pub fn sets(&self) -> bool {
        matches!(&self.act, Act::Command(words) | Act::Ask(_, words) if words[0] == "set")
    }
}

pub fn entry(label: impl Into<String>, detail: impl Into<String>, act: Act) -> Entry {
    Entry { label: label.into(), detail: detail.into(), act }
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

pub fn command(line: &[&str]) -> Act {
    Act::Command(words(line))
}

pub fn top(facts: &Facts) -> Vec<Entry> {
    let idea = || Act::Ask("Your idea, or a file that describes it", words(&["plan"]));
    let demo = entry("Watch a demo", "a scripted run; it needs no account", command(&["demo"]));
    let doctor = entry("Check the set-up", "git, agents, logins and settings", command(&["doctor"]));
    if !facts.in_repository {
        return vec![demo, entry("Plan a new project", "in this folder, from an idea", idea()), doctor];
    }
    let pending = facts.runs.iter().map(|(run, driven)| next_moves(run, *driven));
    let mut entries: Vec<Entry> =
        pending.filter(|moves| !moves.is_empty()).take(RUNS_ON_TOP).flatten().collect();
    let (first, rest) = facts.plans.split_at(facts.plans.len().min(PLANS_ON_TOP));
    entries.extend(first.iter().map(start));
    if !rest.is_empty() {
        let screen = Act::Screen(rest.iter().map(start).collect());
        entries.push(entry("Older plans", format!("{} more", rest.len()), screen));
    }
    entries.push(entry("Plan from an idea", "an agent drafts the tasks, for you to accept", idea()));
    entries.push(entry("Start a ticket or a file", "type its id, URL or path", Act::StartTyped));
    entries.push(entry("Settings", "cost cap, models, agent, delivery", Act::Settings));
    entries.push(match facts.runs.len() {
        0 => demo,
        n => entry("Results and history", text::count(n, "run"), Act::Screen(history(&facts.runs))),
    });
    entries.push(doctor);
    entries
}

fn start(plan: &Found) -> Entry {
    let title = plan.title.as_ref().map(|title| format!(" · {title}")).unwrap_or_default();
    let act = Act::Start(vec![plan.word.clone()], Box::default());
    entry(format!("Start {}", plan.shown), text::count(plan.open, "open task") + &title, act)
}

/// What takes a run further. A delivered one has nothing.
fn next_moves(run: &Run, driven: bool) -> Vec<Entry> {
    let name = run.name.as_str();
    let named = |line: &[&str]| words(&[line, &["--name", name]].concat());
    let offer = |verb: &str, detail: &str, act| entry(format!("{verb} {name}"), detail, act);
    let standing = standing(run, driven);
    match (run.outcome(driven), run.next()) {
        _ if driven => vec![
            offer("Watch", &standing, Act::Command(named(&["logs", "-f"]))),
            offer("Stop", "after its present attempt", Act::Command(named(&["stop"]))),
        ],
        (_, Some(Step::PlanCheckpoint)) => {
            let draft = format!("{} · {}", text::count(run.tasks.len(), "task"), run.title());
            let change = Act::Ask(
                "What should change",
                named(&["plan"]).into_iter().chain(["--change".into()]).collect(),
            );
            vec![
                offer("Read the draft of", &draft, Act::Command(named(&["status"]))),
                offer(
                    "Accept the draft of",
                    "it can then be started",
                    Act::Command(named(&["plan", "accept"])),
                ),
                offer("Change the draft of", "say what, and it is drafted again", change),
            ]
        }
        (Outcome::Delivered, _) => Vec::new(),
        (Outcome::Held, _) if run.head == run.base.commit => Vec::new(),
        (Outcome::Held, _) => {
            let has_remote = run.nearest_action() != Action::Merge;
            let ways = [
                ("Open a pull request", "pr"),
                ("Push the branch only", "preview"),
                ("Merge it into the base", "merge"),
            ];
            let ways = ways.into_iter().filter(|(_, action)| has_remote || *action == "merge");
            let ways =
                ways.map(|(label, action)| entry(label, "", Act::Command(named(&["--action", action]))));
            vec![offer("Deliver", &standing, Act::Screen(ways.collect()))]
        }
        _ => {
            let verb = if run.attempts.is_empty() && run.next() == Some(Step::Implement) {
                "Start"
            } else {
                "Resume"
            };
            vec![offer(verb, &standing, Act::Start(named(&[]), Box::new(run.clone())))]
        }
    }
}

fn standing(run: &Run, driven: bool) -> String {
    let outcome = match run.outcome(driven) {
        Outcome::Budget => "at a limit".into(),
        outcome => outcome.to_string(),
    };
    let done = run.tasks.iter().filter(|task| task.is_done()).count();
    format!("{outcome} · {done}/{} done · {} · {}", run.tasks.len(), run.spend().short(), run.title())
}

fn history(runs: &[(Run, bool)]) -> Vec<Entry> {
    let of_run = |(run, driven): &(Run, bool)| {
        let view = |label, detail, verb| entry(label, detail, command(&[verb, "--name", &run.name]));
        let views = [
            view("Handover", "the receipt, or why it was not delivered", "handover"),
            view("Status", "its tasks, outcome and cost", "status"),
            view("Log", "its progress, as it was shown", "logs"),
        ];
        let entries = views.into_iter().chain(next_moves(run, *driven));
        entry(&run.name, standing(run, *driven), Act::Screen(entries.collect()))
    };
    let totals = entry("Costs and outcomes", "of your runs in every project", command(&["stats"]));
    runs.iter().map(of_run).chain([totals]).collect()
}

/// The command line with a typed answer at its end, which is never taken for a flag.
pub fn completed(words: &[String], typed: &str) -> Vec<String> {
    let mut line = words.to_vec();
    match line.last_mut() {
        Some(flag) if typed.starts_with('-') && flag.starts_with("--") => *flag = format!("{flag}={typed}"),
        _ if typed.starts_with('-') => line.extend(["--".into(), typed.into()]),
        _ => line.push(typed.into()),
    }
    line
}

/// Whether the menu comes back after this command. It does after those that only prepare a decision.
pub fn leads_back(words: &[String]) -> bool {
    words.first().is_some_and(|first| ["set", "status", "--dry-run"].contains(&first.as_str()))
}
