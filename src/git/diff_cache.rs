//! Caches the latest diffs, because one step asks for the same diff several times.

use std::cell::RefCell;
use std::collections::VecDeque;

use anyhow::Result;

use super::command::is_object_id;

const MAX_ENTRIES: usize = 6;
const MAX_ENTRY_BYTES: usize = 256 << 10;

/// The newest entry comes first.
#[derive(Default)]
pub(super) struct DiffCache(RefCell<VecDeque<Entry>>);

struct Entry {
    key: String,
    diff: String,
}

impl DiffCache {
    /// Returns the cached diff, or computes it. `format` tells apart the kinds of diff between the same two
    /// revisions. A diff is cached only between two ids, because a name can move to another commit.
    pub async fn get_or_compute(
        &self,
        format: &str,
        from: &str,
        to: &str,
        compute: impl AsyncFnOnce() -> Result<String>,
    ) -> Result<String> {
        let key = format!("{from} {to} {format}");
        if let Some(entry) = self.0.borrow().iter().find(|entry| entry.key == key) {
            return Ok(entry.diff.clone());
        }
        let diff = compute().await?;
        if is_object_id(from) && is_object_id(to) && diff.len() <= MAX_ENTRY_BYTES {
            let mut entries = self.0.borrow_mut();
            entries.truncate(MAX_ENTRIES - 1);
            entries.push_front(Entry { key, diff: diff.clone() });
        }
        Ok(diff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_same_format_between_the_same_ids_is_cached() {
        let cache = DiffCache::default();
        let from = "a".repeat(40);
        let other = "b".repeat(40);
        for (format, to, computed, expected) in [
            ("stat", &*other, "first", "first"),
            ("stat", &other, "second", "first"),
            ("patch", &other, "third", "third"),
            ("stat", "main", "fourth", "fourth"),
            ("stat", "main", "fifth", "fifth"),
        ] {
            let diff = cache.get_or_compute(format, &from, to, async || Ok(computed.into())).await.unwrap();
            assert_eq!(diff, expected);
        }
    }
}
