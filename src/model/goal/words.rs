//! Reads a goal's text, and a metric's output.

use super::{Archetype, Direction, GoalRequest, GoalTerms};
use crate::model::text::{self, pattern};

/// Splits a goal's text into the goal itself, and what its labelled parts such as `Verify: make bench` ask
/// for.
pub fn read(text: &str) -> (String, GoalRequest) {
    let labels = pattern!(
        r"(?m)(?:^[ \t]*(?i:(goal|verify|metric|direction|target|guard|scope|iterations))|\s(Verify|Metric|Direction|Target|Guard|Scope|Iterations)):[ \t]"
    );
    let found: Vec<_> = labels
        .captures_iter(text)
        .filter_map(|found| Some((found.get(0)?, found.get(1).or(found.get(2))?.as_str().to_lowercase())))
        .collect();
    let mut goal = text[..found.first().map_or(text.len(), |(first, _)| first.start())].to_owned();
    let mut terms = GoalTerms::default();
    let mut max_cycles = None;
    for (n, (label, name)) in found.iter().enumerate() {
        let part = &text[label.end()..found.get(n + 1).map_or(text.len(), |(next, _)| next.start())];
        let (value, rest) = part.split_once('\n').unwrap_or((part, ""));
        let value = value.trim();
        let bare = value
            .strip_prefix('`')
            .and_then(|found| found.strip_suffix('`'))
            .filter(|found| !found.contains('`'))
            .unwrap_or(value);
        let cycles = value.parse().ok().filter(|cycles| *cycles > 0);
        match name.as_str() {
            "verify" => terms.metric = Some(bare.into()),
            "guard" => terms.guard = Some(bare.into()),
            "metric" => {
                let said = pattern!(r"(?i)\b(?:lower|higher)\b|\w+ is better").find(value);
                terms.label = Some(pattern!(r"(?i)\s*\((?:lower|higher)[^)]*\)").replace(value, "").into());
                terms.direction = terms.direction.or(said.and_then(|found| direction(found.as_str())));
            }
            "direction" if direction(value).is_some() => terms.direction = direction(value),
            "target" if first_number(value).is_some() => terms.target = first_number(value),
            "scope" => terms.scope = Some(globs(value)),
            "iterations" if cycles.is_some() => max_cycles = cycles,
            "goal" => goal.extend(["\n", value]),
            // A part whose value does not fit its label, such as "Target: the login page", stays in the
            // goal's text.
            _ => goal.extend(["\n", label.as_str().trim_start(), value]),
        }
        goal.extend(["\n", rest]);
    }
    (goal.trim().into(), GoalRequest { terms: terms.or(GoalTerms::default()), max_cycles })
}

fn direction(words: &str) -> Option<Direction> {
    let directions = pattern!(
        r"(?i)\b(?:(low(?:er)?|min(?:imi[sz]e)?|down|less|fewer|smaller|decrease|reduce)|high(?:er)?|max(?:imi[sz]e)?|up|more|larger|bigger|increase)(?:\b|_)"
    );
    Some(if directions.captures(words)?.get(1).is_some() { Direction::Lower } else { Direction::Higher })
}

/// Returns the first number in `words`. Digits inside a word, as in "p95", are no number.
fn first_number(words: &str) -> Option<f64> {
    last_number(&pattern!(r"(?:^|[^\w.-])(-?\.?[0-9][0-9,.]*(?:[eE][-+]?[0-9]+)?)").captures(words)?[1])
}

/// Splits a list of globs at commas and spaces. A comma inside braces belongs to its glob.
fn globs(list: &str) -> Vec<String> {
    pattern!(r"(?:\{{[^}}]*\}}|[^\s,`])+").find_iter(list).map(|glob| glob.as_str().into()).collect()
}

/// Guesses the kind of a goal from its words, for a goal whose check the user gave. Only whole words count,
/// so "address" is not "add".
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

/// Whether a command's exit 1 is only grep's way to say that its count is 0.
pub fn counted_none(command: &str, output: &str) -> bool {
    output.trim() == "0" && pattern!(r"\b[ef]?grep\b.*\s(?:-[a-zA-Z]*c[a-zA-Z]*|--count)\b").is_match(command)
}

/// Returns the last number in `output`. A hyphen after a word or a digit is not a minus sign, and commas
/// between groups of three digits belong to the number.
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
