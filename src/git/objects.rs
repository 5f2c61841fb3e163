//! Reads objects of any size in bounded memory, and finds the objects that a push would send.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::command::succeeded;
use super::{Remote, Repo};
use crate::model::{Problem, text};
use crate::process::{self, Exit, Pipe, Sink};

/// How much of an object is held at once.
const WINDOW: usize = 4 << 20;
/// Each window repeats this much of the one before, so that nothing shorter is missed at their border.
const OVERLAP: usize = 16 << 10;

/// What a remote lacks of a commit's history.
#[derive(Debug, Default)]
pub struct Unpushed {
    /// Each id with its path. A commit and its top folder have an empty path.
    pub objects: Vec<(String, String)>,
    /// The commits on which the unpushed ones build.
    pub parents: Vec<String>,
}

impl Repo {
    pub async fn unpushed(&self, remote: &Remote, commit: &str, base: &str) -> Result<Unpushed> {
        let pushed = format!("--remotes={}", remote.name);
        let listing =
            self.git.text(&["rev-list", "--objects-edge", commit, "--not", base, &pushed, "--"]).await?;
        let mut unpushed = Unpushed::default();
        for line in listing.lines() {
            if let Some(parent) = line.strip_prefix('-') {
                unpushed.parents.push(parent.into());
            } else {
                let (id, path) = line.split_once(' ').unwrap_or((line, ""));
                unpushed.objects.push((id.into(), path.into()));
            }
        }
        Ok(unpushed)
    }

    /// Shows `each` the content of the named objects, a window at a time. An object that does not exist is left out.
    /// For a file in Git LFS, that is the content which its pointer stands for, if this clone has it.
    pub async fn read_objects(&self, names: &[String], mut each: impl FnMut(Window<'_>)) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        // A line break in a path would be read as the start of another name.
        let input: String = names.iter().map(|name| name.replace('\n', " ") + "\n").collect();
        let mut in_lfs = Vec::new();
        let mut batch = Batch::new(|window: Window<'_>| match self.lfs_file(window.bytes) {
            Some(file) => in_lfs.push((window.index, file)),
            None => each(window),
        });
        let exit =
            process::supervise(self.git.job(&["cat-file", "--batch"]).stdin(input), &mut batch).await?;
        if exit != Exit::Code(0) || batch.index != names.len() {
            let problem = Problem::failed(format!("git cat-file {exit} before it had read every object"));
            return Err(problem
                .hint("check the repository with `git fsck`, and run the same command again")
                .into());
        }
        for (index, file) in in_lfs {
            read_file(&file, index, &mut each).with_context(|| format!("cannot read {}", file.display()))?;
        }
        Ok(())
    }

    /// Where this clone keeps the content that a Git LFS pointer stands for.
    fn lfs_file(&self, content: &[u8]) -> Option<PathBuf> {
        let pointer = str::from_utf8(content.strip_prefix(b"version https://git-lfs.")?).ok()?;
        let id = &text::pattern!(r"(?m)^oid sha256:([0-9a-f]{{64}})$").captures(pointer)?[1];
        Some(self.common.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id))
            .filter(|file| file.is_file())
    }

    /// The size of each object, as git stores it.
    pub async fn sizes(&self, ids: &[&str]) -> Result<Vec<u64>> {
        let listing = self
            .git
            .bytes(&["cat-file", "--batch-check=%(objectsize)"], (ids.join("\n") + "\n").into())
            .await?;
        Ok(String::from_utf8_lossy(&listing).lines().map(|size| size.parse().unwrap_or(0)).collect())
    }

    /// Whether one file of these commits has every line of `text`.
    pub async fn has_text(&self, commits: &[String], text: &str) -> Result<bool> {
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        if commits.is_empty() || lines.is_empty() {
            return Ok(false);
        }
        // The text may be a secret, so it is not put on the command line.
        let grep =
            ["grep", "--quiet", "--fixed-strings", "--all-match", "--no-recurse-submodules", "-f", "-"];
        let output = self.git.job(&grep).args(commits).args(["--"]).stdin(lines.join("\n")).output().await?;
        if output.exit == Exit::Code(1) {
            return Ok(false);
        }
        succeeded(&grep, output).map(|_| true)
    }

    /// What git does not track in the main checkout, ignored or not. A folder that has no tracked file is one
    /// item, which ends in a slash.
    pub async fn untracked_in_main(&self) -> Result<Vec<String>> {
        // A bare repository has no files, and git refuses the question.
        let listing = self.git.ask(&["ls-files", "-z", "--others", "--directory"]).await?;
        Ok(listing.unwrap_or_default().split_terminator('\0').map(String::from).collect())
    }
}

fn read_file(path: &Path, index: usize, each: impl FnMut(Window<'_>)) -> std::io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    // The file is passed on as git would print an object, with a line end after it.
    let mut batch = Batch { index, left: path.metadata()?.len() as usize + 1, ..Batch::new(each) };
    loop {
        let chunk = file.fill_buf()?;
        let length = chunk.len();
        batch.write(Pipe::Out, if length == 0 { b"\n" } else { chunk });
        if length == 0 {
            return Ok(());
        }
        file.consume(length);
    }
}

/// A part of an object.
pub struct Window<'a> {
    /// The object's place among those asked for.
    pub index: usize,
    pub bytes: &'a [u8],
    /// How many lines of the object come before it.
    pub lines_before: usize,
}

/// Reads what `git cat-file --batch` prints: for each object a header line, the content, and a line end.
struct Batch<F> {
    each: F,
    index: usize,
    /// The header so far, or else the window so far.
    held: Vec<u8>,
    /// How many bytes of the object are still to come, with its line end. It is 0 during a header.
    left: usize,
    lines_before: usize,
}

impl<F: FnMut(Window<'_>)> Batch<F> {
    fn new(each: F) -> Self {
        Self { each, index: 0, held: Vec::new(), left: 0, lines_before: 0 }
    }

    /// Gives how many of the bytes it took.
    fn read_header(&mut self, bytes: &[u8]) -> usize {
        let Some(end) = memchr::memchr(b'\n', bytes) else {
            self.held.extend(bytes);
            return bytes.len();
        };
        self.held.extend(&bytes[..end]);
        let header = String::from_utf8_lossy(&self.held);
        match header.rsplit(' ').next().and_then(|size| size.parse::<usize>().ok()) {
            Some(size) => self.left = size.saturating_add(1),
            None => self.index += 1,
        }
        self.held.clear();
        self.lines_before = 0;
        end + 1
    }

    /// Gives how many of the bytes it took.
    fn read_content(&mut self, bytes: &[u8]) -> usize {
        let taken = bytes.len().min(self.left).min(WINDOW - self.held.len());
        self.held.extend(&bytes[..taken]);
        self.left -= taken;
        if self.left == 0 {
            self.held.pop();
            self.show();
            self.held.clear();
            self.index += 1;
        } else if self.held.len() == WINDOW {
            self.show();
            self.lines_before += memchr::memchr_iter(b'\n', &self.held[..WINDOW - OVERLAP]).count();
            self.held.drain(..WINDOW - OVERLAP);
        }
        taken
    }

    fn show(&mut self) {
        (self.each)(Window { index: self.index, bytes: &self.held, lines_before: self.lines_before });
    }
}

impl<F: FnMut(Window<'_>)> Sink for Batch<F> {
    fn write(&mut self, pipe: Pipe, mut bytes: &[u8]) {
        while pipe == Pipe::Out && !bytes.is_empty() {
            let taken = if self.left == 0 { self.read_header(bytes) } else { self.read_content(bytes) };
            bytes = &bytes[taken..];
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn windows(stream: &[u8], chunk: usize) -> Vec<(usize, Vec<u8>, usize)> {
        let mut seen = Vec::new();
        let mut batch =
            Batch::new(|it: Window<'_>| seen.push((it.index, it.bytes.to_vec(), it.lines_before)));
        for bytes in stream.chunks(chunk) {
            batch.write(Pipe::Out, bytes);
        }
        seen
    }

    #[test]
    fn a_word_on_the_border_of_two_windows_is_whole_in_the_second() {
        let content = [&b"\n"[..], &vec![b'x'; WINDOW - 4], b"border"].concat();
        let stream = [format!("id blob {}\n", content.len()).as_bytes(), &content, b"\n"].concat();
        let seen = windows(&stream, 65_536);
        assert_eq!(
            seen.iter().map(|it| (it.1.len(), it.2)).collect::<Vec<_>>(),
            [(WINDOW, 0), (OVERLAP + 3, 1)]
        );
        assert!(seen[1].1.ends_with(b"border"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn chunk_borders_do_not_matter(first in "[a\n ]{0,9}", last in "[b\n1]{0,9}", chunk in 1usize..9) {
            let stream = format!("a blob {}\n{first}\nx 1 missing\nb blob {}\n{last}\n", first.len(), last.len());
            prop_assert_eq!(windows(stream.as_bytes(), chunk), [(0, first.into(), 0), (2, last.into(), 0)]);
        }
    }
}
