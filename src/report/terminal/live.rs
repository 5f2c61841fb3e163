//! The live lines at the foot of a terminal: a line for the run, and a line for each task in a slot.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Dropping this value removes the lines from the terminal.
pub struct Live {
    run: ProgressBar,
    slots: BTreeMap<usize, ProgressBar>,
    all: MultiProgress,
}

impl Live {
    pub fn new() -> Self {
        let all = MultiProgress::new();
        Self { run: add_line(&all, ""), slots: BTreeMap::new(), all }
    }

    pub fn set_position(&self, text: &str) {
        self.run.set_prefix(text.to_owned());
    }

    /// Sets the end of the slot's line, or of the run's line if the slot has no line.
    pub fn set_activity(&self, slot: Option<usize>, text: &str) {
        let line = slot.and_then(|slot| self.slots.get(&slot)).unwrap_or(&self.run);
        line.set_message(text.to_owned());
    }

    pub fn add_slot(&mut self, slot: usize, label: &str) {
        let line = add_line(&self.all, "  ").with_prefix(label.to_owned()).with_message("preparing");
        self.slots.insert(slot, line);
    }

    pub fn remove_slot(&mut self, slot: usize) {
        if let Some(line) = self.slots.remove(&slot) {
            line.finish_and_clear();
            self.all.remove(&line);
        }
    }

    /// Hides the live lines while `write` prints, so that its text appears above them.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.all.suspend(write);
    }
}

fn add_line(all: &MultiProgress, indent: &str) -> ProgressBar {
    let template = format!("{indent}{{spinner}} {{prefix}} · {{elapsed}} {{wide_msg:.dim}}");
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    let line = all.add(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear));
    line.enable_steady_tick(Duration::from_millis(120));
    line
}
