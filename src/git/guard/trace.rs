//! Reads git's own log of the commands that a child ran. The log tells a child's change to what all worktrees
//! share from a change that the user made at the same time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

/// Only these subcommands change what is shared, or look up where it is.
const WATCHED: [&str; 7] = ["branch", "update-ref", "config", "remote", "stash", "rev-parse", "lfs"];
const MAX_COMMANDS: usize = 50_000;
/// The options before a subcommand that take the next word as their value.
const OPTIONS_WITH_VALUE: [&str; 4] = ["-c", "-C", "--git-dir", "--work-tree"];

#[derive(Debug, Default)]
pub(super) struct Trace(Vec<Command>);

#[derive(Debug)]
struct Command {
    subcommand: String,
    arguments: Vec<String>,
    worktree: Option<PathBuf>,
}

impl Trace {
    /// Reads a trace file. If there is none, the child ran no git command.
    pub fn read(path: &Path) -> Self {
        let Ok(file) = File::open(path) else { return Self::default() };
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        Self::parse(lines.map(|line| String::from_utf8_lossy(&line).into_owned()))
    }

    /// Parses git's brief trace2 format, in which a `start` line is followed by the command's `worktree` line.
    pub fn parse(lines: impl Iterator<Item = String>) -> Self {
        let mut commands = Vec::new();
        let mut is_watched = false;
        for line in lines {
            if let Some(command_line) = line.strip_prefix("start ") {
                is_watched = false;
                if commands.len() < MAX_COMMANDS
                    && let Some(command) = Command::parse(command_line)
                    && WATCHED.contains(&command.subcommand.as_str())
                {
                    is_watched = true;
                    commands.push(command);
                }
            } else if is_watched
                && let Some(worktree) = line.strip_prefix("worktree ")
                && let Some(command) = commands.last_mut()
            {
                command.worktree = Some(worktree.into());
            }
        }
        Self(commands)
    }

    /// Whether a command set or removed the git setting `key`.
    pub fn wrote_setting(&self, key: &str) -> bool {
        let section = key.rsplit_once('.').map_or(key, |(section, _)| section);
        self.0.iter().any(|command| match command.subcommand.as_str() {
            "config" => command.writes_key(key, section),
            "remote" => section.strip_prefix("remote.").is_some_and(|name| command.changes_remote(name)),
            _ => false,
        })
    }

    /// Whether a command looked up the shared hooks folder. In a worktree, an installer of hooks has to do that.
    pub fn looked_for_hooks(&self) -> bool {
        self.0.iter().any(|command| match command.subcommand.as_str() {
            "rev-parse" => {
                command.arguments.iter().any(|word| word == "--git-common-dir" || word.starts_with("hooks"))
            }
            "lfs" => command.has_argument("install"),
            _ => false,
        })
    }

    /// Whether `git branch` or `git update-ref` named `branch` in the checkout at `top`.
    pub fn named_branch(&self, top: &Path, branch: &str) -> bool {
        self.commands_in(top).any(|command| {
            matches!(command.subcommand.as_str(), "branch" | "update-ref")
                && command.arguments.iter().any(|word| word.trim_start_matches("refs/heads/") == branch)
        })
    }

    /// Whether `git stash` was run with one of `verbs` in the checkout at `top`.
    pub fn used_stash(&self, top: &Path, verbs: &[&str]) -> bool {
        self.commands_in(top).any(|command| {
            command.subcommand == "stash"
                && command.arguments.first().is_some_and(|verb| verbs.contains(&verb.as_str()))
        })
    }

    fn commands_in(&self, top: &Path) -> impl Iterator<Item = &Command> {
        self.0.iter().filter(move |command| command.worktree.as_deref() == Some(top))
    }
}

impl Command {
    /// Parses a command line, and drops the program and the options before the subcommand.
    fn parse(command_line: &str) -> Option<Self> {
        // A value with a line break continues on the next line and leaves a quote open, so the quote is closed.
        let words =
            shell_words::split(command_line).or_else(|_| shell_words::split(&format!("{command_line}'")));
        let mut words = words.ok()?.into_iter().skip(1);
        loop {
            let word = words.next()?;
            if !word.starts_with('-') {
                return Some(Self { subcommand: word, arguments: words.collect(), worktree: None });
            }
            if OPTIONS_WITH_VALUE.contains(&word.as_str()) {
                words.next();
            }
        }
    }

    fn has_argument(&self, wanted: &str) -> bool {
        self.arguments.iter().any(|word| word == wanted)
    }

    /// Whether this `git config` sets or unsets `key`, or removes or renames the key's `section`.
    fn writes_key(&self, key: &str, section: &str) -> bool {
        let position_of = |name: &str| self.arguments.iter().position(|word| word.eq_ignore_ascii_case(name));
        let mentions = |part: &str| self.arguments.iter().any(|word| word.contains(part));
        if let Some(position) = position_of(key) {
            let has_value = position + 1 < self.arguments.len();
            if (has_value && !mentions("--get")) || mentions("unset") {
                return true;
            }
        }
        position_of(section).is_some() && mentions("-section")
    }

    /// Whether this `git remote` changes the remote `name`.
    fn changes_remote(&self, name: &str) -> bool {
        let is_change =
            ["add", "remove", "rm", "rename", "set-url"].iter().any(|verb| self.has_argument(verb));
        is_change && self.has_argument(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace(text: &str) -> Trace {
        Trace::parse(text.lines().map(String::from))
    }

    #[test]
    fn only_a_write_counts_as_setting_a_key() {
        for (command, key, expected) in [
            ("git config core.hooksPath .husky/_", "core.hookspath", true),
            ("/usr/bin/git -C . -c a=b config --local user.name 'An Agent'", "user.name", true),
            ("git config set user.name 'two", "user.name", true),
            ("git config --unset user.name", "user.name", true),
            ("git config --remove-section user", "user.name", true),
            ("git remote set-url origin elsewhere", "remote.origin.url", true),
            ("git config user.name", "user.name", false),
            ("git config --get user.name pattern", "user.name", false),
            ("git config user.email a@b", "user.name", false),
            ("git remote get-url origin", "remote.origin.url", false),
            ("git remote add fork there", "remote.origin.url", false),
            ("git commit -m config user.name x", "user.name", false),
            ("git", "user.name", false),
        ] {
            assert_eq!(trace(&format!("start {command}")).wrote_setting(key), expected, "{command}");
        }
    }

    #[test]
    fn the_stash_of_another_repository_does_not_count() {
        let trace = trace(
            "start git stash pop\nworktree /scratch\nstart git status\nworktree /own\nstart git stash list\nworktree /own",
        );
        assert!(trace.used_stash(Path::new("/scratch"), &["pop"]));
        assert!(!trace.used_stash(Path::new("/own"), &["pop"]));
    }
}
