//! The latest differences between objects, which cannot change. One step asks for the same one several times.

use std::cell::RefCell;
use std::collections::VecDeque;

use anyhow::Result;

const COUNT: usize = 6;
const LARGEST: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Recent(RefCell<VecDeque<(String, String)>>);

impl Recent {
    /// `what` tells apart the questions about the same two revisions. Those that are names are always asked anew.
    pub async fn recall(
        &self,
        what: &str,
        [from, to]: [&str; 2],
        ask: impl AsyncFnOnce() -> Result<String>,
    ) -> Result<String> {
        let key = format!("{from} {to} {what}");
        if let Some((_, answer)) = self.0.borrow().iter().find(|(own, _)| *own == key) {
            return Ok(answer.clone());
        }
        let answer = ask().await?;
        if is_id(from) && is_id(to) && answer.len() <= LARGEST {
            let mut answers = self.0.borrow_mut();
            answers.truncate(COUNT - 1);
            answers.push_front((key, answer.clone()));
        }
        Ok(answer)
    }
}

pub(super) fn is_id(revision: &str) -> bool {
    matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_same_question_about_the_same_objects_is_recalled() {
        let (recent, one, other) = (Recent::default(), "a".repeat(40), "b".repeat(40));
        for (what, to, fresh, expected) in [
            ("stat", &*other, "first", "first"),
            ("stat", &other, "second", "first"),
            ("patch", &other, "third", "third"),
            ("stat", "main", "fourth", "fourth"),
            ("stat", "main", "fifth", "fifth"),
        ] {
            assert_eq!(recent.recall(what, [&one, to], async || Ok(fresh.into())).await.unwrap(), expected);
        }
    }
}
