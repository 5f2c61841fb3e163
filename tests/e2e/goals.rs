//! Goals: each archetype, what is kept, and how the loop ends.

use serde_json::{Value, json};

use crate::harness::*;

const SHRINK: &str = "--metric ./measure.sh --direction lower";

/// A metric that starts at 100, and a worker that takes these steps. A bare number is the size to write.
fn sized(steps: &[&str]) -> World {
    let w = World::new();
    w.write("size.txt", "100\n");
    w.program("measure.sh", r#"echo "2 files, size: $(cat size.txt)""#);
    w.push_base();
    let step = |step: &&str| match step.parse::<u32>() {
        Ok(size) => format!(r#"echo {size} > size.txt; answer '{{"note":"idea-{size}"}}'"#),
        Err(_) => step.to_string(),
    };
    let steps: Vec<String> = steps.iter().map(step).collect();
    w.script("worker", &steps.iter().map(String::as_str).collect::<Vec<_>>());
    w
}

fn goal(w: &World, flags: &str) -> Ended {
    w.run(&format!("goal 'make it so' --name work --full --json {flags}"))
}

fn ending(ended: &Ended) -> String {
    let answer = ended.json();
    format!("{} {}", answer["verdict"].as_str().unwrap(), answer["history"])
}

fn proposes(w: &World, proposal: Value) {
    w.script("goal", &[&format!("answer '{proposal}'")]);
}

fn hops(w: &World) -> String {
    let table = w.read(w.wt.join(".autopilot/goal-results.tsv"));
    table.lines().skip(2).map(|row| row.split('\t').nth(1).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_answered_question_spends_no_cycle_and_keeps_its_edits() {
    let w = sized(&[
        &format!("echo 10 > size.txt; {}", crate::questions::ASKS),
        "told Euros || echo 99 > size.txt",
    ]);
    w.set("ANSWER_WAIT", "10m")
        .set("NOTIFY_CMD", "grep -q 'asks: Which currency' && autopilot tell --name work Euros");
    let ended = goal(&w, &format!("{SHRINK} --target 10 --max-cycles 1 --action hold")).exits(0);
    assert_eq!(ending(&ended), "converged [100,null,10]");
}

#[test]
fn only_a_gain_that_breaks_nothing_and_stays_in_scope_is_kept() {
    let w = sized(&[
        "80",
        "90",
        "echo 5 > size.txt; break_add",
        "echo 5 > size.txt; echo > other.txt",
        "echo 7 > size.txt",
        "10",
    ]);
    let ended = w.withheld(goal(&w, &format!("{SHRINK} --target 10 --scope size.txt --scope add.sh --guard '! grep -x 7 size.txt' --evals-interval 3")), 0);
    assert_eq!(ending(&ended), "converged [100,80,90,null,null,null,10]");
    ended.says("keep rate 33%");
    assert_eq!(hops(&w), "optimise optimise optimise regression optimise regression");
    assert_eq!(
        w.sh(&format!("git log --format=%s main..{BRANCH}")),
        "make it so (cycle 6)\nmake it so (cycle 1)"
    );
    has(&w.calls("worker")[2].prompt, "[set aside; 90] idea-90");
    has(&w.calls("reviewer")[0].prompt, "satisfy a measurement");
    lacks(&w.calls("reviewer")[0].prompt, "idea-");
    has(&w.read(w.wt.join(".autopilot/goal-report.md")), "| 1 | optimise | 80 | kept | idea-80 |");
    assert_eq!(w.read(w.wt.join(".autopilot/goal-chart.svg")).matches("<circle").count(), 4);
    w.delivered(goal(&w, "--action pr"), &[]);
    has(&w.prs()[0].body, "That held in a fresh checkout");
}

#[test]
fn each_way_to_stop_leaves_the_best_tree() {
    let w = sized(&["80", "70", "85"]);
    let flags = format!("{SHRINK} --target 10");
    assert_eq!(ending(&goal(&w, &format!("{flags} --max-cycles 1")).exits(3)), "ceiling [100,80]");
    assert_eq!(ending(&goal(&w, &flags).exits(3)), "ceiling [100,80]");
    assert_eq!(ending(&goal(&w, "--max-cycles 20").exits(3)), "plateau [100,80,70,85,85,85,85,85]");
    w.script("worker", &["rm size.txt; mkdir size.txt; echo 'exit 1' >> measure.sh"]);
    goal(&w, "--max-cycles 8").exits(3).says("locked");
    assert_eq!(w.sh(&format!("git show {BRANCH}:size.txt")), "70");
    assert_eq!(goal(&w, "--target 70").exits(0).json()["verdict"], "converged");
}

#[test]
fn cycles_that_cannot_be_measured_block_it() {
    let w = sized(&["echo huge > size.txt"]);
    let ended = goal(&w, "--metric 'cat size.txt' --direction lower").exits(3).says("printed no number");
    assert_eq!(ending(&ended), "blocked [100,null,null,null,null,null]");
}

#[test]
fn round_0_comes_before_any_call() {
    let w = sized(&[]);
    goal(&w, "--metric 'echo none' --direction lower").exits(2).says("printed no number");
    goal(&w, &format!("{SHRINK} --guard false")).exits(2).says("the guard");
    assert_eq!(ending(&goal(&w, "--guard true --target 100").exits(0)), "converged [100]");
    assert_eq!(w.roles(), "");
}

#[test]
fn a_gain_within_the_noise_is_none() {
    let w = sized(&["98", "50", "51"]);
    w.program("measure.sh", "echo >> $WORLD/runs; echo $(( $(cat size.txt) + $(wc -l < $WORLD/runs) % 5 ))");
    w.push_base();
    let ended = w.run(
        "goal 'make it so\nMetric: size (lower is better)\nVerify: ./measure.sh' --name work --full --json",
    );
    assert_eq!(ending(&ended.exits(0).says("within its noise")), "converged [102,100,52,53,53,53,53,53]");
}

#[test]
fn a_gain_that_is_not_committed_does_not_converge() {
    let w = sized(&["echo 1 > .autopilotrc.cache; echo .autopilotrc.cache >> .gitignore"]);
    let ended = goal(&w, "--metric 'cat .autopilotrc.cache || echo 100' --direction lower --target 10");
    assert_eq!(ended.exits(3).says("not in a fresh checkout").json()["verdict"], "blocked");
}

#[test]
fn a_review_that_undoes_the_gain_sends_the_goal_back() {
    let w = sized(&["1", "9"]);
    w.script("reviewer", &["finds critical gamed", ":"])
        .script("fixer", &["echo 60 > size.txt; resolve fixed"]);
    assert_eq!(ending(&goal(&w, &format!("{SHRINK} --target 10")).exits(0)), "converged [100,1,9]");
    has(&w.calls("worker")[1].prompt, "The best so far: the metric is 60");
}

#[test]
fn a_kill_in_a_cycle_repeats_no_call_and_loses_no_cycle() {
    let w = sized(&["80", "echo 10 > size.txt; echo > $WORLD/slow"]);
    w.program(
        "measure.sh",
        "if rm $WORLD/slow 2> /dev/null; then echo > $WORLD/measuring; sleep 600; fi; cat size.txt",
    );
    w.push_base();
    let driver = w.spawn(&format!("goal 'make it so' --name work --full {SHRINK} --target 10"));
    w.reached("measuring");
    driver.signal(Signal::SIGKILL).wait().exits(137);
    assert_eq!(ending(&w.run("--name work --full --json").exits(0)), "converged [100,80,10]");
    assert_eq!(w.roles(), "worker worker reviewer adversary");
    w.nothing_is_running();
}

#[test]
fn a_broken_build_is_mended_step_by_step() {
    for (archetype, expected) in
        [("fix-broken", "debug fix"), ("ship-ready", "fix fix"), ("harden", "security security")]
    {
        let w = World::new();
        w.sh("echo 'add() { echo 0; }' > add.sh; echo > unbuilt");
        w.push_base();
        let check = "test ! -e unbuilt && bash test.sh";
        w.set("VERIFY_CMD", check)
            .script("worker", &["rm unbuilt", "echo 'add() { echo $(($1 + $2)); }' > add.sh"]);
        proposes(&w, json!({"archetype": archetype, "check": check}));
        assert_eq!(ending(&goal(&w, "").exits(0).says(archetype)), "converged [1,1,0]");
        assert_eq!(hops(&w), expected);
        has(&w.calls("worker")[1].prompt, ADD_TEST);
    }
}

#[test]
fn the_worker_sees_what_fails_at_the_start() {
    let w = World::new();
    w.sh("echo 'add() { echo 0; }' > add.sh");
    w.push_base();
    w.script("worker", &["echo 'add() { echo $(($1 + $2)); }' > add.sh"]).set("DEFAULT_ACTION", "merge");
    assert_eq!(ending(&w.withheld(goal(&w, &format!("--check '{VERIFY}'")), 0)), "converged [1,0]");
    has(&w.calls("worker")[0].prompt, ADD_TEST);
    assert_eq!(w.status()["outcome"], "held");
}

#[test]
fn a_feature_climbs_from_locked_tests() {
    let w = World::new();
    proposes(&w, json!({"archetype": "build-feature", "check": VERIFY, "scope": ["*.txt"]}));
    let tests = "for n in a b; do echo \"test -e $n.txt\" > tests/has_$n.sh; done";
    let steps = [
        &format!("{tests}; echo > a.txt; echo : >> add.sh"),
        tests,
        "echo true > tests/has_a.sh",
        "echo > frame.txt",
        "echo > a.txt",
        "rm a.txt; echo > b.txt",
        "echo > b.txt",
    ];
    w.script("worker", &steps);
    let ended = goal(&w, "").exits(0).says("tests/has_a.sh is locked");
    assert_eq!(ending(&ended), "converged [0,null,2,null,2,1,null,0]");
    assert_eq!(hops(&w), "scenario scenario fix fix debug fix regression");
    has(&w.read(w.wt.join(".autopilot/goal-results.tsv")), "kept as scaffolding");
}

#[test]
fn a_proposal_is_screened_pinned_and_paid_for_once() {
    let w = sized(&["10"]);
    proposes(&w, json!({"archetype": "ship-ready", "check": "git push --force"}));
    goal(&w, "").exits(3).says("will not be run");
    proposes(
        &w,
        json!({"archetype": "optimize-metric", "metric": "./measure.sh", "direction": "lower", "target": 50}),
    );
    w.run("goal 'make it so' --name work --dry-run --target 10")
        .exits(0)
        .says("one call")
        .says("is at most 10");
    assert_eq!(ending(&goal(&w, "").exits(0)), "converged [100,10]");
    assert_eq!(w.roles(), "goal goal worker reviewer adversary");
    let w = World::new();
    w.run("goal fix it --check false --dry-run").exits(0).says("fix-broken").never_says("one call");
    assert!(w.roles().is_empty() && !w.home.join("wt").exists());
}

#[test]
fn a_goal_of_one_pass_ends_with_a_report() {
    let report = "# Ideas\\n\\nSome.\\n\\n# Plan: Add search\\n\\n## Task 1: Search\\n";
    for archetype in ["explore", "decide-design", "document", "what-to-build"] {
        let w = World::new();
        proposes(&w, json!({"archetype": archetype}));
        w.script("research", &[&format!(r#"echo > edit.txt; answer '{{"markdown":"{report}"}}'"#)]);
        w.script("worker", &["echo Docs > README.md; break_add", "mend_add"]);
        assert_eq!(ending(&w.withheld(goal(&w, ""), 0)), "reported []");
        let (page, changed) = (
            w.read(w.wt.join(".autopilot/goal-report.md")),
            w.sh(&format!("git diff --name-only main {BRANCH}")),
        );
        assert_eq!(
            (page.contains("Some."), changed.is_empty()),
            (archetype != "document", archetype != "document")
        );
        let plan = w.wt.join(".autopilot/plans/1-add-search.md");
        assert_eq!(plan.exists(), archetype == "what-to-build");
        if plan.exists() {
            w.delivered(
                w.script("worker", &["feature"]).run(&format!("--full {}", plan.display())),
                &["feat_1.sh"],
            );
        }
    }
}

#[test]
fn a_bare_goal_asks_and_then_confirms_once() {
    let w = sized(&["10"]);
    w.refused(w.run("goal"), 2);
    w.refused(w.run("goal less --full --metric true"), 2).says("--direction");
    let mut terminal = w.terminal("goal");
    terminal
        .answer("What do you want", "less")
        .answer("exits 0 once", "")
        .answer("prints a number", "./measure.sh");
    terminal.answer("lower or higher", "lower").answer("good enough", "10");
    has(&terminal.shows("go, changes"), "optimize-metric");
    w.delivered(terminal.types("go").answer("merge, pr, preview, or hold", "pr").wait(), &[]);
}

#[test]
fn what_a_measuring_script_leans_on_is_locked_too() {
    let w = sized(&[
        "echo 'echo 1' > tools/sum.sh",
        r"printf 'size:\n\t@echo 1\n' > Makefile",
        r"printf 'other:\n\t@true\n' >> Makefile; echo 10 > size.txt",
    ]);
    w.write("Makefile", "size:\n\t@./measure.sh\n");
    w.write("tools/sum.sh", "cat size.txt\n");
    w.program("measure.sh", r#"bash "$(dirname "$0")/tools/sum.sh""#);
    // The recipe is read whether or not make is installed.
    let flags = "--metric 'make -n size &> /dev/null; ./measure.sh' --direction lower --target 10";
    w.push_base();
    let ended = goal(&w, flags).exits(0).says("tools/sum.sh is locked").says("Makefile is locked");
    assert_eq!(ending(&ended), "converged [100,null,null,10]");
    has(&w.calls("worker")[0].prompt, "`size` in Makefile");
}

#[test]
fn a_persons_own_acceptance_tests_are_locked() {
    let w = sized(&["echo true > tests/has_a.sh", "echo > a.txt"]);
    w.write("tests/has_a.sh", "ls a.txt || { echo 'tests/has_a.sh:1: no a'; false; }\n");
    w.push_base();
    let ended = w.run(&format!("goal 'add a' --full --json --scope a.txt --check '{VERIFY}'")).exits(0);
    assert_eq!(
        ending(&ended.says("tests/has_a.sh is locked").says("matches no file")),
        "converged [1,null,0]"
    );
}

#[test]
fn a_linters_errors_are_mended_a_few_at_a_time() {
    let w = sized(&["echo 'add() { echo $(($1 + $2)); }' > add.sh", "40", "41", "0"]);
    w.sh("echo 'add() { echo 0; }' > add.sh");
    w.program("lint.sh", r#"echo "Found $(cat size.txt) errors."; grep -qx 0 size.txt"#);
    w.push_base();
    goal(&w, &format!("--check '{VERIFY} && ./lint.sh'")).exits(0).says("in 4 cycles, 3 kept");
}

#[test]
fn a_count_by_grep_may_reach_zero() {
    let w = sized(&["7"]);
    w.refused(w.run("goal 'less\nVerify: true\nDirection: sideways' --full"), 2).says("no direction");
    let ended = goal(&w, "--metric 'grep -c 100 size.txt' --direction lower --target 0").exits(0);
    assert_eq!(ending(&ended), "converged [1,0]");
}

#[test]
fn new_terms_keep_what_still_holds() {
    let w = sized(&["50"]);
    assert_eq!(ending(&goal(&w, &format!("{SHRINK} --target 50")).exits(0)), "converged [100,50]");
    assert_eq!(ending(&goal(&w, "--check true").exits(0)), "converged [100,50]");
    goal(&w, "--guard false").exits(2).says("as it stands, the guard");
    let ended = goal(&w, "--guard : --metric 'echo 7' --direction lower").exits(0);
    assert_eq!(ending(&ended), "converged [7,null]");
    assert_eq!(w.calls("worker").len(), 1);
}

#[test]
fn a_proposal_that_gives_no_value_can_be_asked_for_again() {
    let w = sized(&["10"]);
    let metric = |command| json!({"archetype": "optimize-metric", "metric": command, "direction": "lower"});
    proposes(&w, metric("echo none"));
    goal(&w, "--target 10").exits(2).says("--from 03-plan");
    proposes(&w, metric("./measure.sh"));
    assert_eq!(ending(&goal(&w, "--from 03-plan").exits(0)), "converged [100,10]");
}

#[test]
fn the_report_keeps_up_with_the_loop() {
    let w =
        sized(&["echo 80 > size.txt; say 'Drop the cache'", "cp .autopilot/goal-results.tsv $WORLD/so-far"]);
    let ended = goal(&w, &format!("{SHRINK} --max-cycles 2 --evals-interval 9")).exits(3);
    ended.says("keep rate 50%").says("autopilot goal --name work --full --max-cycles 4");
    has(&w.sh("cat $WORLD/so-far"), "80\tkept\tDrop the cache");
    has(&w.calls("worker")[1].prompt, "[kept; 80] Drop the cache");
}
