//! The review in which the worker's own session answers the cross reviewer.

use crate::harness::*;

const SESSION: &str = r#"emit '{"type":"system","subtype":"init","session_id":"abc-123"}'"#;

fn world(findings: &str) -> World {
    let w = World::new();
    w.set("CODEX_CMD", "agent").script("cross", &[findings, ":"]);
    w.script("worker", &[&format!(r#"{SESSION}; feature; answer '{{"review":"inline"}}'"#)]);
    w
}

fn mode(w: &World) -> serde_json::Value {
    w.view("state.json")["review_mode_used"].clone()
}

#[test]
fn the_worker_fixes_through_the_gate_and_the_fix_is_read() {
    let w = world("finds important overflow");
    w.script("inline", &["break_add; resolve fixed", "mend_add; echo > fix.txt; resolve fixed"]);
    w.delivered(w.full(), &["fix.txt"]);
    assert_eq!(w.roles(), "worker cross inline inline cross");
    assert_eq!(w.findings(), ["c1-c-001 important fixed"]);
    assert_eq!((w.calls("inline")[0].var("AUTOPILOT_SESSION"), mode(&w)), (Some("abc-123"), "inline".into()));
    has(&w.prs()[0].body, "2 inline cycles");
}

#[test]
fn one_reasoned_dismissal_stands() {
    let w = world("finds important taste");
    w.delivered(w.script("inline", &["resolve wontfix"]).full(), &[]);
    assert_eq!(w.roles(), "worker cross inline");
}

#[test]
fn doubt_sends_the_same_cycle_to_the_phased_review() {
    let bare = r#"answer '{"resolutions":[{"id":"c1-c-001","status":"wontfix","note":" "}]}'"#;
    for (findings, inline, why) in [
        ("finds critical overflow", "resolve wontfix", "dismissed a critical"),
        ("finds important a; finds important b", "resolve wontfix", "many"),
        ("finds important a", bare, "with a reason"),
        ("finds important a", "echo 'No conversation found' >&2; exit 1", "session is lost"),
    ] {
        let w = world(findings);
        w.delivered(w.script("inline", &[inline]).set("REVIEW_CYCLES", 1).full(), &["fixes.txt"]).says(why);
        assert_eq!(w.roles(), "worker cross inline reviewer adversary fixer final-review");
        assert_eq!(
            (mode(&w), w.view("feedback.json")["cycles"].as_array().unwrap().len()),
            ("phased".into(), 1)
        );
    }
}

#[test]
fn the_driver_decides_what_is_fit_for_it() {
    let large = format!(r#"{SESSION}; feature; yes | head -500 > big.txt; answer '{{"review":"inline"}}'"#);
    let silent = format!("{SESSION}; feature");
    for (review_mode, cross, worker, expected) in [
        ("agent", "agent", &*silent, "phased"),
        ("inline", "agent", &silent, "inline"),
        ("agent", "agent", &large, "phased"),
        ("inline", "", &silent, "phased"),
        ("inline", "agent", "feature", "phased"),
        ("phased", "agent", "", "phased"),
    ] {
        let w = world(":");
        if !worker.is_empty() {
            w.script("worker", &[worker]);
        }
        w.set("REVIEW_MODE", review_mode)
            .set("CODEX_CMD", cross)
            .full_with("--until 05-review-cycles")
            .exits(0);
        assert_eq!(mode(&w), expected, "{review_mode} {cross:?} {worker}");
        assert_eq!(w.calls("reviewer").is_empty(), expected == "inline");
    }
}
