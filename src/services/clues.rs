//! Reads from one folder's files how its project is run.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::gate::change::is_manifest;
use crate::model::makefile::{Dialect, Makefile};
use crate::model::{fences, text};
use crate::process::secrets;

const MOST_FILES: usize = 30;
const MOST_ENTRIES: usize = 50;
const README_ROOM: usize = 4000;
const SAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];

/// Extracts from a file's text what it says about running the project.
type Reader = fn(&str) -> Value;

/// Returns what the files in `folder` say about running its project, or `None` if no file says anything. `folder` is
/// relative to `worktree`.
pub(super) fn describe(worktree: &Path, folder: &Path) -> Option<Value> {
    let full_path = worktree.join(folder);
    let readable = names(&full_path)
        .into_iter()
        // A link is skipped, because it may lead out of the worktree or to a real `.env`.
        .filter(|name| !full_path.join(name).is_symlink())
        .filter_map(|name| Some((reader(&name)?, name)));
    let mut files = Map::new();
    for (reader, name) in readable.take(MOST_FILES) {
        let found = reader(&secrets::mask(&read(&full_path.join(&name))));
        let is_silent_readme = found.get("running").is_some_and(|sections| sections == "");
        if !is_silent_readme {
            files.insert(name, found);
        }
    }
    if files.is_empty() {
        return None;
    }
    let path = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    Some(json!({"path": path.to_string_lossy(), "files": files}))
}

/// Learns the secrets in a folder's `.env` files, so that they are masked if a server prints them.
pub(super) fn learn_secrets(folder: &Path) {
    for name in names(folder) {
        if name.starts_with(".env") && !is_env_sample(&name) {
            secrets::consider_file(&read(&folder.join(name)));
        }
    }
}

/// Returns the names of the files in a folder, sorted.
fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let mut names: Vec<String> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(512 << 10).read_to_end(&mut bytes));
    text::decode_lossy(&bytes)
}

/// Whether the name is that of a sample env file, such as `.env.example`.
fn is_env_sample(name: &str) -> bool {
    let has = |wanted: &[&str]| name.split(['.', '-', '_']).any(|word| wanted.contains(&word));
    has(&["env"]) && has(&SAMPLES)
}

/// Returns the reader for a file of this name, or `None` if such a file says nothing about running the project. For
/// some files, such as a Dockerfile, only their presence is reported.
fn reader(name: &str) -> Option<Reader> {
    const NAMES: &str =
        r"manage\.py|config\.ru|mix\.exs|artisan|index\.html|(?:angular|turbo|nx)\.json|Taskfile\.ya?ml";
    const FAMILIES: &str = r"Dockerfile.*|.*\.csproj|(?:vite|next|nuxt|astro|svelte|webpack)\.config\.\w+";
    let lower = name.to_lowercase();
    let (stem, extension) = lower.split_once('.').unwrap_or((&lower, ""));
    Some(match (stem, extension) {
        ("package" | "composer" | "deno", "json") => scripts,
        ("makefile" | "gnumakefile", "") => |text| targets(text, Dialect::Make),
        ("justfile", "") | ("", "justfile") => |text| targets(text, Dialect::Just),
        ("procfile", _) => processes,
        ("compose" | "docker-compose", _) if lower.ends_with(".yml") || lower.ends_with(".yaml") => services,
        ("readme" | "contributing" | "development", "md" | "markdown") => running,
        _ if is_env_sample(&lower) => variables,
        _ if is_manifest(name) || text::pattern!("^(?:{NAMES}|{FAMILIES})$").is_match(name) => |_| json!({}),
        _ => return None,
    })
}

/// Returns a map from names to commands, cut to a size that an agent can read.
fn commands<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Map<String, Value> {
    let pairs = pairs.take(MOST_ENTRIES);
    pairs.map(|(name, command)| (text::line(name, 60), text::line(command, 200).into())).collect()
}

/// Returns the items that are plain names, cut to a size that an agent can read.
fn words<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let is_word = |word: &&str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    words.filter(is_word).take(MOST_ENTRIES).map(|word| text::line(word, 60)).collect()
}

/// Reads the scripts of a `package.json`, or of a manifest like it.
fn scripts(text: &str) -> Value {
    let manifest: Value = serde_json::from_str(text).unwrap_or_default();
    let all = ["scripts", "tasks"].into_iter().filter_map(|key| manifest[key].as_object()).flatten();
    let mut all: Vec<_> =
        all.filter_map(|(name, command)| Some((name.as_str(), command.as_str()?))).collect();
    // A long list is cut at its end, so the scripts that start the app are put first.
    let starting_words = ["dev", "start", "serve", "preview", "storybook"];
    all.sort_by_key(|(name, _)| !starting_words.iter().any(|word| name.contains(word)));
    json!({"scripts": commands(all.into_iter())})
}

/// Reads the processes of a Procfile.
fn processes(text: &str) -> Value {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    json!({"processes": commands(lines.filter_map(|line| line.split_once(':')))})
}

fn targets(text: &str, dialect: Dialect) -> Value {
    json!({"targets": words(Makefile::parse(text, dialect).target_names())})
}

/// Reads only the names of a Compose file's services, because the rest of the file often holds passwords.
fn services(text: &str) -> Value {
    let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let below = lines.skip_while(|line| !line.starts_with("services:")).skip(1);
    let mut block = below.take_while(|line| line.starts_with(' ')).peekable();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let depth = block.peek().map(|line| indent(line));
    let keys =
        block.filter(|line| Some(indent(line)) == depth).filter_map(|line| line.trim().split_once(':'));
    json!({"services": words(keys.map(|(name, _)| name.trim_matches(['"', '\''])))})
}

/// Reads the names of the variables in a sample env file.
fn variables(text: &str) -> Value {
    let lines = text.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    json!({"variables": words(lines.map(|(name, _)| name.trim()))})
}

/// The sections whose headings speak of running, with those below them.
fn running(text: &str) -> Value {
    const TOPICS: &str =
        r"run|running|start|started|starting|quickstart|dev|develop\w*|local\w*|set ?-?up|usage|serve";
    let mut kept = String::new();
    let mut open = None;
    for (line, is_fenced) in fences::mark_code(text) {
        let level = line.len() - line.trim_start_matches('#').len();
        if !is_fenced && level > 0 && open.is_none_or(|open| level <= open) {
            open = text::pattern!(r"(?i)\b(?:{TOPICS})\b").is_match(line).then_some(level);
        }
        if open.is_some() {
            kept.extend([line, "\n"]);
        }
    }
    json!({"running": text::head(text::plain(&kept).trim(), README_ROOM)})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_file_gives_what_bears_on_running() {
        let compose =
            "services:\n  # first\n  db:\n    image: pg\n\n  \"web\":\n    ports: []\nvolumes:\n  data:\n";
        let readme = "# App\nIntro\n## Running\n```\n# first\nmake\n```\n### Ports\n80\n## Licence\nMIT\n";
        for (name, text, found) in [
            ("package.json", r#"{"scripts": {"dev": "vite", "x": 1}}"#, json!({"scripts": {"dev": "vite"}})),
            ("package.json", "[", json!({"scripts": {}})),
            (
                "Makefile",
                ".PHONY: a\nX := 1\nU = a:b\nserve: a\n\tx: y\n%.o: %.c",
                json!({"targets": ["serve"]}),
            ),
            ("justfile", "set x := 1\n@dev port='1':\n  go", json!({"targets": ["dev"]})),
            ("Procfile.dev", "# a: b\nweb: rails s", json!({"processes": {"web": "rails s"}})),
            ("compose.dev.yaml", compose, json!({"services": ["db", "web"]})),
            (".env.example", "# A=b\nexport KEY=value\nURL=", json!({"variables": ["KEY", "URL"]})),
            ("README.md", readme, json!({"running": "## Running\n```\n# first\nmake\n```\n### Ports\n80"})),
            ("Cargo.toml", "[package]", json!({})),
        ] {
            assert_eq!(reader(name).map(|read| read(text)), Some(found), "{name}");
        }
        for name in [".env", ".env.local", "main.rs", "compose.rs"] {
            assert!(reader(name).is_none(), "{name}");
        }
    }
}
