//! Files such as `.env`, in which people keep the secrets of one machine.

use super::variables;

const SAMPLES: [&str; 9] =
    ["example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"];
/// A file such as `.env.d.ts` is about an env file.
const SOURCE_CODE: [&str; 7] = ["ts", "js", "mjs", "cjs", "py", "md", "j2"];

/// A sample such as `.env.example` is meant to be committed, and does not count.
pub fn is_env_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let words: Vec<&str> = name.split(['.', '-', '_']).collect();
    let has_the_form = name.ends_with(".env")
        || [".env.", ".env-", ".env_", ".envrc", ".flaskenv", ".dev.vars"]
            .iter()
            .any(|it| name.starts_with(it));
    has_the_form
        && !words.iter().any(|word| SAMPLES.contains(word))
        && !words.last().is_some_and(|extension| SOURCE_CODE.contains(extension))
}

/// The secrets in the file's `NAME=value` lines.
pub fn secrets(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        // People keep the value for another environment in a comment.
        let line = line.trim_start_matches(['#', ' ', '\t']);
        let (name, rest) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
        let name = name.trim();
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
            return None;
        }
        variables::secret_in(name, value(rest.trim()))
    })
}

/// Without its quotes, and without the comment after it.
fn value(written: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(inside) = written.strip_prefix(quote) {
            // A value over several lines is a private key, which is known by its format.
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
        assert_eq!(secrets(text).collect::<Vec<_>>(), ["first #4711", "second-4711", "third-4711"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_secret_is_never_short(text in "(TOKEN=|URL=a://b:|[a7é@'\"# \n]){0,24}") {
            prop_assert!(secrets(&text).all(|secret| secret.len() >= 8));
        }
    }
}
