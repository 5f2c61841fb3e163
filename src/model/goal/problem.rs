//! Explains why a goal has stopped before it was met, and what the user can do next.

use super::cycles::STALL_LIMIT;
use super::{CycleOutcome, GoalVerdict};
use crate::model::{Kind, Problem, Run};

impl Run {
    /// Returns the problem for a goal that has ended with `verdict`, without being met.
    pub fn goal_problem(&self, verdict: GoalVerdict) -> Problem {
        let last = self.goal.as_ref().and_then(|goal| goal.cycles.last());
        let why = last.map_or("", |last| &last.why);
        let try_again =
            format!("Run the same command to try {STALL_LIMIT} more cycles, or change --target or --scope");
        let (kind, message, next) = match verdict {
            GoalVerdict::Plateau => (
                Kind::NotDelivered,
                format!("the last {STALL_LIMIT} cycles did not improve the result. The last cycle: {why}"),
                &*try_again,
            ),
            GoalVerdict::Ceiling => (
                Kind::Budget,
                "the goal has used all of its cycles".into(),
                "Run the same command with a higher --max-cycles",
            ),
            _ if last.is_some_and(|last| last.outcome == CycleOutcome::Blocked) => (
                Kind::Blocked,
                format!("the worker says: {why}"),
                "Answer with `autopilot tell`, or resolve the problem in the worktree. Then run the same command",
            ),
            _ => (
                Kind::Blocked,
                format!("the last {STALL_LIMIT} cycles could not be measured. The last cycle: {why}"),
                "Fix the cause, and run the same command again",
            ),
        };
        Problem::new(kind, message).hint(format!("the branch holds the best result so far. {next}"))
    }
}
