//! Writes a call as a command line, which finds the tool where the project's set-up installs it.

use super::super::files::{Files, join};
use super::super::subfolders::{folders_above, in_folder};
use super::super::{node, python};
use super::call::{Call, tool_in};
use super::configs;
use super::syntax::{self, Piece, folder_after, unquoted};
use super::tools::{Ecosystem, is_listed};

/// The options of formatters whose value is a path or a pattern, and yet is no file to format.
const PATH_OPTIONS: &str = "--config --config-path --ignore-path --plugin --settings-path --settings-file --sp --src \
    --src-path --skip -s --skip-glob --sg --extend-skip --exclude --extend-exclude --force-exclude --include \
    --manifest-path -p --package -local";

/// For these tools, one of those options takes no value.
const SWITCHES: [(&str, &str); 2] = [("gofmt", "-s"), ("ruff format", "--force-exclude")];

/// Returns the command that checks, and writes nothing.
pub(super) fn lint(files: &Files, call: &Call) -> String {
    let tool = call.tool;
    let mut arguments = match &call.arguments {
        Some(arguments) => arguments.clone(),
        None if tool.name == "mypy" => {
            files.within(&call.dir, |own| configs::mypy_arguments(own, &own.toml("pyproject.toml")))
        }
        None => tool.usual_arguments.split_whitespace().map(String::from).collect(),
    };
    // The TypeScript compiler accepts `--build` only as its first argument.
    let at = usize::from(arguments.first().is_some_and(|first| is_listed("-b --build", first)));
    let mut options: Vec<&str> = tool.check_options.split_whitespace().take(1).collect();
    if tool.name == "ruff check" && fixes_unasked(files, &call.dir) {
        options.push("--no-fix");
    }
    // A mypy from outside the project's environment would not see the project's dependencies.
    if tool.name == "mypy"
        && !python_environments(files, &call.dir).is_empty()
        && !arguments.iter().any(|word| word.starts_with("--python-executable"))
    {
        options.push("--python-executable=python3");
    }
    arguments.splice(at..at, options.into_iter().map(String::from));
    line(files, call, &arguments)
}

/// Returns the command that formats the files that are appended to it.
pub(super) fn format(files: &Files, call: &Call) -> Option<String> {
    let formats = call.tool.formats.as_ref()?;
    let mut arguments: Vec<String> = formats.write_option.split_whitespace().map(String::from).collect();
    let mut previous = "";
    for word in call.arguments.iter().flatten() {
        let is_option = word.starts_with('-');
        let follows_option = previous.starts_with('-') && !previous.contains('=');
        let names_path = is_listed(PATH_OPTIONS, previous) && !SWITCHES.contains(&(call.tool.name, previous));
        let is_value = follows_option && (names_path || !is_path(files, &call.dir, word));
        // With `--all`, Cargo also formats path dependencies, which may lie outside the checkout.
        if (is_option || is_value) && word != "--all" {
            arguments.push(word.clone());
        }
        previous = word;
    }
    Some(line(files, call, &arguments))
}

fn is_path(files: &Files, dir: &str, word: &str) -> bool {
    word.contains(['*', '{', '/'])
        || folder_after(dir, word).is_some_and(|path| files.has(&path) || !files.names(&path).is_empty())
}

fn fixes_unasked(files: &Files, dir: &str) -> bool {
    folders_up_to(dir).iter().any(|dir| files.within(dir, configs::ruff_settings)["fix"] == true)
}

fn line(files: &Files, call: &Call, arguments: &[String]) -> String {
    let dir = call.dir.as_str();
    let is_berry = || folders_up_to(dir).iter().any(|dir| files.within(dir, node::uses_berry));
    let mut words = call.assignments.clone();
    let mut folders = Vec::new();
    match call.tool.ecosystem {
        // Yarn from version 2 may install no `node_modules`. Unlike `npx`, its `exec` downloads nothing.
        Ecosystem::Node if is_berry() => words.push("yarn exec".into()),
        Ecosystem::Node => folders = node_programs(files, dir),
        Ecosystem::Python => {
            folders = python_environments(files, dir);
            if call.tool.name == "pyright"
                && files.json(&join(dir, "package.json"))["devDependencies"]["pyright"].is_string()
            {
                folders.extend(node_programs(files, dir));
            }
        }
        Ecosystem::Cargo | Ecosystem::Go => {}
    }
    if !folders.is_empty() {
        words.insert(0, format!(r#"PATH="$PWD/{}:$PATH""#, folders.join(":$PWD/")));
    }
    words.push(call.tool.name.into());
    words.extend_from_slice(arguments);
    let command = words.join(" ");
    if dir.is_empty() { command } else { in_folder(dir, &command) }
}

/// Returns `dir` and the folders above it, the nearest first.
fn folders_up_to(dir: &str) -> Vec<&str> {
    let mut folders: Vec<&str> = folders_above(dir).chain([dir]).collect();
    folders.dedup();
    folders.reverse();
    folders
}

/// Returns the way from `dir` to `inner` in each folder, from `dir` upwards, for which `has_it` holds.
fn upwards(files: &Files, dir: &str, inner: &str, has_it: fn(&Files) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    for (steps, folder) in folders_up_to(dir).into_iter().enumerate() {
        if files.within(folder, has_it) {
            found.push(format!("{}{inner}", "../".repeat(steps)));
        }
    }
    found
}

fn node_programs(files: &Files, dir: &str) -> Vec<String> {
    upwards(files, dir, "node_modules/.bin", |own| own.has("package.json"))
}

fn python_environments(files: &Files, dir: &str) -> Vec<String> {
    upwards(files, dir, ".venv/bin", python::is_project)
}

/// The program that a lint or format command starts.
#[derive(Debug, PartialEq, Eq)]
pub struct Program {
    pub name: String,
    /// The folders of the checkout that the command puts on the `PATH`. The set-up command fills them.
    pub folders: Vec<String>,
}

/// Returns the first program that `command` starts.
pub fn program_of(command: &str) -> Option<Program> {
    let mut dir = String::new();
    for piece in syntax::pieces(command) {
        let Piece::Command { words, .. } = piece else { continue };
        let at = words.iter().position(|word| !word.contains('=') && *word != "{")?;
        let name = match (&words[at..], tool_in(&words[at..])) {
            (["cd", target], _) => {
                dir = folder_after(&dir, target)?;
                continue;
            }
            (_, Some((tool, _))) if tool.ecosystem == Ecosystem::Cargo => tool.name.replace(' ', "-"),
            ([path, ..], _) if path.contains('/') && !path.starts_with('/') => join(&dir, unquoted(path)),
            _ => unquoted(words[at]).into(),
        };
        let path = words[..at].iter().find_map(|word| word.strip_prefix("PATH=")).unwrap_or_default();
        let own = unquoted(path).split(':').filter_map(|folder| folder.strip_prefix("$PWD/"));
        return Some(Program {
            name,
            folders: own.filter_map(|folder| folder_after(&dir, folder)).collect(),
        });
    }
    None
}
