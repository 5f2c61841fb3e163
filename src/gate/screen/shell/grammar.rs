//! Parses lists, pipelines, compound commands and redirections.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{Command, Form, HereDocument, Joint, Parsed, Parser, Part, Pipeline, Redirect, Script, Word};
use super::{ends_word, is_name_character, spelling};

const CLOSERS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];
const UNFINISHED: &str = "a compound command is not finished";

impl Parser<'_> {
    /// Reads up to the end of the text, or to whatever closes the construct around it.
    pub(super) fn script(&mut self) -> Parsed<Script> {
        let mut script = Vec::new();
        loop {
            self.skip_lines()?;
            let closed = [")", ";;", ";&"].iter().any(|token| self.rest.starts_with(token));
            if self.rest.is_empty() || closed || CLOSERS.iter().any(|word| self.at_keyword(word)) {
                set_last_joint(&mut script, Joint::End);
                return Ok(script);
            }
            script.push(self.pipeline()?);
            while let Some(joint) = self.operator() {
                set_last_joint(&mut script, joint);
                self.skip_lines()?;
                script.push(self.pipeline()?);
            }
            let ends_case_item = self.rest.starts_with(";;") || self.rest.starts_with(";&");
            if !ends_case_item && !self.eat(";") && !self.eat("&") && self.peek() == Some('(') {
                return Err("a bracket is out of place");
            }
        }
    }

    /// Reads the pipelines of one line up to the first error, and skips the keywords of compound commands.
    pub(super) fn leading_pipelines(&mut self) -> Script {
        let keywords = ["if", "then", "elif", "else", "while", "until", "do", "{"];
        let mut script = Vec::new();
        loop {
            while keywords.iter().any(|word| self.keyword(word)) {}
            let Ok(pipeline) = self.pipeline() else { return script };
            script.push(pipeline);
            if self.operator().is_none() && !self.eat(";") && !self.eat("&") {
                return script;
            }
        }
    }

    fn operator(&mut self) -> Option<Joint> {
        if self.eat("&&") {
            Some(Joint::IfPassed)
        } else if self.eat("||") {
            Some(Joint::IfFailed)
        } else {
            None
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        while self.keyword("!") || self.skip_time_keyword() {}
        let mut commands = vec![self.nested(Self::command)?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            commands.push(self.nested(Self::command)?);
        }
        Ok(commands)
    }

    /// Skips the keyword `time` before a compound command, and returns whether it did. Before a simple
    /// command, `time` is left to be read as a program.
    fn skip_time_keyword(&mut self) -> bool {
        let before = self.rest;
        if self.keyword("time") {
            self.keyword("-p");
            self.skip_blanks();
            let openers = ["{", "!", "if", "for", "while", "until", "case", "[["];
            if self.peek() == Some('(') || openers.iter().any(|word| self.at_keyword(word)) {
                return true;
            }
        }
        self.rest = before;
        false
    }

    fn at_keyword(&self, word: &str) -> bool {
        self.rest.strip_prefix(word).is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    /// Skips the keyword `word` if it comes next, and returns whether it did.
    fn keyword(&mut self, word: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(word) && self.eat(word)
    }

    /// Reads a script and the keyword `closer` after it.
    fn until(&mut self, closer: &str) -> Parsed<Script> {
        let script = self.script()?;
        if self.keyword(closer) { Ok(script) } else { Err(UNFINISHED) }
    }

    fn command(&mut self) -> Parsed<Command> {
        self.skip_blanks();
        let start = self.rest;
        let mut redirects = Vec::new();
        let form = match self.compound()? {
            Some(form) => form,
            None => self.simple_command(&mut redirects)?,
        };
        while self.redirect(&mut redirects)? {}
        let source = start[..start.len() - self.rest.len()].trim().to_owned();
        Ok(Command { source, form, redirects, joint: Joint::Always })
    }

    /// Reads a compound command. Returns `None` if a simple command comes next.
    fn compound(&mut self) -> Parsed<Option<Form>> {
        Ok(Some(if self.eat("((") {
            Form::Group(vec![self.arithmetic()?], Vec::new())
        } else if self.eat("(") {
            Form::Subshell(self.bracketed()?)
        } else if self.keyword("{") {
            Form::Group(Vec::new(), self.until("}")?)
        } else if self.keyword("[[") {
            self.test_expression()?
        } else if self.keyword("if") {
            self.if_clause()?
        } else if self.keyword("while") || self.keyword("until") {
            let mut script = self.until("do")?;
            script.extend(self.until("done")?);
            Form::Group(Vec::new(), script)
        } else if self.keyword("for") {
            self.for_clause()?
        } else if self.keyword("case") {
            self.case_clause()?
        } else if self.keyword("function") {
            let name = self.required_word()?;
            self.skip_blanks();
            self.eat("()");
            self.function(&name)?
        } else if self.at_keyword("coproc") || CLOSERS.iter().any(|word| self.at_keyword(word)) {
            return Err("a keyword is out of place");
        } else {
            return Ok(None);
        }))
    }

    /// Reads the rest of `[[ … ]]`.
    fn test_expression(&mut self) -> Parsed<Form> {
        let mut words = Vec::new();
        while !self.keyword("]]") {
            match self.word()? {
                Some(word) => words.push(word),
                None => {
                    // Operators such as `&&` and `<` are no words, and run nothing here.
                    self.next().ok_or(UNFINISHED)?;
                }
            }
        }
        Ok(Form::Group(words, Vec::new()))
    }

    fn if_clause(&mut self) -> Parsed<Form> {
        let mut script = self.until("then")?;
        loop {
            script.extend(self.script()?);
            if self.keyword("elif") {
                script.extend(self.until("then")?);
            } else if !self.keyword("else") {
                return if self.keyword("fi") {
                    Ok(Form::Group(Vec::new(), script))
                } else {
                    Err(UNFINISHED)
                };
            }
        }
    }

    fn for_clause(&mut self) -> Parsed<Form> {
        self.skip_blanks();
        let name = self.take_while(is_name_character).to_owned();
        let mut values = Vec::new();
        if self.eat("((") {
            values.push(self.arithmetic()?);
        } else if self.keyword("in") {
            while let Some(word) = self.word()? {
                values.push(word);
            }
        }
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.keyword("do") {
            Ok(Form::For { name, values, body: self.until("done")? })
        } else {
            Err(UNFINISHED)
        }
    }

    fn case_clause(&mut self) -> Parsed<Form> {
        let mut words = vec![self.required_word()?];
        let mut script = Vec::new();
        self.skip_lines()?;
        if !self.keyword("in") {
            return Err(UNFINISHED);
        }
        self.skip_lines()?;
        while !self.keyword("esac") {
            self.eat("(");
            words.push(self.required_word()?);
            self.skip_blanks();
            if self.eat(")") {
                script.extend(self.script()?);
                self.take_while(|c| c == ';' || c == '&');
                self.skip_lines()?;
            } else if !self.eat("|") {
                return Err(UNFINISHED);
            }
        }
        Ok(Form::Group(words, script))
    }

    fn function(&mut self, name: &Word) -> Parsed<Form> {
        self.skip_lines()?;
        Ok(Form::Function(spelling(name, ""), Rc::new(self.nested(Self::command)?)))
    }

    fn simple_command(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<Form> {
        let mut assignments = Vec::new();
        let mut words = Vec::new();
        loop {
            if self.redirect(redirects)? {
                continue;
            }
            let Some(mut word) = self.word()? else { break };
            if words.is_empty()
                && let Some(name) = take_name(&mut word)
            {
                assignments.push((name, word));
            } else {
                words.push(word);
            }
        }
        match &words[..] {
            [name] if self.eat("()") || self.eat("( )") => self.function(name),
            [] if assignments.is_empty() && redirects.is_empty() => Err("a command is missing"),
            _ => Ok(Form::Simple { assignments, words }),
        }
    }

    /// Reads one redirection into `redirects`, and returns whether there was one. A copy of a descriptor,
    /// such as `2>&1`, is read and not recorded.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        self.skip_blanks();
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let operators = ["<(", ">(", "<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        let found = operators.into_iter().find(|operator| rest.starts_with(operator));
        let Some(operator) = found.filter(|operator| !operator.ends_with('(')) else { return Ok(false) };
        self.rest = &rest[operator.len()..];
        let word = self.required_word()?;
        let is_descriptor = spelling(&word, "$").chars().all(|c| c.is_ascii_digit() || c == '-');
        redirects.push(match operator {
            "<&" | ">&" if is_descriptor => return Ok(true),
            "<" | "<&" => Redirect::Read(word),
            "<<<" => Redirect::Here(Rc::new(OnceCell::from(word))),
            "<<" | "<<-" => {
                let body = Rc::new(OnceCell::new());
                self.pending.push(HereDocument {
                    delimiter: spelling(&word, "$"),
                    expands: !word.iter().any(|part| matches!(part, Part::Quoted(_))),
                    strips_tabs: operator == "<<-",
                    body: Rc::clone(&body),
                });
                Redirect::Here(body)
            }
            _ => Redirect::Write(word),
        });
        Ok(true)
    }
}

/// Records what connects the last pipeline of `script` to the next one.
fn set_last_joint(script: &mut Script, joint: Joint) {
    if let Some(command) = script.last_mut().and_then(|pipeline| pipeline.last_mut()) {
        command.joint = joint;
    }
}

/// Removes `NAME=` from the front of an assignment, and returns the name. With `+=`, the value starts with an
/// unknown part.
fn take_name(word: &mut Word) -> Option<String> {
    let Part::Bare(text) = word.first_mut()? else { return None };
    let (left, value) = text.split_once('=')?;
    let name = left.trim_end_matches('+').to_owned();
    let appends = left.ends_with('+');
    if !name.starts_with(|c: char| !c.is_ascii_digit()) || !name.chars().all(is_name_character) {
        return None;
    }
    *text = value.to_owned();
    if appends {
        word.insert(0, Part::Computed(Vec::new()));
    }
    Some(name)
}
