//! Gathers settings from the environment and the two files, which bash evaluates.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use regex::Regex;

use super::names::{self, UNPREFIXED};
use super::{PREFIX, Settings, Values};
use crate::model::{Problem, text};
use crate::process::{self, Exit, Job};

pub const FILE: &str = ".autopilotrc";

/// Prints `name\0value\0` pairs however the file ends. An array becomes a list, one item a line.
const EVALUATE: &str = r#"
"$BASH" -n "$1" || exit
exec 9>&1 1>&2
command_not_found_handle() { echo "$1: command not found" >&2; return 127; }
__dump() {
  local __status=$? __name __items IFS=$'\n'
  set +eux
  for __name in $(compgen -v AUTOPILOT_; compgen -v LINEAR_API_; compgen -v GH_REPO; compgen -e); do
    __items="$__name[*]"
    printf '%s\0%s\0' "$__name" "${!__items}" >&9
  done
  exit $__status
}
trap __dump EXIT
. "$1"
exit 0
"#;

/// Reads the settings of the project whose main checkout is `root`. What the files export, beside
/// settings, is passed on to every later child.
///
/// The files are evaluated in `top`, which is `root` or a stand-in for it. In a repository, only
/// `flow::trusted` can tell which of the two is safe.
pub async fn load_from(top: &Path, root: &Path) -> Result<Settings> {
    let mut given = Values::new();
    for file in files(top) {
        merge(&mut given, evaluate(&file, top, root).await?);
    }
    merge(&mut given, environment()?);
    for (name, value) in &mut given {
        if UNPREFIXED.contains(&name.as_str()) {
            process::export(name, value.trim());
        }
    }
    let mut settings = Settings::parse(given)?;
    let paths =
        [Some(&mut settings.worktree_base), settings.metrics_file.as_mut(), settings.queue_dir.as_mut()];
    paths.into_iter().flatten().for_each(|path| *path = root.join(&path));
    Ok(settings)
}

/// For a command that may stand in a stranger's branch, where no file is to be evaluated.
pub fn from_environment() -> Result<Settings> {
    let mut given = Values::new();
    merge(&mut given, environment()?);
    Ok(Settings::parse(given)?)
}

fn environment() -> Result<Vec<(String, String)>, Problem> {
    let variables: Vec<(String, String)> =
        std::env::vars_os().filter_map(|(k, v)| k.into_string().ok().zip(v.into_string().ok())).collect();
    for (name, _) in &variables {
        names::refuse_slip(name, false).map_err(|problem| Problem {
            message: format!("in the environment, {}", problem.message),
            ..problem
        })?;
    }
    Ok(variables)
}

/// The settings files, the weakest first.
pub fn files(root: &Path) -> Vec<PathBuf> {
    let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folders = config.into_iter().chain(dirs::home_dir().map(|home| home.join(".config")));
    let user = folders.map(|folder| folder.join("autopilot/autopilotrc")).find(|file| file.exists());
    user.into_iter().chain([root.join(FILE)]).collect()
}

/// Where autopilot keeps what belongs to no repository.
pub fn state_folder() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(state.or_else(|| Some(dirs::home_dir()?.join(".local/state")))?.join("autopilot"))
}

fn merge(given: &mut Values, variables: Vec<(String, String)>) {
    for (variable, value) in variables {
        let name = variable.strip_prefix(PREFIX).or(UNPREFIXED.into_iter().find(|name| *name == variable));
        // Nothing is the same as not set, except where it means "off".
        if let Some(name) = name.filter(|name| !value.trim().is_empty() || *name == "CODEX_CMD") {
            given.insert(name.into(), value);
        }
    }
}

async fn evaluate(file: &Path, top: &Path, root: &Path) -> Result<Vec<(String, String)>> {
    // A stand-in is gone by the time that a path into it would be used.
    let in_checkout = |text: &str| text.replace(&*top.to_string_lossy(), &root.to_string_lossy());
    let shown = in_checkout(&file.to_string_lossy());
    let bad = |why: String| Problem::usage(format!("{shown}: {why}"));
    let bytes = match std::fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.map_err(|error| bad(error.to_string()).hint("make it a readable file, or remove it"))?,
    };
    let source = text::decode(&bytes).ok_or_else(|| bad(text::NOT_UTF8.into()))?;
    if let Some((line, name)) = misquoted(&source) {
        let why = format!("line {line}: bash would not take {name}'s value as it is written");
        return Err(bad(why)
            .hint(format!("write {name}='the value', in straight quotes and with no space around ="))
            .into());
    }
    // The file itself is used where it can be, so that it can find its own folder.
    let mut clean = None;
    if source.as_bytes() != bytes {
        let copy = clean.insert(tempfile::NamedTempFile::new().context("cannot make a temporary file")?);
        copy.write_all(source.as_bytes())?;
    }
    let path = clean.as_ref().map_or(file, |copy| copy.path());
    let job = Job::shell(EVALUATE).args([file, path]).cwd(top).limit(Duration::from_secs(60)).plumbing();
    let output = job.output().await?;
    let said = output.stderr().replace(&*path.to_string_lossy(), FILE);
    if !output.ok() || said.contains("command not found") {
        let why = if said.is_empty() || output.exit == Exit::TimedOut {
            format!("it {}", output.exit)
        } else {
            said
        };
        return Err(bad(why).hint("the file is bash; mend it and run the same command again").into());
    }
    if !said.is_empty() {
        tracing::warn!("{shown} printed: {said}");
    }
    let dump = String::from_utf8_lossy(&output.stdout);
    let words: Vec<&str> = dump.split('\0').collect();
    let variables: Vec<_> =
        words.chunks_exact(2).map(|pair| (pair[0].to_owned(), in_checkout(pair[1]))).collect();
    // The dump has no variable with a slip in its prefix, unless that is exported, so the text is read too.
    let assigned = text::pattern!(r#"(?m)^\s*(?:export\s+|:\s+"?\$\{{)?(\w+):?="#).captures_iter(&source);
    let assigned = assigned.filter_map(|found| Some(found.get(1)?.as_str()));
    let dumped =
        variables.iter().map(|(name, _)| name.as_str()).filter(|name| std::env::var_os(name).is_none());
    for name in assigned.chain(dumped) {
        names::refuse_slip(name, true)
            .map_err(|problem| Problem { message: format!("{shown}: {}", problem.message), ..problem })?;
    }
    for (name, value) in &variables {
        if names::is_for_children(name) && process::var(name).as_deref().unwrap_or_default() != value {
            process::export(name, value);
        }
    }
    Ok(variables)
}

/// `X=npm test` and `X = v` are valid bash, and never what was meant.
fn misquoted(source: &str) -> Option<(usize, &str)> {
    static SLIP: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r#"^(?:export\s+|:\s+"?\$\{)?(AUTOPILOT_\w+)"#,
            // A space beside the sign; a second word that is no assignment; dollars; typographic quotes.
            r#"(?:\s+=|=\s+[^\s#]|=[^\s"'$`(\\;&|]+\s+[^\s=#;&|]+(?:\s|$)|:?="?\$\d|:?=[“”‘’])"#
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    let slip = |(index, line)| Some((index + 1, SLIP.captures(line)?.get(1)?.as_str()));
    source.lines().enumerate().find_map(slip)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_bash_would_run_is_caught() {
        for line in [
            "AUTOPILOT_VERIFY_CMD=npm test",
            "export AUTOPILOT_MODE = full",
            "AUTOPILOT_MODE= full",
            "AUTOPILOT_VERIFY_CMD=CI=1 make check",
            "AUTOPILOT_MAX_COST_USD=\"$5\"",
            ": \"${AUTOPILOT_MAX_COST_USD:=$5}\"",
            "AUTOPILOT_SETUP_CMD=“make”",
        ] {
            assert!(misquoted(line).is_some(), "{line}");
        }
        for line in [
            "AUTOPILOT_MODE=full # always",
            "AUTOPILOT_MODE=full AUTOPILOT_AGENT=codex",
            "AUTOPILOT_CODEX_CMD= # none",
            "AUTOPILOT_VERIFY_CMD='npm test'",
            "AUTOPILOT_MODEL=$(cat model name)",
        ] {
            assert_eq!(misquoted(line), None, "{line}");
        }
    }
}
