//! Whether a step that is asked for by name may run.

use super::{Kind, Problem, Run, Step};

/// How often a master may run a step again after it has failed.
const RE_STEPS: u32 = 2;

impl Run {
    pub fn admit(&self, step: Step) -> Result<(), Problem> {
        let refused = |why: String| Problem::new(Kind::Refused, why);
        match self.next() {
            _ if !self.has_step(step) => {
                Err(refused(format!("{step} is disabled in this run")).hint(match step {
                    Step::Verify => "start or resume the run with --verify",
                    Step::Visual => "resume the run without AUTOPILOT_VISUAL=off",
                    _ => "the run's input stands in for it",
                }))
            }
            Some(next) if next == step => Ok(()),
            Some(next) if next < step => Err(refused(format!("{step} needs {next} to be done first"))
                .hint(format!("run `autopilot step {next}`"))),
            _ => Err(refused(format!("{step} is done"))
                .hint(format!("a person can redo it with `autopilot --name {} --from {step}`", self.name))),
        }
    }

    /// `until` is the last step that the user wants.
    pub fn admit_for_master(&self, step: Step, until: Option<Step>) -> Result<(), Problem> {
        let why = match (self.commissioned, until) {
            (Some(running), _) => return Err(already_running(running)),
            (_, Some(last)) if self.is_past(last) => format!("the user asked to stop after {last}"),
            _ if self.next() == Some(step) && self.failed_steps.get(&step).is_some_and(|n| *n > RE_STEPS) => {
                format!("{step} has failed {} times, which is all that a master is allowed", RE_STEPS + 1)
            }
            _ => return self.admit(step),
        };
        Err(Problem::new(Kind::Refused, why)
            .hint("end with your diagnosis; a person can resume without --managed"))
    }

    /// Whether all that is left comes after `last`.
    pub fn is_past(&self, last: Step) -> bool {
        // The planning of a later milestone follows the review, whatever its number.
        let place = |next| if next == Step::Plan && self.review.ended { Step::Visual } else { next };
        self.next().is_some_and(|next| place(next) > last)
    }

    /// Whether a master has the run, and no step of it is running.
    pub fn is_between_steps(&self) -> bool {
        self.has_master() && self.commissioned.is_none()
    }

    /// The step that was cut off, given that no driver is alive.
    pub fn lost_step(&self) -> Option<Step> {
        self.next().filter(|_| self.start.is_some() && self.stop.is_none() && !self.is_between_steps())
    }

    pub(super) fn has_master(&self) -> bool {
        self.calls_in_flight().any(|call| call.start.role == super::Role::Master)
    }
}

fn already_running(step: Step) -> Problem {
    Problem::new(Kind::Refused, format!("step already running: {step}"))
        .hint("wait for it with `autopilot report --wait`")
}
