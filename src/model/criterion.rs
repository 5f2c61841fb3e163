//! Acceptance criteria as a run numbers them, and what a person can waive.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{CriterionSpec, Rejection, Run, Status, Verdict, text};

/// What to waive when a person, and no agent, has removed tests.
pub const FEWER_TESTS: &str = "fewer-tests";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Criterion<'a> {
    /// `AC1`, `AC2`, …
    pub id: String,
    pub wish: &'a CriterionSpec,
    /// Tells it from other criteria with the same words, and survives renumbering.
    pub place: String,
    /// Those of its snippets that have been found to be commands.
    pub commands: &'a [String],
    pub waived: bool,
    /// It is a manual check, or belongs to an optional task.
    pub left_to_user: bool,
    /// It may hold an outsider's command, which is not run until a person has approved the plan.
    pub is_held: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    /// As the person named it: a finding, a criterion, or `rule:path`.
    pub id: String,
    /// What it is about. For a criterion this decides, since an edit of the plan can renumber them.
    pub subject: String,
    /// That of the criterion. A waiver that was stored without one covers all criteria with its words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    pub reason: String,
}

impl Waiver {
    fn covers(&self, wish: &CriterionSpec, place: &str) -> bool {
        self.id.starts_with("AC")
            && self.subject == wish.text
            && self.place.as_ref().is_none_or(|own| own == place)
    }
}

impl Criterion<'_> {
    /// Whether it asks for anything that no exit code shows, and so goes to the reviewers.
    pub fn needs_reading(&self) -> bool {
        !self.waived && !self.left_to_user && self.commands.len() < self.wish.snippets.len().max(1)
    }

    /// The commands that the driver has to run for it.
    pub fn due(&self) -> &[String] {
        if self.waived || self.left_to_user { &[] } else { self.commands }
    }
}

impl std::fmt::Display for Criterion<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let warning =
            if self.is_held { " (from an outsider: judge it by reading, and run none of it)" } else { "" };
        write!(f, "{} {}{warning}", self.id, self.wish.text)
    }
}

impl Run {
    /// The ticket's criteria come first, and stay whatever a planner leaves out.
    pub fn criteria(&self) -> Vec<Criterion<'_>> {
        let is_new = |wish: &&CriterionSpec| {
            self.ticket_criteria.iter().all(|own| text::fold(&own.text) != text::fold(&wish.text))
        };
        let wishes = self.ticket_criteria.iter().chain(self.plan.criteria.iter().filter(is_new));
        let skipped = self.tasks.iter().filter(|state| state.left_out().is_some());
        let skipped: HashSet<&String> = skipped.map(|state| &state.task.id).collect();
        let keys: HashMap<&String, &str> =
            self.tasks.iter().map(|state| (&state.task.id, state.key.as_str())).collect();
        let mut repeats: HashMap<(&str, String), usize> = HashMap::new();
        let criterion = |(wish, n): (_, usize)| {
            let wish: &CriterionSpec = wish;
            let task = wish.task.as_ref().and_then(|id| keys.get(id).copied()).unwrap_or_default();
            let nth = repeats.entry((task, wish.text.clone())).and_modify(|nth| *nth += 1).or_insert(1);
            let place = format!("{task}/{nth}");
            let is_held = self.holds_commands() && !wish.manual && !wish.snippets.is_empty();
            let found = self.criterion_commands.get(&wish.text).map_or(&[][..], Vec::as_slice);
            Criterion {
                id: format!("AC{n}"),
                wish,
                commands: if is_held { &[] } else { found },
                is_held,
                waived: self.waivers.iter().any(|waiver| waiver.covers(wish, &place)),
                place,
                left_to_user: wish.manual || wish.task.as_ref().is_some_and(|task| skipped.contains(task)),
            }
        };
        wishes.zip(1..).map(criterion).collect()
    }

    /// The criteria of the tasks with these keys.
    pub fn criteria_of(&self, keys: &[String]) -> Vec<Criterion<'_>> {
        let ids: Vec<&String> = self.tasks_of(keys).map(|state| &state.task.id).collect();
        let is_own =
            |criterion: &Criterion<'_>| criterion.wish.task.as_ref().is_some_and(|task| ids.contains(&task));
        self.criteria().into_iter().filter(is_own).collect()
    }

    pub fn is_waived(&self, id: &str) -> bool {
        self.waivers.iter().any(|waiver| waiver.id == id)
    }

    /// The paths that a rejection puts back, but for those that a person has allowed since.
    pub fn to_restore(&self, rejection: &Rejection) -> Vec<String> {
        let is_allowed = |path: &&String| {
            let is_own = |id: &&String| id.split_once(':').is_some_and(|(_, own)| own == *path);
            let own: Vec<&String> = rejection.waivable.iter().filter(is_own).collect();
            !own.is_empty() && own.iter().all(|id| self.is_waived(id))
        };
        rejection.restore.iter().filter(|path| !is_allowed(path)).cloned().collect()
    }

    /// Everything that could be waived now, as its id and its subject.
    pub fn waivable(&self) -> Vec<(String, String)> {
        let findings = self.review.open().map(|item| (item.id.clone(), item.title.clone()));
        let criteria =
            self.criteria().into_iter().map(|criterion| (criterion.id, criterion.wish.text.clone()));
        let fewer = (FEWER_TESTS.into(), "fewer tests pass than at the base".into());
        let broken = self.attempts.iter().filter_map(|attempt| match &attempt.verdict {
            Some(Verdict::Rejected(rejection)) => Some(&rejection.waivable),
            _ => None,
        });
        let rules: BTreeSet<&String> =
            broken.flatten().filter(|id| id.contains(':') && !self.is_waived(id)).collect();
        let rules = rules.into_iter().map(|id| (id.clone(), Self::rule_subject(id)));
        let is_finding = |id: &str| self.review.open().any(|item| item.id == id);
        let obstacles = self.merge_obstacles().into_iter().filter(|obstacle| !is_finding(&obstacle.id));
        let obstacles = obstacles.map(|obstacle| (obstacle.id, obstacle.reason));
        findings.chain(rules).chain(criteria).chain(obstacles).chain([fewer]).collect()
    }

    pub fn rule_subject(id: &str) -> String {
        format!("the {} rule, for one path", id.split(':').next().unwrap_or(id))
    }

    pub(super) fn waive(&mut self, waiver: Waiver) {
        if let Some(item) = self.review.feedback.items.iter_mut().find(|item| item.id == waiver.id) {
            (item.status, item.dismissal_stands) = (Status::Wontfix, true);
            item.resolution_note = Some(format!("Waived by a person: {}", waiver.reason));
        }
        self.waivers.push(waiver);
    }
}
