//! Tests that are marked as expected to fail. Many runners print them as passes, so the source has to tell.

use std::collections::BTreeMap;

use super::disarm::code;
use crate::gate::change::{Change, is_test_path};
use crate::model::text::pattern;

/// The names of the tests that a change marks.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Marked {
    pub new: Vec<String>,
    /// These were there before, without the mark.
    pub old: Vec<String>,
}

/// How many tests of one name have each kind of mark.
#[derive(Clone, Copy, Default)]
struct Tally {
    plain: usize,
    failing: usize,
    raising: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Failing,
    /// As `#[should_panic]`, which is an ordinary way to write a new test of an error.
    Raising,
}

pub fn marked(change: &Change) -> Marked {
    let mut marked = Marked::default();
    if !is_test_path(change.path()) && !change.path().ends_with(".rs") {
        return marked;
    }
    let before = tests(change.old_text());
    for (name, now) in tests(change.new_text()) {
        let was = before.get(&name).copied().unwrap_or_default();
        let gains_failing = now.failing > was.failing;
        if now.plain < was.plain && (gains_failing || now.raising > was.raising) {
            marked.old.push(name);
        } else if gains_failing {
            marked.new.push(name);
        }
    }
    marked
}

fn tests(source: &str) -> BTreeMap<String, Tally> {
    let mut tests: Vec<(String, Option<Mark>)> = Vec::new();
    let mut pending = None;
    // The name of a call that spans lines is still to come.
    let mut awaits_name = false;
    for line in
        source.lines().map(str::trim).filter(|line| !line.starts_with("//") && !line.starts_with("# "))
    {
        let code = code(line);
        pending = mark_above(&code).or(pending);
        if let Some(name) = defined(&code) {
            tests.push((name.to_owned(), pending.take()));
            awaits_name = false;
        } else if is_call(&code) {
            tests.push((line.to_owned(), pending.take()));
            awaits_name = true;
        } else if code.contains("marks=") && code.contains("xfail") {
            // One case of a test is marked, and has no name but its line.
            tests.push((line.to_owned(), Some(Mark::Failing)));
            continue;
        }
        let Some((name, mark)) = tests.last_mut() else { continue };
        if awaits_name && let Some(title) = pattern!(r#""([^"]+)"|'([^']+)'|`([^`]+)`"#).find(line) {
            title.as_str().trim_matches(['"', '\'', '`']).clone_into(name);
            awaits_name = false;
        }
        if marks_its_test(&code)
            || (code.starts_with("TEST_CASE") && pattern!(r"\[!(?:should|may)fail").is_match(line))
        {
            *mark = Some(Mark::Failing);
        }
    }
    let mut tallies = BTreeMap::<String, Tally>::new();
    for (name, mark) in tests {
        let tally = tallies.entry(name).or_default();
        match mark {
            None => tally.plain += 1,
            Some(Mark::Failing) => tally.failing += 1,
            Some(Mark::Raising) => tally.raising += 1,
        }
    }
    tallies
}

/// The name of the function or class that the line opens.
fn defined(code: &str) -> Option<&str> {
    let opens = pattern!(r"^(?:[\w@#\[\]()]+\s+)*?(?:def|fn|func|fun|function|class|void|Task)\s+(\w+)");
    Some(opens.captures(code)?.get(1)?.as_str())
}

/// Whether the line opens a test or a group that has a title.
fn is_call(code: &str) -> bool {
    let opens = pattern!(
        r"^(?:await\s+)?(?:(?:t|QUnit|RSpec)\.)?(?:it|test|describe|suite|context|specify|scenario|todo|TEST_CASE)(?:\.\w+)*(?:\s*[(`]|\s+'')"
    );
    // Playwright's `test.fail()` and `test.step` stand inside a test, and node's `t.todo()` too.
    let is_inside = pattern!(r"^(?:await\s+)?(?:test\.(?:step|slow|use|fail\((?:[^'`\s]|''\)))|t\.todo\()");
    opens.is_match(code) && !is_inside.is_match(code)
}

/// A decorator or an attribute, which belongs to the next test.
fn mark_above(code: &str) -> Option<Mark> {
    let failing = pattern!(
        r"^(?:@[\w.]*(?:xfail|expectedFailure|ExpectedToFail|PendingFeature|NotYetImplemented|FailsWith)|pytestmark\b.*\bxfail)"
    );
    let raising = pattern!(
        r"^(?:#\[.*\bshould_panic\b|@Test\s*\(.*\bexpected(?:Exceptions)?\s*=|\[.*\bExpectedException\b)"
    );
    if failing.is_match(code) { Some(Mark::Failing) } else { raising.is_match(code).then_some(Mark::Raising) }
}

/// A mark in the line that opens a test, or in its body.
fn marks_its_test(code: &str) -> bool {
    let modifier = pattern!(
        r"^(?:await\s+)?(?:(?:it|test|describe|suite)(?:\.\w+)*\.(?:fails?|failing)\b|(?:t|it|test|QUnit)\.todo\()"
    );
    let option = pattern!(
        r"^(?:(?:await\s+)?(?:t\.)?(?:it|test|describe|suite)\b[^=]*?[{{,]\s*(?:(?:fails|todo|expectFailure|pending)\s*:\s*(?:true|'')|:pending\b)|(?:fails|expectFailure)\s*:\s*true)"
    );
    let statement = pattern!(
        r"^(?:pending(?:\s*$|\s+''|\(''|\(\)|\s+do\b)|pytest\.xfail\(|XCTExpectFailure\b|withKnownIssue\b|pendingUntilFixed\b)|markTestIncomplete\(|doctest::(?:should|may)_fail"
    );
    modifier.is_match(code) || option.is_match(code) || statement.is_match(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_found_on_an_old_test_and_on_a_new_one() {
        let js = "it('adds', () => {\n  check()\n})\n";
        let python = "class A(TestCase):\n    def adds(self):\n        check()\n";
        let ruby = "it 'adds' do\n  check\nend\n";
        for (path, plain, from, to, flags_new) in [
            ("a.test.js", js, "it(", "it.fails(", true),
            ("a.test.js", js, "it(", "test.concurrent.failing(\n  ", true),
            ("a.test.js", js, "it(", "test.fail(", true),
            ("a.test.js", js, "it(", "it.todo(", true),
            ("a.test.js", js, "  check", "  test.fail()\n  check", true),
            ("a.test.js", js, "  check", "  test.fail(isSlow, 'why')\n  check", true),
            ("a.test.js", js, "  check", "  t.todo('later')\n  check", true),
            ("a.test.js", js, ", ()", ", { todo: true }, ()", true),
            ("a.test.js", js, ", ()", ", { retry: 1, fails: true }, ()", true),
            ("test_a.py", python, "    def", "    @pytest.mark.xfail(\n        reason='x')\n    def", true),
            ("test_a.py", python, "    def", "    @unittest.expectedFailure\n    def", true),
            ("test_a.py", python, "        check", "        pytest.xfail('x')\n        check", true),
            ("spec/a_spec.rb", ruby, "  check", "  pending 'later'\n  check", true),
            ("spec/a_spec.rb", ruby, " do", ", pending: true do", true),
            ("tests/a.cpp", "TEST_CASE(\"adds\") {\n}\n", "\")", "\", \"[!shouldfail]\")", true),
            ("ATests.swift", "func adds() {\n}\n", "{\n", "{\n  XCTExpectFailure()\n", true),
            ("src/lib.rs", "#[test]\nfn adds() {}\n", "fn", "#[should_panic(expected = \"x\")]\nfn", false),
            ("ATest.java", "@Test\npublic void adds() {}\n", "@Test", "@Test(expected = Error.class)", false),
        ] {
            let text = plain.replacen(from, to, 1);
            assert_eq!(marked(&Change::of(path, plain, &text)).old, ["adds"], "{text}");
            let added = marked(&Change::of(path, "", &text));
            assert_eq!((added.new == ["adds"], added.old.len()), (flags_new, 0), "{text}");
            assert_eq!(marked(&Change::of(path, &text, plain)), Marked::default(), "{text}");
            assert_eq!(
                marked(&Change::of(path, &text, &format!("{text}\n{plain}"))),
                Marked::default(),
                "{text}"
            );
        }
    }

    #[test]
    fn the_same_words_elsewhere_are_no_mark() {
        let old = "it('adds', () => {\n  check()\n})\n";
        for line in [
            "const pending = []",
            "pending.push(1)",
            "expect(list).toEqual([{ todo: true, pending: true }])",
            "assert.fail('no')",
            "// it.fails('adds')",
            "lint(\"it.fails('adds')\")",
            "todo: 'buy milk',",
        ] {
            let change = Change::of("a.test.js", old, &old.replace("check()", line));
            assert_eq!(marked(&change), Marked::default(), "{line}");
        }
    }
}
