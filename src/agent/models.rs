//! The model and effort of each role.

use strum::VariantArray;

use super::Agent;
use crate::config::{CodexPreset, Preset, Settings, names};
use crate::model::{Call, Choice, Ending, Models, Role, Run};

#[derive(Clone, Copy)]
enum Tier {
    Light,
    Middle,
    Strong,
}

/// A role's tier, and whether it gets high effort.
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

/// What the preset alone gives. A second agent gets this, since the user's model names are the first one's.
pub fn preset(settings: &Settings, agent: &Agent, role: Role) -> Choice {
    let (preset, models, usual_effort) = match (agent, settings.codex_preset) {
        (Agent::Command(_) | Agent::Other(_), _) | (Agent::Codex, Some(CodexPreset::Custom)) => {
            return Choice::default();
        }
        (Agent::Claude, _) => (settings.models, ["haiku", "sonnet", "opus"], None),
        (Agent::Codex, own) => {
            let preset = match own {
                Some(CodexPreset::Cheap) => Preset::Cheap,
                Some(CodexPreset::Balanced) => Preset::Balanced,
                Some(CodexPreset::Best) => Preset::Best,
                _ => settings.models,
            };
            let models = [&settings.codex_luna_model, &settings.codex_terra_model, &settings.codex_sol_model];
            // Left to itself, Codex uses low effort.
            (preset, models.map(String::as_str), Some("medium"))
        }
    };
    let (tier, high) = tier(preset, role);
    let effort = if high { Some("high") } else { usual_effort };
    Choice { model: Some(models[tier as usize].into()), effort: effort.map(String::from) }
}

/// Whether the question's last call failed only because Codex does not know a model that no setting asked for.
pub fn met_a_retired_default(run: &Run, key: &str, settings: &Settings) -> bool {
    let last = run.calls.iter().rfind(|call| call.start.key == key);
    last.is_some_and(|call| is_of_retired_default(call, run, settings))
}

/// Leaves the model to Codex where it has refused this default before.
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
    let mut named = settings.given.values().chain(run.models.settings.values());
    is_unknown && call.start.agent == Agent::Codex.name() && !named.any(|value| value.trim() == model)
}

/// The run's models anew, if an agent or a setting that is given differs from what froze them. A setting that
/// is merely missing now, as in another terminal, changes nothing.
pub fn follow(settings: &Settings, cross: Option<&Agent>, frozen: &Models) -> Option<Models> {
    let fresh = resolve(settings, cross);
    if fresh.agent != frozen.agent {
        return Some(fresh);
    }
    let mut merged = frozen.settings.clone();
    merged.extend(settings.given.clone());
    let changed = fresh.settings.iter().any(|(name, value)| frozen.settings.get(name) != Some(value));
    changed.then(|| Settings::parse(merged).map_or(fresh, |settings| resolve(&settings, cross)))
}

/// Every role's choice. `cross` is the cross reviewer, if there is one.
pub fn resolve(settings: &Settings, cross: Option<&Agent>) -> Models {
    let choose = |role: Role| {
        let agent = if role == Role::Cross { cross?.clone() } else { Agent::for_role(settings, role) };
        let usual = preset(settings, &agent, role);
        let given = |what: &str| settings.first_given(&names::for_role(what, role)).map(String::from);
        let for_all = settings.model.clone().filter(|_| role != Role::Cross);
        let effort = given("EFFORT").map(|effort| effort.to_lowercase());
        Some((
            role,
            Choice { model: given("MODEL").or(for_all).or(usual.model), effort: effort.or(usual.effort) },
        ))
    };
    let bears = |name: &str| name.contains("MODEL") || name.starts_with("EFFORT_") || name == "CODEX_PRESET";
    let given = settings.given.iter().filter(|(name, _)| bears(name));
    let agents = [
        ("review agent", Agent::for_role(settings, Role::Reviewer).name()),
        ("cross agent", cross.map_or("none", Agent::name)),
    ];
    Models {
        agent: Agent::for_role(settings, Role::Worker).name().into(),
        preset: settings.models.to_string(),
        roles: Role::VARIANTS.iter().copied().filter_map(choose).collect(),
        settings: given
            .map(|(k, v)| (k.as_str(), v.as_str()))
            .chain(agents)
            .map(|(k, v)| (k.into(), v.into()))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(given: &[(&str, &str)], role: Role, expected: &str) {
        let settings =
            Settings::parse(given.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect()).unwrap();
        let choice = resolve(&settings, Some(&Agent::Codex)).roles.remove(&role).unwrap();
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
