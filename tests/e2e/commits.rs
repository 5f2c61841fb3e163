//! Commits and the pull request's title say what changed, in the project's own form.

use crate::harness::*;

/// Scripts a review whose one finding, `title`, gets fixed.
fn review_with_a_fix(w: &World, title: &str) {
    w.script("reviewer", &[&format!("finds important '{title}'"), ":"]);
    w.script("fixer", &["echo '# checked' >> add.sh; resolve fixed"]);
}

#[test]
fn a_conventional_history_is_continued_with_bodies_that_hold_no_notes() {
    let w = World::new();
    w.sh(
        "for s in 'feat: add' 'fix(add): carry'; do git commit -q --allow-empty -m \"$s\"; done; git push -q",
    );
    w.script("worker", &[r#"feature; answer '{"note":"trust me"}'"#]);
    review_with_a_fix(&w, "Sums overflow.");
    w.delivered(w.full(), &[]);
    assert_eq!(w.subjects(), ["feat: feature 1", "fix: sums overflow"]);
    assert_eq!(w.prs()[0].title, "feat: add features");
    let bodies = w.remote(&format!("log --format=%b main..{BRANCH}"));
    has(&bodies, "Add feat_1.sh.\n\nTask 1 of 1 for work: Add features.");
    has(&bodies, "- Sums overflow. (c1-r-001, important)");
    lacks(&bodies, "trust me");
    lacks(&bodies, "as asked");
}

#[test]
#[ignore = "needs commitlint"]
fn commitlint_accepts_every_commit_and_the_title() {
    let w = World::new();
    w.admit("node");
    w.admit("commitlint");
    // commitlint looks for the rules that a project extends in the project, so the installed ones are named by path.
    let rules = w
        .root
        .join("bin/commitlint")
        .canonicalize()
        .unwrap()
        .with_file_name("../config-conventional/lib/index.js");
    w.write(".commitlintrc.json", serde_json::json!({"extends": [rules]}).to_string());
    w.push_base();
    w.hook("commit-msg", r#"commitlint --edit "$1""#);
    assert_ne!(w.shell("bash", "echo 'feat: Add things.' | commitlint").code, 0);

    let long = "that goes on and on ".repeat(8);
    let link = format!("https://example.com/{}", "a".repeat(150));
    w.write(
        "work.md",
        format!(
            "# API For Sums {long}.\n\n## Task 1: UserService Gets A Title {long}.\n\nSee {link}, {long}.\n\
             BREAKING CHANGE: fixes #12.\n\n## Task 2: ÉCRIRE.\n"
        ),
    );
    review_with_a_fix(&w, &format!("MAX_SUM Overflows {long}."));
    w.full_with("--until 04-implement").exits(0);
    w.in_wt("echo '# by hand' >> feat_1.sh");
    w.delivered(w.full(), &["feat_1.sh", "feat_2.sh"]);
    assert_eq!(w.subjects().len(), 4, "{:?}", w.subjects());
    w.sh(&format!("commitlint --strict --from main --to {BRANCH}"));
    w.sh("echo \"$(cat ../github/1/title) (#12345)\" | commitlint --strict");
}
