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
    /// The words that start it.
    calls: &'static [&'static [&'static str]],
    adds: &'static [&'static str],
    /// Words that watch, stop early or hide names. A closing `=` marks an option that takes a value.
    drops: &'static [&'static str],
}

const RUNNERS: [Runner; 7] = [
    Runner {
        calls: &[&["jest"], &["react-scripts", "test"], &["craco", "test"]],
        // Left to choose a reporter, Jest hides passing tests inside a coding agent's environment.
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
        // Its default reporter names each test.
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

pub(super) struct Fix {
    pub kept: String,
    /// Some words were dropped, so the script cannot be called as it stands.
    pub is_cut: bool,
    pub options: String,
}

/// The correction for one step, if it calls a known runner.
pub(super) fn fix(step: &str, suite: Suite) -> Option<Fix> {
    let words = words(step);
    let (runner, at) = runner(&words).filter(|_| words.iter().all(|word| is_plain(word)))?;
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
    // Mocha fails without a test file, so it gets an empty one. Only then: `--parallel` forbids it.
    let filler = (suite == Suite::Empty && runner.calls[0] == ["mocha"]).then_some(&"--file=/dev/null");
    let adds = runner.adds.iter().chain(filler).filter(|add| !kept.contains(add));
    let options = adds.flat_map(|add| [" ", add]).collect();
    Some(Fix { is_cut: kept.len() < words.len(), kept: kept.join(" "), options })
}

/// Mocha before version 6 refuses an option that turns another off.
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

/// The runner that the words call, and the position of its name.
fn runner(words: &[&str]) -> Option<(&'static Runner, usize)> {
    // The project's own `scripts/jest.js` need not take Jest's options.
    let program = |at: usize| match words[at] {
        path if path.contains("node_modules/") => {
            base_name(path).trim_end_matches(".js").trim_end_matches(".mjs")
        }
        word => word,
    };
    let start = words.iter().position(|word| !word.contains('='))?;
    let end = if LAUNCHERS.contains(&program(start)) { words.len() } else { start + 1 };
    // In `npm run jest` the word names a script.
    (start..end).take_while(|at| words[*at] != "run").find_map(|at| {
        let is_called = |call: &&[&str]| {
            call[0] == program(at) && call[1..].iter().all(|word| words[at..].contains(word))
        };
        RUNNERS.iter().find(|runner| runner.calls.iter().any(is_called)).map(|runner| (runner, at))
    })
}
