//! Screens the programs that take what to run from their arguments or their input: shells, interpreters,
//! `xargs` and `find`.

use super::args::Args;
use super::expand::{DOWNLOADED, Stream, UNKNOWN};
use super::launch::{RUNS_DOWNLOAD, UNKNOWN_PROGRAM};
use super::walk::{Screened, Walk};
use super::{files, listed, refuse_if, wrappers};

/// Each row has the interpreters' names without a version, their options that give the code to run, and their
/// other options that take a value.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy", "-c -m", "-W -X"),
    ("node nodejs bun deno tsx ts-node", "-e --eval -p --print --test", "-r --require --import --input-type"),
    ("perl", "-e -E", "-I -M"),
    ("ruby lua rscript osascript", "-e", "-I -r"),
    ("php", "-r -f", "-d"),
    ("pwsh powershell", "-c -C -f -F", ""),
];
const XARGS_OPTIONS: &str =
    "-I -J -n -L -P -s -d -E -a -j --max-args --max-procs --delimiter --arg-file --jobs";

impl Walk {
    /// Screens what the program `name` runs. Returns `None` if it is none of the programs of this file.
    pub fn runner(&mut self, name: &str, arguments: &[String], input: &Stream) -> Option<Screened> {
        Some(match name {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh" => {
                self.in_child(|walk| walk.shell(arguments, input))
            }
            "source" | "." => self.in_child(|walk| walk.shell_file(arguments.first(), input)),
            "su" | "runuser" | "script" => {
                let script = Args::new(arguments, "-c --command").value("-c --command")?;
                self.in_child(|walk| walk.text(script, input))
            }
            "watch" => {
                let (_, words) = Args::leading(arguments, "-n --interval");
                self.in_child(|walk| walk.text(&words.join(" "), input))
            }
            "ssh" => {
                let (_, words) = Args::leading(arguments, "-p -i -l -o -F -J -L -R -D -E -b -c");
                let script = words.get(1..)?.join(" ");
                self.in_child(|walk| {
                    walk.enter_folder("/");
                    walk.text(&script, input)
                })
            }
            "git" => {
                let at = arguments
                    .windows(2)
                    .position(|pair| pair == ["submodule", "foreach"] || pair == ["bisect", "run"])?;
                let (_, words) = Args::leading(&arguments[at + 2..], "");
                self.in_child(|walk| walk.text(&words.join(" "), input))
            }
            "xargs" | "parallel" => self.in_child(|walk| walk.xargs(arguments, input)),
            "find" | "gfind" => self.find(arguments),
            _ => return self.interpreter(name, arguments, input),
        })
    }

    fn shell(&mut self, arguments: &[String], input: &Stream) -> Screened {
        // `+e` and `+o name` are options like `-e` and `-o name`.
        let dashed = |word: &String| word.strip_prefix('+').map_or(word.clone(), |rest| format!("-{rest}"));
        let arguments: Vec<String> = arguments.iter().map(dashed).collect();
        let (options, rest) = Args::leading(&arguments, "-o -O --rcfile --init-file");
        if options.has("-n --version --help") {
            Ok(Stream::Unknown)
        } else if options.has("-c") {
            self.set_arguments(rest.get(2..).unwrap_or_default());
            self.text(rest.first().map_or("", String::as_str), input)
        } else {
            // With `-s` the shell reads its input, and the operands are only arguments.
            let file = if options.has("-s") { None } else { rest.first() };
            self.shell_file(file, input)
        }
    }

    /// Screens a shell that runs `file`, or that runs its input if there is no file.
    fn shell_file(&mut self, file: Option<&String>, input: &Stream) -> Screened {
        match file {
            Some(file) if !is_standard_input(file) => {
                self.enforce(refuse_if(self.is_download(file), RUNS_DOWNLOAD))?;
                self.enforce(self.check_program_is_known(file))?;
                Ok(input.filtered())
            }
            _ => self.text(&input.text(), &Stream::Nothing),
        }
    }

    fn interpreter(&self, name: &str, arguments: &[String], input: &Stream) -> Option<Screened> {
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let (_, code_options, options_with_value) =
            INTERPRETERS.iter().find(|(names, ..)| listed(names, name))?;
        let (options, mut rest) = Args::leading(arguments, &format!("{code_options} {options_with_value}"));
        if listed("deno bun", name) && rest.first().is_some_and(|word| word == "run") {
            rest = Args::leading(&rest[1..], "").1;
        }
        let result = match (options.value(code_options), rest.first().filter(|file| !is_standard_input(file)))
        {
            (Some(code), _) => refuse_if(code.starts_with(DOWNLOADED), RUNS_DOWNLOAD),
            (None, Some(file)) => refuse_if(self.is_download(file), RUNS_DOWNLOAD),
            (None, None) if options.has("-V --version --help") => Ok(()),
            (None, None) if input.text().starts_with(DOWNLOADED) => Err(RUNS_DOWNLOAD),
            (None, None) => refuse_if(*input == Stream::Unknown, UNKNOWN_PROGRAM),
        };
        Some(self.enforce(result).map(|()| input.filtered()))
    }

    fn xargs(&mut self, arguments: &[String], input: &Stream) -> Screened {
        let (options, argv) = Args::leading(arguments, XARGS_OPTIONS);
        if argv.is_empty() {
            return Ok(input.filtered());
        }
        let item_list = argv.iter().position(|word| word == ":::");
        let (argv, items) = match item_list {
            Some(at) => (&argv[..at], argv[at + 1..].join(" ")),
            None if options.has("-a --arg-file") || input.text().is_empty() => (argv, UNKNOWN.into()),
            None => (argv, input.text()),
        };
        let placeholder =
            options.value("-I -J --replace").filter(|placeholder| !placeholder.is_empty()).unwrap_or("{}");
        if !argv.iter().any(|word| word.contains(placeholder)) {
            let items = items.split_whitespace().map(str::to_owned);
            return self.launch(&argv.iter().cloned().chain(items).collect::<Vec<_>>(), &Stream::Nothing);
        }
        for item in items.lines() {
            self.launch_with_item(argv, placeholder, item)?;
        }
        Ok(input.filtered())
    }

    /// Screens `argv` with `item` in place of each `placeholder`.
    fn launch_with_item(&mut self, argv: &[String], placeholder: &str, item: &str) -> Screened {
        self.spend(argv.iter().map(|word| word.matches(placeholder).count() * item.len()).sum())?;
        let argv: Vec<String> = argv.iter().map(|word| word.replace(placeholder, item)).collect();
        self.in_child(|walk| walk.launch(&argv, &Stream::Nothing))
    }

    /// Screens what `find` deletes or runs. One made-up path below each starting point stands for all matches.
    fn find(&mut self, arguments: &[String]) -> Screened {
        let option_count = arguments.iter().take_while(|word| listed("-H -L -P -E -x", word)).count();
        let arguments = &arguments[option_count..];
        let start_count = arguments.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
        let (starts, mut expression) = arguments.split_at(start_count);
        // Once a test such as `-name` has narrowed the search, `find` no longer matches everything.
        let mut is_narrowed = false;
        let mut is_negated = false;
        while let Some((word, rest)) = expression.split_first() {
            expression = rest;
            match word.as_str() {
                "-name" | "-iname" | "-path" | "-ipath" | "-regex" | "-iregex" if !is_negated => {
                    is_narrowed |=
                        rest.first().is_some_and(|pattern| !listed("* .* ./* .git ./.git", pattern));
                }
                "-empty" => is_narrowed |= !is_negated,
                "-o" | "-or" => is_narrowed = false,
                "-delete" => {
                    self.spend(starts.len() * (self.shell.folder.len() + 1))?;
                    for path in sample_matches(starts, is_narrowed) {
                        self.enforce(files::delete_tree(&self.shell.folder, &path))?;
                    }
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let end = rest.iter().position(|word| word == ";" || word == "+").unwrap_or(rest.len());
                    let mut argv = rest[..end].to_vec();
                    expression = &rest[end..];
                    // Removing every match does the same harm as removing the folder, so it is screened as `rm -r`.
                    if argv.first().is_some_and(|first| wrappers::program(first) == "rm") {
                        argv.insert(1, "-r".to_owned());
                    }
                    for path in sample_matches(starts, is_narrowed) {
                        self.launch_with_item(&argv, "{}", &path)?;
                    }
                }
                _ => {}
            }
            is_negated = word == "!" || word == "-not";
        }
        Ok(Stream::Text(sample_matches(starts, is_narrowed).join("\n")))
    }
}

/// Returns one path for each starting point of `find`: a single file if the search is narrowed, or else `*`.
fn sample_matches(starts: &[String], is_narrowed: bool) -> Vec<String> {
    let name = if is_narrowed { "found" } else { "*" };
    if starts.is_empty() {
        return vec![format!("./{name}")];
    }
    starts.iter().map(|start| format!("{start}/{name}")).collect()
}

fn is_standard_input(file: &str) -> bool {
    listed("- /dev/stdin /dev/fd/0", file)
}
