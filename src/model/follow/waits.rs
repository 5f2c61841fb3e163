//! Why a pull request waits. Each sentence names what is awaited, and who must act.

use std::fmt;

use super::{CheckState, PrSnapshot, RemoteCheck};
use crate::model::{Run, text};

/// The most names in one sentence.
const MAX_NAMES: usize = 5;

/// Why nothing is done about a pull request now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The forge shows an earlier commit than the last push.
    PushUnseen {
        forge: &'static str,
    },
    /// The run has work that is not delivered, and no round is open.
    Undelivered,
    /// Another process holds the run's lease.
    Busy,
    /// A round has failed to merge the base in.
    Conflict,
    /// These checks have neither passed nor been skipped.
    Checks(Vec<RemoteCheck>),
    NoCheckPassed,
    Obstacles {
        forge: &'static str,
        obstacles: Vec<Obstacle>,
    },
    /// Nothing stands in the way, and the user has not asked for a merge.
    Review,
    UngatedHead,
    /// The run's own rules forbid a merge. The text says why, and how to waive that.
    Refused(String),
    Queued,
    /// The pull request is merged, but the base branch does not show that yet.
    MergeUnseen {
        base: String,
    },
    /// The look failed with this error, which may go away.
    Outage(String),
}

/// Something other than a check or a conflict that stands in the way of a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Draft,
    /// `by` is empty if the forge does not say who asked.
    ChangesRequested {
        by: Vec<String>,
    },
    /// A rule of the repository is not met, and the forge does not say which.
    OtherRule,
    /// The forge does not say that the pull request can be merged, and gives no reason.
    NotCleared,
    /// The forge reports a conflict or an outdated branch, although the head contains the base's tip.
    BaseMergeUnseen,
    LineCommentsUnread,
}

impl Run {
    /// Returns why a pull request that needs no new round is not merged now, or `None` if it can be.
    pub(super) fn reason_to_wait(&self, seen: &PrSnapshot, wants_merge: bool) -> Option<Wait> {
        if seen.conflicts {
            return Some(Wait::Conflict);
        }
        let is_open = |check: &&RemoteCheck| !matches!(check.state, CheckState::Passed | CheckState::Skipped);
        let open: Vec<RemoteCheck> = seen.checks.iter().filter(is_open).cloned().collect();
        if !open.is_empty() {
            return Some(Wait::Checks(open));
        }
        // These come before the lack of checks, which they may explain: many projects run no checks on a draft.
        let specific: Vec<Obstacle> = seen.obstacles.iter().filter(|it| it.is_specific()).cloned().collect();
        if !specific.is_empty() {
            return Some(Wait::Obstacles { forge: seen.forge, obstacles: specific });
        }
        if !wants_merge {
            return Some(Wait::Review);
        }
        if !seen.checks.iter().any(|check| check.state == CheckState::Passed) {
            return Some(Wait::NoCheckPassed);
        }
        if Some(&seen.head) != self.delivered_commit() {
            return Some(Wait::UngatedHead);
        }
        if let Some(refusal) = self.merge_refusal() {
            return Some(Wait::Refused(refusal.message));
        }
        if self.following.merge_asked.as_ref() == Some(&seen.head) {
            return Some(Wait::Queued);
        }
        if !seen.obstacles.is_empty() {
            return Some(Wait::Obstacles { forge: seen.forge, obstacles: seen.obstacles.clone() });
        }
        None
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sentence: String = match self {
            Self::PushUnseen { forge } => format!(
                "{forge} shows an earlier commit than the last push; if the branch was reset, a person must push to it"
            ),
            Self::Undelivered => "the run has work that is not delivered yet; you must resume the run".into(),
            Self::Busy => "another process is working on the run, and must finish first".into(),
            Self::Conflict => "it conflicts with the base; a person must resolve that".into(),
            Self::Checks(checks) => checks_sentence(checks),
            Self::NoCheckPassed => {
                "no check has passed yet; CI must report one, or a person must merge it".into()
            }
            Self::Obstacles { forge, obstacles } => {
                Vec::from_iter(obstacles.iter().map(|obstacle| obstacle.sentence(forge))).join("; also, ")
            }
            Self::Review => "it awaits a review or a merge by a person with write access".into(),
            Self::UngatedHead => {
                "its head has not passed the final gate; a person must push a new commit, or merge it".into()
            }
            Self::Refused(why) | Self::Outage(why) => why.clone(),
            Self::Queued => "its merge is queued, and the merge queue must finish".into(),
            Self::MergeUnseen { base } => format!("it is merged, but {base} does not show that yet"),
        };
        f.write_str(&sentence)
    }
}

impl Obstacle {
    /// Whether the obstacle says what a person has to do for the pull request, whoever is to merge it.
    fn is_specific(&self) -> bool {
        matches!(self, Self::Draft | Self::ChangesRequested { .. })
    }

    fn sentence(&self, forge: &str) -> String {
        match self {
            Self::Draft => "it is a draft; you must mark it as ready for review".into(),
            Self::ChangesRequested { by } => {
                let who = if by.is_empty() { "a reviewer".into() } else { names(by) };
                format!("{who} asked for changes, and must approve, or a maintainer must dismiss the review")
            }
            Self::OtherRule => format!(
                "a rule of the repository is not met, such as an approval or resolved conversations; \
                 you must look at the pull request on {forge} to see which"
            ),
            Self::NotCleared => format!("{forge} has yet to say that it can be merged"),
            Self::BaseMergeUnseen => format!("{forge} has yet to see that the base is merged in"),
            Self::LineCommentsUnread => {
                format!("{forge} does not give the comments on its lines, so a person must merge it")
            }
        }
    }
}

/// Names the checks in each state, and says who must act on them.
fn checks_sentence(checks: &[RemoteCheck]) -> String {
    let states = [
        (CheckState::Failed, "a person must fix or restart what is failing"),
        (CheckState::Undecided, "CI has still to finish"),
    ];
    let mut parts = Vec::new();
    for (state, words) in states {
        let found: Vec<&str> =
            checks.iter().filter(|check| check.state == state).map(|check| check.name.as_str()).collect();
        if !found.is_empty() {
            parts.push(format!("{words}: {}", names(&found)));
        }
    }
    parts.join("; also, ")
}

/// Lists names that came from outside, each cut to one short line.
fn names(names: &[impl AsRef<str>]) -> String {
    let lines: Vec<String> = names.iter().map(|name| text::line(name.as_ref(), 60)).collect();
    text::list(&lines, MAX_NAMES, ", ")
}
