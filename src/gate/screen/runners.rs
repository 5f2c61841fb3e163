//! Shells, interpreters, `xargs` and `find`: programs that take what to run from their arguments or input.

use super::args::Args;
use super::expand::{DOWNLOADED, Stream, UNKNOWN};
use super::launch::{RUNS_DOWNLOAD, UNKNOWN_PROGRAM};
use super::walk::{Walk, Walked};
use super::{files, listed, refuse_if, wrappers};

/// Names without a version, the options that give the program, and the other options with a value.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy", "-c -m", "-W -X"),
    ("node nodejs bun deno tsx ts-node", "-e --eval -p --print --test", "-r --require --import --input-type"),
    ("perl", "-e -E", "-I -M"),
    ("ruby lua rscript osascript", "-e", "-I -r"),
    ("php", "-r -f", "-d"),
    ("pwsh powershell", "-c -C -f -F", ""),
];
const XARGS: &str = "-I -J -n -L -P -s -d -E -a -j --max-args --max-procs --delimiter --arg-file --jobs";

impl Walk {
    pub fn runner(&mut self, name: &str, arguments: &[String], input: &Stream) -> Option<Walked> {
        Some(match name {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh" => {
                self.apart(|walk| walk.shell(arguments, input))
            }
            "source" | "." => self.apart(|walk| walk.shell_file(arguments.first(), input)),
            "su" | "runuser" | "script" => {
                let script = Args::new(arguments, "-c --command").value("-c --command")?;
                self.apart(|walk| walk.text(script, input))
            }
            "watch" => {
                let (_, words) = Args::leading(arguments, "-n --interval");
                self.apart(|walk| walk.text(&words.join(" "), input))
            }
            "ssh" => {
                let (_, words) = Args::leading(arguments, "-p -i -l -o -F -J -L -R -D -E -b -c");
                let script = words.get(1..)?.join(" ");
                self.apart(|walk| {
                    walk.enter("/");
                    walk.text(&script, input)
                })
            }
            "git" => {
                let at = arguments
                    .windows(2)
                    .position(|it| it == ["submodule", "foreach"] || it == ["bisect", "run"])?;
                let (_, words) = Args::leading(&arguments[at + 2..], "");
                self.apart(|walk| walk.text(&words.join(" "), input))
            }
            "xargs" | "parallel" => self.apart(|walk| walk.xargs(arguments, input)),
            "find" | "gfind" => self.find(arguments),
            _ => return self.interpreter(name, arguments, input),
        })
    }

    fn shell(&mut self, arguments: &[String], input: &Stream) -> Walked {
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
            self.shell_file(rest.first().filter(|_| !options.has("-s")), input)
        }
    }

    fn shell_file(&mut self, file: Option<&String>, input: &Stream) -> Walked {
        match (file.filter(|file| !is_input(file)), input) {
            (Some(file), _) => {
                self.rule(refuse_if(self.is_download(file), RUNS_DOWNLOAD).and(self.known(file)))?;
                Ok(input.filtered())
            }
            (None, _) => self.text(&input.text(), &Stream::Nothing),
        }
    }

    fn interpreter(&self, name: &str, arguments: &[String], input: &Stream) -> Option<Walked> {
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let (_, inline, valued) = INTERPRETERS.iter().find(|(names, ..)| listed(names, name))?;
        let (options, mut rest) = Args::leading(arguments, &format!("{inline} {valued}"));
        if listed("deno bun", name) && rest.first().is_some_and(|word| word == "run") {
            rest = Args::leading(&rest[1..], "").1;
        }
        let ruling = match (options.value(inline), rest.first().filter(|file| !is_input(file))) {
            (Some(code), _) => refuse_if(code.starts_with(DOWNLOADED), RUNS_DOWNLOAD),
            (None, Some(file)) => refuse_if(self.is_download(file), RUNS_DOWNLOAD),
            (None, None) if options.has("-V --version --help") => Ok(()),
            (None, None) => refuse_if(input.text().starts_with(DOWNLOADED), RUNS_DOWNLOAD)
                .and(refuse_if(*input == Stream::Unknown, UNKNOWN_PROGRAM)),
        };
        Some(self.rule(ruling).map(|()| input.filtered()))
    }

    fn xargs(&mut self, arguments: &[String], input: &Stream) -> Walked {
        let (options, argv) = Args::leading(arguments, XARGS);
        if argv.is_empty() {
            return Ok(input.filtered());
        }
        let listed_here = argv.iter().position(|word| word == ":::");
        let (argv, items) = match listed_here {
            Some(at) => (&argv[..at], argv[at + 1..].join(" ")),
            None if options.has("-a --arg-file") || input.text().is_empty() => (argv, UNKNOWN.into()),
            None => (argv, input.text()),
        };
        let hole = options.value("-I -J --replace").filter(|hole| !hole.is_empty()).unwrap_or("{}");
        if !argv.iter().any(|word| word.contains(hole)) {
            let items = items.split_whitespace().map(str::to_owned);
            return self.launch(&argv.iter().cloned().chain(items).collect::<Vec<_>>(), &Stream::Nothing);
        }
        items.lines().try_for_each(|item| self.filled(argv, hole, item).map(drop))?;
        Ok(input.filtered())
    }

    fn filled(&mut self, argv: &[String], hole: &str, item: &str) -> Walked {
        self.spend(argv.iter().map(|word| word.matches(hole).count() * item.len()).sum())?;
        let argv: Vec<String> = argv.iter().map(|word| word.replace(hole, item)).collect();
        self.apart(|walk| walk.launch(&argv, &Stream::Nothing))
    }

    /// One made-up path below each starting point stands for all that are found there.
    fn find(&mut self, arguments: &[String]) -> Walked {
        let arguments =
            &arguments[arguments.iter().take_while(|word| listed("-H -L -P -E -x", word)).count()..];
        let count = arguments.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
        let (starts, mut expression) = arguments.split_at(count);
        let here = [".".to_owned()];
        let found = |narrowed: bool| -> Vec<String> {
            let starts = if starts.is_empty() { &here } else { starts };
            starts.iter().map(|start| format!("{start}/{}", if narrowed { "found" } else { "*" })).collect()
        };
        let (mut narrowed, mut negated) = (false, false);
        while let Some((word, rest)) = expression.split_first() {
            expression = rest;
            match word.as_str() {
                "-name" | "-iname" | "-path" | "-ipath" | "-regex" | "-iregex" if !negated => {
                    narrowed |= rest.first().is_some_and(|pattern| !listed("* .* ./* .git ./.git", pattern));
                }
                "-empty" => narrowed |= !negated,
                "-o" | "-or" => narrowed = false,
                "-delete" => {
                    self.spend(starts.len() * (self.shell.folder.len() + 1))?;
                    self.rule(
                        found(narrowed).iter().try_for_each(|path| files::wipe(&self.shell.folder, path)),
                    )?;
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let argv;
                    let end = rest.iter().position(|word| word == ";" || word == "+");
                    (argv, expression) = rest.split_at(end.unwrap_or(rest.len()));
                    // Removing each file found is as thorough as removing the folder.
                    let mut argv = argv.to_vec();
                    if argv.first().is_some_and(|first| wrappers::program(first) == "rm") {
                        argv.insert(1, "-r".to_owned());
                    }
                    found(narrowed).iter().try_for_each(|path| self.filled(&argv, "{}", path).map(drop))?;
                }
                _ => {}
            }
            negated = word == "!" || word == "-not";
        }
        Ok(Stream::Text(found(narrowed).join("\n")))
    }
}

fn is_input(file: &str) -> bool {
    listed("- /dev/stdin /dev/fd/0", file)
}
