//! `init` and `set`: the two commands that write `.autopilotrc`.

use std::path::Path;

use anyhow::{Context, Result};

use crate::config::{self, PREFIX, Settings, detect, file, names};
use crate::flow::{only_a_person, trusted};
use crate::model::{Problem, text};
use crate::report::{table, terminal};

/// Files that a project commonly needs in order to run, and that a new worktree lacks.
const LOCAL_FILES: [&str; 4] = [".env", ".env.local", ".env.test", ".env.test.local"];

pub async fn init(force: bool) -> Result<()> {
    only_a_person("replace the settings")?;
    let repo = super::repo().await?;
    let path = repo.main.join(config::FILE);
    if path.exists() && !force {
        let problem = Problem::usage(format!("{} exists already", path.display()));
        return Err(problem
            .hint("change it with `autopilot set NAME VALUE`, or replace it with --force")
            .into());
    }
    let detected = detect::detect(&repo.main);
    let mut local = repo.ignored(&LOCAL_FILES).await?;
    local.retain(|name| repo.main.join(name).is_file());
    if trusted::has_foreign_settings(&repo).await? {
        remove_if_link(&path)?;
    }
    write(&path, &file::initial(&detected, &local))?;
    let found = [
        (
            "Verify",
            detected.verify.unwrap_or("none found; name one with `autopilot set VERIFY_CMD '…'`".into()),
        ),
        ("Set-up", detected.setup.unwrap_or("none needed".into())),
        ("Links", if local.is_empty() { "none".into() } else { local.join(", ") }),
        ("Next", "autopilot doctor".into()),
    ];
    terminal::answer(&format!(
        "Wrote {}\n{}",
        path.display(),
        table::aligned(found.map(|(name, value)| [name.into(), value]))
    ));
    Ok(())
}

pub async fn set(name: &str, value: &str) -> Result<()> {
    let name = name.to_uppercase().replace('-', "_");
    let name = name.strip_prefix(PREFIX).unwrap_or(&name);
    let variable =
        if names::UNPREFIXED.contains(&name) { name.to_owned() } else { format!("{PREFIX}{name}") };
    if name == "LINEAR_API_KEY" {
        let problem = Problem::usage("a key does not belong in a file that may be committed");
        return Err(problem
            .hint("put LINEAR_API_KEY in ~/.config/autopilot/autopilotrc, or in the environment")
            .into());
    }
    if let Some(objection) = names::objection(name).filter(|_| variable != name) {
        return Err(Problem::usage(objection).into());
    }
    if !names::is_for_agents(name) {
        only_a_person(&format!("change {variable}"))?;
    }
    Settings::parse([(name.into(), value.into())].into())?;
    let repo = super::repo().await?;
    let path = repo.main.join(config::FILE);
    let is_foreign = trusted::has_foreign_settings(&repo).await?;
    if is_foreign {
        remove_if_link(&path)?;
    }
    let before = match std::fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let decoded = text::decode(&before)
        .ok_or_else(|| Problem::usage(format!("{} is {}", path.display(), text::NOT_UTF8)))?;
    // Of somebody else's file, only the lines that they did not write are used.
    let after = if is_foreign {
        file::with_dated_setting(&decoded, &variable, value, jiff::Timestamp::now())
    } else {
        file::with_setting(&decoded, &variable, value)
    };
    write(
        &path,
        &if before.windows(2).any(|pair| pair == b"\r\n") { after.replace('\n', "\r\n") } else { after },
    )?;
    if std::env::var(&variable).is_ok_and(|own| !own.is_empty() && own != value) {
        tracing::warn!("{variable} is also set in the environment, which wins over the file");
    }
    terminal::answer(&format!("{variable}={}\n", shell_words::quote(value)));
    Ok(())
}

/// Somebody else's link could lead to any file of the user's, which must not be written.
fn remove_if_link(path: &Path) -> Result<()> {
    if path.is_symlink() {
        std::fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}

/// A running driver may read the file at any moment, so it is replaced whole, through any link.
fn write(path: &Path, content: &str) -> Result<()> {
    let path = path.canonicalize().unwrap_or(path.into());
    let permissions = path.metadata().map(|about| about.permissions());
    crate::process::files::replace(&path, content)?;
    Ok(permissions.map_or(Ok(()), |permissions| std::fs::set_permissions(&path, permissions))?)
}
