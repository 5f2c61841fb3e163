//! Goes through a script in order, keeping track of its folder, variables and functions.
//!
//! Every branch is taken and every `cd` is assumed to succeed.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::expand::{CHECKOUT, DOWNLOADED, Stream, TOO_INVOLVED, UNKNOWN};
use super::shell::{self, Command, Form, Redirect, Script, Word};
use super::{Refusal, Ruling, credentials, files, network, place};

/// Loops, functions and braces multiply the work, so it is counted, roughly in bytes.
const BUDGET: usize = 1 << 20;
const MAX_DEPTH: usize = 40;

pub struct Walk {
    pub shell: Shell,
    /// The files that a download was saved to.
    pub downloads: HashSet<String>,
    /// The command in hand, as written.
    part: String,
    calling: Vec<String>,
    depth: usize,
    budget: usize,
}

/// The state that a subshell gets a copy of.
#[derive(Clone, Default)]
pub struct Shell {
    pub folder: String,
    pub pushed: Vec<Rc<str>>,
    pub variables: HashMap<String, Rc<str>>,
    functions: HashMap<String, Rc<Command>>,
}

pub type Walked = Result<Stream, Refusal>;

impl Walk {
    pub fn new() -> Self {
        let shell = Shell { folder: CHECKOUT.into(), ..Shell::default() };
        let (downloads, calling) = Default::default();
        Self { shell, downloads, part: String::new(), calling, depth: 0, budget: BUDGET }
    }

    pub fn text(&mut self, text: &str, input: &Stream) -> Walked {
        let unreadable = |why| Refusal::new(text, &format!("it cannot be parsed, as {why}"));
        self.spend(text.len())?;
        self.script(&shell::parse(text).map_err(unreadable)?, input)
    }

    pub fn rule(&self, ruling: Ruling) -> Result<(), Refusal> {
        ruling.map_err(|reason| self.refusal(reason))
    }

    pub fn refusal(&self, reason: &str) -> Refusal {
        Refusal::new(&self.part, reason)
    }

    pub fn spend(&mut self, work: usize) -> Result<(), Refusal> {
        self.budget = self.budget.checked_sub(work + 1).ok_or_else(|| self.refusal(TOO_INVOLVED))?;
        Ok(())
    }

    /// Every cycle of calls that the parser's own bound does not cover passes through here.
    pub fn deeper(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        if self.depth >= MAX_DEPTH {
            return Err(self.refusal(TOO_INVOLVED));
        }
        self.depth += 1;
        let walked = walk(self);
        self.depth -= 1;
        walked
    }

    /// Walks as another process would, whose changes do not reach this shell.
    pub fn apart(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        self.spend(self.shell.variables.len() + self.shell.functions.len() + self.shell.pushed.len())?;
        let saved = self.shell.clone();
        let walked = self.deeper(walk);
        self.shell = saved;
        walked
    }

    pub fn subshell(&mut self, script: &Script, input: &Stream) -> Walked {
        self.apart(|walk| walk.script(script, input))
    }

    fn script(&mut self, script: &Script, input: &Stream) -> Walked {
        let mut output = Stream::Nothing;
        for pipeline in script {
            let piped = match &pipeline[..] {
                [only] => self.deeper(|walk| walk.command(only, input))?,
                stages => stages
                    .iter()
                    .try_fold(input.clone(), |input, stage| self.apart(|walk| walk.command(stage, &input)))?,
            };
            output = output.then(piped);
            self.spend(output.text().len())?;
        }
        Ok(output)
    }

    fn command(&mut self, command: &Command, input: &Stream) -> Walked {
        let outer = std::mem::replace(&mut self.part, command.source.clone());
        self.spend(command.source.len() + self.shell.folder.len() + input.text().len())?;
        let (input, written) = self.redirects(&command.redirects, input)?;
        let output = match &command.form {
            Form::Simple { assignments, words } => self.simple(assignments, words, &input)?,
            Form::Subshell(script) => self.subshell(script, &input)?,
            Form::Group(words, script) => {
                self.fields(words, &input).and_then(|_| self.script(script, &input))?
            }
            Form::For { name, values, body } => self.each(name, values, body, &input)?,
            Form::Function(name, body) => {
                self.shell.functions.insert(name.clone(), Rc::clone(body));
                Stream::Nothing
            }
        };
        if output.filtered() == Stream::Download {
            self.downloads.extend(written);
        }
        self.part = outer;
        Ok(output)
    }

    /// Screens a command's redirections. Returns what the command then reads, and the files that it writes.
    fn redirects(
        &mut self,
        redirects: &[Redirect],
        piped: &Stream,
    ) -> Result<(Stream, Vec<String>), Refusal> {
        let mut input = piped.clone();
        let mut written = Vec::new();
        for redirect in redirects {
            let text = match redirect.word() {
                Some(word) => self.value(word, piped)?,
                None => String::new(),
            };
            match redirect {
                Redirect::Here(_) => input = Stream::Text(text),
                Redirect::Read(_) => input = self.redirect_from(&text)?,
                Redirect::Write(_) => written.extend(self.redirect_to(&text)?),
            }
        }
        Ok((input, written))
    }

    /// Screens `< path`, and returns what the command reads from the path.
    fn redirect_from(&self, path: &str) -> Walked {
        self.rule(credentials::key_file(&self.shell.folder, path))?;
        let resolved = place::resolve(&self.shell.folder, path);
        // Reading from a socket sends no data, and is a common way to see whether a port is open.
        if network::socket_host(&resolved).is_none() {
            self.rule(files::redirect_from(&resolved))?;
        }
        if path == "/dev/null" {
            Ok(Stream::Nothing)
        } else if self.is_download(path) {
            Ok(Stream::Download)
        } else {
            Ok(Stream::Unknown)
        }
    }

    /// Screens `> path`. Returns the resolved path if it is a file, and `None` for a device or a socket.
    fn redirect_to(&self, path: &str) -> Result<Option<String>, Refusal> {
        let path = place::resolve(&self.shell.folder, path);
        if let Some(host) = network::socket_host(&path) {
            self.rule(network::send_to(host))?;
            return Ok(None);
        }
        self.rule(files::redirect_to(&self.shell.folder, &path))?;
        if place::is_usual_device(&path) { Ok(None) } else { Ok(Some(path)) }
    }

    pub fn is_download(&self, path: &str) -> bool {
        path.contains(DOWNLOADED)
            || (!self.downloads.is_empty()
                && self.downloads.contains(&place::resolve(&self.shell.folder, path)))
    }

    fn each(&mut self, name: &str, values: &[Word], body: &Script, input: &Stream) -> Walked {
        let mut values = self.fields(values, input)?;
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        values.into_iter().try_fold(Stream::Nothing, |output, value| {
            self.shell.variables.insert(name.to_owned(), value.into());
            let output = output.then(self.script(body, input)?);
            self.spend(output.text().len()).map(|()| output)
        })
    }

    fn simple(&mut self, assignments: &[(String, Word)], words: &[Word], input: &Stream) -> Walked {
        let argv = self.fields(words, input)?;
        // Assignments in front of a command are for that command alone.
        let before: Vec<_> =
            assignments.iter().map(|(name, _)| self.shell.variables.get(name).cloned()).collect();
        for (name, word) in assignments {
            let value = self.value(word, input)?;
            self.assign(name, &value)?;
        }
        let Some((name, arguments)) = argv.split_first() else { return Ok(Stream::Nothing) };
        let output = match self.shell.functions.get(name).cloned() {
            Some(body) => self.call(name, &body, arguments, input)?,
            None => self.launch(&argv, input)?,
        };
        for ((name, _), value) in assignments.iter().zip(before) {
            self.shell.variables.remove(name);
            self.shell.variables.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(output)
    }

    /// A second value makes a variable unknown, as either assignment may have been skipped.
    pub fn assign(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        self.rule(credentials::assignment(name, value).and(network::database_url(value)))?;
        let differs = self.shell.variables.get(name).is_some_and(|old| **old != *value);
        let value = if differs { Stream::Text(value.to_owned()).filtered().text() } else { value.to_owned() };
        self.shell.variables.insert(name.to_owned(), value.into());
        Ok(())
    }

    fn call(&mut self, name: &str, body: &Command, arguments: &[String], input: &Stream) -> Walked {
        if self.calling.iter().any(|caller| caller == name) {
            return Err(Refusal::new(
                &body.source,
                "it is a function that calls itself, as a fork bomb does",
            ));
        }
        self.calling.push(name.to_owned());
        self.spend(self.shell.variables.len())?;
        let outer: Vec<_> = self.shell.variables.extract_if(|name, _| is_positional(name)).collect();
        self.set_arguments(arguments);
        let output = self.deeper(|walk| walk.command(body, input));
        self.set_arguments(&[]);
        self.shell.variables.extend(outer);
        self.calling.pop();
        output
    }

    /// Sets `$1` and the rest. With none given they are all unknown.
    pub fn set_arguments(&mut self, arguments: &[String]) {
        self.shell.variables.retain(|name, _| !is_positional(name));
        let numbered = (1..10).zip(arguments).map(|(n, value)| (n.to_string(), value.as_str().into()));
        let all = (!arguments.is_empty()).then(|| ("@".to_owned(), arguments.join(" ").into()));
        self.shell.variables.extend(numbered.chain(all));
    }
}

fn is_positional(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit() || c == '@')
}
