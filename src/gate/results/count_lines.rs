//! Reads the closing counts of runners that have no parser of their own, such as `12 passed, 1 failed`.

use super::Counts;
use super::scan::{is_duration, number};

/// A longer line is no summary, and is skipped unread.
const MAX_LINE_BYTES: usize = 200;

/// Returns the counts on a line that holds a list of numbers and, at most, a label and a time.
pub(super) fn read(line: &str) -> Option<Counts> {
    let has_word = |word: &str| line.contains(word);
    if line.len() > MAX_LINE_BYTES || !["ass", "ail", "kip", "todo", "pending"].into_iter().any(has_word) {
        return None;
    }
    let line = line.to_ascii_lowercase();
    let line = line.trim_matches([' ', '=', '-', '*', '#', '.']);
    let list = match line.split_once([':', '!', '(']) {
        // Some runners count files and suites in the same words as tests. Those lines are left out.
        Some((label, _)) if label.contains("suite") || label.contains("file") => return None,
        Some((_, list)) if number(line).is_none() && item(line.split(',').next()?).is_none() => list,
        _ => line,
    };
    let mut passed = None;
    let mut failed = None;
    let mut errors = None;
    let mut skipped = None;
    let mut total = None;
    for text in list.split([',', ';', '|', '(', ')']).map(|text| text.trim_matches([' ', '-'])) {
        let text = text.split(" in ").next()?;
        if text.is_empty() || is_duration(text) || text.starts_with("duration") || text.starts_with("time") {
            continue;
        }
        let (n, label) = item(text)?;
        let sum: &mut Option<usize> = match label.trim_start_matches("tests ").trim_start_matches("test ") {
            "passed" | "passing" | "pass" | "passes" => &mut passed,
            "failed" | "failing" | "fail" | "failure" | "failures" => &mut failed,
            "error" | "errors" => &mut errors,
            "skipped" | "skip" | "skips" | "pending" | "ignored" | "todo" | "incomplete" => &mut skipped,
            "total" | "test" | "tests" | "example" | "examples" | "run" | "runs" | "spec" | "specs" => {
                &mut total
            }
            _ => continue,
        };
        *sum = Some(sum.unwrap_or(0).saturating_add(n));
    }
    // Compilers and linters count errors too, so a line with only errors is no summary of tests.
    if passed.is_none() && failed.is_none() && skipped.is_none() && total.is_none() {
        return None;
    }
    let failed = failed.unwrap_or(0).saturating_add(errors.unwrap_or(0));
    let skipped = skipped.unwrap_or(0);
    // A bare "0 failures" does not say that no test ran.
    if passed.or(total).is_none() && failed == 0 && skipped == 0 {
        return None;
    }
    Some(match passed {
        Some(passed) => Counts { passed, failed, skipped },
        None => Counts::out_of(total.unwrap_or(0), failed, skipped),
    })
}

/// Returns the number and the label in `12 passed` or `passed: 12`.
fn item(text: &str) -> Option<(usize, &str)> {
    if let Some((n, label)) = number(text) {
        return Some((n, label.strip_prefix(' ')?));
    }
    let (label, n) = text.split_once(':')?;
    if label.contains('!') {
        return None;
    }
    Some((n.trim().parse().ok()?, label))
}
