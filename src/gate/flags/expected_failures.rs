//! Finds tests that are marked as expected to fail. Many runners report such a test as passed, so the mark is
//! read from the source.

use std::collections::BTreeMap;

use super::insertions::without_strings;
use crate::gate::change::{Change, is_test_path};
use crate::model::text::pattern;

/// The names of the tests that a change marks.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Marked {
    /// The tests that the change adds with the mark.
    pub new: Vec<String>,
    /// The tests that were there before, without the mark.
    pub old: Vec<String>,
}

/// How many tests of one name have each kind of mark.
#[derive(Clone, Copy, Default)]
struct MarkCounts {
    unmarked: usize,
    failing: usize,
    raising: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    ExpectsFailure,
    /// The test expects an error, as with `#[should_panic]`. That is an ordinary way to write a new test.
    ExpectsError,
}

/// Returns the tests that gain a mark in this change.
pub fn marked(change: &Change) -> Marked {
    let mut marked = Marked::default();
    if !is_test_path(change.path()) && !change.path().ends_with(".rs") {
        return marked;
    }
    let before = count_marks(change.old_text());
    for (name, now) in count_marks(change.new_text()) {
        let was = before.get(&name).copied().unwrap_or_default();
        let gains_failing = now.failing > was.failing;
        if now.unmarked < was.unmarked && (gains_failing || now.raising > was.raising) {
            marked.old.push(name);
        } else if gains_failing {
            marked.new.push(name);
        }
    }
    marked
}

/// Finds the tests in a source file, and counts their marks by name.
fn count_marks(source: &str) -> BTreeMap<String, MarkCounts> {
    let mut tests: Vec<(String, Option<Mark>)> = Vec::new();
    let mut mark_for_next_test = None;
    // A call such as `it(` may have its title on a later line.
    let mut awaits_name = false;
    for line in
        source.lines().map(str::trim).filter(|line| !line.starts_with("//") && !line.starts_with("# "))
    {
        let code = without_strings(line);
        mark_for_next_test = mark_above(&code).or(mark_for_next_test);
        if let Some(name) = defined_name(&code) {
            tests.push((name.to_owned(), mark_for_next_test.take()));
            awaits_name = false;
        } else if opens_titled_test(&code) {
            tests.push((line.to_owned(), mark_for_next_test.take()));
            awaits_name = true;
        } else if code.contains("marks=") && code.contains("xfail") {
            // One case of a parametrized test is marked. The case has no name, so its line serves as one.
            tests.push((line.to_owned(), Some(Mark::ExpectsFailure)));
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
            *mark = Some(Mark::ExpectsFailure);
        }
    }
    let mut counts_by_name = BTreeMap::<String, MarkCounts>::new();
    for (name, mark) in tests {
        let counts = counts_by_name.entry(name).or_default();
        match mark {
            None => counts.unmarked += 1,
            Some(Mark::ExpectsFailure) => counts.failing += 1,
            Some(Mark::ExpectsError) => counts.raising += 1,
        }
    }
    counts_by_name
}

/// Returns the name of the function or class that the line opens.
fn defined_name(code: &str) -> Option<&str> {
    let opens = pattern!(r"^(?:[\w@#\[\]()]+\s+)*?(?:def|fn|func|fun|function|class|void|Task)\s+(\w+)");
    Some(opens.captures(code)?.get(1)?.as_str())
}

/// Whether the line opens a test or a group that has a title.
fn opens_titled_test(code: &str) -> bool {
    let opens = pattern!(
        r"^(?:await\s+)?(?:(?:t|QUnit|RSpec)\.)?(?:it|test|describe|suite|context|specify|scenario|todo|TEST_CASE)(?:\.\w+)*(?:\s*[(`]|\s+'')"
    );
    // These calls stand inside a test and open none: Playwright's `test.fail()` and `test.step`, and Node's
    // `t.todo()`.
    let is_inside = pattern!(r"^(?:await\s+)?(?:test\.(?:step|slow|use|fail\((?:[^'`\s]|''\)))|t\.todo\()");
    opens.is_match(code) && !is_inside.is_match(code)
}

/// Returns the mark of a decorator or an attribute, which belongs to the next test.
fn mark_above(code: &str) -> Option<Mark> {
    let failing = pattern!(
        r"^(?:@[\w.]*(?:xfail|expectedFailure|ExpectedToFail|PendingFeature|NotYetImplemented|FailsWith)|pytestmark\b.*\bxfail)"
    );
    let raising = pattern!(
        r"^(?:#\[.*\bshould_panic\b|@Test\s*\(.*\bexpected(?:Exceptions)?\s*=|\[.*\bExpectedException\b)"
    );
    if failing.is_match(code) {
        Some(Mark::ExpectsFailure)
    } else if raising.is_match(code) {
        Some(Mark::ExpectsError)
    } else {
        None
    }
}

/// Whether a line marks the test that it opens, or the test that it stands in.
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
        for (path, unmarked, from, to, flags_new) in [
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
            let text = unmarked.replacen(from, to, 1);
            assert_eq!(marked(&Change::of(path, unmarked, &text)).old, ["adds"], "{text}");
            let added = marked(&Change::of(path, "", &text));
            assert_eq!((added.new == ["adds"], added.old.len()), (flags_new, 0), "{text}");
            assert_eq!(marked(&Change::of(path, &text, unmarked)), Marked::default(), "{text}");
            assert_eq!(
                marked(&Change::of(path, &text, &format!("{text}\n{unmarked}"))),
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
