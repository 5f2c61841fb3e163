//! How large each role's prompt is, and how much of it a provider's cache can reuse.

use anyhow::Result;
use autopilot::agent::prompt::{Diff, PromptData, Prompts};
use autopilot::model::{Role, Task};
use strum::VariantArray;

use crate::table::Row;

pub fn rows() -> Result<Vec<Row>> {
    let prompts = Prompts::load(tempfile::tempdir()?.path())?;
    let row = |role: &Role| {
        let [one, other] = ["one", "two"].map(|word| prompts.render(*role, &work(word)));
        let (one, other) = (one?, other?);
        let stable = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let note = format!("the first {stable} are the same for any work");
        Ok(Row::new(&role.to_string(), one.len() as f64, "bytes").noting(note))
    };
    Role::VARIANTS.iter().map(row).collect()
}

/// The least piece of work in one project: each text is one word, so what is measured is the prompt's own.
fn work(word: &str) -> PromptData {
    let text = || word.to_owned();
    PromptData {
        identifier: text(),
        ticket: text(),
        research: text(),
        plan: text(),
        goal: text(),
        outline: text(),
        test_plan: text(),
        tasks: vec![Task { id: text(), body: text(), ..Task::default() }],
        diff: Some(Diff { from: text(), to: text(), files: text(), patch: text(), is_cut: false }),
        journal: vec![text()],
        steps: vec![text()],
        verify: "make test".into(),
        program: "autopilot".into(),
        test_concurrency: 2,
        ..PromptData::default()
    }
}
