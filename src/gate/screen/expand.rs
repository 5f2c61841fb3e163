//! Works out what words become. A control character stands for each thing that is not plain text.

use super::Refusal;
use super::shell::{Part, Script, Word};
use super::walk::Walk;

/// Text that is only known when the command runs.
pub const UNKNOWN: char = '\0';
/// Text from the network.
pub const DOWNLOADED: char = '\x01';
/// The root of the checkout.
pub const CHECKOUT: char = '\x02';
pub const HOME: char = '\x03';
/// A path that `mktemp` made.
pub const SCRATCH: char = '\x04';

// Unquoted syntax, which is gone again once a word is split.
const GAP: char = '\x10';
const OPEN: char = '\x11';
const COMMA: char = '\x12';
const CLOSE: char = '\x13';
const TILDE: char = '\x14';

pub const TOO_INVOLVED: &str = "it is too involved to screen";

pub fn is_mark(c: char) -> bool {
    c <= SCRATCH
}

pub fn is_unknown(c: char) -> bool {
    c == UNKNOWN || c == DOWNLOADED
}

/// What a command reads or writes.
#[derive(Clone, PartialEq, Eq)]
pub enum Stream {
    Nothing,
    Text(String),
    Unknown,
    Download,
}

impl Stream {
    pub fn text(&self) -> String {
        match self {
            Self::Nothing => String::new(),
            Self::Text(text) => text.trim_end_matches('\n').to_owned(),
            Self::Unknown => UNKNOWN.into(),
            Self::Download => DOWNLOADED.into(),
        }
    }

    /// What a filter makes of it. A download stays one, whatever is done to it.
    pub fn filtered(&self) -> Self {
        if self.text().contains(DOWNLOADED) { Self::Download } else { Self::Unknown }
    }

    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (first, next) => Self::Text(format!("{}\n{}", first.text(), next.text())),
        }
    }
}

impl Walk {
    /// The arguments that these words give. Commands inside them are screened on the way.
    pub fn fields(&mut self, words: &[Word], input: &Stream) -> Result<Vec<String>, Refusal> {
        let mut fields = Vec::new();
        for word in words {
            let mut pending = vec![self.marked(word, input)?];
            while let Some(text) = pending.pop() {
                self.spend(text.len())?;
                if let Some((before, choices, after)) = braces(&text) {
                    self.spend(choices.split(COMMA).count() * (before.len() + after.len()))?;
                    pending.extend(choices.rsplit(COMMA).map(|choice| [before, choice, after].concat()));
                } else if text.is_empty() && word.iter().any(|part| matches!(part, Part::Quoted(_))) {
                    fields.push(text);
                } else {
                    fields.extend(text.split(GAP).filter(|field| !field.is_empty()).map(unmarked));
                }
            }
        }
        Ok(fields)
    }

    /// The word as one text, as an assignment or a redirection takes it.
    pub fn value(&mut self, word: &Word, input: &Stream) -> Result<String, Refusal> {
        self.marked(word, input).map(|text| unmarked(&text))
    }

    fn marked(&mut self, word: &Word, input: &Stream) -> Result<String, Refusal> {
        let split = |text: String| text.replace([' ', '\t', '\n'], &GAP.to_string());
        // Quotes around a substitution leave a quoted part on either side of it.
        let is_quoted = |at: usize| matches!(word[..at].last(), Some(Part::Quoted(_)));
        let mut text = String::new();
        for (at, part) in word.iter().enumerate() {
            let piece = match part {
                Part::Bare(bare) => bare.chars().map(syntax).collect(),
                Part::Quoted(quoted) => quoted.clone(),
                Part::Variable { name, quoted } if *quoted && name != "@" => self.variable(name),
                Part::Variable { name, .. } => split(self.variable(name)),
                Part::Output(script) if is_quoted(at) => self.subshell(script, input)?.text(),
                Part::Output(script) => split(self.subshell(script, input)?.text()),
                Part::ReadFrom(script) => self.subshell(script, input)?.filtered().text(),
                Part::WriteTo(script) => self.fed(script, input)?,
                Part::Computed(inner) => Stream::Text(self.marked(inner, input)?).filtered().text(),
            };
            self.spend(piece.len())?;
            text.push_str(&piece);
        }
        Ok(text)
    }

    fn fed(&mut self, script: &Script, input: &Stream) -> Result<String, Refusal> {
        self.subshell(script, &input.filtered()).map(|_| "/dev/fd/63".to_owned())
    }

    fn variable(&self, name: &str) -> String {
        match (self.shell.variables.get(name), name) {
            (Some(value), _) => value.to_string(),
            (None, "PWD") => self.shell.folder.clone(),
            (None, "HOME") => HOME.into(),
            (None, "TMPDIR") => "/tmp".to_owned(),
            (None, _) => UNKNOWN.into(),
        }
    }
}

fn syntax(c: char) -> char {
    match c {
        '{' => OPEN,
        ',' => COMMA,
        '}' => CLOSE,
        '~' => TILDE,
        c => c,
    }
}

fn unmarked(text: &str) -> String {
    let plain = |(at, c): (usize, char)| match c {
        GAP => ' ',
        OPEN => '{',
        COMMA => ',',
        CLOSE => '}',
        TILDE if at == 0 || text[..at].ends_with('=') => HOME,
        TILDE => '~',
        c => c,
    };
    text.char_indices().map(plain).collect()
}

/// An innermost `{a,b}`, with the text before and after it.
fn braces(text: &str) -> Option<(&str, &str, &str)> {
    let mut open = Vec::new();
    for (at, c) in text.char_indices() {
        match (c, open.last_mut()) {
            (OPEN, _) => open.push((at, false)),
            (COMMA, Some((_, lists))) => *lists = true,
            (CLOSE, Some((start, true))) => {
                return Some((&text[..*start], &text[*start + 1..at], &text[at + 1..]));
            }
            (CLOSE, _) => drop(open.pop()),
            _ => {}
        }
    }
    None
}
