//! Finds the checks that a failing test kept from running, as `pytest && mypy .` skips mypy.
//!
//! The output cannot show what never started. So the command itself is read, with the recipes and scripts
//! that it runs.

mod programs;

mod steps;
#[cfg(test)]
mod tests;

use self::programs::Kind;
use self::steps::Step;
use super::RunnerFamily;
use crate::model::text::{self, pattern};

/// Gives the text of a file, by its path from the top of the checkout.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Returns a clause that says what a failing test of `command` may hide, or `None` if it hides nothing.
/// `suites` are the formats of the suites in the command's output.
pub fn hidden_by_failure(command: &str, suites: &[RunnerFamily], read: ReadFile) -> Option<String> {
    let steps = match steps::steps(command, read) {
        Ok(steps) => steps,
        Err(why) => return Some(format!("the command cannot be followed to its end, as {why}")),
    };
    let shown = |command: &str| text::line(command, 80);
    let failing_steps = failing_steps(&steps, suites);
    for &at in &failing_steps {
        let step = &steps[at];
        if step.fails_fast {
            return Some(format!("`{}` stops at the first failure", shown(&step.text)));
        }
        if let Some(later) = &step.skips {
            return Some(format!(
                "a failure of `{}` keeps `{}` from running",
                shown(&step.text),
                shown(later)
            ));
        }
    }
    for (at, step) in steps.iter().enumerate() {
        if step.is_deferred && is_other_check(step) && !failing_steps.contains(&at) {
            return Some(format!("a failing test hides the exit code of `{}`", shown(&step.text)));
        }
    }
    None
}

/// Whether a step may be a check that runs no tests, and whose failure would show only in the exit code.
fn is_other_check(step: &Step) -> bool {
    // A condition such as `[ -n "$A" ] || A=1` checks nothing.
    let is_condition = step.text.starts_with('[') || step.text.starts_with("test ");
    // If later steps depend on this step, its failure shows in their missing output.
    matches!(step.kind, Kind::Tool | Kind::Unknown) && !is_condition && step.skips.is_none()
}

/// Returns the target in a line in which make reports a failure. With `-k`, several targets may fail behind
/// one exit code.
pub fn failed_target(line: &str) -> Option<&str> {
    if !line.contains(": *** [") {
        return None;
    }
    let report = pattern!(r"^g?make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(.+)\] ");
    Some(report.captures(line)?.get(1)?.as_str())
}

/// Returns the positions of the steps that may have printed the failing tests.
///
/// Each suite in the output is matched to the first step that runs its kind of runner.
fn failing_steps(steps: &[Step], suites: &[RunnerFamily]) -> Vec<usize> {
    let mut unmatched = suites.to_vec();
    let mut failing_steps = Vec::new();
    let mut is_certain = true;
    for (at, step) in steps.iter().enumerate() {
        match step.kind {
            Kind::Runner(family) => {
                let Some(own) = unmatched.iter().position(|suite| *suite == family) else { continue };
                unmatched.remove(own);
                if family.prints_many_suites() {
                    unmatched.retain(|suite| *suite != family);
                }
                // This runner was seen to start, so no earlier step has ended the command. An earlier step
                // still matters if it stopped its own tests at a failure.
                if is_certain {
                    failing_steps.retain(|earlier: &usize| {
                        steps[*earlier].fails_fast && steps[*earlier].skips.is_none()
                    });
                }
                failing_steps.push(at);
                is_certain &= !step.repeats;
            }
            Kind::Tests => {
                failing_steps.push(at);
                // This step may have printed any of the suites, so a later match proves nothing.
                is_certain = false;
            }
            Kind::NoCheck | Kind::Tool | Kind::Unknown => {}
        }
    }
    if failing_steps.is_empty() {
        failing_steps
            .extend((0..steps.len()).filter(|at| matches!(steps[*at].kind, Kind::Runner(_) | Kind::Unknown)));
    }
    failing_steps
}
