//! The one comment that answers a round of a pull request's failures and remarks.

use super::inert::prose;
use crate::model::follow::Round;
use crate::model::{Finding, Run, Status, text};

pub fn to_round(run: &Run, round: &Round) -> String {
    let opening = match run.delivery.as_ref().is_some_and(|earlier| earlier.commit == run.head) {
        true => "autopilot pushed nothing.".into(),
        false => format!(
            "autopilot pushed {}, which passed the final gate. The receipt above is renewed.",
            text::short(&run.head)
        ),
    };
    let base = round.reaction.merges_base.then(|| match &round.unmerged {
        Some(why) => format!("- The base is not merged in: {}", prose(why, 400)),
        None => format!("- The base is merged in, at {}.", text::short(&run.base.commit)),
    });
    let findings = run.review.feedback.items.iter().filter(|item| round.findings.contains(&item.id));
    let lines: Vec<String> = base.into_iter().chain(findings.map(line)).collect();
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
