//! Gathers what a commit tells coding agents, from every file in which they look for that.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;

use super::Repo;
use super::command::items;
use crate::model::text;

const TOP_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const RULES: &str = ".claude/rules";
/// Imports can lead anywhere, and a prompt has room for only so much.
const MOST_FILES: usize = 200;

impl Repo {
    /// The text of the commit's instructions and rules, and of the files of that commit which they import.
    pub async fn instructions(&self, commit: &str) -> Result<String> {
        let mut waiting: VecDeque<String> = TOP_FILES.map(String::from).into();
        waiting.extend(self.rule_files(commit).await?);
        let mut seen = HashSet::new();
        let mut all = String::new();
        while let Some(path) = waiting.pop_front() {
            if seen.len() == MOST_FILES || !seen.insert(path.clone()) {
                continue;
            }
            let Some(bytes) = self.file(commit, &path).await? else { continue };
            let content = text::decode_lossy(&bytes);
            // An import can name a picture, which must not be pasted into a prompt.
            if content.contains('\0') {
                continue;
            }
            // One file is often a link to another, or only includes it.
            let whole = content.trim();
            if whole.ends_with(".md") && !whole.contains(char::is_whitespace) {
                waiting.extend(beside(&path, whole.trim_start_matches('@')));
            } else if !all.contains(&content) {
                waiting.extend(imports(&content).iter().filter_map(|import| beside(&path, import)));
                if !TOP_FILES.contains(&path.as_str()) {
                    all += &format!("From {path}:\n");
                }
                all.extend([&content, "\n"]);
            }
        }
        Ok(all)
    }

    async fn rule_files(&self, commit: &str) -> Result<Vec<String>> {
        // Most projects have none, which the library can tell without a process.
        let found = self.library.as_ref().map(|repo| repo.revparse_single(commit)?.peel_to_tree());
        if matches!(found, Some(Ok(tree)) if tree.get_name(".claude").is_none()) {
            return Ok(Vec::new());
        }
        let args = ["ls-tree", "-r", "-z", "--name-only", "--full-tree", commit, "--", RULES];
        let listing = self.git.bytes(&args, Vec::new()).await?;
        let paths = items(&listing).map(|path| String::from_utf8_lossy(path).into_owned());
        Ok(paths.filter(|path| path.ends_with(".md")).collect())
    }
}

/// The `@path` words of Markdown, outside its code.
fn imports(markdown: &str) -> Vec<String> {
    let prose = text::pattern!(r"(?s)```.*?```|`[^`\n]*`").replace_all(markdown, " ");
    let words = prose.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    words.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']).to_owned()).collect()
}

/// Where `path` leads from the folder of `file`, unless that is outside the repository.
fn beside(file: &str, path: &str) -> Option<String> {
    if path.starts_with(['/', '~']) {
        return None;
    }
    let mut parts: Vec<&str> = file.split('/').collect();
    parts.pop();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_stay_in_the_repository_and_out_of_code() {
        let markdown = "See @../docs/a.md, and @./b.md. Not `@c.md`, me@d.md, @~/e.md, @/f.md or @../../g.md\n```\n@h\n```";
        let found: Vec<String> =
            imports(markdown).iter().filter_map(|path| beside(".claude/CLAUDE.md", path)).collect();
        assert_eq!(found, ["docs/a.md", ".claude/b.md"]);
    }
}
