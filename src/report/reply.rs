//! The comment that answers one round of a pull request's failed checks and review comments.

use super::inert::{code, prose};
use crate::model::round::Round;
use crate::model::{Finding, Fixing, Origin, Run, Status, Subject};
use crate::process::secrets::Published;

/// Returns the comment. With `hides_ticket`, it leaves out reasons and notes, because the agents that wrote
/// them have read the private ticket.
pub fn to_round(run: &Run, round: &Round, hides_ticket: bool) -> Published {
    let with_reason = |what: &str, why: &str| {
        if hides_ticket { format!("- {what}.") } else { format!("- {what}: {}", quoted(why, 400)) }
    };
    let mut lines = Vec::new();
    if round.reaction.merges_base {
        lines.push(match &round.unmerged {
            Some(why) => with_reason("The base is not merged in", why),
            None => format!("- The base is merged in, at {}.", run.base.commit.short()),
        });
    }
    for finding in round.findings(run) {
        lines.push(finding_line(finding, hides_ticket));
    }
    let last_fix = round
        .attempts(run)
        .rfind(|attempt| matches!(attempt.subject, Subject::Findings { by: Fixing::Pr, .. }));
    if let Some(why) = last_fix.and_then(|attempt| attempt.failure()) {
        lines.push(with_reason("The fix was not accepted", why));
    }
    for attempt in round.attempts(run) {
        if let Subject::FinalGate { failure, .. } = &attempt.subject
            && attempt.accepted().is_some()
        {
            lines.push(with_reason("The final gate failed at first", &failure.reason));
            break;
        }
    }
    Published::new(&format!("{}\n\n{}", first_line(run, round), lines.join("\n")))
}

fn first_line(run: &Run, round: &Round) -> String {
    let has_merged_base = round.reaction.merges_base && round.unmerged.is_none();
    let has_moved = run.delivery.as_ref().is_none_or(|earlier| earlier.commit != run.head);
    if has_moved && (has_merged_base || round.has_fix(run)) {
        let commit = run.head.short();
        format!("autopilot pushed {commit}, which passed the final gate. The receipt above is up to date.")
    } else {
        "autopilot made no change.".into()
    }
}

/// Quotes outside text. The text is masked before it is shortened, because half of a secret is not recognised.
fn quoted(words: &str, width: usize) -> String {
    prose(Published::new(words).as_str(), width)
}

fn finding_line(finding: &Finding, hides_ticket: bool) -> String {
    let result = match finding.status {
        Status::Fixed => "fixed",
        Status::Wontfix | Status::DroppedByAdversary => "not changed",
        Status::Open => "not resolved, and left to you",
    };
    // A failed check's name and a review comment are on the pull request already, so they may be repeated.
    let is_public = finding.source == Origin::Pr;
    let title = if hides_ticket && !is_public { code(&finding.id, 20) } else { quoted(&finding.title, 200) };
    match &finding.resolution_note {
        Some(note) if !hides_ticket => {
            format!("- {title}: **{result}**. The agent says: “{}”", quoted(note, 800))
        }
        _ => format!("- {title}: **{result}**."),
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
        assert_eq!(finding_line(&item(Origin::Pr), true), "- Rename it: **fixed**.");
        assert_eq!(finding_line(&item(Origin::Reviewer), true), "- `c2-p-001`: **fixed**.");
        assert!(finding_line(&item(Origin::Pr), false).ends_with("“Globex wants `DB_PASSWORD=[masked]`”"));
    }
}
