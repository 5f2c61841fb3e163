//! The rules of conventional commits as one project applies them, and the type that a change has under those rules.

mod detect;
mod kind;

pub use detect::{RULE_FOLDERS, may_hold_rules};
pub use kind::ChangeKind;

use super::text::pattern;

/// The types that commitlint's conventional rules allow.
const USUAL_TYPES: [&str; 11] =
    ["build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Convention {
    /// The types that a header may have.
    pub types: Vec<String>,
    pub case: Case,
    /// The most characters of the header.
    pub header_limit: usize,
    /// The most characters of a line of the body.
    pub line_limit: usize,
}

/// How the subject, which is the header's text after the type, is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    SmallFirstLetter,
    AllSmall,
    CapitalFirstLetter,
}

/// A conventional header, in its parts.
#[derive(Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// The type, in lower case.
    pub kind: String,
    /// The scope in its brackets, and the `!` of a breaking change. Either may be missing.
    pub scope: &'a str,
    pub subject: &'a str,
}

impl Default for Convention {
    fn default() -> Self {
        Self {
            types: USUAL_TYPES.map(String::from).into(),
            case: Case::SmallFirstLetter,
            header_limit: 100,
            line_limit: 100,
        }
    }
}

impl Convention {
    /// Splits a header that starts with one of the project's types or with a usual type.
    pub fn split<'a>(&self, header: &'a str) -> Option<Header<'a>> {
        let found = pattern!(r"^([A-Za-z]+)((?:\([^()]*\))?!?): +(\S.*)").captures(header)?;
        let (_, [kind, scope, subject]) = found.extract();
        let kind = kind.to_lowercase();
        if !self.types.contains(&kind) && !USUAL_TYPES.contains(&kind.as_str()) {
            return None;
        }
        Some(Header { kind, scope, subject })
    }

    /// Returns the type `wanted` if the project allows it, and else the nearest type that the project allows.
    pub fn allowed_type(&self, wanted: &str) -> String {
        let substitutes = match wanted {
            "feat" => ["feature", "chore", "fix"],
            "fix" => ["bugfix", "chore", "feat"],
            _ => ["chore", "build", "feat"],
        };
        for candidate in [wanted].into_iter().chain(substitutes) {
            if self.types.iter().any(|allowed| allowed == candidate) {
                return candidate.into();
            }
        }
        self.types.first().cloned().unwrap_or(wanted.into())
    }

    /// Returns `title` as a subject: in the project's case, and without a full stop.
    pub fn subject(&self, title: &str) -> String {
        let title = title.trim_end_matches(['.', ' ']);
        let mut letters = title.chars();
        let Some(first) = letters.next() else { return String::new() };
        match self.case {
            Case::AllSmall => title.to_lowercase(),
            Case::CapitalFirstLetter => first.to_uppercase().chain(letters).collect(),
            Case::SmallFirstLetter if first.is_uppercase() => without_leading_capital(title),
            Case::SmallFirstLetter => title.into(),
        }
    }
}

/// Lowers the first word. A name such as `UserService` or `URL` would change in lower case, so it is quoted instead.
fn without_leading_capital(title: &str) -> String {
    let word_end = title.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(title.len());
    let (word, rest) = title.split_at(word_end);
    if pattern!(r".[\p{{Lu}}\d]|_").is_match(word) {
        return format!("`{word}`{rest}");
    }
    word.to_lowercase() + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_has_the_projects_case_and_no_full_stop() {
        for (case, title, expected) in [
            (Case::SmallFirstLetter, "Add a Cart.", "add a Cart"),
            (Case::SmallFirstLetter, "API returns 500", "`API` returns 500"),
            (Case::SmallFirstLetter, "URL-safe tokens", "`URL`-safe tokens"),
            (Case::SmallFirstLetter, "A cart", "a cart"),
            (Case::SmallFirstLetter, "UserService leaks", "`UserService` leaks"),
            (Case::SmallFirstLetter, "MAX_SIZE is ignored", "`MAX_SIZE` is ignored"),
            (Case::SmallFirstLetter, "Écrire le test", "écrire le test"),
            (Case::SmallFirstLetter, "iOS build", "iOS build"),
            (Case::SmallFirstLetter, "...", ""),
            (Case::AllSmall, "Add a Cart", "add a cart"),
            (Case::CapitalFirstLetter, "add a cart", "Add a cart"),
        ] {
            assert_eq!(Convention { case, ..Convention::default() }.subject(title), expected);
        }
    }

    #[test]
    fn a_type_that_the_project_lacks_is_replaced() {
        for (types, wanted, expected) in [
            ("feat fix docs", "docs", "docs"),
            ("feat fix chore", "docs", "chore"),
            ("feature bugfix", "fix", "bugfix"),
            ("change", "feat", "change"),
        ] {
            let types = types.split(' ').map(String::from).collect();
            assert_eq!(Convention { types, ..Convention::default() }.allowed_type(wanted), expected);
        }
    }
}
