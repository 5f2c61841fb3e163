//! Parses one word, with its quotes, escapes and expansions.

use super::{Parsed, Parser, Part, Script, Word, ends_word, is_name_character};

const OPEN_QUOTE: &str = "a quote is not closed";
const OPEN_BRACKET: &str = "a bracket is not closed";

impl Parser<'_> {
    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        self.word()?.ok_or("a word is missing")
    }

    /// Reads a word. Returns `None` if an operator or the end of the text comes next.
    pub(super) fn word(&mut self) -> Parsed<Option<Word>> {
        self.skip_blanks();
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
                return Ok(if word.is_empty() { None } else { Some(word) });
            } else {
                self.word_part(&mut word)?;
            }
        }
    }

    /// Adds one character, quotation or expansion to `word`, outside double quotes.
    fn word_part(&mut self, word: &mut Word) -> Parsed<()> {
        match self.next().ok_or(OPEN_BRACKET)? {
            '\\' if self.eat("\n") => {}
            '\\' => word.push(Part::Quoted(self.next().unwrap_or('\\').into())),
            '\'' => {
                word.push(Part::Quoted(self.take_while(|c| c != '\'').to_owned()));
                self.next().ok_or(OPEN_QUOTE)?;
            }
            '"' => word.extend(self.quoted(Some('"'))?),
            '$' if self.eat("\"") => word.extend(self.quoted(Some('"'))?),
            '$' if self.eat("'") => word.push(Part::Quoted(self.ansi_c_quoted()?)),
            '$' => word.push(self.nested(|parser| parser.expansion(false))?),
            '`' => word.push(self.backticks()?),
            c => match word.last_mut() {
                Some(Part::Bare(text)) => text.push(c),
                _ => word.push(Part::Bare(c.into())),
            },
        }
        Ok(())
    }

    /// Reads the inside of double quotes, or all of a here-document, which has no `closer`.
    pub(super) fn quoted(&mut self, closer: Option<char>) -> Parsed<Word> {
        let mut word = Vec::new();
        loop {
            word.push(Part::Quoted(self.take_while(|c| !"\\$`".contains(c) && Some(c) != closer).to_owned()));
            match self.next() {
                next if next == closer => return Ok(word),
                Some('$') => word.push(self.nested(|parser| parser.expansion(true))?),
                Some('`') => word.push(self.backticks()?),
                Some(_) if self.eat("\n") => {}
                Some(_) => {
                    // Here a backslash escapes only these characters. Before any other, it stands for itself.
                    let escaped = self.peek().filter(|c| "\\$`".contains(*c) || Some(*c) == closer);
                    if escaped.is_some() {
                        self.next();
                    }
                    word.push(Part::Quoted(escaped.unwrap_or('\\').into()));
                }
                None => return Err(OPEN_QUOTE),
            }
        }
    }

    /// Reads the inside of `$'...'`.
    fn ansi_c_quoted(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            text.push(match self.next().ok_or(OPEN_QUOTE)? {
                '\'' => return Ok(text),
                '\\' if self.peek().is_some_and(|c| c.is_digit(8)) => self.character_code(8, 3),
                '\\' => match self.next().ok_or(OPEN_QUOTE)? {
                    'x' => self.character_code(16, 2),
                    'u' => self.character_code(16, 4),
                    'U' => self.character_code(16, 8),
                    'n' => '\n',
                    't' => '\t',
                    c @ ('\\' | '\'' | '"') => c,
                    _ => '\0',
                },
                c => c,
            });
        }
    }

    /// Reads a character's code of up to `max_digits` digits.
    ///
    /// A control character other than a line end or a tab becomes NUL, which the screen treats as unknown text.
    fn character_code(&mut self, radix: u32, max_digits: usize) -> char {
        let length = self.rest.chars().take(max_digits).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        let character = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        character.filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).unwrap_or('\0')
    }

    /// Reads the expansion after a `$`.
    fn expansion(&mut self, quoted: bool) -> Parsed<Part> {
        let variable = |name: &str| Part::Variable { name: name.to_owned(), quoted };
        Ok(if self.eat("((") {
            Part::Computed(self.arithmetic()?)
        } else if self.eat("(") {
            Part::Output(self.bracketed()?)
        } else if self.eat("{") {
            let name = self.take_while(is_name_character);
            // `${NAME:?}` and `${TMPDIR:-/tmp}` lead to the same place as the plain variable, so they are
            // read as it.
            if self.eat("}") || self.eat(":?}") || (name == "TMPDIR" && self.eat(":-/tmp}")) {
                variable(name)
            } else {
                Part::Computed(self.enclosed('{', '}')?)
            }
        } else if let Some(c) = self.peek().filter(|c| c.is_ascii_digit() || "@*#?$!-".contains(*c)) {
            self.next();
            variable(&c.to_string())
        } else {
            match self.take_while(is_name_character) {
                "" => Part::Quoted("$".to_owned()),
                name => variable(name),
            }
        })
    }

    /// Reads a script and the `)` after it.
    pub(super) fn bracketed(&mut self) -> Parsed<Script> {
        let script = self.script()?;
        if self.eat(")") { Ok(script) } else { Err(OPEN_BRACKET) }
    }

    /// Reads what follows `((`. If no `))` ends it, bash would read two subshells; this parser fails instead.
    pub(super) fn arithmetic(&mut self) -> Parsed<Word> {
        let word = self.enclosed('(', ')')?;
        if self.eat(")") { Ok(word) } else { Err("`((` does not end in `))`") }
    }

    /// Reads up to the matching `closer`, through text in which only expansions can run a command.
    fn enclosed(&mut self, opener: char, closer: char) -> Parsed<Word> {
        let mut word = Vec::new();
        let mut open = 1;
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
                self.word_part(&mut word)?;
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
