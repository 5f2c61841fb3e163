//! The arguments of `autopilot check`.

use clap::builder::NonEmptyStringValueParser;
use clap::{Arg, Args};

use super::run::RunArgs;

#[derive(Args)]
#[command(mut_args = adapt)]
pub struct CheckArgs {
    /// Also have reviewers read the change. This calls an agent, and a finding above minor fails the check
    #[arg(long)]
    pub review: bool,
    /// Start a run from the branch, in which fixers mend what the gate and the reviewers find
    #[arg(long)]
    pub fix: bool,
    /// Allow what the receipt names with this id, such as fewer-tests or secret:tests/key.pem
    #[arg(long, value_name = "ID")]
    pub waive: Vec<String>,
    /// Give your variables and local files to a branch that has commits from outside this clone
    #[arg(long)]
    pub trust: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

/// Fits the flags of a run to this command, where most of them mean something only with `--fix`.
fn adapt(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "review" | "fix" | "waive" | "trust" => arg,
        "base" => arg
            .help(
                "The branch or commit to compare with. Default: AUTOPILOT_BASE_BRANCH, or the default branch",
            )
            .value_parser(NonEmptyStringValueParser::new()),
        "input" | "parallel" => arg.hide(true),
        "full" => arg.help_heading("With --fix"),
        _ => arg.help_heading("With --fix").requires("fix"),
    }
}
