//! Finds out whether a project writes conventional commits, from its configuration or from its history.
//!
//! Some of the configuration is a program, which is searched as text and never run.

use super::{Case, Convention};
use crate::model::text::pattern;

/// The folders whose files [`may_hold_rules`] is to be asked about.
pub const RULE_FOLDERS: [&str; 5] = ["./", ".config/", ".github/", ".github/workflows/", ".husky/"];

/// A limit below this leaves no room for a title, and is taken for a misreading.
const LEAST_LIMIT: usize = 20;

/// What a file can say about commit messages.
enum FileKind {
    /// commitlint's own configuration.
    Commitlint,
    /// The configuration of another tool that reads conventional commits.
    Tool,
    /// A file with other purposes, which may name such a tool.
    Shared,
}

pub fn may_hold_rules(path: &str) -> bool {
    file_kind(path).is_some()
}

fn file_kind(path: &str) -> Option<FileKind> {
    let tool = pattern!(
        r"^(?:\.czrc|\.?cz\.(?:toml|json|yaml)|\.releaserc.*|release\.config\..*|\.versionrc.*|release-please-config\.json|cog\.toml|\.github/semantic\.yml)$"
    );
    let shared = pattern!(
        r"^(?:package\.json|pyproject\.toml|\.pre-commit-config\.ya?ml|\.?lefthook\.ya?ml|\.gitlint|committed\.toml|\.husky/commit-msg|\.github/workflows/.*\.ya?ml)$"
    );
    if pattern!(r"^(?:\.config/)?\.?commitlint(?:rc|\.config)").is_match(path) {
        Some(FileKind::Commitlint)
    } else if tool.is_match(path) {
        Some(FileKind::Tool)
    } else if shared.is_match(path) {
        Some(FileKind::Shared)
    } else {
        None
    }
}

impl Convention {
    /// Returns the project's convention, if it has one. `files` are paths with their text, and `subjects` are those
    /// of people's latest commits.
    pub fn detect(files: &[(String, String)], subjects: &[String]) -> Option<Self> {
        let other_style = pattern!(r"config-gitmoji|cz_gitmoji|config-jira|cz_jira|cz_customize");
        let names_a_tool = pattern!(
            r#"commitlint|commitizen|semantic[-_]release|standard-version|release-please|semantic-pull-request|conventional-(?:pre-commit|commit|changelog)|style *= *"conventional""#
        );
        let mut configuration = Vec::new();
        for (path, text) in files {
            let asks_for_convention = match file_kind(path) {
                Some(FileKind::Commitlint | FileKind::Tool) => true,
                Some(FileKind::Shared) => names_a_tool.is_match(text),
                None => false,
            };
            if asks_for_convention {
                configuration.push(text.as_str());
            }
        }
        let configuration = configuration.join("\n");
        let from_history = Self::from_history(subjects);
        if configuration.is_empty() || other_style.is_match(&configuration) {
            return from_history;
        }
        // commitlint has a rule for the case, which holds even where the history breaks it.
        let has_commitlint =
            files.iter().any(|(path, text)| path.contains("commitlint") || text.contains("commitlint"));
        let mut convention = if has_commitlint { Self::default() } else { from_history.unwrap_or_default() };
        if files.iter().any(|(path, _)| path == ".gitlint" || path == "committed.toml") {
            convention.header_limit = 72;
        }
        convention.take_commitlint_rules(&configuration);
        Some(convention)
    }

    /// Returns the convention that most of `subjects` follow. A single commit is no habit.
    fn from_history(subjects: &[String]) -> Option<Self> {
        let mut convention = Self::default();
        let headers: Vec<_> = subjects.iter().filter_map(|subject| convention.split(subject)).collect();
        if headers.len() < 2 || headers.len() * 2 <= subjects.len() {
            return None;
        }
        let capitals = headers.iter().filter(|header| header.subject.starts_with(char::is_uppercase)).count();
        if capitals * 2 > headers.len() {
            convention.case = Case::CapitalFirstLetter;
        }
        Some(convention)
    }

    fn take_commitlint_rules(&mut self, configuration: &str) {
        if configuration.contains("config-angular") {
            self.header_limit = 72;
            self.types.retain(|kind| kind != "chore");
        }
        let limit = |name: &str| {
            let number = rule_value(configuration, name)?.first()?.parse::<usize>().ok()?;
            Some(number.max(LEAST_LIMIT))
        };
        self.header_limit = limit("header-max-length").unwrap_or(self.header_limit);
        // The subject is a part of the header, so a header within the subject's limit meets both rules.
        self.header_limit = self.header_limit.min(limit("subject-max-length").unwrap_or(usize::MAX));
        self.line_limit = limit("body-max-line-length").unwrap_or(self.line_limit);
        if let Some(types) = rule_value(configuration, "type-enum") {
            self.types = types;
        }
        if let Some(cases) = rule_value(configuration, "subject-case") {
            let allows = |start: &str| cases.iter().any(|case| case.starts_with(start));
            if allows("sentence") {
                self.case = Case::CapitalFirstLetter;
            } else if allows("lower") {
                self.case = Case::AllSmall;
            }
        }
    }
}

/// Returns the values that follow `always` in a commitlint rule, which may be written in JavaScript, JSON or YAML.
/// Returns `None` for a rule that is missing or off, or whose value is computed.
fn rule_value(configuration: &str, name: &str) -> Option<Vec<String>> {
    let without_comments = pattern!(r"(?m)(?:^|\s)(?://|#).*$").replace_all(configuration, "");
    let (_, after_name) = without_comments.split_once(name)?;
    let start = pattern!(r#"^['"]?\s*:[\s\[-]*(?:[12]|\w+\.(?:Error|Warning))[\s,-]+['"]?always['"]?"#);
    let rest = &after_name[start.find(after_name)?.end()..];
    // The value ends with its list, or in YAML at the next key.
    let end = pattern!(r"\]|\n *[\w-]+:").find(rest).map_or(rest.len(), |end| end.start());
    let value = rest[..end].trim_start_matches([',', ' ', '\n']);
    let is_literal =
        value.starts_with(['[', '-', '\'', '"']) || value.starts_with(|c: char| c.is_ascii_digit());
    let is_case_name = value.trim_end().ends_with("-case");
    if !(is_literal || is_case_name) || value.contains("...") {
        return None;
    }
    let words: Vec<String> =
        pattern!(r"\w[\w-]*").find_iter(value).map(|word| word.as_str().into()).collect();
    if words.is_empty() { None } else { Some(words) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_file(path: &str, text: &str) -> Option<Convention> {
        Convention::detect(&[(path.into(), text.into())], &[])
    }

    #[test]
    fn a_tool_that_reads_conventional_commits_asks_for_them() {
        for (path, text, expected) in [
            ("commitlint.config.mjs", "export default {extends: ['@acme/rules']}", true),
            (".commitlintrc.yml", "extends: [commitlint-config-gitmoji]", false),
            (".releaserc.json", "{}", true),
            ("package.json", r#"{"devDependencies": {"semantic-release": "24"}}"#, true),
            ("package.json", r#"{"devDependencies": {"jest": "29"}}"#, false),
            ("pyproject.toml", "[tool.commitizen]\nname = 'cz_conventional_commits'", true),
            ("pyproject.toml", "[tool.commitizen]\nname = 'cz_jira'", false),
            (".pre-commit-config.yaml", "- id: conventional-pre-commit", true),
            (".pre-commit-config.yaml", "- id: black", false),
            (".github/workflows/title.yml", "uses: amannn/action-semantic-pull-request@v5", true),
            ("README.md", "We do not use commitlint", false),
        ] {
            assert_eq!(from_file(path, text).is_some(), expected, "{path}: {text}");
        }
    }

    #[test]
    fn most_of_the_history_has_to_be_conventional() {
        for (subjects, expected) in [
            ("feat: a|fix(ui)!: b|Start", Some(Case::SmallFirstLetter)),
            ("feat: Add a|fix: Mend b", Some(Case::CapitalFirstLetter)),
            ("feat: a", None),
            ("feat: a|docs: b|Add c|Add d", None),
            ("net: a|mm: b|net: c", None),
            ("", None),
        ] {
            let subjects: Vec<String> = subjects.split_terminator('|').map(String::from).collect();
            assert_eq!(Convention::detect(&[], &subjects).map(|found| found.case), expected, "{subjects:?}");
        }
    }

    #[test]
    fn commitlints_rules_are_read_from_each_syntax() {
        let expected = Convention {
            types: vec!["feature".into(), "fix".into()],
            case: Case::CapitalFirstLetter,
            header_limit: 72,
            line_limit: 60,
        };
        for text in [
            "rules: {'type-enum': [2, 'always', [\n'feature', // new: things\n'fix']], 'subject-case': [2, 'always', 'sentence-case'],
             'header-max-length': [RuleConfigSeverity.Error, 'always', 72], 'body-max-line-length': [2, 'always', 60]}",
            "rules:\n  type-enum:\n    - 2\n    - always\n    - - feature\n      - fix\n  subject-case: [2, always, sentence-case]
  header-max-length:\n    - 2\n    - always\n    - 72\n  body-max-line-length: [2, always, 60]\n",
        ] {
            assert_eq!(from_file(".commitlintrc", text).as_ref(), Some(&expected), "{text}");
        }
    }

    #[test]
    fn a_rule_that_is_off_or_computed_changes_nothing() {
        for text in [
            "'header-max-length': [0, 'always', 50]",
            "'type-enum': [2, 'always', types]",
            "'type-enum': [2, 'always', [...usual, 'wip']]",
            "'subject-case': [2, 'never', ['sentence-case']]",
        ] {
            assert_eq!(from_file("commitlint.config.js", text), Some(Convention::default()), "{text}");
        }
    }
}
