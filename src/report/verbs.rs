//! What the verbs answer. A script tells them apart by their keys: `phase`, `note` or `error`.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::model::{Outcome, Problem, Run, Spend, Step, text};
use crate::process::secrets;

const VERSION: u32 = 1;

/// How things stood as a step began.
pub struct Mark {
    at: Timestamp,
    calls: usize,
}

impl Mark {
    pub fn of(run: &Run) -> Self {
        Self { at: Timestamp::now(), calls: run.calls.len() }
    }
}

pub fn step(run: &Run, step: Step, since: &Mark, problem: Option<&Problem>) -> Value {
    let (now, spend) = (Timestamp::now(), Spend::of(&run.calls[since.calls..]));
    let mut report = json!({
        "phase": step,
        "rc": problem.map_or(0, |problem| problem.kind.exit_code()),
        "outcome": problem.map_or("done".into(), |problem| Outcome::from(problem.kind).to_string()),
        "reason": problem.map(|problem| &problem.message),
        "hint": problem.and_then(|problem| problem.hint.as_ref()),
        "next": run.next(),
        "head": run.head,
        "open_findings": run.review.open().count(),
        "calls": spend.calls,
        "cost_usd": spend.known_usd,
        "calls_of_unknown_cost": spend.unknown_calls,
        "calls_of_estimated_cost": spend.estimated_calls,
        "seconds": now.duration_since(since.at).as_secs(),
        "at": now,
        "version": VERSION,
    });
    let seen = match step {
        Step::Visual => run.visual_checks.last(),
        Step::Verify => run.verification.as_ref(),
        _ => None,
    };
    if let Some(seen) = seen {
        report["seen"] = seen.summary().into();
    }
    secrets::mask_json(&mut report);
    report
}

pub fn note(words: &str, by: &str) -> Value {
    json!({"note": text::head(secrets::mask(words).trim(), 4000), "by": by, "at": Timestamp::now(), "version": VERSION})
}

pub fn error(problem: &Problem) -> Value {
    json!({"error": secrets::mask(&problem.message), "hint": problem.hint})
}
