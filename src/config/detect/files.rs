//! A read-only view of a project. A manifest that cannot be parsed reads as an empty one.

use std::cell::OnceCell;
use std::collections::VecDeque;

use crate::model::text::{self, pattern};

/// Limits on the walk through the tree, so that detection takes bounded time in a huge repository.
const MAX_DEPTH: usize = 5;
const MAX_PATHS: usize = 20_000;

/// Directories that hold other people's code, build output or test data.
const FOREIGN: &str =
    "node_modules vendor third_party venv site-packages target build dist testdata fixtures __fixtures__";

pub(super) struct Files<'a> {
    read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    list: &'a dyn Fn(&str) -> Vec<String>,
    paths: OnceCell<Vec<String>>,
}

impl<'a> Files<'a> {
    /// Paths are root-relative with `/` between their parts, and the root is `""`.
    ///
    /// `read` gives a file's content. `list` gives the bare names of the files and directories in a directory, in any
    /// order, and nothing for any other path.
    pub fn new(read: &'a dyn Fn(&str) -> Option<Vec<u8>>, list: &'a dyn Fn(&str) -> Vec<String>) -> Self {
        Self { read, list, paths: OnceCell::new() }
    }

    /// Calls `look` with a view in which `dir` is the root.
    pub fn within<T>(&self, dir: &str, look: impl FnOnce(&Files) -> T) -> T {
        if dir.is_empty() {
            return look(self);
        }
        let read = |path: &str| (self.read)(&join(dir, path));
        let list = |path: &str| (self.list)(join(dir, path).trim_end_matches('/'));
        look(&Files::new(&read, &list))
    }

    pub fn has(&self, path: &str) -> bool {
        (self.read)(path).is_some()
    }

    /// Returns the first of the paths that exists.
    pub fn first<'p>(&self, paths: &[&'p str]) -> Option<&'p str> {
        paths.iter().copied().find(|path| self.has(path))
    }

    /// Returns the text of a file, which is empty if the file is missing.
    pub fn text(&self, path: &str) -> String {
        (self.read)(path).map(|bytes| text::decode_lossy(&bytes)).unwrap_or_default()
    }

    pub fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(path)).unwrap_or_default()
    }

    /// Returns a TOML file as a JSON value, because indexing JSON gives null for whatever is absent.
    pub fn toml(&self, path: &str) -> serde_json::Value {
        let table = self.text(path).parse::<toml::Table>().unwrap_or_default();
        serde_json::to_value(table).unwrap_or_default()
    }

    /// Reads JSON that may have comments and trailing commas, as `tsconfig.json` may.
    pub fn json_with_comments(&self, path: &str) -> serde_json::Value {
        const STRING: &str = r#"("(?:\\.|[^"\\])*")"#;
        let text = self.text(path);
        let text = pattern!(r"{STRING}|//.*|(?s:/\*.*?\*/)").replace_all(&text, "$1");
        let text = pattern!(r"{STRING}|,(\s*[\]}}])").replace_all(&text, "$1$2");
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// Returns a YAML file with its merge keys applied.
    pub fn yaml(&self, path: &str) -> serde_yaml_ng::Value {
        let mut value: serde_yaml_ng::Value = serde_yaml_ng::from_str(&self.text(path)).unwrap_or_default();
        if value.apply_merge().is_ok() { value } else { serde_yaml_ng::Value::Null }
    }

    /// Returns the sorted names in a directory.
    pub fn names(&self, dir: &str) -> Vec<String> {
        let mut names = (self.list)(dir);
        names.sort();
        names
    }

    /// Returns the project's own files and directories, shallowest first.
    pub fn paths(&self) -> &[String] {
        self.paths.get_or_init(|| {
            let mut paths = Vec::new();
            let mut queue = VecDeque::from([(String::new(), 1)]);
            while let Some((dir, depth)) = queue.pop_front() {
                if paths.len() >= MAX_PATHS {
                    break;
                }
                for name in self.names(&dir) {
                    let path = join(&dir, &name);
                    if depth < MAX_DEPTH && !is_foreign(&name) {
                        queue.push_back((path.clone(), depth + 1));
                    }
                    paths.push(path);
                }
            }
            paths
        })
    }
}

/// Whether a directory of this name is hidden, or holds something other than the project's own code.
pub(super) fn is_foreign(name: &str) -> bool {
    name.starts_with('.') || FOREIGN.split(' ').any(|foreign| foreign == name)
}

pub(super) fn join(dir: &str, name: &str) -> String {
    if dir.is_empty() { name.to_owned() } else { format!("{dir}/{name}") }
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Returns the strings in an array.
pub(super) fn strings(value: &serde_json::Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().filter_map(serde_json::Value::as_str)
}
