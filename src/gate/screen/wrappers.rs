//! Knows the programs that only run another program, and finds the other program in their arguments.

use super::args::Args;
use super::listed;

/// Each row has the wrappers' names, their subcommands that run a program, their options that take a value,
/// and the number of operands before the program.
const WRAPPERS: &[(&str, &str, &str, usize)] = &[
    ("command builtin nohup setsid busybox chronic unbuffer caffeinate cross-env", "", "", 0),
    ("env", "", "-u --unset -C --chdir -S --split-string -P", 0),
    ("sudo doas", "", "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -r -t -T -U", 0),
    ("exec", "", "-a", 0),
    ("time", "", "-f --format -o --output", 0),
    ("timeout gtimeout", "", "-s --signal -k --kill-after", 1),
    ("nice ionice", "", "-n --adjustment -c --class --classdata", 0),
    ("stdbuf", "", "-i -o -e --input --output --error", 0),
    ("taskset chrt", "", "", 1),
    ("flock", "", "-w --timeout -E --conflict-exit-code", 1),
    ("strace ltrace valgrind", "", "-e -o -p -s -u -E", 0),
    ("xvfb-run", "", "-n --server-num -s --server-args -e -f -p -w", 0),
    ("dotenv", "", "-e -f -v", 0),
    ("npx pnpx bunx", "", NODE_OPTIONS, 0),
    ("npm pnpm yarn bun", "exec x dlx", NODE_OPTIONS, 0),
    ("uvx", "", PYTHON_OPTIONS, 0),
    ("uv poetry pipenv pdm hatch rye pipx pixi", "run", PYTHON_OPTIONS, 0),
    ("conda mamba micromamba", "run", "-n --name -p --prefix --cwd", 0),
    ("bundle rbenv pyenv asdf", "exec", "", 0),
    ("direnv", "exec", "", 1),
    ("rustup", "run", "", 1),
];
const NODE_OPTIONS: &str = "-p --package -c --call -C --dir --cwd --prefix --filter -F --workspace";
const PYTHON_OPTIONS: &str = "--with -w --with-requirements --with-editable --from --spec -p --python --extra --group \
    --only-group --no-group --package --project --directory -C --env-file --index --index-url -e --environment";

/// What a wrapper runs.
pub struct Wrapped<'a> {
    /// The words of the command that is run.
    pub argv: &'a [String],
    /// Shell text that is run, with `argv` after it.
    pub script: Option<&'a str>,
    /// The folder that the wrapper changes to first.
    pub folder: Option<&'a str>,
    pub assignments: Vec<(&'a str, &'a str)>,
}

/// Returns a program's name without its folder or package version. The name is in lower case, because macOS
/// finds a program in any case.
pub fn program(word: &str) -> String {
    let name = word.rsplit('/').next().unwrap_or_default();
    name.split_once('@').map_or(name, |(name, _)| name).to_lowercase()
}

/// Returns what the command runs, or `None` if the command is no wrapper.
pub fn unwrap(argv: &[String]) -> Option<Wrapped<'_>> {
    let (first, arguments) = argv.split_first()?;
    let name = program(first);
    let (_, subcommands, options_with_value, own_operands) =
        WRAPPERS.iter().find(|(names, ..)| listed(names, &name))?;
    let (options, mut rest) = Args::leading(arguments, options_with_value);
    let mut own_options = vec![options];
    if !subcommands.is_empty() {
        let (_, after) = rest.split_first().filter(|(word, _)| listed(subcommands, word))?;
        let (options, after) = Args::leading(after, options_with_value);
        own_options.push(options);
        rest = after;
    }
    let value = |names| own_options.iter().find_map(|options| options.value(names));
    rest = rest.get(*own_operands..)?;
    let script = match (name.as_str(), rest) {
        // `command -v` prints what a name stands for, and runs nothing.
        ("command", _) if value("-v -V").is_some() => return None,
        ("env", _) => value("-S --split-string"),
        ("flock", [option, script, ..]) if listed("-c --command", option) => {
            rest = &[];
            Some(script.as_str())
        }
        _ if *options_with_value == NODE_OPTIONS => value("-c --call"),
        _ => None,
    };
    let mut assignments = Vec::new();
    while let Some((word, after)) = rest.split_first() {
        match word.split_once('=') {
            Some(assignment) if !assignment.0.contains('/') => assignments.push(assignment),
            None if word == "-" || word == "--" => {}
            _ => break,
        }
        rest = after;
    }
    let folder = value("-C -D --chdir --cwd --dir --directory").filter(|folder| !folder.is_empty());
    Some(Wrapped { argv: rest, script, folder, assignments })
}
