//! The arguments of `skill`.

use clap::{Subcommand, ValueEnum};

#[derive(Subcommand)]
pub enum SkillCommand {
    /// Install the skill, or bring it up to date
    Install {
        /// The agents to install it for. Default: the agents that are on this machine
        #[arg(value_name = "AGENT")]
        agents: Vec<SkillAgent>,
        /// Put the skill in this repository instead of your home folder
        #[arg(long)]
        project: bool,
        /// Replace a skill file that has been edited
        #[arg(long)]
        force: bool,
    },
}

/// An agent that reads skills.
#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum SkillAgent {
    Claude,
    Codex,
    Copilot,
}
