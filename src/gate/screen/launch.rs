//! Screens one simple command whose words are expanded, and then whatever that command runs.

use super::args::Args;
use super::expand::{CHECKOUT, DOWNLOADED, HOME, MKTEMP_PATH, Stream, UNKNOWN, is_placeholder, is_unknown};
use super::place::{self, Place};
use super::walk::{Screened, Walk};
use super::wrappers::{self, Wrapped};
use super::{RuleResult, credentials, files, git, listed, network, refuse_if};

pub const UNKNOWN_PROGRAM: &str = "the program that it runs is not known in advance";
pub const RUNS_DOWNLOAD: &str = "it runs downloaded text as a program";
/// Programs whose arguments are only text to print or to search for, even if the text looks like a secret.
const TEXT_TOOLS: &str = "echo printf grep egrep fgrep rg ag sed awk jq test [";

impl Walk {
    /// Screens the command `argv`, and returns what it prints.
    pub fn launch(&mut self, argv: &[String], input: &Stream) -> Screened {
        let Some((first, arguments)) = argv.split_first() else { return Ok(Stream::Unknown) };
        self.spend(argv.iter().map(|word| word.len() + self.shell.folder.len()).sum())?;
        self.enforce(self.check_program_is_known(first))?;
        if let Some(wrapped) = wrappers::unwrap(argv) {
            // These wrappers run in the shell itself, so `command cd` changes its folder where `env cd` does
            // not.
            let in_shell = listed("command builtin time", first);
            let run = |walk: &mut Self| walk.wrapped(&wrapped, input);
            return if in_shell { self.deeper(run) } else { self.in_child(run) };
        }
        let name = wrappers::program(first);
        self.enforce(self.apply_rules(&name, arguments, input))?;
        if let Some(screened) =
            self.builtin(&name, arguments, input).or_else(|| self.runner(&name, arguments, input))
        {
            return screened;
        }
        Ok(self.predict_output(&name, arguments, input))
    }

    /// Refuses a program that is downloaded, or whose name is known only at run time.
    pub fn check_program_is_known(&self, program: &str) -> RuleResult {
        let name = program.rsplit('/').next().unwrap_or_default();
        let is_pattern = name != "[" && name.contains(['*', '?', '[']);
        let is_own = program.contains('/') && place::of(&self.shell.folder, program) == Place::Inside;
        let is_saved = program.contains('/') && self.is_download(program);
        refuse_if(program.contains(DOWNLOADED) || is_saved, RUNS_DOWNLOAD)?;
        refuse_if(name.contains(is_placeholder) || (is_pattern && !is_own), UNKNOWN_PROGRAM)
    }

    fn wrapped(&mut self, wrapped: &Wrapped, input: &Stream) -> Screened {
        if let Some(folder) = wrapped.folder {
            self.enter_folder(folder);
        }
        for (name, value) in &wrapped.assignments {
            self.assign(name, value)?;
        }
        match wrapped.script {
            Some(script) => self.text(&format!("{script} {}", shell_words::join(wrapped.argv)), input),
            None => self.launch(wrapped.argv, input),
        }
    }

    /// Applies the rules for credentials, files, the network, git and the machine to one command.
    fn apply_rules(&self, name: &str, arguments: &[String], input: &Stream) -> RuleResult {
        let folder = &self.shell.folder;
        let opens_no_files = listed("echo printf test [", name);
        let searches_git = name == "git" && arguments.iter().any(|word| listed("grep log", word));
        let takes_plain_text = listed(TEXT_TOOLS, name) || searches_git;
        for argument in arguments {
            if !opens_no_files {
                credentials::key_file(folder, argument)?;
            }
            if !takes_plain_text {
                credentials::literal(argument)?;
                network::database_url(argument)?;
            }
        }
        files::judge(name, arguments, folder)?;
        network::judge(name, arguments, input)?;
        match name {
            "git" => {
                // With one of these variables, git may work on any repository, so the folder excuses nothing.
                let is_redirected =
                    ["GIT_DIR", "GIT_WORK_TREE"].iter().any(|name| self.shell.variables.contains_key(*name));
                git::judge(arguments, if is_redirected { "/" } else { folder })
            }
            "shutdown" | "reboot" | "halt" | "poweroff" => Err("it stops the machine"),
            "kill" => refuse_if(arguments.iter().skip(1).any(|pid| pid == "-1"), "it ends every process"),
            _ => Ok(()),
        }
    }

    pub fn enter_folder(&mut self, folder: &str) {
        self.shell.folder = place::resolve(&self.shell.folder, folder);
    }

    /// Follows a command that changes the shell itself. Returns `None` for any other command.
    fn builtin(&mut self, name: &str, arguments: &[String], input: &Stream) -> Option<Screened> {
        let operands = Args::new(arguments, "").operands;
        match name {
            "cd" | "pushd" | "popd" => self.change_folder(name, operands.first().copied()),
            "export" | "local" | "declare" | "typeset" | "readonly" => return Some(self.declare(&operands)),
            "read" | "unset" | "mapfile" => self.overwrite_variables(name, &operands, input),
            "shift" => self.set_arguments(&[]),
            "set" if arguments.first().is_some_and(|word| word == "--" || !word.starts_with(['-', '+'])) => {
                self.set_arguments(&[]);
            }
            "eval" => return Some(self.deeper(|walk| walk.text(&arguments.join(" "), input))),
            "trap" if operands.len() > 1 => return Some(self.in_child(|walk| walk.text(operands[0], input))),
            _ => return None,
        }
        Some(Ok(Stream::Nothing))
    }

    /// Follows `export` and the other builtins whose operands are assignments.
    fn declare(&mut self, operands: &[&str]) -> Screened {
        for (name, value) in operands.iter().filter_map(|word| word.split_once('=')) {
            self.assign(name, value)?;
        }
        Ok(Stream::Nothing)
    }

    /// Follows `read`, `unset` or `mapfile`, which make their variables unknown in all but one case.
    fn overwrite_variables(&mut self, builtin: &str, variables: &[&str], input: &Stream) {
        let text = input.text();
        // `read` of one known word keeps the word, so that a path from `find` is still screened.
        let reads_one_word = builtin == "read"
            && variables.len() == 1
            && !text.is_empty()
            && !text.contains(char::is_whitespace);
        let value = if reads_one_word { text } else { input.filtered().text() };
        for name in variables {
            self.shell.variables.insert(name.to_string(), value.as_str().into());
        }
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
        self.enter_folder(&target.unwrap_or_else(|| UNKNOWN.to_string().into()));
        self.shell.variables.insert("OLDPWD".to_owned(), before);
    }

    /// Returns what a command prints, as far as the rules for a later command depend on it.
    fn predict_output(&mut self, name: &str, arguments: &[String], input: &Stream) -> Stream {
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
            ("mktemp", _) => Stream::Text(MKTEMP_PATH.into()),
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
