//! Generates the references and the man page from the declarations that the binary itself uses.
//! `INSTA_UPDATE=always` rewrites the files.

mod page;

use std::fs;
use std::path::Path;

use autopilot::cli::{Cli, CommandGroup};
use autopilot::config::{DECLARED, PREFIX, file, names};
use clap::{Arg, Command, CommandFactory};
use page::Block::{self, Code, Heading, Table, Text};

const EXIT_CODES: [[&str; 2]; 5] = [
    ["0", "Delivered or held, stopped where you asked, or nothing was left to do"],
    ["1", "autopilot, or something that it needs, failed"],
    ["2", "Wrong usage, setting or input file"],
    ["3", "Blocked, out of budget, not delivered, or refused"],
    ["130", "Interrupted"],
];

const FILES: [[&str; 2]; 7] = [
    ["`.autopilotrc`", "The project's settings, at the top of the main checkout. Bash evaluates it"],
    ["`~/.config/autopilot/autopilotrc`", "Your settings for every project"],
    ["`.autopilot-prompts/`", "The project's replacements for the built-in prompts"],
    ["`~/wt/<project>/<run>/`", "A run's worktree"],
    ["`<worktree>/.autopilot/`", "Its plan, state, receipt, prompts and logs"],
    ["`.git/autopilot/`", "The ledgers of the repository's runs, and its factories"],
    ["`~/.local/state/autopilot/`", "Metrics, reserved ports, and the latest worktree's path"],
];

const ENVIRONMENT: [[&str; 2]; 5] = [
    ["`AUTOPILOT_LOG`", "`debug` shows every command that the driver starts."],
    ["`GH_HOST`", "The GitHub host, as for gh."],
    ["`NO_COLOR`", "Turns colour off."],
    ["`XDG_CONFIG_HOME`", "Takes the place of `~/.config`."],
    ["`XDG_STATE_HOME`", "Takes the place of `~/.local/state`."],
];

const SOURCES: &str = "A setting is taken from the first of these that has it: a flag, the environment, the project's \
    `.autopilotrc`, and `~/.config/autopilot/autopilotrc`. Lists have one item a line. Times look like `90s`, `20m` \
    or `2h`. A setting that is marked (live) can be changed while a run is in progress.";

#[test]
fn the_command_reference_is_current() {
    let cli = cli();
    let mut blocks = vec![
        Heading(1, "Commands".into()),
        Text(
            "`autopilot help COMMAND` prints the same text for one command. [Running](running.md) explains how the commands fit together."
                .into(),
        ),
        Heading(2, "A run".into()),
    ];
    blocks.extend([Text(usage(&cli)), arguments(cli.get_arguments().filter(|arg| !arg.is_global_set()))]);
    blocks.push(examples(&cli));
    blocks.push(Heading(2, "Options of every command".into()));
    blocks.push(arguments(cli.get_arguments().filter(|arg| arg.is_global_set())));
    blocks.extend([Heading(2, "Exit codes".into()), table(["Code", "Meaning"], &EXIT_CODES)]);
    for group in CommandGroup::ALL {
        blocks.push(Heading(2, group.heading().into()));
        blocks.extend(commands(group.commands(&cli).collect(), ""));
    }
    assert_current("docs/commands.md", &page::markdown(&blocks));
}

#[test]
fn the_settings_reference_is_current() {
    let mut blocks = vec![
        Heading(1, "Settings reference".into()),
        Text(SOURCES.into()),
        Text("[Settings](settings.md) tells how the files are read.".into()),
    ];
    blocks.extend(settings());
    assert_current("docs/settings-reference.md", &page::markdown(&blocks));
}

#[test]
fn the_man_page_is_current() {
    let cli = cli();
    let section = |name: &str| Heading(1, name.into());
    let mut blocks = vec![
        section("NAME"),
        Text("autopilot - take a ticket, a plan or a goal to a pull request with coding agents".into()),
        section("SYNOPSIS"),
        Text(usage(&cli)),
        section("DESCRIPTION"),
        Text(
            "autopilot makes a git worktree, and walks through research, plan, implementation, review and delivery \
            with a fresh process of a coding agent for each piece. It runs the tests itself, and writes what it saw \
            into the pull request. The same command resumes a run, however it stopped."
                .into(),
        ),
        Text(autopilot::flow::preflight::RIGHTS.into()),
        section("OPTIONS"),
        arguments(cli.get_arguments().filter(|arg| !arg.is_global_set())),
        Heading(2, "Options of every command".into()),
        arguments(cli.get_arguments().filter(|arg| arg.is_global_set())),
    ];
    for group in CommandGroup::ALL {
        blocks.push(section(&group.heading().to_uppercase()));
        blocks.extend(commands(group.commands(&cli).collect(), ""));
    }
    blocks.extend([section("EXIT STATUS"), table(["Code", "Meaning"], &EXIT_CODES)]);
    blocks.extend([section("ENVIRONMENT"), Text(SOURCES.into())]);
    blocks.extend(settings());
    blocks.extend([section("FILES"), table(["File", "Holds"], &FILES), section("EXAMPLES"), examples(&cli)]);
    blocks.extend([
        section("SEE ALSO"),
        Text("`git`(1), `gh`(1), and the manual in the source's `docs/`.".into()),
    ]);
    assert_current("man/autopilot.1", &page::roff(&blocks));
}

#[track_caller]
fn assert_current(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if fs::read_to_string(&path).is_ok_and(|stored| stored == text) {
        return;
    }
    let may_rewrite = std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always");
    assert!(may_rewrite, "{name} is out of date; run the tests with INSTA_UPDATE=always");
    fs::write(path, text).unwrap();
}

fn cli() -> Command {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    cli
}

/// Returns a section for each command. A command with subcommands is followed by their sections.
fn commands(list: Vec<&Command>, prefix: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    for command in list {
        let name = format!("{prefix}{}", command.get_name());
        blocks.extend([Heading(3, name.clone()), Text(format!("{}.", command.get_about().unwrap()))]);
        if command.has_subcommands() {
            blocks.extend(commands(command.get_subcommands().collect(), &format!("{name} ")));
            continue;
        }
        let own = command.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != "help");
        blocks.extend([Text(usage(command)), arguments(own)]);
        if let Some(help) = command.get_after_help().map(ToString::to_string) {
            // The first line is a title, such as `Example:`, which the page does not need.
            blocks.push(Code(help.lines().skip(1).map(str::trim).collect::<Vec<_>>().join("\n")));
        }
    }
    blocks
}

fn usage(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    let forms = usage.trim_start_matches("Usage:").lines().map(|form| format!("`{}`", form.trim()));
    forms.collect::<Vec<_>>().join("\n\n")
}

fn arguments<'a>(all: impl Iterator<Item = &'a Arg>) -> Block {
    let row = |arg: &Arg| {
        let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
        let mut help = format!("{}.", arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")));
        if arg.get_action().takes_values() {
            let values = arg.get_possible_values();
            if !values.is_empty() && !arg.is_hide_possible_values_set() {
                let names: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
                help += &format!(" One of `{}`.", names.join("`, `"));
            }
            if let [default] = arg.get_default_values() {
                help += &format!(" Default: `{}`.", default.display());
            }
        }
        [format!("{short}`{arg}`"), help]
    };
    Table(["Argument", "Meaning"], all.filter(|arg| !arg.is_hide_set()).map(row).collect())
}

/// Returns the examples of `--help`, with their explanations as shell comments.
fn examples(cli: &Command) -> Block {
    let help = cli.get_after_help().unwrap().to_string();
    let lines = help.lines().skip(1).take_while(|line| !line.is_empty()).map(|line| {
        let (command, why) = line.trim().rsplit_once("  ").unwrap();
        format!("{command}# {why}")
    });
    Code(lines.collect::<Vec<_>>().join("\n"))
}

fn settings() -> Vec<Block> {
    let row = |name: &str, live: &str, doc: &str, default: &str| {
        let default = if default.is_empty() { String::new() } else { format!(" Default: `{default}`.") };
        [format!("`{name}`{live}"), doc.split_whitespace().collect::<Vec<_>>().join(" ") + &default]
    };
    let mut blocks = Vec::new();
    for section in DECLARED.chunk_by(|a, b| a.section == b.section) {
        let rows = section.iter().map(|setting| {
            let live = if names::is_live(&setting.name()) { " (live)" } else { "" };
            row(&format!("{PREFIX}{}", setting.name()), live, setting.doc, setting.default)
        });
        blocks.extend([Heading(2, section[0].section.into()), Table(["Setting", "Meaning"], rows.collect())]);
    }
    let services = file::SERVICES.map(|(name, default, doc)| row(name, "", doc, default));
    blocks.extend([Heading(2, "Other services".into()), Table(["Setting", "Meaning"], services.into())]);
    blocks.extend([Heading(2, "Other variables".into()), table(["Variable", "Meaning"], &ENVIRONMENT)]);
    blocks
}

fn table(header: [&'static str; 2], rows: &[[&str; 2]]) -> Block {
    Table(header, rows.iter().map(|row| row.map(String::from)).collect())
}
