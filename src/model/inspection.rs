//! What the visual step and `--verify` saw of the work in a running app.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{CommitId, Fixing, Raised, Run, Severity, Subject, text};

const VISUAL_PASSES: usize = 2;

/// How far `--verify` goes.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Depth {
    #[default]
    Off,
    Light,
    Full,
}

// How something was tested. This type and `Mark` have no doc comments, which would become part of the JSON
// schemas that agents are given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Probe {
    #[default]
    Browser,
    Api,
    Command,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Passed,
    Failed,
    #[default]
    #[strum(to_string = "not verified")]
    NotVerified,
}

/// One thing that was tested, and its result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    pub title: String,
    pub probe: Probe,
    pub mark: Mark,
    /// The driver saw the result itself. Otherwise an agent reported it.
    pub by_driver: bool,
    pub command: Option<String>,
    pub detail: String,
    /// The names of files in `.autopilot/screenshots/`. The driver has seen that each exists.
    pub screenshots: Vec<String>,
}

/// The result of one pass of the visual step, or of `--verify`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inspection {
    pub commit: CommitId,
    /// A description of what was running, and where.
    pub setting: String,
    pub observations: Vec<Observation>,
    /// Why the inspection could not be carried out, or not in full.
    pub gap: Option<String>,
}

impl Observation {
    pub fn by_driver(title: &str, probe: Probe, mark: Mark, detail: &str) -> Self {
        Self {
            title: text::line(title, 300),
            probe,
            mark,
            by_driver: true,
            detail: text::line(detail, 1000),
            ..Self::default()
        }
    }

    /// Checks an agent's report against its evidence. `missing` are the screenshots that the agent cites and
    /// did not take. A pass becomes “not verified” if any is missing, or if a pass in a browser cites none.
    pub fn reported(self, missing: &[String]) -> Self {
        let lacks_screenshot =
            self.probe == Probe::Browser && self.mark == Mark::Passed && self.screenshots.is_empty();
        let doubt = if !missing.is_empty() {
            format!("It cites what is no screenshot of this pass: {}.", text::list(missing, 5, ", "))
        } else if lacks_screenshot {
            "It cites no screenshot.".into()
        } else {
            return Self { by_driver: false, ..self };
        };
        let mark = if self.mark == Mark::Passed { Mark::NotVerified } else { self.mark };
        Self { mark, by_driver: false, detail: format!("{doubt} {}", self.detail).trim_end().into(), ..self }
    }

    /// Returns the result, and says whether the driver or an agent established it.
    pub fn verdict(&self) -> String {
        match (self.mark, self.by_driver) {
            (Mark::NotVerified, _) => self.mark.to_string(),
            (mark, true) => format!("{mark}, run by the driver"),
            (mark, false) => format!("{mark}, reported by an agent"),
        }
    }
}

impl Inspection {
    pub fn count(&self, mark: Mark) -> usize {
        self.observations.iter().filter(|seen| seen.mark == mark).count()
    }

    /// Returns the counts and the gap in one line.
    pub fn summary(&self) -> String {
        let mut counts = Vec::new();
        for mark in [Mark::Passed, Mark::Failed, Mark::NotVerified] {
            let count = self.count(mark);
            if count > 0 {
                counts.push(format!("{count} {mark}"));
            }
        }
        let counts = counts.join(", ");
        match &self.gap {
            None => counts,
            Some(gap) if counts.is_empty() => format!("not verified, since {gap}"),
            Some(gap) if self.count(Mark::NotVerified) > 0 => format!("{counts}, since {gap}"),
            Some(gap) => format!("{counts}, and the rest not verified, since {gap}"),
        }
    }

    pub fn is_clean(&self) -> bool {
        self.gap.is_none() && self.count(Mark::Passed) == self.observations.len()
    }

    /// Returns a finding for each failed observation.
    pub(super) fn findings(&self) -> Vec<Raised> {
        let finding = |seen: &Observation| {
            let pictures = seen.screenshots.iter().map(|name| format!("\nSee .autopilot/screenshots/{name}"));
            let detail = seen.detail.clone() + &pictures.collect::<String>();
            Raised {
                severity: Severity::Important,
                title: format!("Not met in the browser: {}", seen.title),
                detail,
                category: Some("visual".into()),
                check: None,
            }
        };
        self.observations.iter().filter(|seen| seen.mark == Mark::Failed).map(finding).collect()
    }

    /// Returns a section of `visual-report.md` or `test-results.md`.
    pub fn markdown(&self, heading: &str) -> String {
        let mut page = format!("# {heading}\n\nAt {}: {}.\n", self.commit.short(), self.summary());
        if !self.setting.is_empty() {
            let _ = writeln!(page, "\n{}", self.setting);
        }
        for seen in &self.observations {
            let _ = writeln!(page, "\n## [{}] {}\n\nResult: {}.", seen.probe, seen.title, seen.verdict());
            if let Some(command) = &seen.command {
                let _ = writeln!(page, "\n    {}", command.replace('\n', "\n    "));
            }
            if !seen.detail.is_empty() {
                let _ = writeln!(page, "\n{}", seen.detail);
            }
            for name in &seen.screenshots {
                let _ = writeln!(page, "\n![](<screenshots/{name}>)");
            }
        }
        page
    }
}

/// What the visual step does next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VisualMove {
    Look,
    Fix(Subject),
    /// The fix is reviewed like any other change.
    Review,
    End,
}

impl Run {
    /// Decides the visual step's next move. `attempts` is the limit of attempts at one subject.
    pub fn visual_move(&self, attempts: u32) -> VisualMove {
        let Some(last) = self.visual_checks.last() else { return VisualMove::Look };
        let subject = Subject::Findings { cycle: self.review.cycle(), by: Fixing::Visual };
        if !self.review.ended {
            VisualMove::Review
        } else if self.visual_checks.len() >= VISUAL_PASSES || last.count(Mark::Failed) == 0 {
            VisualMove::End
        } else if last.commit != self.head {
            VisualMove::Look
        } else if self.review.has_serious() && self.may_fix(&subject, attempts) {
            VisualMove::Fix(subject)
        } else {
            VisualMove::End
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_said_once() {
        for (marks, expected) in [
            (&[][..], "not verified, since it failed"),
            (&[Mark::Passed], "1 passed, and the rest not verified, since it failed"),
            (&[Mark::Passed, Mark::NotVerified], "1 passed, 1 not verified, since it failed"),
        ] {
            let observations =
                marks.iter().map(|&mark| Observation { mark, ..Observation::default() }).collect();
            let seen = Inspection { observations, gap: Some("it failed".into()), ..Inspection::default() };
            assert_eq!(seen.summary(), expected);
        }
    }

    #[test]
    fn a_reported_pass_needs_its_evidence() {
        use {Mark::*, Probe::*};
        for (probe, said, found, missing, expected) in [
            (Browser, Passed, 1, 0, Passed),
            (Browser, Passed, 0, 0, NotVerified),
            (Browser, Passed, 1, 1, NotVerified),
            (Browser, Failed, 0, 1, Failed),
            (Api, Passed, 0, 0, Passed),
            (Api, Passed, 0, 1, NotVerified),
        ] {
            let seen = Observation {
                probe,
                mark: said,
                screenshots: vec!["a.png".into(); found],
                ..Observation::default()
            };
            assert_eq!(
                seen.reported(&vec!["b.png".into(); missing]).mark,
                expected,
                "{probe} {said} {found} {missing}"
            );
        }
    }
}
