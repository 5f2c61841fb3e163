//! Lists the programs that shell text starts, each with its folder and its arguments.

use std::path::PathBuf;

use super::change::file_name;
use super::screen::listed;
use super::screen::shell::{self, Command, Form, Part, Redirect, Script, Word};
use crate::model::text::pattern;

/// Interpreters, wrappers and their subcommands. The program that matters comes after these words.
const LAUNCHERS: &str = "bash sh zsh dash source . env exec time timeout nice nohup command \
    python node ruby perl php lua Rscript deno tsx ts-node npx uv poetry pipenv bundle go run hyperfine";
/// Shell text inside an argument, as in `bash -c '…'`, is followed to this depth.
const MAX_DEPTH: usize = 4;

/// One start of a program.
#[derive(Debug)]
pub(super) struct Invocation {
    /// The current folder, relative to the folder in which the text starts.
    pub folder: PathBuf,
    /// The first word that is no launcher, option or assignment.
    pub program: String,
    pub arguments: Vec<String>,
    /// The program is named after `-m`, as a Python module is.
    pub is_module: bool,
}

impl Invocation {
    /// Returns the argument that follows `word`.
    pub fn argument_after(&self, word: &str) -> Option<&str> {
        self.arguments.iter().map(String::as_str).skip_while(|argument| *argument != word).nth(1)
    }

    /// Returns the program and then its arguments.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.program).chain(&self.arguments).map(String::as_str)
    }
}

/// Returns the invocations in a command line. `$` stands for whatever is known only at run time.
pub(super) fn in_command(command: &str) -> Vec<Invocation> {
    collect(command, "$")
}

/// Returns the invocations in the text of a script.
///
/// A script usually computes its own folder or the top of the checkout, as in `"$(dirname "$0")/sum.py"`. So `.`
/// stands for whatever is known only at run time.
pub(super) fn in_script(text: &str) -> Vec<Invocation> {
    collect(text, ".")
}

fn collect(text: &str, unknown: &'static str) -> Vec<Invocation> {
    let mut collector = Collector { unknown, folder: PathBuf::new(), depth: 0, found: Vec::new() };
    collector.text(text);
    collector.found
}

struct Collector {
    /// What to write for a variable or a substitution.
    unknown: &'static str,
    folder: PathBuf,
    depth: usize,
    found: Vec<Invocation>,
}

impl Collector {
    fn text(&mut self, text: &str) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.subshell(&shell::parse_leniently(text));
            self.depth -= 1;
        }
    }

    /// Visits a script whose `cd` has no effect on the commands after the script.
    fn subshell(&mut self, script: &Script) {
        let folder = self.folder.clone();
        self.script(script);
        self.folder = folder;
    }

    fn script(&mut self, script: &Script) {
        for command in script.iter().flatten() {
            self.command(command);
        }
    }

    fn command(&mut self, command: &Command) {
        for word in command.redirects.iter().filter_map(Redirect::word) {
            self.substitutions(word);
        }
        match &command.form {
            Form::Simple { assignments, words } => {
                for word in assignments.iter().map(|(_, value)| value).chain(words) {
                    self.substitutions(word);
                }
                let words: Vec<String> = words.iter().map(|word| self.spell(word)).collect();
                self.simple_command(&words, &command.redirects);
            }
            Form::Subshell(script) => self.subshell(script),
            Form::Group(words, body) | Form::For { values: words, body, .. } => {
                for word in words {
                    self.substitutions(word);
                }
                self.script(body);
            }
            Form::Function(_, body) => self.command(body),
        }
    }

    /// Visits the commands that run when `word` is expanded.
    fn substitutions(&mut self, word: &Word) {
        for part in word {
            match part {
                Part::Output(script) | Part::ReadFrom(script) | Part::WriteTo(script) => {
                    self.subshell(script)
                }
                Part::Computed(inner) => self.substitutions(inner),
                Part::Bare(_) | Part::Quoted(_) | Part::Variable { .. } => {}
            }
        }
    }

    fn simple_command(&mut self, words: &[String], redirects: &[Redirect]) {
        for (at, word) in words.iter().enumerate() {
            if at > 0 && is_shell_text(word) {
                self.text(word);
                // After a value such as that of `env FLAGS='-a -b'`, the program is still to come.
                if !pattern!(r"^[\w-]+=").is_match(word) {
                    return;
                }
            } else if !comes_before_program(word) {
                let is_module = at > 0 && words[at - 1] == "-m";
                self.program(word, &words[at + 1..], is_module);
                return;
            }
        }
        // A launcher that is given no program reads one from its input, as in `bash <<END`.
        for redirect in redirects {
            if let Redirect::Here(body) = redirect
                && let Some(body) = body.get()
            {
                self.text(&self.spell(body));
            }
        }
    }

    fn program(&mut self, program: &str, arguments: &[String], is_module: bool) {
        if program == "cd" {
            self.folder.extend(arguments.first());
            return;
        }
        let folder = self.folder.clone();
        self.found.push(Invocation {
            folder,
            program: program.into(),
            arguments: arguments.into(),
            is_module,
        });
        // Many programs take shell text in an option, as `xargs sh -c` and `npm exec --call` do.
        let takes_shell_text = pattern!(r"^(?:-[a-z]*c|--call|--command|--run)$");
        for pair in arguments.windows(2) {
            if takes_shell_text.is_match(&pair[0]) && is_shell_text(&pair[1]) {
                self.text(&pair[1]);
            }
        }
    }

    /// Returns a word's text without its quotes.
    fn spell(&self, word: &Word) -> String {
        let parts = word.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => text.as_str(),
            Part::Variable { name, .. } if name == "PWD" => ".",
            _ => self.unknown,
        });
        parts.collect()
    }
}

/// Whether an argument holds more than a single word of shell.
fn is_shell_text(argument: &str) -> bool {
    argument.contains([' ', '\t', '\n', ';', '&', '|', '('])
}

/// Whether a word at the start of a command is a launcher, or one of a launcher's options or values.
fn comes_before_program(word: &str) -> bool {
    let is_option = word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word == "pipefail";
    // A variable in the program's place most often holds an interpreter: `$PYTHON`, or `{{python}}` in just.
    let is_variable = word == "$" || word.starts_with("{{") || word == "}}";
    let name = if file_name(word).starts_with("python3") { "python" } else { file_name(word) };
    // `/usr/bin/time` is a launcher, but `scripts/run` and `bin/run` are the project's own scripts.
    let is_installed = !word.contains('/') || (word.contains("bin/") && name != "run");
    is_option || is_variable || word.contains('=') || (is_installed && listed(LAUNCHERS, name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn programs(text: &str) -> String {
        let path = |found: Invocation| found.folder.join(found.program).display().to_string();
        in_command(text).into_iter().map(path).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_program_is_found_with_its_folder() {
        for (text, expected) in [
            ("(cd web && a) && b", "web/a b"),
            ("n=$(a | b); echo \"$(c)\" > `d`", "a b d c echo"),
            ("while a; do b; done; f() { c; }", "a b c"),
            ("echo 'a; b' # c; d", "echo"),
            ("bash -ec 'A=1 a; cd web; b'; c", "a web/b c"),
            ("env FLAGS='-a -b' a", "a"),
            ("hyperfine --warmup 3 'python3 a.py 10'", "a.py"),
            ("npm exec --call 'a && b'", "npm a b"),
            ("${PYTHON:-python3} a.py", "a.py"),
            ("bash <<END\na\nEND\ncat <<END\nb\nEND", "a cat"),
        ] {
            assert_eq!(programs(text), expected, "{text}");
        }
    }

    #[test]
    fn a_long_or_partly_unreadable_script_keeps_its_other_programs() {
        assert_eq!(programs(&format!("{}a", "# a comment\n".repeat(5000))), "a");
        assert_eq!(programs("if a && b; then\n  echo 'open\nelse c; fi\nd"), "a b c d");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn the_first_line_is_read_whatever_follows_it(
            rest in r#"([ \n'"`$(){};&|<>\\#=é]|a|cd |bash -c |if |then |fi|<<E\n|E\n){0,40}"#,
        ) {
            let found = in_command(&format!("./check.sh\n{rest}"));
            prop_assert_eq!(found[0].program.as_str(), "./check.sh");
        }
    }
}
