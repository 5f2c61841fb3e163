//! Finds changes to the test set-up: the files that decide which tests run, and what counts as a pass.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::gate::change::{Change, file_name, is_test_path};
use crate::gate::invocations;
use crate::model::text::pattern;

/// Returns what part of the test set-up the change touched, as the subject of a sentence.
pub fn changed(change: &Change) -> Option<&'static str> {
    if let Some(what) = setup_file(change) {
        Some(what)
    } else if adds_runner_hook(change) {
        Some("a hook of the test runner")
    } else if changes_test_settings(change) {
        Some("the way its tests are run")
    } else {
        None
    }
}

/// Returns what kind of file changed, if all of the file belongs to the test set-up.
fn setup_file(change: &Change) -> Option<&'static str> {
    const RUNNER_CONFIGURATION: &str = concat!(
        r"(?:^|/)(?:conftest\.py|(?:site|user)customize\.py|\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|",
        r"(?:jest|vitest|playwright|cypress|ava|karma)\.(?:config|conf|setup|workspace)\.[\w.]+|setupTests\.\w+|\.mocharc[\w.]*|mocha\.opts|\.nycrc[\w.]*|\.c8rc[\w.]*|\.taprc|",
        r"bunfig\.toml|\.npmrc|\.config/nextest\.toml|\.cargo/config(?:\.toml)?|phpunit\.xml[\w.]*|\.rspec|junit-platform\.properties)$"
    );
    let recipe = pattern!(
        r"(?:^|/)(?:(?:GNU)?[Mm]akefile|[^/]*\.mk|\.?[Jj]ustfile|Taskfile\.ya?ml|Rakefile|turbo\.json|nx\.json)$"
    );
    let ci = pattern!(
        r"^(?:\.github/(?:workflows|actions)/|\.circleci/|\.buildkite/|\.ci/|\.gitlab-ci\.yml$|\.travis\.yml$|Jenkinsfile$|azure-pipelines\.yml$)"
    );
    let commit_hook = pattern!(
        r"^(?:\.husky/|\.?git-?hooks/|\.pre-commit-config\.ya?ml$|\.?lefthook\.ya?ml$|\.lintstagedrc)|(?:^|/)pre-commit$"
    );
    let wrapper =
        pattern!(r"(?:^|/)(?:gradlew|mvnw|gradle-wrapper\.\w+|maven-wrapper\.\w+|\.mvn/maven\.config)$");
    for (files, what) in [
        (recipe, "a build recipe"),
        (ci, "CI"),
        (commit_hook, "a commit hook"),
        (wrapper, "a build tool's wrapper"),
        (pattern!("{RUNNER_CONFIGURATION}"), "a test runner's configuration"),
    ] {
        if change.paths().iter().any(|path| files.is_match(path)) {
            return Some(what);
        }
    }
    None
}

/// Whether a test file gained a line that affects the tests of other files too.
fn adds_runner_hook(change: &Change) -> bool {
    const HOOK: &str = concat!(
        r"\bfunc TestMain\(|\bdef load_tests\(|^\s*pytestmark\b|\b(?:it|test|describe)\.only\(|",
        // An assertion that one file replaces is replaced for every file that runs after it.
        r#"(?:(?:\bassert(?:['"]\))?|\b(?:Test|Assertion)\.prototype)\.\w+|\.assert[A-Z]\w*|\bglobal\w*\.(?:expect|assert))\s*=[^=]"#,
    );
    if !is_test_path(change.path()) {
        return false;
    }
    // Python runs a package's `__init__.py` before each of the package's tests is loaded.
    let is_package_file = file_name(change.path()) == "__init__.py";
    let is_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '"']);
    change
        .fresh_lines()
        .any(|(_, line)| pattern!("{HOOK}").is_match(line) || (is_package_file && is_code(line)))
}

/// Whether the parts of a manifest that concern tests have changed.
fn changes_test_settings(change: &Change) -> bool {
    // A new manifest belongs to a new package, so it can only add tests.
    if change.old.is_none() {
        return false;
    }
    let old = change.old_text();
    let new = change.new_text();
    match file_name(change.path()) {
        "package.json" => changes_package_tests(old, new),
        "Cargo.toml" => changes_cargo_tests(old, new),
        "pyproject.toml" => differ_at(
            &parse_toml(old),
            &parse_toml(new),
            &[
                "/tool/pytest",
                "/tool/tox",
                "/tool/coverage",
                "/tool/poe",
                "/tool/hatch/envs",
                "/tool/pdm/scripts",
            ],
        ),
        "setup.cfg" => ini_section(old, "[tool:pytest]") != ini_section(new, "[tool:pytest]"),
        name if name.starts_with("vite.config.") => new.contains("test:") || old.contains("test:"),
        name if name == "pom.xml" || name.contains(".gradle") || name == "gradle.properties" => {
            jvm_test_settings(old) != jvm_test_settings(new)
        }
        "go.work" | "pnpm-workspace.yaml" => old.lines().any(|line| !new.contains(line.trim())),
        _ => false,
    }
}

fn parse_toml(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}

/// Whether the two manifests differ at one of the JSON `pointers`.
fn differ_at(old: &Value, new: &Value, pointers: &[&str]) -> bool {
    pointers.iter().any(|pointer| old.pointer(pointer) != new.pointer(pointer))
}

/// Whether the list at `pointer` lost or changed an item.
fn shrank(old: &Value, new: &Value, pointer: &str) -> bool {
    let items =
        |manifest: &Value| manifest.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();
    let kept = items(new);
    items(old).iter().any(|item| !kept.contains(item))
}

/// Whether a change of `package.json` touches the scripts that check, a runner's settings, or the workspaces.
fn changes_package_tests(old: &str, new: &str) -> bool {
    let old: Value = serde_json::from_str(old).unwrap_or_default();
    let new: Value = serde_json::from_str(new).unwrap_or_default();
    let is_check = |name: &str| {
        ["test", "lint", "check", "verify", "cover"].iter().any(|word| name.contains(word)) || name == "ci"
    };
    let scripts = old["scripts"].as_object().cloned().unwrap_or_default();
    // A script matters if it checks, or if a script that checks names it.
    let mut names = BTreeSet::from(["pretest", "test", "posttest"].map(String::from));
    for (name, script) in scripts.iter().filter(|(name, _)| is_check(name)) {
        names.insert(name.clone());
        for invocation in invocations::in_command(script.as_str().unwrap_or_default()) {
            // An argument may hold a whole command, as in `concurrently "npm run unit"`.
            let words = invocation.words().flat_map(str::split_whitespace);
            names.extend(words.filter(|word| scripts.contains_key(*word)).map(String::from));
        }
    }
    names.iter().any(|name| old["scripts"][name] != new["scripts"][name])
        || differ_at(&old, &new, &["/jest", "/mocha", "/ava", "/tap", "/nyc", "/c8"])
        || shrank(&old, &new, "/workspaces")
}

/// Whether a change of `Cargo.toml` may keep tests from being built or run.
fn changes_cargo_tests(old: &str, new: &str) -> bool {
    let old = parse_toml(old);
    let new = parse_toml(new);
    let settings =
        ["/package/autotests", "/workspace/default-members", "/workspace/exclude", "/profile/test"];
    let lists = ["/workspace/members", "/test", "/features/default"];
    differ_at(&old, &new, &settings)
        || lists.iter().any(|list| shrank(&old, &new, list))
        || disabled_test_switches(&new) > disabled_test_switches(&old)
}

/// Counts the `test`, `doctest` and `harness` keys that are `false` in the targets of a `Cargo.toml`.
fn disabled_test_switches(manifest: &Value) -> usize {
    let mut targets = vec![&manifest["lib"]];
    for kind in ["bin", "test"] {
        targets.extend(manifest[kind].as_array().into_iter().flatten());
    }
    let switches =
        targets.into_iter().flat_map(|target| ["test", "doctest", "harness"].map(|key| &target[key]));
    switches.filter(|switch| **switch == false).count()
}

/// Returns the lines of one section of an INI file.
fn ini_section<'a>(text: &'a str, header: &str) -> Vec<&'a str> {
    text.lines()
        .skip_while(|line| line.trim() != header)
        .skip(1)
        .take_while(|line| !line.starts_with('['))
        .collect()
}

/// Returns the lines of a Maven or Gradle file that concern which tests run.
fn jvm_test_settings(text: &str) -> Vec<&str> {
    let concerns_tests = pattern!(
        r"(?i)surefire|failsafe|skip|ignoreFailures|FailureIgnore|<(?:in|ex)cludes?>|<(?:excluded)?groups>|(?:ex|in)clude(?:Tests|Tags)|\bexclude\s*\(?\s*.\*|onlyIf|enabled\s*=?\s*false|useJUnit"
    );
    text.lines().map(str::trim).filter(|line| concerns_tests.is_match(line)).collect()
}
