//! Whether a step that is asked for by name may run.

use super::{Kind, Problem, Run, Step};

/// How often a master may run a step again after it has failed.
const MASTER_RETRIES: u32 = 2;

impl Run {
    /// Refuses `step` unless it is the run's next step.
    pub fn admit(&self, step: Step) -> Result<(), Problem> {
        let refused = |why: String| Problem::new(Kind::Refused, why);
        if !self.has_step(step) {
            let hint = match step {
                Step::Verify => "start or resume the run with --verify",
                Step::Visual => "resume the run without AUTOPILOT_VISUAL=off",
                _ => "this kind of run does not need it; `autopilot status` shows the next step",
            };
            return Err(refused(format!("{step} is disabled in this run")).hint(hint));
        }
        match self.next() {
            Some(next) if next == step => Ok(()),
            Some(next) if next < step => Err(refused(format!("{step} needs {next} to be done first"))
                .hint(format!("run `autopilot step {next}`"))),
            _ => Err(refused(format!("{step} is done"))
                .hint(format!("a person can redo it with `autopilot --name {} --from {step}`", self.name))),
        }
    }

    /// Like [`Run::admit`], with the further limits that a master has. `until` is the last step that the user
    /// wants.
    pub fn admit_for_master(&self, step: Step, until: Option<Step>) -> Result<(), Problem> {
        let refused = |why: String| {
            Problem::new(Kind::Refused, why)
                .hint("end with your diagnosis; a person can resume without --managed")
        };
        if let Some(running) = self.master_step {
            return Err(already_running(running));
        }
        if let Some(last) = until
            && self.is_past(last)
        {
            return Err(refused(format!("the user asked to stop after {last}")));
        }
        let failures = self.failed_steps.get(&step).copied().unwrap_or(0);
        if self.next() == Some(step) && failures > MASTER_RETRIES {
            return Err(refused(format!(
                "{step} has failed {} times, and a master may not run it again",
                MASTER_RETRIES + 1
            )));
        }
        self.admit(step)
    }

    /// Whether all remaining steps come after `last`.
    pub fn is_past(&self, last: Step) -> bool {
        // A later milestone is planned after the review, so that plan step ranks as the step after the
        // review.
        let place = |next| if next == Step::Plan && self.review.ended { Step::Visual } else { next };
        self.next().is_some_and(|next| place(next) > last)
    }

    /// Whether a master is in charge of the run, and none of its steps is running.
    pub fn is_between_steps(&self) -> bool {
        self.has_master() && self.master_step.is_none()
    }

    /// Returns the step that a crash cut off. The caller has made sure that no driver is alive.
    pub fn lost_step(&self) -> Option<Step> {
        let has_crashed = self.start.is_some() && self.stop.is_none();
        if has_crashed && !self.is_between_steps() { self.next() } else { None }
    }

    pub(super) fn has_master(&self) -> bool {
        self.calls_in_flight().any(|call| call.start.role == super::Role::Master)
    }
}

fn already_running(step: Step) -> Problem {
    Problem::new(Kind::Refused, format!("step already running: {step}"))
        .hint("wait for it with `autopilot report --wait`")
}
