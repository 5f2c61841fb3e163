//! Recognises plain calls of known tools, and has them report everything in a format that is made for programs.

use crate::model::text::pattern;

/// A tool, the options to put right after its name, and the starts of those options of its own that rule them out.
type Options = (&'static str, &'static str, &'static [&'static str]);

/// Tools that are not listed have no machine format, or lose their exit code in it, as `go vet` does.
const OPTIONS: [Options; 12] = [
    ("ruff check", "--output-format=json-lines", &["--output-", "--statistics", "--diff"]),
    ("mypy", "--output=json", &["--output", "-O"]),
    ("pyright", "--outputjson", &["--outputjson", "--verbose", "--stats"]),
    ("basedpyright", "--outputjson", &["--outputjson", "--verbose", "--stats"]),
    ("eslint", "--format=json", &["--format", "-f", "--output-file", "-o"]),
    ("oxlint", "--format=github", &["--format", "-f"]),
    // Biome calls its JSON experimental.
    ("biome", "--reporter=github", &["--reporter"]),
    ("biome", "--max-diagnostics=none", &["--max-diagnostics"]),
    ("cargo clippy", "--message-format=json", &["--message-format"]),
    ("cargo clippy", "--keep-going", &["--keep-going"]),
    ("golangci-lint run", "--max-same-issues=0 --max-issues-per-linter=0", &["--max-"]),
    // Otherwise golangci-lint fails while another run on the machine is using it.
    ("golangci-lint run", "--allow-parallel-runners", &["--allow-"]),
];

/// A lint command, and how it is best run.
#[derive(Debug, PartialEq, Eq)]
pub struct LintCommand<'a> {
    pub given: &'a str,
    /// A plain call with its machine format, or a chain of plain calls in which each runs even if an earlier one
    /// fails. It is `None` for any other command, such as a script, which runs as it is given.
    pub for_reading: Option<String>,
}

impl<'a> LintCommand<'a> {
    pub fn new(given: &'a str) -> Self {
        Self { given, for_reading: for_reading(given, &OPTIONS) }
    }

    /// Takes back the options that were added, and says whether there were any.
    pub fn drop_options(&mut self) -> bool {
        let with_options = std::mem::replace(&mut self.for_reading, for_reading(self.given, &[]));
        with_options != self.for_reading
    }

    /// Whether the command calls a Go formatter in the way that lists files and exits 0 all the same.
    pub(super) fn only_lists_files(&self) -> bool {
        pattern!(r"\b(?:gofmt|gofumpt|goimports)\b[^|;&]* -[ld]\b").is_match(self.given)
    }
}

fn for_reading(command: &str, options: &[Options]) -> Option<String> {
    let command = command.trim();
    // The usual way to make gofmt fail hides the names of the files.
    let hides_list = pattern!(r#"^(?:test|\[) -z "?\$\((gofmt [^()]*)\)"?(?: \])?$"#).captures(command);
    let command = hides_list.and_then(|found| found.get(1)).map_or(command, |inner| inner.as_str());
    let steps: Vec<&str> = command.split("&&").map(str::trim).collect();
    // If one tool of several refused an option, the diagnostics of the others would cover that up.
    let calls = steps.iter().filter(|step| !step.starts_with("cd ")).count();
    let options = if calls > 1 { &[] } else { options };
    let mut script = Vec::new();
    for step in &steps {
        if !is_simple(step) {
            return None;
        }
        if step.starts_with("cd ") {
            script.push(format!("{step} || exit"));
        } else {
            script.push(format!("{} || failed=$?", with_options(step, options)?));
        }
    }
    Some(format!("failed=0; {}; exit $failed", script.join("; ")))
}

/// Whether the text is one command without a pipe, a redirection or a comment.
fn is_simple(step: &str) -> bool {
    let unquoted = pattern!(r#"'[^']*'|"[^"\\]*""#).replace_all(step, "");
    !unquoted.contains([';', '|', '&', '<', '>', '(', ')', '`', '#', '\n', '\\', '\'', '"'])
}

/// Returns the call with its tool's options, or `None` if it is no call of a known tool.
fn with_options(call: &str, options: &[Options]) -> Option<String> {
    const ASSIGNMENT: &str = r#"\w+=(?:"[^"]*"|'[^']*'|[^\s"'])*"#;
    const LAUNCHER: &str = r"(?:\S*/)?python[\d.]* -m|(?:uv|poetry|pdm|pipenv|hatch|yarn) run|(?:pnpm|yarn) exec|uvx|npx|bunx|pnpm|yarn|env|--[a-z-]+";
    const TOOL: &str = r"ruff (?:check|format)|mypy|(?:based)?pyright|black|isort|flake8|pylint|eslint|oxlint|biome (?:check|lint|ci|format)|(?:vue-)?tsc|tsgo|prettier|cargo (?:\+\S+ )?(?:clippy|fmt)|rustfmt|go vet|golangci-lint run|staticcheck|gofmt|gofumpt|goimports";
    let tool =
        pattern!(r"^(?:(?:{ASSIGNMENT}|{LAUNCHER}) +)*(?:\S*/)?({TOOL})(?: |$)").captures(call)?.get(1)?;
    let name: Vec<&str> = tool.as_str().split(' ').filter(|word| !word.starts_with('+')).collect();
    let (start, arguments) = call.split_at(tool.end());
    let mut call = start.to_owned();
    for &(for_tool, added, conflicts) in options {
        let is_chosen =
            arguments.split(' ').any(|word| conflicts.iter().any(|option| word.starts_with(option)));
        if name.join(" ").starts_with(for_tool) && !is_chosen {
            call.extend([" ", added]);
        }
    }
    Some(call + arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_call_gets_its_machine_format() {
        for (given, expected) in [
            ("ruff check --select F .", "ruff check --output-format=json-lines --select F ."),
            ("ruff check --output-format concise", "ruff check --output-format concise"),
            ("ruff format --check .", "ruff format --check ."),
            ("uv run --frozen mypy src", "uv run --frozen mypy --output=json src"),
            (".venv/bin/python3 -m pyright", ".venv/bin/python3 -m pyright --outputjson"),
            (
                r#"PATH="$PWD/a b:$PATH" eslint 'a/(b)'"#,
                r#"PATH="$PWD/a b:$PATH" eslint --format=json 'a/(b)'"#,
            ),
            ("npx @biomejs/biome ci", "npx @biomejs/biome ci --reporter=github --max-diagnostics=none"),
            ("cargo +beta clippy -- -D a", "cargo +beta clippy --message-format=json --keep-going -- -D a"),
            (
                "golangci-lint run --max-same-issues 9",
                "golangci-lint run --allow-parallel-runners --max-same-issues 9",
            ),
            (r#"test -z "$(gofmt -l .)""#, "gofmt -l ."),
        ] {
            let expected = format!("failed=0; {expected} || failed=$?; exit $failed");
            assert_eq!(LintCommand::new(given).for_reading, Some(expected));
        }
    }

    #[test]
    fn every_call_of_a_chain_runs() {
        assert_eq!(
            LintCommand::new("cd web && tsc && eslint .").for_reading.unwrap(),
            "failed=0; cd web || exit; tsc || failed=$?; eslint . || failed=$?; exit $failed"
        );
    }

    #[test]
    fn any_other_command_runs_as_it_is_given() {
        for given in [
            "npm run lint",
            "make mypy",
            "mypy . | tee log",
            "./gen && tsc",
            "tsc || true",
            "eslint 'a && tsc'",
            "",
        ] {
            assert_eq!(LintCommand::new(given).for_reading, None, "{given}");
        }
    }
}
