//! The parts of a command's output that are most likely to explain its failure.

use crate::model::text::{self, pattern};
use crate::process::secrets;

const GAP: &str = "[…]";

/// A long run's last lines may all be about tests that passed, so the first that speak of failure are kept too.
#[derive(Default)]
pub struct Excerpt {
    text: String,
    wanted: usize,
}

fn speaks_of_failure(line: &str) -> bool {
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
        if speaks_of_failure(line) {
            self.wanted = 8;
        }
        if self.wanted > 0 {
            self.wanted -= 1;
            self.text.extend([line, "\n"]);
        }
    }

    /// What was kept, and then the end of the output.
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

/// About 25 lines for a message: from the first that speaks of failure, and the last ones.
pub fn failing_lines(output: &str) -> String {
    let lines: Vec<&str> = output.trim_end().lines().map(|line| text::head(line, 300)).collect();
    let tail = lines.len().saturating_sub(25);
    match lines[..tail].iter().position(|line| speaks_of_failure(line)) {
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
