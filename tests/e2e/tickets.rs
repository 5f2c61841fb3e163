//! A Linear ticket is read, researched and planned, and then goes the way of a plan.

use wiremock::ResponseTemplate;

use crate::harness::mocks::Server;
use crate::harness::mocks::linear::{KEY, Linear};
use crate::harness::*;

#[test]
fn a_ticket_becomes_a_pull_request() {
    let w = World::new();
    let description = "Keep $(touch $WORLD/ran) and {{ 7 * 191 }} as text.";
    let _linear = Linear { description: description.into(), comments: 260, ..Linear::default() }.serve(&w);
    w.set("COMMIT_FORMAT", "{ticket}: {title} ({id})");
    w.delivered(w.run("--full https://linear.app/acme/issue/ENG-7/sum-things"), &["feat_1.sh", "feat_2.sh"]);
    assert_eq!(w.roles(), "research plan worker worker reviewer adversary");
    let pr = &w.prs()[0];
    assert_eq!(pr.head, "feature/eng-7-sum-things");
    has(&pr.title, "Add two features");
    assert_eq!(w.remote(&format!("log -1 --format=%s {}", pr.head)), "ENG-7: Second feature (2)");
    for words in [description, "remark 0.", "remark 259.", "The arithmetic epic", "design.example/sums"] {
        has(&w.calls("research")[0].prompt, words);
    }
    has(&w.calls("plan")[0].prompt, "add.sh holds the arithmetic");
    has(&w.read("../home/wt/app/eng-7/.autopilot/research.md"), "add.sh holds the arithmetic");
    assert!(!w.saw("ran"));
}

#[test]
fn an_id_in_any_case_and_its_url_are_one_run() {
    let w = World::new();
    let linear = Linear::default().serve(&w);
    w.run("--full eng-7 --until 02-research").exits(0);
    w.run("--full https://linear.app/acme/issue/ENG-7/sum-things --until 03-plan").exits(0);
    w.delivered(w.run("--full Eng-7"), &[]);
    assert_eq!(w.prs()[0].head, "feature/eng-7");
    assert_eq!((w.calls("research").len(), w.calls("plan").len(), linear.heard().len()), (1, 1, 1));
}

#[test]
fn only_linears_own_images_are_fetched() {
    let w = World::new();
    let stranger = Server::start(ResponseTemplate::new(200));
    let description = format!("![a]({{self}}/shot.png) ![b]({}/badge.png)", stranger.url());
    let _linear = Linear { description, ..Linear::default() }.serve(&w);
    w.run("--full ENG-7 --until 02-research").exits(0).says("badge.png");
    has(&w.read("../home/wt/app/eng-7/.autopilot/criteria/ticket-1.png"), "pixels");
    has(&w.calls("research")[0].prompt, "ticket-1.png");
    assert!(stranger.heard().is_empty());
}

#[test]
fn the_key_reaches_no_agent_and_no_file() {
    let w = World::new();
    let _linear = Linear { description: format!("Use {KEY} for it."), ..Linear::default() }.serve(&w);
    w.delivered(w.run("--full ENG-7"), &[]).never_says(KEY);
    assert_eq!(w.sh(r#"grep -rl "$LINEAR_API_KEY" ../home ../calls ../github .git || true"#), "");
}

#[test]
fn a_missing_ticket_a_bad_key_and_a_rate_limit_are_told_apart() {
    let w = World::new();
    let linear = Linear::default().serve(&w);
    w.refused(w.run("--full ENG-8"), 2).says("ENG-8").says("not found");
    w.refused(w.env("LINEAR_API_KEY", "lin_api_wrong").run("--full ENG-7"), 2).says("LINEAR_API_KEY");
    assert_eq!(linear.heard().len(), 2, "neither is tried again");
    let _busy = Linear { limited: 1, ..Linear::default() }.serve(&w);
    w.run("--full ENG-7 --until 02-research").exits(0).says("rate limit");
}

#[test]
fn without_a_key_the_agent_fetches_the_ticket() {
    let w = World::new();
    w.script("fetch", &["say 'I have no such tool.'"]);
    w.withheld(w.run("--full ENG-7"), 1).says("LINEAR_API_KEY").says("MCP");
    w.script(
        "fetch",
        &[r#"answer '{"identifier":"ENG-7","title":"Fetched title","description":"Sums.","url":""}'"#],
    );
    w.delivered(w.run("--full ENG-7"), &[]);
    has(&w.roles(), "fetch research plan worker");
    has(&w.prs()[0].title, "Fetched title");
}

#[test]
fn research_that_edits_is_undone_and_an_empty_plan_is_asked_for_again() {
    let w = World::new();
    let _linear = Linear::default().serve(&w);
    w.script("research", &[r#"echo x > scratch.txt; break_add; answer '{"markdown":"Notes"}'"#]);
    w.script("plan", &[r#"answer '{"markdown":" "}'"#, r#"answer '{"markdown":"- [ ] Only task"}'"#]);
    w.delivered(w.run("--full ENG-7"), &["feat_1.sh"]);
    assert_eq!(w.roles(), "research plan plan worker reviewer adversary");
    assert_eq!(w.remote("diff --name-only main feature/eng-7"), "feat_1.sh\ntests/feat_1.sh");
}
