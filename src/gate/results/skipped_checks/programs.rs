//! Classifies a simple command by its words: whether it runs tests, and whether it stops at the first
//! failure.

use crate::gate::change::file_name;
use crate::gate::results::RunnerFamily;
use crate::gate::screen::listed;
use crate::model::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The command checks nothing, so nothing is lost if it is skipped.
    NoCheck,
    /// The command may check something, but runs no tests.
    Tool,
    /// The command is a known test runner.
    Runner(RunnerFamily),
    /// The command's name says that it runs tests, in an unknown format.
    Tests,
    Unknown,
}

const NON_CHECKS: &str = ": true false echo printf cd pushd popd export unset set shopt local declare readonly shift \
    trap exit return break continue wait sleep kill rm rmdir mkdir touch cp mv ln chmod cat tee ls date pwd read \
    command which type hash";
const TOOLS: &str = "[ test grep diff cmp find sed awk git cc gcc g++ clang clang++ c++ ld ar cmake tsc eslint \
    prettier biome ruff mypy pyright flake8 pylint black isort shellcheck gofmt pip pip3 curl";
const TOOL_VERBS: &str = "install ci add sync build compile lint fmt clippy vet generate";
const INTERPRETERS: &str = "python node ruby perl php lua bash sh zsh dash deno tsx ts-node";

/// Classifies a command. `words` must not be empty.
pub(super) fn kind(words: &[String]) -> Kind {
    let program = file_name(&words[0]);
    let operands: Vec<&str> =
        words[1..].iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
    let is_on_path = !words[0].contains('/') || words[0].contains("bin/");
    if is_on_path && listed(NON_CHECKS, program) {
        return Kind::NoCheck;
    }
    let has_tool_verb = operands.first().is_some_and(|verb| listed(TOOL_VERBS, verb));
    if is_on_path && (listed(TOOLS, program) || has_tool_verb || operands.starts_with(&["pip", "install"])) {
        return Kind::Tool;
    }
    if let Some(family) = family(words) {
        return Kind::Runner(family);
    }
    let is_interpreter =
        listed(INTERPRETERS, program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
    let script = if is_interpreter { operands.first().copied().unwrap_or_default() } else { program };
    let names_tests = pattern!(r"(?i)^\S*(?:test|spec|check)\S*$|^(?:tox|nox|prove|bats|ava|tap|tape)$");
    let has_test_verb = operands.iter().take(2).any(|verb| *verb == "test" || verb.starts_with("test:"));
    if names_tests.is_match(script) || has_test_verb { Kind::Tests } else { Kind::Unknown }
}

fn family(words: &[String]) -> Option<RunnerFamily> {
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    words.iter().find_map(|word| match file_name(word) {
        "pytest" | "py.test" => Some(RunnerFamily::Pytest),
        "unittest" => Some(RunnerFamily::Unittest),
        "manage.py" if has("test") => Some(RunnerFamily::Unittest),
        "jest" => Some(RunnerFamily::Jest),
        "vitest" => Some(RunnerFamily::Vitest),
        "mocha" | "_mocha" => Some(RunnerFamily::Mocha),
        "node" | "tsx" if has("--test") => Some(RunnerFamily::Tap),
        "cargo" if has("test") || has("nextest") => Some(RunnerFamily::Cargo),
        "go" if has("test") => Some(RunnerFamily::Go),
        "mvn" | "mvnw" => Some(RunnerFamily::Maven),
        "gradle" | "gradlew" => Some(RunnerFamily::Gradle),
        _ => None,
    })
}

/// Whether a command's options or configuration make it stop at the first failure. `read` gives the text of a
/// configuration file.
pub(super) fn fails_fast(words: &[String], kind: Kind, read: impl Fn(&str) -> Option<String>) -> bool {
    let line = words.join(" ");
    let is_configured = |files: &str, setting: &regex::Regex| {
        files.split(' ').filter_map(&read).any(|text| setting.is_match(&text))
    };
    let goes_on = pattern!(
        r" --(?:no-bail|no-fail-fast|continue(?:-on-error)?|(?:bail|maxfail|max-failures|nx-bail)[= ](?:0|false))(?: |$|=)"
    );
    if goes_on.is_match(&line) {
        return false;
    }
    let stops = pattern!(
        r" --?(?:bail|fail-?fast|exitfirst|maxfail|max-failures|nx-bail|stop-on-(?:failure|error|defect))(?: |$|=)"
    );
    // These run the scripts of several packages, or several scripts, and start no more after a failure.
    let runs_several_scripts = pattern!(
        r"^(?:turbo|lerna|run-s|run-p|npm-run-all) |^pnpm (?:.* )?(?:-r|--recursive) |^yarn workspaces "
    );
    if stops.is_match(&line) || runs_several_scripts.is_match(&line) {
        return true;
    }
    match kind {
        Kind::Runner(RunnerFamily::Pytest) => pattern!(r" -[vqsl]*x[vqsl]*(?: |$)").is_match(&line),
        Kind::Runner(RunnerFamily::Unittest) => pattern!(r" -[vqbc]*f[vqbc]*(?: |$)").is_match(&line),
        Kind::Runner(RunnerFamily::Jest) => words.iter().any(|word| word == "-b"),
        Kind::Runner(RunnerFamily::Mocha) => {
            let files = ".mocharc.js .mocharc.cjs .mocharc.json .mocharc.jsonc .mocharc.yml .mocharc.yaml package.json";
            words.iter().any(|word| word == "-b")
                || is_configured(files, pattern!(r#"\bbail["']?\s*:\s*true"#))
        }
        // Without `--continue`, the projects after a failed one are not tested.
        Kind::Runner(RunnerFamily::Gradle) => {
            is_configured("settings.gradle settings.gradle.kts", pattern!(r"(?m)^\s*include\b"))
        }
        _ if file_name(&words[0]) == "tox" => read("tox.ini").is_some_and(|text| has_several_commands(&text)),
        _ => false,
    }
}

/// Whether a `tox.ini` has several commands in one environment. tox skips the commands after a failed one.
fn has_several_commands(tox_ini: &str) -> bool {
    let several = pattern!(r"(?m)^commands[ \t]*=(?:[ \t]*\n)?[ \t]*\S.*[^\\\n]\n[ \t]+[^\s#]");
    several.is_match(tox_ini) && !pattern!(r"(?im)^ignore_errors\s*=\s*true").is_match(tox_ini)
}
