//! Commits and pushes go through the user's hooks and signing.

use crate::harness::*;

#[test]
fn a_refusing_pre_commit_hook_is_a_rejection() {
    let w = World::new();
    w.hook("pre-commit", "test ! -e debug.txt || { echo 'no debug files' >&2; exit 1; }");
    w.script("worker", &["feature; echo x > debug.txt; git add -A; git commit -qnm wip", "rm debug.txt"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    has(&w.calls("worker")[1].prompt, "no debug files");
    lacks(&w.history(), "debug.txt");
}

#[test]
fn a_formatter_that_rewrites_and_fails_costs_no_attempt() {
    let w = World::new();
    w.hook("pre-commit", "grep -q formatted feat_1.sh || { echo '# formatted' >> feat_1.sh; exit 1; }");
    w.delivered(w.full(), &[]);
    has(&w.remote("show feature/work:feat_1.sh"), "formatted");
    assert_eq!(w.calls("worker").len(), 1);
}

#[test]
fn checks_run_on_what_the_hook_committed() {
    let w = World::new();
    w.hook("pre-commit", "echo 'add() { echo 0; }' > add.sh; git add add.sh");
    w.withheld(w.set("TASK_ATTEMPTS", 1).full(), 3);
    assert_eq!(w.status()["tasks"][0]["status"], "blocked");
}

#[test]
fn a_hook_that_adds_everything_commits_no_secret() {
    let w = World::new();
    w.write(".env", "TOKEN=1\n");
    w.hook("pre-commit", "git add -Af");
    w.delivered(w.set("COPIES", ".env").full(), &[]);
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn a_refused_message_is_found_before_the_first_call() {
    let w = World::new();
    w.hook("commit-msg", r#"grep -q '^feat: ' "$1" || { echo 'subject needs a type' >&2; exit 1; }"#);
    w.withheld(w.full(), 2).says("subject needs a type").says("AUTOPILOT_COMMIT_FORMAT");
    assert_eq!(w.roles(), "");
    w.delivered(w.set("COMMIT_FORMAT", "feat: {title}").full(), &["feat_1.sh"]);
    assert_eq!(w.subjects(), ["feat: feature 1"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn the_sample_message_is_prepared_as_a_real_one_is() {
    let w = World::new();
    w.hook("prepare-commit-msg", r#"printf '\nSigned-off-by: Dev\n' >> "$1""#);
    w.hook("commit-msg", r#"grep -q '^Signed-off-by' "$1" && echo x > left-behind.txt"#);
    w.delivered(w.full(), &["feat_1.sh"]);
    lacks(&w.history(), "left-behind.txt");
}

#[test]
fn failing_to_sign_is_the_drivers_error_and_repeats_no_call() {
    let w = World::new();
    w.program("../bin/signer", "echo 'card not present' >&2; exit 2");
    w.sh("git config commit.gpgSign true && git config gpg.program signer");
    w.withheld(w.full(), 1).says("sign");
    w.program("../bin/signer", r"cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED D\n' >&2; echo SIGNATURE");
    w.delivered(w.full(), &["feat_1.sh"]);
    has(&w.remote("cat-file commit feature/work"), "gpgsig SIGNATURE");
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn hooks_that_the_project_tracks_run_too() {
    let w = World::new();
    w.program(".githooks/commit-msg", r#"printf '\nTracked-hook: yes\n' >> "$1""#);
    w.push_base();
    w.sh("git config core.hooksPath .githooks");
    w.delivered(w.full(), &[]);
    has(&w.remote("log -1 feature/work"), "Tracked-hook: yes");
}

#[test]
fn a_post_checkout_hook_sees_the_new_worktree() {
    let w = World::new();
    w.hook("post-checkout", r#"touch "$WORLD/checked-out-${PWD##*/}""#);
    w.full_with("--until 01-worktree").exits(0);
    assert!(w.saw("checked-out-work"));
}

#[test]
fn a_refusing_pre_push_hook_fails_the_delivery() {
    let w = World::new();
    w.hook("pre-push", "test ! -e feat_1.sh || { echo 'lint failed'; exit 1; }");
    w.withheld(w.full(), 1).says("lint failed");
}
