//! Works out which files a format command is to get, and how they are handed to it.

use std::path::Path;

use regex::Regex;

use super::super::files::{Files, join};
use super::call::tool_in;
use super::syntax::{self, Piece, folder_after, program_name};
use super::tools::has_extension;

/// A format command, detected or given by the user, made ready to be run on files.
#[derive(Debug, Default)]
pub struct Formatter {
    /// A shell line, which reads the files from its positional parameters.
    pub line: String,
    /// False if the command formats the whole project, whatever it is given.
    pub takes_files: bool,
    /// The folder that the command changes to.
    dir: String,
    /// `None` means that the tool is not known, and so gets files of every kind.
    extensions: Option<&'static str>,
    /// Patterns of paths that the project excludes, and that the tool would format if it were given them.
    excluded: Vec<Regex>,
}

impl Formatter {
    /// Prepares `command` for the checkout at `root`.
    pub fn new(root: &Path, command: &str) -> Self {
        super::super::examine(root, |files| Self::in_project(files, command))
    }

    pub(super) fn in_project(files: &Files, command: &str) -> Self {
        let mut formatter = Self { takes_files: true, ..Self::default() };
        let mut last = Vec::new();
        for piece in syntax::pieces(command) {
            let Piece::Command { words, .. } = piece else { continue };
            if let ["cd", target] = words[..] {
                formatter.dir = folder_after(&formatter.dir, target).unwrap_or_default();
            }
            last = words;
        }
        let mut options = formatter.learn_tool(files, &last);
        options.retain(|option| !command.contains(option.split('=').next().unwrap_or(option)));
        formatter.line = command.trim_end_matches([';', ' ']).to_owned();
        if formatter.takes_files && !command.contains("$@") {
            options.push(r#""$@""#.into());
            formatter.line = format!("{} {}", formatter.line, options.join(" "));
        }
        formatter
    }

    /// Fills in what is known about the tool that `words` start. Returns the options that it needs beside files.
    fn learn_tool(&mut self, files: &Files, words: &[&str]) -> Vec<String> {
        let words = match syntax::launched(words).words {
            // npm is not among these, since it would run a script of that name and take the options for itself.
            ["pnpm" | "yarn" | "bun", rest @ ..] => rest,
            words => words,
        };
        if let Some((tool, _)) = tool_in(words) {
            self.extensions = tool.extensions();
            let Some(formats) = &tool.formats else { return Vec::new() };
            self.takes_files = formats.takes_files;
            if tool.name == "black" {
                self.excluded = black_excludes(files, &self.dir);
            }
            return formats.options_for_files.split_whitespace().map(String::from).collect();
        }
        match words {
            [program, ..] if program_name(program) == "rustfmt" => {
                self.extensions = Some("rs");
                // Without an edition, rustfmt reads a file as Rust 2015 and fails on `async`.
                let manifest = files.toml(&join(&self.dir, "Cargo.toml"));
                let packages = [&manifest["package"], &manifest["workspace"]["package"]];
                let edition =
                    packages.iter().find_map(|package| package["edition"].as_str()?.parse::<u16>().ok());
                return edition.iter().map(|edition| format!("--edition={edition}")).collect();
            }
            ["go", "fmt", ..] => {
                self.extensions = Some("go");
                self.takes_files = false;
            }
            _ => {}
        }
        Vec::new()
    }

    /// Returns the argument that names the file at `path`, or `None` if the file is not for this command.
    pub fn argument_for(&self, path: &str) -> Option<String> {
        let relative = path.strip_prefix(&join(&self.dir, ""))?;
        let is_of_its_kind = self.extensions.is_none_or(|extensions| has_extension(extensions, relative));
        if !is_of_its_kind || self.excluded.iter().any(|pattern| pattern.is_match(&format!("/{relative}"))) {
            return None;
        }
        // A tool would read `-x` as an option, `@x` as a file of options, and `!x` as a pattern to leave out.
        Some(if relative.starts_with(char::is_alphanumeric) {
            relative.into()
        } else {
            format!("./{relative}")
        })
    }
}

/// Black applies `exclude` and `extend-exclude` only to the files that it finds by itself.
fn black_excludes(files: &Files, dir: &str) -> Vec<Regex> {
    let project = files.toml(&join(dir, "pyproject.toml"));
    let mut excluded = Vec::new();
    for key in ["exclude", "extend-exclude", "extend_exclude"] {
        let Some(pattern) = project["tool"]["black"][key].as_str() else { continue };
        // Black reads a pattern of several lines as a verbose one.
        let flags = if pattern.contains('\n') { "(?x)" } else { "" };
        if !pattern.is_empty() {
            excluded.extend(Regex::new(&format!("{flags}{pattern}")).ok());
        }
    }
    excluded
}
