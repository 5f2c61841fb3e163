//! The JavaScript test runners, and the options that each one needs and must not have.

use serde_json::Value;

use super::files::base_name;
use super::shell::{is_plain, words};

/// Whether a package has any test file yet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Suite {
    Empty,
    Written,
}

struct Runner {
    /// Each sequence of words that starts the runner.
    calls: &'static [&'static [&'static str]],
    /// The options that make the runner run once, run to the end and name each test.
    adds: &'static [&'static str],
    /// Words that watch, stop early or hide names. A closing `=` marks an option that takes a value.
    drops: &'static [&'static str],
}

const RUNNERS: [Runner; 7] = [
    Runner {
        calls: &[&["jest"], &["react-scripts", "test"], &["craco", "test"]],
        // The reporter is named, because Jest otherwise hides passing tests inside a coding agent's
        // environment.
        adds: &["--verbose", "--reporters=default", "--bail=0", "--passWithNoTests"],
        drops: &["--watch", "--watchAll", "--bail=", "-b", "--onlyChanged", "-o"],
    },
    Runner {
        calls: &[&["vitest"]],
        adds: &["--run", "--reporter=verbose", "--bail=0", "--passWithNoTests"],
        drops: &["watch", "dev", "--watch", "-w", "--ui", "--bail=", "--reporter="],
    },
    Runner {
        calls: &[&["mocha"], &["_mocha"]],
        adds: &["--reporter=spec", "--no-bail", "--no-watch"],
        drops: &["--watch", "-w", "--bail", "-b", "--reporter=", "-R="],
    },
    Runner {
        calls: &[&["node", "--test"], &["tsx", "--test"]],
        // Node's default reporter already names each test.
        adds: &[],
        drops: &["--watch", "--test-reporter=", "--test-reporter-destination="],
    },
    Runner {
        calls: &[&["bun", "test"]],
        adds: &["--pass-with-no-tests"],
        drops: &["--watch", "--bail", "--dots"],
    },
    Runner { calls: &[&["ng", "test"]], adds: &["--watch=false"], drops: &["--watch"] },
    Runner { calls: &[&["karma", "start"]], adds: &["--single-run"], drops: &["--no-single-run"] },
];

/// Programs that run the rest of their arguments.
const LAUNCHERS: [&str; 12] =
    ["cross-env", "env", "dotenv", "npx", "bunx", "nyc", "c8", "node", "npm", "pnpm", "yarn", "bun"];

/// A corrected call of a runner.
pub(super) struct Fix {
    /// The words of the call that stay.
    pub kept: String,
    /// Some words were dropped, so the script cannot be called as it stands.
    pub is_cut: bool,
    /// The options to add, each preceded by a space.
    pub options: String,
}

/// Returns the correction for one step, if the step calls a known runner.
pub(super) fn fix(step: &str, suite: Suite) -> Option<Fix> {
    let words = words(step);
    if !words.iter().all(|word| is_plain(word)) {
        return None;
    }
    let (runner, at) = runner(&words)?;
    let mut kept = words[..=at].to_vec();
    let mut rest = words[at + 1..].iter().copied().peekable();
    while let Some(word) = rest.next() {
        let name = word.split('=').next().unwrap_or(word);
        match runner.drops.iter().find(|drop| drop.trim_end_matches('=') == name) {
            Some(_) if runner.adds.contains(&word) => kept.push(word),
            // `--bail` may stand alone, so only a number counts as its value.
            Some(drop) if drop.ends_with('=') && name == word => {
                rest.next_if(|value| name != "--bail" || value.parse::<u32>().is_ok());
            }
            // A bare word is a subcommand only in first place; later it is some option's value.
            Some(_) if name.starts_with('-') || kept.len() == at + 1 => {}
            _ => kept.push(word),
        }
    }
    let mut adds = runner.adds.to_vec();
    // Mocha fails without a test file, so it gets an empty file. A suite with tests does not get that
    // option, because `--parallel` forbids it.
    if suite == Suite::Empty && runner.calls[0] == ["mocha"] {
        adds.push("--file=/dev/null");
    }
    let options = adds.into_iter().filter(|add| !kept.contains(add)).flat_map(|add| [" ", add]).collect();
    Some(Fix { is_cut: kept.len() < words.len(), kept: kept.join(" "), options })
}

/// Removes the `--no-` options for Mocha before version 6, which refuses them.
pub(super) fn fit_version(command: String, package: &Value) -> String {
    let range = ["devDependencies", "dependencies"].iter().find_map(|set| package[set]["mocha"].as_str());
    let major =
        range.and_then(|range| range.trim_start_matches(['^', '~', '=']).split('.').next()?.parse().ok());
    if major.is_some_and(|major: u32| major < 6) {
        command.replace(" --no-bail --no-watch", "")
    } else {
        command
    }
}

/// Returns the runner that the words call, and the position of its name.
fn runner(words: &[&str]) -> Option<(&'static Runner, usize)> {
    // Only a path into node_modules counts as the runner, since the project's own `scripts/jest.js` need not
    // take Jest's options.
    let program = |at: usize| match words[at] {
        path if path.contains("node_modules/") => {
            base_name(path).trim_end_matches(".js").trim_end_matches(".mjs")
        }
        word => word,
    };
    let start = words.iter().position(|word| !word.contains('='))?;
    let end = if LAUNCHERS.contains(&program(start)) { words.len() } else { start + 1 };
    // In `npm run jest` the last word names a script, so the search stops at `run`.
    (start..end).take_while(|at| words[*at] != "run").find_map(|at| {
        let is_called = |call: &&[&str]| {
            call[0] == program(at) && call[1..].iter().all(|word| words[at..].contains(word))
        };
        RUNNERS.iter().find(|runner| runner.calls.iter().any(is_called)).map(|runner| (runner, at))
    })
}
