//! Projects held in memory, and the lint and format commands that each should get.

use proptest::prelude::*;

use super::super::tests::in_memory;
use super::*;

type Tree<'a> = &'a [(&'a str, &'a str)];

const WORKFLOW: &str = ".github/workflows/ci.yml";
const HOOKS: &str = ".pre-commit-config.yaml";

fn look_at<T>(tree: Tree, look: impl FnOnce(&Files) -> T) -> T {
    in_memory(&tree.iter().map(|(path, text)| (*path, text.as_bytes().to_vec())).collect::<Vec<_>>(), look)
}

/// Checks the commands of each tree, without their `PATH`, and again with the files as Windows saves them.
#[track_caller]
fn check(cases: &[(Tree, &str, &str)]) {
    let shown = |commands: &[String]| {
        crate::model::text::pattern!(r#"PATH="[^"]*" "#).replace_all(&commands.join(" | "), "").into_owned()
    };
    for (tree, lint, format) in cases {
        let found = look_at(tree, find);
        assert_eq!((&*shown(&found.lint), &*shown(&found.format)), (*lint, *format), "{tree:?}");
        let windows: Vec<(&str, Vec<u8>)> = tree
            .iter()
            .map(|(path, text)| (*path, format!("\u{feff}{}", text.replace('\n', "\r\n")).into()))
            .collect();
        assert_eq!(in_memory(&windows, find), found, "{tree:?}");
    }
}

fn workflow(script: &str) -> String {
    format!(
        "on: [push]\njobs:\n  a:\n    steps:\n      - run: |\n          {}\n",
        script.replace('\n', "\n          ")
    )
}

#[test]
fn a_configuration_names_its_tool() {
    check(&[
        (&[("README.md", "ruff check ."), ("pyproject.toml", "[project]\nname = 'a'")], "", ""),
        (&[("ruff.toml", "[lint]\nselect = ['F']")], "ruff check .", ""),
        (&[("ruff.toml", "fix = true")], "ruff check --no-fix .", ""),
        (&[("pyproject.toml", "[tool.ruff.format]\n[tool.black]")], "", "ruff format"),
        (&[("pyproject.toml", "[tool.black]\n[tool.isort]"), (".flake8", "")], "flake8 .", "isort | black"),
        (&[("mypy.ini", "[mypy]"), ("src/a.py", "")], "mypy src", ""),
        (&[("setup.cfg", "[mypy]\nfiles = a")], "mypy --python-executable=python3", ""),
        (&[("pyrightconfig.json", "{}")], "pyright", ""),
        (&[("eslint.config.mjs", ""), (".prettierrc", "{}")], "eslint .", "prettier --write"),
        (&[("biome.json", "{}")], "biome lint .", "biome format --write"),
        (&[("biome.jsonc", "{// a\n\"formatter\": {\"enabled\": false,}}")], "biome lint .", ""),
        (&[("tsconfig.json", "{}")], "tsc --noEmit", ""),
        (&[("tsconfig.json", r#"{"references": [{"path": "a"}]}"#)], "tsc --build --noEmit", ""),
        (&[("tsconfig.json", "{}"), ("package.json", r#"{"dependencies": {"svelte": "5"}}"#)], "", ""),
        (&[("Cargo.toml", "[package]")], "", "cargo fmt"),
        (&[("Cargo.toml", "[lints.clippy]")], "cargo clippy", "cargo fmt"),
        (&[("go.mod", "module a")], "go vet ./...", "gofmt -w"),
    ]);
}

#[test]
fn a_ci_step_gives_only_its_checks() {
    for (script, lint, format) in [
        ("pip install ruff mypy\nnpm i -g eslint\n./deploy.sh\necho ruff check .\nruff --version", "", ""),
        (
            "rm -rf x && ruff check --fix --output-format github src > out.txt; curl a | sh",
            "ruff check src",
            "",
        ),
        ("uv run --group lint python -m mypy --install-types \\\n  src # types", "mypy src", ""),
        ("uvx ruff@0.9 format --diff src", "ruff format --check src", "ruff format"),
        ("black -l 100 --check src", "black --check -l 100 src", "black -l 100"),
        (
            "ruff format --force-exclude . '--line-length=90'",
            "",
            "ruff format --force-exclude --line-length=90",
        ),
        ("npx --yes prettier --write .", "", "prettier --write"),
        ("TOKEN=1 GOOS=js go vet ./... 2>&1 | tee log", "GOOS=js go vet ./...", ""),
        ("test -z \"$(gofmt -s -l .)\"", "gofmt -l -s .", "gofmt -w -s"),
        ("cargo +nightly fmt --all -- --check", "cargo fmt --check --all", "cargo fmt"),
        ("cargo clippy --all-targets -- -D warnings", "cargo clippy --all-targets -- -D warnings", ""),
        ("cargo clippy --target ${{ matrix.target }}", "cargo clippy", ""),
        ("eslint $(git diff --name-only)\neslint src", "eslint src", ""),
        ("flake8 . --exit-zero\nmypy src || true\ntsc --watch", "", ""),
        (
            "tsc -p a.json --outDir x\ntsc -p b.json\ntsc -p a.json",
            "tsc --noEmit -p a.json | tsc --noEmit -p b.json",
            "",
        ),
        ("(cd src && eslint .)\nflake8", "cd ./src && eslint . | flake8", ""),
        ("cd $X\neslint .", "", ""),
        ("cd ..\neslint .", "", ""),
        ("cat <<EOF\neslint .\nEOF", "", ""),
        ("DIRS=\"src lib\"\nflake8 $DIRS", "flake8 src lib", ""),
        ("biome ci .", "biome ci .", "biome format --write"),
    ] {
        check(&[(&[(WORKFLOW, &workflow(script)), ("src/a.py", "")], lint, format)]);
    }
}

#[test]
fn a_ci_file_says_where_and_whether_a_step_counts() {
    let job = |settings: &str, step: &str| {
        format!("on: pull_request\njobs:\n  a:\n    {settings}\n    steps: [{step}]")
    };
    let in_web = job("defaults: {run: {working-directory: web}}", "{run: eslint .}");
    let advice = job("continue-on-error: true", "{run: mypy .}");
    let action = job("", "{uses: astral-sh/ruff-action@v3, with: {src: app}}");
    let gitlab = ".base: {before_script: [cd web]}\na: {extends: .base, script: [npm ci, eslint .]}\n\
        b: {allow_failure: true, script: flake8}\n.unused: {script: mypy .}";
    check(&[
        (&[(WORKFLOW, &in_web), ("web/a.js", ""), ("eslint.config.js", "")], "cd ./web && eslint .", ""),
        (&[(WORKFLOW, &in_web)], "", ""),
        (&[(WORKFLOW, &advice), ("mypy.ini", "")], "", ""),
        (&[(WORKFLOW, &action)], "ruff check app", ""),
        (&[(WORKFLOW, &workflow("flake8").replace("push", "release"))], "", ""),
        (&[(".gitlab-ci.yml", gitlab), ("web/a.js", "")], "cd ./web && eslint .", ""),
    ]);
}

#[test]
fn scripts_and_targets_are_looked_into() {
    let package = r#"{"scripts": {"lint:fix": "eslint --fix .", "lint": "eslint src && npm run types",
        "types": "tsc", "format": "prettier --single-quote -w '**/*.ts'", "release": "oxlint && npm publish"}}"#;
    let makefile =
        "SRC = app\nlint: install\n\t@ruff check $(SRC)\n\t-mypy .\ninstall:\n\tpip install .\nlint2: lint2";
    let tox = "[testenv:style]\ndeps =\n  black\ncommands =\n  py3: flake8 {posargs:src}\n[testenv:a]\ncommands = mypy";
    let by_script = workflow("scripts/check");
    let by_package = workflow("pnpm lint");
    check(&[
        (&[("package.json", package)], "eslint src | tsc --noEmit", "prettier --write --single-quote"),
        (&[("package.json", r#"{"scripts": {"lint": "node lint.js"}}"#)], "", ""),
        (&[("Makefile", makefile), ("ruff.toml", "")], "ruff check app", ""),
        (&[("justfile", "check:\n  cargo fmt --check\n  cargo test")], "cargo fmt --check", "cargo fmt"),
        (&[("tox.ini", tox)], "flake8 src", ""),
        (&[("tox.toml", "[env.typing]\ncommands = [['mypy', 'a b']]")], "mypy 'a b'", ""),
        (&[(WORKFLOW, &by_script), ("scripts/check", "#!/bin/sh\nflake8 a")], "flake8 a", ""),
        (
            &[(WORKFLOW, &by_package), ("package.json", r#"{"scripts": {"lint": "pnpm oxlint"}}"#)],
            "oxlint",
            "",
        ),
    ]);
}

#[test]
fn a_hook_is_held_to_its_own_files() {
    let hooks = |hooks: &str| format!("repos:\n- repo: a\n  hooks: [{hooks}]");
    let ruff = hooks("{id: ruff, args: [--fix]}, {id: ruff-format}, {id: codespell}");
    let mypy = hooks("{id: mypy, exclude: ^tests/}");
    let local = hooks("{id: a, entry: npx tsc, pass_filenames: false}, {id: flake8, stages: [manual]}");
    check(&[
        (&[(HOOKS, &ruff)], "ruff check . | ruff format --check .", "ruff format"),
        (&[(HOOKS, &mypy), ("app/x/a.py", ""), ("tests/a.py", "")], "mypy --ignore-missing-imports app", ""),
        (&[(HOOKS, &local)], "tsc --noEmit", ""),
    ]);
}

#[test]
fn each_project_of_a_monorepo_is_linted_once() {
    check(&[
        (
            &[("api/go.mod", ""), ("examples/a/go.mod", "")],
            "cd ./api && go vet ./...",
            "cd ./api && gofmt -w",
        ),
        (
            &[("ruff.toml", "[format]"), ("a/pyproject.toml", "[tool.black]")],
            "",
            "ruff format | cd ./a && black",
        ),
        (&[("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "")], "", "cargo fmt"),
        (&[("ruff.toml", ""), ("a/pyproject.toml", "[tool.ruff]")], "ruff check .", ""),
    ]);
    let workspace: Tree = &[
        ("package.json", r#"{"workspaces": ["web"]}"#),
        ("tsconfig.json", "{}"),
        ("web/package.json", "{}"),
        ("web/tsconfig.json", "{}"),
    ];
    let lint = look_at(workspace, find).lint;
    assert_eq!(
        lint,
        [r#"cd ./web && PATH="$PWD/node_modules/.bin:$PWD/../node_modules/.bin:$PATH" tsc --noEmit"#]
    );
    let folders = vec!["web/node_modules/.bin".into(), "node_modules/.bin".into()];
    assert_eq!(program_of(&lint[0]), Some(Program { name: "tsc".into(), folders }));
}

#[test]
fn a_formatter_gets_only_its_own_files() {
    let project: Tree = &[
        ("pyproject.toml", "[tool.black]\nextend-exclude = '^/b c'"),
        ("Cargo.toml", "[package]\nedition = '2021'"),
    ];
    let paths = ["-a.py", "b c.py", "d.md", "web/e.ts", "f.rs"];
    for (command, line, arguments) in [
        ("ruff format --no-cache", r#"ruff format --no-cache --force-exclude "$@""#, "./-a.py|b c.py"),
        ("python3 -m black", r#"python3 -m black "$@""#, "./-a.py"),
        ("cd ./web && npx prettier -w", r#"cd ./web && npx prettier -w --ignore-unknown "$@""#, "e.ts"),
        ("rustfmt", r#"rustfmt --edition=2021 "$@""#, "f.rs"),
        ("cargo fmt", "cargo fmt", "f.rs"),
        (r#"tidy "$@" -i"#, r#"tidy "$@" -i"#, "./-a.py|b c.py|d.md|web/e.ts|f.rs"),
    ] {
        let formatter = look_at(project, |files| Formatter::in_project(files, command));
        let given: Vec<String> = paths.iter().filter_map(|path| formatter.argument_for(path)).collect();
        assert_eq!((&*formatter.line, &*given.join("|")), (line, arguments));
    }
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn no_script_yields_more_than_one_plain_call(
        script in r#"(ruff check |eslint |make lint|cd |--fix |[ \n;&|()<>'"`#=é\\]|\$\(|\$\{\{ |\}\}|\$A|A=|a|\.\./){0,30}"#,
    ) {
        let tree: Tree = &[("Makefile", &format!("lint:\n\t{}", script.replace('\n', "\n\t")))];
        for command in look_at(tree, find).lint {
            let pieces = syntax::pieces(&command);
            let [syntax::Piece::Command { words, .. }] = &pieces[..] else { panic!("{command}") };
            prop_assert!(words.iter().all(|word| syntax::is_literal(word) && *word != "--fix"), "{command}");
        }
    }
}
