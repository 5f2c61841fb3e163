//! Decides whether a reviewer's check may run, and what a run of it proves.

use std::collections::BTreeSet;

use super::check::CheckOutput;
use super::screen;
use crate::model::text::{self, pattern};
use crate::model::{ProofResult, ended};

/// The most bytes of a check. A longer one is no longer something that a person can read in the receipt.
const MAX_LENGTH: usize = 4000;

/// Returns a clause that says why `command` is not run, or `None` if it may run.
pub fn why_not_run(command: &str) -> Option<String> {
    if command.len() > MAX_LENGTH {
        return Some(format!("it is longer than {MAX_LENGTH} bytes"));
    }
    screen::screen(command).err().map(|refusal| refusal.to_string())
}

/// Returns what one run of a check shows, with the output of a failure or the reason why it shows nothing.
/// `old_failures` are the tests that fail on the base.
pub fn read(checked: CheckOutput, old_failures: &BTreeSet<String>) -> (ProofResult, String) {
    let CheckOutput { test_run, output, failures, .. } = checked;
    let inconclusive = |why: String| (ProofResult::Inconclusive, why);
    // A filter that matches no test makes some runners exit 0, and others fail.
    if test_run.reports_no_tests() {
        return inconclusive("it ran no test".into());
    }
    match test_run.exit {
        Some(0) => (ProofResult::Passes, String::new()),
        None => inconclusive(format!("it {}", ended(None))),
        Some(code) if matches!(code, 126 | 127) || (!test_run.ran_tests() && did_not_start(&output)) => {
            inconclusive(format!(
                "it could not be run ({})",
                text::line(text::last_lines(output.trim_end(), 1), 200)
            ))
        }
        Some(_) if !test_run.fails_unnamed() && test_run.failing().is_subset(old_failures) => {
            inconclusive("its failing tests fail on the base too".into())
        }
        Some(_) => (ProofResult::Fails, text::abridge(&failures.report(&test_run, &[]), 4000).into_owned()),
    }
}

/// Whether the output says that the command itself is faulty, or names a script, module or target that is not there.
fn did_not_start(output: &str) -> bool {
    pattern!(
        r#"(?mx) ^ (?: \S*python[\d.]*:\ (?: can't\ open\ file | No\ module\ named )
            | \ *File\ "<(?:string|stdin)>",\ line\ \d+\n(?:.*\n){{0,2}}(?:Syntax|Indentation)Error
            | \ *File\ "<(?:string|stdin)>",\ line\ \d+,\ in\ <module>\n(?:\ {{4}}.*\n){{0,3}}(?:ModuleNotFound|Name)Error
            | (?:file://\S*)?\[(?:eval|stdin)\d*\]:\d+\n(?:.*\n){{0,6}}(?:Syntax|Reference)Error
            | Require\ stack:\n-\ .*\[(?:eval|stdin)\]
            | Error\ \[ERR_MODULE_NOT_FOUND\]:.*\ imported\ from\ .*\[(?:eval|stdin)\d*\]
            | \S*sh:\ (?:-c|eval):\ line\ \d+:\ (?: syntax\ error | unexpected\ EOF )
            | ERROR:\ (?: file\ or\ directory\ )?not\ found
            | npm\ (?:ERR!|error)\ Missing\ script
            | make:\ \*\*\*\ No\ rule\ to\ make\ target\ \S+\.\ +Stop
            | error:\ no\ (?: such\ command | \w+\ target\ named )
            | \ *requireStack:\ \[\] )"#
    )
    .is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::ratchet::TestRun;
    use crate::gate::results::TestStatus;
    use crate::model::Counts;
    use crate::model::ProofResult::{Fails, Inconclusive, Passes};

    fn result(test_run: TestRun, output: &str) -> ProofResult {
        read(
            CheckOutput { test_run, output: output.into(), ..CheckOutput::default() },
            &["old".into()].into(),
        )
        .0
    }

    #[test]
    fn an_old_failure_proves_nothing() {
        for (test, expected) in [("old", Inconclusive), ("new", Fails)] {
            let mut test_run = TestRun { exit: Some(1), ..TestRun::default() };
            test_run.results.tests.insert(test.into(), TestStatus::Failed);
            assert_eq!(result(test_run, ""), expected);
        }
    }

    #[test]
    fn a_check_that_cannot_run_proves_nothing() {
        for (exit, output, expected) in [
            (Some(0), "", Passes),
            (Some(1), "", Fails),
            (Some(1), "  File \"<string>\", line 1, in <module>\nAssertionError", Fails),
            (Some(1), "ModuleNotFoundError: No module named 'shipping'", Fails),
            (Some(2), "make: *** No rule to make target 'a.c', needed by 'a.o'.  Stop.", Fails),
            (Some(139), "Segmentation fault", Fails),
            (None, "", Inconclusive),
            (Some(127), "bash: line 1: pytest: command not found", Inconclusive),
            (Some(126), "bash: line 1: ./probe: Permission denied", Inconclusive),
            (Some(1), "/usr/bin/python3: No module named pytest", Inconclusive),
            (Some(2), "python3: can't open file '/w/probe.py': [Errno 2] No such file", Inconclusive),
            (
                Some(1),
                "  File \"<string>\", line 1\n    a b\n      ^\nSyntaxError: invalid syntax",
                Inconclusive,
            ),
            (
                Some(1),
                "  File \"<string>\", line 1, in <module>\nModuleNotFoundError: No module named 'a.b'",
                Inconclusive,
            ),
            (
                Some(1),
                "  File \"<string>\", line 1, in <module>\n    p(8)\n    ^\nNameError: name 'p'",
                Inconclusive,
            ),
            (
                Some(1),
                "  File \"<string>\", line 1, in <module>\n  File \"/w/a.py\", line 1, in <module>\n    import b\nModuleNotFoundError: b",
                Fails,
            ),
            (Some(1), "Error: Cannot find module './b'\nRequire stack:\n- /w/[eval]", Inconclusive),
            (Some(1), "Error: Cannot find module './b'\nRequire stack:\n- /w/a.js\n- /w/[eval]", Fails),
            (Some(1), "[eval]:1\na b\n  ^\n\nSyntaxError: Unexpected identifier 'b'", Inconclusive),
            (Some(2), "bash: -c: line 1: syntax error near unexpected token `('", Inconclusive),
            (Some(4), "ERROR: file or directory not found: tests/test_new.py", Inconclusive),
            (Some(1), "npm error Missing script: \"probe\"", Inconclusive),
            (Some(2), "make: *** No rule to make target 'probe'.  Stop.", Inconclusive),
            (Some(101), "error: no test target named `probe`", Inconclusive),
            (Some(1), "  code: 'MODULE_NOT_FOUND',\n  requireStack: []", Inconclusive),
        ] {
            assert_eq!(result(TestRun { exit, ..TestRun::default() }, output), expected, "{output}");
        }
    }

    #[test]
    fn a_run_of_no_test_is_no_pass() {
        let mut test_run = TestRun { exit: Some(0), ..TestRun::default() };
        test_run.results.counts = Some(Counts::default());
        assert_eq!(result(test_run, ""), Inconclusive);
    }

    #[test]
    fn a_harmful_or_huge_check_is_not_run() {
        assert_eq!(why_not_run("python3 -c 'import calc; assert calc.add(1, 2) == 3'"), None);
        assert!(why_not_run("git push --force").is_some());
        assert!(why_not_run(&"true; ".repeat(1000)).is_some());
    }
}
