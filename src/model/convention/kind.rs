//! Tells what kind of change a commit is, from its title and the files that it touches.

use crate::model::text::pattern;

/// Each kind is shown as its type in a conventional commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    Feat,
    Fix,
    Docs,
    Test,
    Ci,
    Perf,
    Refactor,
    Chore,
}

impl ChangeKind {
    /// Returns the kind of a change. The files decide if none of them is the product's code, and else the title does.
    pub fn of(title: &str, paths: &[String]) -> Self {
        Self::of_files(paths).unwrap_or_else(|| Self::of_title(&title.to_lowercase()))
    }

    fn of_files(paths: &[String]) -> Option<Self> {
        if paths.is_empty() {
            return None;
        }
        let docs = pattern!(r"(?i)^docs?/|\.(?:md|mdx|rst|adoc)$");
        let tests =
            pattern!(r"(?:^|/)(?:tests?|__tests__|spec|e2e)/|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$");
        let ci = pattern!(r"^\.(?:github/workflows/|circleci/|gitlab-ci\.yml$)");
        // Documents go with any kind of change, and so does a tick in the plan.
        let others: Vec<&String> = paths.iter().filter(|path| !docs.is_match(path)).collect();
        if others.is_empty() {
            Some(Self::Docs)
        } else if others.iter().all(|path| tests.is_match(path)) {
            Some(Self::Test)
        } else if others.iter().all(|path| ci.is_match(path)) {
            Some(Self::Ci)
        } else {
            None
        }
    }

    fn of_title(title: &str) -> Self {
        let first_word = title.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        let names_a_fault =
            pattern!(r"\b(?:bug|crash(?:es)?|broken|regression|fails|wrong|incorrect|leaks?)\b");
        match first_word.unwrap_or_default() {
            "add" | "implement" | "create" | "support" | "introduce" | "allow" => Self::Feat,
            "fix" | "fixes" | "repair" | "correct" | "resolve" | "prevent" | "hotfix" | "bugfix" => Self::Fix,
            "refactor" | "rename" | "extract" | "simplify" | "restructure" | "deduplicate" => Self::Refactor,
            "speed" | "optimise" | "optimize" => Self::Perf,
            "bump" | "upgrade" | "tidy" => Self::Chore,
            _ if names_a_fault.is_match(title) => Self::Fix,
            _ => Self::Feat,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_or_else_the_title_give_the_kind() {
        for (title, paths, expected) in [
            ("Add a cart", "src/cart.rs tests/cart.rs", "feat"),
            ("Add crash reports", "src/report.rs", "feat"),
            ("Fix the total", "src/cart.rs", "fix"),
            ("Saving crashes on an empty cart", "src/cart.rs", "fix"),
            ("Rename the till", "src/till.rs", "refactor"),
            ("Speed up search", "", "perf"),
            ("Bump serde", "Cargo.toml", "chore"),
            ("Fix a typo", "README.md docs/a.png", "docs"),
            ("Cover the cart", "src/cart.test.ts plan.md", "test"),
            ("Add a job", ".github/workflows/ci.yml", "ci"),
            ("検索", "src/a.rs", "feat"),
        ] {
            let paths: Vec<String> = paths.split_whitespace().map(String::from).collect();
            assert_eq!(ChangeKind::of(title, &paths).to_string(), expected, "{title}");
        }
    }
}
