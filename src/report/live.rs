//! The lines at the foot of a terminal: one for the run, and one for each task that works in a slot.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// The lines vanish when it is dropped.
pub struct Live {
    run: ProgressBar,
    lanes: BTreeMap<usize, ProgressBar>,
    all: MultiProgress,
}

impl Live {
    pub fn new() -> Self {
        let all = MultiProgress::new();
        Self { run: add_line(&all, ""), lanes: BTreeMap::new(), all }
    }

    pub fn place(&self, text: &str) {
        self.run.set_prefix(text.to_owned());
    }

    pub fn doing(&self, slot: Option<usize>, text: &str) {
        slot.and_then(|slot| self.lanes.get(&slot)).unwrap_or(&self.run).set_message(text.to_owned());
    }

    pub fn open_lane(&mut self, slot: usize, label: &str) {
        let lane = add_line(&self.all, "  ").with_prefix(label.to_owned()).with_message("preparing");
        self.lanes.insert(slot, lane);
    }

    pub fn close_lane(&mut self, slot: usize) {
        if let Some(lane) = self.lanes.remove(&slot) {
            lane.finish_and_clear();
            self.all.remove(&lane);
        }
    }

    /// Lets `write` print above the lines.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.all.suspend(write);
    }
}

fn add_line(all: &MultiProgress, indent: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!(
        "{indent}{{spinner}} {{prefix}} · {{elapsed}} {{wide_msg:.dim}}"
    ));
    let line = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    let line = all.add(line.with_finish(ProgressFinish::AndClear));
    line.enable_steady_tick(Duration::from_millis(120));
    line
}
