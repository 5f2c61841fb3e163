//! A request for a service, and all that can be checked about it before anything runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;

use super::preconditions::safe_name;
use super::probe;
use crate::gate::screen::screen;
use crate::model::{Kind, Problem, text};
use crate::process::secrets;
use crate::store::services::Service;
use crate::store::views;

pub struct Wanted {
    pub name: String,
    /// A single item is a line for the shell. Several items are a program and its arguments.
    pub command: Vec<String>,
    pub port: Option<u16>,
    /// The URL that has to answer before the service counts as ready.
    pub url: Option<String>,
    /// The folder to run in, relative to the top of the worktree.
    pub cwd: Option<PathBuf>,
    /// How long the service may take to become ready.
    pub timeout: Duration,
    /// Replace a running service of the same name.
    pub restart: bool,
}

impl Wanted {
    /// Checks the request, and returns the service as it is to be recorded.
    pub(super) fn check(&self, worktree: &Path) -> Result<Service, Problem> {
        let name = safe_name(&self.name)?;
        let url = self.url.as_deref().map(loopback_url).transpose()?;
        let (cwd, relative_cwd) = self.folder(worktree)?;
        let command = screened(&self.command, &relative_cwd)?;
        Ok(Service {
            log: views::folder(worktree).join(format!("logs/service-{name}.log")),
            name,
            command: secrets::mask(&command).into(),
            cwd,
            port: self.port.or(url.as_ref().and_then(Url::port)),
            url: url.map(String::from),
        })
    }

    /// Returns the folder to run in: its real path, and its path from the top of the worktree.
    fn folder(&self, worktree: &Path) -> Result<(PathBuf, String), Problem> {
        let given = self.cwd.as_deref().unwrap_or(Path::new("."));
        folder_within(worktree, given).ok_or_else(|| {
            Problem::usage(format!("--cwd {} is no folder of the worktree", given.display()))
                .hint(format!("name one from the top of {}", worktree.display()))
        })
    }
}

/// Returns the real path of the folder `given`, and its path from the top of the worktree. Returns `None` if `given`
/// is no folder, or leads out of the worktree.
fn folder_within(worktree: &Path, given: &Path) -> Option<(PathBuf, String)> {
    let folder = worktree.join(given).canonicalize().ok()?;
    if !folder.is_dir() {
        return None;
    }
    let relative = folder.strip_prefix(worktree.canonicalize().ok()?).ok()?.to_str()?.to_owned();
    Some((folder, relative))
}

fn loopback_url(given: &str) -> Result<Url, Problem> {
    if let Some(url) = probe::parse(given)
        && probe::is_loopback(&url)
        && url.username().is_empty()
        && url.password().is_none()
    {
        return Ok(url);
    }
    Err(Problem::usage("--url must be an http or https URL on loopback, without a user name or password")
        .hint("try --url http://127.0.0.1:PORT/, with a port from `autopilot runtime-port`"))
}

/// Returns the command as one shell line. Fails if the screen does not let it run in `folder`.
fn screened(command: &[String], folder: &str) -> Result<String, Problem> {
    let line = if let [line] = command { line.clone() } else { shell_words::join(command) };
    if command.first().is_none_or(|word| word.trim().is_empty()) {
        return Err(Problem::usage("the command is empty").hint("give it after `--`, as in -- 'npm run dev'"));
    }
    // The screen assumes that a command starts at the top of the checkout, so it is shown the change of folder.
    let to_screen = match folder {
        "" => line.clone(),
        _ => format!("cd {}\n{line}", shell_words::quote(&format!("./{folder}"))),
    };
    screen(&to_screen).map_err(|refusal| {
        Problem::new(Kind::Refused, text::plain(&refusal.to_string()))
            .hint("give a command that only starts the app, such as one of the project's own scripts")
    })?;
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_servers_pass_the_screen() {
        for line in [
            "npm run dev -- --port $PORT",
            "python3 -m http.server $PORT --bind 127.0.0.1",
            "npx vite --host 127.0.0.1 --port \"$PORT\" --strictPort",
            "pnpm install && exec pnpm --filter web dev",
            ". .venv/bin/activate && uvicorn app:app --port ${PORT:-8000}",
            "python manage.py runserver 127.0.0.1:$PORT",
            "bundle exec rails server -p $PORT",
            "php -S localhost:$PORT -t public",
            "API_URL=http://127.0.0.1:20001 node server.js",
            "ADDR=:$PORT go run ./cmd/server",
            "cargo run --bin web",
            "./gradlew bootRun --args=\"--server.port=$PORT\"",
            "docker compose up db",
        ] {
            for folder in ["", "apps/my web"] {
                assert_eq!(
                    screened(&[line.into()], folder).map_err(|problem| problem.message).as_deref(),
                    Ok(line)
                );
            }
        }
    }

    #[test]
    fn words_and_the_folder_are_screened_too() {
        let kind = |command: &[&str], folder| {
            let command: Vec<String> = command.iter().map(|word| word.to_string()).collect();
            screened(&command, folder).err().map(|problem| problem.kind)
        };
        assert_eq!(kind(&["bash", "-c", "npm publish"], ""), Some(Kind::Refused));
        assert_eq!(kind(&["rm -r ../build"], ""), Some(Kind::Refused));
        assert_eq!(kind(&["rm -r ../build"], "web"), None);
        assert_eq!(kind(&[" "], ""), Some(Kind::Usage));
    }
}
