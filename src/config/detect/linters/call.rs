//! One call of a known tool, without the options that would write files or change the form of its output.

use super::super::compiled::cargo_reaches;
use super::super::files::{Files, join};
use super::super::subfolders::is_below;
use super::syntax::{Launched, is_literal, program_name, unquoted};
use super::tools::{self, Ecosystem, Tool, is_listed};

/// With one of these options, a tool checks nothing or never ends.
const NO_CHECK: &str = "--version -V --help -h --init --watch --print-config --show-settings --showConfig --clean \
    --add-noqa --fix-only --createstub --verifytypes --stdin --stdin-filename --stdin-filepath --stdin-file-path";

/// With one of these options, a tool looks only at what git says has changed.
const ONLY_CHANGES: &str = "--staged --changed --since --new --new-from-rev --new-from-merge-base";

const WRITES: &str = "--fix --write -w --apply --apply-unsafe";

/// The variables that change what a tool reports. Other assignments before a call are dropped.
const KEPT_VARIABLES: &str =
    "ESLINT_USE_FLAT_CONFIG NODE_OPTIONS MYPYPATH PYTHONPATH GOOS GOARCH CGO_ENABLED";

/// What a project does with a tool. The first is the best model for a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Checks,
    Writes,
    /// The tool's failure is ignored.
    Advises,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Call {
    pub tool: &'static Tool,
    /// The folder that the tool runs in. The root is `""`.
    pub dir: String,
    pub mode: Mode,
    pub assignments: Vec<String>,
    /// Shell words. `None` means that the project's own arguments are not known.
    pub arguments: Option<Vec<String>>,
}

impl Call {
    /// Returns a call of the tool `name` with these shell words, if there is such a tool.
    pub fn of(name: &str, dir: &str, mode: Mode, arguments: Option<&[&str]>) -> Option<Self> {
        let tool = tools::named(name)?;
        let arguments = arguments.and_then(|arguments| kept_arguments(tool, arguments));
        Some(Self { tool, dir: dir.into(), mode, assignments: Vec::new(), arguments })
    }

    /// Returns the call that a simple command makes, if it starts a known tool.
    pub fn read(command: &Launched, dir: &str) -> Option<Self> {
        let has_option = |arguments: &[&str], list: &str| {
            arguments.iter().any(|word| is_listed(list, word.split('=').next().unwrap_or(word)))
        };
        let Some((tool, arguments)) = tool_in(command.words) else {
            return Self::read_alias(command.words, dir);
        };
        let is_typescript = tool.job == tools::TYPESCRIPT;
        if has_option(arguments, NO_CHECK) || (is_typescript && has_option(arguments, "-w -v")) {
            return None;
        }
        let writes_unasked = tool.formats.as_ref().is_some_and(|formats| formats.write_option.is_empty());
        let mode = if has_option(arguments, "--exit-zero") {
            Mode::Advises
        } else if has_option(arguments, WRITES)
            || (writes_unasked && !has_option(arguments, tool.check_options))
        {
            Mode::Writes
        } else {
            Mode::Checks
        };
        let is_partial = command.has_piped_arguments || has_option(arguments, ONLY_CHANGES);
        let mut call = Self::of(tool.name, dir, mode, if is_partial { None } else { Some(arguments) })?;
        for assignment in &command.assignments {
            if has_option(&[assignment], KEPT_VARIABLES) && is_literal(assignment) {
                call.assignments.push((*assignment).into());
            }
        }
        Some(call)
    }

    /// Reads `go fmt` and `rustfmt`, whose arguments do not suit the tools that stand for them.
    fn read_alias(words: &[&str], dir: &str) -> Option<Self> {
        match words {
            ["go", "fmt", ..] => Self::of("gofmt", dir, Mode::Writes, None),
            ["rustfmt", ..] if words.contains(&"--check") => Self::of("cargo fmt", dir, Mode::Checks, None),
            _ => None,
        }
    }

    /// Returns the call that mends the format that this call asks for, if it asks for one.
    pub fn for_formatting(&self, files: &Files) -> Option<Self> {
        if self.tool.formats.is_some() {
            return Some(self.clone());
        }
        let checks_format = ["biome check", "biome ci"].contains(&self.tool.name)
            && super::biome::is_enabled(files, &self.dir, "formatter");
        if checks_format { Self::of("biome format", &self.dir, self.mode, None) } else { None }
    }

    /// Returns the project file that a call of the TypeScript compiler names, unless that is the default one.
    pub fn typescript_project(&self) -> Option<&str> {
        if self.tool.job != tools::TYPESCRIPT {
            return None;
        }
        let arguments = self.arguments.as_ref()?;
        let option = arguments.iter().position(|word| is_listed("-p --project -b --build", word))?;
        let project = unquoted(arguments.get(option + 1)?).trim_start_matches("./");
        if project.starts_with('-') || ["", ".", "tsconfig.json"].contains(&project) {
            None
        } else {
            Some(project)
        }
    }

    /// Whether this call checks the project in `dir`, which lies below the call's own folder.
    pub fn reaches(&self, files: &Files, dir: &str) -> bool {
        let relative = dir[self.dir.len()..].trim_start_matches('/');
        if self.tool.ecosystem == Ecosystem::Cargo {
            return files.within(&self.dir, |own| cargo_reaches(own, relative));
        }
        if self.arguments.iter().flatten().any(|word| word == relative || is_below(word, relative)) {
            return true;
        }
        // ESLint reads the configuration of the folder that it runs in, so a package with its own needs its own call.
        let has_own_rules = self.tool.name == "eslint"
            && files
                .names(dir)
                .iter()
                .any(|name| name.starts_with("eslint.config.") && files.has(&join(dir, name)));
        self.tool.reaches_subfolders && !has_own_rules
    }
}

/// Returns the tool that a command's words start, and the arguments that follow its name.
pub(super) fn tool_in<'a>(words: &'a [&'a str]) -> Option<(&'static Tool, &'a [&'a str])> {
    let (first, mut rest) = words.split_first()?;
    let program = program_name(first);
    // The toolchain in `cargo +nightly fmt` is dropped, because rustup would download it.
    if program == "cargo" && rest.first().is_some_and(|word| word.starts_with('+')) {
        rest = &rest[1..];
    }
    if let Some(tool) = tools::named(program) {
        return Some((tool, rest));
    }
    let (subcommand, arguments) = rest.split_first()?;
    Some((tools::named(&format!("{program} {subcommand}"))?, arguments))
}

/// Returns the arguments that a check keeps, or `None` if one of them is known only at run time.
fn kept_arguments(tool: &Tool, arguments: &[&str]) -> Option<Vec<String>> {
    let mut kept: Vec<String> = Vec::new();
    let mut words = arguments.iter().peekable();
    while let Some(word) = words.next() {
        let (option, value) =
            word.split_once('=').map_or((*word, None), |(option, value)| (option, Some(value)));
        if is_listed(tool.dropped, &format!("{option}=")) {
            if value.is_none() {
                words.next();
            }
        } else if is_listed(tool.dropped, option) || is_listed(tool.check_options, option) {
            // The TypeScript compiler allows a value after a switch, as in `--pretty false`.
            words.next_if(|next| ["true", "false"].contains(next));
        } else if is_literal(word) {
            kept.push((*word).into());
        } else {
            return None;
        }
    }
    kept.pop_if(|last| last == "--");
    Some(kept)
}
