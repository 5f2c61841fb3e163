//! Reads objects of any size in bounded memory, and finds the objects that a push would send.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::command::require_success;
use super::{Remote, Repo};
use crate::model::{CommitId, Problem, text};
use crate::process::{self, Exit, Pipe, Sink};

/// How many bytes of an object are in memory at once.
const WINDOW: usize = 4 << 20;
/// Each window repeats this many bytes of the previous window, so that a search finds text that crosses the border.
const OVERLAP: usize = 16 << 10;

/// A commit, a folder or a file.
#[derive(Debug)]
pub struct Object {
    pub id: String,
    /// Empty for a commit and for its top folder.
    pub path: String,
}

/// What a remote lacks of a commit's history.
#[derive(Debug, Default)]
pub struct Unpushed {
    pub objects: Vec<Object>,
    /// The commits on which the unpushed ones build.
    pub parents: Vec<CommitId>,
}

impl Repo {
    /// Returns the objects of `commit` that are neither in `base` nor on a known branch of the remote.
    pub async fn unpushed(&self, remote: &Remote, commit: &CommitId, base: &CommitId) -> Result<Unpushed> {
        let pushed = format!("--remotes={}", remote.name);
        let listing = self
            .git
            .text(&["rev-list", "--objects-edge", commit.as_str(), "--not", base.as_str(), &pushed, "--"])
            .await?;
        let mut unpushed = Unpushed::default();
        for line in listing.lines() {
            if let Some(parent) = line.strip_prefix('-') {
                unpushed.parents.push(CommitId::from_git(parent));
            } else {
                let (id, path) = line.split_once(' ').unwrap_or((line, ""));
                unpushed.objects.push(Object { id: id.into(), path: path.into() });
            }
        }
        Ok(unpushed)
    }

    /// Calls `each` with the content of the named objects, a window at a time. An object that does not exist is
    /// skipped. For a Git LFS pointer, `each` gets the real file instead, if this clone has that file.
    pub async fn read_objects(&self, names: &[String], mut each: impl FnMut(Window<'_>)) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        // git would read a line break in a path as the start of another name, so line breaks are replaced.
        let input: String = names.iter().map(|name| name.replace('\n', " ") + "\n").collect();
        let mut lfs_files = Vec::new();
        let mut reader = BatchReader::new(|window: Window<'_>| match self.lfs_file(window.bytes) {
            Some(file) => lfs_files.push((window.index, file)),
            None => each(window),
        });
        let exit =
            process::supervise(self.git.job(&["cat-file", "--batch"]).stdin(input), &mut reader).await?;
        if exit != Exit::Code(0) || reader.index != names.len() {
            let problem = Problem::failed(format!("git cat-file {exit} before it had read every object"));
            return Err(problem
                .hint("check the repository with `git fsck`, and run the same command again")
                .into());
        }
        for (index, file) in lfs_files {
            read_file(&file, index, &mut each).with_context(|| format!("cannot read {}", file.display()))?;
        }
        Ok(())
    }

    /// If `content` is a Git LFS pointer, returns the file in which this clone has the real content.
    fn lfs_file(&self, content: &[u8]) -> Option<PathBuf> {
        let pointer = str::from_utf8(content.strip_prefix(b"version https://git-lfs.")?).ok()?;
        let id = &text::pattern!(r"(?m)^oid sha256:([0-9a-f]{{64}})$").captures(pointer)?[1];
        let file = self.common.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id);
        if file.is_file() { Some(file) } else { None }
    }

    /// Returns the size of each object, as git stores it.
    pub async fn sizes(&self, ids: &[&str]) -> Result<Vec<u64>> {
        let input = ids.join("\n") + "\n";
        let listing = self.git.with_stdin(&["cat-file", "--batch-check=%(objectsize)"], input.into()).await?;
        Ok(String::from_utf8_lossy(&listing).lines().map(|size| size.parse().unwrap_or(0)).collect())
    }

    /// Whether a single file in one of these commits has every line of `text`.
    pub async fn has_text(&self, commits: &[CommitId], text: &str) -> Result<bool> {
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        if commits.is_empty() || lines.is_empty() {
            return Ok(false);
        }
        // The text may be a secret, so it is not put on the command line.
        let grep =
            ["grep", "--quiet", "--fixed-strings", "--all-match", "--no-recurse-submodules", "-f", "-"];
        let output = self
            .git
            .job(&grep)
            .args(commits.iter().map(CommitId::as_str))
            .args(["--"])
            .stdin(lines.join("\n"))
            .output()
            .await?;
        if output.exit == Exit::Code(1) {
            return Ok(false);
        }
        require_success("grep", output)?;
        Ok(true)
    }
}

/// Calls `each` with the windows of a file, as the object at position `index`.
fn read_file(path: &Path, index: usize, each: impl FnMut(Window<'_>)) -> std::io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    // The reader expects what git prints for an object, so a line end is added after the content.
    let mut reader =
        BatchReader { index, remaining: path.metadata()?.len() as usize + 1, ..BatchReader::new(each) };
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            reader.write(Pipe::Out, b"\n");
            return Ok(());
        }
        let length = chunk.len();
        reader.write(Pipe::Out, chunk);
        file.consume(length);
    }
}

/// A part of an object.
pub struct Window<'a> {
    /// The object's position among those asked for.
    pub index: usize,
    pub bytes: &'a [u8],
    /// How many lines of the object come before this window.
    pub lines_before: usize,
}

/// Reads what `git cat-file --batch` prints: for each object a header line, the content, and a line end.
struct BatchReader<F> {
    each: F,
    /// The position of the current object.
    index: usize,
    /// The part of the current header or window that has arrived.
    buffer: Vec<u8>,
    /// How many bytes of the object are still to come, with its line end. It is 0 during a header.
    remaining: usize,
    lines_before: usize,
}

impl<F: FnMut(Window<'_>)> BatchReader<F> {
    fn new(each: F) -> Self {
        Self { each, index: 0, buffer: Vec::new(), remaining: 0, lines_before: 0 }
    }

    /// Reads up to the end of a header, and returns how many bytes that took.
    fn read_header(&mut self, bytes: &[u8]) -> usize {
        let Some(end) = memchr::memchr(b'\n', bytes) else {
            self.buffer.extend(bytes);
            return bytes.len();
        };
        self.buffer.extend(&bytes[..end]);
        let header = String::from_utf8_lossy(&self.buffer);
        match header.rsplit(' ').next().and_then(|size| size.parse::<usize>().ok()) {
            Some(size) => self.remaining = size.saturating_add(1),
            // The header of a missing object has no size, and no content follows.
            None => self.index += 1,
        }
        self.buffer.clear();
        self.lines_before = 0;
        end + 1
    }

    /// Reads up to the end of the object or the window, and returns how many bytes that took.
    fn read_content(&mut self, bytes: &[u8]) -> usize {
        let taken = bytes.len().min(self.remaining).min(WINDOW - self.buffer.len());
        self.buffer.extend(&bytes[..taken]);
        self.remaining -= taken;
        if self.remaining == 0 {
            self.buffer.pop();
            self.emit_window();
            self.buffer.clear();
            self.index += 1;
        } else if self.buffer.len() == WINDOW {
            self.emit_window();
            self.lines_before += memchr::memchr_iter(b'\n', &self.buffer[..WINDOW - OVERLAP]).count();
            self.buffer.drain(..WINDOW - OVERLAP);
        }
        taken
    }

    fn emit_window(&mut self) {
        (self.each)(Window { index: self.index, bytes: &self.buffer, lines_before: self.lines_before });
    }
}

impl<F: FnMut(Window<'_>)> Sink for BatchReader<F> {
    fn write(&mut self, pipe: Pipe, mut bytes: &[u8]) {
        if pipe != Pipe::Out {
            return;
        }
        while !bytes.is_empty() {
            let taken = if self.remaining == 0 { self.read_header(bytes) } else { self.read_content(bytes) };
            bytes = &bytes[taken..];
        }
    }
}

/// Returns the id that git would give a file of these bytes. Nothing is stored.
pub fn digest(bytes: &[u8]) -> Result<String> {
    Ok(git2::Oid::hash_object(git2::ObjectType::Blob, bytes)?.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn windows(stream: &[u8], chunk: usize) -> Vec<(usize, Vec<u8>, usize)> {
        let mut seen = Vec::new();
        let mut reader = BatchReader::new(|window: Window<'_>| {
            seen.push((window.index, window.bytes.to_vec(), window.lines_before))
        });
        for bytes in stream.chunks(chunk) {
            reader.write(Pipe::Out, bytes);
        }
        seen
    }

    #[test]
    fn a_word_on_the_border_of_two_windows_is_whole_in_the_second() {
        let content = [&b"\n"[..], &vec![b'x'; WINDOW - 4], b"border"].concat();
        let stream = [format!("id blob {}\n", content.len()).as_bytes(), &content, b"\n"].concat();
        let seen = windows(&stream, 65_536);
        assert_eq!(
            seen.iter().map(|(_, bytes, lines_before)| (bytes.len(), *lines_before)).collect::<Vec<_>>(),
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
