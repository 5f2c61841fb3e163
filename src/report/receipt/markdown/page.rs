//! A page that is being written, whose lists have a limited length.

use crate::report::inert::prose;

pub(super) struct Page {
    pub text: String,
    /// How many items each list shows.
    pub max_items: usize,
    /// The command that shows the items that a list leaves out.
    pub whole: &'static str,
}

impl Page {
    pub fn paragraph(&mut self, text: &str) {
        self.text.extend([text, "\n\n"]);
    }

    /// Adds a list under its heading. An empty list adds nothing.
    pub fn list<T>(&mut self, heading: &str, items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) {
        let mut items = items.into_iter();
        let mut lines: Vec<String> =
            items.by_ref().take(self.max_items).map(|item| format!("- {}", line(item))).collect();
        let left_out = items.count();
        if left_out > 0 {
            lines.push(format!("- and {left_out} more, in `{}`", self.whole));
        }
        if !lines.is_empty() {
            self.paragraph(heading);
            self.paragraph(&lines.join("\n"));
        }
    }
}

/// Returns the words after a colon, or nothing for the empty words of a private ticket's receipt.
pub(super) fn after_colon(words: &str, width: usize) -> String {
    if words.is_empty() { String::new() } else { format!(": {}", prose(words, width)) }
}
