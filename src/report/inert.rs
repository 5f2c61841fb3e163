//! Quotes outside text for GitHub's Markdown, so that no mention, closing keyword, link or markup in the
//! text takes effect.

use crate::model::text::{self, pattern};

/// An invisible character. After a `#` or an `@`, it keeps GitHub from seeing a reference.
const WORD_JOINER: &str = "\u{2060}";

/// Returns the text as one line of prose. A word that GitHub or Linear could act on is put in a code span,
/// where they ignore it.
pub fn prose(text: &str, width: usize) -> String {
    let line = text::line(text, width);
    let mut shown = String::new();
    let mut previous_end = 0;
    for piece in pattern!(r"`([^`]+)`|[^\s`]+").captures_iter(&line) {
        let whole = piece.get_match();
        let as_code = match piece.get(1) {
            Some(span_content) => Some(span_content.as_str()),
            None if could_take_effect(whole.as_str()) => Some(whole.as_str()),
            None => None,
        };
        // Two code spans need a space between them, or their backticks would read as one longer fence.
        if whole.start() > previous_end || (as_code.is_some() && shown.ends_with('`')) {
            shown.push(' ');
        }
        match as_code {
            Some(content) => shown += &code(content, width),
            None => shown += whole.as_str(),
        }
        previous_end = whole.end();
    }
    shown.trim().into()
}

/// Whether a word could be markup, a link, a mention, an emoji or a ticket's id.
fn could_take_effect(word: &str) -> bool {
    pattern!(r"[@#<>\[\]*~|&\\$]|://|(?i:www\.)|\b_|_\b|:[\w+-]+:|[A-Za-z]-\d").is_match(word)
}

/// Returns the text as one line in a code span.
pub fn code(text: &str, width: usize) -> String {
    let line = text::line(text, width);
    let fence = text::fence(&line, 1);
    let pad = if line.contains('`') || line.is_empty() { " " } else { "" };
    format!("{fence}{pad}{line}{pad}{fence}")
}

/// Returns about `bytes` of the text in a code block.
pub fn block(text: &str, bytes: usize) -> String {
    let plain = text::plain(text);
    let shown = text::abridge(plain.trim_end(), bytes);
    let fence = text::fence(&shown, 3);
    format!("{fence}text\n{shown}\n{fence}")
}

/// Returns the text as a pull request's title. A squash merge makes the title a commit's subject, where code
/// spans do not protect it, so its references get a word joiner instead.
pub fn title(text: &str) -> String {
    let line = text::line(text, 200);
    let reference = pattern!(r"([@#]|(?i:\bgh-)|/issues/)(\w)");
    text::head(&reference.replace_all(&line, format!("${{1}}{WORD_JOINER}${{2}}")), 250).into()
}

/// Returns a commit message that closes no issue except `own_issue`, which is the issue of the run.
pub fn commit_message(message: &str, own_issue: &str) -> String {
    let closing = pattern!(
        r"(?i)(\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b:?\s*)((?:[\w./-]*#|gh-|\S+/(?:issues|pull)/))(\d+)"
    );
    let break_reference = |found: &regex::Captures<'_>| {
        let (whole, [keyword, prefix, number]) = found.extract();
        if format!("{prefix}{number}") == own_issue {
            whole.to_owned()
        } else {
            format!("{keyword}{prefix}{WORD_JOINER}{number}")
        }
    };
    closing.replace_all(message, break_reference).into_owned()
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
