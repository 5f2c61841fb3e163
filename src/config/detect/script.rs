//! Makes a package.json test script run once, run to the end and name each test.
//!
//! A script is called by name wherever added options are enough, so that later edits to the script take
//! effect.

use serde_json::Value;

use super::runners::{Fix, Suite, fix};
use super::shell::{is_plain, watches, words};

/// Scripts may call each other in a loop, so their nesting is bounded.
const MAX_NESTING: usize = 3;
const MAX_STEPS: usize = 10;

pub(super) enum Call {
    /// Run the script with these options, each preceded by a space.
    Script(String),
    /// Run this corrected copy of the script instead.
    Line(String),
}

/// Returns how to run the named script. `None` means that it is missing, tests nothing itself, or cannot stop
/// watching.
pub(super) fn call(scripts: &Value, name: &str, suite: Suite) -> Option<Call> {
    let script = scripts[name].as_str()?.trim();
    if is_placeholder(script) || only_runs_members(script) {
        return None;
    }
    let steps = expand(scripts, script, 0);
    let fixes: Vec<Option<Fix>> = steps.iter().map(|step| fix(step, suite)).collect();
    let is_endless = |step: &str| {
        watches(step) || callee(step).and_then(|name| scripts[name].as_str()).is_some_and(watches)
    };
    if steps.iter().zip(&fixes).any(|(step, fix)| fix.is_none() && is_endless(step)) {
        return None;
    }
    // Added options reach only the last step, and do not pass through a second `npm run`.
    let is_direct = steps.last().is_some_and(|step| script.ends_with(step));
    match (fixes.iter().flatten().count(), fixes.last()) {
        (0, _) => Some(Call::Script(String::new())),
        (1, Some(Some(fix))) if is_direct && !fix.is_cut => Some(Call::Script(fix.options.clone())),
        _ => {
            let hook = |when: &str| scripts[format!("{when}{name}")].as_str().map(|hook| format!("({hook})"));
            Some(Call::Line(rewrite(&steps, fixes, hook("pre"), hook("post"))))
        }
    }
}

fn is_placeholder(script: &str) -> bool {
    let does_nothing =
        |step: &str| matches!(step.split_whitespace().next(), None | Some("echo" | "exit" | "true"));
    script.split(['&', ';', '|']).all(does_nothing)
}

/// Whether the script only runs the script of each workspace member. The members are better run one by one.
fn only_runs_members(script: &str) -> bool {
    let words: Vec<&str> = script.split_whitespace().collect();
    let is_recursive =
        |word: &&str| ["-r", "--recursive", "-ws", "--workspaces", "workspaces"].contains(word);
    matches!(words.first(), Some(&("npm" | "pnpm" | "yarn")))
        && words.iter().any(is_recursive)
        && words.contains(&"test")
        && !script.contains(['&', ';', '|'])
}

/// Returns the steps of an `a && b` chain, with calls of other scripts replaced by their steps.
fn expand(scripts: &Value, script: &str, depth: usize) -> Vec<String> {
    let words = words(script);
    let is_chain = words.iter().all(|word| *word == "&&" || is_plain(word));
    if !is_chain || script.matches("&&").count() >= MAX_STEPS {
        return vec![script.to_owned()];
    }
    let steps = words.split(|word| *word == "&&").map(|step| step.join(" "));
    steps.flat_map(|step| inline(scripts, &step, depth).unwrap_or_else(|| vec![step])).collect()
}

/// Returns the steps of the script that `step` calls, if they run a known runner and can replace the call.
fn inline(scripts: &Value, step: &str, depth: usize) -> Option<Vec<String>> {
    let name = callee(step)?;
    let has_hooks = ["pre", "post"].iter().any(|when| scripts[format!("{when}{name}")].is_string());
    if depth >= MAX_NESTING || has_hooks {
        return None;
    }
    let steps = expand(scripts, scripts[name].as_str()?, depth + 1);
    // A script runs in a shell of its own. A step with `cd` or `;` depends on that, and cannot be moved.
    let is_movable = |step: &String| words(step).into_iter().all(|word| is_plain(word) && word != "cd");
    let is_runner = |step: &String| fix(step, Suite::Written).is_some();
    if steps.iter().all(is_movable) && steps.iter().any(is_runner) { Some(steps) } else { None }
}

/// Returns the name of the script that a step calls, if the step does nothing else.
fn callee(step: &str) -> Option<&str> {
    match words(step)[..] {
        ["npm" | "pnpm" | "yarn" | "bun", "run", name] | ["npm" | "pnpm" | "yarn", name] => Some(name),
        _ => None,
    }
}

/// Returns the chain with its runners corrected. A failed build step still ends the chain. After a failed
/// runner the chain goes on, and fails at its end.
fn rewrite(steps: &[String], fixes: Vec<Option<Fix>>, pre: Option<String>, post: Option<String>) -> String {
    let defers_failure = fixes.iter().rev().skip(1).any(Option::is_some);
    let corrected = steps.iter().zip(fixes).map(|(step, fix)| match fix {
        Some(Fix { kept, options, .. }) if defers_failure => format!("{{ {kept}{options} || failed=1; }}"),
        Some(Fix { kept, options, .. }) => kept + &options,
        None => step.clone(),
    });
    let chain = pre.into_iter().chain(corrected).chain(post).collect::<Vec<_>>().join(" && ");
    if defers_failure { format!("failed=0; {chain} && exit $failed") } else { chain }
}
