//! Goes through a script in order, and keeps track of its folder, variables and functions.
//!
//! The walk takes every branch, and assumes that every `cd` succeeds.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::expand::{CHECKOUT, DOWNLOADED, Stream, TOO_COMPLEX, UNKNOWN};
use super::shell::{self, Command, Form, Redirect, Script, Word};
use super::{Refusal, RuleResult, credentials, files, network, place};

/// How much work one command may cause, roughly in bytes. Loops, functions and braces multiply the work.
const BUDGET: usize = 1 << 20;
const MAX_DEPTH: usize = 40;

/// The state of screening one command.
pub struct Walk {
    pub shell: Shell,
    /// The files that a download was saved to.
    pub downloads: HashSet<String>,
    /// The command that is being screened, as it was written.
    current_command: String,
    /// The shell functions that are being called, outermost first.
    call_stack: Vec<String>,
    depth: usize,
    budget: usize,
}

/// The state that a subshell gets a copy of.
#[derive(Clone, Default)]
pub struct Shell {
    pub folder: String,
    /// The stack of `pushd`.
    pub pushed: Vec<Rc<str>>,
    pub variables: HashMap<String, Rc<str>>,
    functions: HashMap<String, Rc<Command>>,
}

/// What a screened command prints, or why the command is refused.
pub type Screened = Result<Stream, Refusal>;

impl Walk {
    pub fn new() -> Self {
        Self {
            shell: Shell { folder: CHECKOUT.into(), ..Shell::default() },
            downloads: HashSet::new(),
            current_command: String::new(),
            call_stack: Vec::new(),
            depth: 0,
            budget: BUDGET,
        }
    }

    /// Parses and screens shell text that reads `input`.
    pub fn text(&mut self, text: &str, input: &Stream) -> Screened {
        let unreadable = |why| Refusal::new(text, &format!("it cannot be parsed, as {why}"));
        self.spend(text.len())?;
        self.script(&shell::parse(text).map_err(unreadable)?, input)
    }

    /// Turns a rule's reason into a refusal of the current command.
    pub fn enforce(&self, verdict: RuleResult) -> Result<(), Refusal> {
        verdict.map_err(|reason| self.refusal(reason))
    }

    pub fn refusal(&self, reason: &str) -> Refusal {
        Refusal::new(&self.current_command, reason)
    }

    /// Takes `work` from the budget, and refuses the command if the budget is used up.
    pub fn spend(&mut self, work: usize) -> Result<(), Refusal> {
        self.budget = self.budget.checked_sub(work + 1).ok_or_else(|| self.refusal(TOO_COMPLEX))?;
        Ok(())
    }

    /// Runs `walk` one level deeper, up to a limit. Every recursion that the parser does not bound must use
    /// this.
    pub fn deeper(&mut self, walk: impl FnOnce(&mut Self) -> Screened) -> Screened {
        if self.depth >= MAX_DEPTH {
            return Err(self.refusal(TOO_COMPLEX));
        }
        self.depth += 1;
        let screened = walk(self);
        self.depth -= 1;
        screened
    }

    /// Runs `walk` as a child process would, so that its changes do not reach this shell.
    pub fn in_child(&mut self, walk: impl FnOnce(&mut Self) -> Screened) -> Screened {
        self.spend(self.shell.variables.len() + self.shell.functions.len() + self.shell.pushed.len())?;
        let saved = self.shell.clone();
        let screened = self.deeper(walk);
        self.shell = saved;
        screened
    }

    pub fn subshell(&mut self, script: &Script, input: &Stream) -> Screened {
        self.in_child(|walk| walk.script(script, input))
    }

    fn script(&mut self, script: &Script, input: &Stream) -> Screened {
        let mut output = Stream::Nothing;
        for pipeline in script {
            let piped = match &pipeline[..] {
                [only] => self.deeper(|walk| walk.command(only, input))?,
                stages => self.pipeline(stages, input)?,
            };
            output = output.then(piped);
            self.spend(output.text().len())?;
        }
        Ok(output)
    }

    fn pipeline(&mut self, stages: &[Command], input: &Stream) -> Screened {
        let mut piped = input.clone();
        for stage in stages {
            piped = self.in_child(|walk| walk.command(stage, &piped))?;
        }
        Ok(piped)
    }

    fn command(&mut self, command: &Command, input: &Stream) -> Screened {
        let outer = std::mem::replace(&mut self.current_command, command.source.clone());
        self.spend(command.source.len() + self.shell.folder.len() + input.text().len())?;
        let (input, written) = self.redirects(&command.redirects, input)?;
        let output = match &command.form {
            Form::Simple { assignments, words } => self.simple_command(assignments, words, &input)?,
            Form::Subshell(script) => self.subshell(script, &input)?,
            Form::Group(words, script) => {
                self.fields(words, &input)?;
                self.script(script, &input)?
            }
            Form::For { name, values, body } => self.for_loop(name, values, body, &input)?,
            Form::Function(name, body) => {
                self.shell.functions.insert(name.clone(), Rc::clone(body));
                Stream::Nothing
            }
        };
        if output.filtered() == Stream::Download {
            self.downloads.extend(written);
        }
        self.current_command = outer;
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
    fn redirect_from(&self, path: &str) -> Screened {
        self.enforce(credentials::key_file(&self.shell.folder, path))?;
        let resolved = place::resolve(&self.shell.folder, path);
        // Reading from a socket sends no data, and is a common way to see whether a port is open.
        if network::socket_host(&resolved).is_none() {
            self.enforce(files::redirect_from(&resolved))?;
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
            self.enforce(network::send_to(host))?;
            return Ok(None);
        }
        self.enforce(files::redirect_to(&self.shell.folder, &path))?;
        if place::is_usual_device(&path) { Ok(None) } else { Ok(Some(path)) }
    }

    /// Whether `path` names a file that holds a download, or is itself downloaded text.
    pub fn is_download(&self, path: &str) -> bool {
        path.contains(DOWNLOADED)
            || (!self.downloads.is_empty()
                && self.downloads.contains(&place::resolve(&self.shell.folder, path)))
    }

    /// Screens the body of a `for` loop once for each value.
    fn for_loop(&mut self, name: &str, values: &[Word], body: &Script, input: &Stream) -> Screened {
        let mut values = self.fields(values, input)?;
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        let mut output = Stream::Nothing;
        for value in values {
            self.shell.variables.insert(name.to_owned(), value.into());
            output = output.then(self.script(body, input)?);
            self.spend(output.text().len())?;
        }
        Ok(output)
    }

    fn simple_command(&mut self, assignments: &[(String, Word)], words: &[Word], input: &Stream) -> Screened {
        let argv = self.fields(words, input)?;
        // An assignment in front of a command holds for that command alone, so the old values are put back
        // below.
        let before: Vec<_> =
            assignments.iter().map(|(name, _)| self.shell.variables.get(name).cloned()).collect();
        for (name, word) in assignments {
            let value = self.value(word, input)?;
            self.assign(name, &value)?;
        }
        let Some((name, arguments)) = argv.split_first() else { return Ok(Stream::Nothing) };
        let output = match self.shell.functions.get(name).cloned() {
            Some(body) => self.call_function(name, &body, arguments, input)?,
            None => self.launch(&argv, input)?,
        };
        for ((name, _), value) in assignments.iter().zip(before) {
            match value {
                Some(value) => self.shell.variables.insert(name.clone(), value),
                None => self.shell.variables.remove(name),
            };
        }
        Ok(output)
    }

    /// Screens an assignment and records the value.
    ///
    /// A second, different value makes the variable unknown, because either assignment may have been skipped.
    pub fn assign(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        self.enforce(credentials::assignment(name, value))?;
        self.enforce(network::database_url(value))?;
        let differs = self.shell.variables.get(name).is_some_and(|old| **old != *value);
        let value = if differs { Stream::Text(value.to_owned()).filtered().text() } else { value.to_owned() };
        self.shell.variables.insert(name.to_owned(), value.into());
        Ok(())
    }

    /// Screens a call of a shell function.
    fn call_function(
        &mut self,
        name: &str,
        body: &Command,
        arguments: &[String],
        input: &Stream,
    ) -> Screened {
        if self.call_stack.iter().any(|caller| caller == name) {
            return Err(Refusal::new(
                &body.source,
                "it is a function that calls itself, as a fork bomb does",
            ));
        }
        self.call_stack.push(name.to_owned());
        self.spend(self.shell.variables.len())?;
        let outer: Vec<_> = self.shell.variables.extract_if(|name, _| is_positional(name)).collect();
        self.set_arguments(arguments);
        let output = self.deeper(|walk| walk.command(body, input));
        self.set_arguments(&[]);
        self.shell.variables.extend(outer);
        self.call_stack.pop();
        output
    }

    /// Sets `$1` to `$9` and `$@`. With no arguments, they all become unknown.
    pub fn set_arguments(&mut self, arguments: &[String]) {
        self.shell.variables.retain(|name, _| !is_positional(name));
        for (number, value) in (1..10).zip(arguments) {
            self.shell.variables.insert(number.to_string(), value.as_str().into());
        }
        if !arguments.is_empty() {
            self.shell.variables.insert("@".to_owned(), arguments.join(" ").into());
        }
    }
}

fn is_positional(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit() || c == '@')
}
