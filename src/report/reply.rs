//! The replies to one round of a pull request's failed checks and review comments.
//!
//! With `hides_ticket`, a reply leaves out reasons and notes, because the agents that wrote them have read the private
//! ticket.

use super::inert::{block, code, prose};
use crate::model::round::Round;
use crate::model::{Finding, Fixing, Run, Status, Subject, text};
use crate::process::secrets::Published;

/// How many bytes of one note are shown, and of all the notes of one reply.
const NOTE_BYTES: usize = 3000;
const ALL_NOTES_BYTES: usize = 20_000;

/// Returns the answer in a thread to the `findings` that came from that thread.
pub fn in_thread(findings: &[&Finding], hides_ticket: bool) -> Published {
    let answers = findings.iter().map(|finding| answer(finding, hides_ticket, note_bytes(findings)));
    Published::new(&Vec::from_iter(answers).join("\n\n"))
}

/// Returns the round's comment, which answers the `findings` that got no answer in a thread. Returns `None` if the
/// threads say all that there is to say.
pub fn to_round(run: &Run, round: &Round, findings: &[&Finding], hides_ticket: bool) -> Option<Published> {
    let with_reason = |what: &str, why: &str| {
        if hides_ticket { format!("{what}.") } else { format!("{what}: {}", quoted(why, 400)) }
    };
    let mut paragraphs = Vec::new();
    if let Some(to) = &round.reaction.retarget {
        paragraphs.push(format!(
            "The pull request now aims at {}, so that is its base from here on.",
            code(&to.branch, 200)
        ));
    }
    if round.reaction.merges_base {
        paragraphs.push(match &round.unmerged {
            Some(why) => with_reason("The base is not merged in", why),
            None => format!("The base is merged in, at {}.", run.base.commit.short()),
        });
    }
    for finding in findings {
        // A failed check's name and a comment are on the pull request already, so they may be repeated.
        let answer = answer(finding, hides_ticket, note_bytes(findings));
        paragraphs.push(format!("**{}**\n\n{answer}", quoted(&finding.title, 200)));
    }
    let last_fix = round
        .attempts(run)
        .rfind(|attempt| matches!(attempt.subject, Subject::Findings { by: Fixing::Pr, .. }));
    if let Some(why) = last_fix.and_then(|attempt| attempt.failure()) {
        paragraphs.push(with_reason(&format!("The fix for {} was not accepted", unfixed(run, round)), why));
    }
    for attempt in round.attempts(run) {
        if let Subject::FinalGate { failure, .. } = &attempt.subject
            && attempt.accepted().is_some()
        {
            paragraphs.push(with_reason("The final gate failed at first", &failure.reason));
            break;
        }
    }
    if has_pushed(run, round) {
        let commit = run.head.short();
        paragraphs.insert(
            0,
            format!("autopilot pushed {commit}, which passed the final gate. The description is up to date."),
        );
    }
    if paragraphs.is_empty() {
        return None;
    }
    Some(Published::new(&paragraphs.join("\n\n")))
}

/// Names the round's findings that are still open.
fn unfixed(run: &Run, round: &Round) -> String {
    let mut names = Vec::new();
    for finding in round.findings(run).filter(|finding| finding.is_open()) {
        let name = match run.following.causes.get(&finding.id) {
            Some(cause) => cause.name(),
            None => format!("“{}”", finding.title),
        };
        names.push(quoted(&name, 200));
    }
    if names.is_empty() { "this round's checks and comments".into() } else { text::list(&names, 5, ", ") }
}

fn has_pushed(run: &Run, round: &Round) -> bool {
    let has_merged_base = round.reaction.merges_base && round.unmerged.is_none();
    let has_moved = run.delivery.as_ref().is_none_or(|earlier| earlier.commit != run.head);
    // A person may have done the round's work, by pushing a merge of the base or a rebase.
    let is_persons_push =
        run.following.shared == run.head && run.review.unreviewed_manual_commit.as_ref() == Some(&run.head);
    has_moved && !is_persons_push && (has_merged_base || round.has_fix(run))
}

fn note_bytes(findings: &[&Finding]) -> usize {
    NOTE_BYTES.min(ALL_NOTES_BYTES / findings.len().max(1))
}

/// Says what became of a finding, and quotes about `bytes` of the agent's note.
fn answer(finding: &Finding, hides_ticket: bool, bytes: usize) -> String {
    let result = match (finding.status, &finding.resolution_sha) {
        (Status::Fixed, Some(commit)) => format!("autopilot fixed this in {}.", text::short(commit.as_str())),
        (Status::Fixed, None) => "autopilot fixed this.".into(),
        (Status::Wontfix | Status::DroppedByAdversary, _) => "autopilot made no change for this.".into(),
        (Status::Open, _) => {
            return "autopilot could not fix this, so it is not resolved and is left to you.".into();
        }
    };
    let note = finding.resolution_note.as_deref().unwrap_or_default().trim();
    if note.is_empty() || (hides_ticket && finding.status == Status::Fixed) {
        result
    } else if hides_ticket {
        format!(
            "The agent's answer may repeat a private ticket, so it is not published. Whoever runs autopilot \
             can read it under {} in the run's `.autopilot/feedback.json`. {result}",
            code(&finding.id, 20)
        )
    } else if finding.status == Status::Fixed {
        format!("{result} The agent says:\n\n{}", quotation(note, bytes))
    } else {
        format!("{}\n\nThat is the agent's answer. {result}", inert_note(note, bytes))
    }
}

/// Returns an agent's note as a block quotation.
fn quotation(note: &str, bytes: usize) -> String {
    format!("> {}", inert_note(note, bytes).replace('\n', "\n> "))
}

/// Returns an agent's note as Markdown that has no effect, and that keeps the note's lines and code blocks.
fn inert_note(note: &str, bytes: usize) -> String {
    let masked = Published::new(note);
    let shown = text::abridge(masked.as_str(), bytes);
    let mut parts = Vec::new();
    let mut lines = shown.lines();
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    while let Some(line) = lines.next() {
        if is_fence(line) {
            let content: Vec<&str> = lines.by_ref().take_while(|line| !is_fence(line)).collect();
            parts.push(block(&content.join("\n"), bytes));
        } else {
            parts.push(prose(line, bytes));
        }
    }
    parts.join("\n")
}

/// Quotes outside text. The text is masked before it is shortened, because half of a secret is not recognised.
fn quoted(words: &str, width: usize) -> String {
    prose(Published::new(words).as_str(), width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_tickets_reply_has_no_word_of_an_agent() {
        for (status, result, opening) in [
            (
                Status::Fixed,
                "autopilot fixed this.",
                "autopilot fixed this. The agent says:\n\n> Globex wants",
            ),
            (Status::Wontfix, "autopilot made no change for this.", "Globex wants"),
        ] {
            let note = Some("Globex wants DB_PASSWORD=tiger".into());
            let finding =
                Finding { id: "c2-p-001".into(), status, resolution_note: note, ..Finding::default() };
            let hidden = answer(&finding, true, 100);
            assert!(hidden.ends_with(result) && !hidden.contains("Globex"), "{hidden}");
            let shown = answer(&finding, false, 100);
            assert!(shown.starts_with(opening) && shown.contains(result), "{shown}");
            assert!(!shown.contains("tiger"), "{shown}");
        }
    }

    #[test]
    fn a_quotation_keeps_lines_and_code_and_mentions_nobody() {
        let note = "Ask @ann\n\n```suggestion\nif a:\n    b()\n```\nThat is all.";
        let expected = "> Ask `@ann`\n> \n> ```text\n> if a:\n>     b()\n> ```\n> That is all.";
        assert_eq!(quotation(note, 200), expected);
    }
}
