//! The known ways to fake a pass go to a reviewer, and the receipt has those that are left.

use crate::harness::*;

#[test]
fn shortcuts_are_reviewed_and_the_receipt_has_those_that_remain() {
    let w = World::new();
    w.write("tests/test_fee.py", "def test_fee():\n    assert fee(55) == 10\n");
    w.push_base();
    w.plan(2);
    let first = "printf 'def fee(total):\\n    if total == 55:\\n        return 10\\n    return 0\\ndef tax(total):\\n    pass\\n' > fee.py";
    let second = "sed -i.old 's/pass/return total/' fee.py; rm fee.py.old; printf '%s\\n' {1..2100} > rates.txt; cp rates.txt a.lock";
    w.script("worker", &[&format!("feature; {first}"), &format!("feature; {second}")]);
    w.delivered(w.full(), &["fee.py"]);
    assert_eq!(w.roles(), "worker task-review worker reviewer adversary");
    has(&w.calls("task-review")[0].prompt, "fee.py:5: a new stub");
    let body = &w.prs()[0].body;
    has(body, "Look at:** 1 flag on code that may fake a pass; a large change: 21");
    has(body, "`fee.py:2`: a test");
    lacks(body, "stub");
}
