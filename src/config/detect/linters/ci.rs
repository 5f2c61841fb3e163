//! Reads the steps of GitHub's workflows and of GitLab's pipeline.

use serde_yaml_ng::Value;

use super::reader::{Place, Reader};
use super::syntax::folder_after;
use super::tools::is_listed;

const WORKFLOWS: &str = ".github/workflows";

/// The events that a change has to pass. A workflow for releases or for a schedule judges no pull request.
const CHANGE_EVENTS: &str = "pull_request pull_request_target push merge_group workflow_call";

pub(super) fn read(reader: &mut Reader) {
    let files = reader.files;
    for name in files.names(WORKFLOWS) {
        if name.ends_with(".yml") || name.ends_with(".yaml") {
            workflow(reader, &files.yaml(&format!("{WORKFLOWS}/{name}")));
        }
    }
    pipeline(reader, &files.yaml(".gitlab-ci.yml"));
}

fn workflow(reader: &mut Reader, workflow: &Value) {
    let events = match &workflow["on"] {
        Value::Mapping(events) => events.keys().filter_map(Value::as_str).collect(),
        events => texts(events),
    };
    if !events.is_empty() && !events.iter().any(|event| is_listed(CHANGE_EVENTS, event)) {
        return;
    }
    for job in workflow["jobs"].as_mapping().into_iter().flat_map(|jobs| jobs.values()) {
        for step in job["steps"].as_sequence().into_iter().flatten() {
            let (script, settings) = match step["run"].as_str() {
                Some(script) => {
                    (script.to_owned(), vec![step, &job["defaults"]["run"], &workflow["defaults"]["run"]])
                }
                None => (action_as_command(step).unwrap_or_default(), vec![&step["with"]]),
            };
            let folder = settings.iter().find_map(|level| level["working-directory"].as_str()).unwrap_or(".");
            let may_fail = step["continue-on-error"] == true || job["continue-on-error"] == true;
            if let Some(dir) = folder_after("", folder) {
                reader.shell(&script, &Place::new(&dir, may_fail));
            }
        }
    }
}

/// Returns the command that a step runs, if the step uses a tool's own action.
fn action_as_command(step: &Value) -> Option<String> {
    let input = |name: &str, default: &'static str| step["with"][name].as_str().unwrap_or(default);
    match step["uses"].as_str()?.split('@').next()? {
        "astral-sh/ruff-action" | "chartboost/ruff-action" => {
            Some(format!("ruff {} {}", input("args", "check").trim(), input("src", ".")))
        }
        "psf/black" => Some(format!("black {} {}", input("options", "--check").trim(), input("src", "."))),
        "golangci/golangci-lint-action" => Some(format!("golangci-lint run {}", input("args", ""))),
        _ => None,
    }
}

fn pipeline(reader: &mut Reader, pipeline: &Value) {
    for (name, job) in pipeline.as_mapping().into_iter().flatten() {
        // A job whose name begins with a dot is a template, which runs only through a job that extends it.
        if name.as_str().is_none_or(|name| name.starts_with('.')) || job["when"] == "manual" {
            continue;
        }
        let templates = texts(&job["extends"]).into_iter().rev().map(|template| &pipeline[template]);
        let levels: Vec<&Value> = [job].into_iter().chain(templates).chain([&pipeline["default"]]).collect();
        let setting = |key: &str| levels.iter().map(|level| &level[key]).find(|value| !value.is_null());
        // One shell runs both lists, so a `cd` in the first holds for the second.
        let lines: Vec<&str> =
            ["before_script", "script"].into_iter().filter_map(setting).flat_map(texts).collect();
        let may_fail = setting("allow_failure").is_some_and(|allowed| *allowed == true);
        reader.shell(&lines.join("\n"), &Place::new("", may_fail));
    }
}

/// Returns a string, or the strings in a list and in the lists inside it.
pub(super) fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Sequence(items) => items.iter().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}
