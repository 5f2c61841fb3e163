//! A factory stacks its pull requests and merges them, with the real gh against the mock.

use super::*;
use crate::harness::mocks::github::{self, GitHub, Place, WRITER};

const CHAIN: [(&str, &str); 3] = [("a", "none"), ("b", "a"), ("c", "b")];

fn base(w: &World, pr: usize) -> String {
    w.read(w.root.join(format!("github/{pr}/base"))).trim().into()
}

/// Returns the files that a pull request from `head` into `base` shows, apart from tests and plans.
fn shown(w: &World, base: &str, head: &str) -> String {
    w.remote(&format!("diff --name-only {base}...{head} -- . :!tests :!plans"))
}

#[track_caller]
fn waits_because(w: &World, ticket: &str, words: &str) {
    wait_for(words, || job(w, ticket)["reason"].as_str().filter(|why| why.contains(words)).map(drop));
}

#[track_caller]
fn gets_file(w: &World, branch: &str, file: &str) {
    wait_for(file, || w.files(branch).contains(&file.to_string()).then_some(()));
}

/// Returns the numbers of the pull requests in the order in which `main` got them.
fn merge_order(w: &World, hub: &GitHub, count: usize) -> Vec<usize> {
    let history = w.remote("rev-list --first-parent --reverse main");
    let mut numbers: Vec<usize> = (1..=count).filter(|pr| hub.status(*pr) == "MERGED").collect();
    numbers.sort_by_key(|pr| history.find(w.read(w.root.join(format!("github/{pr}/merge"))).trim()).unwrap());
    numbers
}

#[test]
#[ignore = "needs gh"]
fn a_stack_of_three_lands_in_order() {
    let w = with_plans(&CHAIN);
    let hub = github::serve(&w);
    let first = w.spawn(&start("plans", "--stack"));
    reaches(&w, "a:in-review b:in-review c:in-review");
    assert_eq!([1, 2, 3].map(|pr| base(&w, pr)), ["main", "feature/a", "feature/b"]);
    has(&saw(&w, "c"), "feat_a.sh\nfeat_b.sh");
    assert_eq!(job(&w, "c")["stacked_on"], "b");
    first.signal(Signal::SIGKILL).wait();

    hub.state().usual_check = Some("SUCCESS");
    w.run("follow --once --merge --name b").exits(0).says("stacked on a");
    w.run("--name b --action merge").exits(3).says("stacked on a");
    w.run("--name b --action pr").exits(0);
    assert_eq!(shown(&w, "main", "feature/a"), "feat_a.sh");

    w.run(&start("plans", "--merge")).exits(0);
    assert_eq!(merge_order(&w, &hub, 3), [1, 2, 3]);
    assert_eq!([1, 2, 3].map(|pr| base(&w, pr)), ["main"; 3]);
    assert_eq!(worked(&w), "a b c");
    w.passes_its_tests("main");
}

#[test]
#[ignore = "needs gh"]
fn a_stack_takes_in_a_change_and_lands_in_order_by_squashes() {
    let w = with_plans(&CHAIN);
    let hub = github::serve(&w);
    hub.state().deletes_merged_branches = true;
    w.set("MERGE_METHOD", "squash").set("MAX_FOLLOW_ROUNDS", 1);
    // The second job changes a line of the first, which git alone could not merge after the squash.
    let edit = r##"[ "${PWD##*/}" != b ] || echo 'feat_a() { echo works; } # b' > feat_a.sh"##;
    w.script("worker", &[&format!("{WORK}; {edit}")]);
    let factory = w.spawn(&start("plans", "--stack --merge"));
    reaches(&w, "a:in-review b:in-review c:in-review");
    hub.comment(1, Place::Conversation, WRITER, "Please add a remark");
    gets_file(&w, "feature/c", "fixes.txt");
    assert_eq!(shown(&w, "feature/b", "feature/c"), "feat_c.sh");

    hub.check(1, "test", "SUCCESS", "");
    wait_for("the move", || {
        (base(&w, 2) == "main" && shown(&w, "main", "feature/b") == "feat_a.sh\nfeat_b.sh").then_some(())
    });
    hub.state().usual_check = Some("SUCCESS");
    factory.wait().exits(0);
    assert_eq!(merge_order(&w, &hub, 3), [1, 2, 3]);
    assert_eq!(w.remote("rev-list --merges main"), "");
    has(&w.remote("show main:feat_a.sh"), "# b");
    assert_eq!(w.calls("fixer").len(), 1);
    w.run("audit origin/main").exits(0);
    w.passes_its_tests("main");
}

#[test]
#[ignore = "needs gh"]
fn a_stack_outlives_a_blocker_that_is_rewritten_closed_retried_and_deleted() {
    let w = with_plans(&CHAIN[..2]);
    let hub = github::serve(&w);
    let factory = w.spawn(&start("plans", "--stack"));
    reaches(&w, "a:in-review b:in-review");
    hub.set_status(1, "CLOSED");
    factory.wait().exits(3).says("a failed").says("stacked on a, whose pull request is closed");

    w.run("factory retry a").exits(0);
    let factory = w.spawn(&start("plans", ""));
    waits_because(&w, "b", "has to be merged first");
    w.sh("git clone -q -b feature/a ../app.git ../person && cd ../person && echo '# amended' >> feat_a.sh \
          && git commit -qa --amend --no-edit && git push -qf");
    wait_for("the rewrite", || w.remote("show feature/b:feat_a.sh").contains("amended").then_some(()));
    reaches(&w, "a:in-review b:in-review");
    factory.signal(Signal::SIGINT).wait().exits(130);

    hub.merge(3);
    hub.delete_branch("feature/a");
    assert_eq!(hub.status(2), "CLOSED");
    let factory = w.spawn(&start("plans", ""));
    wait_for("a new pull request", || {
        job(&w, "b")["pr"].as_str().filter(|url| url.ends_with("/4")).map(drop)
    });
    assert_eq!((base(&w, 4), shown(&w, "main", "feature/b")), ("main".into(), "feat_b.sh".into()));
    hub.merge(4);
    factory.wait().exits(0);
    assert_eq!(w.calls("fixer").len(), 0);
}

#[test]
#[ignore = "needs gh"]
fn a_stack_gets_the_work_of_other_blockers_and_leaves_a_cancelled_blocker_behind() {
    let (w, project, _server) = with_linear();
    let hub = github::serve(&w);
    project.add("unstarted", &[]).add("unstarted", &[]).add("unstarted", &[1, 2]);
    let factory = w.spawn(&start(URL, "--stack --max-workers 1"));
    reaches(&w, "ENG-1:in-review ENG-2:in-review ENG-3:waiting");
    let branch = |pr: usize| w.read(w.root.join(format!("github/{pr}/head"))).trim().to_owned();
    hub.merge(1);
    reaches(&w, "ENG-1:done ENG-2:in-review ENG-3:in-review");
    has(&saw(&w, "eng-3"), "feat_eng_1.sh\nfeat_eng_2.sh");
    assert_eq!(base(&w, 3), branch(2));

    project.change(2, |it| it.state = "canceled");
    wait_for("the move", || (shown(&w, "main", &branch(3)) == "feat_eng_3.sh").then_some(()));
    assert_eq!(base(&w, 3), "main");
    hub.merge(3);
    factory.wait().exits(0);
    assert!(!w.files("main").contains(&"feat_eng_2.sh".into()));
}

#[test]
#[ignore = "needs gh"]
fn work_that_is_merged_into_its_blocker_is_done_only_with_that_blocker() {
    let w = with_plans(&CHAIN[..2]);
    let hub = github::serve(&w);
    let factory = w.spawn(&start("plans", "--stack"));
    reaches(&w, "a:in-review b:in-review");
    hub.merge(2);
    waits_because(&w, "b", "merged into the branch of a");
    hub.merge(1);
    factory.wait().exits(0);
    assert_eq!(states(&w), "a:done b:done");
}

#[test]
fn stacking_and_merging_need_pull_requests() {
    let w = with_plans(&CHAIN);
    for flag in ["--stack", "--merge"] {
        w.run(&start("plans", &format!("{flag} --action merge"))).exits(2).says("--action pr");
    }
    assert_eq!(w.roles(), "");
}
