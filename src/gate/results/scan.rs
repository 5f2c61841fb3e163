//! Parses the pieces of text that the formats of several runners share.

use crate::model::text;

/// Groups that are nested deeper than this are not told apart, so that the length of a key is bounded.
pub(super) const MAX_DEPTH: usize = 32;

/// A group's name is cut to this length, because it is copied into the key of each of its tests.
const GROUP_BYTES: usize = 1000;

/// Returns the key of the test `name` in `group`.
pub(super) fn key(group: &str, name: &str) -> String {
    if group.is_empty() { name.to_owned() } else { [text::head(group, GROUP_BYTES), " > ", name].concat() }
}

/// Returns the key of a test in nested groups, which are given outermost first.
pub(super) fn path(groups: &[String], name: &str) -> String {
    groups.iter().rfold(name.to_owned(), |inner, group| key(group, &inner))
}

/// Returns the number of leading spaces, and the rest of the line.
pub(super) fn indented(line: &str) -> (usize, &str) {
    let rest = line.trim_start_matches(' ');
    (line.len() - rest.len(), rest)
}

/// Returns the number at the start of `text`, and the rest of the text.
pub(super) fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// Returns the sum of the numbers that have one of these labels, in a list such as `2 passed (1 slow), 1
/// failed`.
pub(super) fn sum_labelled(list: &str, labels: &[&str]) -> usize {
    let figures = list.split([',', ';', '|', '(']).filter_map(|item| number(item.trim()));
    figures.filter(|(_, label)| labels.contains(&label.trim())).fold(0, |sum, (n, _)| sum.saturating_add(n))
}

/// Whether the text is a time such as `3ms`, `1.5 s` or `2m`.
pub(super) fn is_duration(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    unit.len() < text.len() && matches!(unit.trim_start(), "ms" | "s" | "m" | "h" | "seconds")
}

/// Splits `name (3 ms)` into the name and the time.
pub(super) fn split_duration(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(')')?.rsplit_once(" (").filter(|(_, time)| is_duration(time))
}

/// Returns `name (3 ms)` without the time.
pub(super) fn without_duration(text: &str) -> &str {
    split_duration(text).map_or(text, |(name, _)| name)
}

/// Returns only the file name of an absolute path, because the folders differ between checkouts. A relative
/// path is returned whole.
pub(super) fn portable_path(path: &str) -> &str {
    if path.starts_with('/') { path.rsplit('/').next().unwrap_or(path) } else { path }
}

pub(super) fn is_script(path: &str) -> bool {
    let extensions = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "coffee"];
    path.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}
