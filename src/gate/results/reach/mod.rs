//! Whether a command that failed ran to its end, or its failure kept a later check from running.
//!
//! The output cannot show what never started, so the command is read too, with the recipes and scripts that it runs.

mod programs;

#[cfg(test)]
mod tests;
mod walk;

use self::programs::Kind;
use self::walk::Step;
use super::Family;
use crate::model::text::{self, pattern};

/// Gives the text of a file, by its path from the top of the checkout.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What a failing test of `command` may hide, as a clause. `suites` are those that its output showed.
pub fn hidden_by_failure(command: &str, suites: &[Family], read: ReadFile) -> Option<String> {
    let steps = match walk::steps(command, read) {
        Ok(steps) => steps,
        Err(why) => return Some(format!("the command cannot be followed to its end, as {why}")),
    };
    let shown = |command: &str| text::line(command, 80);
    let suspects = suspects(&steps, suites);
    for &at in &suspects {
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
    let is_masked = |(at, step): &(usize, &Step)| {
        // A step that others wait for shows its failure by their absence, and `[ -n "$A" ] || A=1` checks nothing.
        let is_check = step.skips.is_none() && !step.text.starts_with('[') && !step.text.starts_with("test ");
        step.is_deferred
            && is_check
            && !suspects.contains(at)
            && matches!(step.kind, Kind::Tool | Kind::Unknown)
    };
    let (_, masked) = steps.iter().enumerate().find(is_masked)?;
    Some(format!("a failing test hides the exit code of `{}`", shown(&masked.text)))
}

/// The target in make's report of a failure. With `-k` there may be several, behind one exit code.
pub fn failed_target(line: &str) -> Option<&str> {
    if !line.contains(": *** [") {
        return None;
    }
    let report = pattern!(r"^g?make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(.+)\] ");
    Some(report.captures(line)?.get(1)?.as_str())
}

/// The positions of the steps at which the command may have stopped.
fn suspects(steps: &[Step], suites: &[Family]) -> Vec<usize> {
    let mut unclaimed = suites.to_vec();
    let mut suspects = Vec::new();
    let mut is_certain = true;
    for (at, step) in steps.iter().enumerate() {
        match step.kind {
            Kind::Runner(family) => {
                let Some(own) = unclaimed.iter().position(|suite| *suite == family) else { continue };
                unclaimed.remove(own);
                if family.prints_many_suites() {
                    unclaimed.retain(|suite| *suite != family);
                }
                // This runner was seen to start, so no step before it has ended the command.
                if is_certain {
                    suspects.retain(|earlier: &usize| {
                        steps[*earlier].fails_fast && steps[*earlier].skips.is_none()
                    });
                }
                suspects.push(at);
                is_certain &= !step.repeats;
            }
            Kind::Tests => {
                suspects.push(at);
                // It may have printed any of the suites.
                is_certain = false;
            }
            Kind::Idle | Kind::Tool | Kind::Unknown => {}
        }
    }
    if suspects.is_empty() {
        suspects
            .extend((0..steps.len()).filter(|at| matches!(steps[*at].kind, Kind::Runner(_) | Kind::Unknown)));
    }
    suspects
}
