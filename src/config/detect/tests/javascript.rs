//! Package managers, test scripts and workspaces.

use serde_json::json;

use super::{check_setup, check_verify, of};

const JEST: &str = "--verbose --reporters=default --bail=0 --passWithNoTests";
const MOCHA: &str = "--reporter=spec --no-bail --no-watch";

#[test]
fn the_lockfile_or_the_manifest_picks_the_manager() {
    let package = ("package.json", r#"{"dependencies": {"a": "1"}}"#);
    let npm = ("package-lock.json", "");
    let berry = ("yarn.lock", "#\n__metadata:\n");
    check_setup(&[
        (&[("package.json", "{")], "", &[]),
        (&[package], "npm install --no-package-lock", &["package.json"]),
        (&[package, npm], "npm ci", &["package-lock.json"]),
        (
            &[package, npm, ("pnpm-lock.yaml", "")],
            "CI=true pnpm install --frozen-lockfile",
            &["pnpm-lock.yaml"],
        ),
        (&[package, ("yarn.lock", "")], "yarn install --frozen-lockfile", &["yarn.lock"]),
        (&[package, berry], "yarn install --immutable", &["yarn.lock"]),
        (&[package, ("bun.lockb", "\0")], "bun install --frozen-lockfile", &["bun.lockb"]),
        (
            &[("package.json", r#"{"packageManager": "npm@11.0.0"}"#), berry, npm],
            "npm ci",
            &["package-lock.json"],
        ),
    ]);
}

#[test]
fn scripts_run_once_and_to_the_end() {
    let called = |options: &str| format!("CI=true npm run test -- {options}");
    let copied = |line: &str| format!("CI=true npm exec --call '{line}'");
    let as_written = "CI=true npm run test";
    let none = "node --test";
    for (scripts, verify) in [
        (json!({"test": "tsc && cross-env A=1 jest"}), &*called(JEST)),
        (json!({"test": "node --no-warnings node_modules/jest/bin/jest.js"}), &called(JEST)),
        (json!({"test": "vitest --run --dir dev"}), &called("--reporter=verbose --bail=0 --passWithNoTests")),
        (json!({"test": "nyc mocha --parallel"}), &called(MOCHA)),
        (json!({"test": "jest --watchAll --bail src"}), &copied(&format!("jest src {JEST}"))),
        (json!({"test": r#"mocha -R dot "a  b/*.js""#}), &copied(&format!(r#"mocha "a  b/*.js" {MOCHA}"#))),
        (json!({"pretest": "tsc", "test": "node --test --watch"}), &copied("(tsc) && node --test")),
        (json!({"test": "npm run unit", "unit": "jest"}), &copied(&format!("jest {JEST}"))),
        (
            json!({"test": "node --test && eslint"}),
            &copied("failed=0; { node --test || failed=1; } && eslint && exit $failed"),
        ),
        (json!({"test": "jest | tee log"}), as_written),
        (json!({"test": "node scripts/jest.js"}), as_written),
        (json!({"test": "npm run test && npm run test"}), as_written),
        (json!({"test": "ava --watch", "test:ci": "ava"}), "CI=true npm run test:ci"),
        (json!({"test": "npm run unit", "unit": "cd a && jest --watch"}), none),
        (json!({"test": "echo \"Error: no test specified\" && exit 1"}), none),
        (json!({"test": 7}), none),
    ] {
        let package = json!({"scripts": scripts}).to_string();
        assert_eq!(of(&[("package.json", &package), ("test/a.js", "")]).verify.unwrap(), verify, "{scripts}");
    }
}

#[test]
fn a_runner_needs_no_script_and_no_tests() {
    let mocha = ("package.json", r#"{"devDependencies": {"mocha": "10"}}"#);
    let old = ("package.json", r#"{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "^3.2.0"}}"#);
    check_verify(&[
        (&[old, ("test/a.js", "")], "CI=true npm run test -- --reporter=spec"),
        (
            &[mocha, ("yarn.lock", "")],
            &format!("CI=true yarn exec -- bash -c 'mocha {MOCHA} --file=/dev/null'"),
        ),
        (&[("package.json", "{}"), ("bun.lock", "")], "AGENT=0 bun test --pass-with-no-tests"),
    ]);
}

#[test]
fn workspace_members_are_tested_one_by_one() {
    let tested = r#"{"scripts": {"test": "jest"}}"#;
    let members = ["p/a b/package.json", "p/c/package.json", "p/c/d/package.json"].map(|path| (path, tested));
    let with = |root: [(&'static str, &'static str); 2]| [&root[..], &members].concat();
    let runs_members = r#"{"workspaces": ["p/*", "!p/c"], "scripts": {"test": "npm test --workspaces"}}"#;
    let pnpm = format!("CI=true pnpm run test {JEST}");
    check_verify(&[
        (
            &with([("package.json", runs_members), ("p/e/package.json", "{}")]),
            &format!("cd './p/a b' && CI=true npm run test -- {JEST}"),
        ),
        (
            &with([
                ("package.json", "{}"),
                ("pnpm-workspace.yaml", "packages:\n  # All.\n  - 'p/*'\nother:\n  - p/c/d"),
            ]),
            &format!(
                "failed=0; (cd './p/a b' && {pnpm}) || failed=1; (cd ./p/c && {pnpm}) || failed=1; exit $failed"
            ),
        ),
        (&with([("package.json", tested), ("pnpm-workspace.yaml", "packages: [p/*]")]), &pnpm),
    ]);
}
