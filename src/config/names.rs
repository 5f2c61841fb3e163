//! Which names are settings, and what to say about one that is not.

use strum::VariantArray;

use super::{DECLARED, PREFIX, Settings};
use crate::model::{Role, text};

/// Settings that keep the names by which other tools know them.
pub const UNPREFIXED: [&str; 3] = ["LINEAR_API_KEY", "LINEAR_API_URL", "GH_REPO"];

/// What the driver sets for its children, or reads to diagnose itself.
const OWN: [&str; 13] = [
    "ROLE",
    "TASK",
    "ANSWER",
    "BASE",
    "MARKS",
    "LOG",
    "CRASH_AT",
    "CD_FILE",
    "DETACHED",
    "CALL_BUDGET_USD",
    "FACTORY",
    "MASTER",
    "SESSION",
];

/// The settings that choose `what` (`MODEL` or `EFFORT`) for a role, the most specific first.
pub fn for_role(what: &str, role: Role) -> Vec<String> {
    let own = role.to_string().to_uppercase().replace('-', "_");
    let group = match role {
        Role::Plan => Some("RESEARCH"),
        Role::Inline => Some("WORKER"),
        // The cross reviewer is another maker's program, which knows other models.
        _ if role.reviews() && role != Role::Cross => Some("REVIEW"),
        _ => None,
    };
    [Some(own.as_str()), group].into_iter().flatten().map(|name| format!("{what}_{name}")).collect()
}

/// Whether a running run takes up a change of this setting: the caps, the time-outs and the models.
pub fn is_live(name: &str) -> bool {
    let parts =
        ["MAX_", "MODEL", "EFFORT_", "_TIMEOUT", "TASK_ATTEMPTS", "USAGE_CEILING", "FALLBACK_", "CODEX_PR"];
    parts.iter().any(|part| name.contains(part))
}

fn known() -> Vec<String> {
    let by_role =
        Role::VARIANTS.iter().flat_map(|role| ["MODEL", "EFFORT"].map(|what| for_role(what, *role)));
    DECLARED.iter().map(|declared| declared.name()).chain(by_role.flatten()).collect()
}

/// Why `name`, without its prefix, is not a setting.
pub fn objection(name: &str) -> Option<String> {
    let known = known();
    if known.iter().any(|known| known == name) {
        return None;
    }
    Some(match text::nearest(name, known.iter().map(String::as_str)) {
        Some(near) => format!("{PREFIX}{name} is not a setting; did you mean {PREFIX}{near}?"),
        None => format!("{PREFIX}{name} is not a setting; .autopilotrc.example lists them all"),
    })
}

impl Settings {
    /// One sentence for each name that was given and has no effect.
    pub fn warnings(&self) -> Vec<String> {
        let names = self.given.keys().map(String::as_str);
        names.filter(|name| !OWN.contains(name) && !UNPREFIXED.contains(name)).filter_map(objection).collect()
    }
}

/// Whether an exported variable of a settings file is meant for the programs that the driver starts.
pub(super) fn is_for_children(name: &str) -> bool {
    !name.starts_with(PREFIX)
        && !UNPREFIXED.contains(&name)
        && !["_", "PWD", "OLDPWD", "SHLVL"].contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_names_get_a_suggestion() {
        let given =
            ["VERFY_CMD", "MODEL_TASK_REVIEW", "ROLE", "GH_REPO"].map(|name| (name.into(), "x".into()));
        assert_eq!(
            Settings::parse(given.into()).unwrap().warnings(),
            ["AUTOPILOT_VERFY_CMD is not a setting; did you mean AUTOPILOT_VERIFY_CMD?"]
        );
    }
}
