//! The one comment that a run keeps on its ticket. It holds no time or cost, so it changes only with the outcome.

use super::inert::{block, code, prose};
use crate::model::follow::PrEnd;
use crate::model::{Action, Delivery, Outcome, Run, Stop, text};
use crate::process::secrets::Published;

pub fn comment(run: &Run) -> String {
    let (branch, finished) = (code(&run.branch, 200), run.delivery.as_ref().filter(|_| run.next().is_none()));
    // A round that was cut off is of no account once its pull request has ended.
    let end = run.following.end.as_ref().filter(|_| finished.is_some() || run.following.round.is_some());
    let news = match (end, finished, &run.stop, &run.pause) {
        (Some(PrEnd::Merged { .. }), ..) => {
            format!("has finished: its pull request is merged into {}.", code(&run.base.branch, 200))
        }
        (Some(PrEnd::Closed), ..) => "has stopped: its pull request was closed without a merge.".into(),
        (_, Some(delivery), ..) => delivered(run, delivery),
        (.., Some(stop), _) => stopped(run, stop),
        (.., Some(pause)) => format!("is waiting: {}.", prose(&pause.reason, 400)),
        _ => format!("is working on this, on the branch {branch}."),
    };
    let link = run.delivery.as_ref().and_then(|delivery| delivery.url.as_ref());
    let link = link.map(|url| format!("\n\nPull request: {url}")).unwrap_or_default();
    Published::new(&format!("**autopilot** {news}{link}")).as_str().into()
}

fn delivered(run: &Run, delivery: &Delivery) -> String {
    let (branch, commit) = (code(&run.branch, 200), code(text::short(&delivery.commit), 20));
    match (delivery.action, &delivery.note) {
        (Action::Pr, _) => format!("opened a pull request from {branch}, at {commit}."),
        (Action::Merge, _) => format!("merged the work into {}, at {commit}.", code(&run.base.branch, 200)),
        (Action::Preview, _) => format!("pushed {branch}, at {commit}, and opened no pull request."),
        (Action::Hold, Some(note)) => format!("has finished: {}.", prose(note, 400)),
        (Action::Hold, None) => format!("has finished, and holds the work on the local branch {branch}."),
    }
}

fn stopped(run: &Run, stop: &Stop) -> String {
    let what = match stop.outcome {
        Outcome::Blocked => "is blocked, and needs a person.",
        Outcome::Budget => "has reached a limit on its spend or attempts.",
        Outcome::Waiting => "is waiting.",
        Outcome::Interrupted => "was interrupted.",
        Outcome::Error => "has stopped on an error.",
        _ => "has not delivered the work.",
    };
    // Masked before it is cut, since half a secret is not recognised.
    let reason = stop.reason.as_ref().map(|reason| block(Published::new(reason).as_str(), 4000) + "\n\n");
    let resume = code(&super::status::next_command(run, stop.outcome), 300);
    format!("{what}\n\n{}It goes on with {resume}.", reason.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Phase;

    #[test]
    fn a_question_is_quoted_and_masked() {
        let reason = Some(format!("Ask @ann: is ghp_{} right?", "a".repeat(36)));
        let stop = Some(Stop { outcome: Outcome::Blocked, reason, hint: None });
        assert_eq!(
            comment(&Run { name: "eng-7".into(), stop, ..Run::default() }),
            "**autopilot** is blocked, and needs a person.\n\n```text\nAsk @ann: is [masked] right?\n```\n\n\
             It goes on with `autopilot --name eng-7`."
        );
    }

    #[test]
    fn a_finished_run_says_the_same_however_a_later_start_ends() {
        let delivery = Delivery { action: Action::Pr, commit: "c".into(), url: Some("u".into()), note: None };
        let run =
            Run { branch: "b".into(), phase: Phase::Merged, delivery: Some(delivery), ..Run::default() };
        let expected = "**autopilot** opened a pull request from `b`, at `c`.\n\nPull request: u";
        assert_eq!(comment(&run), expected);
        let stop = Some(Stop { outcome: Outcome::Interrupted, reason: None, hint: None });
        assert_eq!(comment(&Run { stop, ..run }), expected);
    }
}
