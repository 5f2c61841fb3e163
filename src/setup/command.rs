//! Chooses the set-up command.

use crate::config::Settings;
use crate::config::detect::Detected;
use crate::gate::change::file_name;

const NODE_TOOLS: &[&str] = &["npm", "npx", "node", "node_modules", "yarn", "pnpm", "bun", "bunx"];
const PYTHON_TOOLS: &[&str] = &[".venv", "uv", "poetry"];

/// Programs that run the project's own recipes or scripts, and so hide which tools a command uses.
const SCRIPT_RUNNERS: &[&str] = &["make", "just", "bash", "sh"];

/// Returns the command that sets up a checkout: the user's own, or else the detected one.
///
/// Without a lockfile, the detected command is a guess that was made for the detected verify command. If the user has
/// set another verify command, the guess is used only where that command may need it.
pub fn set_up_command(settings: &Settings, detected: &Detected) -> Option<String> {
    if let Some(command) = &settings.setup_cmd {
        return Some(command.clone());
    }
    let set_up = detected.setup.as_ref()?;
    if let Some(verify) = &settings.verify_cmd
        && !has_lockfile(detected)
        && !may_need(verify, set_up)
    {
        return None;
    }
    Some(set_up.clone())
}

/// Whether the files that set-up depends on include a real lockfile, and not only manifests.
fn has_lockfile(detected: &Detected) -> bool {
    let mut names = detected.lockfiles.iter().map(|path| file_name(path));
    names.any(|name| name.contains("lock") || name.contains("shrinkwrap"))
}

/// Whether the command `verify` may need what the command `set_up` installs.
fn may_need(verify: &str, set_up: &str) -> bool {
    let hides_its_tools = mentions(verify, SCRIPT_RUNNERS) || verify.starts_with("./");
    let needs_node = hides_its_tools || mentions(verify, NODE_TOOLS);
    let needs_python = mentions(verify, PYTHON_TOOLS);
    (needs_node && mentions(set_up, NODE_TOOLS)) || (needs_python && mentions(set_up, PYTHON_TOOLS))
}

fn mentions(command: &str, tools: &[&str]) -> bool {
    command.split([' ', '/', '(', ';']).any(|word| tools.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(given: &[(&str, &str)], set_up: &str, file: &str) -> Option<String> {
        let given = given.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let detected =
            Detected { setup: Some(set_up.into()), lockfiles: vec![file.into()], ..Detected::default() };
        set_up_command(&Settings::parse(given).unwrap(), &detected)
    }

    #[test]
    fn the_users_own_command_comes_first() {
        assert_eq!(
            choose(&[("SETUP_CMD", "./install")], "npm ci", "package-lock.json").unwrap(),
            "./install"
        );
    }

    #[test]
    fn a_guess_is_used_only_where_the_verify_command_may_need_it() {
        let cases = [
            ("", "npm install", "package.json", true),
            ("cargo test", "npm ci", "web/package-lock.json", true),
            ("cargo test", "npm install", "clock/package.json", false),
            ("node_modules/.bin/jest", "npm install", "package.json", true),
            ("make test", "npm install", "package.json", true),
            ("./test.sh", "npm install", "package.json", true),
            ("make test", "uv sync", "pyproject.toml", false),
            ("pytest", "uv sync", "pyproject.toml", false),
            (".venv/bin/pytest", "uv sync", "pyproject.toml", true),
        ];
        for (verify, set_up, file, is_used) in cases {
            let chosen = choose(&[("VERIFY_CMD", verify)], set_up, file);
            assert_eq!(chosen.is_some(), is_used, "{verify}, {set_up}, {file}");
        }
    }
}
