//! Lists the simple commands that a shell line runs, and for each command what its failure would skip.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::ReadFile;
use super::programs::{self, Kind};
use crate::gate::change::file_name;
use crate::gate::screen::shell::{self, Command, Form, Joint, Pipeline, spelling};
use crate::gate::screen::{listed, wrappers};
use crate::gate::scripts::{is_own_shell_script, path_in_checkout};
use crate::model::makefile::{Dialect, Makefile};

/// How deep scripts and recipes are followed. They may run each other in a circle.
const MAX_DEPTH: usize = 12;
const MAX_COMMANDS: usize = 5000;

/// One simple command.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub text: String,
    pub kind: Kind,
    /// The first command that does not run if this one fails.
    pub skips: Option<String>,
    /// The command stops at its first failing test.
    pub fails_fast: bool,
    /// The command is in a loop.
    pub repeats: bool,
    /// The command's failure is only noted for later, as by `|| failed=1`.
    pub is_deferred: bool,
    on_failure: OnFailure,
    /// The command is `exit`, `return` or `break`.
    is_exit: bool,
}

/// What the failure of a step does to the list of commands that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OnFailure {
    /// The failure counts, so `&&` and `set -e` skip what follows.
    Fails,
    /// A handler such as `|| true` absorbs the failure.
    IsHandled,
    /// A handler such as `|| exit 1` ends the list.
    Exits,
}

impl OnFailure {
    /// Whether the commands after a `;` are skipped. `exits_on_error` says whether `set -e` is in force.
    fn ends_list(self, exits_on_error: bool) -> bool {
        self == Self::Exits || (exits_on_error && self == Self::Fails)
    }
}

/// Returns the steps of `command` in order. The error is a clause that says why the command cannot be
/// followed.
pub(super) fn steps(command: &str, read: ReadFile) -> Result<Vec<Step>, &'static str> {
    let mut walk = Walk { read, depth: 0, commands: 0, functions: BTreeMap::new() };
    let script = shell::parse(command)?;
    let steps = walk.list(&script, &mut Shell::default());
    if walk.commands > MAX_COMMANDS { Err("it runs too many others") } else { Ok(steps) }
}

#[derive(Clone, Default)]
struct Shell {
    folder: PathBuf,
    /// `set -e` is in force.
    exits_on_error: bool,
}

struct Walk<'a> {
    read: ReadFile<'a>,
    depth: usize,
    /// How many commands and targets have been visited.
    commands: usize,
    functions: BTreeMap<String, Rc<Command>>,
}

fn joint(pipeline: &Pipeline) -> Joint {
    pipeline.last().map_or(Joint::Always, |command| command.joint)
}

/// Records that `later` is skipped when one of the `earlier` steps fails, for the steps that `stops` selects.
fn mark_skipped(earlier: &mut [Step], later: &[Step], stops: impl Fn(OnFailure) -> bool) {
    let Some(next) = later.iter().find(|step| step.kind != Kind::NoCheck) else { return };
    for step in earlier.iter_mut().filter(|step| stops(step.on_failure)) {
        step.skips.get_or_insert_with(|| next.text.clone());
    }
}

/// Adds steps that run only if all before them have passed.
fn append_if_passed(steps: &mut Vec<Step>, later: Vec<Step>) {
    mark_skipped(steps, &later, |on_failure| on_failure != OnFailure::IsHandled);
    steps.extend(later);
}

/// Records that the steps of `handler` run when one of `steps` fails, as after `||`.
fn apply_handler(steps: &mut [Step], handler: &[Step]) {
    // A handler that ends in `false` passes the failure on.
    if handler.last().is_some_and(|step| step.text == "false") {
        return;
    }
    let exits = handler.iter().any(|step| step.is_exit);
    for step in steps.iter_mut().filter(|step| step.on_failure == OnFailure::Fails) {
        step.on_failure = if exits { OnFailure::Exits } else { OnFailure::IsHandled };
        // A handler without steps is a bare assignment, such as `failed=1`.
        step.is_deferred |= handler.is_empty();
    }
}

/// Returns the steps of a child process as its parent sees them: the failure of any step may be the child's
/// exit code.
fn as_child_process(mut steps: Vec<Step>) -> Vec<Step> {
    for step in &mut steps {
        step.on_failure = OnFailure::Fails;
        step.is_exit = false;
    }
    steps
}

impl Walk<'_> {
    fn list(&mut self, script: &[Pipeline], shell: &mut Shell) -> Vec<Step> {
        let mut steps = Vec::new();
        for chain in script.split_inclusive(|pipeline| matches!(joint(pipeline), Joint::Always | Joint::End))
        {
            let exits_on_error = shell.exits_on_error;
            let later = self.chain(chain, shell);
            mark_skipped(&mut steps, &later, |on_failure| on_failure.ends_list(exits_on_error));
            steps.extend(later);
        }
        steps
    }

    /// Returns the steps of pipelines that `&&` and `||` join.
    fn chain(&mut self, chain: &[Pipeline], shell: &mut Shell) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut before = Joint::Always;
        for pipeline in chain {
            // The later commands of a pipeline only read what the first one prints.
            let later = pipeline.first().map(|command| self.command(command, shell)).unwrap_or_default();
            if before == Joint::IfFailed {
                apply_handler(&mut steps, &later);
                steps.extend(later);
            } else {
                append_if_passed(&mut steps, later);
            }
            before = joint(pipeline);
        }
        steps
    }

    fn command(&mut self, command: &Command, shell: &mut Shell) -> Vec<Step> {
        self.commands += 1;
        if self.commands > MAX_COMMANDS {
            return Vec::new();
        }
        match &command.form {
            Form::Simple { words, .. } => {
                let words: Vec<String> = words.iter().map(|word| spelling(word, "$")).collect();
                self.simple_command(&words, &command.source, shell)
            }
            Form::Subshell(script) => as_child_process(self.list(script, &mut shell.clone())),
            Form::For { body, .. } => self.loop_steps(body, shell),
            Form::Group(_, script) => {
                let lists: Vec<&[Pipeline]> =
                    script.split_inclusive(|own| joint(own) == Joint::End).collect();
                match command.source.split_whitespace().next() {
                    Some("if") => self.branches(&lists, shell),
                    Some("while" | "until") => {
                        self.loop_steps(lists.last().copied().unwrap_or_default(), shell)
                    }
                    _ => lists.iter().flat_map(|list| self.list(list, shell)).collect(),
                }
            }
            Form::Function(name, body) => {
                self.functions.insert(name.clone(), Rc::clone(body));
                Vec::new()
            }
        }
    }

    /// Returns the steps of a loop's body. A failure that ends the loop skips its next round.
    fn loop_steps(&mut self, body: &[Pipeline], shell: &mut Shell) -> Vec<Step> {
        let mut steps = self.list(body, shell);
        let next_round = steps.clone();
        mark_skipped(&mut steps, &next_round, |on_failure| on_failure.ends_list(shell.exits_on_error));
        for step in &mut steps {
            step.repeats = true;
        }
        steps
    }

    /// Returns the steps of an `if`. `lists` alternate between a condition and its branch, and may end with
    /// the `else` branch.
    fn branches(&mut self, lists: &[&[Pipeline]], shell: &mut Shell) -> Vec<Step> {
        let mut conditions = Vec::new();
        let mut branches = Vec::new();
        for (at, list) in lists.iter().enumerate() {
            if at % 2 == 0 && at + 1 < lists.len() {
                conditions.extend(self.list(list, &mut Shell { exits_on_error: false, ..shell.clone() }));
            } else {
                branches.extend(self.list(list, shell));
            }
        }
        mark_skipped(&mut conditions, &branches, |_| true);
        let exits = branches.iter().any(|step| step.is_exit);
        for step in &mut conditions {
            step.on_failure = if exits { OnFailure::Exits } else { OnFailure::IsHandled };
            // A condition such as `command -v uv` chooses a branch, and is no check of its own.
            if step.kind == Kind::Tool {
                step.kind = Kind::NoCheck;
            }
        }
        conditions.extend(branches);
        conditions
    }

    fn simple_command(&mut self, words: &[String], source: &str, shell: &mut Shell) -> Vec<Step> {
        let Some(program) = words.first() else { return Vec::new() };
        match (program.as_str(), words.get(1)) {
            ("cd" | "pushd", Some(folder)) if !folder.contains('$') => shell.folder.push(folder),
            ("set", _) => shell.exits_on_error = exits_on_error(&words[1..]).unwrap_or(shell.exits_on_error),
            _ => {}
        }
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            let inner = self.follow(words, source, shell);
            self.depth -= 1;
            if let Some(steps) = inner {
                return steps;
            }
        }
        let kind = programs::kind(words);
        vec![Step {
            text: source.to_owned(),
            kind,
            skips: None,
            fails_fast: programs::fails_fast(words, kind, |name| self.file(&shell.folder, name)),
            repeats: false,
            is_deferred: false,
            on_failure: OnFailure::Fails,
            is_exit: listed("exit return break", program),
        }]
    }

    /// Returns the steps of the function, wrapped command, recipe or script that `words` run. Returns `None`
    /// if there is nothing to look into.
    fn follow(&mut self, words: &[String], source: &str, shell: &mut Shell) -> Option<Vec<Step>> {
        if let Some(body) = self.functions.get(&words[0]).cloned() {
            return Some(self.command(&body, shell));
        }
        let mut child = Shell { folder: shell.folder.clone(), exits_on_error: false };
        if let Some(wrapped) = wrappers::unwrap(words) {
            child.folder.push(wrapped.folder.unwrap_or_default());
            return match wrapped.script {
                Some(script) => self.text(script, child),
                None => Some(self.simple_command(wrapped.argv, source, &mut child)),
            };
        }
        let arguments = &words[1..];
        match file_name(&words[0]) {
            "make" | "gmake" => self.make_steps(arguments, Dialect::Make, &shell.folder),
            "just" => self.make_steps(arguments, Dialect::Just, &shell.folder),
            "npm" | "pnpm" | "yarn" | "bun" => self.package_script(words, child),
            "bash" | "sh" | "zsh" | "dash" => {
                let is_option = |word: &&String| word.starts_with('-') || listed("pipefail errexit", word);
                let (options, rest) = arguments.split_at(arguments.iter().take_while(is_option).count());
                child.exits_on_error = exits_on_error(options).unwrap_or(false);
                if options.iter().any(|option| !option.starts_with("--") && option.ends_with('c')) {
                    self.text(rest.first()?, child)
                } else {
                    let text = self.file(&shell.folder, rest.first()?)?;
                    self.text(&text, child)
                }
            }
            "." | "source" => self.text(&self.file(&shell.folder, arguments.first()?)?, shell.clone()),
            _ if words[0].contains('/') => {
                let text = self.file(&shell.folder, &words[0])?;
                if !is_own_shell_script(&words[0], text.as_bytes()) {
                    return None;
                }
                let first_line: Vec<String> = text.lines().next()?.split(' ').map(String::from).collect();
                child.exits_on_error = exits_on_error(&first_line).unwrap_or(false);
                self.text(&text, child)
            }
            _ => None,
        }
    }

    /// Returns the text of the file `name` in `folder`.
    fn file(&self, folder: &Path, name: &str) -> Option<String> {
        // `$/` is a folder that is computed at run time. It is most often the current one, so it is dropped.
        (self.read)(&path_in_checkout(&folder.join(name.trim_start_matches("$/")))?)
    }

    /// Returns the steps of shell text that a child process runs.
    ///
    /// Text that cannot be parsed becomes one step, which is taken to stop at a failure if the text has `set
    /// -e` or `&&`.
    fn text(&mut self, text: &str, mut shell: Shell) -> Option<Vec<Step>> {
        let steps = match shell::parse(text) {
            Ok(script) => self.list(&script, &mut shell),
            Err(_) => {
                let words: Vec<String> = text.split_whitespace().map(String::from).collect();
                let mut steps = self.simple_command(&["unparsed".into()], &words.join(" "), &mut shell);
                for step in &mut steps {
                    step.fails_fast = text.contains("set -e") || text.contains("&&");
                }
                steps
            }
        };
        Some(as_child_process(steps))
    }

    /// Returns the steps of a script in `package.json`, with its `pre` and `post` scripts.
    fn package_script(&mut self, words: &[String], mut shell: Shell) -> Option<Vec<Step>> {
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        let mut operands = Vec::new();
        let mut own = words[1..end].iter();
        while let Some(word) = own.next() {
            match word.as_str() {
                "--prefix" | "--cwd" | "--dir" | "-C" => shell.folder.push(own.next()?),
                // These options run the scripts of other packages, which are not followed.
                "-r" | "--recursive" | "-w" | "-ws" | "--workspace" | "--workspaces" | "--filter" => {
                    return None;
                }
                "run" | "run-script" if operands.is_empty() => {}
                option if option.starts_with('-') && (operands.is_empty() || words[0] == "npm") => {}
                operand => operands.push(operand),
            }
        }
        let (name, passed_on) = operands.split_first()?;
        let name = if *name == "t" { "test" } else { name };
        let passed_on = passed_on.iter().copied().chain(words[end..].iter().skip(1).map(String::as_str));
        let manifest: serde_json::Value =
            serde_json::from_str(&self.file(&shell.folder, "package.json")?).ok()?;
        let script = |when: &str| manifest["scripts"][format!("{when}{name}")].as_str().map(String::from);
        let main = format!("{} {}", script("")?, shell_words::join(passed_on));
        let mut steps = Vec::new();
        for script in [script("pre"), Some(main), script("post")].into_iter().flatten() {
            append_if_passed(&mut steps, self.text(&script, shell.clone())?);
        }
        Some(steps)
    }

    /// Returns the steps of one run of make or just, or `None` if its file or one of its targets is missing.
    fn make_steps(&mut self, arguments: &[String], dialect: Dialect, folder: &Path) -> Option<Vec<Step>> {
        let mut folder = folder.to_owned();
        let mut file_names: Vec<&str> = dialect.file_names().to_vec();
        let mut keeps_going = false;
        let mut goals = Vec::new();
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            match word.as_str() {
                "-C" | "--directory" => folder.push(arguments.next()?),
                "-f" | "--file" | "--justfile" => file_names = vec![arguments.next()?],
                "--keep-going" => keeps_going = true,
                long if long.starts_with("--") || long.contains('=') || long.parse::<u32>().is_ok() => {}
                short if short.starts_with('-') => keeps_going |= short.contains('k'),
                goal => goals.push(goal),
            }
        }
        let text = file_names.iter().find_map(|name| self.file(&folder, name))?;
        let file = Makefile::parse(&text, dialect);
        if goals.is_empty() {
            goals.push(file.default_target()?);
        }
        let mut build = Build { folder, file: &file, keeps_going, made: BTreeSet::new() };
        let mut steps = Vec::new();
        for goal in goals {
            let later = self.target_steps(goal, &mut build)?;
            build.append(&mut steps, later);
        }
        Some(as_child_process(steps))
    }

    /// Returns the steps of a target and of its prerequisites, or `None` if the file has no rule for the target.
    fn target_steps(&mut self, name: &str, build: &mut Build) -> Option<Vec<Step>> {
        let target = build.file.target(name)?;
        let mut steps = Vec::new();
        self.commands += 1;
        if self.commands > MAX_COMMANDS || self.depth >= MAX_DEPTH || !build.made.insert(name.to_owned()) {
            return Some(steps);
        }
        self.depth += 1;
        for prerequisite in &target.prerequisites {
            let later = self.target_steps(prerequisite, build).unwrap_or_default();
            build.append(&mut steps, later);
        }
        for command in &target.commands {
            let command = build.file.shell_command(command);
            let shell = Shell { folder: build.folder.clone(), exits_on_error: false };
            let mut later = self.text(&command.text, shell).unwrap_or_default();
            if command.may_fail {
                for step in &mut later {
                    step.on_failure = OnFailure::IsHandled;
                }
            }
            append_if_passed(&mut steps, later);
        }
        self.depth -= 1;
        Some(steps)
    }
}

/// One run of make or just.
struct Build<'a> {
    folder: PathBuf,
    file: &'a Makefile,
    /// With `-k`, a failed target does not stop the targets that are independent of it.
    keeps_going: bool,
    /// The targets that were visited already. Each target is made once.
    made: BTreeSet<String>,
}

impl Build<'_> {
    /// Adds the steps of a target that does not depend on those before it.
    fn append(&self, steps: &mut Vec<Step>, later: Vec<Step>) {
        if self.keeps_going {
            steps.extend(later);
        } else {
            append_if_passed(steps, later);
        }
    }
}

/// Returns whether a shell's options turn `set -e` on or off, or `None` if they do neither.
fn exits_on_error(options: &[String]) -> Option<bool> {
    // The last option that mentions it decides.
    options.iter().rev().find_map(|option| match option.split_at_checked(1)? {
        ("-", letters) if letters.contains('e') && !letters.starts_with('-') => Some(true),
        ("+", letters) if letters.contains('e') => Some(false),
        _ if option == "errexit" => Some(true),
        _ => None,
    })
}
