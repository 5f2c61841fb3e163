//! Reads as much of a shell line as it takes to edit a simple one and to leave the rest alone.

use std::sync::LazyLock;

use regex::Regex;

/// Splits at the spaces outside quotes. Each word stays as written, so that globs still expand.
pub(super) fn words(script: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"&&|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^ \t&])+|&"#).expect("the pattern is valid")
    });
    WORD.find_iter(script).map(|word| word.as_str()).collect()
}

/// Whether the word is free of shell syntax that would end, redirect or nest a command.
pub(super) fn is_plain(word: &str) -> bool {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"'[^']*'|"(?:\\.|[^"\\])*"|\\."#).expect("the pattern is valid"));
    !QUOTED
        .replace_all(word, "")
        .contains([';', '|', '&', '<', '>', '(', ')', '`', '#', '\n', '\'', '"', '\\'])
}

/// Whether a command looks as if it waits for changes.
pub(super) fn watches(command: &str) -> bool {
    static WATCHER: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(--watch(All)?(=true)?|(cargo-|\S+:)?watch|watchexec|nodemon|chokidar|entr|ptw)";
        Regex::new(&format!(r#"(^|[\s@"']){words}($|[\s;"'])"#)).expect("the pattern is valid")
    });
    WATCHER.is_match(command)
}
