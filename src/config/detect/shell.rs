//! Reads enough of a shell line to edit a simple command, and to leave any other command alone.

use crate::model::text::pattern;

/// Splits at the spaces outside quotes. Each word stays as written, so that globs still expand.
pub(super) fn words(script: &str) -> Vec<&str> {
    let word = pattern!(r#"&&|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^ \t&])+|&"#);
    word.find_iter(script).map(|found| found.as_str()).collect()
}

/// Whether the word is free of shell syntax that would end, redirect or nest a command.
pub(super) fn is_plain(word: &str) -> bool {
    let unquoted = pattern!(r#"'[^']*'|"(?:\\.|[^"\\])*"|\\."#).replace_all(word, "");
    !unquoted.contains([';', '|', '&', '<', '>', '(', ')', '`', '#', '\n', '\'', '"', '\\'])
}

/// Whether a command looks as if it waits for changes.
pub(super) fn watches(command: &str) -> bool {
    const WATCHERS: &str = r"(--watch(All)?(=true)?|(cargo-|\S+:)?watch|watchexec|nodemon|chokidar|entr|ptw)";
    pattern!(r#"(^|[\s@"']){WATCHERS}($|[\s;"'])"#).is_match(command)
}
