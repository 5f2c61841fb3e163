//! `--verify`, from the worktree and on the user's own base branch.

use serde_json::json;
use wiremock::{Request, ResponseTemplate};

use crate::harness::mocks::Server;
use crate::harness::*;
use crate::visual::SHOOTS;

fn plans(commands: &[&str], others: &[&str]) -> String {
    let commands =
        commands.iter().map(|command| json!({"kind": "command", "title": "Run it", "command": command}));
    let others = others
        .iter()
        .map(|kind| json!({"kind": kind, "title": format!("Try the {kind}"), "instructions": "Do so."}));
    format!(
        "answer '{}'",
        json!({"topology": "client-server", "steps": commands.chain(others).collect::<Vec<_>>()})
    )
}

fn world(plan: &str) -> World {
    let w = World::new();
    w.script("test-plan", &[plan]);
    w
}

fn main_tip(w: &World) -> String {
    w.sh("git rev-parse main")
}

#[test]
fn each_result_says_whose_word_it_is() {
    let w = world(&plans(
        &["test -e feat_1.sh && echo > litter", "false", "git push --force"],
        &["browser", "api", "api"],
    ));
    let results = json!({"results": [
        {"step": "S1", "status": "passed", "detail": "", "screenshots": ["home.png"]},
        {"step": "S2", "status": "failed", "detail": "500"},
    ]});
    w.script("verifier", &[&format!("{SHOOTS}; answer '{results}'")]);
    let before = main_tip(&w);
    w.full_with("--verify --action hold").exits(0);
    w.delivered(w.full_with("--action pr"), &[]);
    assert_eq!((w.roles(), main_tip(&w)), ("worker reviewer adversary test-plan verifier".into(), before));
    let page = w.read(w.wt.join(".autopilot/test-results.md"));
    let marks: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("Result: ")).collect();
    let (driver, agent) = (
        ["passed, run by the driver.", "failed, run by the driver."],
        ["passed, reported by an agent.", "failed, reported by an agent."],
    );
    assert_eq!(marks, [&driver[..], &["not verified."], &agent, &["not verified."]].concat());
    has(&w.prs()[0].body, "test plan: 2 passed, 2 failed, 2 not verified");
    lacks(&w.history(), "litter");
}

#[test]
fn a_failure_to_start_or_to_plan_is_recorded_and_stops_nothing() {
    let w = world(&plans(&[], &["browser"]));
    w.script("verifier", &[r#"answer '{"failure":"there is no browser","results":[]}'"#]);
    w.delivered(w.full_with("--verify=light"), &[]);
    has(&w.prs()[0].body, "failed, reported by an agent. there is no browser");
    w.script("test-plan", &["exit 1"]);
    w.delivered(w.full_with("--from 08-verify"), &[]);
    has(&w.prs()[0].body, "test plan: not verified, since");
}

#[test]
fn a_full_one_is_challenged_merged_and_tried_on_the_restarted_app() {
    let w = World::new();
    w.script("test-plan", &[&plans(&["false"], &[]), &plans(&["true"], &["api"])]);
    w.set("CODEX_CMD", "agent").script("cross", &[":", "finds important 'no api step'"]);
    w.script("verifier", &[r#"test -e $WORLD/app/feat_1.sh && answer '{"results":[{"step":"S1","status":"passed","detail":""}]}'"#]);
    let up = w.root.join("up");
    let app = Server::start(move |_: &Request| ResponseTemplate::new(if up.exists() { 200 } else { 503 }));
    w.set("APP_URL", app.url()).set("ENV_RESTART_CMD", "sleep 600 & echo $! > $WORLD/up");
    w.sh("echo > local.txt && git add local.txt && git commit -qm local && echo mine >> notes.txt");
    let pushed = w.remote("rev-parse main");
    w.delivered(w.full_with("--verify=full"), &[]);
    has(&w.calls("test-plan")[1].prompt, "no api step");
    has(&w.calls("verifier")[0].prompt, &app.url());
    has(&w.prs()[0].body, "Result: 4 passed.");
    assert_eq!(
        (w.remote("rev-parse main"), w.sh("git status -s; ls feat_1.sh")),
        (pushed, "M notes.txt\n?? work.md\nfeat_1.sh".into())
    );
    assert!(is_alive(&w.reached("up")));
}

#[test]
fn an_app_that_stays_down_is_a_recorded_failure() {
    let w = world(&plans(&[], &["browser"]));
    let app = Server::start(|_: &Request| ResponseTemplate::new(503));
    w.delivered(w.set("APP_URL", app.url()).set("ENV_RESTART_CMD", "false").full_with("--verify=full"), &[]);
    has(&w.prs()[0].body, "failed, run by the driver");
    assert!(w.calls("verifier").is_empty());
}

#[test]
fn the_users_checkout_is_as_before_after_a_refusal_a_conflict_or_a_red_gate() {
    for (theirs, why) in [
        ("echo mine > notes.txt", "will not merge"),
        ("echo mine > feat_1.sh", "will not merge"),
        ("echo mine > notes.txt && git commit -qam mine", "conflicts with your local main"),
        (
            "echo '! test -e feat_1.sh' > tests/no.sh && git add tests && git commit -qm no && echo mine >> add.txt",
            "the work fails",
        ),
    ] {
        let w = world(&plans(&["true"], &[]));
        w.script("worker", &["feature; echo ours > notes.txt"]).sh(theirs);
        let state = || w.sh("git rev-parse HEAD; git status -s; git diff; ls . .git/MERGE_HEAD 2>&1 || :");
        let before = state();
        w.withheld(w.full_with("--verify=full"), 3).says(why);
        assert_eq!(state(), before);
    }
    let w = World::new();
    w.sh("git switch -qc other");
    w.refused(w.full_with("--verify=full"), 3).says("git switch main");
}

#[test]
fn an_ignored_file_in_the_way_is_not_overwritten() {
    for (ours, theirs) in [("local", "local"), ("local/ours", "local"), ("local", "local/theirs")] {
        let w = world(&plans(&["true"], &[]));
        let writes = |path: &str| format!("mkdir -p $(dirname {path}) && echo {path} > {path}");
        w.script("worker", &[&format!("feature; {}", writes(ours))]);
        w.sh(&format!(
            "echo local >> .gitignore && git add .gitignore && git commit -qm ignore && {}",
            writes(theirs)
        ));
        let before = main_tip(&w);
        w.withheld(w.full_with("--verify=full"), 3).says(&format!("overwrite your untracked {theirs}"));
        assert_eq!((main_tip(&w), w.sh(&format!("cat {theirs}"))), (before, theirs.into()));
    }
}

#[test]
fn a_red_gate_that_rewrites_merged_files_is_taken_back_too() {
    let w = world(&plans(&["true"], &[]));
    w.set("VERIFY_CMD", r#"test "$PWD" != "$WORLD/app" || { echo formatted >> feat_1.sh; false; }"#);
    w.sh("echo mine >> notes.txt");
    let state = || w.sh("git rev-parse HEAD; git status -s; git diff; git stash list");
    let before = state();
    w.withheld(w.full_with("--verify=full"), 3).says("the work fails");
    assert_eq!(state(), before);
    has(
        &w.sh(
            "git show $(git for-each-ref --format='%(refname)' 'refs/autopilot/work/set-aside-*'):feat_1.sh",
        ),
        "formatted",
    );
}

#[test]
fn stop_takes_back_the_merge_of_a_killed_run() {
    let w = world(&plans(&[], &["api"]));
    let before = main_tip(&w);
    let driver = w.script("verifier", &["hang"]).spawn("--full --verify=full work.md");
    w.reached("hanging");
    driver.signal(Signal::SIGKILL).wait().exits(137);
    w.run("stop --name work").exits(0).says("is back at");
    assert_eq!(main_tip(&w), before);
    w.nothing_is_running();
}

#[test]
fn a_plan_that_nobody_challenged_says_so() {
    for (cross, why) in [("", "there is no cross reviewer"), ("agent", "the cross agent failed")] {
        let w = world(&plans(&["true"], &[]));
        w.set("CODEX_CMD", cross).script("cross", &[":", "exit 1"]);
        w.delivered(w.full_with("--verify=full"), &[]);
        has(&w.prs()[0].body, &format!("went unchallenged, since {why}"));
    }
}

#[test]
fn an_interrupt_and_a_crash_take_the_merge_back() {
    let w = world(&plans(&[], &["api"]));
    let before = main_tip(&w);
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGKILL, 137)] {
        w.script("verifier", &[&format!("reach {signal}; exec sleep 600")]);
        let driver = w.spawn("--full --verify=full work.md");
        w.reached(signal.as_str());
        assert_ne!(main_tip(&w), before);
        driver.signal(signal).wait().exits(code);
        assert_eq!(main_tip(&w) == before, signal == Signal::SIGINT);
    }
    w.delivered(w.full_with("--verify=off"), &[]);
    assert_eq!((main_tip(&w), w.sh("git status -s")), (before, "?? work.md".into()));
    w.nothing_is_running();
}

#[test]
fn a_test_that_fails_once_on_the_local_merge_is_named_as_flaky() {
    let w = world(&plans(&[], &[]));
    w.write("tests/network.sh", "[ ! -d .git ] || ! rm \"$WORLD/flake\"\n");
    w.push_base();
    w.write("../flake", "");
    w.delivered(w.full_with("--verify=full"), &[]).says("verify on the local merge, once more");
    has(&w.prs()[0].body, "- `network`");
}
