//! Runs commands on trees, and keeps what they showed. Nothing here calls an agent.

mod base_commands;
mod baseline;
mod criterion_commands;
mod findings;
mod goal_locks;
mod linters;
mod locked_scripts;
mod measure;
mod mutants;
mod new_tests;
mod rerun;
mod run;
mod shared_baseline;

pub use base_commands::pin_commands_of_base;
pub use baseline::{
    baseline, can_be_verified, last_accepted, needs_no_verify_command, replace_shared_baseline,
    take_baselines, threshold,
};
pub use criterion_commands::{newly_found, pin_criteria, screen_all, screen_foreseen, screened};
pub use findings::{try_check, try_findings, try_unfixed_findings};
pub use goal_locks::{scope_for, show_locks_and_scope};
pub use linters::{judge_final_lint, lint_change, run_final_lint};
pub use locked_scripts::locked_scripts;
pub use measure::{confirm_goal, goal, guard, measure_head, take_reading};
pub use mutants::{has_mutants, try_mutants};
pub use new_tests::try_new_tests;
pub use rerun::{
    Required, broken_environment, check_older_tree, gather_evidence, history, note_flaky, require, run_base,
};
pub use run::{Checked, check, commands, pin_commands, recall, unmask, with_ignores_of};
