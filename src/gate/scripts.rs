//! The project's own files that a command line runs.

use std::path::{Component, Path, PathBuf};

use super::change::file_name;

/// Words after which the program that matters is still to come.
const RUNS_THE_NEXT: [&str; 22] = [
    "bash", "sh", "zsh", "dash", "source", ".", "env", "exec", "time", "timeout", "nice", "nohup", "command",
    "!", "if", "then", "do", "python", "python3", "node", "ruby", "perl",
];

/// The paths, from the top of the checkout, that stand where `command` names a program or a script.
/// Which of them exist is for the caller to see.
pub fn run_by(command: &str) -> Vec<String> {
    let (mut folder, mut paths) = (PathBuf::new(), Vec::new());
    // Quotes are dropped, so that the text of a `bash -c` is looked into as well.
    for part in command.split([';', '&', '|', '(', ')', '{', '}', '\n', '`']) {
        let words = part.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let is_prelude = |word: &str| {
            let is_option =
                word.starts_with('-') || word.starts_with(|c: char| c.is_ascii_digit()) || word == "pipefail";
            is_option || word.contains('=') || RUNS_THE_NEXT.contains(&file_name(word))
        };
        let mut words = words.skip_while(|word| is_prelude(word));
        match words.next() {
            Some("cd") => folder = folder.join(words.next().unwrap_or_default()),
            Some(program) => paths.extend(inside(&folder.join(program.trim_start_matches("$PWD/")))),
            None => {}
        }
    }
    paths
}

fn inside(path: &Path) -> Option<String> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_found_where_a_program_stands() {
        for (command, script, expected) in [
            ("./check.sh --all", "check.sh", true),
            ("CI=1 timeout 60 bash -e scripts/test", "scripts/test", true),
            ("cd web && make && sh ../ci/run.sh", "ci/run.sh", true),
            ("bash -c './check.sh | tee log'", "check.sh", true),
            ("shellcheck install.sh", "install.sh", false),
        ] {
            assert_eq!(run_by(command).iter().any(|path| path == script), expected, "{command}");
        }
    }
}
