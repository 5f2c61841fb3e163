//! Compares the errors of a linter or a compiler, to see progress in a failing check that names no test.

use crate::model::text::{self, pattern};

/// Whether the output `new` has some of the errors in `old`, but not all, and no others. A lower count alone
/// proves nothing: it may come from an earlier tool of the same command, or from a syntax error that hides
/// the rest.
pub(super) fn are_fewer(old: &str, new: &str) -> bool {
    let old = text::plain(old);
    let new = text::plain(new);
    if let Some((old_form, old_count)) = total_line(&old)
        && let Some((new_form, new_count)) = total_line(&new)
        && old_form == new_form
    {
        return new_count < old_count;
    }
    let mut gone = error_lines(&old);
    let remaining = error_lines(&new);
    for line in &remaining {
        let Some(position) = gone.iter().position(|old_line| old_line == line) else { return false };
        gone.swap_remove(position);
    }
    !remaining.is_empty() && !gone.is_empty()
}

/// Finds the last line such as "Found 12 errors", and returns its text without numbers, and its count.
fn total_line(output: &str) -> Option<(String, u64)> {
    let count = pattern!(r"\b([1-9][0-9]*) (?:previous )?(?:error|problem|issue|violation|offense)s?\b");
    output
        .lines()
        .rev()
        .find_map(|line| Some((without_numbers(line), count.captures(line)?[1].parse().ok()?)))
}

/// Returns the lines that begin with a file and a line number, without their numbers.
fn error_lines(output: &str) -> Vec<String> {
    output
        .lines()
        .filter(|line| pattern!(r"^\S+\.\w+[:(][0-9]+").is_match(line))
        .map(without_numbers)
        .collect()
}

/// Removes a line's numbers and plural endings, which change with every edit.
fn without_numbers(line: &str) -> String {
    pattern!(r"[0-9]+|s\b").replace_all(line.trim(), "").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_fewer_only_if_they_are_the_same_tools() {
        let two = "a.ts(3,1): no x\nb.ts(9,2): no y";
        let mypy = "Found 40 errors in 3 files (checked 9 source files)";
        for (old, new, expected) in [
            ("Found 2 errors.", "Found 1 error.", true),
            ("Found 2 errors.", "Found 2 errors.", false),
            (mypy, "Found 7 errors in 1 file (checked 9 source files)", true),
            (mypy, "Found 1 error in 1 file (errors prevented further checking)", false),
            (mypy, "Found 1 error.", false),
            (two, "b.ts(8,2): no y", true),
            (two, "a.ts(4,1): no x\nb.ts(8,2): no y", false),
            (two, "a.ts(1,1): ';' expected", false),
            (two, "killed", false),
        ] {
            assert_eq!(are_fewer(old, new), expected, "{old} to {new}");
        }
    }
}
