//! Makes a patch of bounded size. The room is shared among the files, so that one large file cannot crowd out
//! the others.

use anyhow::Result;

use super::Repo;
use crate::model::{Problem, TreeIsh, text};
use crate::process::{self, Exit, Lines, Pipe, Sink};

/// Starts each note about omitted lines. No line of a real patch starts like this.
const LEFT_OUT: &str = "[… left out:";
/// Nobody reviews data or generated files line by line, so only this many bytes of such a file are shown.
const DATA_LIMIT: usize = 8_000;
const DATA_SUFFIXES: [&str; 21] = [
    ".lock",
    "-lock.json",
    "-lock.yaml",
    "go.sum",
    ".min.js",
    ".min.css",
    ".map",
    ".snap",
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".ndjson",
    ".geojson",
    ".ipynb",
    ".svg",
    ".log",
    ".txt",
    ".dat",
    ".xml",
    ".po",
];
/// Once this many bytes are in memory, only the start of each further file is kept.
const MEMORY_LIMIT: usize = 8 << 20;
/// The fewest bytes of a file that are worth showing.
const MIN_SHARE: usize = 500;

pub struct Patch {
    pub text: String,
    /// Whether anything was left out for lack of room.
    pub is_cut: bool,
}

/// One file's part of the patch.
#[derive(Default)]
struct FilePatch {
    /// The first lines, as many as there was room for.
    text: String,
    /// The number of all lines, including those that were not kept.
    line_count: usize,
    is_cut: bool,
    is_data: bool,
}

/// Splits git's output into files as it arrives, in bounded memory.
#[derive(Default)]
struct PatchReader {
    lines: Lines,
    files: Vec<FilePatch>,
    bytes_kept: usize,
    /// The size that the whole patch may have, and so the most that is kept of one file.
    limit: usize,
}

impl Repo {
    /// Returns the patch between two commits or trees, cut to about `bytes`. Paths that match the glob `hidden`
    /// are left out.
    pub async fn patch(
        &self,
        from: &impl TreeIsh,
        to: &impl TreeIsh,
        hidden: Option<&str>,
        bytes: usize,
    ) -> Result<Patch> {
        let from = from.as_str();
        let to = to.as_str();
        let compute = async || {
            let args = ["-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", from, to, "--"];
            let job = self.git.job(&args).args(hidden.map(|glob| format!(":(top,exclude){glob}")));
            let mut reader = PatchReader { limit: bytes, ..PatchReader::default() };
            match process::supervise(job, &mut reader).await? {
                Exit::Code(0) => Ok(fit(reader.files, bytes)),
                Exit::Interrupted => Err(Problem::interrupted().into()),
                exit => Err(Problem::failed(format!("git diff-tree {exit}"))
                    .hint("check the repository with `git fsck`, and run the same command again")
                    .into()),
            }
        };
        let text = self.diff_cache.get_or_compute(&format!("{hidden:?} {bytes}"), from, to, compute).await?;
        Ok(Patch { is_cut: text.lines().any(|line| line.starts_with(LEFT_OUT)), text })
    }
}

impl PatchReader {
    fn add_line(&mut self, line: &str) {
        if line.starts_with("diff --git ") {
            let is_data = DATA_SUFFIXES.iter().any(|suffix| line.trim_end_matches('"').ends_with(suffix));
            self.files.push(FilePatch { is_data, ..FilePatch::default() });
        }
        let Some(file) = self.files.last_mut() else { return };
        file.line_count += 1;
        let room = if self.bytes_kept > MEMORY_LIMIT {
            MIN_SHARE
        } else if file.is_data {
            DATA_LIMIT
        } else {
            self.limit
        };
        if file.text.len() + line.len() >= room {
            file.is_cut = true;
        }
        if !file.is_cut {
            file.text.extend([line, "\n"]);
            self.bytes_kept += line.len() + 1;
        }
    }
}

impl Sink for PatchReader {
    fn write(&mut self, pipe: Pipe, bytes: &[u8]) {
        if pipe == Pipe::Out {
            let mut lines = std::mem::take(&mut self.lines);
            lines.push(bytes, |line| self.add_line(line));
            self.lines = lines;
        }
    }
}

/// Joins the files into a patch of about `room` bytes. Code comes first, and data gets the room that is left.
fn fit(files: Vec<FilePatch>, room: usize) -> String {
    let (data, code): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.is_data);
    let mut shares = share_room(&code, room);
    let room_for_data = room - shares.iter().sum::<usize>();
    shares.extend(share_room(&data, room_for_data));

    let mut patch = String::new();
    let mut omitted_files = 0;
    for (file, share) in code.iter().chain(&data).zip(shares) {
        let Some(last_line_end) = text::head(&file.text, share).rfind('\n') else {
            omitted_files += 1;
            continue;
        };
        let shown = &file.text[..=last_line_end];
        patch += shown;
        let omitted_lines = file.line_count - shown.matches('\n').count();
        if omitted_lines > 0 {
            patch += &format!("{LEFT_OUT} {} of this file]\n", text::count(omitted_lines, "more line"));
        }
    }
    if omitted_files > 0 {
        patch += &format!("{LEFT_OUT} {}]\n", text::count(omitted_files, "more file"));
    }
    patch
}

/// Returns how many bytes each file may take. From the smallest up, a file gets all that it needs, or else an
/// equal share of the room that is left.
fn share_room(files: &[FilePatch], mut room: usize) -> Vec<usize> {
    let mut by_size: Vec<usize> = (0..files.len()).collect();
    by_size.sort_by_key(|index| files[*index].text.len());
    let mut shares = vec![0; files.len()];
    for (served, index) in by_size.into_iter().enumerate() {
        // If equal shares would be too small to show anything, fewer files get a larger share.
        let equal_share = (room / (files.len() - served)).max(MIN_SHARE).min(room);
        shares[index] = files[index].text.len().min(equal_share);
        room -= shares[index];
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(files: &[(&str, usize)], limit: usize) -> String {
        let mut reader = PatchReader { limit, ..PatchReader::default() };
        for (name, lines) in files {
            reader.add_line(&format!("diff --git a/{name} b/{name}"));
            for n in 0..*lines {
                reader.add_line(&format!("+{name} {n}"));
            }
        }
        fit(reader.files, limit)
    }

    #[test]
    fn a_patch_that_fits_is_whole_with_its_code_first() {
        let expected = "diff --git a/b.py b/b.py\n+b.py 0\ndiff --git a/a.csv b/a.csv\n+a.csv 0\n";
        assert_eq!(fitted(&[("a.csv", 1), ("b.py", 1)], 1000), expected);
    }

    #[test]
    fn large_files_share_what_the_small_ones_leave() {
        let patch = fitted(&[("a.csv", 9000), ("big.c", 9000), ("huge.c", 90_000), ("z.py", 3)], 10_000);
        let count = |name: &str| patch.matches(&format!("+{name} ")).count();
        assert_eq!(count("z.py"), 3);
        assert!(count("big.c") > 300 && count("huge.c") > 300, "{patch}");
        assert!(patch.len() < 10_200 && patch.ends_with("1 more file]\n"), "{patch}");
    }
}
