//! No input panics a reader, or makes it claim names that it does not have.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;

use super::{Counts, Results, fixtures, junit, read};
use crate::model::text;

static OUTPUTS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| fixtures(".txt"));
static REPORTS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| fixtures(".xml"));

/// A fixture with pieces cut out and put in, which reaches states that random text never would.
fn damaged(originals: &'static [(String, String)]) -> impl Strategy<Value = String> {
    let insert = prop_oneof![r"[ \n\[\]():#>.é✓-]{0,4}", Just(usize::MAX.to_string()), ".{0,8}"];
    let edits = prop::collection::vec((any::<Index>(), 0usize..40, insert), 0..12);
    (any::<Index>(), edits).prop_map(move |(original, edits)| {
        edits.into_iter().fold(original.get(originals).1.clone(), |whole, (at, cut, insert)| {
            let head = text::head(&whole, at.index(whole.len() + 1));
            [head, &insert, text::tail(&whole, (whole.len() - head.len()).saturating_sub(cut))].concat()
        })
    })
}

fn is_coherent(results: &Results) -> bool {
    !results.complete || results.counts.map(Counts::total) == Some(results.tests.len())
}

#[test]
fn the_largest_figures_do_not_overflow() {
    let figures = regex::Regex::new(r"\b\d+\b").unwrap();
    for (name, output) in OUTPUTS.iter() {
        let output = figures.replace_all(&text::plain(output), usize::MAX.to_string()).repeat(2);
        assert!(is_coherent(&read(&output)), "{name}");
    }
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn any_text_is_read(lines in prop::collection::vec(any::<String>(), 0..20)) {
        let text = lines.join("\n");
        prop_assert!(is_coherent(&read(&text)) && junit(&[&text]).is_none_or(|results| is_coherent(&results)));
    }

    #[test]
    fn damaged_output_is_read(outputs in prop::collection::vec(damaged(&OUTPUTS), 1..8)) {
        prop_assert!(is_coherent(&read(&outputs.concat())));
    }

    #[test]
    fn damaged_reports_are_read(a in damaged(&REPORTS), b in damaged(&REPORTS)) {
        prop_assert!(junit(&[&a, &b]).is_none_or(|results| is_coherent(&results)));
    }
}
