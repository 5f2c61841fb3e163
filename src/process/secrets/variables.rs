//! Tells from a variable's name and value whether it holds a secret.
//!
//! A value that is wrongly taken for a secret masks an ordinary word and gets honest work rejected. So where
//! the name is ambiguous, a value that reads as words is no secret.

use super::{MASK, passwords};
use crate::model::text::pattern;

/// What a name says about its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Password,
    /// A token, or a key that grants access.
    Credential,
    /// A key that may as well be a column's name, as in `PARTITION_KEY`.
    Key,
}

const CREDENTIALS: &str =
    "APIKEY TOKEN AUTHTOKEN SECRET PASSWORD PASSWD PASSPHRASE CREDENTIAL CREDENTIALS PAT";
const QUALIFIERS: &str = "KEY BASE VALUE PROD PRODUCTION LIVE STAGING DEV LOCAL TEST OLD NEW";
/// The value of such a name is an address or a setting in which a random part grants access.
const WITH_RANDOM_PART: &str = "WEBHOOK DSN SALT PEPPER";
const KINDS_OF_KEY: &str = "API ACCESS PRIVATE SIGNING ENCRYPTION MASTER LICENSE AUTH APP DEPLOY";
/// A name that ends in one of these is about a secret, and does not hold it.
const ATTRIBUTES: &str = "URL URI ENDPOINT HOST PATH FILE DIR NAME HEADER PREFIX TYPE FIELD ALGORITHM LENGTH TTL \
    EXPIRY REGION PROVIDER COMMAND CMD";
const PLACEHOLDERS: &str = "a admin api app change changeme ci db default dev development dummy example fake goes \
    here in insecure insert is jwt key local me mock my mysql not pass password placeholder please postgres \
    production real redacted replace root sample secret super supersecret test testing testpass testpassword \
    this todo token user value your";

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Returns the kind of secret that a variable of this name may hold.
pub fn kind_of_name(name: &str) -> Option<NameKind> {
    let words = words_of(name);
    let last = words.last()?;
    let has = |list: &str| words.iter().any(|word| is_listed(list, word));
    // On their own, `pass` and `PWD` mean other things, so they count only at the end of a longer name in
    // capitals.
    let is_short_form =
        is_listed("PASS PWD PW", last) && words.len() > 1 && name == name.to_uppercase() || name == "Pwd";
    if name.starts_with("GIT_CONFIG_") || is_listed(ATTRIBUTES, last) {
        None
    } else if last.ends_with("PASSWORD") || is_listed("PASSWD PASSPHRASE", last) || is_short_form {
        Some(NameKind::Password)
    } else if has(CREDENTIALS) {
        // `TOKEN_ISSUER` and `PASSWORD_HASHER` may only describe a secret, so they get the stricter test of a
        // key.
        let holds_secret =
            is_listed(CREDENTIALS, last) || is_listed(QUALIFIERS, last) || last.parse::<u32>().is_ok();
        Some(if holds_secret { NameKind::Credential } else { NameKind::Key })
    } else if !has("KEY") || has("PUBLIC PUBLISHABLE") {
        None
    } else if has(KINDS_OF_KEY) {
        Some(NameKind::Credential)
    } else {
        Some(NameKind::Key)
    }
}

/// Returns the words of `DB_PASSWORD`, `db.password` or `dbPassword`, in capitals.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if follows_lower_case && letter.is_ascii_uppercase() {
            spaced.push('_');
        }
        follows_lower_case = letter.is_ascii_lowercase();
        spaced.push(letter.to_ascii_uppercase());
    }
    spaced.split(['_', '-', '.']).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Returns the secret that a variable holds: its whole value, or the secret part of an address or a
/// connection string.
pub fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    if kind_of_name(name).is_some_and(|kind| is_secret(kind, value)) {
        return Some(value);
    }
    // A connection string is a list of settings with names of their own.
    let mut settings = value.split(';').filter_map(|setting| setting.split_once('='));
    if value.contains(';')
        && let Some(secret) = settings.find_map(|(name, value)| secret_in(name.trim(), value))
    {
        return Some(secret);
    }
    if words_of(name).iter().any(|word| is_listed(WITH_RANDOM_PART, word))
        && let Some(random) = pattern!("[A-Za-z0-9]{{16,}}")
            .find_iter(value)
            .map(|found| found.as_str())
            .find(|word| !is_identifier(word))
    {
        return Some(random);
    }
    if !value.contains("://") || !value.contains('@') || value.contains(char::is_whitespace) {
        return None;
    }
    let password = &value[passwords::in_urls(value).next()?];
    if is_secret(NameKind::Password, password) { Some(password) } else { None }
}

/// Whether the value is distinct enough to be recognised wherever it stands.
pub fn is_secret(kind: NameKind, value: &str) -> bool {
    let is_short_word = value.len() < 12 && value.chars().all(|c| c.is_ascii_lowercase() || "_-".contains(c));
    let is_number = value.len() < 16 && value.chars().all(|c| c.is_ascii_digit());
    let is_path = value.starts_with(['/', '~', '.']);
    if value.len() < 8 || is_short_word || is_path || is_reference(value) || is_placeholder(value) {
        return false;
    }
    match kind {
        NameKind::Password => true,
        NameKind::Credential => !is_number,
        NameKind::Key => !is_number && !is_identifier(value),
    }
}

/// Whether the value only says where the secret comes from, or is masked already.
pub fn is_reference(value: &str) -> bool {
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    is_variable || value.starts_with(['<', '{']) || ["${", "$(", MASK].iter().any(|sign| value.contains(sign))
}

/// Whether the value is a placeholder such as `your-api-key-here`, `password123` or `xxxxxxxx`.
pub fn is_placeholder(value: &str) -> bool {
    let mut words = value.split(|c: char| !c.is_alphabetic());
    let mut numbers = value.split(|c: char| !c.is_ascii_digit());
    words.all(|word| is_listed(PLACEHOLDERS, word) || word.chars().all(|c| c == 'x' || c == 'X'))
        && numbers.all(|number| "1234567890".starts_with(number))
}

/// Whether the value is a name such as `customer_id`, `createdAt` or `reports/2024/summary.csv`.
fn is_identifier(value: &str) -> bool {
    let word = pattern!(
        r"^(?:[A-Z]?[a-z]{{1,16}}(?:[A-Z][a-z]{{1,16}}){{0,4}}|[A-Z]{{1,16}})?(?:[0-9]{{1,4}}[a-z]{{0,2}})?$"
    );
    value.split(['_', '-', '.', ':', '/', '#', ',', ' ', '+']).all(|part| word.is_match(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_and_value() {
        for (name, value, expected) in [
            ("SHOP_TOKEN", "walnut-4711-x", "walnut-4711-x"),
            ("PGPASSWORD", "correct-horse-battery", "correct-horse-battery"),
            ("DB_PASS", "84629173", "84629173"),
            ("apiKey", "brown-fox-jumps", "brown-fox-jumps"),
            ("ADMIN_PW", "Vb6yy-Tr4", "Vb6yy-Tr4"),
            ("STORAGE", "Protocol=https;AccountName=shop;AccountKey=9f8a7c6e5d4b==", "9f8a7c6e5d4b=="),
            ("DATABASE", "Server=db;Pwd=Tiger8901", "Tiger8901"),
            ("CHAT_WEBHOOK_URL", "https://chat.example/T1/9f8a7c6e5d4b3a21", "9f8a7c6e5d4b3a21"),
            ("SENTRY_DSN", "https://9f8a7c6e5d4b3a21@errors.example/7", "9f8a7c6e5d4b3a21"),
            ("MAPS_KEY", "9f8a7c6e5d4b3a21", "9f8a7c6e5d4b3a21"),
            ("DATABASE_URL", "postgres://app:wal@nut-4711@db.example/shop", "wal@nut-4711"),
        ] {
            assert_eq!(secret_in(name, value), Some(expected), "{name}");
        }
    }

    #[test]
    fn ordinary_values_are_no_secrets() {
        for (name, value) in [
            ("GH_TOKEN", "dummy"),
            ("DB_PASSWORD", "postgres"),
            ("DB_PASSWORD", "Password123"),
            ("DB_PASSWORD", "${VAULT_DB_PASSWORD}"),
            ("API_KEY", "your-api-key-here"),
            ("SSH_KEY", "/keys/id_ed25519"),
            ("KEYBOARD", "us-international"),
            ("PARTITION_KEY", "customer_id"),
            ("SORT_KEY", "createdAt#order_number"),
            ("S3_KEY", "reports/2024/summary.csv"),
            ("TOKEN_URL", "https://auth.example/token"),
            ("API_KEY_HEADER", "X-Shop-Api-Key"),
            ("PASSWORD_HASHER", "argon2id"),
            ("TOKEN_ISSUER", "myapp.example.com"),
            ("TOKEN_MODEL", "cl100k_base"),
            ("WEBHOOK_URL", "https://shop.example/hooks/orders"),
            ("TOKEN_LIMIT", "20000000"),
            ("STRIPE_PUBLISHABLE_KEY", "pk_9f8a7c6e5d4b3a21"),
            ("DATABASE_URL", "postgres://app:postgres@localhost/shop"),
        ] {
            assert_eq!(secret_in(name, value), None, "{name}={value}");
        }
    }
}
