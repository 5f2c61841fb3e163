//! `skill install`: writes the skill that teaches an agent this program to where that agent looks for skills.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::json;

use super::args::{CommonArgs, SkillAgent, SkillCommand};
use super::project;
use crate::model::{Kind, Problem, text};
use crate::process;
use crate::report::{table, terminal};

const SKILL: &str = include_str!("../../templates/skill/SKILL.md");
const FILE: &str = "skills/autopilot/SKILL.md";
/// The start of the file's last line. The checksum shows whether the file has been edited since it was written.
const CHECKSUM_LINE: &str = "\n<!-- Written by autopilot. Checksum: ";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Change {
    Installed,
    Unchanged,
    /// The file is an earlier release's, and has not been edited.
    Updated,
    /// The file has been edited, or was not written by autopilot.
    Replaced,
}

struct Install {
    agent: SkillAgent,
    path: PathBuf,
    change: Change,
}

pub async fn skill(command: SkillCommand, common: &CommonArgs) -> Result<()> {
    let SkillCommand::Install { agents, project: in_project, force } = command;
    let home = dirs::home_dir().ok_or_else(|| Problem::failed("there is no home folder").hint("set HOME"))?;
    let checkout = if in_project { Some(project::repo().await?.here) } else { None };

    // All files are checked before any is written, so that a refusal leaves everything as it was.
    let mut installs = Vec::new();
    for agent in chosen_agents(&agents, &home)? {
        let folder = match &checkout {
            Some(checkout) => checkout.join(project_folder(agent)),
            None => user_folder(agent, &home),
        };
        let path = folder.join(FILE);
        let change = change(read(&path)?.as_deref());
        if change == Change::Replaced && !force {
            let message = format!("{} has been edited, so nothing was installed", path.display());
            let hint = "replace it with --force, or name only the other agents";
            return Err(Problem::new(Kind::Refused, message).hint(hint).into());
        }
        installs.push(Install { agent, path, change });
    }
    for install in &installs {
        if install.change != Change::Unchanged {
            write(&install.path).map_err(|error| file_problem("write", &install.path, &error))?;
        }
    }
    show(&installs, common)
}

/// Returns the agents that the user named, or without names the agents that are on this machine.
fn chosen_agents(named: &[SkillAgent], home: &Path) -> Result<Vec<SkillAgent>, Problem> {
    let is_chosen =
        |agent: &SkillAgent| if named.is_empty() { is_present(*agent, home) } else { named.contains(agent) };
    let chosen: Vec<SkillAgent> = SkillAgent::value_variants().iter().copied().filter(is_chosen).collect();
    if chosen.is_empty() {
        return Err(Problem::usage("none of claude, codex and copilot is installed")
            .hint("name an agent, as in `autopilot skill install claude`"));
    }
    Ok(chosen)
}

fn show(installs: &[Install], common: &CommonArgs) -> Result<()> {
    let mut rows = Vec::new();
    let mut skills = Vec::new();
    for Install { agent, path, change } in installs {
        rows.push([agent.to_string(), change.to_string(), path.display().to_string()]);
        skills.push(json!({"agent": agent.to_string(), "status": change, "path": path.to_string_lossy()}));
    }
    if common.json {
        return terminal::answer_json(&json!({"skills": skills}));
    }
    terminal::answer(&table::aligned(rows));
    terminal::show("In a new session of the agent, ask it to build something with autopilot.");
    Ok(())
}

/// Whether the agent is on this machine. An editor's extension has a settings folder, but no program on PATH.
fn is_present(agent: SkillAgent, home: &Path) -> bool {
    process::find_program(&agent.to_string()).is_some() || settings_folder(agent, home).is_dir()
}

fn settings_folder(agent: SkillAgent, home: &Path) -> PathBuf {
    let variable = match agent {
        SkillAgent::Claude => "CLAUDE_CONFIG_DIR",
        SkillAgent::Codex => "CODEX_HOME",
        SkillAgent::Copilot => "COPILOT_HOME",
    };
    match process::var(variable) {
        Some(folder) => folder.into(),
        None => home.join(format!(".{agent}")),
    }
}

/// Returns the folder under which the agent looks for the user's skills.
fn user_folder(agent: SkillAgent, home: &Path) -> PathBuf {
    if agent == SkillAgent::Codex { home.join(".agents") } else { settings_folder(agent, home) }
}

/// Returns the folder of a repository under which the agent looks for the project's skills.
fn project_folder(agent: SkillAgent) -> &'static str {
    match agent {
        SkillAgent::Claude => ".claude",
        SkillAgent::Codex => ".agents",
        SkillAgent::Copilot => ".github",
    }
}

fn read(path: &Path) -> Result<Option<String>, Problem> {
    match std::fs::read(path) {
        // Decoding also restores the line ends, which git may have changed in a project's copy.
        Ok(bytes) => Ok(Some(text::decode_lossy(&bytes))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(file_problem("read", path, &error)),
    }
}

/// Writes the skill in place, since the file may be a link into the user's dotfiles, and others may read it.
fn write(path: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    std::fs::write(path, with_checksum(SKILL))
}

fn file_problem(verb: &str, path: &Path, error: &std::io::Error) -> Problem {
    Problem::failed(format!("cannot {verb} {}: {error}", path.display()))
        .hint("check its permissions, and that no other file or folder is in its way")
}

fn with_checksum(text: &str) -> String {
    format!("{text}{CHECKSUM_LINE}{:08x} -->\n", crc32fast::hash(text.as_bytes()))
}

/// Returns what installing the skill would do to a file with the `existing` content.
fn change(existing: Option<&str>) -> Change {
    let Some(existing) = existing else { return Change::Installed };
    match existing.rsplit_once(CHECKSUM_LINE) {
        Some((text, _)) if with_checksum(text) != existing => Change::Replaced,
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
        assert_eq!(change(Some(&with_checksum(SKILL))), Change::Unchanged);
        assert_eq!(change(Some(&with_checksum("An earlier release.\n"))), Change::Updated);
        for edited in
            [with_checksum(SKILL).replace("80", "90"), with_checksum(SKILL) + "More.\n", "Mine.\n".into()]
        {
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
        // A colon or a hash sign would end an unquoted value in YAML.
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
