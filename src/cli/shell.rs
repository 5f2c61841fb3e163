//! `shell-init` and `completions`.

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
    // Fish's script would take an option that still lacks its value for a command, and offer no values.
    let gives_up = "-- $cmd 2>/dev/null\n    or return";
    terminal::answer(&String::from_utf8_lossy(&script).replace(gives_up, &format!("{gives_up} 0")));
}
