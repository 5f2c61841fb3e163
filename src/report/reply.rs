//! The one comment that answers a round of a pull request's failures and remarks.

use super::inert::prose;
use crate::model::round::Round;
use crate::model::{Finding, Fixing, Run, Status, Subject, text};

pub fn to_round(run: &Run, round: &Round) -> String {
    let is_merged = round.reaction.merges_base && round.unmerged.is_none();
    let has_moved = run.delivery.as_ref().is_none_or(|earlier| earlier.commit != run.head);
    let opening = match has_moved && (is_merged || round.has_fix(run)) {
        false => "autopilot made no change.".into(),
        true => format!(
            "autopilot pushed {}, which passed the final gate. The receipt above is renewed.",
            text::short(&run.head)
        ),
    };
    let base = round.reaction.merges_base.then(|| match &round.unmerged {
        Some(why) => format!("- The base is not merged in: {}", prose(why, 400)),
        None => format!("- The base is merged in, at {}.", text::short(&run.base.commit)),
    });
    let last = round.attempts(run).rfind(|it| matches!(it.subject, Subject::Findings { by: Fixing::Pr, .. }));
    let failure = last
        .and_then(|it| it.failure())
        .map(|why| format!("- The fix was not accepted: {}", prose(why, 400)));
    let mended = round.attempts(run).find_map(|it| match &it.subject {
        Subject::FinalGate { failure, .. } if it.accepted().is_some() => {
            Some(format!("- The final gate failed at first: {}", prose(&failure.reason, 400)))
        }
        _ => None,
    });
    let lines: Vec<String> =
        base.into_iter().chain(round.findings(run).map(line)).chain(failure).chain(mended).collect();
    format!("{opening}\n\n{}", lines.join("\n"))
}

fn line(item: &Finding) -> String {
    let fate = match item.status {
        Status::Fixed => "fixed",
        Status::Wontfix | Status::DroppedByAdversary => "not changed",
        Status::Open => "not resolved, and left to you",
    };
    let note = item.resolution_note.as_ref().map(|note| format!(" The agent says: “{}”", prose(note, 800)));
    format!("- {}: **{fate}**.{}", prose(&item.title, 200), note.unwrap_or_default())
}
