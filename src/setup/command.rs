//! Chooses the set-up command.

use crate::config::{Settings, detect};

/// The set-up command. One that was guessed without a lockfile is for the detected verify command, and
/// serves the user's own only if that names the same tools.
pub fn set_up_command(settings: &Settings, detected: &detect::Detected) -> Option<String> {
    let mut inputs = detected.lockfiles.iter().filter_map(|path| path.rsplit('/').next());
    let is_locked = inputs.any(|name| name.contains("lock") || name.contains("shrinkwrap"));
    let families: [&[&str]; 2] =
        [&["npm", "npx", "node", "node_modules", "yarn", "pnpm", "bun", "bunx"], &[".venv", "uv", "poetry"]];
    let names = |command: &str, family: &[&str]| {
        command.split([' ', '/', '(', ';']).any(|word| family.contains(&word))
    };
    let serves = |setup: &String, verify: &String| {
        let hides_its_tools = ["make", "just", "bash", "sh"].iter().any(|runner| names(verify, &[runner]))
            || verify.starts_with("./");
        (hides_its_tools && names(setup, families[0]))
            || families.iter().any(|family| names(setup, family) && names(verify, family))
    };
    let is_wanted =
        |setup: &String| is_locked || settings.verify_cmd.as_ref().is_none_or(|verify| serves(setup, verify));
    settings.setup_cmd.clone().or(detected.setup.clone().filter(is_wanted))
}
