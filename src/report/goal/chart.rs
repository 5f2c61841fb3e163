//! Draws a goal's values as an SVG chart. The chart holds only numbers, so nothing in it needs escaping.

use std::fmt::Write;

use super::values::{ValueRange, is_kept, value_or_dash};
use crate::model::goal::Goal;

/// Draws a line through the cycles that were kept, and a ring for each cycle that was not kept.
pub fn chart(goal: &Goal) -> String {
    let history = goal.history();
    let range = ValueRange::of(&history);
    let last = history.len().max(2) - 1;
    let mut line = String::new();
    let mut marks = String::new();
    for (cycle, value) in history.iter().enumerate() {
        let Some(value) = *value else { continue };
        let x = 80.0 + 540.0 * cycle as f64 / last as f64;
        let y = 220.0 - 200.0 * range.fraction(value);
        // The first value was measured before any cycle.
        let is_on_line = cycle == 0 || is_kept(&goal.cycles[cycle - 1]);
        let paint = if is_on_line { r##"fill="#1a7f37""## } else { r##"fill="white" stroke="#cf222e""## };
        let _ = writeln!(
            marks,
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" {paint}><title>cycle {cycle}: {value}</title></circle>"#
        );
        if is_on_line {
            let _ = write!(line, "{x:.1},{y:.1} ");
        }
    }
    let low = value_or_dash(range.low);
    let high = value_or_dash(range.high);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 260" font-family="sans-serif" font-size="12">
<rect width="640" height="260" fill="white"/>
<path d="M70 10V230H630" fill="none" stroke="#888"/>
<g text-anchor="end"><text x="64" y="24">{high}</text><text x="64" y="224">{low}</text><text x="624" y="248">cycle {last}</text></g>
<text x="76" y="248">0</text>
<polyline points="{line}" fill="none" stroke="#1a7f37" stroke-width="2"/>
{marks}</svg>
"##
    )
}
