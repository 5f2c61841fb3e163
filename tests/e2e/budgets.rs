//! The caps on cost and on attempts.

use crate::harness::*;

fn reserved(w: &World) -> Vec<String> {
    w.all_calls().iter().map(|call| call.var("AUTOPILOT_CALL_BUDGET_USD").unwrap().into()).collect()
}

#[test]
fn the_cost_cap_holds_across_starts_until_it_is_raised() {
    let w = World::new();
    w.set("MAX_COST_USD", 2.5).set("MAX_CALL_COST_USD", 2).set("TASK_ATTEMPTS", 2);
    w.script("worker", &["cost=1; break_add", "cost=1", "cost=1; break_add", "feature; mend_add"]);
    w.withheld(w.full(), 3).says("blocked");
    for _ in 0..2 {
        w.withheld(w.full(), 3).says("AUTOPILOT_MAX_COST_USD");
    }
    assert_eq!(reserved(&w), ["2", "1.5", "0.5"]);
    assert_eq!(w.status()["outcome"], "budget");
    w.delivered(w.set("MAX_COST_USD", 10).full(), &[]);
    assert_eq!(w.status()["total_cost_usd"], 3.75);
}

#[test]
fn work_that_ran_out_of_budget_before_its_review_is_not_delivered() {
    let w = World::new();
    w.withheld(w.set("MAX_COST_USD", 0.5).full(), 3).says("AUTOPILOT_MAX_COST_USD");
    w.delivered(w.set("MAX_COST_USD", 0.75).full(), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn calls_side_by_side_cannot_both_reserve_the_last_money() {
    let w = World::new();
    w.set("CODEX_CMD", "agent").set("MAX_COST_USD", 0.5);
    w.withheld(w.full(), 3).says("AUTOPILOT_MAX_COST_USD");
    assert_eq!(w.status()["total_cost_usd"], 0.5);
}

#[test]
fn the_pass_cap_holds_across_starts_and_where_costs_are_unknown() {
    let w = World::new();
    w.set("MAX_PASSES", 3).set("TASK_ATTEMPTS", 2).script("worker", &["cost=null; break_add"]);
    w.withheld(w.full(), 3).says("unknown").never_says("$0.00");
    for _ in 0..2 {
        w.withheld(w.full(), 3).says("AUTOPILOT_MAX_PASSES");
    }
    assert_eq!(w.roles(), "worker worker worker");
}

#[test]
fn a_lost_call_counts_as_the_mean_call() {
    let w = World::new();
    w.plan(2);
    w.set("MAX_COST_USD", 5)
        .script("worker:1", &["cost=2; feature"])
        .script("worker:2", &["hang", "feature"]);
    let run = w.spawn("--full work.md");
    w.reached("hanging");
    run.signal(Signal::SIGKILL).wait();
    w.full_with("--until 04-implement").exits(0).says("unknown cost");
    assert_eq!(reserved(&w), ["5", "3", "1"]);
}

#[test]
fn a_running_run_takes_up_a_changed_cap() {
    for (before, after, code) in [("50", "0.25", 3), ("0.25", "50", 0)] {
        let w = World::new();
        w.run(&format!("set MAX_COST_USD {before}")).exits(0);
        w.script("worker", &["reach working; await go; feature"]);
        let run = w.spawn("--full work.md");
        w.reached("working");
        w.run(&format!("set MAX_COST_USD {after}")).exits(0);
        w.write("../go", "");
        run.wait().exits(code);
        assert_eq!(w.calls("reviewer").is_empty(), code == 3);
    }
}
