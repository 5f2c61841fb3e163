//! The arguments of `goal`.

use clap::Args;

use super::run::DestinationArgs;
use super::values::named;
use crate::model::goal::Direction;
use crate::model::{Action, Depth, Step};

#[derive(Args)]
pub struct GoalArgs {
    /// What you want. Lines such as `Verify: CMD`, `Metric: LABEL` and `Scope: GLOBS` can replace flags
    #[arg(value_name = "TEXT")]
    pub words: Vec<String>,
    /// A command that exits 0 once the goal is met
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// A command that prints the number to improve. The last number in its output counts
    #[arg(long, value_name = "CMD")]
    pub metric: Option<String>,
    /// Whether a lower or a higher number is better
    #[arg(long, value_parser = named::<Direction>())]
    pub direction: Option<Direction>,
    /// The number that is good enough. Without a target, the work goes on until the number stops improving
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub target: Option<f64>,
    /// A command that must still exit 0 after every change
    #[arg(long, value_name = "CMD")]
    pub guard: Option<String>,
    /// The paths that may be changed. Repeat the flag for more globs
    #[arg(long, value_name = "GLOB")]
    pub scope: Vec<String>,
    /// The limit on cycles, counted over all starts. Default: 50
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_cycles: Option<u32>,
    /// Print the trend, and how many changes were kept, after each third of the cycles
    #[arg(long)]
    pub evals: bool,
    /// Print the same as --evals, every N cycles
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub evals_interval: Option<u32>,
    /// Run to the end without pausing for approval
    #[arg(long, overrides_with = "interactive")]
    pub full: bool,
    /// Pause for your approval of how the goal is measured, and of the delivery (the default)
    #[arg(long, overrides_with = "full")]
    pub interactive: bool,
    /// How to deliver the work. Without this flag the work is held, whatever the settings say
    #[arg(long, value_parser = named::<Action>())]
    pub action: Option<Action>,
    #[command(flatten)]
    pub destination: DestinationArgs,
    /// Try the work in a running app before delivery
    #[arg(long, value_name = "DEPTH", num_args = 0..=1, require_equals = true, default_missing_value = "light")]
    #[arg(value_parser = named::<Depth>())]
    pub verify: Option<Depth>,
    /// Redo the goal from this step. With 03-plan, the agent proposes again how to measure the goal
    #[arg(long, value_name = "STEP", value_parser = named::<Step>(), hide_possible_values = true)]
    pub from: Option<Step>,
    /// Stop after this step
    #[arg(long, value_name = "STEP", value_parser = named::<Step>(), hide_possible_values = true)]
    pub until: Option<Step>,
    /// Show the kind of goal, how it is measured, its stages and its budget, and then stop
    #[arg(long)]
    pub dry_run: bool,
}
