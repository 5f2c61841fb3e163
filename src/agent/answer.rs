//! What each role answers: its type, its schema, and finding it in a message.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::goal::Proposal;
use crate::model::{Challenge, Mark, Probe, Raised, Resolution, ReviewPath, Role};
use crate::source::read_plan;

pub const ANSWER_LIMIT: usize = 1 << 20;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fetched {
    pub identifier: String,
    pub title: String,
    pub description: Option<String>,
    pub url: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    pub markdown: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub status: Option<WorkStatus>,
    pub note: Option<String>,
    pub removes_tests: Option<String>,
    pub review: Option<ReviewPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WorkStatus {
    Done,
    Unchanged,
    Blocked,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub findings: Vec<Raised>,
    pub summary: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Challenges {
    pub findings: Vec<Raised>,
    pub verdicts: Option<Vec<Challenge>>,
    pub summary: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fixes {
    pub resolutions: Vec<Resolution>,
    pub removes_tests: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lessons {
    pub lessons: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sights {
    pub runtime: Option<String>,
    pub failure: Option<String>,
    pub criteria: Vec<Sight>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sight {
    pub criterion: String,
    #[serde(flatten)]
    pub result: Seen,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Seen {
    pub status: Mark,
    pub detail: String,
    pub screenshots: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestPlan {
    pub topology: Topology,
    pub steps: Vec<TestStep>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Topology {
    CommandOnly,
    ClientOnly,
    ServerOnly,
    ClientServer,
    FullStack,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestStep {
    pub kind: Probe,
    pub title: String,
    pub command: Option<String>,
    pub instructions: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TestResults {
    pub failure: Option<String>,
    pub results: Vec<TestResult>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub step: String,
    #[serde(flatten)]
    pub result: Seen,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Diagnosis {
    diagnosis: String,
}

/// Calls `$function` with the type of the role's answer.
macro_rules! with_type {
    ($role:expr, $function:ident($($argument:expr),*)) => {
        match $role {
            Role::Fetch => $function::<Fetched>($($argument),*),
            Role::Research | Role::Plan => $function::<Document>($($argument),*),
            Role::Worker => $function::<Work>($($argument),*),
            Role::Reviewer | Role::Cross | Role::TaskReview | Role::FinalReview => $function::<Findings>($($argument),*),
            Role::Adversary => $function::<Challenges>($($argument),*),
            Role::Lessons => $function::<Lessons>($($argument),*),
            Role::Visual => $function::<Sights>($($argument),*),
            Role::TestPlan => $function::<TestPlan>($($argument),*),
            Role::Verifier => $function::<TestResults>($($argument),*),
            Role::Goal => $function::<Proposal>($($argument),*),
            Role::Master => $function::<Diagnosis>($($argument),*),
            Role::Fixer | Role::Inline => $function::<Fixes>($($argument),*),
        }
    };
}

/// A schema that both programs take: no dialect named, closed objects, and every key required.
/// A master has none, since its last message is its answer.
pub fn schema(role: Role) -> Option<Value> {
    fn of<T: JsonSchema>() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| {
            (settings.inline_subschemas, settings.meta_schema) = (true, None);
        });
        settings.into_generator().into_root_schema_for::<T>().to_value()
    }
    fn close(schema: &mut Value) {
        if let Some(names) =
            schema.get("properties").and_then(Value::as_object).map(|all| all.keys().cloned().collect())
        {
            (schema["required"], schema["additionalProperties"]) = (names, json!(false));
            schema["properties"].as_object_mut().into_iter().flat_map(|all| all.values_mut()).for_each(close);
        }
        schema.get_mut("items").into_iter().for_each(close);
    }
    let mut schema = with_type!(role, of());
    close(&mut schema);
    (role != Role::Master).then_some(schema)
}

/// The answer with only the keys that are read, or what is wrong with it.
pub(super) fn validate(role: Role, answer: Option<Value>) -> Result<Value, String> {
    fn tidy<T: DeserializeOwned + Serialize>(answer: Value) -> serde_json::Result<Value> {
        serde_json::to_value(serde_json::from_value::<T>(answer)?)
    }
    let answer = match answer {
        Some(answer) if answer.is_object() => answer,
        None if role == Role::Worker => json!({}),
        _ => return Err("no JSON object was found".into()),
    };
    let answer = with_type!(role, tidy(answer)).map_err(|error| error.to_string())?;
    let text = answer["markdown"].as_str();
    match role {
        _ if answer.to_string().len() > ANSWER_LIMIT => Err("it is larger than 1 MB".into()),
        // A program that echoes its prompt ends on the example.
        _ if ["title", "markdown", "note", "detail"]
            .iter()
            .any(|key| answer.to_string().contains(&format!("\"{key}\":\"…\""))) =>
        {
            Err("it is the prompt's example".into())
        }
        _ if text.is_some_and(|text| text.trim().is_empty()) => Err("`markdown` is empty".into()),
        Role::Fetch if answer["title"].as_str().is_some_and(|title| title.trim().is_empty()) => {
            Err(format!("the ticket was not read: {}", answer["description"].as_str().unwrap_or_default()))
        }
        Role::Goal => {
            let Proposal { archetype, terms, .. } =
                serde_json::from_value(answer.clone()).unwrap_or_default();
            let terms = terms.or(Default::default());
            match archetype.loops() {
                true if !terms.has_predicate() => Err(format!("{archetype} needs a `check` or a `metric`")),
                true if terms.metric.is_some() && terms.direction.is_none() => {
                    Err("a `metric` needs a `direction`".into())
                }
                _ => Ok(answer),
            }
        }
        Role::TestPlan => {
            let steps = answer["steps"].as_array().map_or(&[][..], Vec::as_slice);
            let is_bare = |step: &Value| {
                step["kind"] == "command" && step["command"].as_str().is_none_or(|it| it.trim().is_empty())
            };
            match steps.iter().any(is_bare) {
                true => Err("a step of the kind `command` has no command".into()),
                false if steps.is_empty() => Err("the plan has no step".into()),
                false => Ok(answer),
            }
        }
        Role::Plan => match read_plan(text.unwrap_or_default(), "the plan") {
            Ok(plan) if plan.tasks.iter().all(|task| task.done) => Err("the plan has no task to do".into()),
            Ok(_) => Ok(answer),
            Err(problem) => Err(problem.message),
        },
        _ => Ok(answer),
    }
}

/// The last complete JSON object in `text` that lies inside no other.
pub(super) fn last_object(text: &str) -> Option<Value> {
    let (mut rest, mut last) = (text, None);
    while let Some(start) = rest.find('{') {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let found = values.next().and_then(Result::ok);
        rest = &rest[start + if found.is_some() { values.byte_offset() } else { 1 }..];
        last = found.or(last);
    }
    last
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_last_whole_object_is_the_answer() {
        let text = "Use {braces}. {\"a\": 1}\n```json\n{\"b\": {\"c\": \"}\"}}\n```\nDone {";
        assert_eq!(last_object(text), Some(json!({"b": {"c": "}"}})));
    }

    #[test]
    fn only_a_worker_may_say_nothing() {
        assert!(validate(Role::Worker, None).is_ok());
        assert!(validate(Role::Reviewer, Some(json!({"findings": [], "mood": 1}))).is_ok());
        for (role, answer) in [
            (Role::Reviewer, None),
            (Role::Reviewer, Some(json!({"summary": "fine"}))),
            (Role::Reviewer, Some(json!({"findings": [{"severity": "huge", "title": "", "detail": ""}]}))),
            (Role::Reviewer, Some(json!({"findings": [{"severity": "minor", "title": "…", "detail": ""}]}))),
            (Role::Worker, Some(json!({"status": "perhaps"}))),
            (Role::Plan, Some(json!({"markdown": " "}))),
        ] {
            assert!(validate(role, answer.clone()).is_err(), "{role}: {answer:?}");
        }
    }

    #[test]
    fn schemas_are_closed() {
        insta::assert_snapshot!(format!("{:#}", schema(Role::Adversary).unwrap()));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn an_answer_is_found_after_any_prose(prose in "[a-zé{} \n]{0,40}") {
            prop_assert_eq!(last_object(&format!("{prose} {{\"findings\": []}}")), Some(json!({"findings": []})));
        }
    }
}
