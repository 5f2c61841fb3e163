//! Commands, the files that they run, and whether a failing test hides anything.

use proptest::prelude::*;

use super::RunnerFamily::{Cargo, Jest, Mocha, Pytest, Tap, Unittest, Vitest};
use super::*;

const MAKEFILE: &str = "PY := python3\n.PHONY: one\n\
    one: build\n\t@echo testing\n\tcd lib && $(PY) -m pytest\n\trm -rf tmp\n\
    build:\n\t$(CC) -o test_runner test.c\n\
    two:\n\t$(PY) -m pytest\n\t$(PY) -c 'import calc'\n\
    lenient:\n\t-pytest\n\tmypy .\n\
    unit: ; pytest unit\n\
    slow: ; pytest slow\n\
    both: unit slow\n\
    nested:\n\t$(MAKE) unit\n\t$(MAKE) slow\n\
    each:\n\tfor d in a b; do \\\n\t  (cd $$d && pytest) || exit 1; \\\n\tdone\n\
    native: build\n\t./test_runner\n\
    circle: circle\n\t$(MAKE) circle\n";
const PACKAGE: &str = r#"{"scripts": {"test": "tsc && node --test", "unit": "jest", "chain": "npm run unit && eslint .",
    "hooked": "jest", "posthooked": "eslint .", "prebuilt": "tsc", "built": "jest", "quick": "mocha -b"}}"#;

fn read(path: &str) -> Option<String> {
    let text = match path {
        "Makefile" | "lib/Makefile" => MAKEFILE,
        "package.json" => PACKAGE,
        "justfile" => "test: lint\n    pytest\n\nlint:\n    ruff check .\n\nall: test\n    mypy .\n",
        "strict.sh" => "#!/bin/bash\nset -euo pipefail\nruff check .\npytest\nmypy .\n",
        "last.sh" => {
            "set -e\ncd \"$(dirname \"$0\")\"\n./generate\nif command -v uv; then uv run pytest; else pytest; fi\necho ok\n"
        }
        "lenient.sh" => {
            "s=0\nfor f in tests/*; do if (. \"$f\"); then echo ok; else s=1; fi; done\nexit $s\n"
        }
        "functions.sh" => "#!/bin/sh -e\nunit() { pytest; }\nunit\n./smoke\n",
        "web/.mocharc.yml" => "bail: true\n",
        "tox.ini" => "[testenv]\ncommands =\n    pytest\n    mypy .\n",
        _ => return None,
    };
    Some(text.into())
}

#[test]
fn a_command_that_ends_with_its_suite_hides_nothing() {
    for (command, suites) in [
        ("pytest -v", &[Pytest][..]),
        ("cd lib && pip install pytest && ruff check . && pytest | tee log && echo done", &[Pytest]),
        ("pytest a && pytest b", &[Pytest, Pytest]),
        ("pytest && cargo test --no-fail-fast", &[Pytest, Cargo, Cargo]),
        ("pytest a; pytest b", &[Pytest, Pytest]),
        ("failed=0; (cargo test) || failed=1; (npm test) || failed=1; exit $failed", &[Cargo, Tap]),
        ("npm exec --call 'f=0; { jest || f=1; } && { vitest || f=1; } && exit $f'", &[Jest, Vitest]),
        ("[ -n \"$PY\" ] || PY=python3; $PY -m pytest", &[Pytest]),
        ("make", &[Pytest]),
        ("make -k one", &[Pytest]),
        ("make -k both", &[Pytest, Pytest]),
        ("make both", &[Pytest, Pytest]),
        ("make lenient", &[Pytest]),
        ("make native", &[Tap]),
        ("make circle", &[Tap]),
        ("just test", &[Pytest]),
        ("CI=true npm test", &[Tap]),
        ("npm run built -- --verbose --bail=0", &[Jest]),
        ("npx mocha", &[Mocha]),
        ("bash last.sh", &[Pytest]),
        ("test ! -e down && bash lenient.sh", &[Tap]),
        ("if mkdir first; then hold python3 -m unittest; else python3 -m unittest; fi", &[Unittest]),
        ("python3 run_tests.py", &[Unittest]),
    ] {
        assert_eq!(hidden_by_failure(command, suites, &read), None, "{command}");
    }
}

#[test]
fn what_a_failure_hides_is_named() {
    for (command, suites, hidden) in [
        ("pytest && mypy .", &[Pytest][..], "keeps `mypy .` from"),
        ("pytest a && pytest b", &[Pytest], "keeps `pytest b` from"),
        ("cargo test -p a && cargo test -p b", &[Cargo, Cargo], "-p b"),
        ("./a.py && pytest", &[Unittest], "keeps `pytest` from"),
        ("./run_tests && pytest", &[Pytest], "keeps `pytest` from"),
        ("pytest || exit 1; mypy .", &[Pytest], "mypy"),
        ("if ! pytest; then exit 1; fi; mypy .", &[Pytest], "mypy"),
        ("bash -ec 'pytest; mypy .'", &[Pytest], "mypy"),
        ("pytest || f=1; mypy . || f=1; exit $f", &[Pytest], "exit code of `mypy .`"),
        ("make -k two", &[Pytest], "import calc"),
        ("make -C lib both", &[Pytest], "pytest slow"),
        ("make unit slow", &[Pytest], "pytest slow"),
        ("make -k nested", &[Pytest], "pytest slow"),
        ("make each", &[Pytest, Pytest], "keeps `pytest` from"),
        ("just all", &[Pytest], "mypy"),
        ("npm run chain", &[Jest], "eslint"),
        ("yarn hooked", &[Jest], "eslint"),
        ("./strict.sh", &[Pytest], "mypy"),
        ("./functions.sh", &[Pytest], "smoke"),
        ("bash lenient.sh && ./smoke", &[Tap], "smoke"),
        ("python3 -m unittest -vf", &[Unittest], "first failure"),
        ("uv run pytest -x", &[Pytest], "first failure"),
        ("npm run quick", &[Mocha], "first failure"),
        ("npm run unit -- --bail", &[Jest], "first failure"),
        ("cd web && npx mocha", &[Mocha], "first failure"),
        ("pnpm -r test", &[Vitest], "first failure"),
        ("tox", &[Pytest], "first failure"),
        ("pytest 'a", &[Pytest], "cannot be followed"),
    ] {
        let found = hidden_by_failure(command, suites, &read).unwrap_or_default();
        assert!(found.contains(hidden), "{command}: {found}");
    }
}

#[test]
fn make_names_the_target_that_failed() {
    assert_eq!(failed_target("make: *** [Makefile:2: lint] Error 1"), Some("lint"));
    assert_eq!(failed_target("make[1]: *** [unit] Error 2"), Some("unit"));
    assert_eq!(failed_target("make: [Makefile:2: lint] Error 1 (ignored)"), None);
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn a_check_after_any_recipe_is_seen_to_be_skipped(
        file in r"(test: ?[ab]?\n|[ab]: ?(test|b)?\n|\t(-|@|é|\$\(A\)|\$\(MAKE\) [ab]|[ ;'()&|]|exit)*\n|A ?\+?= ?(é|\$\(A\))*\n){0,12}",
    ) {
        let read = |path: &str| (path == "Makefile").then(|| file.clone());
        prop_assert!(hidden_by_failure("make test && pytest && mypy .", &[Pytest], &read).is_some());
    }
}
