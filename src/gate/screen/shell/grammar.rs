//! Lists, pipelines, compound commands and redirections.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{Command, Document, Form, Joint, Parsed, Parser, Part, Pipeline, Redirect, Script, Word};
use super::{ends_word, in_name, spelling};

const CLOSERS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];
const UNFINISHED: &str = "a compound command is not finished";

impl Parser<'_> {
    /// Reads up to the end of the text, or to whatever closes the construct around it.
    pub(super) fn script(&mut self) -> Parsed<Script> {
        let mut script = Vec::new();
        loop {
            self.lines()?;
            let closed = [")", ";;", ";&"].iter().any(|token| self.rest.starts_with(token));
            if self.rest.is_empty() || closed || CLOSERS.iter().any(|word| self.at_keyword(word)) {
                join(&mut script, Joint::End);
                return Ok(script);
            }
            script.push(self.pipeline()?);
            while let Some(joint) = self.operator() {
                join(&mut script, joint);
                self.lines()?;
                script.push(self.pipeline()?);
            }
            let parted = self.rest.starts_with(";;") || self.rest.starts_with(";&");
            if !parted && !self.eat(";") && !self.eat("&") && self.peek() == Some('(') {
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
        if self.eat("&&") { Some(Joint::IfPassed) } else { self.eat("||").then_some(Joint::IfFailed) }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        while self.keyword("!") || self.timed() {}
        let mut commands = vec![self.nested(Self::command)?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.lines()?;
            commands.push(self.nested(Self::command)?);
        }
        Ok(commands)
    }

    /// `time` is a keyword too. Before a simple command it can be left to stand as a program.
    fn timed(&mut self) -> bool {
        let before = self.rest;
        if self.keyword("time") {
            self.keyword("-p");
            self.blanks();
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

    fn keyword(&mut self, word: &str) -> bool {
        self.blanks();
        self.at_keyword(word) && self.eat(word)
    }

    fn until(&mut self, closer: &str) -> Parsed<Script> {
        let script = self.script()?;
        if self.keyword(closer) { Ok(script) } else { Err(UNFINISHED) }
    }

    fn command(&mut self) -> Parsed<Command> {
        self.blanks();
        let start = self.rest;
        let mut redirects = Vec::new();
        let form = match self.compound()? {
            Some(form) => form,
            None => self.simple(&mut redirects)?,
        };
        while self.redirect(&mut redirects)? {}
        let source = start[..start.len() - self.rest.len()].trim().to_owned();
        Ok(Command { source, form, redirects, joint: Joint::Always })
    }

    fn compound(&mut self) -> Parsed<Option<Form>> {
        Ok(Some(if self.eat("((") {
            Form::Group(vec![self.arithmetic()?], Vec::new())
        } else if self.eat("(") {
            Form::Subshell(self.bracketed()?)
        } else if self.keyword("{") {
            Form::Group(Vec::new(), self.until("}")?)
        } else if self.keyword("[[") {
            self.condition()?
        } else if self.keyword("if") {
            self.branches()?
        } else if self.keyword("while") || self.keyword("until") {
            let mut script = self.until("do")?;
            script.extend(self.until("done")?);
            Form::Group(Vec::new(), script)
        } else if self.keyword("for") {
            self.each()?
        } else if self.keyword("case") {
            self.cases()?
        } else if self.keyword("function") {
            let name = self.required_word()?;
            self.blanks();
            self.eat("()");
            self.function(&name)?
        } else if self.at_keyword("coproc") || CLOSERS.iter().any(|word| self.at_keyword(word)) {
            return Err("a keyword is out of place");
        } else {
            return Ok(None);
        }))
    }

    fn condition(&mut self) -> Parsed<Form> {
        let mut words = Vec::new();
        while !self.keyword("]]") {
            match self.word()? {
                Some(word) => words.push(word),
                None => drop(self.next().ok_or(UNFINISHED)?),
            }
        }
        Ok(Form::Group(words, Vec::new()))
    }

    fn branches(&mut self) -> Parsed<Form> {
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

    fn each(&mut self) -> Parsed<Form> {
        self.blanks();
        let name = self.take_while(in_name).to_owned();
        let mut values = Vec::new();
        if self.eat("((") {
            values.push(self.arithmetic()?);
        } else if self.keyword("in") {
            while let Some(word) = self.word()? {
                values.push(word);
            }
        }
        self.blanks();
        self.eat(";");
        self.lines()?;
        if self.keyword("do") {
            Ok(Form::For { name, values, body: self.until("done")? })
        } else {
            Err(UNFINISHED)
        }
    }

    fn cases(&mut self) -> Parsed<Form> {
        let (mut words, mut script) = (vec![self.required_word()?], Vec::new());
        self.lines()?;
        if !self.keyword("in") {
            return Err(UNFINISHED);
        }
        self.lines()?;
        while !self.keyword("esac") {
            self.eat("(");
            words.push(self.required_word()?);
            self.blanks();
            if self.eat(")") {
                script.extend(self.script()?);
                self.take_while(|c| c == ';' || c == '&');
                self.lines()?;
            } else if !self.eat("|") {
                return Err(UNFINISHED);
            }
        }
        Ok(Form::Group(words, script))
    }

    fn function(&mut self, name: &Word) -> Parsed<Form> {
        self.lines()?;
        Ok(Form::Function(spelling(name, ""), Rc::new(self.nested(Self::command)?)))
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<Form> {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        loop {
            if self.redirect(redirects)? {
                continue;
            }
            let Some(mut word) = self.word()? else { break };
            match words.is_empty().then(|| take_name(&mut word)).flatten() {
                Some(name) => assignments.push((name, word)),
                None => words.push(word),
            }
        }
        match &words[..] {
            [name] if self.eat("()") || self.eat("( )") => self.function(name),
            [] if assignments.is_empty() && redirects.is_empty() => Err("a command is missing"),
            _ => Ok(Form::Simple { assignments, words }),
        }
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        self.blanks();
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
                self.pending.push(Document {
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

fn join(script: &mut Script, joint: Joint) {
    if let Some(command) = script.last_mut().and_then(|pipeline| pipeline.last_mut()) {
        command.joint = joint;
    }
}

/// Takes `NAME=` off the front of an assignment. What `+=` adds to is not followed.
fn take_name(word: &mut Word) -> Option<String> {
    let Part::Bare(text) = word.first_mut()? else { return None };
    let (left, value) = text.split_once('=')?;
    let (name, appends) = (left.trim_end_matches('+').to_owned(), left.ends_with('+'));
    if !name.starts_with(|c: char| !c.is_ascii_digit()) || !name.chars().all(in_name) {
        return None;
    }
    *text = value.to_owned();
    if appends {
        word.insert(0, Part::Computed(Vec::new()));
    }
    Some(name)
}
