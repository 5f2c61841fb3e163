//! A bare `autopilot` on a terminal, and the loops in the home folder.

use crate::harness::*;

/// The end of every list.
const DRAWN: &str = "q quit";

/// Chooses each entry in turn by its number, and gives the last list as it was drawn.
macro_rules! choose {
    ($terminal:expr, $($label:expr),+) => {{
        let mut list = String::new();
        for label in [$($label),+] {
            list = $terminal.shows(DRAWN);
            let entry = regex::Regex::new(&format!(r"(\d+) {}", regex::escape(label))).unwrap();
            let number = &entry.captures(&list).unwrap_or_else(|| panic!("no {label} in:\n{list}"))[1];
            $terminal.types(number).shows(&format!(": {label}"));
        }
        list
    }};
}

fn with_plan() -> World {
    let w = World::new();
    w.sh("mkdir plans && mv work.md plans");
    w
}

#[test]
fn a_question_and_a_checkpoint_are_answered() {
    let w = World::new();
    w.script("worker", &[r#"answer '{"status":"blocked","note":"Which unit?"}'"#, "feature"]);
    w.full().exits(3);
    let mut terminal = w.terminal("");
    has(&choose!(terminal, "Answer work"), "Which unit?");
    terminal.answer("goes back", "Kelvin");
    terminal.wait().exits(0);
    w.run("start --interactive work.md").exits(0);
    wait_for("the checkpoint", || w.status()["checkpoint"].as_str().map(String::from));
    let mut terminal = w.terminal("");
    choose!(terminal, "Answer work", "Hold it");
    terminal.wait().exits(0).says("$ autopilot approve hold --name work");
    has(&w.calls("worker")[1].prompt, "Kelvin");
}

#[test]
fn a_plan_is_found_and_started_with_another_cap_and_other_models() {
    let w = with_plan();
    let mut terminal = w.terminal("");
    has(&choose!(terminal, "Start plans/work.md"), "1 open task");
    has(&choose!(terminal, "Cost cap"), "$50.00");
    terminal.answer("goes back", "plenty").shows("cannot be");
    choose!(terminal, "Cost cap");
    terminal.answer("goes back", "7");
    let list = choose!(terminal, "Models", "cheap", "Show what it would do", "Run here, unattended");
    ["$7.00", "cheap: worker"].iter().for_each(|words| has(&list, words));
    w.delivered(terminal.wait(), &["feat_1.sh"]).says("$ autopilot --full plans/work.md");

    let mut terminal = w.terminal("");
    lacks(&choose!(terminal, "Results and history"), "plans/work.md");
    choose!(terminal, "work", "Handover");
    terminal.wait().exits(0).says("$ autopilot handover --name work");
}

#[test]
fn a_run_is_resumed_to_its_checkpoint_and_later_delivered() {
    let w = with_plan();
    w.run("--full plans/work.md --until 04-implement").exits(0);
    let mut terminal = w.terminal("");
    has(&choose!(terminal, "Resume work", "Run here"), "$0.25 is spent");
    w.withheld(terminal.answer("or hold?", "hold").wait(), 0);
    let mut terminal = w.terminal("");
    choose!(terminal, "Deliver work", "Open a pull request");
    w.delivered(terminal.wait(), &["feat_1.sh"]);
}

#[test]
fn a_run_is_started_in_the_background_and_watched() {
    let w = World::new();
    w.script("worker", &["await go; feature"]);
    let mut terminal = w.terminal("");
    choose!(terminal, "Start a ticket or a file");
    terminal.answer("goes back", "work.md");
    choose!(terminal, "Run in the background");
    terminal.wait().exits(0).says("$ autopilot start work.md");
    let mut terminal = w.terminal("");
    choose!(terminal, "Watch work");
    w.write("../go", "");
    w.delivered(terminal.wait(), &["feat_1.sh"]);
}

#[test]
fn leaving_runs_nothing_not_even_the_settings_file() {
    let w = with_plan();
    w.write(".autopilotrc", "touch $WORLD/evaluated\n");
    for (key, code) in [(Some('['), 0), (Some('d'), 0), (Some('c'), 130), (None, 0)] {
        let mut terminal = w.terminal("");
        terminal.shows(DRAWN);
        match key {
            Some(key) => terminal.control(key),
            None => terminal.types("q"),
        };
        terminal.wait().exits(code).never_says("error");
    }
    assert!(!w.saw("evaluated") && w.roles().is_empty());
}

#[test]
fn outside_a_repository_it_offers_what_works_there() {
    let w = with_plan();
    w.sh("rm -rf .git");
    let mut terminal = w.terminal("");
    let list = terminal.shows(DRAWN);
    has(&list, "Plan a new project");
    lacks(&list, "Start");
    terminal.control('d').wait().exits(0);
}

#[test]
fn a_loop_in_the_home_folder_is_one_run_by_its_name_and_by_its_path() {
    let w = World::new();
    w.sh("mv work.md ~/tests.loop.md && cp ~/tests.loop.md ~/notes.txt.loop.md");
    let name = |word: &str| w.run(&format!("--dry-run --json {word}")).exits(0).json()["name"].clone();
    // A folder of that name does not hide the loop, and a file does.
    assert_eq!(
        [name("tests"), name("../home/tests.loop.md"), name("notes.txt")],
        ["tests", "tests", "notes"]
    );
    let mut terminal = w.terminal("");
    choose!(terminal, "Start ~/tests.loop.md", "Run here, unattended");
    w.delivered(terminal.wait(), &["feat_1.sh"]);
    w.run("--full tests").exits(0);
    assert_eq!(w.calls("worker").len(), 1);
}
