//! The secret rule: a change may add no private key, token or known secret that the project does not have
//! already.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem;
use regex::bytes::Regex;

use super::change::{file_name, is_test_path};
use super::rules::{SIZE_LIMIT, Violation};
use crate::git::{Object, Remote, Repo};
use crate::model::{CommitId, TreeId, TreeIsh, text};
use crate::process::secrets::{self, TOKEN_FORMATS, env_file};

/// How many different suspect values of one file are kept in memory. A file with that many breaks the rule.
const MAX_VALUES: usize = 10_000;

/// Finds the secrets that the change from the tree `before` to the tree `after` adds. A value that one of the
/// commits in `bases` has already does not count.
pub async fn in_change(
    repo: &Repo,
    before: &TreeId,
    after: &TreeId,
    bases: &[CommitId],
) -> Result<Vec<Violation>> {
    let sides = repo.changes(before, after).await?.into_iter().filter_map(|entry| entry.new);
    let files: Vec<_> = sides
        .filter(|side| !side.is_submodule())
        .map(|side| Object { id: side.id, path: side.path })
        .collect();
    find_new(repo, &files, std::slice::from_ref(before), bases).await
}

/// Finds secrets and oversized files in the commits that a push of `head` would send. They count even if a
/// later commit removes them again.
pub async fn in_push(
    repo: &Repo,
    remote: &Remote,
    head: &CommitId,
    base: &CommitId,
) -> Result<Vec<Violation>> {
    let unpushed = repo.unpushed(remote, head, base).await?;
    let mut violations = find_new(repo, &unpushed.objects, &unpushed.parents, &unpushed.parents).await?;
    let ids: Vec<&str> = unpushed.objects.iter().map(|object| object.id.as_str()).collect();
    for (Object { path, .. }, size) in unpushed.objects.iter().zip(repo.sizes(&ids).await?) {
        // If the file was that large at the base already, the remote accepts it.
        if size > SIZE_LIMIT
            && repo.sizes(&[&format!("{base}:{path}")]).await?.iter().all(|old| *old <= SIZE_LIMIT)
        {
            violations.push(Violation::size(path));
        }
    }
    Ok(violations)
}

/// Finds the first new secret in each of `objects`.
///
/// A value is not new if a tree in `earlier` has it at the same path, or if a commit in `bases` has it
/// anywhere. The same path is tried first, because that is cheaper and is most often enough.
async fn find_new(
    repo: &Repo,
    objects: &[Object],
    earlier: &[impl TreeIsh],
    bases: &[CommitId],
) -> Result<Vec<Violation>> {
    let known = secrets::known();
    let ids: Vec<String> = objects.iter().map(|object| object.id.clone()).collect();
    // For each path, the values that it holds and the line of each.
    let mut found: BTreeMap<&str, HashMap<String, usize>> = BTreeMap::new();
    repo.read_objects(&ids, |window| {
        let Some(Object { id, path }) = objects.get(window.index) else { return };
        // A commit has no path, so a secret in its message is reported under the commit's id.
        let place = if path.is_empty() { text::short(id) } else { path };
        for (value, line) in find(path, window.bytes, &known) {
            let values = found.entry(place).or_default();
            if values.len() < MAX_VALUES {
                values.entry(value).or_insert(window.lines_before + line);
            }
        }
    })
    .await?;
    let mut violations = Vec::new();
    for (path, mut values) in found {
        if values.len() == MAX_VALUES {
            violations.push(Violation::secret(path, values.into_values().min().unwrap_or(1)));
            continue;
        }
        let old_versions: Vec<String> = earlier.iter().map(|tree| format!("{tree}:{path}")).collect();
        repo.read_objects(&old_versions, |window| {
            for (value, _) in find(path, window.bytes, &known) {
                values.remove(&value);
            }
        })
        .await?;
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by_key(|(_, line)| *line);
        for (value, line) in values {
            if !repo.has_text(bases, &value).await? {
                violations.push(Violation::secret(path, line));
                break;
            }
        }
    }
    Ok(violations)
}

/// Returns what looks like a secret in a file's content, each with its line.
fn find(path: &str, content: &[u8], known: &[String]) -> Vec<(String, usize)> {
    // `pattern!` searches text, and this searches bytes.
    static FORMATS: LazyLock<Regex> = LazyLock::new(|| {
        let header = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
        // Code may look for a key's first line, so the header counts only if a line end or key data follows.
        let start = r"[ \t]*\r?\n|(?:\\r)?(?:\\n| )[A-Za-z0-9+/]{16}";
        let body = r"[A-Za-z0-9+/= \t\r\n\\]{0,200}";
        Regex::new(&format!("{header}(?:{start}){body}|{TOKEN_FORMATS}")).expect("the pattern is valid")
    });
    let content = searchable(content);
    // AWS's documentation has a key that ends in this word, and people copy it into their tests.
    let formats = FORMATS.find_iter(&content).filter(|found| !found.as_bytes().ends_with(b"EXAMPLE"));
    let mut spans: Vec<_> = formats.map(|found| found.range()).collect();
    let lines = if holds_real_values(path) { String::from_utf8_lossy(&content) } else { "".into() };
    for value in known.iter().chain(&env_file::secrets(&lines)) {
        spans.extend(memmem::find(&content, value.as_bytes()).map(|start| start..start + value.len()));
    }
    spans.sort_by_key(|span| span.start);
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut line = 1;
    let mut counted = 0;
    for span in spans {
        line += memchr::memchr_iter(b'\n', &content[counted..span.start]).count();
        counted = span.start;
        let value = &content[span];
        // A binary file is searched twice, so only the first place of each value is reported.
        if seen.insert(value) {
            found.push((String::from_utf8_lossy(value).into_owned(), line));
        }
    }
    found
}

/// Whether a file is an env file, and neither its name nor its folder says that it is for tests or
/// development.
fn holds_real_values(path: &str) -> bool {
    let test_words = ["test", "testing", "ci", "e2e", "development"];
    let is_for_tests = is_test_path(path)
        || path.contains("fixtures/")
        || file_name(path).split(['.', '-', '_']).any(|word| test_words.contains(&word));
    env_file::is_env_file(path) && !is_for_tests
}

/// Returns the bytes to search. UTF-16 puts a NUL beside each ASCII letter, so content with NULs is searched
/// twice: as text without them, and as it is.
fn searchable(content: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(0, content).is_none() {
        return content.into();
    }
    let text = text::decode_lossy(content).replace('\0', "");
    [text.as_bytes(), b"\n", content].concat().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(path: &str, content: &[u8]) -> Vec<usize> {
        find(path, content, &["walnut-4711-x".into()]).into_iter().map(|(_, line)| line).collect()
    }

    #[test]
    fn secrets_are_found_with_their_lines() {
        let token = format!("ghp_{}", "a1".repeat(18));
        let key = ["-----BEGIN RSA PRIVATE", " KEY-----"].concat();
        for (path, content, expected) in [
            ("a.rs", format!("\nkey = \"{token}\""), &[2][..]),
            ("dev.db", format!("SQLite format 3\0\x01alice{token}"), &[1]),
            ("a.pem", format!("{key}\nMIIE\n"), &[1]),
            ("a.json", format!("\"{key}\\nMIIEvQIBADANBgkqhkiG\""), &[1]),
            (".env.example", format!("A=1\nB=walnut-4711-x\nC={token}"), &[2, 3]),
            ("web/.env", "PORT=80\nDB_PASSWORD=cashew-0815\n".into(), &[2]),
            ("a.rs", format!("text.starts_with(\"{key}\")"), &[]),
            ("a.py", ["AKIA", "IOSFODNN7", "EXAMPLE"].concat(), &[]),
            ("tests/test_login.py", "PASSWORD = 'cashew-0815'".into(), &[]),
            (".env.test", "DB_PASSWORD=cashew-0815".into(), &[]),
            (".env", "PARTITION_KEY=customer_id\nAPI_KEY=your-key-here".into(), &[]),
        ] {
            assert_eq!(lines(path, content.as_bytes()), expected, "{path}: {content}");
        }
    }

    #[test]
    fn utf16_hides_no_secret() {
        let content: Vec<u8> =
            "\u{feff}a\nb walnut-4711-x".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(lines("run.ps1", &content), [2]);
        assert_eq!(lines("run.ps1", &content[2..]), [2], "without a byte order mark");
    }

    #[test]
    fn latin_1_hides_no_secret() {
        assert_eq!(lines("app.py", b"# caf\xe9\nb walnut-4711-x"), [2]);
    }
}
