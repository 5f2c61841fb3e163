//! Tells from a snippet alone whether it is a command that can run here and will end.

use super::{NotRun, endless};
use crate::gate::screen::shell::{self, Form, Script};
use crate::gate::screen::{listed, screen};
use crate::model::text::pattern;

/// Stands for an expansion.
const HOLE: &str = "$";
/// Builtins and keywords of other languages that check nothing, whatever follows them.
const INERT: &str = "cd pushd popd export set unset source . let local declare readonly type return exit break \
    continue import use alias read shift wait trap true false : as from print open";
/// Programs that are far more often a name in the code.
const NAMES: &str = "test time id install env date file link sort join split head tail top last who users groups \
    host hostname size sum sync sleep yes echo printf cat ls pwd help history hash which watch expand fold \
    format more less look write script reset clear command exec eval kill patch diff find touch timeout jobs \
    times node python python3 ruby bash sh git cargo npm go docker";
/// Programs that do a project's checks with no argument.
const RUNNERS: &str = "make just ninja pytest tox nox mypy pyright flake8 tsc eslint jest vitest mocha ava rspec \
    rubocop rake phpunit ctest staticcheck";
const SCRIPTS: &str = "sh bash zsh bats";
const OTHER_SCRIPTS: &str = "py js mjs cjs ts rb pl php exe";

pub enum Shape {
    Command,
    /// One word that is run in some sentences and named in others: `pytest`, `./check.sh`.
    Runner,
    /// One word that is a program and may as well be an identifier.
    Name,
    /// It is written like a command, and cannot be run as one.
    Unfit(NotRun),
    Other,
}

pub fn of(snippet: &str, exists: &dyn Fn(&str) -> bool) -> Shape {
    if has_placeholder(snippet) {
        let starts_with_program = pattern!(r"^[a-z./][\w./-]* ").is_match(snippet);
        return if starts_with_program { Shape::Unfit(NotRun::Placeholder) } else { Shape::Other };
    }
    let Ok(script) = shell::parse(snippet) else { return Shape::Other };
    let mut calls = Vec::new();
    collect(&script, &mut calls);
    if !can_start(&calls, exists) {
        return Shape::Other;
    }
    if let [call] = &calls[..]
        && call.len() == 1
        && !snippet.contains(['<', '>'])
    {
        return lone(&call[0]);
    }
    let is_foreign = |word: &String| is_personal(word) && !exists(word);
    let checks = |call: &Vec<String>| !listed(INERT, &call[0]);
    if !calls.iter().any(checks) {
        return Shape::Other;
    }
    let flaw = if calls.iter().flatten().any(is_foreign) {
        NotRun::ForeignPath
    } else if calls.iter().any(|call| endless::is_endless(call, snippet)) {
        NotRun::Endless
    } else {
        return Shape::Command;
    };
    // A dangerous command is passed on, so that its refusal is heard.
    if screen(snippet).is_err() { Shape::Command } else { Shape::Unfit(flaw) }
}

/// The words of each simple command, leaving out functions and their calls. The parser bounds the depth.
fn collect(script: &Script, calls: &mut Vec<Vec<String>>) {
    let mut functions = Vec::new();
    for command in script.iter().flatten() {
        match &command.form {
            Form::Simple { words, .. } if !words.is_empty() => {
                let mut call: Vec<String> = words.iter().map(|word| shell::spelling(word, HOLE)).collect();
                if functions.contains(&&call[0]) {
                    call.splice(..1, [HOLE.to_owned(), HOLE.to_owned()]);
                }
                calls.push(call);
            }
            Form::Simple { .. } => {}
            Form::Group(words, body) if body.is_empty() && words.len() > 1 => {
                calls.push(vec!["test".to_owned(), HOLE.to_owned()]);
            }
            Form::Subshell(body) | Form::Group(_, body) | Form::For { body, .. } => collect(body, calls),
            Form::Function(name, _) => functions.push(name),
        }
    }
}

fn has_placeholder(snippet: &str) -> bool {
    let unquoted = pattern!(r#"'[^']*'|"[^"]*""#).replace_all(snippet, "_");
    pattern!(r"<[\w-][\w ./|-]*[\w.]>|(?:^|[\s=])\.\.\.(?:\s|$)|…|\s\[[\w-][\w .-]*\](?:\s|$)|[\s=/]\{{[a-zA-Z_-]+\}}")
        .is_match(&unquoted)
        || pattern!(r#"\bpath/to/|\bYOUR_[A-Z]|["'](?:\.\.\.|…)["']"#).is_match(snippet)
}

/// The first program has to exist. A later one may be a file that an earlier one builds.
fn can_start(calls: &[Vec<String>], exists: &dyn Fn(&str) -> bool) -> bool {
    let (mut folder, mut started, mut changes_path) = (String::new(), false, false);
    for call in calls {
        let (program, second) = (call[0].as_str(), call.get(1).map_or("", String::as_str));
        let is_code = listed("= := == += => ->", second) && !listed("echo printf grep", program);
        let found = match program {
            _ if is_code => false,
            "cd" | "pushd" => {
                folder = format!("{folder}{}/", second.trim_end_matches('/'));
                !is_personal(second) || exists(second)
            }
            "source" | "." | "export" | "set" => {
                changes_path |= program != "set";
                true
            }
            _ if program.contains(HOLE) => started || call.len() > 1,
            _ if is_document(program) => false,
            _ if program.starts_with(['/', '~']) => exists(program) || (started && !is_personal(program)),
            _ if program.contains('/') && folder.is_empty() => started || exists(program),
            _ if program.contains('/') => {
                started || exists(&format!("{folder}{}", program.trim_start_matches("./")))
            }
            _ => changes_path || exists(program),
        };
        if !found {
            return false;
        }
        started |= !listed("cd pushd source . export set", program);
    }
    started
}

fn lone(word: &str) -> Shape {
    let kind = extension(word).unwrap_or_default();
    let is_script =
        listed(SCRIPTS, kind) || word.starts_with("./") || pattern!(r"\b(?:bin|scripts?)/").is_match(word);
    match word.contains('/') {
        true if is_script => Shape::Runner,
        true if kind.is_empty() => Shape::Name,
        false if listed(RUNNERS, word) => Shape::Runner,
        false if !listed(NAMES, word) && !listed(INERT, word) && !word.contains(char::is_uppercase) => {
            Shape::Name
        }
        _ => Shape::Other,
    }
}

/// A folder, or a file that bash would not run. Even a script is not found without a slash in its name.
fn is_document(program: &str) -> bool {
    let is_script = |kind| program.contains('/') && (listed(SCRIPTS, kind) || listed(OTHER_SCRIPTS, kind));
    let is_hidden = program.starts_with('.') && !program.contains('/');
    program.ends_with('/') || is_hidden || extension(program).is_some_and(|kind| !is_script(kind))
}

/// `python3.12` and `mkfs.ext4` have none.
fn extension(path: &str) -> Option<&str> {
    let (stem, kind) = path.rsplit('/').next()?.rsplit_once('.')?;
    (kind.starts_with(char::is_alphabetic) && !listed("mkfs fsck", stem)).then_some(kind)
}

/// A path on the machine of whoever wrote the plan.
pub fn is_personal(word: &str) -> bool {
    pattern!(r"(?:^|=)(?:/(?:Users|home|Volumes|mnt/[a-z]|workspaces?)/|~/|[A-Z]:[\\/])").is_match(word)
}
