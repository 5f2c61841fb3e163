//! The visual step, with a scripted agent, and once with a real browser.

use crate::harness::*;

const PAGE: &str = "echo '<h1>Hi</h1>' > index.html";
pub const SHOOTS: &str = r"printf '\211PNG' > .autopilot/screenshots/home.png";

fn sees(status: &str, screenshot: &str) -> String {
    format!(
        r#"answer '{{"criteria":[{{"criterion":"A greeting","status":"{status}","detail":"as seen","screenshots":["{screenshot}"]}}]}}'"#
    )
}

#[test]
fn the_diff_decides_whether_to_look() {
    for (mode, worker, looks) in
        [("auto", "feature", 0), ("on", "feature", 1), ("auto", PAGE, 1), ("off", PAGE, 0)]
    {
        let w = World::new();
        w.script("worker", &[worker])
            .script("visual", &[&format!("{SHOOTS}; {}", sees("passed", "home.png"))]);
        w.delivered(w.set("VISUAL", mode).full(), &[]);
        assert_eq!(w.calls("visual").len(), looks, "{mode} {worker}");
        assert_eq!(w.prs()[0].body.contains("passed, reported by an agent"), looks > 0);
    }
}

#[test]
fn an_error_or_missing_evidence_is_not_verified_and_stops_nothing() {
    let stale = format!(
        "{SHOOTS}; touch -t 200001010000 .autopilot/screenshots/home.png; {}",
        sees("passed", "home.png")
    );
    let no_image = format!("echo text > .autopilot/screenshots/home.png; {}", sees("passed", "home.png"));
    let no_browser = r#"answer '{"failure":"there is no browser","criteria":[]}'"#;
    for visual in ["exit 1", no_browser, &sees("passed", "none.png"), &stale, &no_image] {
        let w = World::new();
        w.script("worker", &[PAGE]).script("visual", &[&format!("echo > edit.txt; {visual}")]);
        w.delivered(w.full(), &[]);
        has(w.prs()[0].body.lines().find(|line| line.starts_with("- **Look at:**")).unwrap(), "not verified");
        lacks(&w.history(), "edit.txt");
    }
}

#[test]
fn what_is_unmet_is_fixed_and_reviewed_and_looked_at_once_more() {
    let w = World::new();
    w.write("work.md", "## Task 1: Greet\n\n### Acceptance criteria\n\n- The page greets\n");
    w.set("APP_CMD", "make serve").script("worker", &[PAGE]);
    w.script("visual", &[&format!("{SHOOTS}; {}", sees("failed", ".autopilot/screenshots/home.png"))]);
    let mut terminal = w.terminal("work.md");
    let shown = terminal.shows("merge, pr, preview, or hold");
    ["visual-report.md", "screenshots/008/home.png"].iter().for_each(|file| has(&shown, file));
    w.delivered(terminal.types("pr").wait(), &["fixes.txt"]);
    assert_eq!(w.roles(), "worker reviewer adversary visual fixer reviewer adversary visual");
    assert_eq!(w.findings(), ["c1-v-001 important fixed", "c2-v-001 important open"]);
    ["The page greets", "make serve"].iter().for_each(|words| has(&w.calls("visual")[0].prompt, words));
    has(&w.read(w.wt.join(".autopilot/visual-report.md")), "# Visual pass 2");
    has(&w.prs()[0].body, "in a browser: 1 failed");
}

#[test]
fn each_pass_keeps_its_own_screenshots() {
    let w = World::new();
    let pass = |status| {
        format!("{SHOOTS}; echo {status} >> .autopilot/screenshots/home.png; {}", sees(status, "home.png"))
    };
    w.script("worker", &[PAGE]).script("visual", &[&pass("failed"), &pass("passed")]);
    w.delivered(w.full(), &[]);
    let report = w.read(w.wt.join(".autopilot/visual-report.md"));
    let pictures = report.lines().filter_map(|line| line.strip_prefix("![](<")?.strip_suffix(">)"));
    let shown: Vec<String> = pictures.map(|path| w.in_wt(&format!("tail -c 7 .autopilot/{path}"))).collect();
    assert_eq!(shown, ["passed", "failed"]);
}

/// The text is in the page only once its script has run, so nothing but a browser sees it.
const APP: &str = r#"echo '<p id=t></p><script>document.getElementById("t").textContent = "Total: " + ("2" + 3)</script>' > index.html"#;
const BROWSES: &str = r#"
port=$(autopilot runtime-port)
autopilot runtime-start web --restart --port $port -- 'exec python3 -m http.server $PORT --bind 127.0.0.1' > /dev/null
browse() {
  chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-proxy-server --disable-background-networking \
    --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "$@" http://127.0.0.1:$port/ 2> /dev/null
}
browse --screenshot="$PWD/.autopilot/screenshots/total.png" > /dev/null
case $(browse --dump-dom) in *'>Total: 5<'*) status=passed ;; *'>Total: 23<'*) status=failed ;; *) exit 1 ;; esac
answer "{\"criteria\":[{\"criterion\":\"The total is 5\",\"status\":\"$status\",\"detail\":\"read it\",\"screenshots\":[\"total.png\"]}]}"
"#;

#[test]
#[ignore = "needs chromium and python3"]
fn a_fault_that_only_a_browser_shows_is_found_fixed_and_seen_to_be_gone() {
    let w = World::new();
    ["chromium", "python3"].into_iter().for_each(|program| w.admit(program));
    w.script("worker", &[APP]).script("visual", &[&format!("PATH=$PATH:/usr/bin:/bin{BROWSES}")]);
    w.script("fixer", &[&format!("{}; resolve fixed", APP.replace(r#""2" +"#, "2 +"))]);
    w.delivered(w.full(), &["index.html"]);
    assert_eq!(w.findings(), ["c1-v-001 important fixed"]);
    has(&w.prs()[0].body, "The total is 5 (browser): passed, reported by an agent");
    w.nothing_is_running();
}
