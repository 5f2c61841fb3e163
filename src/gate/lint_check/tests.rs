//! The real tools, through the reader and the ratchet.

use std::path::Path;
use std::time::Duration;

use crate::gate::change::Change;
use crate::gate::check::CheckRunner;
use crate::gate::lint::{LintRun, compare, locate};
use crate::model::CommitId;
use crate::process::{Log, Site};

/// The files that the tools need in order to run.
const PROJECT: [(&str, &str); 7] = [
    ("eslint.config.mjs", "export default [{ rules: { \"no-debugger\": \"error\" } }];\n"),
    ("tsconfig.json", r#"{ "compilerOptions": { "noEmit": true, "types": [], "lib": ["es5"] } }"#),
    ("biome.json", "{}\n"),
    ("package.json", "{}\n"),
    ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
    ("src/lib.rs", "mod a;\nmod b;\n"),
    ("go.mod", "module shop\n\ngo 1.19\n"),
];

/// A command, the extension of its files, their first line, and a faulty piece of code in which `N` is a name.
const TOOLS: [(&str, &str, &str, &str); 13] = [
    ("ruff check --no-cache --select F .", "py", "", "N = missing\n"),
    ("ruff format --no-cache --check .", "py", "", "N=1\n"),
    ("mypy --cache-dir=/dev/null src", "py", "", "N: int = ''\n"),
    ("pyright src", "py", "", "N: int = ''\n"),
    ("black --check src", "py", "", "N=1\n"),
    ("eslint src", "js", "", "function N() { debugger; }\n"),
    ("biome lint src", "js", "", "export function N() { debugger; }\n"),
    ("tsc", "ts", "", "export const N: number = '';\n"),
    ("prettier --check src/*.js", "js", "", "let N=1\n"),
    ("cargo clippy --offline -- -D warnings", "rs", "", "fn N() {}\n"),
    ("cargo fmt --check", "rs", "", "fn N(){ }\n"),
    ("go vet ./...", "go", "package shop\n\n", "func N(x int) { x = x }\n"),
    ("gofmt -l .", "go", "package shop\n\n", "var N=1\n"),
];

async fn run(top: &Path, command: &str, files: &[(&str, &str)]) -> LintRun {
    for (path, text) in PROJECT.iter().chain(files) {
        std::fs::write(top.join("app").join(path), text).unwrap();
    }
    let runner = CheckRunner {
        site: &Site { top: top.into(), ..Site::default() },
        base: &CommitId::default(),
        limit: Duration::from_secs(300),
        sandboxed: false,
        reports: &[],
    };
    let ran = runner.lint(command, Log::default()).await.unwrap();
    let mut run = ran.test_run.lint.unwrap();
    assert!(!run.failures().is_empty(), "{command}\n{}", ran.output);
    let paths: Vec<String> = files.iter().map(|(path, _)| format!("app/{path}")).collect();
    locate(&mut run, command, &paths);
    run
}

#[tokio::test]
#[ignore = "needs ruff, mypy, pyright, black, eslint, biome, tsc, prettier, clippy, rustfmt and go"]
async fn each_tool_has_its_moved_diagnostic_tolerated_and_its_new_one_refused() {
    for (call, extension, start, fault) in TOOLS {
        let comment = if extension == "py" { "# More.\n" } else { "// More.\n" };
        let a = format!("src/a.{extension}");
        let b = format!("src/b.{extension}");
        let old_a = format!("{start}{}", fault.replace('N', "old"));
        let new_a = format!("{start}{comment}{}", fault.replace('N', "old"));
        let old_b = format!("{start}{comment}");
        let new_b = format!("{old_b}{}", fault.replace('N', "new1"));
        let changes = [
            Change::of(&format!("app/{a}"), &old_a, &new_a),
            Change::of(&format!("app/{b}"), &old_b, &new_b),
        ];
        // A plain call gets the machine format. With `true` before it, it is read as a script's text is.
        for given in [format!("cd app && {call}"), format!("cd app && true && {call}")] {
            let folder = tempfile::Builder::new().prefix("lint").tempdir().unwrap();
            let top = folder.path().canonicalize().unwrap();
            std::fs::create_dir_all(top.join("app/src")).unwrap();
            let before = run(&top, &given, &[(&a, &old_a), (&b, &old_b)]).await;
            let after = run(&top, &given, &[(&a, &new_a), (&b, &new_b)]).await;
            let comparison = compare(&given, &before, &after, &changes);
            let blamed: Vec<&str> = comparison.new.iter().map(|found| found.path.as_str()).collect();
            assert_eq!((comparison.result.tolerated, blamed), (1, vec![changes[1].path()]), "{given}");
        }
    }
}
