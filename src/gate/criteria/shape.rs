//! Tells from a snippet alone whether it is a command that can run here and will end.

use super::{NotRun, endless};
use crate::gate::screen::shell::{self, Form, Script};
use crate::gate::screen::{listed, screen};
use crate::model::text::pattern;

/// Replaces each part of a word that is known only at run time.
const UNKNOWN: &str = "$";
/// Shell builtins, and keywords of other languages, that check nothing whatever follows them.
const NON_CHECKS: &str = "cd pushd popd export set unset source . let local declare readonly type return exit break \
    continue import use alias read shift wait trap true false : as from print open";
/// Programs whose name, standing alone, far more often means something in the project's code.
const COMMON_WORDS: &str = "test time id install env date file link sort join split head tail top last who users groups \
    host hostname size sum sync sleep yes echo printf cat ls pwd help history hash which watch expand fold \
    format more less look write script reset clear command exec eval kill patch diff find touch timeout jobs \
    times node python python3 ruby bash sh git cargo npm go docker";
/// Programs that run a project's checks when they are given no argument.
const RUNNERS: &str = "make just ninja pytest tox nox mypy pyright flake8 tsc eslint jest vitest mocha ava rspec \
    rubocop rake phpunit ctest staticcheck";
const SHELL_EXTENSIONS: &str = "sh bash zsh bats";
const OTHER_SCRIPT_EXTENSIONS: &str = "py js mjs cjs ts rb pl php exe";

/// What a snippet looks like, without regard to the sentence around it.
pub enum Shape {
    Command,
    /// One word that some sentences mean to run and others only mention, such as `pytest` or `./check.sh`.
    Runner,
    /// One word that is a program, but could as well be an identifier.
    Name,
    /// The snippet is written like a command, but cannot be run as one.
    NotRunnable(NotRun),
    /// The snippet starts like a command, but does not parse, for this reason.
    Invalid(&'static str),
    Other,
}

/// Returns the shape of `snippet`. `exists` says whether a program or a path exists.
pub fn of(snippet: &str, exists: &dyn Fn(&str) -> bool) -> Shape {
    if has_placeholder(snippet) {
        let starts_with_program = pattern!(r"^[a-z./][\w./-]* ").is_match(snippet);
        return if starts_with_program { Shape::NotRunnable(NotRun::Placeholder) } else { Shape::Other };
    }
    let script = match shell::parse(snippet) {
        Ok(script) => script,
        Err(why) if starts_like_a_command(snippet) => return Shape::Invalid(why),
        Err(_) => return Shape::Other,
    };
    let mut calls = Vec::new();
    collect_calls(&script, &mut calls);
    if !can_start(&calls, exists) {
        return Shape::Other;
    }
    if let [call] = &calls[..]
        && call.len() == 1
        && !snippet.contains(['<', '>'])
    {
        return of_single_word(&call[0]);
    }
    let is_foreign = |word: &String| is_personal(word) && !exists(word);
    let checks = |call: &Vec<String>| !listed(NON_CHECKS, &call[0]);
    if !calls.iter().any(checks) {
        return Shape::Other;
    }
    let reason = if calls.iter().flatten().any(is_foreign) {
        NotRun::ForeignPath
    } else if calls.iter().any(|call| endless::is_endless(call, snippet)) {
        NotRun::Endless
    } else {
        return Shape::Command;
    };
    // A dangerous snippet counts as a command, so that the screen refuses it and the user is told why.
    if screen(snippet).is_err() { Shape::Command } else { Shape::NotRunnable(reason) }
}

/// Adds the words of each simple command to `calls`. The body of a function is left out, and a call of the
/// function becomes an unknown program. The parser bounds the depth of the recursion.
fn collect_calls(script: &Script, calls: &mut Vec<Vec<String>>) {
    let mut functions = Vec::new();
    for command in script.iter().flatten() {
        match &command.form {
            Form::Simple { words, .. } if !words.is_empty() => {
                let mut call: Vec<String> = words.iter().map(|word| shell::spelling(word, UNKNOWN)).collect();
                if functions.contains(&&call[0]) {
                    call.splice(..1, [UNKNOWN.to_owned(), UNKNOWN.to_owned()]);
                }
                calls.push(call);
            }
            Form::Simple { .. } => {}
            Form::Group(words, body) if body.is_empty() && words.len() > 1 => {
                calls.push(vec!["test".to_owned(), UNKNOWN.to_owned()]);
            }
            Form::Subshell(body) | Form::Group(_, body) | Form::For { body, .. } => {
                collect_calls(body, calls)
            }
            Form::Function(name, _) => functions.push(name),
        }
    }
}

/// Whether a snippet opens with a test, a negation, a variable's value, or a program and its first argument.
fn starts_like_a_command(snippet: &str) -> bool {
    pattern!(r"^(?:\[\[? |! |[A-Z_]+=|\(?[a-z./][\w./-]* [^=:])").is_match(snippet)
}

/// Whether a snippet has a part for the reader to fill in, such as `<name>`, `...` or `path/to/`.
fn has_placeholder(snippet: &str) -> bool {
    let unquoted = pattern!(r#"'[^']*'|"[^"]*""#).replace_all(snippet, "_");
    pattern!(r"<[\w-][\w ./|-]*[\w.]>|(?:^|[\s=])\.\.\.(?:\s|$)|…|\s\[[\w-][\w .-]*\](?:\s|$)|[\s=/]\{{[a-zA-Z_-]+\}}")
        .is_match(&unquoted)
        || pattern!(r#"\bpath/to/|\bYOUR_[A-Z]|["'](?:\.\.\.|…)["']"#).is_match(snippet)
}

/// Whether the programs of `calls` can be found. A path counts as found once another program has run, because
/// that program may build it.
fn can_start(calls: &[Vec<String>], exists: &dyn Fn(&str) -> bool) -> bool {
    let mut folder = String::new();
    let mut started = false;
    let mut changes_path = false;
    for call in calls {
        let program = call[0].as_str();
        let second = call.get(1).map_or("", String::as_str);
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
            _ if program.contains(UNKNOWN) => started || call.len() > 1,
            _ if is_not_executable(program) => false,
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

/// Returns the shape of a snippet that is a single word.
fn of_single_word(word: &str) -> Shape {
    let kind = extension(word).unwrap_or_default();
    if word.contains('/') {
        if listed(SHELL_EXTENSIONS, kind)
            || word.starts_with("./")
            || pattern!(r"\b(?:bin|scripts?)/").is_match(word)
        {
            Shape::Runner
        } else if kind.is_empty() {
            Shape::Name
        } else {
            Shape::Other
        }
    } else if listed(RUNNERS, word) {
        Shape::Runner
    } else if listed(COMMON_WORDS, word) || listed(NON_CHECKS, word) || word.contains(char::is_uppercase) {
        Shape::Other
    } else {
        Shape::Name
    }
}

/// Whether a word names a folder, or a file that bash would not run. Bash finds a script only if its name has
/// a slash.
fn is_not_executable(program: &str) -> bool {
    let is_script = |kind| {
        program.contains('/') && (listed(SHELL_EXTENSIONS, kind) || listed(OTHER_SCRIPT_EXTENSIONS, kind))
    };
    let is_hidden = program.starts_with('.') && !program.contains('/');
    program.ends_with('/') || is_hidden || extension(program).is_some_and(|kind| !is_script(kind))
}

/// Returns a path's extension. The endings of programs such as `python3.12` and `mkfs.ext4` are no extensions.
fn extension(path: &str) -> Option<&str> {
    let (stem, ending) = path.rsplit('/').next()?.rsplit_once('.')?;
    if ending.starts_with(char::is_alphabetic) && !listed("mkfs fsck", stem) { Some(ending) } else { None }
}

/// Whether a word is a path on the machine of whoever wrote the plan.
pub fn is_personal(word: &str) -> bool {
    pattern!(r"(?:^|=)(?:/(?:Users|home|Volumes|mnt/[a-z]|workspaces?)/|~/|[A-Z]:[\\/])").is_match(word)
}
