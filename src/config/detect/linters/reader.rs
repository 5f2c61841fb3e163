//! Collects the calls of known tools in shell text, and in the scripts and targets that the text runs.

use std::collections::{BTreeMap, BTreeSet};

use super::super::files::{Files, join};
use super::super::recipes;
use super::call::{Call, Mode};
use super::syntax::{self, Launched, Piece, folder_after, program_name, unquoted};
use super::tools::is_listed;
use crate::model::makefile::Dialect;
use crate::model::text::{self, pattern};

/// Scripts may run each other to this depth.
const MAX_DEPTH: usize = 6;
/// No more scripts and targets than this are opened, and no more than this many bytes are read of each.
const MAX_OPENED: usize = 1000;
const MAX_SCRIPT_BYTES: usize = 64 << 10;
/// A longer value of a variable is treated as unknown, so that variables cannot multiply each other.
const MAX_VALUE_BYTES: usize = 500;

/// The options of package managers, make and just that name the folder to work in.
const FOLDER_OPTIONS: &str = "--prefix -C --dir --cwd --directory";
/// With one of these options, a script or target is not the one that the folder's usual file has.
const ELSEWHERE: &str = "-r --recursive -F --filter -w --workspace --workspaces -ws -f --file --justfile";

pub(super) struct Reader<'a> {
    pub files: &'a Files<'a>,
    calls: Vec<Call>,
    /// Each script and target is read once, under its folder and its name.
    opened: BTreeSet<(String, String)>,
}

/// The circumstances of a command.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub dir: String,
    /// The project ignores a failure here.
    pub may_fail: bool,
    depth: usize,
}

impl Place {
    pub fn new(dir: &str, may_fail: bool) -> Self {
        Self { dir: dir.into(), may_fail, depth: 0 }
    }
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a Files<'a>) -> Self {
        Self { files, calls: Vec::new(), opened: BTreeSet::new() }
    }

    pub fn take_calls(&mut self) -> Vec<Call> {
        std::mem::take(&mut self.calls)
    }

    /// Reads text that one shell runs.
    pub fn shell(&mut self, script: &str, place: &Place) {
        let script = with_variables(&text::head(script, MAX_SCRIPT_BYTES).replace("\\\n", " "));
        // The folder is `None` after a `cd` whose target is not known.
        let mut dir = Some(place.dir.clone());
        let mut outer_dirs = Vec::new();
        for piece in syntax::pieces(&script) {
            match piece {
                Piece::SubshellStart => outer_dirs.push(dir.clone()),
                Piece::SubshellEnd => dir = outer_dirs.pop().unwrap_or(dir),
                Piece::Command { words, may_fail } => {
                    let command = syntax::launched(&words);
                    let Some(current) = dir.clone() else { continue };
                    match command.words {
                        // A script that goes to a folder by its own path nearly always goes to the project's top.
                        ["cd", target] if pattern!("dirname|show-toplevel").is_match(target) => {}
                        ["cd" | "pushd", target, ..] => dir = folder_after(&current, target),
                        ["popd", ..] => dir = Some(place.dir.clone()),
                        _ => {
                            let may_fail = may_fail || place.may_fail;
                            self.command(&command, &Place { dir: current, may_fail, depth: place.depth });
                        }
                    }
                }
            }
        }
    }

    /// Reads the script `name` of the folder's `package.json`, with the scripts that run before and after it.
    pub fn package_script(&mut self, name: &str, arguments: &[&str], place: &Place) {
        let Some(inner) = self.open(&format!("script {name}"), place) else { return };
        let package = self.files.json(&join(&place.dir, "package.json"));
        let script = |when: &str| package["scripts"][format!("{when}{name}")].as_str().unwrap_or_default();
        self.shell(script("pre"), &inner);
        self.shell(&format!("{} {}", script(""), arguments.join(" ")), &inner);
        self.shell(script("post"), &inner);
    }

    /// Reads a target of the folder's Makefile or justfile, after its prerequisites.
    pub fn target(&mut self, dialect: Dialect, name: &str, place: &Place) {
        let Some(inner) = self.open(&format!("{dialect:?} {name}"), place) else { return };
        let Some(file) = self.files.within(&place.dir, |own| recipes::parse(own, dialect)) else { return };
        let Some(target) = file.target(name) else { return };
        for prerequisite in &target.prerequisites {
            if file.target(prerequisite).is_some() {
                self.target(dialect, prerequisite, &inner);
            }
        }
        // One shell runs all the lines of a recipe that names its interpreter.
        if target.commands.first().is_some_and(|line| line.starts_with("#!")) {
            return self.shell(&target.commands.join("\n"), &inner);
        }
        for line in &target.commands {
            let command = file.shell_command(line);
            self.shell(
                &command.text,
                &Place { may_fail: command.may_fail || inner.may_fail, ..inner.clone() },
            );
        }
    }

    /// Reads the commands of one of tox's environments.
    pub fn tox_environment(&mut self, name: &str, place: &Place) {
        let Some(inner) = self.open(&format!("tox {name}"), place) else { return };
        let environments = self.files.within(&place.dir, super::tox::environments);
        for line in environments.get(name).into_iter().flatten() {
            // tox ignores the failure of a command that begins with a dash.
            let may_fail = line.starts_with('-') || inner.may_fail;
            self.shell(line.trim_start_matches(['-', ' ']), &Place { may_fail, ..inner.clone() });
        }
    }

    fn command(&mut self, command: &Launched, place: &Place) {
        self.substituted_go_formatter(command, place);
        let Some((first, arguments)) = command.words.split_first() else { return };
        if let Some(call) = Call::read(command, &place.dir) {
            return self.add(call, place);
        }
        match program_name(first) {
            "npm" | "pnpm" | "yarn" | "bun" => self.package_manager(arguments, place),
            "make" | "gmake" => self.targets(Dialect::Make, arguments, place),
            "just" => self.targets(Dialect::Just, arguments, place),
            "tox" => {
                for pair in arguments.windows(2).filter(|pair| pair[0] == "-e") {
                    for name in unquoted(pair[1]).split(',') {
                        self.tox_environment(name, place);
                    }
                }
            }
            "bash" | "sh" => {
                if let Some(path) = arguments.iter().find(|word| !word.starts_with('-')) {
                    self.script_file(path, place);
                }
            }
            _ if first.contains('/') && syntax::is_literal(first) => self.script_file(first, place),
            _ => {}
        }
    }

    /// gofmt exits 0 whatever it finds, so projects test its output, as in `test -z "$(gofmt -l .)"`.
    fn substituted_go_formatter(&mut self, command: &Launched, place: &Place) {
        let listing = pattern!(r"(?:\$\(|`)(?:shell )?(gofmt|gofumpt|goimports)( -s)? -[ld]");
        for word in command.assignments.iter().chain(command.words) {
            if let Some(found) = listing.captures(word) {
                let arguments: &[&str] = if found.get(2).is_some() { &["-s", "."] } else { &["."] };
                if let Some(call) = Call::of(&found[1], &place.dir, Mode::Checks, Some(arguments)) {
                    self.add(call, place);
                }
            }
        }
    }

    fn add(&mut self, mut call: Call, place: &Place) {
        if place.may_fail {
            call.mode = Mode::Advises;
        }
        // A CI job may work in a folder that only an earlier step of that job makes.
        if !self.files.names(&call.dir).is_empty() {
            self.calls.push(call);
        }
    }

    /// Reads what follows `npm`, `pnpm`, `yarn` or `bun`. All but npm also run a program that is no script.
    fn package_manager(&mut self, arguments: &[&str], place: &Place) {
        let Some((place, words)) = in_named_folder(arguments, place) else { return };
        let is_preamble = |word: &&&str| word.starts_with('-') || is_listed("run run-script exec x", word);
        let words: Vec<&str> =
            words.iter().skip_while(is_preamble).filter(|word| **word != "--").copied().collect();
        let Some((name, rest)) = words.split_first() else { return };
        if self.files.json(&join(&place.dir, "package.json"))["scripts"][unquoted(name)].is_string() {
            let mut passed_on = rest.to_vec();
            passed_on.retain(|word| !is_listed("--if-present --silent -s", word));
            self.package_script(unquoted(name), &passed_on, &place);
        } else if let Some(call) = Call::read(&syntax::launched(&words), &place.dir) {
            self.add(call, &place);
        }
    }

    fn targets(&mut self, dialect: Dialect, arguments: &[&str], place: &Place) {
        let Some((place, words)) = in_named_folder(arguments, place) else { return };
        for name in words.iter().filter(|word| !word.starts_with('-') && !word.contains('=')) {
            self.target(dialect, unquoted(name), &place);
        }
    }

    fn script_file(&mut self, word: &str, place: &Place) {
        let Some(path) = folder_after(&place.dir, word) else { return };
        let Some(inner) = self.open(&format!("file {path}"), place) else { return };
        let script = self.files.text(&path);
        if path.ends_with(".sh") || pattern!(r"^#!.*\b(?:ba|z|da)?sh\b").is_match(&script) {
            self.shell(&script, &inner);
        }
    }

    /// Returns the place of the commands inside a script or target, unless that is not to be read.
    fn open(&mut self, name: &str, place: &Place) -> Option<Place> {
        let has_room = place.depth < MAX_DEPTH && self.opened.len() < MAX_OPENED;
        if has_room && self.opened.insert((place.dir.clone(), name.into())) {
            Some(Place { depth: place.depth + 1, ..place.clone() })
        } else {
            None
        }
    }
}

/// Follows an option such as `-C web`, and returns the other words. `None` means that the folder is not known.
fn in_named_folder<'w>(arguments: &[&'w str], place: &Place) -> Option<(Place, Vec<&'w str>)> {
    let mut place = place.clone();
    let mut others = Vec::new();
    let mut words = arguments.iter().copied();
    while let Some(word) = words.next() {
        let (option, value) =
            word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
        if word == "--" {
            others.push(word);
            break;
        } else if is_listed(ELSEWHERE, option) {
            return None;
        } else if is_listed(FOLDER_OPTIONS, option) {
            place.dir = folder_after(&place.dir, value.or_else(|| words.next())?)?;
        } else {
            others.push(word);
        }
    }
    others.extend(words);
    Some((place, others))
}

/// Replaces each variable that a line of the script has set to plain text.
fn with_variables(script: &str) -> String {
    let mut known: BTreeMap<String, String> = BTreeMap::new();
    let mut expanded = String::new();
    for line in script.lines() {
        let line = pattern!(r"\$(?:(\w+)|\{{(\w+)\}})").replace_all(line, |found: &regex::Captures| {
            let (whole, [name]) = found.extract();
            known.get(name).map_or(whole, String::as_str).to_owned()
        });
        if let Some(found) = pattern!(r#"^\s*(?:export\s+)?(\w+)=("[^"]*"|'[^']*'|\S*)\s*$"#).captures(&line)
        {
            let (_, [name, value]) = found.extract();
            if syntax::is_literal(value) && value.len() <= MAX_VALUE_BYTES {
                known.insert(name.into(), unquoted(value).into());
            } else {
                known.remove(name);
            }
        }
        expanded += &line;
        expanded.push('\n');
    }
    expanded
}
