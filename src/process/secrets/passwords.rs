//! Finds undeclared passwords by their position: in an assignment, an option or a URL.

use std::ops::Range;

use super::MASK;
use super::variables::{self, NameKind};
use crate::model::text::pattern;

/// Values that say whether there is a password, and not what it is.
const SWITCHES: [&str; 10] = ["true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"];

/// Masks every password that the text shows by its position.
pub fn mask(text: &str) -> String {
    let mut spans = unambiguous_spans(text);
    // In "add a --password option", the word after the option is no password.
    spans.extend(
        after_options(text).into_iter().filter(|option| !option.may_be_prose).map(|option| option.value),
    );
    spans.sort_by_key(|span| span.start);
    let mut masked = String::new();
    let mut end = 0;
    for span in spans {
        if span.start >= end {
            masked.extend([&text[end..span.start], MASK]);
        }
        end = end.max(span.end);
    }
    masked + &text[end..]
}

/// Returns the parts of a command by which its passwords can be recognised in any other text.
pub fn distinctive_parts(command: &str) -> Vec<&str> {
    let mut found: Vec<&str> = unambiguous_spans(command).into_iter().map(|span| &command[span]).collect();
    found.retain(|value| variables::is_secret(NameKind::Password, value));
    for option in after_options(command) {
        let value = &command[option.value.clone()];
        if variables::is_secret(NameKind::Password, value) {
            found.push(value);
        } else if option.may_be_prose && !variables::is_placeholder(value) {
            // An ordinary word alone would match honest text, so it is remembered together with its option.
            found.push(&command[option.start..option.value.end]);
        }
    }
    found
}

/// Returns the places of the passwords that cannot be words of a sentence.
fn unambiguous_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = in_assignments(text);
    spans.extend(in_urls(text));
    spans.extend(in_arguments(text));
    spans
}

/// Returns the places of the passwords in addresses such as `scheme://user:password@host`.
pub fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    let found = pattern!(r#"://[^\s/:@`'"]*:([^\s/`'"]+)@"#).captures_iter(text);
    let passwords = found.filter_map(|captures| captures.get(1));
    passwords.filter(|password| is_literal_value(password.as_str())).map(|password| password.range())
}

fn in_assignments(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for found in pattern!(r#"([A-Za-z_][A-Za-z0-9_.-]*)(["']?[ \t]*[=:][ \t]*)"#).captures_iter(text) {
        let name = &found[1];
        let Some(kind) = variables::kind_of_name(name) else { continue };
        let Some(word) = word_at(text, found.get_match().end()) else { continue };
        let value = &text[word.span.clone()];
        let is_shell_form = &found[2] == "=";
        // `token = read_token()` is code and `password: required` is prose, so neither may count.
        let looks_random = value.contains(|c: char| c.is_ascii_digit()) && !value.contains(['(', '[']);
        let is_literal = word.is_quoted || looks_random || (is_shell_form && name == name.to_uppercase());
        let is_any_password = kind == NameKind::Password && (is_shell_form || word.is_quoted);
        if is_any_password || (is_literal && variables::is_secret(kind, value)) {
            spans.push(word.span);
        }
    }
    spans
}

/// Returns the places of the passwords in the short options of common programs, and in an `Authorization`
/// header.
fn in_arguments(text: &str) -> Vec<Range<usize>> {
    let lead = pattern!(
        r#"(?x)
        (?-u:\b) (?:
            (?:mysql[a-z]*|mariadb[a-z-]*) [^\n;|&`]*? [\ ]-p
          | (?:sshpass|mongosh|mongodump|mongorestore|(?:docker|podman)[\ ]login) [^\n;|&`]*? [\ ]-p[\ ]*
          | redis-cli [^\n;|&`]*? [\ ]-a[\ ]+
          | curl [^\n;|&`]*? [\ ](?:-u[\ ]*|--user[\ =])["']?[^\s:`]*:
          | [Aa]uthorization:[\ ]*(?:Bearer|Basic|[Tt]oken)[\ ]+
        )"#
    );
    lead.find_iter(text).filter_map(|found| word_at(text, found.end())).map(|word| word.span).collect()
}

struct OptionValue {
    /// Where the option's name begins.
    start: usize,
    value: Range<usize>,
    may_be_prose: bool,
}

/// Returns the values that follow a long option such as `--password` after a space.
fn after_options(text: &str) -> Vec<OptionValue> {
    let mut values = Vec::new();
    for found in pattern!(r"--([A-Za-z][A-Za-z0-9_-]*) +").captures_iter(text) {
        let Some(kind) = variables::kind_of_name(&found[1]) else { continue };
        let Some(word) = word_at(text, found.get_match().end()) else { continue };
        let value = &text[word.span.clone()];
        let takes_none =
            value.starts_with('-') || found[1].starts_with("no-") || found[1].starts_with("ask-");
        if !takes_none && (kind == NameKind::Password || variables::is_secret(kind, value)) {
            let may_be_prose = !word.is_quoted && value.chars().all(char::is_alphabetic);
            values.push(OptionValue { start: found.get_match().start(), value: word.span, may_be_prose });
        }
    }
    values
}

struct Word {
    /// The place of the word, without its quotes.
    span: Range<usize>,
    is_quoted: bool,
}

/// Returns the value that is written at `start`. It never holds a backtick, so masking leaves Markdown's code
/// spans whole.
fn word_at(text: &str, start: usize) -> Option<Word> {
    let found = pattern!(r#"^(?:'([^'`\n]*)'|"([^"`\n]*)"|['"]?([^\s'"`;&=”][^\s'"`;&”]*))"#);
    let found = found.captures(&text[start..])?;
    let quoted = found.get(1).or(found.get(2));
    let whole = quoted.or(found.get(3))?;
    let value = match quoted {
        Some(_) => whole.as_str(),
        None => whole.as_str().trim_end_matches(['.', ',', ')']),
    };
    let start = start + whole.start();
    if !is_literal_value(value) {
        return None;
    }
    Some(Word { span: start..start + value.len(), is_quoted: quoted.is_some() })
}

/// Whether the text could be a password itself, and is no reference to a variable and no switch.
fn is_literal_value(value: &str) -> bool {
    !value.is_empty() && !variables::is_reference(value) && !SWITCHES.contains(&value.to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_password_is_masked_wherever_it_stands() {
        for form in [
            "DB_PASSWORD=§ make test",
            "docker run --env=PGPASSWORD='§' db",
            "I tried SHOP_TOKEN=§.",
            "mvn -Ddb.password=§ verify",
            "migrate --password § --host db",
            "deploy --api-key=§",
            r#"{"password": "§"}"#,
            "client_secret: §",
            "true postgres://app:§@db.example/shop",
            "redis://:§@cache",
            "jdbc:mysql://db/shop?user=app&password=§&ssl=true",
            "mysql -u app -p§ shop",
            "curl -s -u app:§ localhost",
            "curl -H 'Authorization: Bearer §' localhost",
            "see `DB_PASS=§` there",
        ] {
            assert_eq!(mask(&form.replace('§', "pecan-42-z")), form.replace('§', MASK));
        }
        assert_eq!(
            mask("PGPASSWORD=tiger psql amqp://a:b@c"),
            "PGPASSWORD=[masked] psql amqp://a:[masked]@c"
        );
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "PARTITION_KEY=customer_id SECRET_KEY=test make test",
            "DB_PASSWORD=$DB_PASSWORD psql \"postgres://app:${PW}@db\"",
            "DB_PASSWORD= make test",
            "Add a --password option",
            "password: must be hashed, and token = read_token() may fail",
            "if password == other, require_password=true",
            "auth/password.py:12 and http://localhost:3000/users/@me",
            "--- PASS: TestLogin2024",
            "mysql -p shop && mkdir -p build",
        ] {
            assert_eq!(mask(text), text);
        }
    }

    #[test]
    fn only_what_is_distinct_is_remembered() {
        let command = "A_PASSWORD=pecan-42-z B_PASSWORD=postgres run --password swordfish --db-password test";
        assert_eq!(distinctive_parts(command), ["pecan-42-z", "--password swordfish"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn masking_keeps_every_backtick(text in "(PASSWORD=|--password |a://b:|mysql -p|[a7é@`'\" \n]){0,16}") {
            prop_assert_eq!(mask(&text).matches('`').count(), text.matches('`').count());
        }
    }
}
