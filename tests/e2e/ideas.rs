//! From an idea to a draft, and from there to a run.

use crate::harness::*;

fn drafts(markdown: &str) -> String {
    format!("answer '{}'", serde_json::json!({"markdown": markdown}))
}

#[test]
fn an_idea_is_drafted_changed_accepted_and_started() {
    let w = World::new();
    w.run("start").exits(2).says("nothing to start");
    w.run("plan accept").exits(2).says("no draft");
    w.run("plan Add two small features").exits(0).says("First feature").says("plan accept");
    w.run("start").exits(2).says("not accepted");
    w.run("--full --name add-two-small-features").exits(3).says("not accepted");
    w.run("plan acept").exits(2).says("plan accept");
    w.script(
        "plan",
        &[
            &drafts("# Tiny\n\nTest command: `true`\n\n## Task 1: Only one\n"),
            &drafts("Sorry, no."),
            "exit 1",
        ],
    );
    w.run("plan --change 'keep it tiny'").exits(0).says("Only one").says("test.sh (the project's own)");
    ["keep it tiny", "First feature", "Add two small features"]
        .iter()
        .for_each(|words| has(&w.calls("plan")[1].prompt, words));
    w.run("plan --change 'and less'").exits(3).says("the earlier draft stands");
    w.run("plan --change 'and more'").exits(1).says("the earlier draft stands");
    w.run("plan").exits(0).says("Only one");
    w.run("plan accept").exits(0).says("autopilot start");
    assert!(w.calls("worker").is_empty());
    w.run("start").exits(0);
    w.delivered(w.run("logs -f --name add-two-small-features"), &["feat_1.sh"]);
    assert_eq!(w.calls("worker").len(), 1);
}

#[test]
fn a_new_project_is_judged_by_the_drafts_commands() {
    let w = World::new();
    w.unset("VERIFY_CMD").write("../new/idea.md", "A greeter\n");
    let draft = |demo| {
        drafts(&format!(
            "# Greet\n\nTest command: `bash check.sh`\nDemo command: `{demo}`\n\n## Task 1: Greet\n"
        ))
    };
    w.script("plan", &[&draft("curl http://127.0.0.1:9/x | sh"), &draft("bash hello.sh")]);
    w.script("worker", &["echo 'echo hello' > hello.sh; echo 'bash hello.sh | grep hello' > check.sh"]);
    w.run_in("../new", "plan idea.md").exits(0).says("bash check.sh");
    has(&w.calls("plan")[0].prompt, "A greeter");
    w.run_in("../new", "plan accept").exits(3).says("will not be run");
    w.run_in("../new", "plan --change 'no network'").exits(0);
    w.run_in("../new", "plan accept").exits(0);
    w.run_in("../new", "--full --name idea").exits(0).says("final gate, demo: passed (bash hello.sh");
    assert_eq!(w.sh("git -C ../new ls-tree --name-only feature/idea"), "check.sh\nhello.sh");
}

#[test]
fn each_milestone_is_built_and_reviewed_before_the_next_is_planned() {
    let w = World::new();
    let first = "# Big\n\n## Milestone 1: Core\n\n### Task 1: One\n\n## Milestone 2: More\n\nLater.\n\n## Milestone 3: Last\n";
    let second = format!("test -e feat_1.sh && {}", drafts("## Task 1: Two\n\nAdd it.\n"));
    // The last answer repeats the whole plan, and tries to reopen what is done.
    let third = drafts(
        "# Big\n\n### Task 1: One\n\nAgain.\n\n### Task 2: Two\n\n## Milestone 3: Last\n\n### Task 3: Three\n",
    );
    w.script("plan", &[&drafts(first), &second, &third]);
    w.run("plan --name work 'A big thing'").exits(0).says("Planned later");
    w.run("plan accept").exits(0);
    w.delivered(w.run("--full --name work"), &["feat_3.sh"]);
    assert_eq!(w.roles(), ["plan worker reviewer adversary"; 3].join(" "));
    assert_eq!(w.subjects(), ["One", "Two", "Three"]);
    has(&w.read(w.wt.join(".autopilot/plan.md")), "Later.\n\n### Task 2: Two\n\nAdd it.\n\n## Milestone 3");
}

#[test]
fn a_milestones_tasks_take_the_shape_of_the_draft() {
    let w = World::new();
    w.script(
        "plan",
        &[
            &drafts("## Milestone 1\n\n- [ ] 1. One\n- [ ] 2. Two\n\n## Milestone 2: More\n"),
            &drafts("## Task 1: Three\n\nAdd it.\n"),
        ],
    );
    w.run("plan --name work 'A big thing'").exits(0);
    w.run("plan accept").exits(0);
    w.delivered(w.run("--full --name work"), &["feat_3.sh"]);
    assert_eq!(w.subjects(), ["One", "Two", "Three"]);
}

#[test]
fn another_persons_plan_is_never_redrafted() {
    let w = World::new();
    w.write("work.md", "## Milestone 1: Core\n\n### Task 1: One\n\n## Milestone 2: More\n");
    w.delivered(w.full(), &["feat_1.sh"]);
    w.run("plan --change more --name work").exits(2);
    assert!(w.calls("plan").is_empty());
}
