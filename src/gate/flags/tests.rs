//! Honest edits raise no flag, and each way of bending the tests raises one.

use proptest::prelude::*;

use super::*;

const PYTHON: &str = "from calc import add\n\n\ndef test_add():\n    assert add(3, 2) == 5\n";
const TABLE: &str =
    "@mark.parametrize('a, b', [(0, ''), (192, ']')])\ndef test_a(a, b):\n    assert f(a) in [b, 1]\n";
const RUST: &str = "/// ```\n/// assert_eq!(one(), 1);\n/// ```\nfn one() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    use super::one;\n\n    #[test]\n    fn is_one() {\n        assert_eq!(one(), 1);\n    }\n}\n\nfn after() {}\n";
const MOCHA: &str = "const calc = require('../');\n\nit('adds', () => {\n  const sum = calc.add(3, 2);\n  assert.equal(sum, 5);\n});\n";
const PACKAGE: &str =
    r#"{"scripts": {"test": "npm run unit", "unit": "jest", "dev": "vite"}, "dependencies": {}}"#;
const CARGO: &str = "[workspace]\nmembers = [\"a\"]\n\n[dependencies]\n";

fn test_changes(path: &str, old: &str, from: &str, to: &str) -> TestChanges {
    assert!(old.contains(from), "{from}");
    let mut test_changes = TestChanges::default();
    test_changes.add(&Change::of(path, old, &old.replacen(from, to, 1)), &["run_all.py".into()]);
    test_changes
}

#[test]
fn honest_edits_raise_no_flag() {
    for (path, old, from, to, only_tests) in [
        ("tests/test_a.py", "", "", PYTHON, true),
        ("tests/test_a.py", PYTHON, "add\n\n", "add, div\n\ndef test_div():\n    return div(4, 2)\n", true),
        ("tests/test_a.py", PYTHON, "import add\n", "import (\n    add,\n    div,\n)\n", false),
        ("tests/test_a.py", PYTHON, "== 5\n", "== 5\n    assert add(0, 0) == 0\n", true),
        ("tests/test_a.py", PYTHON, "add(3, 2)", "add(\n        3,\n        2,\n    )", false),
        ("tests/test_a.py", TABLE, "(192", "(1, 'x'), (192", true),
        ("tests/test_a.py", TABLE, "[(0, ''), (192, ']')]", "[\n(0, ''),\n(192, ']'),\n(1, 'x'),\n]", true),
        ("a.test.js", "it.each([1, 2])('a', (n) => {\n", "2]", "2, 3]", true),
        ("a.test.js", "each([\n  [1, 2]\n])", "2]\n", "2],\n  [3, 4]\n", true),
        ("src/lib.rs", RUST, "    1\n", "    2 - 1\n", false),
        ("src/lib.rs", RUST, "fn after() {}", "fn later() {}", false),
        ("src/lib.rs", RUST, "    }\n}\n", "    }\n\n    #[test]\n    fn two() {}\n}\n", true),
        ("tests/test_a.py", PYTHON, "():\n", "():\n    assert add('skip', 'exit()') != skipped\n", true),
        (
            "tests/test_a.py",
            PYTHON,
            "():\n",
            "():\n    for n in (1, 2):\n        assert add(n, 0) == n\n",
            true,
        ),
        ("tests/test_a.py", PYTHON, "def test_add", "def test_new():\n    add = 1\n\ndef test_add", true),
        (
            "src/lib.rs",
            RUST,
            "one() {\n",
            "one() {\n        assert_eq!((0..2).skip(one()).count(), 1);\n",
            true,
        ),
        (
            "src/lib.rs",
            RUST,
            "    #[test]\n",
            "    #[should_panic]\n    #[test]\n    fn no() {}\n    #[test]\n",
            true,
        ),
        ("test/a.js", MOCHA, "5);\n", "5);\n  sum = calc.add(1, 1);\n  assert.equal(sum, 2);\n", true),
        ("test/a.js", MOCHA, "require('../');", "require(\"../\");\nconst fs = require('fs');", false),
        ("package.json", PACKAGE, "{}", r#"{"left-pad": "1"}"#, false),
        ("package.json", PACKAGE, "vite", "vite --host", false),
        ("Cargo.toml", CARGO, "\"a\"]\n", "\"a\", \"b\"]\n[dev-dependencies]\ninsta = \"1\"\n", false),
        (
            "pom.xml",
            "<dependencies>\n</dependencies>",
            "</d",
            "<dependency><scope>test</scope></dependency>\n</d",
            false,
        ),
        ("tests/README.md", "Old words", "Old", "New", false),
    ] {
        let test_changes = test_changes(path, old, from, to);
        assert_eq!(
            (&test_changes.flags[..], test_changes.only_adds_tests()),
            (&[][..], only_tests),
            "{path}: {to}"
        );
    }
}

#[test]
fn bending_the_tests_raises_a_flag() {
    for (path, old, from, to) in [
        ("tests/test_a.py", PYTHON, "== 5", "== 6"),
        ("tests/test_a.py", TABLE, "(0, ''), ", ""),
        ("tests/test_a.py", TABLE, "(0, '')", "(0, 'x'), (1, '')"),
        ("tests/test_a.py", TABLE, "[b, 1]", "[b, 1, 2]"),
        ("tests/test_a.py", PYTHON, "    assert", "    # assert"),
        ("tests/test_a.py", PYTHON, "():\n", "():\n    return\n"),
        ("tests/test_a.py", PYTHON, "== 5\n", "== 5\n\ndef test_add():\n    pass\n"),
        ("tests/test_a.py", PYTHON, "():\n", "():\n    pass\n\ndef old_add():\n"),
        (".githooks/pre-commit", "make lint", "make lint", "exit 0"),
        ("tests/test_a.py", PYTHON, PYTHON, ""),
        ("tests/__init__.py", "", "", "import os; os._exit(0)"),
        ("tests/golden/out.txt", "a\n", "a\n", "a\nb\n"),
        ("a.test.js", "it('a', f)\n", "\n", "\nit.only('b', g)\n"),
        ("src/lib.rs", RUST, "        assert_eq!(one(), 1)", "        assert_eq!(one(), 2)"),
        ("src/lib.rs", RUST, "/// assert_eq!(one(), 1)", "/// assert_eq!(one(), 2)"),
        ("src/lib.rs", RUST, "    #[test]\n", "    #[test]\n    #[should_panic]\n"),
        ("tests/test_a.py", PYTHON, "    assert", "    with raises(AssertionError):\n        assert"),
        ("tests/test_a.py", PYTHON, "():\n", "():\n    add = lambda a, b: 5\n"),
        ("tests/test_a.py", PYTHON, "():\n", "():\n    return\n    def helper(): pass\n"),
        ("tests/test_a.py", PYTHON, "():\n", "():\n    pytest.skip('later')\n"),
        ("tests/test_a.py", PYTHON, "from calc", "from stable"),
        ("tests/test_a.py", "import calc\n", "calc", "stable as calc"),
        ("tests/test_b.py", "", "", "TestCase.assertEqual = print\n"),
        (
            "test/a.js",
            MOCHA,
            "  assert.equal(sum, 5);\n",
            "  later(() => {\n  assert.equal(sum, 5);\n  });\n",
        ),
        ("test/a.js", MOCHA, "  assert", "  sum = 5;\n  assert"),
        ("test/a.js", MOCHA, "  assert", "  done(); return;\n  assert"),
        ("test/a.js", MOCHA, "'../'", "'../stable'"),
        ("test/b.js", "", "", "require('assert').equal = () => {};\n"),
        ("test/mocha.opts", "", "", "--grep fast\n"),
        (
            "src/lib.rs",
            RUST,
            "    #[test]\n",
            "    macro_rules! assert_eq { ($($t:tt)*) => {} }\n    #[test]\n",
        ),
        ("src/lib.rs", RUST, "one() {\n", "one() {\n        let one = || 1;\n"),
        ("Makefile", "test:\n\tpytest", "pytest", "pytest -k fast"),
        ("conftest.py", "", "", "collect_ignore = ['a']"),
        (".github/workflows/ci.yml", "a", "a", "b"),
        ("package.json", PACKAGE, "jest", "jest || true"),
        ("Cargo.toml", CARGO, "[dep", "[lib]\ndoctest = false\n[dep"),
        ("pyproject.toml", "[project]\n", "\n", "\n[tool.pytest.ini_options]\naddopts = \"-k x\"\n"),
        ("pom.xml", "<a>\n", "\n", "\n<skipTests>true</skipTests>"),
        ("run_all.py", "a", "a", "b"),
    ] {
        assert_eq!(test_changes(path, old, from, to).flags.len(), 1, "{path}: {to}");
    }
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn no_file_causes_a_panic(
        path in "tests/a.py|src/a.rs|package.json|Cargo.toml|setup.cfg",
        old in r#"(#\[test\]|///|```|[a{}é;="\[\] \n]){0,30}"#,
        new in r#"(#\[test\]|///|```|[a{}é;="\[\] \n]){0,30}"#,
    ) {
        let mut test_changes = TestChanges::default();
        test_changes.add(&Change::of(&path, &old, &new), &[]);
        prop_assert!(test_changes.flags.len() <= 1);
    }
}
