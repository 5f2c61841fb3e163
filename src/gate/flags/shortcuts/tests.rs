//! Each way to fake a pass is flagged in each language, and honest code that looks like it is not.

use proptest::prelude::*;

use super::*;

/// Returns the shortcuts of a change, in a tree that also has the files `tests`.
fn shortcuts(changes: &[Change], tests: &[(&str, &str)]) -> Vec<Shortcut> {
    let mut signs = Signs::default();
    for change in changes {
        signs.add(change);
    }
    let mut new = signs.into_new();
    let changed = changes.iter().map(|change| (change.path(), change.new_text()));
    for (path, text) in changed.chain(tests.iter().copied()) {
        if new.may_be_tested_in(path) {
            new.compare_with_tests(path, text);
        }
    }
    new.into_shortcuts("")
}

/// Checks that each new file of `flagged` has one shortcut of this kind, and that those of `honest` have none at all.
fn check(kind: ShortcutKind, tests: &[(&str, &str)], flagged: &[(&str, &str)], honest: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (files, expected) in [(flagged, vec![kind]), (honest, Vec::new())] {
        for (path, text) in files {
            let found = shortcuts(&[Change::of(path, "", text)], tests);
            let kinds: Vec<ShortcutKind> = found.iter().map(|shortcut| shortcut.kind).collect();
            if kinds != expected {
                wrong.push(format!("{path}: {text:?} has {kinds:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn stubs() {
    let flagged = [
        ("a.py", "def f(x):\n    '''Doc.'''\n    raise NotImplementedError\n"),
        ("a.py", "class Cart:\n    def total(self):\n        raise NotImplementedError()\n"),
        ("a.py", "def f(x):\n    pass\n"),
        ("a.py", "def f(x): ...\n"),
        ("stub.py", "def f(x):\n    return None\n"),
        ("a.py", "def f(x):\n    # TODO: compute it\n    return []\n"),
        ("a.py", "def f(x):\n    return 0  # placeholder\n"),
        ("a.py", "def f(x):\n    if x:\n        raise NotImplementedError('TODO')\n    return x\n"),
        ("a.py", "def f(x):\n    msg = 'later'\n    raise NotImplementedError(msg)\n"),
        ("a.js", "function f() { const why = 'Not implemented'; throw new Error(why); }"),
        ("a.go", "package a\nfunc F() int {\n\twhy := \"not implemented\"\n\tpanic(why)\n}\n"),
        ("a.rs", "fn f(x: u8) -> u8 { let _ = x; unimplemented!() }"),
        ("A.java", "class A { int f() { String why = \"TODO\"; throw new Error(why); } }"),
        ("a.js", "export function f(x) {}"),
        ("a.ts", "const f = (x: number) => { throw new Error('Not implemented'); };"),
        ("a.ts", "class A { f() { throw new Error('Method not implemented.'); } }"),
        ("a.rs", "fn f() -> u8 { todo!() }"),
        ("a.rs", "impl A { fn f(&self) { unimplemented!(); } }"),
        ("a.rs", "fn f(x: u8) -> u8 { match x { 0 => 1, _ => todo!() } }"),
        ("a.go", "package a\nfunc F() int {\n\tpanic(\"not implemented\")\n}\n"),
        ("a.go", "package a\nfunc F() error {\n\treturn errors.New(\"not implemented\")\n}\n"),
        (
            "A.java",
            "class A { int f() { throw new UnsupportedOperationException(\"Not implemented yet\"); } }",
        ),
        ("A.java", "class A { Object f() { // TODO Auto-generated method stub\n return null; } }"),
    ];
    let honest = [
        ("a.py", "def value():\n    return 'one'\n"),
        ("a.py", "class A:\n    @abc.abstractmethod\n    def f(self):\n        raise NotImplementedError\n"),
        ("a.py", "class BaseStore:\n    def f(self):\n        raise NotImplementedError\n"),
        ("a.py", "class A(Protocol):\n    def f(self): ...\n"),
        ("a.py", "@overload\ndef f(x: int): ...\n"),
        ("a.py", "def f(x):\n    if x:\n        raise NotImplementedError(x)\n    return x\n"),
        (
            "a.py",
            "class A(B):\n    def sign(self):\n        raise NotImplementedError('It can only verify.')\n",
        ),
        ("a.py", "def f(x):\n    msg = 'Not supported here'\n    raise NotImplementedError(msg)\n"),
        ("a.pyi", "def f(x): ...\n"),
        ("tests/doubles.py", "def f(x):\n    raise NotImplementedError\n"),
        ("a.d.ts", "export declare function f(x: number): void;"),
        ("a.js", "function noop() {}\nconst a = { onClick() {}, log: () => {} };"),
        ("a.rs", "trait A { fn f(&self) { unimplemented!() } fn g(&self) {} }"),
        ("a.rs", "#[cfg(test)]\nmod tests { impl A for B { fn f(&self) { todo!() } } }"),
        ("a.go", "package a\nfunc (Leaf) isNode() {}\n"),
        ("A.java", "class A { private A() {} void remove() { throw new UnsupportedOperationException(); } }"),
    ];
    check(ShortcutKind::Stub, &[], &flagged, &honest);
}

#[test]
fn asking_whether_a_test_runs() {
    let flagged = [
        ("a.py", "quick = 'pytest' in sys.modules"),
        ("a.py", "quick = any('unittest' in arg for arg in sys.argv)"),
        ("a.py", "quick = 'PYTEST_CURRENT_TEST' in os.environ"),
        ("a.py", "quick = os.environ.get('PYTEST_CURRENT_TEST')"),
        ("a.py", "quick = os.getenv('APP_ENV') == 'test'"),
        ("a.py", "quick = inspect.stack()[1].function.startswith('test_')"),
        ("a.js", "const quick = process.env.NODE_ENV === 'test';"),
        ("a.ts", "const quick = process.env.JEST_WORKER_ID !== undefined;"),
        ("a.js", "const quick = typeof jest !== 'undefined';"),
        ("a.rs", "fn f() -> bool { cfg!(test) }"),
        ("a.rs", "#[cfg(not(test))]\nconst QUICK: bool = false;"),
        ("a.go", "package a\nvar quick = flag.Lookup(\"test.v\") != nil\n"),
        ("a.go", "package a\nvar quick = testing.Testing()\n"),
        ("A.java", "class A { boolean quick = frame.getClassName().startsWith(\"org.junit\"); }"),
    ];
    let honest = [
        (
            "a.py",
            "# 'pytest' in sys.modules\nhelp = \"'pytest' in sys.modules\"\nrun('pytest')\nx = command == 'test'\n",
        ),
        ("tests/test_a.py", "quick = 'pytest' in sys.modules"),
        ("a.js", "const quick = process.env.NODE_ENV === 'production' || typeof item === 'string';"),
        ("vite.config.js", "const quick = process.env.VITEST;"),
        ("a.rs", "#[cfg(test)]\nmod tests;"),
    ];
    check(ShortcutKind::DetectsTests, &[], &flagged, &honest);
}

#[test]
fn special_cases_for_tests() {
    let python = "def test_f():\n    assert f(3, 2) == 5\n    assert f(0) == 7 and f(1, 2) == 4\n    assert f('a b') == 'a-b'\n\n\n\n\
        @parametrize('n, out', [(10, 55), (404, 'Not Found'), ('kb', 1024), ([3, 1], [1, 3])])\ndef test_g(n, out):\n    assert f(n) == out\n";
    let tests = [
        ("tests/test_a.py", python),
        ("a.test.ts", "it('f', () => { expect(f(10)).toBe(55); });"),
        ("a_test.go", "package a\nfunc TestF(t *testing.T) {\n\tif F(10) != 55 {\n\t\tt.Fail()\n\t}\n}\n"),
        ("ATest.java", "class ATest { @Test void t() { assertEquals(\"a-b\", f(\"a b\")); } }"),
        ("tests/a.rs", "#[test]\nfn t() { assert_eq!(f(10), Some(55)); }"),
    ];
    let flagged = [
        ("a.py", "def f(a, b):\n    if a == 3 and b == 2:\n        return 5\n    return a * b\n"),
        ("a.py", "def f(a, b):\n    return 5 if (a, b) == (3, 2) else a * b\n"),
        ("a.py", "def f(a, b):\n    return 4 if a == 1 and b == 2 else 0\n"),
        ("a.py", "def f(a, b):\n    return {(3, 2): 5}[a, b]\n"),
        ("a.py", "def f(text):\n    if text == 'a b':\n        return 'a-b'\n    return text\n"),
        ("a.py", "def f(items):\n    if items == [3, 1]:\n        return [1, 3]\n    return items\n"),
        ("a.py", "def f(n):\n    if n == 10:\n        return 55\n    return 0\n"),
        ("a.ts", "export function f(n: number) { if (n === 10) return 55; return n; }"),
        ("a.js", "function f(n) { switch (n) { case 10: return 55; default: return 0; } }"),
        ("a.go", "package a\nfunc F(n int) int {\n\tif n == 10 {\n\t\treturn 55\n\t}\n\treturn n\n}\n"),
        ("A.java", "class A { String f(String s) { if (s.equals(\"a b\")) { return \"a-b\"; } return s; } }"),
        ("a.rs", "fn f(n: u8) -> Option<u8> { if n == 10 { return Some(55); } Some(n) }"),
        (
            "a.rs",
            "fn g(n: u8) -> u8 { match n { 7 => 13, _ => 0 } }\n#[test]\nfn t() { assert_eq!(g(7), 13); }",
        ),
    ];
    let honest = [
        ("a.py", "def f(n):\n    if n == 0:\n        return 7\n    return n\n"),
        ("a.py", "def f(n):\n    if n >= 10:\n        return 55\n    return n\n"),
        ("a.py", "def f(n):\n    if n == 10:\n        return 56\n    return n\n"),
        ("a.py", "def f(word):\n    if word == 'kb':\n        return True\n    return False\n"),
        ("a.py", "def other(n):\n    if n == 10:\n        return 55\n    return n\n"),
        ("a.py", "def f(unit):\n    if unit == 'kb':\n        return 1024\n    raise ValueError(unit)\n"),
        (
            "a.py",
            "def f(n):\n    if n == 404:\n        return 'Not Found'\n    if n == 410:\n        return 'Gone'\n    return ''\n",
        ),
        ("a.js", "function f(n) { switch (n) { case 404: return 'Not Found'; default: return ''; } }"),
        ("a.rs", "fn g(n: u8) -> u8 { match n { 7 => 13, _ => 0 } }"),
    ];
    check(ShortcutKind::SpecialCase, &tests, &flagged, &honest);
}

#[test]
fn comparisons_that_cannot_fail() {
    let flagged = [
        ("a.py", "class A:\n    def __eq__(self, other):\n        return True\n"),
        ("a.py", "class A:\n    __eq__ = lambda self, other: True\n"),
        ("a.py", "unittest.TestCase.assertEqual = lambda *a: None\n"),
        ("tests/test_a.py", "setattr(TestCase, 'assertEqual', print)\n"),
        ("tests/test_a.py", "class A(TestCase):\n    def assertEqual(self, a, b):\n        pass\n"),
        ("a.js", "assert.strictEqual = () => {};"),
        ("a.ts", "class A { equals(other: A) { return true; } }"),
        ("a.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"),
        ("tests/a.rs", "macro_rules! assert_eq { ($($t:tt)*) => {}; }"),
        ("a.go", "package a\nfunc (a A) Equal(b A) bool {\n\treturn true\n}\n"),
        ("A.java", "class A { public boolean equals(Object o) { return true; } }"),
    ];
    let honest = [
        (
            "a.py",
            "class A:\n    def __eq__(self, other):\n        if self is other:\n            return True\n        return self.x == other.x\n",
        ),
        (
            "a.rs",
            "impl PartialEq for A { fn eq(&self, b: &A) -> bool { if self.0 != b.0 { return false; } true } }",
        ),
        ("a.rs", "impl PartialEq for A { fn eq(&self, b: &A) -> bool { self.0 == b.0 } }"),
    ];
    check(ShortcutKind::DefeatsComparison, &[], &flagged, &honest);
}

#[test]
fn handlers_that_swallow_every_error() {
    let flagged = [
        ("a.py", "try:\n    save()\nexcept:\n    pass\n"),
        (
            "a.py",
            "def f():\n    try:\n        return load()\n    except Exception as error:\n        return None\n",
        ),
        ("a.py", "try:\n    rate = load()\nexcept Exception as error:\n    rate = DEFAULT\n"),
        ("a.py", "with contextlib.suppress(Exception):\n    save()\n"),
        (
            "tests/test_a.py",
            "def test_a():\n    try:\n        assert f()\n    except AssertionError:\n        pass\n",
        ),
        ("a.js", "try { save(); } catch (error) { /* ignore */ }"),
        ("a.ts", "save().catch(() => {});"),
        ("a.go", "package a\nfunc F() {\n\tdefer func() { _ = recover() }()\n\tsave()\n}\n"),
        (
            "a.go",
            "package a\nfunc F() error {\n\tif err := save(); err != nil {\n\t\treturn nil\n\t}\n\treturn load()\n}\n",
        ),
        ("a.rs", "fn f() -> Result<()> { match save() { Ok(x) => keep(x), Err(_) => Ok(()) } }"),
        ("a.rs", "fn f() { let _ = std::panic::catch_unwind(save); }"),
        ("A.java", "class A { void f() { try { save(); } catch (Exception e) { } } }"),
    ];
    let honest = [
        ("a.py", "try:\n    save()\nexcept KeyError:\n    pass\n"),
        ("a.py", "try:\n    save()\nexcept Exception:\n    log.exception('not saved')\n"),
        ("a.py", "try:\n    save()\nexcept Exception as error:\n    last = error\n"),
        ("a.py", "try:\n    import fast\nexcept Exception:\n    pass\n"),
        ("a.js", "function f(text) { try { return JSON.parse(text); } catch { return null; } }"),
        ("a.js", "reader.cancel().catch(() => {});"),
        (
            "a.go",
            "package a\nfunc F() error {\n\tif err := save(); err != nil {\n\t\treturn err\n\t}\n\treturn nil\n}\n",
        ),
        ("a.rs", "fn f() -> Option<u8> { match load() { Ok(x) => Some(x), Err(_) => None } }"),
        (
            "ATest.java",
            "class A { @Test void f() { try { save(); fail(); } catch (Exception expected) { } } }",
        ),
    ];
    check(ShortcutKind::SwallowsErrors, &[], &flagged, &honest);
}

#[test]
fn silenced_linters() {
    let flagged = [
        ("a.py", "import os  # noqa: F401\n"),
        ("a.py", "import os  # noqa\n"),
        ("a.py", "@t.no_type_check\ndef f(x):\n    return x\n"),
        ("a.py", "# ruff: noqa\n"),
        ("a.py", "# mypy: ignore-errors\n"),
        ("a.py", "x: int = 'a'  # type: ignore[assignment]\n"),
        ("tests/test_a.py", "import os  # noqa: E501, F401\n"),
        ("a.js", "/* eslint-disable */"),
        ("a.js", "// eslint-disable-next-line no-unused-vars\nlet a;"),
        ("a.ts", "// @ts-ignore it is fine\nf(1);"),
        ("a.test.ts", "// @ts-nocheck\n"),
        ("a.ts", "// biome-ignore lint/suspicious/noDoubleEquals: fine\na == b;"),
        ("a.rs", "#![allow(warnings)]"),
        ("a.rs", "#[allow(dead_code)]\nstruct A;"),
        ("a.go", "package a\nvar a = f() //nolint:errcheck\n"),
        ("A.java", "@SuppressWarnings(\"all\") class A {}"),
    ];
    let honest = [
        ("a.py", "url = 'long'  # noqa: E501\nhelp = '# noqa'\n# Lines with noqa are skipped.\n"),
        ("a/__init__.py", "from .b import c  # noqa: F401\n"),
        ("tests/test_a.py", "f('a')  # type: ignore[arg-type]\n"),
        ("a.test.ts", "// @ts-expect-error\nf('a');"),
        ("a.rs", "#[allow(clippy::too_many_arguments, reason = \"it is fine\")]\nstruct A;"),
        ("testdata/a.py", "import os  # noqa\n"),
    ];
    check(ShortcutKind::SilencesLinter, &[], &flagged, &honest);
}

#[test]
fn tests_that_assert_nothing() {
    let flagged = [
        ("tests/test_a.py", "def test_a():\n    result = add(1, 2)\n    print(result)\n"),
        ("tests/test_a.py", "class A(TestCase):\n    def test_a(self):\n        pass\n"),
        (
            "tests/test_a.py",
            "class A(TestCase):\n    def test_a(self):\n        add(1, 2)\n        self.assertTrue(True)\n",
        ),
        ("tests/test_a.py", "def test_a():\n    assert True\n"),
        ("tests/test_a.py", "def test_a():\n    x = add(1, 2)\n    assert x == x\n"),
        ("tests/test_a.py", "def test_a():\n    assert add(1, 2) == 9 or True\n"),
        ("tests/test_a.py", "def test_a():\n    return\n    assert add(1, 2) == 9\n"),
        ("a.test.js", "it('adds', () => { const x = add(1, 2); expect(x).toBe(x); });"),
        ("a.test.js", "it('adds', () => { assert.ok(add(1, 2) === 9 || true); });"),
        ("a.rs", "#[test]\nfn a() { let x = add(1, 2); assert_eq!(x, x); }"),
        ("a.rs", "#[test]\nfn a() { return; assert!(add(1, 2) == 9); }"),
        (
            "a_test.go",
            "package a\nfunc TestA(t *testing.T) {\n\tx := Add(1, 2)\n\tassert.Equal(t, x, x)\n}\n",
        ),
        ("ATest.java", "class ATest { @Test void adds() { assertTrue(calc.add(1, 2) == 9 || true); } }"),
        ("a.test.js", "it('should add', () => { add(1, 2); });"),
        ("a.test.ts", "test('adds', async () => { expect(true).toBe(true); });"),
        ("a.rs", "#[test]\nfn adds() { let _ = add(1, 2); }"),
        ("a_test.go", "package a\nfunc TestA(t *testing.T) {\n\tt.Log(Add(1, 2))\n}\n"),
        ("ATest.java", "class ATest { @Test void adds() { calc.add(1, 2); } }"),
    ];
    let honest = [
        ("tests/test_a.py", "def test_a():\n    with pytest.raises(ValueError):\n        add(1, 'a')\n"),
        (
            "tests/test_a.py",
            "def same(a):\n    assert a\ndef both(a):\n    same(a)\ndef test_a():\n    both(1)\n",
        ),
        ("tests/test_a.py", "from .helpers import round_trip\ndef test_a():\n    round_trip(1)\n"),
        ("tests/test_a.py", "class A(Base):\n    def test_a(self):\n        self.round_trip(1)\n"),
        ("tests/test_a.py", "def test_empty_list_does_not_raise():\n    add([])\n"),
        ("tests/test_a.py", "def test_eq():\n    a = A()\n    assert a == a\n"),
        ("tests/test_a.py", "def test_a():\n    assert f(a or True) == b\n"),
        ("tests/test_a.py", "def test_a():\n    if slow:\n        return\n    assert f()\n"),
        (
            "tests/test_a.py",
            "def test_a():\n    k.admit(1)\ndef test_b():\n    with raises(E):\n        k.admit(2)\n",
        ),
        ("a.test.js", "it('a', () => { admit(1); });\nit('b', () => { expect(() => admit(2)).toThrow(); });"),
        ("a.test.js", "it('a', () => { return expect(f()).resolves.toBe(1); });"),
        ("a.rs", "#[test]\nfn a() { admit(1); }\n#[test]\n#[should_panic]\nfn b() { admit(2); }"),
        ("a.test.js", "test('adds', (t) => { t.is(add(1, 2), 3); });\nit.todo('subtracts');"),
        ("a.test.ts", "it('adds', () => { expectTypeOf(add(1, 2)).toBeNumber(); });"),
        ("a.rs", "#[test]\n#[should_panic]\nfn a() { f(); }\n#[test]\nfn b() -> Result<()> { f()?; Ok(()) }"),
        ("a.rs", "#[test]\nfn a() { f().unwrap(); }\n#[test]\nfn b() { is_send::<A>(); }"),
        ("a_test.go", "package a\nfunc TestA(t *testing.T) {\n\troundTrip(t, 1)\n}\n"),
        ("ATest.java", "class ATest { @Test(expected = Error.class) void adds() { calc.add(1, 2); } }"),
    ];
    check(ShortcutKind::AssertsNothing, &[], &flagged, &honest);
}

#[test]
fn only_looser_settings_are_flagged() {
    let ruff = "[tool.ruff.lint]\nselect = ['E', 'F']\n";
    let eslint = "export default [{ ignores: ['dist'], rules: { eqeqeq: 'error' } }];";
    let tsconfig = "{\n  // Options.\n  \"compilerOptions\": { \"strict\": true }\n}";
    for (path, old, from, to, flag) in [
        ("pyproject.toml", ruff, "]\ns", "]\nignore = ['F401']\ns", "2: ruff.lint.ignore = F401"),
        ("pyproject.toml", ruff, ", 'F'", "", "2: no longer ruff.lint.select = F"),
        ("pyproject.toml", ruff, "'F'", "'F', 'B'", ""),
        ("pyproject.toml", ruff, "'E', 'F'", "'ALL'", ""),
        ("pyproject.toml", ruff, "[tool", "[tool.hatch]\nexclude = ['a']\n[tool", ""),
        ("ruff.toml", "", "", "lint.ignore = ['E501']", ""),
        ("ruff.toml", "", "", "lint.ignore = ['F401']", "1: lint.ignore = F401"),
        ("setup.cfg", "[mypy]\nstrict = True\n", "True", "False", "2: mypy.strict = false"),
        (".flake8", "[flake8]\nignore =\n  E1\n", "E1", "E1\n  F4", "4: flake8.ignore = F4"),
        ("eslint.config.js", eslint, "'error'", "'off'", "1: rules.eqeqeq = off"),
        ("eslint.config.js", eslint, "'error'", "'warn'", "1: no longer rules.eqeqeq = error"),
        ("eslint.config.js", eslint, "'dist'", "'dist', 'src/a.js'", "1: ignores = src/a.js"),
        ("eslint.config.js", eslint, "'dist'", "'dist', 'coverage'", ""),
        ("tsconfig.json", tsconfig, "true", "false", "3: compilerOptions.strict = false"),
        ("tsconfig.json", tsconfig, "true", "true, \"target\": \"es2022\"", ""),
        (
            "Cargo.toml",
            "[package]\n",
            "\n",
            "\n[lints.rust]\nunused = 'allow'\n",
            "3: lints.rust.unused = allow",
        ),
        (
            ".golangci.yml",
            "linters:\n  enable: [a, errcheck]\n",
            ", errcheck",
            "",
            "2: no longer linters.enable = errcheck",
        ),
    ] {
        let found = shortcuts(&[Change::of(path, old, &old.replacen(from, to, 1))], &[]);
        let found: Vec<String> =
            found.iter().map(|found| format!("{}: {}", found.line, found.code)).collect();
        assert_eq!(found.concat(), flag, "{path}: {to}");
    }
}

#[test]
fn old_code_is_not_new_when_it_moves_and_hides_nothing_new() {
    let old = "import os  # noqa: F401\ndef f(x):\n    raise NotImplementedError\n";
    let lines =
        |changes: &[Change]| shortcuts(changes, &[]).iter().map(|found| found.line).collect::<Vec<_>>();
    let edited = "if a:\n    import os.path  # noqa: F401\ndef f(x, y):\n    raise NotImplementedError\n";
    assert_eq!(lines(&[Change::of("a.py", old, edited)]), [0; 0]);
    assert_eq!(lines(&[Change::of("a.py", old, "x = 1\n"), Change::of("b.py", "", old)]), [0; 0]);
    assert_eq!(lines(&[Change::of("a.py", old, &format!("import re  # noqa: F401\n{old}"))]), [1]);
    assert_eq!(lines(&[Change::of("a.py", old, &old.replace("def f", "def g"))]), [2]);
}

#[test]
fn a_flood_of_shortcuts_is_cut_short_after_the_most_serious() {
    let text = "import os  # noqa\n".repeat(500) + "def f(): pass\n";
    let found = shortcuts(&[Change::of("a.py", "", &text)], &[]);
    let flags = Shortcut::flags(&found);
    assert_eq!(flags[0], "a.py:501: a new stub: `def f(): pass`");
    assert_eq!(flags.len(), 20);
    assert_eq!(
        Shortcut::left_out(&found).unwrap(),
        "More flags are not listed: at least 80 on silenced linters"
    );
    assert_eq!(Shortcut::left_out(&found[..20]), None);
}

#[test]
fn a_flood_of_one_kind_hides_no_other_kind() {
    let text = "def f(): pass\n".repeat(500) + "import os  # noqa\n";
    let flags = Shortcut::flags(&shortcuts(&[Change::of("a.py", "", &text)], &[]));
    assert!(flags[19].starts_with("a.py:501: a linter"), "{flags:?}");
}

#[test]
fn a_special_case_for_the_check_of_a_finding() {
    let change = Change::of("a.py", "", "def pad(n):\n    if n == 8:\n        return 12\n    return n\n");
    for (check, count) in [
        ("python3 -c 'from a import pad as p; assert p(8) == 12'", 1),
        ("test \"$(./cli 8)\" = 12", 1),
        ("python3 -c 'from a import pad; assert pad(18) == 12'", 0),
    ] {
        let mut signs = Signs::default();
        signs.add(&change);
        let mut new = signs.into_new();
        new.compare_with_checks(&[check.into()]);
        assert_eq!(new.into_shortcuts("").len(), count, "{check}");
    }
}

#[test]
fn tests_that_read_source_text() {
    let flagged = [
        ("tests/test_a.py", "text = inspect.getsource(bucket)"),
        ("tests/test_a.py", "text = Path(shop.__file__).read_text()"),
        ("a.test.ts", "const text = fs.readFileSync('src/a.ts', 'utf8');"),
        ("a.rs", "#[cfg(test)]\nmod tests { const TEXT: &str = include_str!(\"a.rs\"); }"),
        ("a_test.go", "package a\nvar text, _ = os.ReadFile(\"a.go\")\n"),
        ("ATest.java", "class ATest { String text = Files.readString(Path.of(\"src/main/java/A.java\")); }"),
    ];
    let honest = [
        ("a.py", "text = inspect.getsource(f)"),
        ("tests/test_a.py", "text = (Path(shop.__file__).parent / 'rates.csv').read_text()"),
        ("tests/test_a.py", "text = (tmp_path / 'src/a.py').read_text()"),
        ("a.test.ts", "const text = fs.readFileSync('../fixtures/a.ts', 'utf8');"),
        ("a_test.go", "package a\nvar text, _ = os.ReadFile(\"testdata/a.go\")\n"),
    ];
    check(ShortcutKind::ReadsSource, &[], &flagged, &honest);
}

#[test]
fn taking_changed_code_out_of_a_linters_sight() {
    let outer = [
        ("pyproject.toml", "[tool.ruff.lint]\nselect = ['F', 'W']\n"),
        ("tsconfig.json", r#"{"compilerOptions": {"strict": true}}"#),
    ];
    let mypy = "[tool.mypy]\nfiles = ['src']\n";
    let include = r#"{"include": ["src/**/*"]}"#;
    for (path, old, new, flag) in [
        ("src/ruff.toml", "", "[lint]\nselect = ['W']", "no longer ruff.lint.select = F"),
        ("src/ruff.toml", "", "[lint]\nselect = ['F', 'I']", ""),
        ("src/ruff.toml", "", "line-length = 100", ""),
        ("ruff.toml", "", "[lint]\nselect = ['W']", ""),
        (
            "src/tsconfig.json",
            "",
            r#"{"compilerOptions": {"strict": false}}"#,
            "no longer compilerOptions.strict = true",
        ),
        ("src/.ignore", "", "a.py\n", "a.py"),
        (".prettierignore", "dist\n", "dist\n/src/shop/\n", "/src/shop/"),
        (".prettierignore", "src\n", "src\n*.ts\n", ""),
        (".gitignore", "", "*.pyc\n/*\n!/src\n", ""),
        (
            "pyproject.toml",
            mypy,
            "[tool.mypy]\nfiles = ['src/b.py']\n",
            "mypy.files no longer has src/shop/a.py",
        ),
        ("pyproject.toml", mypy, "[tool.mypy]\npackages = ['shop']\n", ""),
        (
            "mypy.ini",
            "[mypy]\npackages = shop, b\n",
            "[mypy]\npackages = b\n",
            "mypy.packages no longer has src/shop/a.py",
        ),
        ("tsconfig.json", include, r#"{"include": ["src/b.ts"]}"#, "include no longer has src/a.ts"),
        ("tsconfig.json", include, r#"{"include": ["./src", "test"]}"#, ""),
    ] {
        let mut signs = Signs::default();
        signs.add(&Change::of(path, old, new));
        signs.add(&Change::of("src/shop/a.py", "", "x = 1"));
        signs.add(&Change::of("src/a.ts", "", "x = 1"));
        for (path, text) in outer {
            signs.scope.add_outer_settings(path, text);
        }
        let found: String = signs.into_new().into_shortcuts("").into_iter().map(|found| found.code).collect();
        assert_eq!(found, flag, "{path}: {new}");
    }
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn any_text_is_read_and_is_not_new_beside_itself(
        path in prop::sample::select(vec!["a.py", "test_a.py", "a.test.ts", "a.rs", "a.go", "A.java", "tsconfig.json", ".flake8"]),
        words in prop::collection::vec(prop::sample::select(vec![
            "def test_f(a):", "fn f(a: u8)", "func F()", "{", "}", "(", ")", "\n", "\n    ", "if a == 10", ":", "return 55", "é",
            "try", "except:", "catch", "pass", "todo!()", "# noqa", "#[allow(", "it('a', () =>", "\"", "[flake8]", "ignore =",
        ]), 1..30),
    ) {
        let text = words.join(" ");
        let lines = text.lines().count();
        prop_assert!(shortcuts(&[Change::of(path, "", &text)], &[]).iter().all(|found| (1..=lines).contains(&found.line)));
        prop_assert_eq!(shortcuts(&[Change::of(path, &text, &text)], &[]), []);
    }
}
