//! Judges one command whose words are known, and follows it into whatever it runs in turn.

use super::args::Args;
use super::expand::{CHECKOUT, DOWNLOADED, HOME, SCRATCH, Stream, UNKNOWN, is_mark, is_unknown};
use super::place::{self, Place};
use super::walk::{Walk, Walked};
use super::wrappers::{self, Wrapped};
use super::{Ruling, credentials, files, git, listed, network, refuse_if};

pub const UNKNOWN_PROGRAM: &str = "the program that it runs is not known until then";
pub const RUNS_DOWNLOAD: &str = "it runs downloaded text as a program";
/// Their arguments are text to print or to look for, whatever that text says.
const TEXT_TOOLS: &str = "echo printf grep egrep fgrep rg ag sed awk jq test [";

impl Walk {
    pub fn launch(&mut self, argv: &[String], input: &Stream) -> Walked {
        let Some((first, arguments)) = argv.split_first() else { return Ok(Stream::Unknown) };
        self.spend(argv.iter().map(|word| word.len() + self.shell.folder.len()).sum())?;
        self.rule(self.known(first))?;
        if let Some(wrapped) = wrappers::unwrap(argv) {
            // `command cd` moves this shell, where `env cd` could not.
            let in_shell = listed("command builtin time", first);
            let run = |walk: &mut Self| walk.wrapped(&wrapped, input);
            return if in_shell { self.deeper(run) } else { self.apart(run) };
        }
        let name = wrappers::program(first);
        self.rule(self.harmless(&name, arguments, input))?;
        if let Some(walked) =
            self.builtin(&name, arguments, input).or_else(|| self.runner(&name, arguments, input))
        {
            return walked;
        }
        Ok(self.output(&name, arguments, input))
    }

    pub fn known(&self, program: &str) -> Ruling {
        let name = program.rsplit('/').next().unwrap_or_default();
        let is_pattern = name != "[" && name.contains(['*', '?', '[']);
        let is_own = program.contains('/') && place::of(&self.shell.folder, program) == Place::Inside;
        let is_saved = program.contains('/') && self.is_download(program);
        refuse_if(program.contains(DOWNLOADED) || is_saved, RUNS_DOWNLOAD)?;
        refuse_if(name.contains(is_mark) || (is_pattern && !is_own), UNKNOWN_PROGRAM)
    }

    fn wrapped(&mut self, wrapped: &Wrapped, input: &Stream) -> Walked {
        if let Some(folder) = wrapped.folder {
            self.enter(folder);
        }
        for (name, value) in &wrapped.assignments {
            self.assign(name, value)?;
        }
        match wrapped.script {
            Some(script) => self.text(&format!("{script} {}", shell_words::join(wrapped.argv)), input),
            None => self.launch(wrapped.argv, input),
        }
    }

    fn harmless(&self, name: &str, arguments: &[String], input: &Stream) -> Ruling {
        let folder = &self.shell.folder;
        let searches = name == "git" && arguments.iter().any(|word| listed("grep log", word));
        for argument in arguments.iter().filter(|_| !listed("echo printf test [", name)) {
            credentials::key_file(folder, argument)?;
            if !listed(TEXT_TOOLS, name) && !searches {
                credentials::literal(argument).and(network::database_url(argument))?;
            }
        }
        files::judge(name, arguments, folder)?;
        network::judge(name, arguments, input)?;
        match name {
            "git" => {
                let redirected =
                    ["GIT_DIR", "GIT_WORK_TREE"].iter().any(|it| self.shell.variables.contains_key(*it));
                git::judge(arguments, if redirected { "/" } else { folder })
            }
            "shutdown" | "reboot" | "halt" | "poweroff" => Err("it stops the machine"),
            "kill" => refuse_if(arguments.iter().skip(1).any(|pid| pid == "-1"), "it ends every process"),
            _ => Ok(()),
        }
    }

    pub fn enter(&mut self, folder: &str) {
        self.shell.folder = place::resolve(&self.shell.folder, folder);
    }

    /// The commands that change the shell itself.
    fn builtin(&mut self, name: &str, arguments: &[String], input: &Stream) -> Option<Walked> {
        let operands = Args::new(arguments, "").operands;
        match name {
            "cd" | "pushd" | "popd" => self.change_folder(name, operands.first().copied()),
            "export" | "local" | "declare" | "typeset" | "readonly" => {
                let mut assignments = operands.iter().filter_map(|word| word.split_once('='));
                let assigned = assignments.try_for_each(|(name, value)| self.assign(name, value));
                return Some(assigned.map(|()| Stream::Nothing));
            }
            "read" | "unset" | "mapfile" => {
                let value = if name == "read" { input.text() } else { String::new() };
                // One known word, such as the stand-in for what `find` prints, can be followed.
                let followed =
                    operands.len() == 1 && !value.is_empty() && !value.contains(char::is_whitespace);
                let value = if followed { value } else { input.filtered().text() };
                self.shell
                    .variables
                    .extend(operands.iter().map(|name| (name.to_string(), value.as_str().into())));
            }
            "shift" => self.set_arguments(&[]),
            "set" if arguments.first().is_some_and(|word| word == "--" || !word.starts_with(['-', '+'])) => {
                self.set_arguments(&[]);
            }
            "eval" => return Some(self.deeper(|walk| walk.text(&arguments.join(" "), input))),
            "trap" if operands.len() > 1 => return Some(self.apart(|walk| walk.text(operands[0], input))),
            _ => return None,
        }
        Some(Ok(Stream::Nothing))
    }

    fn change_folder(&mut self, name: &str, operand: Option<&str>) {
        let before = self.shell.folder.as_str().into();
        let target = match (name, operand) {
            ("popd", _) => self.shell.pushed.pop(),
            (_, Some("-")) => self.shell.variables.get("OLDPWD").cloned(),
            (_, Some(folder)) => Some(folder.into()),
            (_, None) => Some(HOME.to_string().into()),
        };
        if name == "pushd" {
            self.shell.pushed.push(self.shell.folder.as_str().into());
        }
        self.enter(&target.unwrap_or_else(|| UNKNOWN.to_string().into()));
        self.shell.variables.insert("OLDPWD".to_owned(), before);
    }

    /// What a command prints, as far as a later one's ruling can depend on it.
    fn output(&mut self, name: &str, arguments: &[String], input: &Stream) -> Stream {
        let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
        match (name, &words[..]) {
            ("curl" | "wget" | "http" | "https" | "xh" | "fetch", _) => {
                let saved = network::saved_as(name, arguments);
                self.downloads.extend(saved.iter().map(|file| place::resolve(&self.shell.folder, file)));
                Stream::Download
            }
            ("echo", _) if !words.iter().any(|word| word.contains('\\') || word.starts_with('-')) => {
                Stream::Text(words.join(" "))
            }
            ("cat", []) => input.clone(),
            ("pwd", _) => Stream::Text(self.shell.folder.clone()),
            ("mktemp", _) => Stream::Text(SCRATCH.into()),
            ("git", ["rev-parse", "--show-toplevel"]) if self.shell.folder.starts_with(CHECKOUT) => {
                Stream::Text(CHECKOUT.into())
            }
            ("which", [name]) | ("command", ["-v", name]) if !name.contains(is_unknown) => {
                Stream::Text(format!("/usr/bin/{name}"))
            }
            _ if words.iter().any(|word| self.is_download(word)) => Stream::Download,
            _ => input.filtered(),
        }
    }
}
