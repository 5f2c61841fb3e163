//! Masks known secrets in text that is about to be stored, shown or sent.

use std::borrow::Cow;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::Regex;

const MASK: &str = "[masked]";

/// Tokens that their issuers made recognisable.
pub static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let formats = [
        r"gh[pousr]_[A-Za-z0-9]{36,}",
        r"github_pat_[A-Za-z0-9_]{50,}",
        r"glpat-[A-Za-z0-9_-]{20,}",
        r"lin_(?:api|oauth)_[A-Za-z0-9]{32,}",
        r"sk-(?:ant|proj|svcacct|admin)-[A-Za-z0-9_-]{32,}",
        r"sk-[A-Za-z0-9]{48}",
        r"[sr]k_live_[A-Za-z0-9]{20,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)",
        r"AIza[A-Za-z0-9_-]{35}",
        r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{16,}",
        r"npm_[A-Za-z0-9]{36}",
        r"pypi-AgE[A-Za-z0-9_-]{50,}",
    ];
    Regex::new(&format!(r"(?-u:\b)(?:{})", formats.join("|"))).expect("the pattern is valid")
});

static VALUES: LazyLock<RwLock<Vec<String>>> = LazyLock::new(|| {
    let pairs =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    RwLock::new(pairs.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value).collect())
});

/// A short or plain value would mask ordinary words, and a path names a secret without being one.
fn is_secret(name: &str, value: &str) -> bool {
    let secret_word = |word: &str| {
        ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "PAT"].contains(&word)
    };
    let plain_word = value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    name.to_uppercase().split('_').any(secret_word)
        && !name.starts_with("GIT_CONFIG_")
        && value.len() >= 8
        && !plain_word
        && !value.starts_with(['/', '~', '.'])
}

/// Masks `value` from now on, if a variable of this name holds a secret.
pub fn consider(name: &str, value: &str) {
    let mut values = VALUES.write().unwrap_or_else(PoisonError::into_inner);
    if is_secret(name, value) && !values.iter().any(|known| known == value) {
        values.push(value.into());
    }
}

/// The same for each `NAME=value` line of a file such as `.env`.
pub fn consider_file(text: &str) {
    for (name, value) in
        text.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='))
    {
        consider(name.trim(), value.trim().trim_matches(['"', '\'']));
    }
}

pub fn mask(text: &str) -> Cow<'_, str> {
    static IN_URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(https?://[^/\s:@]+:)[^/\s@]{16,}@").expect("the pattern is valid"));
    let mut text = Cow::Borrowed(text);
    for value in VALUES.read().unwrap_or_else(PoisonError::into_inner).iter() {
        if text.contains(value.as_str()) {
            text = text.replace(value.as_str(), MASK).into();
        }
    }
    let in_url = memchr::memchr(b'@', text.as_bytes()).map(|_| (&*IN_URL, "${1}[masked]@"));
    for (pattern, replacement) in [(&*TOKEN, MASK)].into_iter().chain(in_url) {
        if let Cow::Owned(masked) = pattern.replace_all(&text, replacement) {
            text = masked.into();
        }
    }
    text
}

/// Masks every string in a JSON value.
pub fn mask_json(value: &mut serde_json::Value) {
    use serde_json::Value;
    match value {
        Value::String(text) => *text = mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => fields.values_mut().for_each(mask_json),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_formats_are_masked() {
        consider_file("PORT=80\nexport DEPLOY_TOKEN='walnut-4711-x'\n");
        let text = format!("a walnut-4711-x b ghp_{} https://me:0123456789abcdef@host/x", "a".repeat(36));
        assert_eq!(mask(&text), "a [masked] b [masked] https://me:[masked]@host/x");
    }

    #[test]
    fn ordinary_values_are_no_secrets() {
        for (name, value) in [
            ("GH_TOKEN", "dummy"),
            ("DB_PASSWORD", "postgres"),
            ("SSH_KEY", "/keys/id_ed25519"),
            ("KEYBOARD", "us-international"),
        ] {
            assert!(!is_secret(name, value), "{name}");
        }
    }
}
