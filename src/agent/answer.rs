//! The type and the schema of each role's answer, and how an answer is found in a message and checked.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::goal::Proposal;
use crate::model::{Challenge, GivenVerdict, Mark, Probe, Raised, Resolution, ReviewPath, Role};
use crate::source::read_plan;

pub const ANSWER_LIMIT: usize = 1 << 20;

// The types below have no doc comments, because those would become part of the schemas that agents get.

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
pub struct Assessment {
    pub findings: Vec<Raised>,
    pub criteria: Option<Vec<GivenVerdict>>,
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
pub struct VisualResults {
    pub runtime: Option<String>,
    pub failure: Option<String>,
    pub criteria: Vec<CriterionResult>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CriterionResult {
    pub criterion: String,
    #[serde(flatten)]
    pub result: Observed,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Observed {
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
    pub result: Observed,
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
            Role::Reviewer | Role::Cross | Role::FinalReview => $function::<Assessment>($($argument),*),
            Role::TaskReview => $function::<Findings>($($argument),*),
            Role::Adversary => $function::<Challenges>($($argument),*),
            Role::Lessons => $function::<Lessons>($($argument),*),
            Role::Visual => $function::<VisualResults>($($argument),*),
            Role::TestPlan => $function::<TestPlan>($($argument),*),
            Role::Verifier => $function::<TestResults>($($argument),*),
            Role::Goal => $function::<Proposal>($($argument),*),
            Role::Master => $function::<Diagnosis>($($argument),*),
            Role::Fixer | Role::Inline => $function::<Fixes>($($argument),*),
        }
    };
}

/// Returns the role's JSON schema in the form that both Claude Code and Codex accept: it names no dialect,
/// allows no other keys, and requires every key. A master has no schema, since its last message is its answer.
pub fn schema(role: Role) -> Option<Value> {
    fn of<T: JsonSchema>() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        settings.into_generator().into_root_schema_for::<T>().to_value()
    }
    if role == Role::Master {
        return None;
    }
    let mut schema = with_type!(role, of());
    close_objects(&mut schema);
    Some(schema)
}

/// Makes every object in the schema require all its keys and allow no others.
fn close_objects(schema: &mut Value) {
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for property in properties.values_mut() {
            close_objects(property);
        }
        let names: Value = properties.keys().cloned().collect();
        schema["required"] = names;
        schema["additionalProperties"] = json!(false);
    }
    if let Some(items) = schema.get_mut("items") {
        close_objects(items);
    }
}

/// Returns the answer with only the keys that are read, or says what is wrong with it.
pub(super) fn validate(role: Role, answer: Option<Value>) -> Result<Value, String> {
    fn known_keys<T: DeserializeOwned + Serialize>(answer: Value) -> serde_json::Result<Value> {
        serde_json::to_value(serde_json::from_value::<T>(answer)?)
    }
    let answer = match answer {
        Some(answer) if answer.is_object() => answer,
        None if role == Role::Worker => json!({}),
        _ => return Err("no JSON object was found".into()),
    };
    let answer = with_type!(role, known_keys(answer)).map_err(|error| error.to_string())?;
    if answer.to_string().len() > ANSWER_LIMIT {
        return Err("it is larger than 1 MB".into());
    }
    // The output of a program that only echoes its prompt ends with the prompt's example.
    if has_placeholder(&answer) {
        return Err("it is the prompt's example".into());
    }
    if is_blank(&answer["markdown"]) {
        return Err("`markdown` is empty".into());
    }
    match role {
        Role::Fetch => check_ticket(&answer)?,
        Role::Goal => check_goal(&answer)?,
        Role::TestPlan => check_test_plan(&answer)?,
        Role::Plan => check_plan(&answer)?,
        _ => {}
    }
    Ok(answer)
}

/// Whether a field that needs real text is only "…", at any depth.
fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            ["title", "markdown", "note", "detail"].iter().any(|key| value[key] == "…")
                || fields.values().any(has_placeholder)
        }
        Value::Array(items) => items.iter().any(has_placeholder),
        _ => false,
    }
}

/// Whether the value is a string that holds only white space.
fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn check_ticket(answer: &Value) -> Result<(), String> {
    if is_blank(&answer["title"]) {
        return Err(format!(
            "the ticket was not read: {}",
            answer["description"].as_str().unwrap_or_default()
        ));
    }
    Ok(())
}

fn check_goal(answer: &Value) -> Result<(), String> {
    let Proposal { archetype, terms, .. } = serde_json::from_value(answer.clone()).unwrap_or_default();
    if !archetype.loops() {
        return Ok(());
    }
    let terms = terms.or(Default::default());
    if !terms.has_predicate() {
        return Err(format!("{archetype} needs a `check` or a `metric`"));
    }
    if terms.metric.is_some() && terms.direction.is_none() {
        return Err("a `metric` needs a `direction`".into());
    }
    Ok(())
}

fn check_test_plan(answer: &Value) -> Result<(), String> {
    let steps = answer["steps"].as_array().map_or(&[][..], Vec::as_slice);
    if steps.is_empty() {
        return Err("the plan has no step".into());
    }
    for step in steps {
        if step["kind"] == "command" && (step["command"].is_null() || is_blank(&step["command"])) {
            return Err("a step of the kind `command` has no command".into());
        }
    }
    Ok(())
}

fn check_plan(answer: &Value) -> Result<(), String> {
    let markdown = answer["markdown"].as_str().unwrap_or_default();
    let plan = read_plan(markdown, "the plan").map_err(|problem| problem.message)?;
    if plan.tasks.iter().all(|task| task.done) {
        return Err("the plan has no task to do".into());
    }
    Ok(())
}

/// Returns the last complete JSON object in `text` that lies inside no other object.
pub(super) fn last_object(text: &str) -> Option<Value> {
    let mut rest = text;
    let mut last = None;
    while let Some(start) = rest.find('{') {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        if let Some(Ok(object)) = values.next() {
            last = Some(object);
            rest = &rest[start + values.byte_offset()..];
        } else {
            rest = &rest[start + 1..];
        }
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
