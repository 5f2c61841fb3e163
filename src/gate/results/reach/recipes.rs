//! Reads one target of a Makefile or a justfile: what it needs first, and its own lines.

use std::collections::BTreeMap;

use crate::model::text::pattern;

/// Variables may be defined by each other, even in a circle.
const EXPANSIONS: usize = 4;
const LONGEST_LINE: usize = 8000;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Target {
    pub prerequisites: Vec<String>,
    pub lines: Vec<Line>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Line {
    pub shell: String,
    /// It begins with `-`.
    pub may_fail: bool,
}

/// With no `name`, the first target. `None` if the file has no such target.
pub(super) fn target(file: &str, name: Option<&str>) -> Option<Target> {
    let file = file.replace("\r\n", "\n").replace("\\\n", " ");
    let variables = variables(&file);
    let mut name = name.map(String::from);
    let mut found: Option<Target> = None;
    let mut is_within = false;
    for line in file.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        let mut command = line;
        if !line.starts_with([' ', '\t']) {
            if pattern!(r"^(?:ifn?eq|ifn?def|else|endif)\b").is_match(line) {
                continue;
            }
            let (heading, inline) = line.split_once(';').unwrap_or((line, ""));
            let heading = expand(heading.split('#').next().unwrap_or_default(), &variables);
            let (targets, needs) = heading.split_once(':').unwrap_or_default();
            let targets: Vec<&str> =
                targets.split_whitespace().map(|own| own.trim_start_matches('@')).collect();
            let is_rule = !needs.contains('=') && !targets.iter().any(|own| own.ends_with('='));
            if is_rule && name.is_none() {
                name = targets.iter().find(|own| !own.starts_with('.')).map(|own| (*own).to_owned());
            }
            is_within = is_rule && name.as_deref().is_some_and(|name| targets.contains(&name));
            if is_within {
                let needs = needs.trim_start_matches(':').split_whitespace().map(String::from);
                found.get_or_insert_default().prerequisites.extend(needs);
            }
            command = inline;
        }
        if is_within && !command.trim().is_empty() {
            let expanded = expand(command.trim(), &variables);
            let shell = expanded.trim_start_matches(['@', '-', '+', ' ']);
            let may_fail = expanded[..expanded.len() - shell.len()].contains('-');
            found.get_or_insert_default().lines.push(Line { shell: shell.replace("$$", "$"), may_fail });
        }
    }
    found
}

fn variables(file: &str) -> BTreeMap<&str, String> {
    let mut variables = BTreeMap::from([("MAKE", "make".to_owned()), ("CC", "cc".to_owned())]);
    for found in pattern!(r"(?m)^(?:export +)?(\w+)[ \t]*([:?+]*)=[ \t]*([^#\n]*)").captures_iter(file) {
        let (_, [name, operator, value]) = found.extract();
        let held = variables.entry(name).or_default();
        if operator != "+" {
            held.clear();
        }
        held.extend([" ", value]);
        *held = held.trim().to_owned();
    }
    variables
}

/// A variable that the file does not define is left to read as one of the shell.
fn expand(line: &str, variables: &BTreeMap<&str, String>) -> String {
    let mut line = line.to_owned();
    for _ in 0..EXPANSIONS {
        let mut room = LONGEST_LINE;
        let value = |found: &regex::Captures| {
            let Some(name) = found.get(1) else { return found[0].to_owned() };
            match variables.get(name.as_str()).filter(|value| value.len() <= room) {
                Some(value) => {
                    room -= value.len();
                    value.clone()
                }
                None => format!("${}", name.as_str()),
            }
        };
        line = pattern!(r"\$\$|\$[({{](\w+)[)}}]").replace_all(&line, value).into_owned();
    }
    line
}
