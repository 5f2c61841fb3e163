//! Input and output that are too big, malformed or secret.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

#[test]
fn a_plan_of_a_megabyte_is_taken_and_its_prompt_points_to_a_file() {
    let w = World::new();
    w.write(
        "work.md",
        format!("## Task 1: Big\n\n{}walnut\n", "Some words of a long plan.\n".repeat(40_000)),
    );
    w.script(
        "worker",
        &[r#"feature; grep -c walnut $(grep -o '.autopilot/[^`]*' "$call/prompt") > $WORLD/found"#],
    );
    w.full_with("--until 04-implement").exits(0);
    assert!(w.calls("worker")[0].prompt.len() < 1 << 20);
    has(&w.read("../found"), "1");
}

#[test]
fn a_plan_past_its_limits_is_refused() {
    let w = World::new();
    w.write("work.md", "words\n".repeat(1 << 20));
    w.refused(w.full(), 2).says("limit");
    w.write("work.md", "- [ ] t\n".repeat(20_001));
    w.refused(w.full(), 2).says("limit").says("tasks");
}

#[test]
fn invalid_utf8_and_escape_codes_do_no_harm() {
    let w = World::new();
    let noise = r#"printf '\377\376\033]52;c;aGk=\007\033[2J\0\n{"type":\n'"#;
    w.set("VERIFY_CMD", format!("{noise}; {VERIFY}"));
    w.script("worker", &[&format!(r"{noise}; {noise} >&2; feature; break_add; say '\u001b[2J'"), "mend_add"]);
    w.script("reviewer", &[r"finds minor '\u001b[2Jtitle'"]);
    w.delivered(w.full(), &["feat_1.sh"]).never_says("\x1b");
    w.run("logs --name work").exits(0).never_says("\x1b");
}

#[test]
fn a_flood_is_cut_with_a_note() {
    let w = World::new();
    let one_line = r"head -c 20000000 /dev/zero | tr '\0' x; echo";
    let many_lines = "yes $(printf %9999s | tr ' ' y) | head -n 6000";
    w.script("worker", &[&format!("{one_line}; {many_lines}; feature")]);
    let ended = w.full_with("--until 04-implement").exits(0);
    assert!(ended.err.len() < 100_000);
    let size: usize = w.in_wt("cat .autopilot/logs/*worker* | wc -c").parse().unwrap();
    assert!(size < 55 << 20, "{size}");
    let notes = w.in_wt("grep -hv '^y' .autopilot/logs/*worker* | tr -d x");
    has(&notes, "left out");
    has(&notes, "limit");
}

#[test]
fn an_answer_past_its_limit_is_invalid() {
    let w = World::new();
    w.script("reviewer", &[r#"finds minor "$(head -c 1100000 /dev/zero | tr '\0' x)""#, ":"]);
    w.delivered(w.full(), &[]);
    has(&w.calls("reviewer")[1].prompt, "larger than");
    assert_eq!(w.findings(), [""; 0]);
}

#[test]
fn known_secrets_are_masked_and_records_are_private() {
    let (w, secret) = (World::new(), "hunter2-0123456789abcdef");
    w.env("DEPLOY_TOKEN", secret).set("VERIFY_CMD", format!("echo using $DEPLOY_TOKEN; {VERIFY}"));
    w.script("worker", &["feature; break_add; say $DEPLOY_TOKEN; echo $DEPLOY_TOKEN >&2", "mend_add"]);
    w.script("reviewer", &[r#"finds minor "leaks $DEPLOY_TOKEN""#]);
    w.delivered(w.full(), &[]).never_says(secret);
    assert_eq!(w.sh(r#"grep -rl "$DEPLOY_TOKEN" ../home ../github ../calls/*/prompt .git || true"#), "");
    for folder in [w.wt.join(".autopilot/logs"), w.ledger().with_file_name("")] {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", folder.display());
    }
}
