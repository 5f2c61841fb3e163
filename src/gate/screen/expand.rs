//! Expands words as the shell would. A control character is the placeholder for each value that is not plain
//! text.

use super::Refusal;
use super::shell::{Part, Script, Word};
use super::walk::Walk;

/// Text that is only known when the command runs.
pub const UNKNOWN: char = '\0';
/// Text from the network.
pub const DOWNLOADED: char = '\x01';
/// The root of the checkout.
pub const CHECKOUT: char = '\x02';
/// The user's home folder.
pub const HOME: char = '\x03';
/// A path that `mktemp` made.
pub const MKTEMP_PATH: char = '\x04';

// These stand for unquoted white space, `{`, `,`, `}` and `~` until a word has been split into fields.
const SEPARATOR: char = '\x10';
const OPEN_BRACE: char = '\x11';
const COMMA: char = '\x12';
const CLOSE_BRACE: char = '\x13';
const TILDE: char = '\x14';

pub const TOO_COMPLEX: &str = "it is too complex to screen";

/// Whether `c` is one of the placeholders above.
pub fn is_placeholder(c: char) -> bool {
    c <= MKTEMP_PATH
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
    /// Returns the stream as `$(…)` would give it.
    pub fn text(&self) -> String {
        match self {
            Self::Nothing => String::new(),
            Self::Text(text) => text.trim_end_matches('\n').to_owned(),
            Self::Unknown => UNKNOWN.into(),
            Self::Download => DOWNLOADED.into(),
        }
    }

    /// Returns what an unknown program prints when it reads this stream. A download stays a download.
    pub fn filtered(&self) -> Self {
        if self.text().contains(DOWNLOADED) { Self::Download } else { Self::Unknown }
    }

    /// Returns this stream followed by `next`.
    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (first, next) => Self::Text(format!("{}\n{}", first.text(), next.text())),
        }
    }
}

impl Walk {
    /// Returns the arguments that `words` expand to, and screens the commands inside the words.
    pub fn fields(&mut self, words: &[Word], input: &Stream) -> Result<Vec<String>, Refusal> {
        let mut fields = Vec::new();
        for word in words {
            let mut pending = vec![self.substitute(word, input)?];
            while let Some(text) = pending.pop() {
                self.spend(text.len())?;
                if let Some((before, choices, after)) = braces(&text) {
                    self.spend(choices.split(COMMA).count() * (before.len() + after.len()))?;
                    pending.extend(choices.rsplit(COMMA).map(|choice| [before, choice, after].concat()));
                } else if text.is_empty() && word.iter().any(|part| matches!(part, Part::Quoted(_))) {
                    fields.push(text);
                } else {
                    fields
                        .extend(text.split(SEPARATOR).filter(|field| !field.is_empty()).map(restore_syntax));
                }
            }
        }
        Ok(fields)
    }

    /// Expands a word to one text without splitting it, as an assignment or a redirection does.
    pub fn value(&mut self, word: &Word, input: &Stream) -> Result<String, Refusal> {
        self.substitute(word, input).map(|text| restore_syntax(&text))
    }

    /// Replaces a word's variables and substitutions, and leaves placeholders for its unquoted syntax.
    fn substitute(&mut self, word: &Word, input: &Stream) -> Result<String, Refusal> {
        let split = |text: String| text.replace([' ', '\t', '\n'], &SEPARATOR.to_string());
        // Quotes around a substitution leave a quoted part on either side of it.
        let is_quoted = |at: usize| matches!(word[..at].last(), Some(Part::Quoted(_)));
        let mut text = String::new();
        for (at, part) in word.iter().enumerate() {
            let piece = match part {
                Part::Bare(bare) => bare.chars().map(mark_syntax).collect(),
                Part::Quoted(quoted) => quoted.clone(),
                Part::Variable { name, quoted } if *quoted && name != "@" => self.variable(name),
                Part::Variable { name, .. } => split(self.variable(name)),
                Part::Output(script) if is_quoted(at) => self.subshell(script, input)?.text(),
                Part::Output(script) => split(self.subshell(script, input)?.text()),
                Part::ReadFrom(script) => self.subshell(script, input)?.filtered().text(),
                Part::WriteTo(script) => self.output_substitution(script, input)?,
                Part::Computed(inner) => Stream::Text(self.substitute(inner, input)?).filtered().text(),
            };
            self.spend(piece.len())?;
            text.push_str(&piece);
        }
        Ok(text)
    }

    /// Screens the script in `>(…)`, and returns the path that bash would put in its place.
    fn output_substitution(&mut self, script: &Script, input: &Stream) -> Result<String, Refusal> {
        self.subshell(script, &input.filtered())?;
        Ok("/dev/fd/63".to_owned())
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

fn mark_syntax(c: char) -> char {
    match c {
        '{' => OPEN_BRACE,
        ',' => COMMA,
        '}' => CLOSE_BRACE,
        '~' => TILDE,
        c => c,
    }
}

/// Turns the placeholders for syntax back into text. A `~` at the start or after `=` becomes the home folder.
fn restore_syntax(text: &str) -> String {
    let plain = |(at, c): (usize, char)| match c {
        SEPARATOR => ' ',
        OPEN_BRACE => '{',
        COMMA => ',',
        CLOSE_BRACE => '}',
        TILDE if at == 0 || text[..at].ends_with('=') => HOME,
        TILDE => '~',
        c => c,
    };
    text.char_indices().map(plain).collect()
}

/// Finds an innermost `{a,b}`. Returns the text before it, the choices in it, and the text after it.
fn braces(text: &str) -> Option<(&str, &str, &str)> {
    let mut open = Vec::new();
    for (at, c) in text.char_indices() {
        match (c, open.last_mut()) {
            (OPEN_BRACE, _) => open.push((at, false)),
            (COMMA, Some((_, has_comma))) => *has_comma = true,
            (CLOSE_BRACE, Some((start, true))) => {
                return Some((&text[..*start], &text[*start + 1..at], &text[at + 1..]));
            }
            (CLOSE_BRACE, _) => {
                open.pop();
            }
            _ => {}
        }
    }
    None
}
