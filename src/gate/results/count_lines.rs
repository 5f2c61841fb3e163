//! The closing counts of runners that have no reader of their own, such as `12 passed, 1 failed`.

use super::Counts;
use super::scan::{is_duration, number};

/// No summary is longer, and most lines that are need not be looked at.
const LONGEST: usize = 200;

/// The counts on a line that holds a list of figures and, at most, a label and a time.
pub(super) fn read(line: &str) -> Option<Counts> {
    let has_word = |word: &str| line.contains(word);
    if line.len() > LONGEST || !["ass", "ail", "kip", "todo", "pending"].into_iter().any(has_word) {
        return None;
    }
    let line = line.to_ascii_lowercase();
    let line = line.trim_matches([' ', '=', '-', '*', '#', '.']);
    let list = match line.split_once([':', '!', '(']) {
        // Files and suites are counted in the same words as tests.
        Some((label, _)) if label.contains("suite") || label.contains("file") => return None,
        Some((_, list)) if number(line).is_none() && item(line.split(',').next()?).is_none() => list,
        _ => line,
    };
    let (mut passed, mut failed, mut errors, mut skipped, mut total) = (None, None, None, None, None);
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
    // Compilers and linters count errors too.
    passed.or(failed).or(skipped).or(total)?;
    let (failed, skipped) = (failed.unwrap_or(0).saturating_add(errors.unwrap_or(0)), skipped.unwrap_or(0));
    // A bare "0 failures" does not say that no test ran.
    if passed.or(total).is_none() && failed == 0 && skipped == 0 {
        return None;
    }
    Some(match passed {
        Some(passed) => Counts { passed, failed, skipped },
        None => Counts::out_of(total.unwrap_or(0), failed, skipped),
    })
}

/// `12 passed` or `passed: 12`.
fn item(text: &str) -> Option<(usize, &str)> {
    if let Some((n, label)) = number(text) {
        return Some((n, label.strip_prefix(' ')?));
    }
    let (label, n) = text.split_once(':')?;
    Some((n.trim().parse().ok()?, label)).filter(|_| !label.contains('!'))
}
