//! Picks the parts of a command's output that are most likely to explain its failure.

use crate::model::text::{self, pattern};
use crate::process::secrets;

const GAP: &str = "[…]";

/// Collects the first lines that mention a failure, because the last lines of a long run may all be about
/// tests that passed.
#[derive(Default)]
pub struct Excerpt {
    text: String,
    /// How many more lines to keep after the latest mention of a failure.
    lines_to_keep: usize,
}

fn mentions_failure(line: &str) -> bool {
    let signs = [
        "FAIL",
        "ERROR",
        "FATAL",
        "not ok",
        "panicked at",
        "error:",
        "error[",
        "error TS",
        "Error:",
        "fatal:",
        "Exception:",
        "Traceback (",
        "not found",
        "No such file",
        "refused",
        "✖",
        "✕",
    ];
    signs.iter().any(|sign| line.contains(sign))
        && !pattern!(r"(?:\.\.\. ok| PASSED.*)$|^\s*(?:ok |✓|✔)").is_match(line)
}

impl Excerpt {
    pub fn line(&mut self, line: &str) {
        if self.text.len() > 4000 {
            return;
        }
        let line = text::head(line, 300);
        if mentions_failure(line) {
            self.lines_to_keep = 8;
        }
        if self.lines_to_keep > 0 {
            self.lines_to_keep -= 1;
            self.text.extend([line, "\n"]);
        }
    }

    /// Returns the collected lines followed by `tail`, the end of the output. If `tail` has those lines
    /// already, it is returned alone.
    pub fn before(&self, tail: &str) -> String {
        let end = text::tail(tail, 8000);
        let start = text::plain(&secrets::mask(&self.text)).into_owned();
        if start.lines().next().is_none_or(|first| end.contains(first.trim())) {
            end.into()
        } else {
            format!("{start}{GAP}\n{end}")
        }
    }
}

/// Returns about 25 lines for a message: those from the first mention of a failure, and the last lines.
pub fn failing_lines(output: &str) -> String {
    let lines: Vec<&str> = output.trim_end().lines().map(|line| text::head(line, 300)).collect();
    let tail = lines.len().saturating_sub(25);
    match lines[..tail].iter().position(|line| mentions_failure(line)) {
        Some(first) => [&lines[first..first + 15], &[GAP], &lines[lines.len() - 10..]].concat().join("\n"),
        None => lines[tail..].join("\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_shown_however_much_follows_it() {
        for filler in [0, 24, 25, 26, 5000] {
            let output =
                format!("start\nlib.c:3: error: no such type\n{}the end", "cleaning up\n".repeat(filler));
            let mut excerpt = Excerpt::default();
            for line in output.lines() {
                excerpt.line(line);
            }
            let shown = failing_lines(&excerpt.before(&output));
            assert!(shown.contains("no such type") && shown.ends_with("the end"), "{shown}");
            assert!(shown.lines().count() <= 26);
        }
    }
}
