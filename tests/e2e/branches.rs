//! The base, the branch's name and drafts follow the flags and the settings.

use crate::harness::*;

#[test]
fn the_base_the_branch_and_the_draft_are_remembered() {
    let w = World::new();
    w.sh("git push -q origin main:release");
    w.teammate_pushes("echo new > later.txt");
    w.set("BRANCH_FORMAT", "dev/{name}");
    let preview = w.full_with("--base release --draft --dry-run --json").exits(0).json();
    assert_eq!([&preview["branch"], &preview["base"]], ["dev/work", "release"]);
    assert_eq!(preview["draft"], true);

    w.full_with("--base release --draft --until 01-worktree").exits(0);
    w.full_with("--base main").exits(2).says("builds on release");
    w.delivered(w.unset("BRANCH_FORMAT").full(), &["feat_1.sh"]);
    let pr = &w.prs()[0];
    assert_eq!([&pr.head, &pr.base, &w.read("../github/1/draft")], ["dev/work", "release", "true"]);
    assert!(!w.files("dev/work").contains(&"later.txt".into()));
}

#[test]
fn a_bad_base_or_branch_is_refused_before_anything_is_made() {
    let w = World::new();
    w.full_with("--base a..b").exits(2).says("the name of a branch");
    w.refused(w.full_with("--base nowhere"), 2).says("--base");
    w.refused(w.full_with("--draft --action merge"), 2).says("--action pr");
    w.sh("mkdir plans && cp work.md plans");
    w.refused(w.run("factory start plans --base nowhere"), 2).says("no branch nowhere");
    w.refused(w.set("BRANCH_FORMAT", "dev").full(), 2).says("AUTOPILOT_BRANCH_FORMAT");
}
