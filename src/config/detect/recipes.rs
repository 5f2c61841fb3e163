//! Finds a `test` or `check` target in a justfile or a Makefile.

use super::files::Files;
use super::shell::watches;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub(super) fn find(files: &Files) -> Option<String> {
    choose(files).map(|(command, _)| command)
}

/// The lines of the recipe that [`find`] gives.
pub(super) fn test_commands(files: &Files) -> Vec<String> {
    choose(files).map(|(_, body)| body).unwrap_or_default()
}

pub(super) fn is_recipe_file(name: &str) -> bool {
    is_justfile(name) || MAKEFILES.contains(&name)
}

fn is_justfile(name: &str) -> bool {
    name.strip_prefix('.').unwrap_or(name).eq_ignore_ascii_case("justfile")
}

fn choose(files: &Files) -> Option<(String, Vec<String>)> {
    let justfile = files.names("").into_iter().find(|name| is_justfile(name)).map(|name| files.text(&name));
    let makefile = files.first(&MAKEFILES).map(|name| files.text(name));
    ["test", "check"].into_iter().find_map(|target| {
        if let Some(body) = justfile.as_ref().and_then(|text| body(text, |line| is_recipe(line, target))) {
            return Some((format!("just {target}"), body));
        }
        Some((format!("make -k {target}"), body(makefile.as_ref()?, |line| is_rule(line, target))?))
    })
}

/// The lines under the heading, if there is one and they come to an end.
fn body(text: &str, is_heading: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let text = text.replace("\\\n", " ");
    let is_body = |line: &&str| line.is_empty() || line.starts_with([' ', '\t']);
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.find(|line| !is_body(line) && is_heading(line))?;
    let body: Vec<String> = lines.take_while(is_body).map(String::from).collect();
    (!body.iter().any(|line| watches(line))).then_some(body)
}

fn is_rule(line: &str, target: &str) -> bool {
    line.split_once(':').is_some_and(|(targets, rest)| {
        let is_assignment = targets.contains('=') || rest.trim_start_matches(':').starts_with('=');
        !is_assignment && targets.split_whitespace().any(|name| name == target)
    })
}

/// Whether the line declares the recipe, and it can be run without arguments.
fn is_recipe(line: &str, target: &str) -> bool {
    let Some((heading, rest)) = line.trim_start_matches('@').split_once(':') else { return false };
    let words = shell_words::split(heading).unwrap_or_default();
    if rest.starts_with('=') {
        return words == ["alias", target];
    }
    let is_optional = |parameter: &String| parameter.starts_with('*') || parameter.contains('=');
    // Required parameters come first, so the first one decides.
    words.first().is_some_and(|name| name == target) && words.get(1).is_none_or(is_optional)
}
