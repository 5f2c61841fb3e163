//! What an earlier release stored still opens. The samples in `tests/formats/` are never regenerated.

mod ledgers;
mod state;

use std::fs;
use std::path::{Path, PathBuf};

use autopilot::gate::ratchet::TestRun;
use autopilot::model::factory::JobExit;
use autopilot::model::{Feedback, Ticket};
use autopilot::process::Identity;
use autopilot::report::metrics::Line;
use autopilot::report::receipt::Receipt;
use autopilot::store::factory::Database;
use autopilot::store::factory_shared::{FactoryShared, Share};
use autopilot::store::{Store, ports, services, usage, views};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::harness::*;

const FACTORY: &str = "store/factories/plans-plans-356798d1";
/// The same folder, as seen from the store.
const FACTORY_IN_STORE: &str = "factories/plans-plans-356798d1";
const BASE: &str = "e6667ba8944d7efcbe908a7b0cf9b4f4dadd0a27";
const HEAD: &str = "0d535c716732eb26348cbdda7ade3631b345b5c1";

fn path(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1").join(name)
}

/// Returns every JSON value in a sample, which has either one value or one on each line.
fn values(name: impl AsRef<Path>) -> Vec<Value> {
    let bytes = fs::read(path(name)).unwrap();
    serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
}

fn value(name: &str) -> Value {
    values(name).remove(0)
}

/// Parses `stored`, and checks that writing it back loses nothing. Parsing alone would not notice a renamed
/// field.
#[track_caller]
fn read_without_loss<T: Serialize + DeserializeOwned>(stored: &Value) -> T {
    let read: T = serde_json::from_value(stored.clone()).unwrap();
    let kept = serde_json::to_value(&read).unwrap();
    assert!(is_within(stored, &kept), "stored: {stored}\n  kept: {kept}");
    read
}

/// Whether `new` has everything that `old` has. `new` may have further keys.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| is_within(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        (Value::Number(old), Value::Number(new)) => old.as_f64() == new.as_f64(),
        _ => old == new,
    }
}

/// A world with the samples' commits, and copies of their stores, since opening one may write to it.
fn world() -> World {
    let w = World::new();
    w.env("V1", path("").display());
    w.sh(r#"git fetch -q --update-head-ok "$V1/app.bundle" '+refs/*:refs/*' && git reset -q --hard &&
        mkdir -p plans ~/.local/state && cp -R "$V1/store" .git/autopilot &&
        cp -R "$V1/state" ~/.local/state/autopilot"#);
    w
}

fn answer(w: &World, command: &str) -> Value {
    w.run(&format!("{command} --json")).exits(0).json()
}

/// Asserts that `answer` has everything that `wanted` has.
#[track_caller]
fn shows(answer: &Value, wanted: Value) {
    assert!(is_within(&wanted, answer), "wanted: {wanted}\n   got: {answer}");
}

#[test]
fn a_lost_field_is_noticed_and_an_added_one_is_not() {
    let stored = json!({"a": [{"b": 1}]});
    assert!(is_within(&stored, &json!({"a": [{"b": 1, "c": 2}], "d": 3})));
    for kept in [json!({"a": [{"c": 1}]}), json!({"a": [{"b": 0}]}), json!({"a": []})] {
        assert!(!is_within(&stored, &kept), "{kept}");
    }
}

#[test]
fn ledgers_add_up_to_the_same_runs() {
    let w = world();
    let status = |run: &str| answer(&w, &format!("status --name {run}"));
    shows(
        &status("issue-7"),
        json!({
            "outcome": "delivered", "pr_url": "https://github.example/acme/app/pull/1", "total_cost_usd": 3.0,
            "tasks": [{"status": "done", "attempts": 2}, {"status": "done", "attempts": 1}],
        }),
    );
    shows(
        &status("smaller"),
        json!({"outcome": "held", "verdict": "converged", "history": [100, 80, 90, 40]}),
    );
    shows(
        &status("b"),
        json!({"outcome": "blocked", "next": "04-implement", "tasks": [{"question": "Which currency?"}]}),
    );
    let computed = answer(&w, "handover --name issue-7");
    let pushed = value("receipt.json");
    for key in ["tree", "gate", "tests", "tasks", "criteria", "findings", "verification", "cost_usd"] {
        shows(&computed[key], pushed[key].clone());
    }
}

#[test]
fn results_reports_and_the_log_are_read() {
    let measures: Vec<TestRun> = (1..=11)
        .map(|n| read_without_loss(&value(&format!("store/runs/issue-7/results/v1-{n}.json"))))
        .collect();
    assert_eq!(json!(measures[1].results.tests), json!({"feat_1": "passed", "sums_two_numbers": "failed"}));
    let w = world();
    assert!(Store { folder: w.repo.join(".git/autopilot/runs/issue-7") }.results(2).exists());
    let reports = answer(&w, "report --all --name issue-7");
    shows(&reports, values("store/runs/issue-7/reports.jsonl").into());
    assert_eq!(reports[2]["note"], "The research is enough.");
    w.run("logs --name issue-7").exits(0).says("rejected: sums_two_numbers fails");
}

#[test]
fn a_receipt_is_found_and_its_checks_are_repeated() {
    let stored = value("receipt.json");
    assert_eq!(read_without_loss::<Receipt>(&stored).commit.as_str(), HEAD);
    let audit = world().run("audit feature/issue-7 --rerun --json").exits(0);
    shows(&audit.says("bash test.sh exited 0: 3 passed").says("test -e feat_2.sh exited 0").json(), stored);
}

#[test]
fn the_views_that_a_person_may_edit_are_read() {
    let w = World::new();
    w.env("V1", path("").display()).sh(r#"cp -R "$V1/worktree" .autopilot"#);
    let state = views::read_state(&w.repo).unwrap();
    assert_eq!((state.record, state.is_newer()), (Some(106), false));
    assert_eq!(state.phase().unwrap().to_string(), "merged");
    let feedback: Feedback = read_without_loss(&value("worktree/feedback.json"));
    assert_eq!((feedback.cycles.len(), &*feedback.items[0].title), (2, "Overflow is not handled"));
    assert_eq!(views::read_feedback(&w.repo), Some(feedback));
    let ticket: Ticket = read_without_loss(&value("worktree/ticket.json"));
    assert_eq!((&*ticket.title, &*ticket.comments[0].body), ("Add two features", "Keep them small."));
    assert_eq!(views::read_ticket(&w.repo), Some(ticket));
}

#[test]
fn the_views_that_scripts_read_keep_their_keys() {
    let w = World::new();
    let mut run = Store { folder: path("store/runs/issue-7") }.read().unwrap().unwrap();
    fs::create_dir_all(&w.wt).unwrap();
    run.worktree = w.wt.clone();
    views::write(&run, true).unwrap();
    let mut state = value("worktree/state.json");
    state["worktree"] = json!(w.wt);
    shows(&w.view("state.json"), state);
    for name in ["feedback.json", "ticket.json", "run-config.json"] {
        shows(&w.view(name), value(&format!("worktree/{name}")));
    }
    for name in ["plan.md", "research.md"] {
        assert_eq!(w.read(w.wt.join(".autopilot").join(name)), w.read(path("worktree").join(name)));
    }
}

#[test]
fn a_factory_shows_its_jobs() {
    let w = world();
    fs::copy(path("../v2/factory.db"), Database::path(&w.repo.join(".git/autopilot").join(FACTORY_IN_STORE)))
        .unwrap();
    let jobs = json!([
        {"ticket": "01-index", "title": "Index the products", "state": "done", "run": "01-index"},
        {"ticket": "02-search", "title": "Search page", "state": "done", "blocked_by": ["01-index"], "waits_for": []},
        {"ticket": "03-pay", "title": "Take payments by card and by invoice", "state": "failed", "cost_usd": 0.0},
        {"ticket": "04-refunds", "title": "Refunds", "state": "waiting", "blocked_by": ["03-pay"], "waits_for": ["03-pay"]},
    ]);
    let status = answer(&w, "factory status plans");
    shows(&status, json!({"title": "plans", "paused": false, "total_cost_usd": 0.0, "jobs": jobs}));
    has(status["jobs"][2]["reason"].as_str().unwrap(), "Which payment provider should be used?");
    w.run("factory retry plans 03-pay").exits(0);
    assert_eq!(answer(&w, "factory status plans")["jobs"][2]["state"], "waiting");
}

#[test]
fn a_factory_keeps_its_command() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(path("../v2/factory.db"), Database::path(folder.path())).unwrap();
    let database = Database::open(folder.path()).unwrap();
    has(&database.header().unwrap().command.unwrap(), "--action merge");
    assert_eq!(database.board().unwrap().0.len(), 4);
}

#[test]
fn a_factorys_side_files_are_read() {
    let shared = FactoryShared { folder: path(FACTORY) };
    assert_eq!(shared.cap_usd(), Some(25.0));
    has(&shared.brief(), "Three small features");
    let shares: Vec<Share> = read_without_loss(&value(&format!("{FACTORY}/shares.json"))["items"]);
    assert_eq!(Vec::from_iter(shares.iter().map(|share| share.budget_use.charged)), [0.75, 0.25]);
    assert_eq!(shared.shares().unwrap(), shares);
    read_without_loss::<JobExit>(&value(&format!("{FACTORY}/workers/b.end-v1.json")));
    assert!(shared.job_exit("a").unwrap().problem.is_none());
    assert_eq!(shared.job_exit("b").unwrap().problem.unwrap().kind.exit_code(), 3);
}

#[test]
fn metrics_and_windows_are_read() {
    for line in values("state/runs.jsonl") {
        read_without_loss::<Line>(&line);
    }
    shows(
        &answer(&world(), "stats"),
        json!({
            "starts": 4, "runs": 2, "cost_usd": 4.25, "by_role": {"worker": {"calls": 6}},
            "outcomes": {"delivered": 1, "held": 1, "waiting": 2}, "findings_by_source": {"reviewer": {"fixed": 1}},
        }),
    );
    let windows = json!(usage::read(&path("state"), "command"));
    shows(&windows, json!([{"name": "usage", "used": 0.4, "resets": "2026-12-26T08:24:54Z"}]));
}

/// These samples are only read. A command that acted on their pids could hit an unrelated process.
#[test]
fn processes_services_and_ports_are_read() {
    assert_eq!(
        read_without_loss::<Identity>(&value("in-flight/lease")),
        Identity { pid: 22060, start: 51042 }
    );
    assert_eq!(read_without_loss::<Vec<Identity>>(&value("in-flight/jobs.json"))[0].pid, 22502);
    read_without_loss::<Vec<services::Record>>(&value("in-flight/services.json")["items"]);
    let record = Store { folder: path("in-flight") }.services().remove(0);
    assert_eq!(
        (&*record.service.name, &*record.service.command, record.keeper.pid),
        ("web", "sleep 60", 22513)
    );
    assert_eq!(
        read_without_loss::<Vec<ports::Reservation>>(&value("in-flight/ports.json")["items"])[0].port,
        31158
    );
}

#[test]
fn a_persons_request_to_stop_is_read() {
    let driver: Identity = read_without_loss(&value("notes/dismissed"));
    assert_eq!(Store { folder: path("notes") }.stopped_by_person(), Some(driver));
}

#[test]
fn the_notes_of_a_checkout_are_heeded() {
    let w = World::new();
    w.env("V1", path("").display()).set("SETUP_CMD", "echo made > made.txt; echo made > 'also made.txt'");
    w.full_with("--until 01-worktree").exits(0);
    w.in_wt(
        r#"cp "$V1/notes/set-up" .autopilot && cp "$V1/notes/autopilot-litter" "$(git rev-parse --git-dir)""#,
    );
    w.in_wt("echo kept > made.txt");
    w.full_with("--until 04-implement").exits(0);
    assert_eq!(w.in_wt("cat made.txt"), "kept", "set-up ran again");
    lacks(&w.in_wt("git ls-tree -r --name-only HEAD"), "made.txt");
}

#[test]
fn the_latest_worktree_is_noted_as_shells_expect_it() {
    let w = World::new();
    w.full_with("--until 01-worktree").exits(0);
    let stored = fs::read_to_string(path("notes/last-wt")).unwrap();
    let written = fs::read_to_string(w.home.join(".local/state/autopilot/last-wt")).unwrap();
    let (_, in_home) = stored.split_once("/home/").unwrap();
    assert_eq!(written, format!("{}/{in_home}", w.home.display()));
}

#[test]
fn a_local_merge_that_a_crash_left_is_taken_back() {
    let w = world();
    w.sh(r#"cp "$V1/in-flight/verify.json" .git/autopilot"#);
    assert_eq!(w.sh("git rev-parse main"), HEAD);
    w.full_with("--until 01-worktree").exits(0);
    assert_eq!(w.sh("git rev-parse main"), BASE);
}

#[test]
fn a_run_resumes_from_a_state_file_with_only_the_first_seven_keys() {
    let w = World::new();
    w.sh("git worktree add -q -b feature/work ~/wt/app/work origin/main");
    w.in_wt("echo x > done.txt && git add -A && git commit -qm one");
    w.write(w.wt.join(".autopilot/state.json"), fs::read(path("bash-tool/state.json")).unwrap());
    w.delivered(w.full(), &["done.txt"]);
    assert_eq!(w.roles(), "reviewer adversary");
    assert_eq!(w.status()["total_cost_usd"], 2.5);
}
