//! Collects the writes to files that an agent's stream names. Writes by its shell commands are not among
//! them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::text;

/// How many writes are kept, and how many bytes of their text. Past the second limit only paths are kept.
const MAX_WRITES: usize = 10_000;
const MAX_TEXT: usize = 32 << 20;
const MAX_PATH: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileWrite {
    /// The path is absolute once the call has ended. Links and `..` in it are not resolved.
    pub path: PathBuf,
    pub change: FileChange,
    pub status: WriteStatus,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileChange {
    /// The file's whole new content.
    Content(String),
    /// The first occurrence of `old` was replaced, or all of them were.
    Replace {
        old: String,
        new: String,
        all: bool,
    },
    Delete,
    /// The stream names the file, and does not say what became of it.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteStatus {
    /// The stream has no result for the tool, so the write may have happened.
    Unconfirmed,
    Done,
    /// The tool was denied, or it failed.
    Refused,
}

/// A call's writes in their order, each with the id of its tool use.
#[derive(Debug, Default)]
pub(super) struct Writes {
    list: Vec<(String, FileWrite)>,
    text_bytes: usize,
}

impl Writes {
    /// Notes what a use of a tool writes, if it is one of the tools that write files.
    pub fn tool_used(&mut self, id: &str, tool: &str, input: &Value) {
        for (path, change) in changes(tool, input) {
            self.add(id, path, change);
        }
    }

    pub fn add(&mut self, id: &str, path: &str, change: FileChange) {
        if path.is_empty() || path.len() > MAX_PATH || self.list.len() >= MAX_WRITES {
            return;
        }
        let bytes = match &change {
            FileChange::Content(content) => content.len(),
            FileChange::Replace { old, new, .. } => old.len() + new.len(),
            FileChange::Delete | FileChange::Unknown => 0,
        };
        let change = if self.text_bytes + bytes <= MAX_TEXT {
            self.text_bytes += bytes;
            change
        } else {
            FileChange::Unknown
        };
        let write = FileWrite { path: path.into(), change, status: WriteStatus::Unconfirmed };
        self.list.push((text::head(id, 100).into(), write));
    }

    /// Whether a tool use with this id is waiting for its result.
    pub fn is_pending(&self, id: &str) -> bool {
        let id = text::head(id, 100);
        self.list.iter().any(|(own, write)| own == id && write.status == WriteStatus::Unconfirmed)
    }

    /// Records the result of the writes of one tool use.
    pub fn tool_ended(&mut self, id: &str, succeeded: bool) {
        let id = text::head(id, 100);
        for (own, write) in &mut self.list {
            if own == id && write.status == WriteStatus::Unconfirmed {
                write.status = if succeeded { WriteStatus::Done } else { WriteStatus::Refused };
            }
        }
    }

    /// Returns the writes, with relative paths resolved against `worktree`.
    pub fn resolve(self, worktree: &Path) -> Vec<FileWrite> {
        let absolute = |write: FileWrite| FileWrite { path: worktree.join(&write.path), ..write };
        self.list.into_iter().map(|(_, write)| absolute(write)).collect()
    }
}

/// Returns the files that one use of a tool changes. The programs have the same few tools, under different
/// names.
fn changes<'a>(tool: &str, input: &'a Value) -> Vec<(&'a str, FileChange)> {
    let path = first_string(input, &["file_path", "filePath", "notebook_path", "path"]).unwrap_or_default();
    match tool {
        "Write" | "write" | "write_file" | "create" => {
            let content = first_string(input, &["content", "file_text"]);
            vec![(path, content.map_or(FileChange::Unknown, |content| FileChange::Content(content.into())))]
        }
        "Edit" | "edit" | "replace" | "str_replace" => vec![(path, replacement(input))],
        "MultiEdit" | "multiedit" => match input["edits"].as_array() {
            Some(edits) => edits.iter().map(|edit| (path, replacement(edit))).collect(),
            None => vec![(path, FileChange::Unknown)],
        },
        "NotebookEdit" | "insert" => vec![(path, FileChange::Unknown)],
        "str_replace_editor" => match input["command"].as_str() {
            Some(command @ ("create" | "str_replace" | "insert")) => changes(command, input),
            _ => Vec::new(),
        },
        "apply_patch" => files_in_patch(
            input.as_str().or(first_string(input, &["patchText", "input", "patch"])).unwrap_or_default(),
        ),
        _ => Vec::new(),
    }
}

fn replacement(input: &Value) -> FileChange {
    let old = first_string(input, &["old_string", "oldString", "old_str"]);
    let new = first_string(input, &["new_string", "newString", "new_str"]);
    let all = ["replace_all", "replaceAll", "allow_multiple"].iter().any(|key| input[key] == true);
    match (old, new) {
        // These tools create a file by replacing an empty text.
        (Some(""), Some(new)) => FileChange::Content(new.into()),
        (Some(old), Some(new)) => FileChange::Replace { old: old.into(), new: new.into(), all },
        _ => FileChange::Unknown,
    }
}

/// Returns the files of a patch in the format of OpenAI's models.
fn files_in_patch(patch: &str) -> Vec<(&str, FileChange)> {
    let headings = [
        ("*** Add File: ", FileChange::Unknown),
        ("*** Update File: ", FileChange::Unknown),
        ("*** Move to: ", FileChange::Unknown),
        ("*** Delete File: ", FileChange::Delete),
    ];
    let mut files = Vec::new();
    for line in patch.lines() {
        for (heading, change) in &headings {
            if let Some(path) = line.strip_prefix(heading) {
                files.push((path.trim(), change.clone()));
            }
        }
    }
    files
}

fn first_string<'a>(input: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| input[key].as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use self::FileChange::*;
    use super::*;

    fn replace(all: bool) -> FileChange {
        Replace { old: "a".into(), new: "b".into(), all }
    }

    #[test]
    fn each_tool_that_writes_names_its_files() {
        let patch =
            "*** Begin Patch\n*** Update File: f\n*** Move to: g\n+*** Add File: no\n*** Delete File: h\n";
        let of_patch = vec![("f", Unknown), ("g", Unknown), ("h", Delete)];
        let edit = json!({"old_string": "a", "new_string": "b"});
        for (tool, input, expected) in [
            ("Write", json!({"file_path": "f", "content": "x"}), vec![("f", Content("x".into()))]),
            ("create", json!({"path": "f", "file_text": "x"}), vec![("f", Content("x".into()))]),
            ("Write", json!({"file_path": "f", "content": 7}), vec![("f", Unknown)]),
            ("edit", json!({"path": "f", "old_str": "a", "new_str": "b"}), vec![("f", replace(false))]),
            (
                "edit",
                json!({"filePath": "f", "oldString": "a", "newString": "b", "replaceAll": true}),
                vec![("f", replace(true))],
            ),
            (
                "Edit",
                json!({"file_path": "f", "old_string": "", "new_string": "x"}),
                vec![("f", Content("x".into()))],
            ),
            ("MultiEdit", json!({"file_path": "f", "edits": [edit, edit]}), vec![("f", replace(false)); 2]),
            ("NotebookEdit", json!({"notebook_path": "f", "new_source": "x"}), vec![("f", Unknown)]),
            ("apply_patch", json!({"patchText": patch}), of_patch.clone()),
            ("apply_patch", json!(patch), of_patch),
            ("str_replace_editor", json!({"command": "insert", "path": "f"}), vec![("f", Unknown)]),
            ("str_replace_editor", json!({"command": "view", "path": "f"}), vec![]),
            ("Read", json!({"file_path": "f"}), vec![]),
        ] {
            assert_eq!(changes(tool, &input), expected, "{tool} {input}");
        }
    }

    #[test]
    fn what_is_kept_is_bounded() {
        let mut writes = Writes::default();
        writes.add("1", "large", Content("x".repeat(MAX_TEXT + 1)));
        for _ in 0..MAX_WRITES {
            writes.add("2", "small", Content("x".into()));
        }
        let kept = writes.resolve(Path::new("/"));
        assert_eq!(kept.len(), MAX_WRITES);
        assert_eq!([&kept[0].change, &kept[1].change], [&Unknown, &Content("x".into())]);
    }
}
