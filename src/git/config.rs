//! The repository's git settings, as far as they bear on what runs in a checkout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Repo;
use super::command::items;
use crate::process::{self, RemoteAddress, Site};

/// Each key with its values, in the order in which git reads them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Config(pub BTreeMap<String, Vec<String>>);

impl Config {
    /// Reads what `git config --list -z` prints.
    pub fn parse(listing: &[u8]) -> Self {
        let mut config = Self::default();
        for entry in items(listing).map(String::from_utf8_lossy) {
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            config.0.entry(key.into()).or_default().push(value.into());
        }
        config
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.last().map(String::as_str)
    }

    /// Every address by which a push could reach a remote or a submodule's remote.
    fn remote_addresses(&self, main: &Path) -> Vec<RemoteAddress> {
        let mut addresses = Vec::new();
        for (key, urls) in &self.0 {
            let is_push_only = key.ends_with(".pushurl");
            let is_address = is_push_only || key.ends_with(".url");
            if !is_address || !(key.starts_with("remote.") || key.starts_with("submodule.")) {
                continue;
            }
            for url in urls.iter().filter(|url| !url.is_empty()) {
                addresses.push(RemoteAddress { url: url.clone(), is_push_only });
                let other_spelling = match main.join(url).canonicalize() {
                    Ok(folder) => folder.to_string_lossy().into_owned(),
                    Err(_) => url.trim_end_matches(".git").to_owned(),
                };
                if other_spelling.starts_with('/') {
                    addresses
                        .push(RemoteAddress { url: format!("file://{other_spelling}"), is_push_only: false });
                }
                if other_spelling != *url {
                    addresses.push(RemoteAddress { url: other_spelling, is_push_only: false });
                }
            }
        }
        addresses
    }
}

impl Repo {
    /// The settings as they were when this process first needed them.
    pub(super) async fn config(&self) -> Result<&Config> {
        let read =
            async || Ok(Config::parse(&self.git.bytes(&["config", "--list", "-z"], Vec::new()).await?));
        self.config.get_or_try_init(read).await
    }

    /// The checkout at `top`, for the programs that are to run in it.
    pub async fn site(&self, top: &Path) -> Result<Site> {
        let top = process::real_path(top);
        let mut users = vec![self.main.clone()];
        let is_runs_worktree = self.here.join(".autopilot/state.json").exists();
        if self.here != self.main && !is_runs_worktree {
            users.push(self.here.clone());
        }
        // A repository of dotfiles holds every tool that the user has installed for themselves.
        if let Some(home) = process::var("HOME") {
            users.retain(|user| !Path::new(&home).starts_with(user));
        }
        Ok(Site {
            closed_remotes: self.config().await?.remote_addresses(&self.main),
            git_trace: Some(self.trace_file(&top)),
            is_strangers: self.audits.get(),
            top,
            users,
        })
    }

    /// From now on, what runs in a checkout is someone else's code.
    pub fn distrust_checkouts(&self) {
        self.audits.set(true);
    }

    /// Where git looks for hooks. A relative path starts at the top of each checkout.
    pub(super) async fn hooks_folder(&self) -> Result<PathBuf> {
        let Some(folder) = self.config().await?.get("core.hookspath") else {
            return Ok(self.common.join("hooks"));
        };
        Ok(match (folder.strip_prefix("~/"), process::var("HOME")) {
            (Some(rest), Some(home)) => Path::new(&home).join(rest),
            _ => folder.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_remote_and_submodule_has_its_addresses() {
        let config = Config::parse(
            b"core.bare\nfalse\0remote.origin.url\nhttps://host/a/b.git\0remote.origin.pushurl\nme@host:a/b\0\
              submodule.lib.url\nhttps://host/a/lib\0lfs.url\nhttps://host/lfs\0remote.empty.url\n\0",
        );
        let addresses = config.remote_addresses(Path::new("/nowhere"));
        let found: Vec<_> =
            addresses.iter().map(|address| (address.url.as_str(), address.is_push_only)).collect();
        let expected = [
            ("me@host:a/b", true),
            ("https://host/a/b.git", false),
            ("https://host/a/b", false),
            ("https://host/a/lib", false),
        ];
        assert_eq!(found, expected);
    }
}
