//! Mutants on their way through a review. What is mutated, and what catches a mutant, are tables in `gate/mutants/`.

use serde_json::json;

use crate::harness::*;

/// The harness has only bash, so the tests read `fee.py`, whose lines are also bash once their spaces are gone.
const CHECK: &str = r#"eval "$(tr -d ' ' < fee.py)"; test"#;

#[test]
fn the_finding_on_survivors_is_fixed_only_once_the_tests_catch_them() {
    let w = World::new();
    w.unset("MUTANTS");
    w.write("../fee.py", "a = 1\nb = 2\nc = 3\nd = 4\n");
    w.write("../strong.sh", format!("{CHECK} $a$b$c = 123\n"));
    w.script("worker", &["cp $WORLD/fee.py ."]);
    w.script("adversary", &["", "rules c1-u-001 drop"]);
    w.script(
        "fixer",
        &[
            "{ echo '# Fees.'; cat $WORLD/fee.py; } > fee.py; resolve fixed",
            "cp $WORLD/strong.sh tests/fee.sh; resolve fixed",
        ],
    );
    w.delivered(w.full(), &["tests/fee.sh"]).says("mutants: 0 of 4 caught").says("mutants: 3 of 4 caught");

    assert_eq!(w.roles(), "worker reviewer adversary fixer reviewer adversary fixer final-review");
    has(&w.calls("reviewer")[0].prompt, "Source changed, and no test did");
    has(&w.calls("fixer")[0].prompt, "fee.py:4: `4` became `5`");
    has(&w.calls("fixer")[1].prompt, "fee.py:5: `4` became `5`");
    let finding = &w.view("feedback.json")["items"][0];
    assert_eq!([&finding["source"], &finding["status"]], ["mutant", "fixed"]);
    has(&w.prs()[0].body, "`fee.py:5`: `4` became `5`");
    lacks(&w.prs()[0].body, "caught none");
    let survivor = json!({"file": "fee.py", "line": 5, "before": "4", "after": "5"});
    let receipt = w.run_in(&w.wt, "audit --json").exits(0).json();
    assert_eq!(receipt["mutants"], json!({"tried": 4, "caught": 3, "survivors": [survivor]}));
    w.nothing_is_running();
}
