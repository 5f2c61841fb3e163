//! Recognises files such as `.env`, in which people keep the secrets of one machine, and reads the secrets in
//! them.

use super::variables;

const SAMPLES: [&str; 9] =
    ["example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"];
/// The extensions of files such as `.env.d.ts`, which describe an env file and hold no values.
const SOURCE_CODE: [&str; 7] = ["ts", "js", "mjs", "cjs", "py", "md", "j2"];

/// Whether the path names an env file. A sample such as `.env.example` is meant to be committed, and does not
/// count.
pub fn is_env_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let words: Vec<&str> = name.split(['.', '-', '_']).collect();
    let has_the_form = name.ends_with(".env")
        || [".env.", ".env-", ".env_", ".envrc", ".flaskenv", ".dev.vars"]
            .iter()
            .any(|start| name.starts_with(start));
    has_the_form
        && !words.iter().any(|word| SAMPLES.contains(word))
        && !words.last().is_some_and(|extension| SOURCE_CODE.contains(extension))
}

/// Returns the secrets in the file's `NAME=value` lines.
///
/// The programs that load these files disagree about escapes and `$`, so a value counts both as it is
/// written and as dotenv reads it. Each line is read alone, so that an unclosed quote hides no later line.
pub fn secrets(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for line in text.lines() {
        // People keep the value for another environment in a comment, so commented lines count too.
        let line = line.trim_start_matches(['#', ' ', '\t']);
        for (name, value) in [as_written(line), as_dotenv_reads(line)].into_iter().flatten() {
            found.extend(variables::secret_in(&name, &value).map(String::from));
        }
    }
    found.dedup();
    found
}

/// Returns the line's name and value with the escapes resolved. A line that refers to a variable gives
/// `None`, because dotenv would fill the variable in from the driver's own environment.
fn as_dotenv_reads(line: &str) -> Option<(String, String)> {
    if line.replace(r"\\", "").replace(r"\$", "").contains('$') {
        return None;
    }
    dotenvy::from_read_iter(line.as_bytes()).next()?.ok()
}

/// Returns the line's name and value with no escape or variable resolved. It also reads the lines that
/// dotenv refuses, such as a value with spaces and no quotes.
fn as_written(line: &str) -> Option<(String, String)> {
    let (name, rest) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let name = name.trim();
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return None;
    }
    Some((name.into(), unquoted(rest.trim()).into()))
}

/// Returns a value without its quotes, and without the comment after it.
fn unquoted(written: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(inside) = written.strip_prefix(quote) {
            // A value over several lines is skipped. It is a private key, which is recognised by its format.
            return inside.split_once(quote).map_or("", |(value, _)| value);
        }
    }
    written.split_once(" #").map_or(written, |(value, _)| value).trim_end()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn env_files_are_known_by_their_names() {
        for path in [".env", "web/.env.local", "deploy/prod.env", ".envrc", ".dev.vars", ".env-staging"] {
            assert!(is_env_file(path), "{path}");
        }
        for path in [".env.example", "sample.env", "src/env.ts", ".env.d.ts", ".env/pyvenv.cfg", ".venv"] {
            assert!(!is_env_file(path), "{path}");
        }
    }

    #[test]
    fn values_are_read_without_quotes_and_comments() {
        let text = "PORT=80\r\nexport A_TOKEN = 'first #4711' # ours\nB_TOKEN=second-4711 # theirs\n\
                    # C_TOKEN=\"third-4711\"\n# The token = whatever you were given\n";
        assert_eq!(secrets(text), ["first #4711", "second-4711", "third-4711"]);
    }

    #[test]
    fn a_value_counts_as_written_and_as_dotenv_reads_it() {
        for (text, expected) in [
            (r#"A_TOKEN="wal\$nut-4711""#, &[r"wal\$nut-4711", "wal$nut-4711"][..]),
            (r#"A_TOKEN="wal\"nut-4711""#, &[r#"wal"nut-4711"#]),
            ("A_TOKEN=walnut-4711$x", &["walnut-4711$x"]),
            ("A_TOKEN=${CARGO_MANIFEST_DIR}", &[]),
            ("A_PASSWORD=brown fox 4711", &["brown fox 4711"]),
            ("api-token=walnut-4711", &["walnut-4711"]),
            ("A_TOKEN=it's-4711\nB_TOKEN=second-4711", &["it's-4711", "second-4711"]),
        ] {
            assert_eq!(secrets(text), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_secret_is_never_short(text in "(TOKEN=|URL=a://b:|[a7é@'\"#$\\\\ \n]){0,24}") {
            prop_assert!(secrets(&text).iter().all(|secret| secret.len() >= 8));
        }
    }
}
