//! What a change must pass before a run keeps it.
//!
//! The gate decides, and `flow` acts on the decision. Nothing here records an event, calls an agent or prints.
//!
//! | To add | Go to | Its effect |
//! |---|---|---|
//! | A rule about the files of a change | [`rules`] | Rejects the change, unless a person waives the rule |
//! | A sign that tests were weakened | [`flags`] | Asks for a review, and rejects nothing |
//! | A known way to fake a pass | [`flags::shortcuts`] | The same, and is in the receipt for as long as the code has it |
//! | A rule that compares test results | [`ratchet`] | Rejects the change |
//! | A rule for flaky tests and old failures | [`ratchet::evidence`] | Runs a command again, or says whose fault its failure is |
//! | The output format of a test runner | [`results`] | Gives the ratchet the tests by name |
//! | The output format of a linter | [`lint`] | Lets its old diagnostics be told from new ones |
//! | A kind of mutant, or code that gets none | [`mutants`] | Asks whether the tests would notice a bug |
//! | A harmful command | [`screen`] | Keeps a proposed command from running |
//! | A way to word a criterion | [`criteria`] | Decides whether a snippet is run as a command |
//!
//! All of those are pure functions with table tests. Input and output are confined to five places:
//! [`each_change`] and [`secrets`] read git objects, [`check`] and [`lint_check`] run one command, and [`final_checks`] runs the
//! commands for the finished work.

pub mod change;
pub mod check;
pub mod criteria;
pub mod final_checks;
pub mod finding_check;
pub mod flags;
pub mod formatting;
mod invocations;
pub mod lint;
pub mod lint_check;
pub mod measuring_files;
pub mod mutants;
pub mod new_tests;
pub mod ratchet;
pub mod recorded;
pub mod results;
pub mod rules;
pub mod screen;
pub mod scripts;
pub mod secrets;
pub mod size;
pub mod syntax;
pub mod user_facing;

use anyhow::Result;

use self::change::{Change, Version};
use crate::git::{Repo, Side};
use crate::model::{TreeIsh, text};

/// The text of a larger file is not read, so the rules see only its path and size.
const TEXT_LIMIT: usize = 4 << 20;

/// Calls `each` for every file that differs between two trees. Only one file is in memory at a time.
pub async fn each_change(
    repo: &Repo,
    from: &impl TreeIsh,
    to: &impl TreeIsh,
    mut each: impl FnMut(&Change),
) -> Result<()> {
    let version = async |side: Option<Side>| -> Result<Option<Version>> {
        let Some(side) = side else { return Ok(None) };
        let content = repo.blob(&side, TEXT_LIMIT).await?;
        let bytes = match &content {
            Some(content) => content.len() as u64,
            None => repo.size(&side).await?,
        };
        let text = content.and_then(|bytes| text_unless_binary(&bytes));
        Ok(Some(Version { is_link: side.is_link(), path: side.path, text, bytes }))
    };
    for entry in repo.changes(from, to).await? {
        each(&Change { old: version(entry.old).await?, new: version(entry.new).await? });
    }
    Ok(())
}

/// Whether source differs between two trees, and no test does.
pub async fn lacks_tests(repo: &Repo, from: &impl TreeIsh, to: &impl TreeIsh) -> Result<bool> {
    let mut touched = mutants::Touched::default();
    each_change(repo, from, to, |change| touched.add(change)).await?;
    Ok(touched.lacks_tests())
}

/// Returns a file's text, or `None` if it has a NUL, which is also how git tells a binary file. The decoding is
/// lossy, so that the rules still read a source file in Latin-1 or a similar encoding.
fn text_unless_binary(bytes: &[u8]) -> Option<String> {
    let text = text::decode_lossy(bytes);
    if text.contains('\0') { None } else { Some(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_binary_file_has_no_text() {
        assert_eq!(
            text_unless_binary(b"# caf\xe9\n<<<<<<< HEAD\n").unwrap(),
            "# caf\u{fffd}\n<<<<<<< HEAD\n"
        );
        assert_eq!(text_unless_binary(b"\xff\xfea\0").unwrap(), "a");
        assert_eq!(text_unless_binary(b"\x7fELF\x02\x01\x01\0"), None);
    }
}
