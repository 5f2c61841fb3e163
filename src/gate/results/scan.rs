//! The pieces of text that several runners' formats share.

use crate::model::text;

/// Deeper nesting than this is not told apart, which bounds the length of a key.
pub(super) const MAX_DEPTH: usize = 32;

/// A group's name is copied into the key of each of its tests, so it must not be endless.
const GROUP_BYTES: usize = 1000;

pub(super) fn key(group: &str, name: &str) -> String {
    if group.is_empty() { name.to_owned() } else { [text::head(group, GROUP_BYTES), " > ", name].concat() }
}

/// The key of a test under nested groups, outermost first.
pub(super) fn path(groups: &[String], name: &str) -> String {
    groups.iter().rfold(name.to_owned(), |inner, group| key(group, &inner))
}

/// The number of leading spaces, and what follows them.
pub(super) fn indented(line: &str) -> (usize, &str) {
    let rest = line.trim_start_matches(' ');
    (line.len() - rest.len(), rest)
}

/// A leading number, and what follows it.
pub(super) fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// The sum of the figures with these labels, in a list such as `2 passed (1 slow), 1 failed`.
pub(super) fn figure(list: &str, labels: &[&str]) -> usize {
    let figures = list.split([',', ';', '|', '(']).filter_map(|item| number(item.trim()));
    figures.filter(|(_, label)| labels.contains(&label.trim())).fold(0, |sum, (n, _)| sum.saturating_add(n))
}

/// Whether the text is a time such as `3ms`, `1.5 s` or `2m`.
pub(super) fn is_duration(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    unit.len() < text.len() && matches!(unit.trim_start(), "ms" | "s" | "m" | "h" | "seconds")
}

/// Splits `name (3 ms)` into the name and the time.
pub(super) fn timed(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(')')?.rsplit_once(" (").filter(|(_, time)| is_duration(time))
}

pub(super) fn untimed(text: &str) -> &str {
    timed(text).map_or(text, |(name, _)| name)
}

/// An absolute path differs between checkouts, and nothing says where the project starts in it.
pub(super) fn portable(path: &str) -> &str {
    if path.starts_with('/') { path.rsplit('/').next().unwrap_or(path) } else { path }
}

pub(super) fn is_script(path: &str) -> bool {
    let extensions = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "coffee"];
    path.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}
