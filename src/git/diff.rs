//! What differs between two commits or trees.

use std::fmt;

use anyhow::Result;

use super::Repo;
use super::command::succeeded;
use crate::model::text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiffStat {
    /// Each path with its lines added and removed.
    pub files: Vec<(String, u64, u64)>,
}

impl fmt::Display for DiffStat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (added, removed) = self.files.iter().fold((0, 0), |sum, file| (sum.0 + file.1, sum.1 + file.2));
        write!(f, "{} changed, +{added} −{removed}", text::count(self.files.len(), "file"))
    }
}

/// A file that differs. A rename has both sides, with two paths.
pub struct Entry {
    pub old: Option<Side>,
    pub new: Option<Side>,
}

pub struct Side {
    pub path: String,
    mode: String,
    pub id: String,
}

impl Side {
    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

impl Repo {
    pub async fn changes(&self, from: &str, to: &str) -> Result<Vec<Entry>> {
        if from == to {
            return Ok(Vec::new());
        }
        let listing = self.listing(&["-M", "--raw", "--no-abbrev"], from, to).await?;
        let (mut items, mut entries) = (listing.split('\0'), Vec::new());
        while let Some((head, first)) = items.next().zip(items.next()) {
            let [old_mode, new_mode, old_id, new_id, status] =
                head.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
            else {
                anyhow::bail!("git diff-tree printed {head:?}");
            };
            let second = if status.starts_with('R') { items.next().unwrap_or(first) } else { first };
            let side = |path: &str, mode: &str, id: &str| {
                (mode != "000000").then(|| Side { path: path.into(), mode: mode.into(), id: id.into() })
            };
            entries.push(Entry { old: side(first, old_mode, old_id), new: side(second, new_mode, new_id) });
        }
        Ok(entries)
    }

    async fn listing(&self, options: &[&str], from: &str, to: &str) -> Result<String> {
        let args = [&["diff-tree", "-r", "-z"], options, &[from, to]].concat();
        self.recent.recall(&options.concat(), [from, to], async || self.git.text(&args).await).await
    }

    /// A file's content, unless it is a submodule or larger than `limit`.
    pub async fn blob(&self, side: &Side, limit: usize) -> Result<Option<Vec<u8>>> {
        if side.is_submodule() {
            return Ok(None);
        }
        if let Some((library, id)) = self.library.as_ref().zip(side.id.parse::<git2::Oid>().ok())
            && let Ok((size, _)) = library.odb().and_then(|objects| objects.read_header(id))
        {
            return Ok(if size > limit { None } else { Some(library.find_blob(id)?.content().into()) });
        }
        let output = self.git.job(&["cat-file", "blob", &side.id]).output_within(limit + 1).await?;
        Ok(Some(succeeded(&["cat-file"], output)?.stdout).filter(|bytes| bytes.len() <= limit))
    }

    /// The size of a file as git stores it.
    pub async fn size(&self, side: &Side) -> Result<u64> {
        if side.is_submodule() {
            return Ok(0);
        }
        Ok(self.git.text(&["cat-file", "-s", &side.id]).await?.parse()?)
    }

    /// Whether any path of a commit satisfies `wanted`.
    pub async fn has_path(&self, commit: &str, wanted: fn(&str) -> bool) -> Result<bool> {
        Ok(self.paths(commit).await?.iter().any(|path| wanted(path)))
    }

    pub async fn paths(&self, commit: &str) -> Result<Vec<String>> {
        let listing = self.git.text(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", commit]).await?;
        Ok(listing.split_terminator('\0').map(String::from).collect())
    }

    pub async fn diff_stat(&self, from: &str, to: &str) -> Result<DiffStat> {
        let listing = self.listing(&["--numstat", "--no-renames"], from, to).await?;
        let file = |item: &str| {
            let mut fields = item.splitn(3, '\t');
            // A binary file has a dash for each count.
            let mut count = || fields.next().map(|count| count.parse().unwrap_or(0));
            let (added, removed) = (count()?, count()?);
            Some((fields.next()?.to_owned(), added, removed))
        };
        Ok(DiffStat { files: listing.split('\0').filter_map(file).collect() })
    }
}
