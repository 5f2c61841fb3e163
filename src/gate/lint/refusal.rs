//! Words the refusal of a change by its linters. It shows only the new diagnostics, and is bounded.

use std::collections::BTreeSet;

use super::ratchet::Comparison;
use crate::gate::results::failing_lines;
use crate::model::lint::{LINTERS, path_waiver};
use crate::model::{Rejection, text};

/// The most diagnostics that are shown for one command.
const MOST_SHOWN: usize = 30;

/// Returns the rejection if any comparison refuses the change. Each comes with its command's output.
pub fn rejection(compared: &[(Comparison, String)]) -> Option<Rejection> {
    let mut reasons = Vec::new();
    let mut sections = Vec::new();
    let mut paths = BTreeSet::new();
    let mut is_unexplained = false;
    for (comparison, output) in compared.iter().filter(|(comparison, _)| comparison.refuses()) {
        let command = text::line(&comparison.result.command, 200);
        let new = &comparison.new;
        let shown = match new.first() {
            Some(first) => {
                let count = text::count(new.len(), "new diagnostic");
                let such_as = if new.len() > 1 { ", such as" } else { ":" };
                reasons.push(format!(
                    "`{command}` has {count}{such_as} {}",
                    text::line(&first.to_string(), 160)
                ));
                let mut lines: Vec<String> = new.iter().take(MOST_SHOWN).map(ToString::to_string).collect();
                if new.len() > MOST_SHOWN {
                    lines.push(format!("and {} more", new.len() - MOST_SHOWN));
                }
                lines.join("\n")
            }
            None => {
                reasons.push(format!("`{command}` fails in a way that it did not before the change"));
                failing_lines(output)
            }
        };
        sections.push(format!("$ {command}\n{}", text::abridge(&shown, 6000)));
        paths.extend(new.iter().map(|found| found.path.as_str()));
        is_unexplained |= comparison.is_unexplained;
    }
    if reasons.is_empty() {
        return None;
    }
    // A person is shown one command, so it has to be one that lets the whole change through.
    let waiver = match paths.first() {
        Some(path) if paths.len() == 1 && !is_unexplained => path_waiver(path),
        _ => LINTERS.into(),
    };
    let output = sections.join("\n\n");
    Some(Rejection {
        waivable: vec![waiver],
        ..Rejection::new(reasons.join("; "), text::abridge(&output, 10_000))
    })
}
