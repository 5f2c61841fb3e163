//! The one comment that answers a round of a pull request's failures and remarks.

use super::inert::{code, prose};
use crate::model::round::Round;
use crate::model::{Finding, Fixing, Origin, Run, Status, Subject, text};
use crate::process::secrets::Published;

/// With `hides_ticket`, it gives no reasons and no notes, since the agents that wrote them have read the ticket.
pub fn to_round(run: &Run, round: &Round, hides_ticket: bool) -> Published {
    let because = |why: &str| if hides_ticket { ".".into() } else { format!(": {}", quoted(why, 400)) };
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
        Some(why) => format!("- The base is not merged in{}", because(why)),
        None => format!("- The base is merged in, at {}.", text::short(&run.base.commit)),
    });
    let last = round.attempts(run).rfind(|it| matches!(it.subject, Subject::Findings { by: Fixing::Pr, .. }));
    let failure =
        last.and_then(|it| it.failure()).map(|why| format!("- The fix was not accepted{}", because(why)));
    let mended = round.attempts(run).find_map(|it| match &it.subject {
        Subject::FinalGate { failure, .. } if it.accepted().is_some() => {
            Some(format!("- The final gate failed at first{}", because(&failure.reason)))
        }
        _ => None,
    });
    let findings = round.findings(run).map(|item| line(item, hides_ticket));
    let lines: Vec<String> = base.into_iter().chain(findings).chain(failure).chain(mended).collect();
    Published::new(&format!("{opening}\n\n{}", lines.join("\n")))
}

/// It is masked before it is cut, since half a secret is not recognised.
fn quoted(words: &str, width: usize) -> String {
    prose(Published::new(words).as_str(), width)
}

fn line(item: &Finding, hides_ticket: bool) -> String {
    let fate = match item.status {
        Status::Fixed => "fixed",
        Status::Wontfix | Status::DroppedByAdversary => "not changed",
        Status::Open => "not resolved, and left to you",
    };
    // A check's name and a remark are on the pull request already.
    let is_public = item.source == Origin::Pr;
    let title = if hides_ticket && !is_public { code(&item.id, 20) } else { quoted(&item.title, 200) };
    match &item.resolution_note {
        Some(note) if !hides_ticket => {
            format!("- {title}: **{fate}**. The agent says: “{}”", quoted(note, 800))
        }
        _ => format!("- {title}: **{fate}**."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_tickets_reply_has_no_word_of_an_agent() {
        let item = |source| Finding {
            id: "c2-p-001".into(),
            source,
            status: Status::Fixed,
            title: "Rename it".into(),
            resolution_note: Some("Globex wants DB_PASSWORD=tiger".into()),
            ..Finding::default()
        };
        assert_eq!(line(&item(Origin::Pr), true), "- Rename it: **fixed**.");
        assert_eq!(line(&item(Origin::Reviewer), true), "- `c2-p-001`: **fixed**.");
        assert!(line(&item(Origin::Pr), false).ends_with("“Globex wants `DB_PASSWORD=[masked]`”"));
    }
}
