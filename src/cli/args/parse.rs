//! Parses a command line, in which the text of a message may begin like an item of a list.

use std::ffi::OsString;

use clap::Parser;

use super::{Cli, Command};

/// Parses `words`. For `tell` and `revise`, a word that begins with dashes and a space is text, since no flag does.
pub fn parse(words: Vec<OsString>) -> Result<Cli, clap::Error> {
    let error = match Cli::try_parse_from(&words) {
        Ok(cli) => return Ok(cli),
        Err(error) => error,
    };
    match Cli::try_parse_from(words.into_iter().map(indent_list_item)) {
        Ok(cli) if matches!(cli.command, Some(Command::Tell(_) | Command::Revise(_))) => Ok(cli),
        _ => Err(error),
    }
}

/// Puts a space before a list item, so that clap takes it for a value. A message is trimmed before it is used.
fn indent_list_item(word: OsString) -> OsString {
    match word.to_str() {
        Some(text)
            if text.starts_with('-') && text.trim_start_matches('-').starts_with(char::is_whitespace) =>
        {
            format!(" {text}").into()
        }
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_item_is_text_and_a_mistyped_flag_is_not() {
        for (line, is_accepted) in [
            ("tell '- use bullets' --now", true),
            ("--name work revise --full '- one\n- two'", true),
            ("tell --nwo '- use bullets'", false),
            ("revise -x more", false),
            ("start '- use bullets'", false),
        ] {
            let words = shell_words::split(&format!("autopilot {line}")).unwrap();
            assert_eq!(parse(words.into_iter().map(OsString::from).collect()).is_ok(), is_accepted, "{line}");
        }
    }
}
