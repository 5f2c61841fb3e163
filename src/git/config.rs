//! Reads the repository's git settings, and describes a checkout for the programs that run in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Repo;
use super::command::split_nul_text;
use crate::process::{self, RemoteAddress, Site};

/// Each key with its values, in the order in which git reads them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Config(BTreeMap<String, Vec<String>>);

impl Config {
    /// Parses what `git config --list -z` prints.
    pub fn parse(listing: &[u8]) -> Self {
        let mut config = Self::default();
        for entry in split_nul_text(listing) {
            // A key without a value is a boolean that is set.
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            config.0.entry(key.into()).or_default().push(value.into());
        }
        config
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn values(&self, key: &str) -> &[String] {
        self.0.get(key).map(Vec::as_slice).unwrap_or_default()
    }

    /// Returns the value that git uses, which is the last.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values(key).last().map(String::as_str)
    }

    /// Returns every address by which a push could reach a remote or a submodule's remote.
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
                // A folder can also be named by its real path and by a `file://` address, and a URL without its `.git`.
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
    /// Returns the settings as they were when this process first needed them.
    pub(super) async fn config(&self) -> Result<&Config> {
        let read = async || Ok(Config::parse(&self.git.bytes(&["config", "--list", "-z"]).await?));
        self.config.get_or_try_init(read).await
    }

    /// Describes the checkout at `top` for the programs that are to run in it.
    pub async fn site(&self, top: &Path) -> Result<Site> {
        let top = process::real_path(top);
        let mut user_checkouts = vec![self.main.clone()];
        let is_runs_worktree = self.here.join(".autopilot/state.json").exists();
        if self.here != self.main && !is_runs_worktree {
            user_checkouts.push(self.here.clone());
        }
        // Programs are kept from using files of the user's checkouts. A checkout that contains the home folder,
        // as a repository of dotfiles does, is not listed, because it holds all of the user's own tools.
        if let Some(home) = process::var("HOME") {
            user_checkouts.retain(|checkout| !Path::new(&home).starts_with(checkout));
        }
        Ok(Site {
            closed_remotes: self.config().await?.remote_addresses(&self.main),
            git_trace: Some(self.trace_file(&top)),
            is_strangers: self.has_untrusted_checkouts.get(),
            top,
            users: user_checkouts,
        })
    }

    /// Treats whatever runs in a checkout from now on as someone else's code.
    pub fn distrust_checkouts(&self) {
        self.has_untrusted_checkouts.set(true);
    }

    pub fn distrusts_checkouts(&self) -> bool {
        self.has_untrusted_checkouts.get()
    }

    /// Returns the folder in which git looks for hooks. A relative path starts at the top of each checkout.
    pub(super) async fn hooks_folder(&self) -> Result<PathBuf> {
        let Some(folder) = self.config().await?.get("core.hookspath") else {
            return Ok(self.common.join("hooks"));
        };
        if let Some(in_home) = folder.strip_prefix("~/")
            && let Some(home) = process::var("HOME")
        {
            return Ok(Path::new(&home).join(in_home));
        }
        Ok(folder.into())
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
