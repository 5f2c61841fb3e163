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
    terminal::answer(&String::from_utf8_lossy(&script));
}
