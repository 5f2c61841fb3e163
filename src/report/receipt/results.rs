//! The results that a receipt gives for a task, for a criterion and for the tests.
//!
//! Each is stored as the text that people read. A receipt may come from a newer version, so text that this
//! version does not know is kept as `Other`.

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskResult {
    #[default]
    Open,
    Done,
    /// The worker found nothing to change.
    Unchanged,
    /// The plan had the task ticked before the run.
    #[serde(rename = "done before")]
    #[strum(to_string = "done before")]
    DoneBefore,
    Blocked,
    /// The task depends on a task that the plan marks as blocked.
    Waiting,
    Cancelled,
    Optional,
    #[serde(rename = "for a person")]
    #[strum(to_string = "for a person")]
    ForPerson,
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CriterionResult {
    Passed,
    Failed,
    Waived,
    #[default]
    #[serde(rename = "not yet checked")]
    #[strum(to_string = "not yet checked")]
    NotYetChecked,
    #[serde(rename = "left to you")]
    #[strum(to_string = "left to you")]
    LeftToUser,
    #[serde(rename = "not run, as it is from an outsider's issue")]
    #[strum(to_string = "not run, as it is from an outsider's issue")]
    FromOutsider,
    #[serde(rename = "not checked by a command")]
    #[strum(to_string = "not checked by a command")]
    NoCommand,
    #[serde(rename = "passed but for tolerated tests")]
    #[strum(to_string = "passed but for tolerated tests")]
    PassedWithToleratedFailures,
    #[serde(rename = "exited 0; the rest is not checked by a command")]
    #[strum(to_string = "exited 0; the rest is not checked by a command")]
    PartlyChecked,
    #[serde(rename = "exited 0, but ran no test")]
    #[strum(to_string = "exited 0, but ran no test")]
    RanNoTest,
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Other(String),
}

/// What a reviewer says of a criterion that no command checks in full.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
pub enum ReviewerVerdict {
    #[serde(rename = "met")]
    #[strum(to_string = "met")]
    Met,
    #[serde(rename = "not met")]
    #[strum(to_string = "not met")]
    NotMet,
    #[default]
    #[serde(rename = "not judged")]
    #[strum(to_string = "not judged")]
    NotJudged,
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Other(String),
}

/// How the tests' results after a change were compared with the results before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComparedBy {
    /// No test command has run.
    #[default]
    #[serde(rename = "")]
    Nothing,
    Names,
    Counts,
    #[serde(rename = "exit code")]
    ExitCode,
    #[serde(untagged)]
    Other(String),
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn results_are_stored_and_shown_as_the_same_text() {
        for (text, result) in [
            ("done", TaskResult::Done),
            ("done before", TaskResult::DoneBefore),
            ("for a person", TaskResult::ForPerson),
            ("postponed", TaskResult::Other("postponed".into())),
        ] {
            assert_eq!(TaskResult::deserialize(json!(text)).unwrap(), result);
            assert_eq!(json!(result), json!(text));
            assert_eq!(result.to_string(), text);
        }
        for (text, result) in [
            ("passed", CriterionResult::Passed),
            ("exited 0, but ran no test", CriterionResult::RanNoTest),
            ("postponed", CriterionResult::Other("postponed".into())),
        ] {
            assert_eq!(CriterionResult::deserialize(json!(text)).unwrap(), result);
            assert_eq!(json!(result), json!(text));
            assert_eq!(result.to_string(), text);
        }
        assert_eq!(json!([ComparedBy::Nothing, ComparedBy::ExitCode]), json!(["", "exit code"]));
    }
}
