//! `shell-init` and `completions`, which print scripts for the user's shell.

use clap::CommandFactory;

use super::args::{Cli, Shell};
use crate::model::text::pattern;
use crate::report::terminal;

pub fn init(shell: Shell) {
    terminal::answer(match shell {
        Shell::Bash | Shell::Zsh => include_str!("../../templates/wrapper.sh"),
        Shell::Fish => include_str!("../../templates/wrapper.fish"),
    });
}

pub fn completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "autopilot", &mut script);
    // When an option still lacks its value, clap's script for fish returns a failure here. Fish then assumes
    // that a command has been typed, and offers no values for the option. Returning 0 prevents that.
    let early_return = "-- $cmd 2>/dev/null\n    or return";
    let script = String::from_utf8_lossy(&script).replace(early_return, &format!("{early_return} 0"));
    terminal::answer(&with_run_names(shell, &script));
}

/// Makes clap's script offer the repository's runs after `--name`, in place of files.
fn with_run_names(shell: clap_complete::Shell, script: &str) -> String {
    const NAMES: &str = "command autopilot list --names 2>/dev/null";
    // Each pattern's group is the text that stays. `$$` in a replacement is one dollar sign.
    let (option, completion) = match shell {
        clap_complete::Shell::Bash => {
            (pattern!(r"(--name\)\s+COMPREPLY=\(\$\(compgen )-f"), format!(r#"-W "$$({NAMES})" --"#))
        }
        clap_complete::Shell::Zsh => {
            (pattern!(r"('--name=\[.*\]:NAME:)_default"), format!("{{compadd -- $$({NAMES})}}"))
        }
        clap_complete::Shell::Fish => (pattern!(r"(?m)( -l name -d .* -r)$"), format!(" -f -a '({NAMES})'")),
        _ => return script.into(),
    };
    option.replace_all(script, format!("${{1}}{completion}")).into()
}
