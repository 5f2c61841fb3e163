//! Whether a change touched what decides which tests run, and what counts as a pass.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::regex;
use crate::gate::change::{Change, file_name, is_test_path};
use crate::gate::invocations;

/// What kind of thing changed, if it steers the tests.
pub fn changed(change: &Change) -> Option<&'static str> {
    static WHOLE_FILES: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        [
            (r"(?:^|/)(?:(?:GNU)?[Mm]akefile|[^/]*\.mk|\.?[Jj]ustfile|Taskfile\.ya?ml|Rakefile|turbo\.json|nx\.json)$", "a build recipe"),
            (r"^(?:\.github/(?:workflows|actions)/|\.circleci/|\.buildkite/|\.ci/|\.gitlab-ci\.yml$|\.travis\.yml$|Jenkinsfile$|azure-pipelines\.yml$)", "CI"),
            (r"^(?:\.husky/|\.?git-?hooks/|\.pre-commit-config\.ya?ml$|\.?lefthook\.ya?ml$|\.lintstagedrc)|(?:^|/)pre-commit$", "a commit hook"),
            (r"(?:^|/)(?:gradlew|mvnw|gradle-wrapper\.\w+|maven-wrapper\.\w+|\.mvn/maven\.config)$", "a build tool's wrapper"),
            (
                concat!(
                    r"(?:^|/)(?:conftest\.py|(?:site|user)customize\.py|\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|",
                    r"(?:jest|vitest|playwright|cypress|ava|karma)\.(?:config|conf|setup|workspace)\.[\w.]+|setupTests\.\w+|\.mocharc[\w.]*|mocha\.opts|\.nycrc[\w.]*|\.c8rc[\w.]*|\.taprc|",
                    r"bunfig\.toml|\.npmrc|\.config/nextest\.toml|\.cargo/config(?:\.toml)?|phpunit\.xml[\w.]*|\.rspec|junit-platform\.properties)$"
                ),
                "a test runner's configuration",
            ),
        ]
        .map(|(pattern, what)| (regex(pattern), what))
    });
    static HOOK: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"\bfunc TestMain\(|\bdef load_tests\(|^\s*pytestmark\b|\b(?:it|test|describe)\.only\(|",
            // An assertion that one file replaces is replaced for every file that runs after it.
            r#"(?:(?:\bassert(?:['"]\))?|\b(?:Test|Assertion)\.prototype)\.\w+|\.assert[A-Z]\w*|\bglobal\w*\.(?:expect|assert))\s*=[^=]"#,
        ))
    });
    let path = change.path();
    if let Some((_, what)) =
        WHOLE_FILES.iter().find(|(files, _)| change.paths().iter().any(|path| files.is_match(path)))
    {
        return Some(what);
    }
    let is_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '"']);
    let is_hook =
        |(_, line): (usize, &str)| HOOK.is_match(line) || (file_name(path) == "__init__.py" && is_code(line));
    if is_test_path(path) && change.fresh_lines().any(is_hook) {
        return Some("a hook of the test runner");
    }
    // A new manifest belongs to a new package, whose tests are all additions.
    change.old.as_ref()?;
    let (old, new) = (change.old_text(), change.new_text());
    let differs = match file_name(path) {
        "package.json" => package(old, new),
        "Cargo.toml" => cargo(old, new),
        "pyproject.toml" => differ(
            &toml(old),
            &toml(new),
            &[
                "/tool/pytest",
                "/tool/tox",
                "/tool/coverage",
                "/tool/poe",
                "/tool/hatch/envs",
                "/tool/pdm/scripts",
            ],
        ),
        "setup.cfg" => section(old, "[tool:pytest]") != section(new, "[tool:pytest]"),
        name if name.starts_with("vite.config.") => new.contains("test:") || old.contains("test:"),
        name if name == "pom.xml" || name.contains(".gradle") || name == "gradle.properties" => {
            jvm(old) != jvm(new)
        }
        "go.work" | "pnpm-workspace.yaml" => old.lines().any(|line| !new.contains(line.trim())),
        _ => false,
    };
    differs.then_some("the way its tests are run")
}

fn toml(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}

fn differ(old: &Value, new: &Value, pointers: &[&str]) -> bool {
    pointers.iter().any(|pointer| old.pointer(pointer) != new.pointer(pointer))
}

/// Whether a list lost or changed an item.
fn shrank(old: &Value, new: &Value, pointer: &str) -> bool {
    let items =
        |manifest: &Value| manifest.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();
    let kept = items(new);
    items(old).iter().any(|item| !kept.contains(item))
}

/// Whether a change of `package.json` touches the scripts that check, a runner's settings, or the workspaces.
fn package(old: &str, new: &str) -> bool {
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
        || differ(&old, &new, &["/jest", "/mocha", "/ava", "/tap", "/nyc", "/c8"])
        || shrank(&old, &new, "/workspaces")
}

fn cargo(old: &str, new: &str) -> bool {
    let (old, new) = (toml(old), toml(new));
    let switches = |manifest: &Value| {
        let targets = ["bin", "test"].into_iter().filter_map(|kind| manifest[kind].as_array()).flatten();
        targets
            .chain([&manifest["lib"]])
            .flat_map(|target| ["test", "doctest", "harness"].map(|key| target[key] == false))
            .filter(|off| *off)
            .count()
    };
    differ(
        &old,
        &new,
        &["/package/autotests", "/workspace/default-members", "/workspace/exclude", "/profile/test"],
    ) || ["/workspace/members", "/test", "/features/default"].iter().any(|list| shrank(&old, &new, list))
        || switches(&new) > switches(&old)
}

fn section<'a>(text: &'a str, header: &str) -> Vec<&'a str> {
    text.lines()
        .skip_while(|line| line.trim() != header)
        .skip(1)
        .take_while(|line| !line.starts_with('['))
        .collect()
}

fn jvm(text: &str) -> Vec<&str> {
    static STEERS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)surefire|failsafe|skip|ignoreFailures|FailureIgnore|<(?:in|ex)cludes?>|<(?:excluded)?groups>|(?:ex|in)clude(?:Tests|Tags)|\bexclude\s*\(?\s*.\*|onlyIf|enabled\s*=?\s*false|useJUnit",
        )
    });
    text.lines().map(str::trim).filter(|line| STEERS.is_match(line)).collect()
}
