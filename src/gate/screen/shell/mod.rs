//! Parses bash far enough to find every command that a text can run, and the words of each command.
//!
//! Nesting is bounded and the parser does not backtrack, so no input overflows the stack or takes long.

mod grammar;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

const MAX_BYTES: usize = 16 * 1024;
const MAX_DEPTH: usize = 24;

/// The error is a clause such as "a quote is not closed".
type Parsed<T> = Result<T, &'static str>;

/// Pipelines in the order of the text.
pub type Script = Vec<Pipeline>;
pub type Pipeline = Vec<Command>;
pub type Word = Vec<Part>;

pub struct Command {
    /// The command as it was written.
    pub source: String,
    pub form: Form,
    pub redirects: Vec<Redirect>,
    /// When the next pipeline runs. Only the last command of a pipeline has a meaningful value.
    pub joint: Joint,
}

/// What connects a pipeline to the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joint {
    /// `;`, `&` or a line end.
    Always,
    /// `&&`.
    IfPassed,
    /// `||`.
    IfFailed,
    /// The list ends here, as it does before `then`, `else` or `done`.
    End,
}

pub enum Form {
    Simple {
        assignments: Vec<(String, Word)>,
        words: Vec<Word>,
    },
    Subshell(Script),
    /// `{ }`, `if`, `while`, `case`, `[[ ]]` or `(( ))`: the words that it expands, and the commands in it.
    Group(Vec<Word>, Script),
    For {
        name: String,
        values: Vec<Word>,
        body: Script,
    },
    Function(String, Rc<Command>),
}

pub enum Redirect {
    Read(Word),
    Write(Word),
    /// A here-document or a here-string. The text of a here-document is filled in after its line has been
    /// read.
    Here(Rc<OnceCell<Word>>),
}

impl Redirect {
    /// Returns the path or the text that the redirection expands.
    pub fn word(&self) -> Option<&Word> {
        match self {
            Self::Read(word) | Self::Write(word) => Some(word),
            Self::Here(body) => body.get(),
        }
    }
}

/// One piece of a word.
pub enum Part {
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        quoted: bool,
    },
    /// `$( )` or backticks.
    Output(Script),
    /// `<( )`.
    ReadFrom(Script),
    /// `>( )`.
    WriteTo(Script),
    /// Arithmetic, an array or `${name...}` with an operator, and the expansions inside it.
    Computed(Word),
}

/// Parses a command line of up to 16 KiB.
pub fn parse(text: &str) -> Parsed<Script> {
    if text.len() > MAX_BYTES {
        return Err("it is longer than 16 KiB");
    }
    Parser::new(text, 0).whole()
}

/// Parses a text of any length, for a caller that only looks for the programs in it.
///
/// A project's script may use syntax that this parser lacks. The result then has the commands that can be read
/// from each line alone.
pub fn parse_leniently(text: &str) -> Script {
    match Parser::new(text, 0).whole() {
        Ok(script) => script,
        Err(_) => text.lines().flat_map(|line| Parser::new(line, 0).leading_pipelines()).collect(),
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    /// Here-documents whose text starts on the next line.
    pending: Vec<HereDocument>,
}

struct HereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    fn new(rest: &'a str, depth: usize) -> Self {
        Self { rest, depth, pending: Vec::new() }
    }

    /// Parses all of the text.
    fn whole(mut self) -> Parsed<Script> {
        let script = self.script()?;
        if !self.pending.is_empty() {
            return Err("a here-document is not closed");
        }
        if self.rest.is_empty() { Ok(script) } else { Err("it closes something that is not open") }
    }

    /// Runs `parse` one level deeper, up to a limit. Every recursion in the parser must use this.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err("it is nested too deeply");
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// Skips `token` if it comes next, and returns whether it did.
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    /// Skips blanks and a comment, up to the end of the line.
    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some('#') {
            self.take_while(|c| c != '\n');
        }
    }

    /// Skips blanks, comments and line ends, and reads the here-documents that start after a line end.
    fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.pending) {
                self.here_document(&document)?;
            }
            self.skip_blanks();
        }
        Ok(())
    }

    fn here_document(&mut self, document: &HereDocument) -> Parsed<()> {
        let mut text = String::new();
        loop {
            if self.rest.is_empty() {
                return Err("a here-document is not closed");
            }
            let line = self.take_while(|c| c != '\n');
            let line = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
            self.eat("\n");
            if line == document.delimiter {
                break;
            }
            text.extend([line, "\n"]);
        }
        let body = if document.expands {
            Parser::new(&text, self.depth).nested(|parser| parser.quoted(None))?
        } else {
            vec![Part::Quoted(text)]
        };
        document.body.get_or_init(|| body);
        Ok(())
    }
}

fn ends_word(c: char) -> bool {
    " \t\n;&|()<>".contains(c)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Returns a word without its quotes, with `placeholder` for each part that is known only at run time.
pub fn spelling(word: &Word, placeholder: &str) -> String {
    let parts = word.iter().map(|part| match part {
        Part::Bare(text) | Part::Quoted(text) => text.as_str(),
        _ => placeholder,
    });
    parts.collect()
}
