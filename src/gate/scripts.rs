//! The project's own files that a command line runs.

use std::path::{Component, Path, PathBuf};

use super::change::file_name;
use crate::model::text::pattern;

/// Words after which the program that matters is still to come.
const RUNS_THE_NEXT: &str = "bash sh zsh dash source . env exec time timeout nice nohup command ! if then do \
    python node ruby perl php lua Rscript deno tsx ts-node npx uv poetry pipenv bundle go run hyperfine";

/// The paths, from the top of the checkout, that stand where `command` names a program or a script.
/// Which of them exist is for the caller to see.
pub fn run_by(command: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (folder, words) in invocations(command) {
        let (program, after) = (words[0], |flag| words.iter().skip_while(|word| **word != flag).nth(1));
        let script = match program {
            "awk" | "gawk" | "jq" | "sed" => after("-f"),
            "bun" => after("run").or(words.get(1)),
            _ => None,
        };
        let mut files = vec![script.unwrap_or(&program).trim_start_matches("$PWD/").to_owned()];
        if command.contains(&format!(" -m {program}")) {
            files.extend([".py", "/__main__.py"].map(|end| program.replace('.', "/") + end));
        }
        paths.extend(files.iter().filter_map(|file| inside(&folder.join(file))));
    }
    paths
}

/// Each simple command's folder, and its words from the program on. None is without words.
pub(super) fn invocations(command: &str) -> Vec<(PathBuf, Vec<&str>)> {
    let (mut folder, mut found) = (PathBuf::new(), Vec::new());
    // Quotes are dropped, so that the text of a `bash -c` is looked into as well.
    for part in command.split([';', '&', '|', '(', ')', '{', '}', '\n', '`']) {
        let words = part.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let is_prelude = |word: &str| {
            let is_option =
                word.starts_with('-') || word.starts_with(|c: char| c.is_ascii_digit()) || word == "pipefail";
            let name = if file_name(word).starts_with("python3") { "python" } else { file_name(word) };
            // `scripts/run` is the project's own, and `/usr/bin/time` is not.
            let is_tool = !word.contains('/') || (word.contains("bin/") && name != "run");
            is_option || word.contains('=') || (is_tool && RUNS_THE_NEXT.split(' ').any(|tool| tool == name))
        };
        let words: Vec<&str> = words.skip_while(|word| is_prelude(word)).collect();
        match words.first() {
            Some(&"cd") => folder = folder.join(words.get(1).unwrap_or(&"")),
            Some(_) => found.push((folder.clone(), words)),
            None => {}
        }
    }
    found
}

pub(super) fn inside(path: &Path) -> Option<String> {
    let mut names = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => names.push(name.to_str()?),
            Component::ParentDir => drop(names.pop()?),
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(names.join("/")).filter(|path| !path.is_empty())
}

/// A build tool's wrapper is a shell script too, but the tool rewrites it on an upgrade.
pub fn is_own_shell_script(path: &str, content: &[u8]) -> bool {
    let first_line = String::from_utf8_lossy(content.split(|byte| *byte == b'\n').next().unwrap_or_default());
    let names_a_shell =
        first_line.split([' ', '/']).any(|word| ["sh", "bash", "zsh", "dash"].contains(&word.trim()));
    let is_shell =
        path.ends_with(".sh") || path.ends_with(".bash") || (first_line.starts_with("#!") && names_a_shell);
    is_shell && !["gradlew", "mvnw"].contains(&file_name(path))
}

/// Whether a path says that its program is there to check others. `checkout.py` does not.
pub fn is_named_as_checker(path: &str) -> bool {
    let spaced = pattern!("([a-z])([A-Z])").replace_all(path, "$1 $2").to_lowercase();
    let whole_word = pattern!(
        r"^(?:(?:health|sanity|self|type)?check(?:s|ers?|all)?|verif(?:y|ier)|validat(?:e|or)|smoke(?:tests?)?)$"
    );
    // Among a project's tools, a part of a word is enough.
    pattern!(r"^(?:scripts?|tools?|\.?ci)/.*(?:check|verify|validate|smoke)").is_match(&spaced)
        || spaced.split(|c: char| !c.is_alphabetic()).any(|word| whole_word.is_match(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checker_is_known_by_a_whole_word() {
        for path in ["check.py", "checks/links.py", "verifyDocs.js", "smoketest.rb", "scripts/checklinks.py"]
        {
            assert!(is_named_as_checker(path), "{path}");
        }
        for path in ["checkout.py", "shop/checkout/main.py", "paycheck.js", "invalidate.py", "Checklist.ts"] {
            assert!(!is_named_as_checker(path), "{path}");
        }
    }

    #[test]
    fn a_script_is_found_where_a_program_stands() {
        for (command, script, expected) in [
            ("./check.sh --all", "check.sh", true),
            ("CI=1 timeout 60 bash -e scripts/test", "scripts/test", true),
            ("cd web && make && sh ../ci/run.sh", "ci/run.sh", true),
            ("bash -c './check.sh | tee log'", "check.sh", true),
            ("uv run python3.12 -m bench.time", "bench/time.py", true),
            ("awk -f sum.awk data", "sum.awk", true),
            ("npx tsx size.ts", "size.ts", true),
            ("scripts/run all", "scripts/run", true),
            ("shellcheck install.sh", "install.sh", false),
        ] {
            assert_eq!(run_by(command).iter().any(|path| path == script), expected, "{command}");
        }
    }
}
