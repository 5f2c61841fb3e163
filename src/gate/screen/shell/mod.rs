//! Parses bash far enough to find every command that a text can run, and the words of each.
//!
//! Length and nesting are bounded and nothing is read twice, so no input exhausts the stack or the clock.

mod grammar;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

const MAX_BYTES: usize = 16 * 1024;
const MAX_DEPTH: usize = 24;

/// The error is a clause such as "a quote is not closed".
type Parsed<T> = Result<T, &'static str>;

/// Pipelines in the order of the text. The screen takes it that any of them might run.
pub type Script = Vec<Pipeline>;
pub type Pipeline = Vec<Command>;
pub type Word = Vec<Part>;

pub struct Command {
    /// As it was written.
    pub source: String,
    pub form: Form,
    pub redirects: Vec<Redirect>,
    /// For the last command of a pipeline, when the next pipeline runs.
    pub joint: Joint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joint {
    Always,
    /// `&&`.
    IfPassed,
    /// `||`.
    IfFailed,
    /// Its list ends here, as before `then`, `else` or `done`.
    End,
}

pub enum Form {
    Simple {
        assignments: Vec<(String, Word)>,
        words: Vec<Word>,
    },
    Subshell(Script),
    /// `{ }`, `if`, `while`, `case`, `[[ ]]` or `(( ))`, with the words that it only expands.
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
    /// A here-document or a here-string. The former is filled in when its line has ended.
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
    pending: Vec<Document>,
}

struct Document {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    fn new(rest: &'a str, depth: usize) -> Self {
        Self { rest, depth, pending: Vec::new() }
    }

    fn whole(mut self) -> Parsed<Script> {
        let script = self.script()?;
        if !self.pending.is_empty() {
            return Err("a here-document is not closed");
        }
        if self.rest.is_empty() { Ok(script) } else { Err("it closes something that is not open") }
    }

    /// Every cycle of calls in the parser passes through here.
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
        self.peek().inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    /// Skips blanks and a comment, up to the end of the line.
    fn blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some('#') {
            self.take_while(|c| c != '\n');
        }
    }

    /// Skips line ends too, and reads the here-documents that follow them.
    fn lines(&mut self) -> Parsed<()> {
        self.blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.pending) {
                self.document(&document)?;
            }
            self.blanks();
        }
        Ok(())
    }

    fn document(&mut self, document: &Document) -> Parsed<()> {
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

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The word without its quotes, with `hole` for whatever is only known when it runs.
pub fn spelling(word: &Word, hole: &str) -> String {
    let parts = word.iter().map(|part| match part {
        Part::Bare(text) | Part::Quoted(text) => text.as_str(),
        _ => hole,
    });
    parts.collect()
}
