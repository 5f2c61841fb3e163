//! Splits shell text into its simple commands, and finds the program behind a launcher. Nothing here is run.

use super::super::files::base_name;
use super::super::shell::is_plain;
use super::tools::is_listed;
use crate::model::text::pattern;

/// Words that may stand before a command, and are no part of it.
const KEYWORDS: &str = "if then else elif do ! { time exec command env cross-env export";

/// Programs that start another program, each with the subcommand that does so.
const LAUNCHERS: [&str; 20] = [
    "uv run",
    "uv tool run",
    "uvx",
    "pipx run",
    "poetry run",
    "pdm run",
    "pipenv run",
    "hatch run",
    "rye run",
    "pixi run",
    "npx",
    "npm exec",
    "pnpm exec",
    "pnpm dlx",
    "pnpx",
    "yarn exec",
    "yarn dlx",
    "bunx",
    "go tool",
    "xargs",
];
const LAUNCHER_OPTIONS_WITH_VALUES: &str = "--with --with-requirements --group --only-group --no-group --extra \
    --python -p --from --package --spec --env-file -e -n -P -I";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Piece<'a> {
    /// A simple command without its redirections. Its words are still shell text.
    Command {
        words: Vec<&'a str>,
        may_fail: bool,
    },
    SubshellStart,
    SubshellEnd,
}

/// Returns the pieces of `text`, whose continued lines have been joined. Reading ends at a here-document.
pub(super) fn pieces(text: &str) -> Vec<Piece<'_>> {
    const WORD: &str = r#"(?:\$\{\{.*?\}\}|\{\{.*?\}\}|\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`|'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>])+"#;
    let token = pattern!(r"#[^\n]*|<<|[\d&]?(?:>>?|<)&?[ \t]*[^\s;&|()]*|&&|\|\||[;&|()\n]|{WORD}");
    let tokens: Vec<&str> = token.find_iter(text).map(|found| found.as_str()).collect();
    let mut pieces = Vec::new();
    let mut words = Vec::new();
    for (at, &token) in tokens.iter().chain(&["\n"]).enumerate() {
        if !["&&", "||", ";", "&", "|", "(", ")", "\n", "<<"].contains(&token) {
            if !pattern!(r"^(?:#|[\d&]?[<>])").is_match(token) {
                // Quotes that change nothing are dropped, so that a quoted option is still seen as one.
                let has_idle_quotes = pattern!(r#"^(?:'[\w=.,/:@+-]+'|"[\w=.,/:@+-]+")$"#).is_match(token);
                words.push(if has_idle_quotes { unquoted(token) } else { token });
            }
            continue;
        }
        if !words.is_empty() {
            let may_fail =
                token == "||" && matches!(tokens[at + 1..], ["true" | ":", ..] | ["exit", "0", ..]);
            pieces.push(Piece::Command { words: std::mem::take(&mut words), may_fail });
        }
        match token {
            "(" => pieces.push(Piece::SubshellStart),
            ")" => pieces.push(Piece::SubshellEnd),
            "<<" => break,
            _ => {}
        }
    }
    pieces
}

/// A simple command, taken apart.
pub(super) struct Launched<'a> {
    /// The words `NAME=value` that stand before the program.
    pub assignments: Vec<&'a str>,
    /// The program and its arguments, without keywords and launchers.
    pub words: &'a [&'a str],
    /// Further arguments come from a pipe.
    pub has_piped_arguments: bool,
}

pub(super) fn launched<'a>(mut words: &'a [&'a str]) -> Launched<'a> {
    let mut assignments = Vec::new();
    let mut has_piped_arguments = false;
    while let [first, rest @ ..] = words {
        if pattern!(r"^\w+=").is_match(first) {
            assignments.push(*first);
            words = rest;
        } else if is_listed(KEYWORDS, first) {
            words = rest;
        } else if let ["-m", module @ ..] = rest
            && pattern!(r"(?i)python|^py$").is_match(first)
        {
            words = module;
        } else if let Some(length) = launcher_length(words) {
            has_piped_arguments |= *first == "xargs";
            words = without_options(&words[length..]);
        } else {
            break;
        }
    }
    Launched { assignments, words, has_piped_arguments }
}

fn launcher_length(words: &[&str]) -> Option<usize> {
    let starts =
        |launcher: &&str| launcher.split(' ').enumerate().all(|(at, part)| words.get(at) == Some(&part));
    LAUNCHERS.into_iter().find(starts).map(|launcher| launcher.split(' ').count())
}

fn without_options<'a>(mut words: &'a [&'a str]) -> &'a [&'a str] {
    loop {
        words = match words {
            [option, _, rest @ ..] if is_listed(LAUNCHER_OPTIONS_WITH_VALUES, option) => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return words,
        };
    }
}

/// Returns a program's name without its folder and its version, as in `npx @biomejs/biome@2`.
pub(super) fn program_name(word: &str) -> &str {
    let name = base_name(unquoted(word));
    name.split(['@', '=']).next().unwrap_or(name)
}

/// Returns a word without the quotes around it.
pub(super) fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\''])
}

/// Whether a word means the same wherever it is run: it has no variable, substitution or template.
pub(super) fn is_literal(word: &str) -> bool {
    is_plain(word) && !word.contains(['$', '`', '\n']) && !word.contains("{{")
}

/// Returns the folder that `cd word` leads to from `dir`, if that is known and lies inside the project.
pub(super) fn folder_after(dir: &str, word: &str) -> Option<String> {
    let path = unquoted(word);
    if !is_literal(word) || path.starts_with(['/', '~', '-']) {
        return None;
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
