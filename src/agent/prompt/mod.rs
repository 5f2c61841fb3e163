//! Prompts: the built-in templates, a project's replacements for them, and what they can refer to.

use std::path::Path;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::{Deserialize, Serialize};

use crate::model::{Finding, Problem, Role, Task, text};
use crate::process::secrets;

pub const OVERRIDES: &str = ".autopilot-prompts";

macro_rules! built_in {
    ($($name:literal)+) => {
        &[$((concat!($name, ".md"), include_str!(concat!("../../../prompts/", $name, ".md")))),+]
    };
}

/// The built-in templates: one for each role, and the parts that they share.
const BUILT_IN: &[(&str, &str)] = built_in!(
    "fetch" "research" "plan" "worker" "task-review" "reviewer" "cross" "adversary" "fixer" "final-review"
    "lessons" "inline" "visual" "test-plan" "test-challenge" "verifier" "master" "_runtime" "_evidence"
    "goal" "explore" "decide-design" "what-to-build" "_cycle"
    "hop-debug" "hop-fix" "hop-regression" "hop-security" "hop-scenario" "hop-optimise"
    "_answer" "_change" "_editing" "_findings" "_guidance" "_previous" "_reviewing" "_work"
);

/// All that a template can refer to. A field that does not apply to a role is empty.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PromptData {
    pub role: String,
    /// The template's name, where a role has several templates.
    pub template: String,
    pub identifier: String,
    /// The brief that all the runs of a factory share.
    pub project: String,
    pub ticket: String,
    /// The ticket is private, and the repository may be public.
    pub hides_ticket: bool,
    /// What the user wants, where a plan is drafted from an idea and not from a ticket.
    pub idea: String,
    /// The work began as a person's branch, and has no plan.
    pub is_from_branch: bool,
    /// The messages of that branch's commits, oldest first.
    pub commit_messages: Vec<String>,
    /// What the gate flagged in that branch.
    pub branch_flags: Vec<String>,
    /// `failure` is what the gate refused in that branch.
    pub mends_branch: bool,
    /// What a goal must reach, and how far it has come. `idea` is then the goal.
    pub standing: String,
    /// The terms of a goal that the user gave.
    pub terms: String,
    /// This cycle of a goal writes its acceptance tests.
    pub writes_tests: bool,
    /// The milestone whose tasks are to be drafted.
    pub milestone: String,
    pub images: Vec<String>,
    /// The base's AGENTS.md or CLAUDE.md.
    pub instructions: String,
    pub research: String,
    pub plan: String,
    pub change_requests: Vec<String>,
    /// The changes to the work that the person asked for and that were made, oldest first.
    pub revisions: Vec<String>,
    /// The task is a change that the person asked for after seeing the work.
    pub is_revision: bool,
    /// The plan's text outside its tasks.
    pub goal: String,
    pub outline: String,
    pub tasks: Vec<Task>,
    pub criteria: Vec<String>,
    pub verify: String,
    pub lint: Vec<String>,
    pub format: Vec<String>,
    /// The command that prepares each checkout. Only the planner is told.
    pub setup: String,
    pub test_concurrency: u32,
    pub allowed_paths: Vec<String>,
    pub locked_paths: Vec<String>,
    /// Earlier workers' notes and the reasons for rejections, since they were last condensed into `lessons`.
    pub journal: Vec<String>,
    pub lessons: Vec<String>,
    /// The path of the progress log beside a PRD.
    pub progress_file: Option<String>,
    /// Other workers are doing other tasks at the same time.
    pub in_parallel: bool,
    /// The worker may add to AGENTS.md.
    pub keeps_knowledge: bool,
    pub previous: Option<Previous>,
    /// The worker before this one stopped to ask a person.
    pub asked: Option<Asked>,
    /// An earlier call of this attempt was cut off, and its edits are in the worktree.
    pub resumed: bool,
    pub diff: Option<Diff>,
    /// The diff shows only what changed since the last review.
    pub follow_up: bool,
    /// The open findings are the checks and comments of the pull request.
    pub on_pull_request: bool,
    /// No other reviewer reads the change in this cycle.
    pub reads_alone: bool,
    pub open: Vec<Finding>,
    pub fixed: Vec<Finding>,
    pub dismissed: Vec<Finding>,
    /// Critical findings whose dismissal is to be judged.
    pub disputed: Vec<Finding>,
    pub flags: Vec<String>,
    pub test_results: String,
    /// New tests that pass without the change.
    pub idle_tests: Vec<String>,
    /// The branch changes source, and no test.
    pub lacks_tests: bool,
    pub conflicts: Vec<String>,
    /// Why the work as a whole did not pass.
    pub failure: Option<Previous>,
    /// The worker's answer decides whether the review is inline.
    pub chooses_review: bool,
    /// How to run autopilot from a shell.
    pub program: String,
    pub app_cmd: Option<String>,
    pub app_url: Option<String>,
    /// One line for each service that is running.
    pub services: Vec<String>,
    pub test_plan: String,
    /// The cross reviewer's objections to the test plan.
    pub objections: Vec<String>,
    /// The steps that are still to be taken.
    pub steps: Vec<String>,
    /// The latest lines of `reports.jsonl`.
    pub reports: Vec<String>,
    /// What the person has told the run, oldest first.
    pub guidance: Vec<GuidanceItem>,
    /// The file with the earlier guidance, if not all of it fits into the prompt.
    pub earlier_guidance_file: Option<String>,
    /// What was wrong with the last answer to this same prompt.
    pub flaw: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GuidanceItem {
    /// The task that the guidance is about, in words.
    pub task: Option<String>,
    pub text: String,
    /// The worker's question that the text answers.
    pub question: Option<String>,
}

/// The question with which the attempt before this one ended.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Asked {
    pub question: String,
    /// A message answered it, so the answer is among the guidance.
    pub is_told: bool,
    /// What a person added to the plan instead.
    pub answer_in_plan: String,
    /// The attempt's edits are still in the worktree.
    pub kept: bool,
    /// The edits that could not be kept, because the same lines have been changed since.
    pub displaced: Option<Diff>,
}

/// Why an earlier attempt was rejected.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Previous {
    pub reason: String,
    pub output: String,
    /// The attempt's edits are still in the worktree.
    pub kept: bool,
    pub restored: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Diff {
    pub from: String,
    pub to: String,
    pub files: String,
    pub patch: String,
    pub is_cut: bool,
}

pub struct Prompts(Environment<'static>);

impl Prompts {
    /// Loads the built-in prompts, and the replacements of the project whose main checkout is `root`.
    pub fn load(root: &Path) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        // A field that does not apply to a role is empty. This lets a template refer to the parts of such a
        // field.
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        environment.add_filter("data", data);
        environment.add_filter("instruction", instruction);
        for (name, source) in BUILT_IN {
            environment.add_template(name, source)?;
        }
        let mut prompts = Self(environment);
        for entry in std::fs::read_dir(root.join(OVERRIDES)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let names = || BUILT_IN.iter().map(|(name, _)| *name);
            if let Some(name) = names().find(|known| *known == name) {
                prompts.replace(name, &entry.path()).map_err(|why| {
                    Problem::usage(format!("{OVERRIDES}/{name}: {why}"))
                        .hint("it is a Jinja template; put text with literal braces between {% raw %} and {% endraw %}")
                })?;
            } else if !name.starts_with('.') && !name.to_lowercase().starts_with("readme") {
                let near = text::nearest(&name, names()).map(|near| format!("; did you mean {near}?"));
                tracing::warn!("{OVERRIDES}/{name} replaces no prompt{}", near.unwrap_or_default());
            }
        }
        Ok(prompts)
    }

    /// Replaces a built-in template by the project's file, and checks that the file can be rendered.
    fn replace(&mut self, name: &'static str, file: &Path) -> Result<(), String> {
        let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
        let source = text::decode(&bytes).ok_or(text::NOT_UTF8)?;
        self.0.add_template_owned(name, source).map_err(|error| error.to_string())?;
        let template = self.0.get_template(name).map_err(|error| error.to_string())?;
        let known = serde_json::to_value(PromptData::default()).unwrap_or_default();
        let is_known = |variable: &str| {
            known.get(variable).is_some() || self.0.globals().any(|(name, _)| name == variable)
        };
        if let Some(unknown) =
            template.undeclared_variables(false).into_iter().filter(|name| !is_known(name)).min()
        {
            return Err(format!("there is no variable `{unknown}`"));
        }
        template.render(Serde(&PromptData::default())).map_err(|error| error.to_string())?;
        Ok(())
    }

    /// Returns the role's prompt, followed by the person's guidance and the form of the answer. These two are added
    /// here, so that a project's replacement of the role's prompt gets them too.
    pub fn render(&self, role: Role, values: &PromptData) -> Result<String> {
        let own = if values.template.is_empty() { role.to_string() } else { values.template.clone() };
        let values = minijinja::Value::from(Serde(&PromptData { role: role.to_string(), ..values.clone() }));
        let mut prompt = String::new();
        for name in [&format!("{own}.md"), "_guidance.md", "_answer.md"] {
            let part = self.0.get_template(name).and_then(|template| template.render(values.clone()));
            let part = part.with_context(|| format!("cannot fill in the prompt {name}"))?;
            if !part.trim().is_empty() {
                prompt.extend([part.trim(), "\n\n"]);
            }
        }
        prompt.pop();
        Ok(secrets::mask(&prompt).into())
    }
}

/// The template filter `data`. It puts outside text in a fence that the text cannot close, and abridges the
/// text past `limit` bytes. `file` says where the whole text is.
fn data(content: Option<String>, limit: Option<usize>, file: Option<String>) -> String {
    let content = content.unwrap_or_default();
    let limit = limit.unwrap_or(200_000);
    let shown = text::abridge(content.trim_end(), limit);
    let fence = text::fence(&shown, 4);
    let mut fenced = format!("{fence}data\n{}\n{fence}", shown.replace('\0', ""));
    if let Some(file) = file
        && content.len() > limit
    {
        fenced += &format!("\nThat is abridged. Read all of it in `{file}`.");
    }
    fenced
}

/// Marks where a person's words end, if their Markdown could reach into what follows them.
fn instruction(words: String) -> String {
    if words.starts_with(char::is_alphanumeric) && !words.contains(['\n', '\r']) {
        return words;
    }
    let fence = text::fence(&words, 4);
    format!("All of this block is the person's instruction to you:\n\n{fence}instruction\n{words}\n{fence}")
}

#[cfg(test)]
mod tests;
