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

impl Repo {
    pub async fn diff_stat(&self, from: &str, to: &str) -> Result<DiffStat> {
        let listing =
            self.git.text(&["diff-tree", "-r", "-z", "--numstat", "--no-renames", from, to]).await?;
        let file = |item: &str| {
            let mut fields = item.splitn(3, '\t');
            // A binary file has a dash for each count.
            let mut count = || fields.next().map(|count| count.parse().unwrap_or(0));
            let (added, removed) = (count()?, count()?);
            Some((fields.next()?.to_owned(), added, removed))
        };
        Ok(DiffStat { files: listing.split('\0').filter_map(file).collect() })
    }

    /// At most the first `bytes` of the patch. Lockfiles come last, where they crowd nothing out.
    pub async fn patch(&self, from: &str, to: &str, bytes: usize) -> Result<String> {
        let generated = ["*.lock", "*-lock.json", "*-lock.yaml", "*go.sum", "*.min.js", "*.snap"];
        let mut patch = Vec::new();
        for magic in [":(top,exclude)", ":(top)"] {
            let job =
                self.git.job(&["-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", from, to, "--"]);
            let job = job.args(generated.map(|glob| format!("{magic}{glob}")));
            patch.extend(succeeded(&["diff"], job.output_within(bytes - patch.len()).await?)?.stdout);
        }
        Ok(String::from_utf8_lossy(&patch).into())
    }
}
