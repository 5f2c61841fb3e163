//! Chooses the person's guidance that goes into one prompt.

use std::path::Path;

use anyhow::Result;

use crate::agent::prompt::GuidanceItem;
use crate::model::{GivenGuidance, Role, Run};
use crate::process::files;
use crate::report::guidance::task_label;

/// The most bytes of guidance in a prompt.
const PROMPT_LIMIT: usize = 40_000;

/// What an item's heading takes beside its label, in bytes.
const HEADING_BYTES: usize = 40;

/// Returns the guidance for a call on `task`, oldest first. If the earliest does not fit into a prompt, it is written
/// to `overflow_file`, and that file's path is returned too.
pub fn for_prompt(
    run: &Run,
    task: Option<&str>,
    overflow_file: &Path,
) -> Result<(Vec<GuidanceItem>, Option<String>)> {
    let mut earlier = items(run, run.guidance_for(task));
    let latest = split_off_latest(&mut earlier);
    if earlier.is_empty() {
        return Ok((latest, None));
    }
    files::replace(overflow_file, serde_json::to_vec_pretty(&earlier)?)?;
    Ok((latest, Some(overflow_file.display().to_string())))
}

/// Returns the latest guidance that has arrived since the running master got its prompt.
pub fn guidance_for_master(run: &Run) -> Vec<GuidanceItem> {
    let Some(master) = run.calls_in_flight().find(|call| call.start.role == Role::Master) else {
        return Vec::new();
    };
    split_off_latest(&mut items(run, run.guidance.iter().filter(|given| given.calls_before >= master.id)))
}

fn items<'a>(run: &Run, all: impl IntoIterator<Item = &'a GivenGuidance>) -> Vec<GuidanceItem> {
    let item = |given: &GivenGuidance| {
        let asked = given.guidance.answers.and_then(|attempt| run.question(attempt));
        GuidanceItem {
            task: task_label(run, &given.guidance),
            text: given.guidance.text.clone(),
            question: asked.map(|asked| asked.question.clone()),
        }
    };
    all.into_iter().map(item).collect()
}

/// Removes and returns as many of the last items as fit into a prompt.
fn split_off_latest(items: &mut Vec<GuidanceItem>) -> Vec<GuidanceItem> {
    let mut bytes = 0;
    for (position, item) in items.iter().enumerate().rev() {
        bytes += HEADING_BYTES + item.task.as_ref().map_or(0, String::len) + item.text.len();
        bytes += item.question.as_ref().map_or(0, String::len);
        if bytes > PROMPT_LIMIT {
            return items.split_off(position + 1);
        }
    }
    std::mem::take(items)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Event, Guidance, Message};

    #[test]
    fn a_prompt_has_the_latest_guidance_and_a_file_has_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("guidance.json");
        let mut run = Run::default();
        for (letter, in_prompt, has_file) in [("a", "a", false), ("b", "ab", false), ("c", "bc", true)] {
            let message = Message::Guidance(Guidance { text: letter.repeat(15_000), ..Guidance::default() });
            run.apply(Event::MessageReceived { id: letter.into(), message }, Default::default());
            let (items, rest) = for_prompt(&run, None, &file).unwrap();
            assert_eq!(items.iter().map(|item| &item.text[..1]).collect::<String>(), in_prompt);
            assert_eq!(rest.is_some(), has_file);
        }
        let rest = std::fs::read_to_string(file).unwrap();
        assert!(rest.contains("aaa") && !rest.contains("bbb"));
    }
}
