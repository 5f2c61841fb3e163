//! Marks tasks as done in a plan's file, and leaves each other byte as its author saved it.

mod saved;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use self::saved::Saved;
use super::{markdown, prd, read_plan};
use crate::model::{LeftOut, Task};
use crate::process::secrets;

/// What to put in place of a stretch of a plan's text.
pub struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

/// The file with the tasks of these `Plan::keys` marked as done. `None` means that nothing changes: they
/// are done already, have no box or done key, or are not there, or the file is no plan.
pub fn tick(file: &[u8], keys: &[String]) -> Option<Vec<u8>> {
    let saved = Saved::new(file)?;
    // Keys are made of masked titles.
    let plan = read_plan(&secrets::mask(&saved.text), "the plan").ok()?;
    let keys: HashSet<&String> = keys.iter().collect();
    // A tick would overwrite the status with which a person has since called a story off.
    let is_open = |task: &Task| !task.done && task.left_out != Some(LeftOut::Cancelled);
    let open = plan.tasks.iter().zip(plan.keys()).filter(|(task, key)| is_open(task) && keys.contains(key));
    let ids: HashSet<&str> = open.map(|(task, _)| task.id.as_str()).collect();
    let ticks = if prd::is_json(&saved.text) { prd::ticks } else { markdown::ticks };
    let edits = ticks(&saved.text, &ids);
    (!edits.is_empty()).then(|| saved.edited(edits))
}

/// Whether two files are the same, but for what their boxes and done keys say.
pub fn differs_only_in_ticks(a: &[u8], b: &[u8]) -> bool {
    let blank = |file| {
        let saved = Saved::new(file)?;
        let blanks = if prd::is_json(&saved.text) { prd::blanks } else { markdown::blanks };
        Some(saved.edited(blanks(&saved.text)))
    };
    a == b || blank(a).is_some_and(|a| Some(a) == blank(b))
}
