//! A patch of bounded size, shared fairly among its files so that one large file cannot crowd out the rest.

use anyhow::Result;

use super::Repo;
use crate::model::{Problem, text};
use crate::process::{self, Exit, Lines, Pipe, Sink};

/// No line of a patch starts like this.
const LEFT_OUT: &str = "[… left out:";
/// Nobody reads data or generated files line by line, so their opening will do.
const DATA_LIMIT: usize = 8_000;
const DATA: &str = ".lock -lock.json -lock.yaml go.sum .min.js .min.css .map .snap .csv .tsv .json .jsonl .ndjson \
    .geojson .ipynb .svg .log .txt .dat .xml .po";
/// What is held in memory. Past it, only the opening of each file is.
const HELD_LIMIT: usize = 8 << 20;
const OPENING: usize = 500;

pub struct Patch {
    pub text: String,
    pub is_cut: bool,
}

/// One file's part of the patch.
#[derive(Default)]
struct Part {
    /// Its first lines.
    text: String,
    lines: usize,
    is_whole: bool,
    is_data: bool,
}

#[derive(Default)]
struct Parts {
    reader: Lines,
    parts: Vec<Part>,
    held: usize,
    limit: usize,
}

impl Repo {
    /// About `bytes` of the patch at most. Paths that match `hidden` are left out.
    pub async fn patch(&self, from: &str, to: &str, hidden: Option<&str>, bytes: usize) -> Result<Patch> {
        let read = async || {
            let job =
                self.git.job(&["-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", from, to, "--"]);
            let job = job.args(hidden.map(|glob| format!(":(top,exclude){glob}")));
            let mut parts = Parts { limit: bytes, ..Parts::default() };
            match process::supervise(job, &mut parts).await? {
                Exit::Code(0) => Ok(share(parts.parts, bytes)),
                Exit::Interrupted => Err(Problem::interrupted().into()),
                exit => Err(Problem::failed(format!("git diff-tree {exit}"))
                    .hint("check the repository with `git fsck`, and run the same command again")
                    .into()),
            }
        };
        let text = self.recent.recall(&format!("{hidden:?} {bytes}"), [from, to], read).await?;
        Ok(Patch { is_cut: text.lines().any(|line| line.starts_with(LEFT_OUT)), text })
    }
}

impl Parts {
    fn line(&mut self, line: &str) {
        if line.starts_with("diff --git ") {
            let is_data = DATA.split(' ').any(|end| line.trim_end_matches('"').ends_with(end));
            self.parts.push(Part { is_data, is_whole: true, ..Part::default() });
        }
        let Some(part) = self.parts.last_mut() else { return };
        part.lines += 1;
        let room = match part.is_data {
            _ if self.held > HELD_LIMIT => OPENING,
            true => DATA_LIMIT,
            false => self.limit,
        };
        part.is_whole &= part.text.len() + line.len() < room;
        if part.is_whole {
            part.text.extend([line, "\n"]);
            self.held += line.len() + 1;
        }
    }
}

impl Sink for Parts {
    fn write(&mut self, pipe: Pipe, bytes: &[u8]) {
        if pipe == Pipe::Out {
            let mut reader = std::mem::take(&mut self.reader);
            reader.push(bytes, |line| self.line(line));
            self.reader = reader;
        }
    }
}

/// Code comes first. Within code and within data, a file gets all that it needs or an equal share of what is left.
fn share(mut parts: Vec<Part>, mut room: usize) -> String {
    parts.sort_by_key(|part| part.is_data);
    let code = parts.partition_point(|part| !part.is_data);
    let mut shares = vec![0; parts.len()];
    for group in [0..code, code..parts.len()] {
        let mut by_size: Vec<usize> = group.collect();
        by_size.sort_by_key(|at| parts[*at].text.len());
        for (served, at) in by_size.iter().enumerate() {
            // A share that is too small to show anything is better given to fewer files.
            let equal = (room / (by_size.len() - served)).max(OPENING).min(room);
            shares[*at] = parts[*at].text.len().min(equal);
            room -= shares[*at];
        }
    }
    let mut patch = String::new();
    let mut unshown = 0;
    for (part, share) in parts.iter().zip(shares) {
        let Some(end) = text::head(&part.text, share).rfind('\n') else {
            unshown += 1;
            continue;
        };
        let shown = &part.text[..=end];
        patch += shown;
        let rest = part.lines - shown.matches('\n').count();
        if rest > 0 {
            patch += &format!("{LEFT_OUT} {} of this file]\n", text::count(rest, "more line"));
        }
    }
    if unshown > 0 {
        patch += &format!("{LEFT_OUT} {}]\n", text::count(unshown, "more file"));
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shared(files: &[(&str, usize)], limit: usize) -> String {
        let mut parts = Parts { limit, ..Parts::default() };
        for (name, lines) in files {
            parts.line(&format!("diff --git a/{name} b/{name}"));
            for n in 0..*lines {
                parts.line(&format!("+{name} {n}"));
            }
        }
        share(parts.parts, limit)
    }

    #[test]
    fn a_patch_that_fits_is_whole_with_its_code_first() {
        let expected = "diff --git a/b.py b/b.py\n+b.py 0\ndiff --git a/a.csv b/a.csv\n+a.csv 0\n";
        assert_eq!(shared(&[("a.csv", 1), ("b.py", 1)], 1000), expected);
    }

    #[test]
    fn large_files_share_what_the_small_ones_leave() {
        let patch = shared(&[("a.csv", 9000), ("big.c", 9000), ("huge.c", 90_000), ("z.py", 3)], 10_000);
        let count = |name: &str| patch.matches(&format!("+{name} ")).count();
        assert_eq!(count("z.py"), 3);
        assert!(count("big.c") > 300 && count("huge.c") > 300, "{patch}");
        assert!(patch.len() < 10_200 && patch.ends_with("1 more file]\n"), "{patch}");
    }
}
