//! A file's text as the readers see it, with the way back to the file's bytes.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Edit;
use crate::model::text;

pub struct Saved<'a> {
    file: &'a [u8],
    encoding: &'static Encoding,
    line_end: &'static str,
    /// As `text::decode` gives it, and with plain spaces for non-breaking ones.
    pub text: String,
    /// For each byte of the text, and for its end, the place in the file.
    offsets: Vec<usize>,
}

impl<'a> Saved<'a> {
    /// `None` means binary.
    pub fn new(file: &'a [u8]) -> Option<Self> {
        let encoding = text::encoding(file);
        let (mut text, mut offsets) = (String::new(), Vec::new());
        let (mut at, mut previous, mut line_end) = (0, ' ', "\n");
        for (c, width) in characters(file, encoding) {
            let shown = match (previous, c) {
                (_, '\0') => return None,
                ('\r', '\n') | (_, '\u{feff}') => None,
                (_, '\r') => Some('\n'),
                (_, '\u{a0}') => Some(' '),
                _ => Some(c),
            };
            line_end = match (previous, c) {
                ('\r', '\n') => "\r\n",
                (_, '\r') => "\r",
                (_, '\n') => "\n",
                _ => line_end,
            };
            text.extend(shown);
            offsets.resize(text.len(), at);
            (at, previous) = (at + width, c);
        }
        offsets.push(file.len());
        Some(Self { file, encoding, line_end, text, offsets })
    }

    /// The file after these edits. One that overlaps an earlier one is dropped.
    pub fn edited(&self, mut edits: Vec<Edit>) -> Vec<u8> {
        edits.sort_by_key(|edit| edit.span.start);
        let (mut file, mut from) = (Vec::with_capacity(self.file.len()), 0);
        for Edit { span, text } in edits {
            if let Some(kept) = self.file.get(from..self.offsets[span.start]) {
                file.extend(kept);
                file.extend(self.encoded(&text));
                from = self.offsets[span.end];
            }
        }
        file.extend(&self.file[from..]);
        file
    }

    fn encoded(&self, text: &str) -> Vec<u8> {
        let text = text.replace('\n', self.line_end);
        // encoding_rs does not write UTF-16.
        match self.encoding {
            it if it == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            it if it == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            it => it.encode(&text).0.into_owned(),
        }
    }
}

/// Each character, with the number of bytes that it takes in the file.
fn characters(file: &[u8], encoding: &'static Encoding) -> Vec<(char, usize)> {
    if encoding == UTF_8 {
        let chunks = file.utf8_chunks().flat_map(|chunk| {
            let broken = Some((char::REPLACEMENT_CHARACTER, chunk.invalid().len())).filter(|(_, n)| *n > 0);
            chunk.valid().chars().map(|c| (c, c.len_utf8())).chain(broken)
        });
        return chunks.collect();
    }
    let width = |c: char| if encoding.is_single_byte() { 1 } else { 2 * c.len_utf16() };
    encoding.decode_without_bom_handling(file).0.chars().map(|c| (c, width(c))).collect()
}
