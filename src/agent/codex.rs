//! The adapter for Codex: its command line, its models, its login and its sandbox.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::adapter::{self, JobInputs, Login, PresetModels, Program};
use super::request::CallRequest;
use super::{answer, protected, stream, user_files};
use crate::config::{CodexPreset, CodexSandbox, Preset, Settings};
use crate::process::{Exit, Job};

pub(super) static PROGRAM: Program = Program {
    how_to_install: "install or update it with `npm install -g @openai/codex`",
    how_to_log_in: "log in with `codex login`, or set CODEX_API_KEY",
    may_print_plain_text: true,
    // Codex counts its tokens only at the end of a call.
    is_ended_at_budget: false,
    preset_models,
    api_keys: &["CODEX_API_KEY"],
    login_probe,
    login_instead_of: |_| Login::AskProgram,
    ..Program::new("codex", job, stream::read)
};

fn job(request: &CallRequest<'_>, inputs: &JobInputs<'_>) -> Result<Job> {
    let has_shell = adapter::has_shell(request.role);
    let sandbox = if has_shell { request.settings.codex_sandbox.to_string() } else { "read-only".into() };
    let mut job = Job::new("codex").args(["exec", "--json", "-s", &sandbox, "-c", "approval_policy=never"]);
    // This sandbox lets Codex write to the temporary folders. If the user's checkout lies in one of them,
    // Codex gets the scratch folder as its only temporary folder.
    let holds_checkout = |folder: &Path| request.main_checkout.starts_with(protected::real(folder));
    if has_shell
        && request.settings.codex_sandbox == CodexSandbox::WorkspaceWrite
        && (holds_checkout(Path::new("/tmp")) || holds_checkout(&std::env::temp_dir()))
    {
        job =
            job.args(["-c", "sandbox_workspace_write.exclude_slash_tmp=true"]).env("TMPDIR", inputs.scratch);
    }
    // Without this option, Codex would wait for ever for a network that is down.
    job = job.args(["-c", "features.unbounded_connection_retries=false"]);
    if let Some(model) = inputs.model {
        job = job.args(["-m", model]);
    }
    if let Some(effort) = &request.choice.effort {
        job = job.args(["-c", &format!("model_reasoning_effort={effort}")]);
    }
    if let Some(schema) = answer::schema(request.role) {
        let file = inputs.scratch.join("schema.json");
        std::fs::write(&file, schema.to_string())?;
        job = job.args([Path::new("--output-schema"), &file]);
    }
    if let Some(earlier) = request.resumes {
        job = job.args(["resume", &earlier.id]);
    }
    Ok(job.args(["-"]).stdin(request.prompt))
}

fn preset_models(settings: &Settings) -> Option<PresetModels<'_>> {
    let preset = match settings.codex_preset {
        None => settings.models,
        Some(CodexPreset::Cheap) => Preset::Cheap,
        Some(CodexPreset::Balanced) => Preset::Balanced,
        Some(CodexPreset::Best) => Preset::Best,
        Some(CodexPreset::Custom) => return None,
    };
    Some(PresetModels {
        preset,
        light: &settings.codex_luna_model,
        middle: &settings.codex_terra_model,
        strong: &settings.codex_sol_model,
        // Codex's own default is low effort, so medium effort is asked for.
        usual_effort: Some("medium"),
    })
}

/// Returns `codex login status`, unless Codex uses another provider than OpenAI. Such a provider has its
/// own credential, which that command knows nothing of.
fn login_probe() -> Option<Job> {
    let config = std::fs::read_to_string(user_files::folder("CODEX_HOME", ".codex").join("config.toml"));
    if names_another_provider(&config.unwrap_or_default()) {
        return None;
    }
    Some(Job::new("codex").args(["login", "status"]))
}

/// Whether Codex's configuration, or any profile in it, names another provider than OpenAI.
fn names_another_provider(config: &str) -> bool {
    let Ok(config) = toml::from_str::<toml::Value>(config) else { return false };
    let mut sections = vec![&config];
    if let Some(profiles) = config.get("profiles").and_then(toml::Value::as_table) {
        sections.extend(profiles.values());
    }
    let mut providers = sections.into_iter().filter_map(|section| section.get("model_provider")?.as_str());
    providers.any(|provider| provider != "openai")
}

/// Whether Codex's sandbox works here. Where it does not, Codex fails every command and still exits 0.
pub async fn sandbox_works() -> Result<bool> {
    let probe = Job::new("codex").args(["sandbox", "--", "true"]).limit(Duration::from_secs(30));
    Ok(probe.output().await?.exit != Exit::Code(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_provider_is_found_at_the_top_or_in_a_profile() {
        for (config, expected) in [
            ("", false),
            ("not [toml", false),
            ("model_provider = 'openai'", false),
            ("# model_provider = 'local'", false),
            ("notes = '''\nmodel_provider = \"local\"\n'''", false),
            ("model_provider = \"local\" # ours", true),
            ("[profiles.work]\nmodel_provider = 'azure'", true),
        ] {
            assert_eq!(names_another_provider(config), expected, "{config}");
        }
    }
}
