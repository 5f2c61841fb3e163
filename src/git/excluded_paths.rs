//! Files in a checkout that are not the project's: the driver's own, the linked and copied ones, and what
//! set-up or a service made. They stay out of snapshots, and so out of commits and out of the way of resets.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::Checkout;
use super::command::items;
use crate::process::files::{Readers, write_atomically};

/// The list outlasts the setting that brought a file in, as the file does.
const LIST: &str = "autopilot-litter";

/// What running a project leaves behind, even where its `.gitignore` does not say so.
pub(super) const BY_PRODUCTS: [&str; 5] = [
    "--exclude=__pycache__/",
    "--exclude=*.egg-info/",
    "--exclude=.DS_Store",
    "--exclude=*.pyc",
    "--exclude=.coverage",
];

/// Once set-up has written into one of these, what appears there later is no work either.
const TOOL_FOLDERS: [&str; 8] = [".venv", "venv", ".tox", "target", "_build", ".gradle", ".cache", ".bundle"];

impl Checkout {
    /// The files that are neither tracked nor ignored.
    pub async fn untracked(&self) -> Result<BTreeSet<String>> {
        let listing = [
            &["ls-files", "-z", "--others", "--exclude-standard", "--exclude=node_modules/"],
            &BY_PRODUCTS[..],
        ]
        .concat();
        let listing = self.known().bytes(&listing, Vec::new()).await?;
        Ok(items(&listing).map(|item| String::from_utf8_lossy(item).trim_end_matches('/').into()).collect())
    }

    /// Notes what set-up, or the start of a service, has made since `before` was listed.
    pub async fn exclude_set_up_paths(&self, before: &BTreeSet<String>) -> Result<()> {
        let widen = |path: &String| {
            let is_tools = |folder: &&Path| TOOL_FOLDERS.iter().any(|name| folder.ends_with(name));
            Path::new(path)
                .ancestors()
                .filter(is_tools)
                .last()
                .map_or(path.clone(), |folder| folder.to_string_lossy().into())
        };
        self.exclude_paths(self.untracked().await?.difference(before).map(widen))
    }

    pub fn exclude_paths(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        let mut all = self.excluded_paths();
        let count_before = all.len();
        all.extend(paths);
        if all.len() > count_before {
            // `runtime-start` adds to the list while a driver reads it, so the list is replaced atomically.
            let list = Vec::from_iter(all).join("\0");
            write_atomically(&self.git_dir.join(LIST), Readers::Umask, |file| {
                file.write_all(list.as_bytes())
            })?;
        }
        Ok(())
    }

    fn excluded_paths(&self) -> BTreeSet<String> {
        let listing = fs::read(self.git_dir.join(LIST)).unwrap_or_default();
        items(&listing).map(|item| String::from_utf8_lossy(item).into()).collect()
    }

    /// Tells whether a path is litter, or lies below some.
    pub(super) fn unwanted(&self) -> impl Fn(&str) -> bool + use<> {
        let mut excluded_paths = self.excluded_paths();
        excluded_paths.insert(".autopilot".into());
        move |path| {
            Path::new(path).ancestors().any(|above| excluded_paths.contains(&*above.to_string_lossy()))
        }
    }

    /// Submodules with edits, or at a commit that their remote lacks. A snapshot can carry neither.
    pub async fn stranded_submodules(&self) -> Result<Vec<String>> {
        const TELL: &str = r#"test -z "$(git status --porcelain --untracked-files=no)" &&
            { test "$(git rev-parse HEAD)" = "$sha1" || test -n "$(git for-each-ref --contains HEAD refs/remotes refs/tags)"; } ||
            echo "$sm_path""#;
        if !self.path.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let listing = self.known().ask(&["submodule", "foreach", "--quiet", TELL]).await?;
        Ok(listing.unwrap_or_default().lines().map(String::from).collect())
    }
}
