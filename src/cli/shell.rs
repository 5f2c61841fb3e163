//! `shell-init` and `completions`, which print scripts for the user's shell.

use clap::CommandFactory;

use super::args::{Cli, Shell};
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
    terminal::answer(&String::from_utf8_lossy(&script).replace(early_return, &format!("{early_return} 0")));
}
