//! A pull request after delivery: what it shows, and what to do about that. No cause is reacted to twice.

use serde::{Deserialize, Serialize};

use super::{Kind, Outcome, Phase, Problem, Raised, Run, Severity, text};

const COMMENT: &str = "comment";

/// A pull request as one look found it.
#[derive(Clone, Debug, Default)]
pub struct PrSnapshot {
    pub end: Option<PrEnd>,
    pub head: String,
    pub checks: Vec<RemoteCheck>,
    /// Only those of people and bots that may be heeded.
    pub remarks: Vec<Remark>,
    pub conflicts: bool,
    /// The repository merges only branches that have the base's tip.
    pub is_behind: bool,
    /// What else stands in the way of a merge.
    pub obstacle: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum PrEnd {
    Merged { commit: Option<String> },
    Closed,
}

#[derive(Clone, Debug)]
pub struct RemoteCheck {
    pub name: String,
    pub url: String,
    pub state: CheckState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Passed,
    Skipped,
    Failed,
    /// Still to come, or cancelled.
    Undecided,
}

#[derive(Clone, Debug, Default)]
pub struct Remark {
    pub id: String,
    pub author: String,
    /// The file and line that it is about.
    pub place: Option<String>,
    pub body: String,
}

/// Everything that one round deals with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reaction {
    /// Each names a cause: a comment by its id, and all else by the head commit that it was seen on.
    pub keys: Vec<String>,
    pub findings: Vec<Raised>,
    pub merges_base: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Merged {
        commit: Option<String>,
    },
    Closed,
    Wait(String),
    GiveUp(String),
    /// An empty one stands for a round that was cut off.
    React(Reaction),
    Merge,
}

impl PrSnapshot {
    pub fn lacks_base(&self) -> bool {
        self.conflicts || self.is_behind
    }

    /// The head has the base's tip, so GitHub's word is still that of an earlier commit. A round on it would
    /// use up the head's one reaction to the base, and change nothing.
    pub fn overrule_base(&mut self) {
        (self.conflicts, self.is_behind) = (false, false);
        self.obstacle = self.obstacle.or(Some("GitHub has yet to see that the base is merged in"));
    }
}

impl Next {
    pub fn end(&self) -> Option<PrEnd> {
        match self {
            Self::Merged { commit } => Some(PrEnd::Merged { commit: commit.clone() }),
            Self::Closed => Some(PrEnd::Closed),
            _ => None,
        }
    }
}

impl Reaction {
    /// It is more than a person's commits to gate, and so is counted and gets a reply.
    pub fn needs_work(&self) -> bool {
        self.merges_base || !self.findings.is_empty()
    }
}

impl Remark {
    pub fn key(&self) -> String {
        format!("{COMMENT}:{}", self.id)
    }

    fn finding(&self) -> Raised {
        let place = self.place.as_ref().map(|place| format!(" on {place}")).unwrap_or_default();
        let title = text::line(&format!("{} says{place}: {}", self.author, self.body), 160);
        Raised {
            severity: Severity::Important,
            title,
            detail: text::head(&self.body, 8000).into(),
            category: Some(COMMENT.into()),
        }
    }
}

impl RemoteCheck {
    /// The detail starts with the check's address, by which its log is found.
    fn finding(&self) -> Raised {
        let title = format!("The check “{}” fails on the pull request", text::line(&self.name, 100));
        Raised {
            severity: Severity::Important,
            title,
            detail: text::line(&self.url, 500),
            category: Some("check".into()),
        }
    }
}

impl Run {
    pub fn pull_request_number(&self) -> Result<u64, Problem> {
        let url = self.delivery.as_ref().and_then(|delivery| delivery.url.as_ref());
        url.and_then(|url| url.trim_end_matches('/').rsplit('/').next()?.parse().ok()).ok_or_else(|| {
            Problem::new(Kind::Refused, format!("{} has no pull request to follow", self.name))
                .hint(format!("deliver it with `autopilot --name {} --action pr`", self.name))
        })
    }

    /// `most_rounds` bounds the reactions, and `merges` says that the user wants it merged.
    pub fn follow(&self, seen: &PrSnapshot, most_rounds: u32, merges: bool) -> Next {
        let (following, gated) =
            (&self.following, self.delivery.as_ref().map_or("", |delivery| &delivery.commit));
        match (&seen.end, &self.stop) {
            (Some(PrEnd::Merged { commit }), _) => return Next::Merged { commit: commit.clone() },
            (Some(PrEnd::Closed), _) => return Next::Closed,
            _ if self.phase == Phase::Merged => {}
            (_, Some(stop))
                if matches!(stop.outcome, Outcome::NotDelivered | Outcome::Blocked | Outcome::Budget) =>
            {
                return Next::GiveUp(stop.reason.clone().unwrap_or_default());
            }
            _ if following.round.is_some() => return Next::React(Reaction::default()),
            _ => return Next::Wait("the run has work that is not delivered yet".into()),
        }
        if seen.head != gated && following.pushed.contains(&seen.head) {
            return Next::Wait("GitHub shows an earlier commit than the last push".into());
        }
        let reaction = self.reaction(seen, merges);
        let has = |state| seen.checks.iter().any(|check| check.state == state);
        let refusal = self.merge_refusal().map(|problem| problem.message);
        let why = match () {
            () if reaction.needs_work() && following.rounds >= most_rounds => {
                return Next::GiveUp(format!(
                    "the pull request needs more work, and has had all of its {}",
                    text::count(most_rounds as usize, "round")
                ));
            }
            () if !reaction.keys.is_empty() => return Next::React(reaction),
            () if seen.conflicts => "a conflict with the base is left to a person",
            () if has(CheckState::Failed) => "a failing check is left to a person",
            () if has(CheckState::Undecided) => "a check is still to finish, or was cancelled",
            () if !merges => "it awaits a review or a merge",
            () if !has(CheckState::Passed) => "no check has passed yet",
            () if seen.head != gated => "its head has not passed the final gate",
            () if refusal.is_some() => return Next::Wait(refusal.unwrap_or_default()),
            () if following.merge_asked.as_deref() == Some(gated) => "its merge is queued",
            () => match seen.obstacle {
                Some(obstacle) => obstacle,
                None => return Next::Merge,
            },
        };
        Next::Wait(why.into())
    }

    /// All that is new.
    fn reaction(&self, seen: &PrSnapshot, merges: bool) -> Reaction {
        let mut reaction = Reaction::default();
        let mut add = |key: String, finding: Option<Raised>| {
            let is_new = !self.following.handled.contains(&key) && !reaction.keys.contains(&key);
            if is_new {
                reaction.keys.push(key);
                reaction.findings.extend(finding);
            }
            is_new
        };
        for check in seen.checks.iter().filter(|check| check.state == CheckState::Failed).take(10) {
            add(format!("check:{}:{}", seen.head, check.name), Some(check.finding()));
        }
        for remark in
            seen.remarks.iter().filter(|remark| !self.following.handled.contains(&remark.key())).take(30)
        {
            add(remark.key(), Some(remark.finding()));
        }
        let merges_base =
            (seen.conflicts || (merges && seen.is_behind)) && add(format!("base:{}", seen.head), None);
        if merges && !self.following.pushed.contains(&seen.head) {
            add(format!("pushed:{}", seen.head), None);
        }
        // A fix stayed behind when the pull request was closed, and now that is open again.
        if self.delivery.as_ref().is_some_and(|delivery| delivery.commit != self.head) {
            add(format!("unpushed:{}", self.head), None);
        }
        Reaction { merges_base, ..reaction }
    }
}

#[cfg(test)]
mod tests {
    use super::CheckState::*;
    use super::*;
    use crate::model::{Action, Delivery, Event};

    fn deliver(run: &mut Run, commit: &str) {
        let delivery = Delivery { action: Action::Pr, commit: commit.into(), url: None, note: None };
        run.head = commit.into();
        run.apply(Event::Delivered { delivery }, jiff::Timestamp::UNIX_EPOCH);
    }

    fn sight(head: &str, checks: &[CheckState]) -> PrSnapshot {
        let check = |state: &CheckState| RemoteCheck {
            name: format!("{state:?}"),
            url: String::new(),
            state: *state,
        };
        PrSnapshot { head: head.into(), checks: checks.iter().map(check).collect(), ..PrSnapshot::default() }
    }

    fn said(next: Next) -> String {
        match next {
            Next::React(reaction) => reaction.keys.join(" "),
            Next::Wait(why) | Next::GiveUp(why) => why,
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn only_a_green_and_gated_head_is_merged() {
        let mut run = Run::default();
        ["old", "new"].into_iter().for_each(|commit| deliver(&mut run, commit));
        assert!(said(run.follow(&sight("new", &[Passed]), 5, true)).contains("autopilot waive unverified"));
        run.commands.verify = Some("make test".into());
        for (seen, expected) in [
            (sight("new", &[Passed, Skipped]), "Merge"),
            (sight("new", &[]), "no check has passed"),
            (sight("new", &[Skipped]), "no check has passed"),
            (sight("new", &[Passed, Undecided]), "still to finish"),
            (sight("new", &[Passed, Failed, Failed]), "check:new:Failed"),
            (sight("old", &[Failed]), "last push"),
            (sight("theirs", &[Passed]), "pushed:theirs"),
            (PrSnapshot { is_behind: true, ..sight("new", &[Passed]) }, "base:new"),
            (PrSnapshot { obstacle: Some("a draft"), ..sight("new", &[Passed]) }, "a draft"),
        ] {
            let next = said(run.follow(&seen, 5, true));
            assert!(next.contains(expected) && next.matches("check:").count() < 2, "{seen:?}: {next}");
        }
        assert!(matches!(run.follow(&sight("theirs", &[Passed]), 5, false), Next::Wait(_)));
    }

    #[test]
    fn no_cause_comes_back_and_rounds_are_counted() {
        let mut run = Run::default();
        deliver(&mut run, "a");
        let seen = |head| PrSnapshot {
            remarks: vec![Remark { id: "7".into(), ..Remark::default() }],
            ..sight(head, &[Failed])
        };
        for (head, pushed, expected) in [
            ("a", "a", "check:a:Failed comment:7"),
            ("a", "b", "left to a person"),
            ("b", "c", "check:b:Failed"),
            ("c", "c", "2 rounds"),
        ] {
            let next = run.follow(&seen(head), 2, false);
            assert!(said(next.clone()).ends_with(expected), "{next:?}");
            if let Next::React(reaction) = next {
                run.react(reaction);
                assert_eq!(run.follow(&seen(head), 2, false), Next::React(Reaction::default()));
            }
            deliver(&mut run, pushed);
        }
    }
}
