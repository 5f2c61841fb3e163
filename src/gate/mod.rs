//! What a change must pass: rules, test results and their ratchet, criteria, and the command screen.

pub mod change;
pub mod check;
pub mod criteria;
pub mod facing;
pub mod final_checks;
pub mod flags;
pub mod instruments;
mod invocations;
pub mod ratchet;
pub mod results;
pub mod rules;
pub mod screen;
pub mod scripts;
pub mod secrets;

use anyhow::Result;

use self::change::{Change, Version};
use crate::git::{Repo, Side};
use crate::model::text;

/// A larger file is judged by its path alone.
const TEXT_LIMIT: usize = 4 << 20;

/// Shows `each` the files that differ between two trees, one at a time.
pub async fn each_change(repo: &Repo, from: &str, to: &str, mut each: impl FnMut(&Change)) -> Result<()> {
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
