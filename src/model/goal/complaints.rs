//! Progress through a linter's or a compiler's errors, where a red check names no test.

use crate::model::text::{self, pattern};

/// Whether `new` has some of `old`'s errors and no others. A lower count alone may come from an earlier
/// tool of the same command, or from a syntax error that hides the rest.
pub(super) fn are_fewer(old: &str, new: &str) -> bool {
    let (old, new) = (text::plain(old), text::plain(new));
    if let Some(((old_form, old), (new_form, new))) = tally(&old).zip(tally(&new))
        && old_form == new_form
    {
        return new < old;
    }
    let (mut left, new) = (located(&old), located(&new));
    let was_there =
        |line: &String| left.iter().position(|own| own == line).map(|at| left.swap_remove(at)).is_some();
    !new.is_empty() && new.iter().all(was_there) && !left.is_empty()
}

/// The form and the count of the last line such as "Found 12 errors".
fn tally(output: &str) -> Option<(String, u64)> {
    let count = pattern!(r"\b([1-9][0-9]*) (?:previous )?(?:error|problem|issue|violation|offense)s?\b");
    output.lines().rev().find_map(|line| Some((form(line), count.captures(line)?[1].parse().ok()?)))
}

/// The lines that begin with a file and a line number.
fn located(output: &str) -> Vec<String> {
    output.lines().filter(|line| pattern!(r"^\S+\.\w+[:(][0-9]+").is_match(line)).map(form).collect()
}

/// A line without its numbers and plurals, which every edit moves.
fn form(line: &str) -> String {
    pattern!(r"[0-9]+|s\b").replace_all(line.trim(), "").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_fewer_only_if_they_are_the_same_tools() {
        let (two, mypy) =
            ("a.ts(3,1): no x\nb.ts(9,2): no y", "Found 40 errors in 3 files (checked 9 source files)");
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
