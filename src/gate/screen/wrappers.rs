//! Programs whose job is to run another one, and where in their arguments that one starts.

use super::args::Args;
use super::listed;

/// Names, the subcommands that run a program, the options with a value, and the operands before the program.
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
    ("npx pnpx bunx", "", NODE, 0),
    ("npm pnpm yarn bun", "exec x dlx", NODE, 0),
    ("uvx", "", PYTHON, 0),
    ("uv poetry pipenv pdm hatch rye pipx pixi", "run", PYTHON, 0),
    ("conda mamba micromamba", "run", "-n --name -p --prefix --cwd", 0),
    ("bundle rbenv pyenv asdf", "exec", "", 0),
    ("direnv", "exec", "", 1),
    ("rustup", "run", "", 1),
];
const NODE: &str = "-p --package -c --call -C --dir --cwd --prefix --filter -F --workspace";
const PYTHON: &str = "--with -w --with-requirements --with-editable --from --spec -p --python --extra --group \
    --only-group --no-group --package --project --directory -C --env-file --index --index-url -e --environment";

pub struct Wrapped<'a> {
    /// The words of the command that is run.
    pub argv: &'a [String],
    /// Shell text that is run, with `argv` after it.
    pub script: Option<&'a str>,
    pub folder: Option<&'a str>,
    pub assignments: Vec<(&'a str, &'a str)>,
}

/// A program's name without its folder or a package version, in lower case as macOS would find it.
pub fn program(word: &str) -> String {
    let name = word.rsplit('/').next().unwrap_or_default();
    name.split_once('@').map_or(name, |(name, _)| name).to_lowercase()
}

/// What this command runs, if it is a wrapper.
pub fn unwrap(argv: &[String]) -> Option<Wrapped<'_>> {
    let (first, arguments) = argv.split_first()?;
    let name = program(first);
    let (_, subcommands, valued, skipped) = WRAPPERS.iter().find(|(names, ..)| listed(names, &name))?;
    let (options, mut rest) = Args::leading(arguments, valued);
    let mut all = vec![options];
    if !subcommands.is_empty() {
        let (_, after) = rest.split_first().filter(|(word, _)| listed(subcommands, word))?;
        let (options, after) = Args::leading(after, valued);
        all.push(options);
        rest = after;
    }
    let value = |names| all.iter().find_map(|options| options.value(names));
    rest = rest.get(*skipped..)?;
    let script = match (name.as_str(), rest) {
        // These only say what a name stands for.
        ("command", _) if value("-v -V").is_some() => return None,
        ("env", _) => value("-S --split-string"),
        ("flock", [option, script, ..]) if listed("-c --command", option) => {
            rest = &[];
            Some(script.as_str())
        }
        _ => value("-c --call").filter(|_| *valued == NODE),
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
