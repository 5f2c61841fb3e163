//! One word: its quotes, escapes and expansions.

use super::{Parsed, Parser, Part, Script, Word, ends_word, in_name};

const OPEN_QUOTE: &str = "a quote is not closed";
const OPEN_BRACKET: &str = "a bracket is not closed";

impl Parser<'_> {
    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        self.word()?.ok_or("a word is missing")
    }

    pub(super) fn word(&mut self) -> Parsed<Option<Word>> {
        self.blanks();
        let mut word = Vec::new();
        loop {
            let assigns = matches!(&word[..], [Part::Bare(text)] if text.ends_with('='));
            if self.eat("<(") {
                word.push(Part::ReadFrom(self.nested(Self::bracketed)?));
            } else if self.eat(">(") {
                word.push(Part::WriteTo(self.nested(Self::bracketed)?));
            } else if assigns && self.eat("(") {
                word.push(Part::Computed(self.nested(|parser| parser.enclosed('(', ')'))?));
            } else if self.peek().is_none_or(ends_word) {
                return Ok((!word.is_empty()).then_some(word));
            } else {
                self.piece(&mut word)?;
            }
        }
    }

    /// One character, quotation or expansion, outside double quotes.
    fn piece(&mut self, word: &mut Word) -> Parsed<()> {
        match self.next().ok_or(OPEN_BRACKET)? {
            '\\' if self.eat("\n") => {}
            '\\' => word.push(Part::Quoted(self.next().unwrap_or('\\').into())),
            '\'' => {
                word.push(Part::Quoted(self.take_while(|c| c != '\'').to_owned()));
                self.next().ok_or(OPEN_QUOTE)?;
            }
            '"' => word.extend(self.quoted(Some('"'))?),
            '$' if self.eat("\"") => word.extend(self.quoted(Some('"'))?),
            '$' if self.eat("'") => word.push(Part::Quoted(self.escaped()?)),
            '$' => word.push(self.nested(|parser| parser.dollar(false))?),
            '`' => word.push(self.backticks()?),
            c => match word.last_mut() {
                Some(Part::Bare(text)) => text.push(c),
                _ => word.push(Part::Bare(c.into())),
            },
        }
        Ok(())
    }

    /// The inside of double quotes, or of a here-document, which has no closer.
    pub(super) fn quoted(&mut self, closer: Option<char>) -> Parsed<Word> {
        let mut word = Vec::new();
        loop {
            word.push(Part::Quoted(self.take_while(|c| !"\\$`".contains(c) && Some(c) != closer).to_owned()));
            match self.next() {
                next if next == closer => return Ok(word),
                Some('$') => word.push(self.nested(|parser| parser.dollar(true))?),
                Some('`') => word.push(self.backticks()?),
                Some(_) if self.eat("\n") => {}
                Some(_) => {
                    let escapes = self.peek().is_some_and(|c| "\\$`".contains(c) || Some(c) == closer);
                    word.push(Part::Quoted(escapes.then(|| self.next()).flatten().unwrap_or('\\').into()));
                }
                None => return Err(OPEN_QUOTE),
            }
        }
    }

    /// The inside of `$'...'`.
    fn escaped(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            text.push(match self.next().ok_or(OPEN_QUOTE)? {
                '\'' => return Ok(text),
                '\\' if self.peek().is_some_and(|c| c.is_digit(8)) => self.code(8, 3),
                '\\' => match self.next().ok_or(OPEN_QUOTE)? {
                    'x' => self.code(16, 2),
                    'u' => self.code(16, 4),
                    'U' => self.code(16, 8),
                    'n' => '\n',
                    't' => '\t',
                    c @ ('\\' | '\'' | '"') => c,
                    _ => '\0',
                },
                c => c,
            });
        }
    }

    /// Control characters all come out as NUL, which the screen takes for text that it cannot know.
    fn code(&mut self, radix: u32, most: usize) -> char {
        let digits;
        let length = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        (digits, self.rest) = self.rest.split_at(length);
        let code = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        code.filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).unwrap_or('\0')
    }

    fn dollar(&mut self, quoted: bool) -> Parsed<Part> {
        let variable = |name: &str| Part::Variable { name: name.to_owned(), quoted };
        Ok(if self.eat("((") {
            Part::Computed(self.arithmetic()?)
        } else if self.eat("(") {
            Part::Output(self.bracketed()?)
        } else if self.eat("{") {
            let name = self.take_while(in_name);
            // Neither of these operators changes where a path leads.
            if self.eat("}") || self.eat(":?}") || (name == "TMPDIR" && self.eat(":-/tmp}")) {
                variable(name)
            } else {
                Part::Computed(self.enclosed('{', '}')?)
            }
        } else if let Some(c) = self.peek().filter(|c| c.is_ascii_digit() || "@*#?$!-".contains(*c)) {
            self.next();
            variable(&c.to_string())
        } else {
            match self.take_while(in_name) {
                "" => Part::Quoted("$".to_owned()),
                name => variable(name),
            }
        })
    }

    pub(super) fn bracketed(&mut self) -> Parsed<Script> {
        let script = self.script()?;
        if self.eat(")") { Ok(script) } else { Err(OPEN_BRACKET) }
    }

    /// What follows `((`. Bash would try it again as two subshells, where this gives up.
    pub(super) fn arithmetic(&mut self) -> Parsed<Word> {
        let word = self.enclosed('(', ')')?;
        if self.eat(")") { Ok(word) } else { Err("`((` does not end in `))`") }
    }

    /// Text in which only expansions can run anything, up to the bracket that matches.
    fn enclosed(&mut self, opener: char, closer: char) -> Parsed<Word> {
        let (mut word, mut open) = (Vec::new(), 1);
        loop {
            open += usize::from(self.peek() == Some(opener));
            open -= usize::from(self.peek() == Some(closer));
            if open == 0 {
                self.next();
                return Ok(word);
            }
            if self.eat("<(") {
                word.push(Part::ReadFrom(self.nested(Self::bracketed)?));
            } else {
                self.piece(&mut word)?;
            }
        }
    }

    fn backticks(&mut self) -> Parsed<Part> {
        let mut text = String::new();
        loop {
            match self.next().ok_or("a backtick is not closed")? {
                '`' => return Parser::new(&text, self.depth).whole().map(Part::Output),
                '\\' if self.rest.starts_with(['`', '\\', '$']) => text.extend(self.next()),
                c => text.push(c),
            }
        }
    }
}
