//! Reads a goal's text, and a metric's output.

use super::{Archetype, Asked, Direction, Terms};
use crate::model::text::{self, pattern};

/// The goal itself, and what its labelled parts such as `Verify: make bench` ask for.
pub fn read(text: &str) -> (String, Asked) {
    let labels = pattern!(
        r"(?m)(?:^[ \t]*(?i:(goal|verify|metric|direction|target|guard|scope|iterations))|\s(Verify|Metric|Direction|Target|Guard|Scope|Iterations)):[ \t]"
    );
    let found: Vec<_> = labels
        .captures_iter(text)
        .filter_map(|it| Some((it.get(0)?, it.get(1).or(it.get(2))?.as_str().to_lowercase())))
        .collect();
    let mut goal = text[..found.first().map_or(text.len(), |(first, _)| first.start())].to_owned();
    let (mut terms, mut max_cycles) = (Terms::default(), None);
    for (n, (label, name)) in found.iter().enumerate() {
        let part = &text[label.end()..found.get(n + 1).map_or(text.len(), |(next, _)| next.start())];
        let (value, rest) = part.split_once('\n').unwrap_or((part, ""));
        let value = value.trim();
        let bare = value
            .strip_prefix('`')
            .and_then(|it| it.strip_suffix('`'))
            .filter(|it| !it.contains('`'))
            .unwrap_or(value);
        match name.as_str() {
            "verify" => terms.metric = Some(bare.into()),
            "guard" => terms.guard = Some(bare.into()),
            "metric" => {
                terms.label = Some(pattern!(r"(?i)\s*\((?:lower|higher)[^)]*\)").replace(value, "").into());
                terms.direction = terms.direction.or(direction(value));
            }
            "direction" => terms.direction = direction(value),
            "target" => terms.target = last_number(value),
            "scope" => terms.scope = Some(globs(value)),
            "iterations" => max_cycles = value.parse().ok().filter(|cycles| *cycles > 0),
            _ => goal.extend(["\n", value]),
        }
        goal.extend(["\n", rest]);
    }
    (goal.trim().into(), Asked { terms: terms.or(Terms::default()), max_cycles })
}

fn direction(words: &str) -> Option<Direction> {
    pattern!(r"(?i)\b(lower|higher)").captures(words).and_then(|found| found[1].to_lowercase().parse().ok())
}

/// Commas and spaces part them, but not a comma in braces.
fn globs(list: &str) -> Vec<String> {
    pattern!(r"(?:\{{[^}}]*\}}|[^\s,`])+").find_iter(list).map(|glob| glob.as_str().into()).collect()
}

/// For a goal whose check the user gave. Only whole words count, so "address" is not "add".
pub fn archetype(goal: &str) -> Archetype {
    let goal = goal.to_lowercase();
    if pattern!(r"\b(?:secur\w+|harden\w*|vulnerab\w+|xss|csrf|injection)\b").is_match(&goal) {
        Archetype::Harden
    } else if pattern!(r"\b(?:fix\w*|bugs?|broken|fail\w*)\b").is_match(&goal) {
        Archetype::FixBroken
    } else if pattern!(r"\b(?:ship|shippable|release|production)\b").is_match(&goal) {
        Archetype::ShipReady
    } else if pattern!(r"\b(?:implement|add)\b|^(?:help me )?build\b").is_match(&goal) {
        Archetype::BuildFeature
    } else {
        Archetype::FixBroken
    }
}

/// A hyphen after a word or a digit is no minus sign, and commas between groups of three are no end.
pub fn last_number(output: &str) -> Option<f64> {
    let output = text::plain(output);
    let number = pattern!(
        r"(\B-)?(?:[0-9]{{1,3}}(?:,[0-9]{{3}})+\b(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?|\B\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    );
    number
        .find_iter(&output)
        .last()?
        .as_str()
        .replace(',', "")
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
}
