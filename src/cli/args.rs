//! Every command and flag, with its help.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use strum::VariantNames;

use crate::model::{Action, Depth, Step};

const EXAMPLES: &str = "\
Examples:
  autopilot                             a menu of what you can do here
  autopilot demo                        watch a scripted run; it needs no account
  autopilot ENG-123                     a Linear ticket, pausing at the plan and after review
  autopilot --full docs/plan.md         a plan file, straight to a pull request
  autopilot --dry-run docs/plan.md      see what that would do
  autopilot --parallel 3 prd.json       three stories at once
  autopilot plan 'a word counter'       draft a plan; then `plan accept`, and `start`
  autopilot goal 'fix the tests'        keep going until a command proves it
  autopilot start ENG-123               a --full run in the background
  autopilot docs/plan.md --action pr    deliver a run that was held

The same command resumes a run, however it stopped.

Exit codes: 0 delivered, held or stopped as asked; 1 something failed; 2 wrong usage, setting or input;
3 blocked, out of budget, not delivered or refused; 130 interrupted.";

const SHELL_EXAMPLES: &str = "\
Examples:
  eval \"$(autopilot shell-init bash)\"   # in ~/.bashrc; zsh likewise
  autopilot shell-init fish | source    # in config.fish";

/// Takes a ticket, a plan or a goal to a pull request. The agent proposes; the driver decides, and keeps the proof.
#[derive(Parser)]
#[command(name = "autopilot", version, after_help = EXAMPLES, max_term_width = 110)]
#[command(
    override_usage = "autopilot [OPTIONS] <Linear URL | TEAM-123 | GitHub issue URL | plan.md | prd.json>\n       autopilot <COMMAND>"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Common {
    /// The name of a new run, or of the run to act on
    #[arg(long, alias = "ticket", global = true)]
    pub name: Option<String>,
    /// Answer in JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Args, Default, PartialEq)]
pub struct Run {
    /// A Linear ticket, a GitHub issue's URL, a Markdown plan or a PRD. To resume a run, --name is enough
    #[arg(value_hint = ValueHint::FilePath)]
    pub input: Option<String>,
    /// Never pause
    #[arg(long, overrides_with = "interactive")]
    pub full: bool,
    /// Pause at the plan and after review (the default)
    #[arg(long, overrides_with = "full")]
    pub interactive: bool,
    /// How to deliver; `preview` pushes the branch and opens no pull request
    #[arg(long, alias = "delivery", value_parser = named::<Action>())]
    pub action: Option<Action>,
    /// Try the work in a running app before delivery; `full` first merges it into your local base branch
    #[arg(long, value_name = "DEPTH", num_args = 0..=1, require_equals = true, default_missing_value = "light")]
    #[arg(value_parser = named::<Depth>())]
    pub verify: Option<Depth>,
    /// Have a master agent drive the steps
    #[arg(long)]
    pub managed: bool,
    /// Redo the run from this step
    #[arg(long, value_name = "STEP", value_parser = named::<Step>())]
    pub from: Option<Step>,
    /// Stop after this step
    #[arg(long, value_name = "STEP", value_parser = named::<Step>(), hide_possible_values = true)]
    pub until: Option<Step>,
    /// Run up to this many tasks at once, each in a checkout of its own
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    pub parallel: Option<u32>,
    /// Show the tasks, steps, commands, models and expected calls; create and call nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the whole pipeline on a throwaway repository, with a scripted agent
    Demo {
        /// Keep the repository afterwards
        #[arg(long)]
        keep: bool,
    },
    /// Write .autopilotrc from what the project's files show
    Init {
        /// Replace the file if there is one
        #[arg(long)]
        force: bool,
    },
    /// Check that everything a run needs is in place
    Doctor,
    /// Draft a plan from an idea, revise the draft, or accept it
    #[command(
        override_usage = "autopilot plan <IDEA | FILE>\n       autopilot plan --change <TEXT>\n       autopilot plan accept"
    )]
    Plan {
        /// What you want, a file that says it, or `accept`. Leave it out to see the waiting draft
        #[arg(value_name = "IDEA")]
        words: Vec<String>,
        /// Draft the waiting plan again, with this change
        #[arg(long, value_name = "TEXT", conflicts_with = "words", allow_hyphen_values = true)]
        change: Option<String>,
    },
    /// Keep going until a command proves a goal
    Goal(Box<super::goal::Goal>),
    /// Start a --full run in the background; with no input, run the accepted draft
    Start(Run),
    /// Watch a run's pull request, and answer its failing checks, comments and conflicts
    Follow(super::follow::Follow),
    /// Run a Linear project or a folder of plans, each job after those that block it
    #[command(subcommand)]
    Factory(super::factory::Factory),
    /// Stop a run after its current attempt
    Stop {
        /// Stop at once; the attempt goes on at the next start
        #[arg(long)]
        now: bool,
    },
    /// Show where a run stands
    Status,
    /// Print a run's next step, or nothing if it is finished
    Next,
    /// Take a run's next step, and print its report
    Step {
        /// The step that `next` prints
        #[arg(value_parser = named::<Step>())]
        step: Step,
    },
    /// Print the latest report of a step
    Report {
        /// The step to report on. Default: whichever ran last
        #[arg(value_parser = named::<Step>())]
        step: Option<Step>,
        /// Print every report and note
        #[arg(long)]
        all: bool,
        /// First wait until no step is running
        #[arg(long)]
        wait: bool,
    },
    /// Add a note to a run's reports
    Note {
        /// What was decided, and why
        #[arg(required = true, value_name = "TEXT")]
        words: Vec<String>,
    },
    /// List this repository's runs
    List,
    /// Show a run's progress so far
    Logs {
        /// Keep printing until the run stops
        #[arg(short, long)]
        follow: bool,
    },
    /// Show a run's receipt, or why it was not delivered
    Handover,
    /// Find the receipt for a commit's tree, in any clone
    Audit {
        /// The commit to audit. Default: HEAD
        commit: Option<String>,
        /// Repeat its checks in a fresh checkout. This runs the commit's code with your rights
        #[arg(long)]
        rerun: bool,
    },
    /// Overrule a finding, a criterion, or a rule for one path
    Waive {
        /// What to waive, such as c1-r-001, AC2 or locked:check.sh
        id: String,
        /// Why; the receipt shows it
        #[arg(required = true)]
        reason: Vec<String>,
    },
    /// Show what your runs have cost, how they ended, and what the reviews caught
    Stats {
        /// Print CSV, with one row for each call
        #[arg(long)]
        csv: bool,
    },
    /// Check a setting and write it to .autopilotrc
    Set {
        /// A setting such as MAX_COST_USD, with or without AUTOPILOT_
        #[arg(value_name = "NAME")]
        setting: String,
        /// Its new value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove the worktrees of finished runs
    Clean {
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
    /// Teach Claude Code, Codex or Copilot to use autopilot
    #[command(subcommand)]
    Skill(super::skill::Skill),
    #[command(flatten)]
    Runtime(super::runtime::Verb),
    /// Print a shell function that leaves you in the worktree after a run
    #[command(after_help = SHELL_EXAMPLES)]
    ShellInit {
        /// The shell that will read it
        shell: Shell,
    },
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Whether `--name` means anything to it.
    pub fn takes_name(&self) -> bool {
        match self {
            Self::Demo { .. }
            | Self::Init { .. }
            | Self::Doctor
            | Self::Factory(_)
            | Self::Set { .. }
            | Self::Skill(_)
            | Self::ShellInit { .. }
            | Self::Completions { .. } => false,
            Self::Audit { commit, .. } => commit.is_none(),
            _ => true,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn named<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS.iter().copied()).try_map(|name| name.parse::<T>())
}
