//! One changed file, and what kind of file it is.

use std::collections::HashSet;

use crate::model::text::pattern;

/// One file before and after a change. An added file has no `old`, and a removed file has no `new`.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub old: Option<Version>,
    pub new: Option<Version>,
}

/// A file as one tree has it.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub path: String,
    /// The content, or a link's target. A submodule, a binary file and a very large file have no text.
    pub text: Option<String>,
    pub is_link: bool,
    pub bytes: u64,
}

impl Change {
    /// Returns the new path, or the old path of a removed file.
    pub fn path(&self) -> &str {
        self.new.as_ref().or(self.old.as_ref()).map_or("", |version| &version.path)
    }

    /// Returns both paths of a renamed file, and otherwise its one path.
    pub fn paths(&self) -> Vec<&str> {
        let mut paths: Vec<&str> =
            self.old.iter().chain(&self.new).map(|version| version.path.as_str()).collect();
        paths.dedup();
        paths
    }

    pub fn old_text(&self) -> &str {
        self.old.as_ref().and_then(|version| version.text.as_deref()).unwrap_or_default()
    }

    pub fn new_text(&self) -> &str {
        self.new.as_ref().and_then(|version| version.text.as_deref()).unwrap_or_default()
    }

    /// Returns the lines that the file did not have anywhere before, each with its number from 1.
    pub fn fresh_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let before: HashSet<&str> = self.old_text().lines().collect();
        (1..).zip(self.new_text().lines()).filter(move |(_, line)| !before.contains(line))
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a file is a test, or a test's helper or data, by the conventions of the common runners.
pub fn is_test_path(path: &str) -> bool {
    const FOLDERS: &str =
        r"(?:^|/)(?:tests?|spec|e2e|__tests__|__snapshots__|__mocks__|testdata|\w+Test|\w+\.Tests)/";
    const NAMES: &str = r"(?:^|/)(?:test[_-][^/]*|tests?\.\w+|[^/]*[._-](?:tests?|spec)\.\w+|[^/]*Tests?\.(?:java|kt|cs|php|swift|scala)|[^/]*\.(?:snap|bats))$";
    !is_prose(path) && pattern!("{FOLDERS}|{NAMES}").is_match(path)
}

/// Whether a file is documentation. A Markdown file among fixtures or snapshots is test data instead.
pub fn is_prose(path: &str) -> bool {
    let is_data = ["fixtures/", "testdata/", "snapshots"].iter().any(|folder| path.contains(folder));
    (path.ends_with(".md") || path.ends_with(".rst")) && !is_data
}

/// Whether a file says what the project depends on.
pub fn is_manifest(path: &str) -> bool {
    let name = file_name(path);
    let manifests = [
        "Cargo.toml",
        "package.json",
        "pyproject.toml",
        "setup.cfg",
        "go.mod",
        "go.sum",
        "pom.xml",
        "Gemfile",
    ];
    manifests.contains(&name)
        || [".lock", ".lockb", "-lock.json", "-lock.yaml", ".gradle", ".gradle.kts"]
            .iter()
            .any(|end| name.ends_with(end))
        || (name.starts_with("requirements") && name.ends_with(".txt"))
}

#[cfg(test)]
impl Change {
    /// Returns a change of one text file. An empty text means that the file does not exist.
    pub fn of(path: &str, old: &str, new: &str) -> Self {
        let version = |text: &str| {
            if text.is_empty() {
                return None;
            }
            Some(Version { path: path.into(), text: Some(text.into()), ..Version::default() })
        };
        Self { old: version(old), new: version(new) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_paths() {
        let tests = "tests/a.rs a/test_x.py x_test.go src/a.test.ts src/test/java/A.java src/x/tests.rs a/b.snap test.js";
        for path in tests.split(' ') {
            assert!(is_test_path(path), "{path}");
        }
        let others =
            "src/latest.rs contest/a.py src/testing.py tests/README.md specs/search/api.yaml Attest.java";
        for path in others.split(' ') {
            assert!(!is_test_path(path), "{path}");
        }
    }
}
