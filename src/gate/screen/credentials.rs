//! The rules for secrets: none written into a command, and none read from the user's key files.

use std::sync::LazyLock;

use regex::Regex;

use super::expand::{HOME, is_mark};
use super::place::{self, Place};
use super::{Ruling, listed, refuse_if};

const WRITTEN: &str = "it holds a credential";
const KEY_FILES: &str = ".ssh .aws .gnupg .kube .netrc .pgpass .git-credentials .npmrc .pypirc";
const KEY_PATHS: [&str; 6] = [
    "/.docker/config.json",
    "/.config/gh/",
    "/.config/gcloud/",
    "/.cargo/credentials",
    "/etc/shadow",
    "/.claude/.cred",
];
const TOKEN: &str = r"\b(?:(?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_[0-9A-Za-z]{30,}|github_pat_\w{30,}|xox[abp]-[\w-]{20,}|sk-ant-[\w-]{20,}|lin_api_\w{30,})|-----BEGIN [A-Z ]*PRIVATE KEY-----[^'\x22]*";

pub fn literal(word: &str) -> Ruling {
    static KNOWN: LazyLock<Regex> = LazyLock::new(|| Regex::new(TOKEN).expect("the pattern is valid"));
    refuse_if(KNOWN.is_match(word), WRITTEN)
}

/// Any password counts. A key or a token has to look real, since test suites are given `SECRET_KEY=test`.
pub fn assignment(name: &str, value: &str) -> Ruling {
    let name = name.to_uppercase();
    let named = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_written = !value.is_empty() && !value.contains(is_mark);
    let kinds = [char::is_ascii_digit, char::is_ascii_alphabetic];
    let looks_real = value
        .split(['-', '_', '.'])
        .any(|run| run.len() >= 20 && kinds.iter().all(|is| run.contains(|c| is(&c))));
    let is_secret = named(&["PASSWORD", "PASSWD"]) || (named(&["SECRET", "TOKEN", "_KEY"]) && looks_real);
    refuse_if(is_written && is_secret, WRITTEN).and(literal(value))
}

/// `word` may be a path, or end in one: `--key=PATH`, `@PATH`.
pub fn key_file(folder: &str, word: &str) -> Ruling {
    let path =
        word.find(HOME).map_or_else(|| word.rsplit(['=', '@']).next().unwrap_or(word), |at| &word[at..]);
    if place::of(folder, path) != Place::Outside {
        return Ok(());
    }
    let path = place::resolve(folder, path);
    let is_key =
        path.split('/').any(|name| listed(KEY_FILES, name)) || KEY_PATHS.iter().any(|key| path.contains(key));
    refuse_if(is_key && !path.ends_with(".pub"), "it reaches into the user's keys")
}

/// A refusal is printed and logged, so it must not repeat the secret that caused it.
pub fn masked(part: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let assigned = r#"((?i:password|passwd|secret|token|_key)=)(?:'[^']*'|"[^"]*"|\S+)"#;
        let in_url = r"(://[^\s:/@]*:)[^\s/]+(@)";
        Regex::new(&format!("{assigned}|{in_url}|{TOKEN}")).expect("the pattern is valid")
    });
    SECRET.replace_all(part, "${1}${2}***${3}").into_owned()
}
