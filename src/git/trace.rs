//! The git commands that a child ran, as git itself noted them. They tell a child's change to what all
//! worktrees share from a change that the user made at the same time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

/// Only these commands change or find what is shared.
const WATCHED: [&str; 7] = ["branch", "update-ref", "config", "remote", "stash", "rev-parse", "lfs"];
const MOST_COMMANDS: usize = 50_000;

#[derive(Debug, Default)]
pub(super) struct Trace(Vec<Command>);

#[derive(Debug)]
struct Command {
    /// From the subcommand on.
    words: Vec<String>,
    worktree: Option<PathBuf>,
}

impl Trace {
    pub fn read(path: &Path) -> Self {
        let Ok(file) = File::open(path) else { return Self::default() };
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        Self::parse(lines.map(|line| String::from_utf8_lossy(&line).into_owned()))
    }

    /// Reads git's brief trace2 format.
    pub fn parse(lines: impl Iterator<Item = String>) -> Self {
        let mut commands = Vec::new();
        let mut is_watched = false;
        for line in lines {
            if let Some(written) = line.strip_prefix("start ") {
                // A value with a line end in it leaves a quote open.
                let words =
                    shell_words::split(written).or_else(|_| shell_words::split(&format!("{written}'")));
                let words = subcommand(words.unwrap_or_default());
                is_watched = commands.len() < MOST_COMMANDS
                    && words.first().is_some_and(|name| WATCHED.contains(&name.as_str()));
                if is_watched {
                    commands.push(Command { words, worktree: None });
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

    fn arguments_of(&self, name: &str) -> impl Iterator<Item = &[String]> {
        self.0.iter().filter(move |command| command.words[0] == name).map(|command| &command.words[1..])
    }

    /// Whether a command set or removed that key of the git settings.
    pub fn wrote_setting(&self, key: &str) -> bool {
        let section = key.rsplit_once('.').map_or(key, |(section, _)| section);
        let writes = |arguments: &[String]| {
            let names = |name: &str| arguments.iter().position(|word| word.eq_ignore_ascii_case(name));
            let has = |part: &str| arguments.iter().any(|word| word.contains(part));
            let sets = names(key).is_some_and(|at| at + 1 < arguments.len() && !has("--get"));
            sets || (names(key).is_some() && has("unset")) || (names(section).is_some() && has("-section"))
        };
        let changes_remote = |arguments: &[String]| {
            let is_change =
                ["add", "remove", "rm", "rename", "set-url"].iter().any(|verb| has_word(arguments, verb));
            is_change && section.strip_prefix("remote.").is_some_and(|name| has_word(arguments, name))
        };
        self.arguments_of("config").any(writes) || self.arguments_of("remote").any(changes_remote)
    }

    /// Whether a command asked where the shared hooks are, as their installers have to in a worktree.
    pub fn looked_for_hooks(&self) -> bool {
        let asks = |arguments: &[String]| {
            has_word(arguments, "--git-common-dir") || arguments.iter().any(|word| word.starts_with("hooks"))
        };
        self.arguments_of("rev-parse").any(asks)
            || self.arguments_of("lfs").any(|words| has_word(words, "install"))
    }

    /// Whether `git branch` or `git update-ref` named that branch in the checkout at `top`.
    pub fn named_branch(&self, top: &Path, branch: &str) -> bool {
        self.0.iter().any(|command| {
            ["branch", "update-ref"].contains(&command.words[0].as_str())
                && command.words.iter().any(|word| word.trim_start_matches("refs/heads/") == branch)
                && command.worktree.as_deref() == Some(top)
        })
    }

    /// Whether `git stash` was run with one of `verbs` in the checkout at `top`.
    pub fn used_stash(&self, top: &Path, verbs: &[&str]) -> bool {
        self.0.iter().any(|command| {
            command.words[0] == "stash"
                && command.words.get(1).is_some_and(|verb| verbs.contains(&verb.as_str()))
                && command.worktree.as_deref() == Some(top)
        })
    }
}

fn has_word(words: &[String], wanted: &str) -> bool {
    words.iter().any(|word| word == wanted)
}

/// A command line without the program and git's own options.
fn subcommand(words: Vec<String>) -> Vec<String> {
    let mut at = 1;
    while let Some(option) = words.get(at).filter(|word| word.starts_with('-')) {
        at += if ["-c", "-C", "--git-dir", "--work-tree"].contains(&option.as_str()) { 2 } else { 1 };
    }
    words.into_iter().skip(at).collect()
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
