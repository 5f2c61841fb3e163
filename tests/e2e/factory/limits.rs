//! Spend and usage limits hold across workers.

use super::*;

#[test]
fn the_cap_holds_across_workers_and_starts() {
    let w = with_plans(&[("a", "none"), ("b", "none"), ("c", "none")]);
    let start = |usd: &str| start("plans", &format!("--action merge --max-workers 3 --max-cost {usd}"));
    for _ in 0..2 {
        w.run(&start("1")).exits(3).says("$1.00 of the cap").says("--max-cost");
        assert_eq!((w.all_calls().len(), &status(&w)["total_cost_usd"]), (4, &1.0.into()));
        lacks(&states(&w), "failed");
    }
    w.run(&start("50")).exits(0);
    assert_eq!(w.all_calls().len(), 9);
}

#[test]
fn a_usage_limit_pauses_every_worker() {
    let w = with_plans(&[("a", "none"), ("b", "none"), ("c", "none")]);
    let step = format!("case $PWD in */a) await at-b; usage_limit 3000;; esac; reach at-b; await go; {WORK}");
    w.script("worker", &[&step]);
    let factory = w.spawn(&start("plans", "--action merge"));
    wait_for("the hold", || status(&w)["hold"].as_str().map(|hold| has(hold, "usage limit")));
    w.write(w.root.join("go"), "");
    wait_for("the other worker to wait", || {
        job(&w, "b")["reason"].as_str().filter(|why| why.contains("usage limit")).map(drop)
    });
    assert_eq!(w.roles(), "worker worker");
    factory.signal(Signal::SIGINT).wait().exits(130);
}
