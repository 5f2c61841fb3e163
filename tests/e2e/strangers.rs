//! Strangers give no orders: their comments reach no agent, and their commands are not run unseen.

use serde_json::json;

use crate::harness::*;

const URL: &str = "https://github.com/acme/app/issues/100";

/// Only ann and pat have write access. The planner copies the issue's command, and rewords it.
fn world(author: &str) -> World {
    let w = World::new();
    let comment = |login: &str, association: &str| {
        let body = format!("{login} was here");
        json!({"author": {"login": login}, "authorAssociation": association, "body": body})
    };
    let issue = json!({
        "title": "Sum things", "url": URL, "state": "OPEN", "author": {"login": author},
        "authorAssociation": if author == "ann" { "MEMBER" } else { "NONE" },
        "body": "## Acceptance criteria\n\n- `mark --now` exits 0\n",
        "comments": {"nodes": [
            comment("ann", "MEMBER"), comment("pat", "NONE"), comment("rita", "MEMBER"),
            comment("reporter", "NONE"), comment("visitor", "NONE"), comment("lint", "NONE"),
        ]},
    });
    w.write("../issues/github.com/acme/app/100", issue.to_string());
    w.write("../writers", "ann\npat\n");
    w.program("../bin/mark", r#"echo "$1" >> "$WORLD/ran""#);
    let plan = json!({"markdown": "## Task 1: Sum\n\nDone when `mark --again` exits 0.\n"});
    w.script("plan", &[&format!("answer '{plan}'")]);
    w
}

/// Whose comments the research call and `ticket.json` have.
fn heard(w: &World) -> Vec<&'static str> {
    let seen = w.read("../home/wt/app/issue-100/.autopilot/ticket.json") + &w.calls("research")[0].prompt;
    let all = ["ann", "pat", "rita", "reporter", "visitor", "lint"];
    all.into_iter().filter(|login| seen.contains(&format!("{login} was here"))).collect()
}

#[test]
fn an_outsiders_issue_gives_no_command_and_no_strangers_comment() {
    let w = world("reporter");
    w.set("FOLLOW_BOTS", "lint[bot]");
    let step = json!({"topology": "command-only", "steps": [{"kind": "command", "title": "Mark", "command": "mark --now"}]});
    w.script("test-plan", &[&format!("answer '{step}'")]);
    w.delivered(w.run(&format!("--full {URL} --verify")), &["feat_1.sh"]).says("2 comments");
    assert_eq!(heard(&w), ["ann", "pat", "reporter", "lint"]);
    assert!(!w.saw("ran"));
    has(&w.calls("reviewer")[0].prompt, "AC2 Done when `mark --again`");
    has(&w.prs()[0].body, "AC1, **not run, as it is from an outsider's issue**");
}

#[test]
fn a_person_who_approves_the_plan_allows_its_commands() {
    let w = world("reporter");
    let mut terminal = w.terminal(&format!("{URL} --until 03-checkpoint"));
    terminal.shows("autopilot runs the commands among these");
    terminal.shows("mark --again");
    assert!(!w.saw("ran"));
    terminal.answer("or stop", "go").wait().exits(0);
    w.delivered(w.run(&format!("--full {URL}")), &[]);
    has(&w.read("../ran"), "--now");
}

#[test]
fn where_github_will_not_say_who_may_write_the_association_decides() {
    let w = world("ann");
    let trouble = "case $2 in */permission) echo 'Must have push access (HTTP 403)' >&2; exit 1 ;; esac";
    w.write("../gh-trouble", trouble);
    w.delivered(w.run(&format!("--full {URL}")), &[]);
    assert_eq!(heard(&w), ["ann", "rita"]);
    has(&w.read("../ran"), "--now");
}
