//! A request for a service, and all that can be checked about it before anything runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Service, probe};
use crate::gate::screen::screen;
use crate::model::{Kind, Problem, text};
use crate::process::secrets;
use crate::store::views;

pub struct Wanted {
    pub name: String,
    /// One word is a shell line; several are a program and its arguments.
    pub command: Vec<String>,
    pub port: Option<u16>,
    pub url: Option<String>,
    /// From the top of the worktree.
    pub cwd: Option<PathBuf>,
    pub timeout: Duration,
    pub restart: bool,
}

impl Wanted {
    /// The service as it would be recorded.
    pub(super) fn check(&self, worktree: &Path) -> Result<Service, Problem> {
        let name = super::safe_name(&self.name)?;
        let url = self.url.as_deref().map(loopback_url).transpose()?;
        let (cwd, below) = self.folder(worktree)?;
        let command = screened(&self.command, &below)?;
        Ok(Service {
            log: views::folder(worktree).join(format!("logs/service-{name}.log")),
            name,
            command: secrets::mask(&command).into(),
            cwd,
            port: self.port.or(url.as_ref().and_then(reqwest::Url::port)),
            url: url.map(String::from),
        })
    }

    /// The folder to run in, whole and from the top of the worktree.
    fn folder(&self, worktree: &Path) -> Result<(PathBuf, String), Problem> {
        let given = self.cwd.as_deref().unwrap_or(Path::new("."));
        let find = || {
            let folder = worktree.join(given).canonicalize().ok().filter(|folder| folder.is_dir())?;
            let below = folder.strip_prefix(worktree.canonicalize().ok()?).ok()?.to_str()?.to_owned();
            Some((folder, below))
        };
        find().ok_or_else(|| {
            Problem::usage(format!("--cwd {} is no folder of the worktree", given.display()))
                .hint(format!("name one from the top of {}", worktree.display()))
        })
    }
}

fn loopback_url(given: &str) -> Result<reqwest::Url, Problem> {
    let has_no_login = |url: &reqwest::Url| url.username().is_empty() && url.password().is_none();
    probe::parse(given).filter(probe::is_loopback).filter(has_no_login).ok_or_else(|| {
        Problem::usage("--url must be an http or https URL on loopback, without a user name or password")
            .hint("try --url http://127.0.0.1:PORT/, with a port from `autopilot runtime-port`")
    })
}

/// The command as one shell line, if it may run in `folder`.
fn screened(command: &[String], folder: &str) -> Result<String, Problem> {
    let line = if let [line] = command { line.clone() } else { shell_words::join(command) };
    if command.first().is_none_or(|word| word.trim().is_empty()) {
        return Err(Problem::usage("the command is empty").hint("give it after `--`, as in -- 'npm run dev'"));
    }
    // The screen takes a command to start at the top of the checkout.
    let judged = match folder {
        "" => line.clone(),
        _ => format!("cd {}\n{line}", shell_words::quote(&format!("./{folder}"))),
    };
    screen(&judged).map_err(|refusal| {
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
                assert_eq!(screened(&[line.into()], folder).map_err(|it| it.message).as_deref(), Ok(line));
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
