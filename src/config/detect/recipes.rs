//! Finds a `test` or `check` target in a justfile or a Makefile.

use super::files::Files;
use super::shell::watches;

pub(super) fn find(files: &Files) -> Option<String> {
    let is_justfile = |name: &String| name.strip_prefix('.').unwrap_or(name).eq_ignore_ascii_case("justfile");
    let justfile = files.names("").into_iter().find(is_justfile).map(|name| files.text(&name));
    let makefile = files.first(&["GNUmakefile", "makefile", "Makefile"]).map(|name| files.text(name));
    ["test", "check"].into_iter().find_map(|target| {
        if justfile.as_ref().is_some_and(|text| offers(text, |line| is_recipe(line, target))) {
            return Some(format!("just {target}"));
        }
        offers(makefile.as_ref()?, |line| is_rule(line, target)).then(|| format!("make -k {target}"))
    })
}

/// Whether some line is the heading, with a body that comes to an end.
fn offers(text: &str, is_heading: impl Fn(&str) -> bool) -> bool {
    let text = text.replace("\\\n", " ");
    let is_body = |line: &&str| line.is_empty() || line.starts_with([' ', '\t']);
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| !is_body(&line) && is_heading(line)) && !lines.take_while(is_body).any(watches)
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
