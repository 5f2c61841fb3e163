//! Repositories with projects in their subfolders.

use super::*;

const JS: &str = r#"{"scripts": {"test": "ava"}}"#;
const NPM: &str = "CI=true npm run test";
const GO: &str = "go test -v -count=1 ./...";
const UNITTEST: &str = "class T(TestCase):\n  def test_a(self): pass";

fn all(commands: &[&str]) -> String {
    run_all(commands.iter().map(|command| command.to_string()).collect()).unwrap()
}

#[test]
fn every_project_is_tested_in_its_own_folder() {
    let web = format!("cd ./web && {NPM}");
    let api = "cd ./services/api && { python3 -m unittest discover -v -s tests/ || [ $? -eq 5 ]; }";
    let api_files = [("services/api/pyproject.toml", ""), ("services/api/tests/test_a.py", UNITTEST)];
    let tools = [("pyproject.toml", "[tool.ruff]"), ("package.json", "{}"), ("run.py", "")];
    check_verify(&[
        (&api_files, api),
        (&[&api_files[..], &tools].concat(), api),
        (&[&api_files[..], &[("web/package.json", JS)]].concat(), &all(&[api, &web])),
        (&[("my app/Cargo.toml", "")], &format!("cd './my app' && {CARGO}")),
        (&[("Cargo.toml", ""), ("web/package.json", JS), ("web/a.test.js", "x")], &all(&[CARGO, &web])),
        (
            &[("go.mod", ""), ("a.go", ""), ("b/go.mod", ""), ("b/b_test.go", "x")],
            &all(&[GO, &format!("cd ./b && {GO}")]),
        ),
        (
            &[("Cargo.toml", ""), ("b/Cargo.toml", ""), ("b/src/lib.rs", "#[test]")],
            &all(&[CARGO, &format!("cd ./b && {CARGO}")]),
        ),
        (&[("lib/Makefile", "test:"), ("lib/tests/a.c", "x")], "cd ./lib && make -k test"),
        (
            &[
                ("Makefile", "test:\n\t./run\nall:\n\tmake -C web test"),
                ("web/package.json", JS),
                ("web/a.test.js", "x"),
            ],
            &all(&["make -k test", &web]),
        ),
    ]);
}

#[test]
fn what_a_command_above_tests_is_not_tested_twice() {
    let web = [("web/package.json", JS), ("web/a.test.js", "x")];
    let workspace = r#"{"workspaces": ["web"], "scripts": {"test": "ava"}}"#;
    let delegating = r#"{"scripts": {"test": "npm test --prefix web"}}"#;
    check_verify(&[
        (&[("Cargo.toml", "[workspace]"), ("b/Cargo.toml", ""), ("b/tests/a.rs", "x")], CARGO),
        (&[("a/Cargo.toml", "[workspace]"), ("a/b/Cargo.toml", "")], &format!("cd ./a && {CARGO}")),
        (
            &[("pom.xml", ""), ("b/pom.xml", ""), ("b/src/test/A.java", "x")],
            "mvn --batch-mode --fail-at-end test",
        ),
        (&[web[0], web[1], ("package.json", workspace)], NPM),
        (&[web[0], web[1], ("package.json", delegating)], NPM),
        (&[web[0], web[1], ("Makefile", "test:\n\tcd web && npm test")], "make -k test"),
    ]);
}

#[test]
fn pytest_reaches_a_subfolder_unless_its_test_paths_leave_that_out() {
    for (config, is_run_apart) in [("", false), ("testpaths = tests", true), ("testpaths = tests api", false)]
    {
        let found =
            of(&[("pytest.ini", config), ("api/setup.py", ""), ("api/test_a.py", "def test_a(): pass")]);
        assert_eq!(found.verify.unwrap().contains("cd ./api"), is_run_apart, "{config}");
    }
}

#[test]
fn examples_tools_and_other_peoples_code_are_no_projects() {
    check_verify(&[
        (&[("examples/a/Cargo.toml", ""), ("tests/b/go.mod", ""), ("vendor/c/go.mod", "")], ""),
        (&[("tools/requirements.txt", "requests"), ("site/package.json", "{}")], ""),
        (&[("lib/.git", ""), ("lib/a/Cargo.toml", "")], ""),
        (&[("Cargo.toml", ""), ("site/package.json", JS)], CARGO),
        (&[("package.json", JS), ("android/build.gradle", ""), ("android/src/test/A.java", "x")], NPM),
    ]);
}

#[test]
fn each_project_is_set_up_in_its_own_folder() {
    let tree =
        [("package.json", "{}"), ("package-lock.json", ""), ("web/package.json", JS), ("web/yarn.lock", "")];
    let setup = "npm ci && (cd ./web && yarn install --frozen-lockfile)";
    check_setup(&[(&tree, setup, &["package-lock.json", "web/yarn.lock"])]);
}
