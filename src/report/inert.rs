//! Outside text for GitHub's Markdown, such that no mention, closing keyword, link or markup takes effect.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::{self, pattern};

/// One line of prose. A word that could mean something to GitHub or Linear is shown as code, where it cannot.
pub fn prose(text: &str, width: usize) -> String {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"`([^`]+)`|[^\s`]+").expect("the pattern is valid"));
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[@#<>\[\]*~|&\\$]|://|(?i:www\.)|\b_|_\b|:[\w+-]+:|[A-Za-z]-\d")
            .expect("the pattern is valid")
    });
    let (line, mut shown, mut end) = (text::line(text, width), String::new(), 0);
    for piece in PIECE.captures_iter(&line) {
        let whole = piece.get_match();
        let quoted = piece.get(1).or(Some(whole).filter(|word| ACTIVE.is_match(word.as_str())));
        // Two spans that touch would read as one longer fence.
        if whole.start() > end || (quoted.is_some() && shown.ends_with('`')) {
            shown.push(' ');
        }
        shown += &quoted.map_or(whole.as_str().into(), |quoted| code(quoted.as_str(), width));
        end = whole.end();
    }
    shown.trim().into()
}

/// One line, as code.
pub fn code(text: &str, width: usize) -> String {
    let line = text::line(text, width);
    let fence = text::fence(&line, 1);
    let pad = if line.contains('`') || line.is_empty() { " " } else { "" };
    format!("{fence}{pad}{line}{pad}{fence}")
}

/// Several lines, as a code block.
pub fn block(text: &str, bytes: usize) -> String {
    let plain = text::plain(text);
    let shown = text::abridge(plain.trim_end(), bytes);
    let fence = text::fence(&shown, 3);
    format!("{fence}text\n{shown}\n{fence}")
}

/// A title has no code spans, and becomes a commit's subject when squashed. A word joiner disarms it unseen.
pub fn title(text: &str) -> String {
    static ACTIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([@#]|(?i:\bgh-)|/issues/)(\w)").expect("the pattern is valid"));
    text::head(&ACTIVE.replace_all(&text::line(text, 200), "$1\u{2060}$2"), 250).into()
}

/// A commit message in which no word closes an issue, but for the run's `own`. The word joiner is unseen.
pub fn commit_message(message: &str, own: &str) -> String {
    let closing = pattern!(
        r"(?i)(\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b:?\s*)((?:[\w./-]*#|gh-|\S+/(?:issues|pull)/))(\d+)"
    );
    let disarm = |found: &regex::Captures<'_>| {
        let is_own = format!("{}{}", &found[2], &found[3]) == own;
        format!("{}{}{}{}", &found[1], &found[2], if is_own { "" } else { "\u{2060}" }, &found[3])
    };
    closing.replace_all(message, disarm).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn active_words_become_code() {
        for (text, expected) in [
            ("test_mul calls `add(a, b)`, twice", "test_mul calls `add(a, b)`, twice"),
            ("Fixes #12 for @ann\n\n# Done", "Fixes `#12` for `@ann` `#` Done"),
            ("![x](http://a.test) <!-- closes ENG-4", "`![x](http://a.test)` `<!--` closes `ENG-4`"),
            ("a ` b @c", "a b `@c`"),
        ] {
            assert_eq!(prose(text, 200), expected);
        }
        assert_eq!(title("Fixes #12, @ann"), "Fixes #\u{2060}12, @\u{2060}ann");
    }

    #[test]
    fn a_commit_closes_no_issue_and_may_mention_one() {
        for expected in [
            "Fixes #^12 of the list",
            "fix: #^3, and RESOLVED acme/app#^4",
            "Close GH-^5; closes https://github.com/acme/app/issues/^6",
            "Handle #12 and @param, prefix #3",
            "Fixes #100: Sum things",
        ] {
            assert_eq!(commit_message(&expected.replace('^', ""), "#100").replace('\u{2060}', "^"), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn nothing_active_stays_outside_code(text in r"[a`@#\\< \n]{0,24}") {
            let shown = prose(&text, 200);
            prop_assert!(!shown.contains("``"), "{shown}");
            prop_assert!(shown.split('`').step_by(2).all(|outside| !outside.contains(['@', '#', '<', '\\'])), "{shown}");
        }
    }
}
