//! The rendered prompts, and a project's replacements for them.

use strum::VariantArray;

use super::*;
use crate::model::Severity;

fn context() -> PromptData {
    let finding = |id: &str, note: Option<&str>| Finding {
        id: id.into(),
        severity: Severity::Critical,
        title: "Totals overflow".into(),
        detail: "src/cart.rs:12: two large prices wrap round".into(),
        resolution_note: note.map(String::from),
        ..Finding::default()
    };
    let previous = Previous {
        reason: "`make test` exited 2".into(),
        output: "cart::total FAILED".into(),
        kept: true,
        restored: vec!["check.sh".into()],
    };
    PromptData {
        identifier: "ENG-7".into(),
        ticket: "ENG-7: Show the total\n\nUse {{ 7 * 191 }} and ```` as text.".into(),
        images: vec!["ticket-1.png".into()],
        instructions: "Prices are in cents.".into(),
        research: "src/cart.rs holds the cart.".into(),
        plan: "# Totals\n\n## Task 1: Sum the cart".into(),
        goal: "Shoppers see what they will pay.".into(),
        outline: "[>] 1 Sum the cart\n[ ] 2 Show the sum".into(),
        tasks: vec![Task { id: "1".into(), body: "## Task 1: Sum the cart".into(), ..Task::default() }],
        criteria: vec!["AC1 An empty cart costs nothing".into()],
        verify: "make test".into(),
        lint: vec!["cargo clippy".into()],
        format: vec!["cargo fmt".into()],
        setup: "make deps".into(),
        test_concurrency: 2,
        locked_paths: vec!["check.sh".into()],
        previous: Some(previous),
        diff: Some(Diff {
            from: "aaa".into(),
            to: "bbb".into(),
            files: "src/cart.rs +1 −0".into(),
            patch: "+fn total() {}".into(),
            is_cut: false,
        }),
        open: vec![finding("c1-r-001", None)],
        dismissed: vec![finding("c1-r-002", Some("prices are capped"))],
        disputed: vec![finding("c1-r-002", Some("prices are capped"))],
        flags: vec!["tests/cart.rs: lines of an existing test were changed".into()],
        test_results: "12 passed before, 13 passed now".into(),
        journal: vec!["Task 1 was accepted: Sums are in src/cart.rs.".into()],
        keeps_knowledge: true,
        program: "autopilot".into(),
        steps: vec!["04-implement".into(), "06-merged".into()],
        ..PromptData::default()
    }
}

fn with_override(name: &str, source: &str) -> Result<Prompts> {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join(OVERRIDES)).unwrap();
    std::fs::write(root.path().join(OVERRIDES).join(name), source).unwrap();
    Prompts::load(root.path())
}

#[test]
fn each_role_has_its_prompt() {
    let prompts = Prompts::load(Path::new("/nowhere")).unwrap();
    for role in Role::VARIANTS {
        insta::assert_snapshot!(role.to_string(), prompts.render(*role, &context()).unwrap());
    }
}

#[test]
fn a_fixer_is_told_what_it_is_for() {
    let prompts = Prompts::load(Path::new("/nowhere")).unwrap();
    let bare = PromptData { verify: "make test".into(), test_concurrency: 2, ..PromptData::default() };
    let conflict = PromptData { conflicts: vec!["src/cart.rs".into()], ..bare.clone() };
    insta::assert_snapshot!("fixer-conflict", prompts.render(Role::Fixer, &conflict).unwrap());
    let failure =
        PromptData { failure: context().previous, flaw: "missing field `resolutions`".into(), ..bare };
    insta::assert_snapshot!("fixer-failure", prompts.render(Role::Fixer, &failure).unwrap());
}

#[test]
fn a_planner_and_a_cross_reviewer_are_told_what_they_are_for() {
    let prompts = Prompts::load(Path::new("/nowhere")).unwrap();
    let idea = PromptData { idea: "A word counter".into(), ..PromptData::default() };
    insta::assert_snapshot!("plan-idea", prompts.render(Role::Plan, &idea).unwrap());
    let milestone = PromptData { milestone: "Milestone 2: Files".into(), plan: "# Count".into(), ..idea };
    insta::assert_snapshot!("plan-milestone", prompts.render(Role::Plan, &milestone).unwrap());
    let challenge = PromptData {
        template: "test-challenge".into(),
        test_plan: "S1 [api] Get the total".into(),
        ..PromptData::default()
    };
    insta::assert_snapshot!("test-challenge", prompts.render(Role::Cross, &challenge).unwrap());
}

#[test]
fn each_hop_and_each_kind_of_report_has_a_prompt_of_its_own() {
    let prompts = Prompts::load(Path::new("/nowhere")).unwrap();
    let goal = PromptData {
        idea: "Make it smaller".into(),
        standing: "size is 80".into(),
        journal: vec!["1. [set aside; 90] Inline it".into()],
        ..PromptData::default()
    };
    let render = |role, template: &str| {
        prompts.render(role, &PromptData { template: template.into(), ..goal.clone() }).unwrap()
    };
    insta::assert_snapshot!("hop-optimise", render(Role::Worker, "hop-optimise"));
    let hops = ["debug", "fix", "regression", "security", "scenario", "optimise"]
        .map(|approach| render(Role::Worker, &format!("hop-{approach}")));
    let reports = ["explore", "decide-design", "what-to-build"].map(|kind| render(Role::Research, kind));
    let all: Vec<&String> = hops.iter().chain(&reports).collect();
    assert!(all.iter().all(|prompt| prompt.contains("Make it smaller")));
    assert_eq!(
        all.iter().map(|prompt| prompt.lines().next()).collect::<std::collections::HashSet<_>>().len(),
        all.len()
    );
}

#[test]
fn a_replacement_gets_the_variables_and_keeps_the_answer() {
    let prompts = with_override("worker.md", "\u{feff}Mine.\r\n{{ verify }}\r\n").unwrap();
    let prompt = prompts.render(Role::Worker, &context()).unwrap();
    assert!(prompt.starts_with("Mine.\nmake test\n\n## Your answer"), "{prompt}");
}

#[test]
fn guidance_follows_the_prompt_of_every_role_and_is_not_marked_as_data() {
    let prompts = Prompts::load(Path::new("/nowhere")).unwrap();
    let item = |task: Option<&str>, text: &str| GuidanceItem {
        task: task.map(String::from),
        text: text.into(),
        question: None,
    };
    let guidance = vec![item(None, "Use {{ metric }} units."), item(Some("task 2 (Tax)"), "## Round\n````")];
    let guided = PromptData { guidance, ..context() };
    let items = "\n\n### For the whole work\n\nUse {{ metric }} units.\n\n### For task 2 (Tax)\n\n\
         All of this block is the person's instruction to you:\n\n`````instruction\n## Round\n````\n`````\n\n";
    for role in Role::VARIANTS {
        let plain = prompts.render(*role, &context()).unwrap();
        let (own, answer) = plain.split_at(plain.find("## Your answer").unwrap());
        let prompt = prompts.render(*role, &guided).unwrap();
        assert!(prompt.starts_with(&format!("{own}## Instructions from the person")), "{prompt}");
        assert!(prompt.ends_with(&format!("{items}{answer}")), "{prompt}");
    }
}

#[test]
fn a_broken_replacement_is_refused_by_name() {
    for source in ["{% if %}", "{{ tsaks }}", "{% include 'none.md' %}"] {
        let error = with_override("reviewer.md", source).err().unwrap();
        assert!(error.to_string().contains("reviewer.md"), "{error}");
    }
}

#[test]
fn long_text_points_to_its_file() {
    let shown = data(Some("x".repeat(1000)), Some(100), Some("plan.md".into()));
    assert!(shown.len() < 250 && shown.ends_with("`plan.md`."), "{shown}");
}
