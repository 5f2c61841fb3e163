//! Outside text made fit for a terminal, a name or a bounded space.

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use regex::Regex;

/// The pattern of a Markdown code span.
pub const CODE_SPAN: &str = "``[^`].*?``|`[^`]*`";

/// A regex that is compiled once. The pattern is a format string, so that it can name constants.
macro_rules! pattern {
    ($pattern:literal) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&std::fmt::format(format_args!($pattern))).expect("the pattern is valid")
        });
        &*REGEX
    }};
}
pub(crate) use pattern;

/// Reads a text file however an editor saved it, and gives it `\n` line ends. `None` means binary.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _) = encoding(bytes).decode_with_bom_removal(bytes);
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', ""))
}

/// The encoding in which `decode` reads these bytes.
pub fn encoding(bytes: &[u8]) -> &'static Encoding {
    Encoding::for_bom(bytes).map_or_else(|| guess_encoding(bytes), |(encoding, _)| encoding)
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    // UTF-16 without a mark gives itself away: ASCII leaves every other byte zero.
    let zeros = |offset: usize| bytes.iter().skip(offset).step_by(2).filter(|byte| **byte == 0).count();
    match (zeros(0), zeros(1)) {
        (even, odd) if odd * 4 > bytes.len() && even * 8 < odd => UTF_16LE,
        (even, odd) if even * 4 > bytes.len() && odd * 8 < even => UTF_16BE,
        _ if std::str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
}

/// Removes escape sequences, and control characters other than line feeds and tabs.
pub fn plain(text: &str) -> Cow<'_, str> {
    static UNSAFE: LazyLock<Regex> = LazyLock::new(|| {
        let sequences = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]";
        let controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u{202a}-\u{202e}\u{2066}-\u{2069}]";
        Regex::new(&format!("{sequences}|{controls}")).expect("the pattern is valid")
    });
    // Most text has none, and then a short command is spared building the pattern.
    let is_suspect =
        |c: char| (c.is_control() && c != '\n' && c != '\t') || ('\u{202a}'..='\u{2069}').contains(&c);
    if text.chars().any(is_suspect) { UNSAFE.replace_all(text, "") } else { Cow::Borrowed(text) }
}

/// The text as one plain line of at most `width` characters.
pub fn line(text: &str, width: usize) -> String {
    let text = plain(head(text, width.saturating_mul(16)));
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if joined.chars().count() <= width {
        return joined;
    }
    let cut: String = joined.chars().take(width.saturating_sub(1)).collect();
    format!("{}…", cut.trim_end())
}

/// At most the first `bytes` of the text.
pub fn head(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len())).rfind(|at| text.is_char_boundary(*at));
    &text[..end.unwrap_or(0)]
}

/// At most the last `bytes` of the text.
pub fn tail(text: &str, bytes: usize) -> &str {
    let start = (text.len().saturating_sub(bytes)..text.len()).find(|at| text.is_char_boundary(*at));
    &text[start.unwrap_or(text.len())..]
}

/// The last `n` lines of a program's output, within what a message can hold.
pub fn last_lines(text: &str, n: usize) -> &str {
    let text = tail(text.trim_end(), 200 * n);
    text.rmatch_indices('\n').nth(n.saturating_sub(1)).map_or(text, |(at, _)| &text[at + 1..])
}

/// The text in about `bytes`: its start and its end, with a note for what lay between.
pub fn abridge(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let (start, end) = (head(text, bytes / 4), tail(text, bytes - bytes / 4));
    format!("{start}\n[… {} bytes left out …]\n{end}", text.len() - start.len() - end.len()).into()
}

/// The form in which two titles are compared: case, spacing and a closing full stop do not count.
pub fn fold(title: &str) -> String {
    title.trim_end_matches(['.', ' ']).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Lower-case letters, digits, underscores and single hyphens: safe in a path and in a ref.
pub fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    head(&words.collect::<Vec<_>>().join("-"), 80).trim_end_matches('-').to_owned()
}

/// `1 task`, `2 tasks`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first `most` items, and how many more there are.
pub fn list(items: &[impl AsRef<str>], most: usize, separator: &str) -> String {
    let shown: Vec<String> = items.iter().take(most).map(|item| line(item.as_ref(), 300)).collect();
    let more = items.len() - shown.len();
    shown.join(separator) + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// The short form of a commit or tree id.
pub fn short(id: &str) -> &str {
    head(id, 9)
}

/// The known name that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    // A name that lacks its end is as near as one with a single slip.
    let distance = |name: String| {
        if word.len() > 3 && name.starts_with(&word) && name != word {
            1
        } else {
            strsim::damerau_levenshtein(&word, &name)
        }
    };
    let scored = known.into_iter().map(|name| (distance(name.to_lowercase()), name));
    let (distance, name) = scored.min_by_key(|(distance, _)| *distance)?;
    (distance <= 1 + word.len() / 4).then_some(name)
}

/// At least `least` backticks, and more than any run of them in `content`, which then cannot close it.
pub fn fence(content: &str, least: usize) -> String {
    let longest = content.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn saved_forms_decode_alike() {
        let clean = "# Plän\n\nText\n";
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
        for form in [
            clean.replace('\n', "\r\n").into_bytes(),
            format!("\u{feff}{clean}").into_bytes(),
            utf16(&format!("\u{feff}{clean}")),
            utf16(clean),
            b"# Pl\xe4n\r\rText\r".to_vec(),
        ] {
            assert_eq!(decode(&form).as_deref(), Some(clean), "{form:?}");
        }
        assert_eq!(decode(b"\x7fELF\x02\x01\x01\0\0\0\0\0"), None);
    }

    #[test]
    fn escape_codes_are_removed_whole() {
        assert_eq!(plain("\x1b[1;31mred\x1b[0m \x1b]52;c;aGk=\x07ok\r\n\tx\u{202e}"), "red ok\n\tx");
    }

    #[test]
    fn slugs_keep_words_only() {
        assert_eq!(slug("My plan: v2?"), "my-plan-v2");
        assert_eq!(slug("../-x.lock"), "x-lock");
        assert_eq!(slug("検索 plan"), "検索-plan");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn cutting_respects_its_bound(text in any::<String>(), bound in 1usize..40) {
            prop_assert!(head(&text, bound).len() <= bound && tail(&text, bound).len() <= bound);
            let line = line(&text, bound);
            prop_assert!(line.chars().count() <= bound && !line.contains(char::is_control));
        }
    }
}
