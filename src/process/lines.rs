//! Output as lines of bounded length, and logs of bounded size.

use std::fs::{DirBuilder, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use super::supervise::CHUNK;
use super::{Pipe, Sink, secrets};
use crate::model::text;

const LINE_LIMIT: usize = 4 << 20;
const LOG_LIMIT: usize = 50 << 20;
const TAIL: usize = 16 << 10;

/// Cuts a stream of chunks into lines. A line that is longer than the limit is cut, and ends with a note that
/// says so.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    dropped: usize,
}

impl Lines {
    /// Takes the next chunk, and calls `each` with every line that the chunk completes.
    pub fn push(&mut self, mut bytes: &[u8], mut each: impl FnMut(&str)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.partial.is_empty() {
                emit(&bytes[..end], &mut each);
            } else {
                self.buffer(&bytes[..end]);
                self.finish(&mut each);
            }
            bytes = &bytes[end + 1..];
        }
        self.buffer(bytes);
    }

    /// Calls `each` with the last line, if that line has no line end.
    pub fn finish(&mut self, mut each: impl FnMut(&str)) {
        let mut line = std::mem::take(&mut self.partial);
        if self.dropped > 0 {
            line.truncate(TAIL);
            let cut = std::mem::take(&mut self.dropped) + LINE_LIMIT - TAIL;
            line.extend(format!(" [… {cut} bytes of this line left out]").bytes());
        }
        if !line.is_empty() {
            emit(&line, &mut each);
        }
    }

    fn buffer(&mut self, bytes: &[u8]) {
        let room = bytes.len().min(LINE_LIMIT - self.partial.len());
        self.partial.extend(&bytes[..room]);
        self.dropped += bytes.len() - room;
    }
}

fn emit(line: &[u8], mut each: impl FnMut(&str)) {
    each(String::from_utf8_lossy(line).trim_end_matches('\r'));
}

/// A masked log that only the user can read. A log that cannot be written never stops the work.
#[derive(Default)]
pub struct Log {
    file: Option<BufWriter<File>>,
    written: usize,
    tail: String,
}

impl Log {
    pub fn append(path: &Path) -> Self {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
            File::options().create(true).append(true).mode(0o600).open(path)
        };
        let file = open().inspect_err(|error| tracing::debug!(%error, ?path, "cannot open the log")).ok();
        let written =
            file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |about| about.len() as usize);
        Self { file: file.map(|file| BufWriter::with_capacity(CHUNK, file)), written, tail: String::new() }
    }

    pub fn line(&mut self, line: &str) {
        if self.tail.len() > TAIL * 4 {
            self.tail = text::tail(&self.tail, TAIL * 2).into();
        }
        self.tail.extend([text::head(line, TAIL), "\n"]);
        let Some(file) = &mut self.file else { return };
        self.written += line.len() + 1;
        if self.written <= LOG_LIMIT {
            let _ = writeln!(file, "{}", secrets::mask(line));
        } else {
            let _ = writeln!(file, "[… the log ends here, at its limit of {} MB]", LOG_LIMIT >> 20);
            self.file = None;
        }
    }

    pub fn flush(&mut self) {
        if let Some(file) = &mut self.file {
            let _ = file.flush();
        }
    }

    /// Returns the last lines, with secrets masked and escape codes removed.
    pub fn tail(&self) -> String {
        text::tail(text::plain(&secrets::mask(&self.tail)).trim(), TAIL).into()
    }
}

/// A sink for a command whose stdout and stderr are merged. Each line goes to the log and to `reader`.
pub struct Logged<F> {
    lines: Lines,
    log: Log,
    reader: F,
}

impl<F: FnMut(&str)> Logged<F> {
    pub fn new(log: Log, reader: F) -> Self {
        Self { lines: Lines::default(), log, reader }
    }

    /// Logs a last line that has no line end, and returns [`Log::tail`].
    pub fn finish(mut self) -> String {
        self.lines.finish(|line| {
            self.log.line(line);
            (self.reader)(line);
        });
        self.log.tail()
    }
}

impl<F: FnMut(&str)> Sink for Logged<F> {
    fn write(&mut self, _: Pipe, bytes: &[u8]) {
        self.lines.push(bytes, |line| {
            self.log.line(line);
            (self.reader)(line);
        });
        self.log.flush();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
        let mut lines = Lines::default();
        let mut seen = Vec::new();
        for chunk in chunks {
            lines.push(chunk, |line| seen.push(line.to_owned()));
        }
        lines.finish(|line| seen.push(line.to_owned()));
        seen
    }

    #[test]
    fn an_endless_line_is_cut_and_the_next_is_whole() {
        let bytes = [vec![b'x'; LINE_LIMIT + 100_000], b"\nnext".to_vec()].concat();
        let lines = split(bytes.chunks(4096));
        assert!(lines[0].len() < TAIL + 100 && lines[0].ends_with("left out]"));
        assert_eq!(lines[1], "next");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn chunk_borders_do_not_matter(text in "[aé\n]{0,60}", size in 1usize..9) {
            prop_assert_eq!(split(text.as_bytes().chunks(size)), text.lines().collect::<Vec<_>>());
        }
    }
}
