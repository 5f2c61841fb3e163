//! Projects held in memory, and the commands that each should get.

mod javascript;
mod python;
mod subfolders;

use std::collections::BTreeSet;
use std::process::Command;

use proptest::prelude::*;

use super::*;

type Tree<'a> = &'a [(&'a str, &'a str)];

const CARGO: &str = "cargo test --workspace --no-fail-fast";

fn of_bytes(files: &[(&str, Vec<u8>)]) -> Detected {
    in_memory(files, super::subfolders::detect)
}

/// Calls `look` with a project that has these files.
pub(super) fn in_memory<T>(files: &[(&str, Vec<u8>)], look: impl FnOnce(&Files) -> T) -> T {
    let read = |path: &str| files.iter().find(|(name, _)| *name == path).map(|(_, bytes)| bytes.clone());
    let list = |dir: &str| {
        let below = files.iter().filter_map(|(path, _)| path.strip_prefix(&files::join(dir, "")));
        let names: BTreeSet<&str> = below.filter_map(|rest| rest.split('/').next()).collect();
        names.into_iter().rev().map(str::to_owned).collect()
    };
    look(&Files::new(&read, &list))
}

fn of(tree: Tree) -> Detected {
    of_bytes(&tree.iter().map(|(path, text)| (*path, text.as_bytes().to_vec())).collect::<Vec<_>>())
}

/// Checks the verify command of each tree. An empty command means that none is expected.
#[track_caller]
fn check_verify(cases: &[(Tree, &str)]) {
    for (tree, verify) in cases {
        assert_eq!(of(tree).verify.unwrap_or_default(), *verify, "{tree:?}");
    }
}

#[track_caller]
fn check_setup(cases: &[(Tree, &str, &[&str])]) {
    for (tree, setup, lockfiles) in cases {
        let found = of(tree);
        assert_eq!(found.setup.unwrap_or_default(), *setup, "{tree:?}");
        assert_eq!(found.lockfiles, *lockfiles, "{tree:?}");
    }
}

#[test]
fn compiled_languages_use_their_own_runner() {
    let gradle = "--continue --console=plain --no-daemon cleanTest test";
    let maven = "mvn --batch-mode --fail-at-end";
    check_verify(&[
        (&[("README.md", "")], ""),
        (&[("Cargo.toml", "not [toml")], CARGO),
        (&[("Cargo.toml", ""), ("Cargo.lock", "")], &format!("{CARGO} --locked")),
        (&[("Cargo.toml", "[workspace]\ndefault-members = ['a']")], "cargo test --no-fail-fast"),
        (&[("go.mod", ""), ("a/a.go", "")], "go test -v -count=1 ./..."),
        (
            &[("go.mod", "")],
            r#"found=$(go list -e ./...) && { [ -z "$found" ] || go test -v -count=1 ./...; }"#,
        ),
        (&[("go.work", ""), ("a/a.go", "")], "go test -v -count=1 $(go list -m -f '{{.Path}}/...')"),
        (&[("pom.xml", ""), ("build.gradle", "")], &format!("{maven} test")),
        (&[("pom.xml", ""), ("mvnw", "")], "bash ./mvnw --batch-mode --fail-at-end test"),
        (
            &[("pom.xml", "<module>a</module>")],
            &format!("{maven} test || {{ {maven} -Dmaven.test.failure.ignore=true test; false; }}"),
        ),
        (&[("settings.gradle.kts", "")], &format!("gradle {gradle}")),
        (&[("pom.xml", ""), ("build.gradle", ""), ("gradlew", "")], &format!("bash ./gradlew {gradle}")),
    ]);
}

#[test]
fn only_a_target_that_runs_and_ends_counts() {
    check_verify(&[
        (&[("Makefile", "check:\nall \\\n test:: build\n\t./run")], "make -k test"),
        (&[("Makefile", ".PHONY: test\ntest := 1\ntest = a:b\n# test:\ntests:\n\ttest: x")], ""),
        (&[("Makefile", "test:\n\t@watchexec ./run\ncheck:\n\t./run")], "make -k check"),
        (&[("Makefile", "test:\n\t./run\n\ndev:\n\tnodemon")], "make -k test"),
        (&[("Justfile", "@test *args: build"), ("Makefile", "test:")], "just test"),
        (&[("justfile", "check:"), ("Makefile", "test:")], "make -k test"),
        (&[(".justfile", "test name:\ncheck filter='a b':")], "just check"),
        (&[("justfile", "alias test := unit")], "just test"),
        (&[("justfile", "test := 'x'")], ""),
    ]);
}

#[test]
fn declared_runners_beat_recipes_and_recipes_beat_guesses() {
    let cargo = ("Cargo.toml", "");
    let make = ("Makefile", "test:");
    let tested = ("package.json", r#"{"scripts": {"test": "ava"}}"#);
    let tooling = ("package.json", r#"{"devDependencies": {"prettier": "3"}}"#);
    check_verify(&[
        (&[cargo, make], CARGO),
        (&[cargo, tooling, ("tests/test_tool.py", "")], CARGO),
        (
            &[cargo, tested],
            &format!("failed=0; ({CARGO}) || failed=1; (CI=true npm run test) || failed=1; exit $failed"),
        ),
        (&[tooling, make], "make -k test"),
        (&[tooling], "node --test"),
    ]);
    check_setup(&[
        (&[cargo, ("Cargo.lock", ""), tooling, ("requirements.txt", "mkdocs")], "", &[]),
        (&[cargo, tooling, ("package-lock.json", "")], "npm ci", &["package-lock.json"]),
    ]);
}

#[test]
fn a_failure_neither_stops_the_next_command_nor_is_lost() {
    for (first, code) in [("exit 3", 1), ("true", 0)] {
        let line = run_all(vec![first.into(), "echo next".into()]).unwrap();
        let output = Command::new("bash").args(["-c", &line]).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(code), &b"next\n"[..]));
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for (path, text) in [
        ("package.json", "{\n\"scripts\": {\"test\": \"jest\"}}"),
        ("Cargo.toml", "[workspace]\ndefault-members = []\n"),
        ("pyproject.toml", "[tool.poetry]\n"),
        ("Makefile", "test:\n\t./run\n"),
    ] {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(of(&[(path, &saved)]), of(&[(path, text)]));
        assert_ne!(of(&[(path, &saved)]), of(&[(path, "")]));
    }
}

#[test]
fn an_ignored_lockfile_counts_only_once_it_is_tracked() {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in [("Cargo.toml", ""), ("Cargo.lock", ""), (".gitignore", "Cargo.lock")] {
        fs::write(dir.path().join(path), text).unwrap();
    }
    let repo = git2::Repository::init(dir.path()).unwrap();
    let mut index = repo.index().unwrap();
    assert_eq!(detect(dir.path()).verify.unwrap(), CARGO);
    index.add_path(Path::new("Cargo.lock")).and_then(|()| index.write()).unwrap();
    assert_eq!(detect(dir.path()).verify.unwrap(), format!("{CARGO} --locked"));
    assert_eq!(detect(&dir.path().join("missing")), Detected::default());
}

fn any_file() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let paths = "Cargo.toml go.mod pom.xml package.json a'b/package.json pnpm-workspace.yaml yarn.lock \
                 pyproject.toml uv.lock requirements.txt tests/é/test_a.py é/setup.py é/test_a.py é/go.mod Makefile justfile";
    let word = r#"jest|mocha|vitest|npm run unit|--watch|--bail|-R|&&|[;|'"\\=é$(]"#;
    let script = || {
        prop::collection::vec(prop::string::string_regex(word).unwrap(), 0..6)
            .prop_map(|words| words.join(" "))
    };
    let package = (script(), script(), r"[*!{\[a/]{1,3}").prop_map(|(test, unit, glob)| {
        serde_json::json!({"scripts": {"test": test, "unit": unit}, "workspaces": [glob]}).to_string()
    });
    let project = "[ -~]{0,12}".prop_map(|name| format!("[project]\ndependencies = [{name:?}]"));
    prop_oneof![
        (prop::sample::select(paths.split(' ').collect::<Vec<_>>()), any::<Vec<u8>>()),
        (
            prop::sample::select(vec!["package.json", "a'b/package.json"]),
            package.prop_map(String::into_bytes)
        ),
        (Just("pyproject.toml"), project.prop_map(String::into_bytes)),
    ]
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn any_tree_gives_valid_bash_and_lockfiles_that_exist(files in prop::collection::vec(any_file(), 0..6)) {
        let found = of_bytes(&files);
        prop_assert!(found.lockfiles.iter().all(|lockfile| files.iter().any(|(path, _)| path == lockfile)));
        prop_assert!(found.setup.is_some() || found.lockfiles.is_empty());
        let lines = found.setup.into_iter().chain(found.verify).collect::<Vec<_>>().join("\n");
        prop_assert!(Command::new("bash").args(["-n", "-c", &lines]).status().unwrap().success(), "{lines}");
    }
}
