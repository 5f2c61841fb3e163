//! Finds the project's own scripts that a command line runs.

use std::path::{Component, Path};

use super::change::file_name;
use super::invocations::{self, Invocation};
use crate::model::text::pattern;

/// Returns the paths, from the top of the checkout, of the programs and scripts that `command` names.
/// The caller has to check which of the paths exist.
pub fn run_by(command: &str) -> Vec<String> {
    invocations::in_command(command).iter().flat_map(files_run_by).collect()
}

/// Returns the paths that one invocation may run.
pub(super) fn files_run_by(invocation: &Invocation) -> Vec<String> {
    let program = invocation.program.as_str();
    let script = match program {
        "awk" | "gawk" | "jq" | "sed" => invocation.argument_after("-f"),
        "bun" => invocation.argument_after("run").or(invocation.arguments.first().map(String::as_str)),
        _ => None,
    };
    let mut files = vec![script.unwrap_or(program).to_owned()];
    if invocation.is_module {
        let module = program.replace('.', "/");
        files.push(format!("{module}.py"));
        files.push(format!("{module}/__main__.py"));
    }
    files.iter().filter_map(|file| path_in_checkout(&invocation.folder.join(file))).collect()
}

/// Returns a relative path without its `.` and `..`, or `None` if it names nothing below the checkout's top.
pub(super) fn path_in_checkout(path: &Path) -> Option<String> {
    let mut names = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => names.push(name.to_str()?),
            Component::ParentDir => {
                names.pop()?;
            }
            Component::CurDir => {}
            _ => return None,
        }
    }
    if names.is_empty() { None } else { Some(names.join("/")) }
}

/// Whether a file is a shell script that the project wrote. The wrappers of Gradle and Maven do not count,
/// because those tools rewrite them on an upgrade.
pub fn is_own_shell_script(path: &str, content: &[u8]) -> bool {
    let first_line = String::from_utf8_lossy(content.split(|byte| *byte == b'\n').next().unwrap_or_default());
    let names_a_shell =
        first_line.split([' ', '/']).any(|word| ["sh", "bash", "zsh", "dash"].contains(&word.trim()));
    let is_shell =
        path.ends_with(".sh") || path.ends_with(".bash") || (first_line.starts_with("#!") && names_a_shell);
    is_shell && !["gradlew", "mvnw"].contains(&file_name(path))
}

/// Whether a path says that its program checks other code, as `check.py` does and `checkout.py` does not.
pub fn is_named_as_checker(path: &str) -> bool {
    let spaced = pattern!("([a-z])([A-Z])").replace_all(path, "$1 $2").to_lowercase();
    let whole_word = pattern!(
        r"^(?:(?:health|sanity|self|type)?check(?:s|ers?|all)?|verif(?:y|ier)|validat(?:e|or)|smoke(?:tests?)?)$"
    );
    // In a folder of tools, a part of a word is enough, as in `scripts/checklinks.py`.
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
            ("\"$PWD/check.sh\" --all", "check.sh", true),
            ("$HOME/check.sh", "check.sh", false),
            ("shellcheck install.sh", "install.sh", false),
        ] {
            assert_eq!(run_by(command).iter().any(|path| path == script), expected, "{command}");
        }
    }
}
