//! Chooses the model and the effort of each role.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::program::Agent;
use crate::config::{Preset, Settings};
use crate::model::{Call, Choice, Ending, Models, Role, Run};

#[derive(Clone, Copy)]
enum Tier {
    Light,
    Middle,
    Strong,
}

/// Returns a role's tier, and whether the role gets high effort.
fn tier(preset: Preset, role: Role) -> (Tier, bool) {
    use Tier::*;
    let [cheap, balanced, best] = match role {
        Role::Plan | Role::Goal => [(Middle, false), (Strong, true), (Strong, true)],
        Role::Worker | Role::Fixer | Role::Inline => [(Middle, false), (Strong, false), (Strong, true)],
        Role::Research => [(Light, false), (Middle, false), (Strong, false)],
        Role::Fetch | Role::Lessons => [(Light, false), (Light, false), (Middle, false)],
        Role::TaskReview
        | Role::Reviewer
        | Role::Cross
        | Role::Adversary
        | Role::FinalReview
        | Role::Visual
        | Role::TestPlan
        | Role::Verifier
        | Role::Master => [(Middle, false), (Middle, true), (Strong, true)],
    };
    match preset {
        Preset::Cheap => cheap,
        Preset::Balanced => balanced,
        Preset::Best => best,
    }
}

/// Returns the choice of the preset alone. A fallback agent gets this choice, since the models that the user
/// named belong to the main agent.
pub fn preset(settings: &Settings, agent: &Agent, role: Role) -> Choice {
    let Some(models) = (agent.program().preset_models)(settings) else { return Choice::default() };
    let (tier, has_high_effort) = tier(models.preset, role);
    let model = match tier {
        Tier::Light => models.light,
        Tier::Middle => models.middle,
        Tier::Strong => models.strong,
    };
    let effort = if has_high_effort { Some("high") } else { models.usual_effort };
    Choice { model: Some(model.into()), effort: effort.map(String::from) }
}

/// Whether the question's last call failed only because Codex does not know a model that no setting asked for.
pub fn met_a_retired_default(run: &Run, key: &str, settings: &Settings) -> bool {
    let last = run.calls.iter().rfind(|call| call.start.key == key);
    last.is_some_and(|call| is_of_retired_default(call, run, settings))
}

/// Removes the model from the choice if Codex has refused that default before. Codex then picks the model.
pub fn without_retired_default(choice: Choice, run: &Run, settings: &Settings) -> Choice {
    let mut same_model = run.calls.iter().filter(|call| call.start.model == choice.model);
    if same_model.any(|call| is_of_retired_default(call, run, settings)) {
        return Choice { model: None, ..choice };
    }
    choice
}

fn is_of_retired_default(call: &Call, run: &Run, settings: &Settings) -> bool {
    let Some(model) = &call.start.model else { return false };
    let is_unknown = call.end.as_ref().is_some_and(|end| end.ending == Ending::UnknownModel);
    let chosen = settings.model_settings();
    let is_named_by_user =
        chosen.values().chain(run.models.settings.values()).any(|value| value.trim() == model);
    is_unknown && call.start.agent == Agent::codex().name() && !is_named_by_user
}

/// Returns new models for a run, if an agent or a given setting differs from those that the run's models were
/// chosen with. A setting that is only missing now, as in another terminal, changes nothing.
pub fn follow(settings: &Settings, cross: Option<&Agent>, recorded: &Models) -> Option<Models> {
    let fresh = resolve(settings, cross);
    if fresh.agent != recorded.agent {
        return Some(fresh);
    }
    let mut merged = recorded.settings.clone();
    merged.extend(settings.given.clone());
    let changed = fresh.settings.iter().any(|(name, value)| recorded.settings.get(name) != Some(value));
    if !changed {
        return None;
    }
    Some(Settings::parse(merged).map_or(fresh, |settings| resolve(&settings, cross)))
}

/// Returns every role's choice. `cross` is the cross reviewer, if there is one.
pub fn resolve(settings: &Settings, cross: Option<&Agent>) -> Models {
    let mut roles = BTreeMap::new();
    for &role in Role::VARIANTS {
        let agent = if role == Role::Cross { cross.cloned() } else { Some(Agent::for_role(settings, role)) };
        if let Some(agent) = agent {
            roles.insert(role, choose(settings, &agent, role));
        }
    }
    let mut chosen_with = settings.model_settings();
    chosen_with.insert("review agent".into(), Agent::for_role(settings, Role::Reviewer).name().into());
    chosen_with.insert("cross agent".into(), cross.map_or("none", Agent::name).into());
    Models {
        agent: Agent::for_role(settings, Role::Worker).name().into(),
        preset: settings.models.to_string(),
        roles,
        settings: chosen_with,
    }
}

/// Returns one role's choice: from its own settings, else from the model for all roles, else from the preset.
fn choose(settings: &Settings, agent: &Agent, role: Role) -> Choice {
    let own = settings.role_choices.get(&role).cloned().unwrap_or_default();
    // The cross reviewer is another maker's program, which does not know the main agent's model.
    let for_all = if role == Role::Cross { None } else { settings.model.clone() };
    let usual = preset(settings, agent, role);
    Choice { model: own.model.or(for_all).or(usual.model), effort: own.effort.or(usual.effort) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(given: &[(&str, &str)], role: Role, expected: &str) {
        let settings = Settings::parse(
            given.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        )
        .unwrap();
        let choice = resolve(&settings, Some(&Agent::codex())).roles.remove(&role).unwrap();
        let words: Vec<String> = [choice.model, choice.effort].into_iter().flatten().collect();
        assert_eq!(words.join(" "), expected, "{role} with {given:?}");
    }

    #[test]
    fn the_most_specific_setting_wins() {
        check(&[], Role::Worker, "opus");
        check(&[], Role::Adversary, "sonnet high");
        check(&[("MODELS", "cheap")], Role::Research, "haiku");
        check(&[("AGENT", "codex"), ("CODEX_SOL_MODEL", "sol")], Role::Worker, "sol medium");
        check(&[("AGENT", "codex"), ("CODEX_PRESET", "custom")], Role::Worker, "");
        check(&[("MODEL", "a"), ("MODEL_RESEARCH", "b")], Role::Plan, "b high");
        check(
            &[("MODEL_REVIEW", "a"), ("MODEL_FINAL_REVIEW", "b"), ("EFFORT_REVIEW", "low")],
            Role::FinalReview,
            "b low",
        );
        check(
            &[("MODEL", "a"), ("MODEL_REVIEW", "b"), ("CODEX_TERRA_MODEL", "terra")],
            Role::Cross,
            "terra high",
        );
    }
}
