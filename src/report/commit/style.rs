//! Puts a message into the form that the user or the project asks for.

use super::content::{Content, Form};
use crate::config::CommitFormat;
use crate::model::convention::Convention;
use crate::model::text::{self, pattern};
use crate::process::secrets::Published;
use crate::report::inert;

/// The width of a body's lines, unless the project asks for less.
const BODY_WIDTH: usize = 72;
/// The longest header that no convention limits. Forges take titles of about 255 characters.
const HEADER_LIMIT: usize = 250;
/// A squash adds the pull request's number to its title, as in ` (#12345)`.
const ROOM_FOR_NUMBER: usize = 9;
/// A title keeps this many characters, even if the rest of the header leaves less room.
const LEAST_TITLE: usize = 10;

/// The form of one run's messages.
pub struct Style {
    /// The user's format, which wins over the project's convention.
    pub format: Option<CommitFormat>,
    pub convention: Option<Convention>,
    /// The ticket's identifier, or else the run's name.
    pub ticket: String,
}

impl Style {
    pub fn message(&self, content: &Content) -> Published {
        let mut message = self.header(content, &without_commands(&content.title), 0);
        let width = self.convention.as_ref().map_or(BODY_WIDTH, |rules| rules.line_limit.min(BODY_WIDTH));
        for paragraph in &content.body {
            // A forge notifies each person whom a commit mentions.
            let paragraph = pattern!(r"\B@(\w)").replace_all(paragraph, "@\u{2060}$1");
            message.push('\n');
            for line in without_commands(&paragraph).lines() {
                message.push('\n');
                message += &wrap(&self.without_long_urls(line), width);
            }
        }
        Published::new(&message)
    }

    /// Leaves out each URL that is too long for a line of the project's commits, because commitlint makes no
    /// exception for a URL.
    fn without_long_urls(&self, line: &str) -> String {
        let Some(rules) = &self.convention else { return line.into() };
        let room = rules.line_limit.saturating_sub(indent_of(line).len());
        let words = line
            .split(' ')
            .map(|word| if is_url(word) && length(word) > room { text::NO_LINK } else { word });
        Vec::from_iter(words).join(" ")
    }

    /// Returns a pull request's title. A squash makes the title a commit's header, so it has the same form.
    pub fn title(&self, content: &Content) -> Published {
        Published::new(&self.header(
            content,
            &without_commands(&inert::title(&content.title)),
            ROOM_FOR_NUMBER,
        ))
    }

    /// Returns the header for `content` with `title`, and leaves `spare` characters of a convention's limit unused.
    fn header(&self, content: &Content, title: &str, spare: usize) -> String {
        let rules = self.convention.clone().unwrap_or_default();
        let id = text::line(&content.id, 60);
        // A title may be a conventional header already.
        let own = rules.split(title);
        let kind = match &own {
            Some(own) => rules.allowed_type(&own.kind),
            None => rules.allowed_type(&content.kind.to_string()),
        };
        let subject = own.as_ref().map_or(title, |own| own.subject);
        let mut suffix = content.suffix.clone();

        let Some(format) = &self.format else {
            return match (content.form, &self.convention) {
                (Form::Merge, _) | (Form::Title, None) => format!("{title}{suffix}"),
                (Form::Story, None) => without_commands(&format!("feat: {id} - {title}")),
                (Form::Ticket, None) => format!("{id}: {title}"),
                (form, Some(_)) => {
                    if form != Form::Title {
                        suffix = format!(" ({id})");
                    }
                    let scope = own.as_ref().map_or("", |own| own.scope);
                    let fill = |subject: &str| without_commands(&format!("{kind}{scope}: {subject}{suffix}"));
                    fit(&rules.subject(subject), rules.header_limit.saturating_sub(spare), fill)
                }
            };
        };

        let empty = format.fill(&kind, &id, "x", &self.ticket);
        if content.form == Form::Ticket && !empty.contains(&self.ticket) && !title.contains(&self.ticket) {
            suffix = format!(" ({id})");
        }
        // The user's own format may close the run's issue on purpose.
        let fill = |title: &str| {
            inert::commit_message(
                &format.fill(&kind, &id, &format!("{title}{suffix}"), &self.ticket),
                &self.ticket,
            )
        };
        let Some(shape) = rules.split(&empty) else { return fit(title, HEADER_LIMIT, fill) };
        // The title's own type is dropped only if the format repeats that type.
        let title = if shape.kind == kind { subject } else { title };
        fit(&rules.subject(title), rules.header_limit.saturating_sub(spare), fill)
    }
}

/// Returns the header that `fill` makes of `title`, with the title cut so that the header has at most `limit`
/// characters.
fn fit(title: &str, limit: usize, fill: impl Fn(&str) -> String) -> String {
    let title = if title.is_empty() { "update" } else { title };
    let mut header = fill(title);
    let mut width = title.chars().count();
    while length(&header) > limit && width > LEAST_TITLE {
        width -= 1;
        header = fill(&text::whole_words(title, width));
    }
    header
}

/// Measures text as commitlint does, for which an emoji is two characters.
fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

fn is_url(word: &str) -> bool {
    word.contains("://")
}

/// Returns what the further lines of a wrapped line start with.
fn indent_of(line: &str) -> &'static str {
    if line.starts_with("- ") { "  " } else { "" }
}

/// Breaks one line of a body into lines of at most `width`. A longer URL stays whole, on a line of its own.
fn wrap(text: &str, width: usize) -> String {
    let indent = indent_of(text);
    let mut lines = Vec::new();
    let mut line = String::new();
    for word in text.split(' ') {
        if !line.is_empty() {
            if line != "-" && length(&line) + 1 + length(word) > width {
                lines.push(std::mem::replace(&mut line, indent.into()));
            } else {
                line.push(' ');
            }
        }
        for letter in word.chars() {
            if !is_url(word) && length(&line) + letter.len_utf16() > width {
                lines.push(std::mem::replace(&mut line, indent.into()));
            }
            line.push(letter);
        }
    }
    lines.push(line);
    lines.join("\n")
}

/// Breaks up, with an invisible character, the phrases that tools act on in a commit message: those that close an
/// issue or a ticket, skip CI, or ask for a major release.
fn without_commands(text: &str) -> String {
    let phrases = pattern!(
        r"(?i:\[(?:skip[ -](?:ci|actions|release)|(?:ci|actions|release)[ -]skip|no ci)\])|BREAKING[ -]CHANGE|(?i:\b(?:clos|fix|resolv|complet)\w*):?\s+[A-Z]+-\d"
    );
    let break_up = |found: &regex::Captures<'_>| {
        let mut phrase = found[0].to_owned();
        let last = phrase.pop().unwrap_or_default();
        format!("{phrase}\u{2060}{last}")
    };
    inert::commit_message(&phrases.replace_all(text, break_up), "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::Value;
    use crate::model::convention::ChangeKind;

    fn style(format: &str, is_conventional: bool) -> Style {
        let convention = if is_conventional { Some(Convention::default()) } else { None };
        Style { format: Option::<CommitFormat>::parse(format).unwrap(), convention, ticket: "#7".into() }
    }

    fn content(form: Form, title: &str) -> Content {
        Content {
            id: "A".into(),
            kind: ChangeKind::Feat,
            title: title.into(),
            suffix: String::new(),
            form,
            body: Vec::new(),
        }
    }

    #[test]
    fn the_format_wins_over_the_convention_and_the_convention_over_the_defaults() {
        for (format, is_conventional, form, title, expected) in [
            ("", false, Form::Title, "Add a cart.", "Add a cart."),
            ("", true, Form::Title, "Add a cart.", "feat: add a cart"),
            ("", true, Form::Title, "Fix: The total is wrong", "fix: the total is wrong"),
            ("", true, Form::Title, "docs(api)!: Drop v1", "docs(api)!: drop v1"),
            ("", false, Form::Story, "Add a cart", "feat: A - Add a cart"),
            ("", true, Form::Story, "Add a cart", "feat: add a cart (A)"),
            ("", false, Form::Ticket, "Add a cart", "A: Add a cart"),
            ("", true, Form::Ticket, "Add a cart", "feat: add a cart (A)"),
            ("", true, Form::Merge, "Merge branch 'a' into b", "Merge branch 'a' into b"),
            ("[{id}] {title}", true, Form::Story, "Add a cart.", "[A] Add a cart."),
            ("[{id}] {title}", true, Form::Merge, "Merge branch 'a' into b", "[A] Merge branch 'a' into b"),
            ("feat: {title}", false, Form::Title, "Add a cart.", "feat: add a cart"),
            ("feat: {title}", false, Form::Title, "feat: add a cart", "feat: add a cart"),
            ("feat: {title}", false, Form::Title, "Fix: a typo", "feat: fix: a typo"),
            ("feat: {title}", false, Form::Ticket, "Add a cart", "feat: add a cart (A)"),
            ("{type}({ticket}): {title}", false, Form::Title, "Fix: A typo", "fix(#7): a typo"),
            ("main: {title}", false, Form::Title, "Add a cart", "main: Add a cart"),
        ] {
            let message = style(format, is_conventional).message(&content(form, title));
            assert_eq!(message.as_str(), expected, "{format} {title}");
        }
    }

    #[test]
    fn only_the_users_format_gives_commands() {
        for (format, title, expected) in [
            ("", "Fixes #7", "Fixes #^7"),
            ("", "Honour [skip ci], closes ENG-4", "Honour [skip ci^], closes ENG-^4"),
            ("{title}, closes {ticket} [skip ci]", "Fix #8", "Fix #^8, closes #7 [skip ci]"),
        ] {
            let message = style(format, false).message(&content(Form::Title, title));
            assert_eq!(message.as_str().replace('\u{2060}', "^"), expected);
        }
        let body = vec!["BREAKING CHANGE: ask @ann, or a@b.c, and fix #3".into()];
        let message = style("", false).message(&Content { body, ..content(Form::Title, "A") });
        assert_eq!(
            message.as_str().replace('\u{2060}', "^"),
            "A\n\nBREAKING CHANG^E: ask @^ann, or a@b.c, and fix #^3"
        );
    }

    #[test]
    fn a_long_title_is_cut_at_a_word_and_keeps_its_suffix() {
        let convention = Some(Convention { header_limit: 40, ..Convention::default() });
        let style = Style { convention, ..style("", true) };
        let content = Content {
            suffix: " (task 2)".into(),
            ..content(Form::Title, "Add a cart that remembers its items")
        };
        assert_eq!(style.message(&content).as_str(), "feat: add a cart that… (task 2)");
        assert!(length(style.title(&content).as_str()) + ROOM_FOR_NUMBER <= 40);
    }

    #[test]
    fn a_cut_leaves_whole_words() {
        for (title, width, expected) in [
            ("so callers that catch it", 20, "so callers that…"),
            ("so callers that catch it", 24, "so callers that catch it"),
            ("see https://example.com/a/b", 20, "see…"),
            ("https://example.com/a/b", 20, "(link left out)"),
            ("修正 很长很长很长很长", 8, "修正 很长很长…"),
        ] {
            assert_eq!(text::whole_words(title, width), expected);
        }
    }

    #[test]
    fn a_url_is_whole_or_left_out() {
        for (is_conventional, letters, body, expected) in [
            (false, 150, "See URL now", "See\nURL\nnow"),
            (true, 80, "See URL now", "See\nURL\nnow"),
            (true, 78, "- URL now", "- URL\n  now"),
            (true, 81, "See URL now", "See (link left out) now"),
        ] {
            let url = format!("https://example.com/{}", "a".repeat(letters));
            let content = Content { body: vec![body.replace("URL", &url)], ..content(Form::Title, "A") };
            let message = style("", is_conventional).message(&content);
            assert_eq!(message.as_str().split_once("\n\n").unwrap().1.replace(&url, "URL"), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_text_meets_the_conventional_rules(title in "[aZé😀. ]{0,150}", body in "(- )?[a😀 ]{0,40}[a😀]{0,90}") {
            let content = Content { body: vec![body], ..content(Form::Title, &text::line(&title, 200)) };
            let message = style("", true).message(&content);
            let header = message.as_str().lines().next().unwrap();
            prop_assert!(length(header) <= 100 && !header.ends_with(['.', ' ']), "{header}");
            prop_assert!(!header["feat: ".len()..].starts_with(char::is_uppercase), "{header}");
            prop_assert!(message.as_str().lines().skip(1).all(|line| length(line) <= BODY_WIDTH), "{message:?}");
        }
    }
}
