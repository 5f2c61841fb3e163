//! Draws which jobs of a factory block which, as a Mermaid flowchart.

use std::collections::HashMap;

use super::status::was_closed_by_others;
use crate::model::factory::{Board, FactoryJob, State};
use crate::model::text;

const COLOURS: [(&str, &str); 4] =
    [("running", "#0969da"), ("in_review", "#8250df"), ("failed", "#cf222e"), ("done", "#1a7f37")];

/// Returns the flowchart. Each arrow leads from a blocker to the job that it blocks.
pub fn mermaid(board: &Board) -> String {
    let rows = board.outlook().rows();
    let states = rows.iter().map(|row| (row.job.item.id.as_str(), row.state)).collect();
    let mut nodes = Nodes { states, numbers: HashMap::new(), text: String::new() };
    let mut edges = String::new();
    for row in rows.iter().filter(|row| !was_closed_by_others(row)) {
        let blocked = nodes.number(row.job);
        for blocker in &row.blockers {
            edges += &format!("  n{} --> n{blocked}\n", nodes.number(blocker));
        }
    }
    let classes =
        COLOURS.map(|(class, colour)| format!("  classDef {class} stroke:{colour},stroke-width:3px\n"));
    format!("flowchart LR\n{}{edges}{}", nodes.text, classes.concat())
}

/// The nodes that have been declared so far. Both maps are keyed by a job's id.
struct Nodes<'a> {
    states: HashMap<&'a str, State>,
    numbers: HashMap<&'a str, usize>,
    text: String,
}

impl<'a> Nodes<'a> {
    /// Returns the number of the job's node, and declares the node if it is new.
    fn number(&mut self, job: &'a FactoryJob) -> usize {
        let id = job.item.id.as_str();
        if let Some(number) = self.numbers.get(id) {
            return *number;
        }
        let number = self.numbers.len() + 1;
        self.numbers.insert(id, number);
        let state = self.states.get(id).map_or("outside".into(), State::to_string);
        let label = escape(&text::line(&format!("{} {}", job.item.ticket, job.item.title), 60));
        self.text += &format!("  n{number}[\"{label}<br>{state}\"]:::{}\n", state.replace('-', "_"));
        number
    }
}

/// Writes all but plain characters as codes, because Mermaid acts on quotes, HTML and its own signs in a label.
fn escape(label: &str) -> String {
    let mut escaped = String::new();
    for character in label.chars() {
        if character.is_alphanumeric() || " -.,:/…".contains(character) {
            escaped.push(character);
        } else {
            escaped += &format!("#{};", character as u32);
        }
    }
    escaped
}
