//! Collects a commit's instructions for coding agents, from all the files in which agents look for them.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;

use super::Repo;
use super::command::split_nul_text;
use crate::model::{CommitId, fences, text};

const TOP_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const RULES_FOLDER: &str = ".claude/rules";
/// Imports can name any number of files, and a prompt has limited room.
const MAX_FILES: usize = 200;

impl Repo {
    /// Returns the text of the commit's instructions and rules, and of the files of that commit which they import.
    pub async fn instructions(&self, commit: &CommitId) -> Result<String> {
        let mut pending: VecDeque<String> = TOP_FILES.map(String::from).into();
        pending.extend(self.rule_files(commit).await?);
        let mut seen = HashSet::new();
        let mut all = String::new();
        while let Some(path) = pending.pop_front() {
            if seen.len() == MAX_FILES || !seen.insert(path.clone()) {
                continue;
            }
            let Some(bytes) = self.file(commit, &path).await? else { continue };
            let content = text::decode_lossy(&bytes);
            // An import can name a picture, which must not be pasted into a prompt.
            if content.contains('\0') {
                continue;
            }
            // A file that holds only a path is a link to another file, or only imports that file.
            let trimmed = content.trim();
            if trimmed.ends_with(".md") && !trimmed.contains(char::is_whitespace) {
                pending.extend(resolve_import(&path, trimmed.trim_start_matches('@')));
            } else if !all.contains(&content) {
                pending.extend(imports(&content).iter().filter_map(|import| resolve_import(&path, import)));
                if !TOP_FILES.contains(&path.as_str()) {
                    all += &format!("From {path}:\n");
                }
                all.push_str(&content);
                all.push('\n');
            }
        }
        Ok(all)
    }

    /// Returns the text of a commit's file, however it was saved. A file that holds only another file's path is a
    /// symbolic link, and gives that file's text.
    pub async fn text_file(&self, commit: &CommitId, path: &str) -> Result<Option<String>> {
        let Some(bytes) = self.file(commit, path).await? else { return Ok(None) };
        let content = text::decode_lossy(&bytes);
        if !content.contains(char::is_whitespace)
            && let Some(target) = resolve_import(path, &content)
            && let Some(bytes) = self.file(commit, &target).await?
        {
            return Ok(Some(text::decode_lossy(&bytes)));
        }
        Ok(Some(content))
    }

    async fn rule_files(&self, commit: &CommitId) -> Result<Vec<String>> {
        // Most projects have no rules, and libgit2 can tell that without starting git.
        if let Some(libgit2) = &self.libgit2
            && let Ok(tree) =
                libgit2.revparse_single(commit.as_str()).and_then(|object| object.peel_to_tree())
            && tree.get_name(".claude").is_none()
        {
            return Ok(Vec::new());
        }
        let args = ["ls-tree", "-r", "-z", "--name-only", "--full-tree", commit.as_str(), "--", RULES_FOLDER];
        let listing = self.git.bytes(&args).await?;
        Ok(split_nul_text(&listing).filter(|path| path.ends_with(".md")).collect())
    }
}

/// Returns the paths that Markdown imports with `@path`, outside its code.
fn imports(markdown: &str) -> Vec<String> {
    let lines: Vec<&str> = fences::outside_code(markdown).map(|(_, line)| line).collect();
    let with_spans = lines.join("\n");
    let prose = text::pattern!(r"`[^`\n]*`").replace_all(&with_spans, " ");
    let words = prose.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    words.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']).to_owned()).collect()
}

/// Resolves `path` from the folder of `file`. Returns `None` if the result is outside the repository.
fn resolve_import(file: &str, path: &str) -> Option<String> {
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
    if parts.is_empty() { None } else { Some(parts.join("/")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_stay_in_the_repository_and_out_of_code() {
        let markdown = "See @../docs/a.md, and @./b.md. Not `@c.md`, me@d.md, @~/e.md, @/f.md or @../../g.md\n```\n@h\n```";
        let found: Vec<String> =
            imports(markdown).iter().filter_map(|path| resolve_import(".claude/CLAUDE.md", path)).collect();
        assert_eq!(found, ["docs/a.md", ".claude/b.md"]);
    }
}
