//! Prints the help, with its commands in groups, and the errors for a command line that cannot be parsed.

use std::io::ErrorKind;

use clap::{Command, CommandFactory};

use super::args::Cli;
use crate::model::{Kind, Problem};
use crate::report::terminal;
use crate::report::verbs::ErrorReport;

/// A list of commands in `--help` and in the manual.
#[derive(Clone, Copy, PartialEq)]
pub enum CommandGroup {
    Everyday,
    Scripting,
}

impl CommandGroup {
    pub const ALL: [Self; 2] = [Self::Everyday, Self::Scripting];

    pub fn heading(self) -> &'static str {
        match self {
            Self::Everyday => "Everyday commands",
            Self::Scripting => "Commands for scripts and agents",
        }
    }

    /// Returns the visible commands of `cli` that belong to this group.
    pub fn commands(self, cli: &Command) -> impl Iterator<Item = &Command> {
        cli.get_subcommands().filter(move |command| !command.is_hide_set() && Self::of(command) == self)
    }

    fn of(command: &Command) -> Self {
        match command.get_name() {
            "next" | "step" | "report" | "note" | "skill" | "shell-init" | "completions" => Self::Scripting,
            name if name.starts_with("runtime-") => Self::Scripting,
            _ => Self::Everyday,
        }
    }
}

/// Returns the command line's definition, with help that lists the commands by group. clap has only one list
/// of commands, so each group is laid out on its own and put into the help's template.
pub fn grouped() -> Command {
    let cli = Cli::command();
    let style = *cli.get_styles().get_header();
    let heading = |text: &str| format!("{style}{text}:{style:#}\n");
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for group in CommandGroup::ALL {
        let mut list = Command::default()
            .subcommands(group.commands(&cli).cloned())
            .disable_help_subcommand(true)
            .max_term_width(110)
            .help_template("{subcommands}");
        template += &heading(group.heading());
        template += &format!("{}\n", list.render_help().ansi());
    }
    template += &heading("Arguments");
    template += "{positionals}\n\n";
    template += &heading("Options");
    template += "{options}{after-help}";
    cli.help_template(template)
}

/// Prints what clap returned in place of a parsed command line, and returns the exit code.
pub fn print_help_or_error(error: clap::Error) -> u8 {
    if error.use_stderr() {
        if std::env::args_os().any(|word| word == "--json") {
            let _ = terminal::answer_json(&ErrorReport::new(&usage_problem(&error)));
        }
        let _ = error.print();
        return Kind::Usage.exit_code();
    }
    // Laying out the groups would slow down every command, so it is done only now that help is asked for.
    let help = grouped().try_get_matches().err().unwrap_or(error);
    // clap's own `exit` returns 0 even if the help could not be written.
    match help.print() {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Kind::Failed.exit_code(),
        _ => 0,
    }
}

/// Turns clap's error into a problem, with the first line of the error as its message.
pub fn usage_problem(error: &clap::Error) -> Problem {
    let text = error.to_string();
    let message = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
    Problem::usage(message).hint("see `autopilot --help`")
}
