//! `skill install`: puts the skill that teaches an agent this CLI where that agent looks for skills.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::args::Common;
use crate::model::{Kind, Problem};
use crate::process;
use crate::report::{table, terminal};

const SKILL: &str = include_str!("../../templates/skill/SKILL.md");
const FILE: &str = "skills/autopilot/SKILL.md";
/// Opens the last line, whose checksum tells an earlier release's file from one that was edited.
const STAMP: &str = "\n<!-- Written by autopilot. Checksum: ";

#[derive(Subcommand)]
pub enum Skill {
    /// Install the skill, or bring it up to date
    Install {
        /// The agents to teach. Default: those that are installed
        #[arg(value_name = "AGENT")]
        agents: Vec<Host>,
        /// Put it in this repository instead of your home folder
        #[arg(long)]
        project: bool,
        /// Replace a file that was edited
        #[arg(long)]
        force: bool,
    },
}

/// An agent that reads skills.
#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Copilot,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Change {
    Installed,
    Unchanged,
    Updated,
    /// It was edited, or is somebody else's.
    Replaced,
}

pub async fn skill(Skill::Install { agents, project, force }: Skill, common: &Common) -> Result<()> {
    let home = dirs::home_dir().ok_or_else(|| Problem::failed("there is no home folder").hint("set HOME"))?;
    let top = if project { Some(super::repo().await?.here) } else { None };
    let is_wanted =
        |host: &&Host| if agents.is_empty() { host.is_present(&home) } else { agents.contains(host) };
    let mut planned = Vec::new();
    for host in Host::value_variants().iter().filter(is_wanted) {
        let path = top.as_ref().map_or_else(|| host.for_user(&home), |top| host.for_project(top)).join(FILE);
        let change = change(read(&path)?.as_deref());
        if change == Change::Replaced && !force {
            let message = format!("{} has been edited, so nothing was installed", path.display());
            let hint = "replace it with --force, or name only the other agents";
            return Err(Problem::new(Kind::Refused, message).hint(hint).into());
        }
        planned.push((host.to_string(), change, path));
    }
    if planned.is_empty() {
        let problem = Problem::usage("none of claude, codex and copilot is installed");
        return Err(problem.hint("name one, as in `autopilot skill install claude`").into());
    }
    for (.., path) in planned.iter().filter(|(_, change, _)| *change != Change::Unchanged) {
        // Not `files::replace`: this file is for sharing, and may be a link into the user's dotfiles.
        std::fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| std::fs::write(path, stamped(SKILL)))
            .map_err(|error| cannot("write", path, &error))?;
    }
    if common.json {
        let one = |(agent, change, path): &(_, _, PathBuf)| json!({"agent": agent, "status": change, "path": path.to_string_lossy()});
        return terminal::answer_json(&json!({"skills": planned.iter().map(one).collect::<Vec<_>>()}));
    }
    let rows = planned
        .into_iter()
        .map(|(agent, change, path)| [agent, change.to_string(), path.display().to_string()]);
    terminal::answer(&table::aligned(rows));
    terminal::show("In a new session of the agent, ask it to build something with autopilot.");
    Ok(())
}

impl Host {
    /// An editor's extension has no program on PATH, but it has this folder.
    fn is_present(self, home: &Path) -> bool {
        process::find_program(&self.to_string()).is_some() || self.own_folder(home).is_dir()
    }

    fn own_folder(self, home: &Path) -> PathBuf {
        let variable = match self {
            Self::Claude => "CLAUDE_CONFIG_DIR",
            Self::Codex => "CODEX_HOME",
            Self::Copilot => "COPILOT_HOME",
        };
        process::var(variable).map_or_else(|| home.join(format!(".{self}")), PathBuf::from)
    }

    fn for_user(self, home: &Path) -> PathBuf {
        if self == Self::Codex { home.join(".agents") } else { self.own_folder(home) }
    }

    fn for_project(self, top: &Path) -> PathBuf {
        top.join(match self {
            Self::Claude => ".claude",
            Self::Codex => ".agents",
            Self::Copilot => ".github",
        })
    }
}

fn read(path: &Path) -> Result<Option<String>, Problem> {
    match std::fs::read(path) {
        // Git may have changed the line ends of a project's copy.
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, &error)),
    }
}

fn cannot(verb: &str, path: &Path, error: &std::io::Error) -> Problem {
    Problem::failed(format!("cannot {verb} {}: {error}", path.display()))
        .hint("check its permissions, and that nothing else has its name or its folder's")
}

fn stamped(text: &str) -> String {
    format!("{text}{STAMP}{:08x} -->\n", crc32fast::hash(text.as_bytes()))
}

/// What installing over `present` would be.
fn change(present: Option<&str>) -> Change {
    let Some(present) = present else { return Change::Installed };
    match present.rsplit_once(STAMP).filter(|(text, _)| stamped(text) == present) {
        Some((SKILL, _)) => Change::Unchanged,
        Some(_) => Change::Updated,
        None => Change::Replaced,
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::args::Cli;

    #[test]
    fn only_an_untouched_file_is_updated() {
        assert_eq!(change(None), Change::Installed);
        assert_eq!(change(Some(&stamped(SKILL))), Change::Unchanged);
        assert_eq!(change(Some(&stamped("An earlier release.\n"))), Change::Updated);
        for edited in [stamped(SKILL).replace("80", "90"), stamped(SKILL) + "More.\n", "Mine.\n".into()] {
            assert_eq!(change(Some(&edited)), Change::Replaced);
        }
    }

    #[test]
    fn the_skill_keeps_to_the_specification() {
        let (head, body) = SKILL.strip_prefix("---\n").unwrap().split_once("\n---\n").unwrap();
        let fields: Vec<_> = head.lines().map(|line| line.split_once(": ").unwrap()).collect();
        let [("name", name), ("description", description), ("compatibility", needs)] = fields[..] else {
            panic!("{fields:?}")
        };
        assert_eq!(FILE, format!("skills/{name}/SKILL.md"));
        assert!(description.len() <= 1024 && needs.len() <= 500 && body.lines().count() < 80);
        // Either would end a plain value in YAML.
        assert!(fields.iter().all(|(_, value)| !value.contains(": ") && !value.contains(" #")));
    }

    #[test]
    fn every_command_in_the_skill_parses() {
        let spans = SKILL.split('`').skip(1).step_by(2);
        let commands: Vec<&str> = spans.filter(|span| span.starts_with("autopilot ")).collect();
        // A command that does not exist would parse as the name of a plan.
        let parses = |line: &&str| {
            Cli::try_parse_from(shell_words::split(line).unwrap())
                .is_ok_and(|cli| cli.command.is_some() || cli.run.dry_run)
        };
        assert!(commands.len() > 10);
        assert_eq!(commands.into_iter().filter(|line| !parses(line)).collect::<Vec<_>>(), [""; 0]);
    }
}
