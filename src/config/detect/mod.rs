//! Works out how to set a project up, run its tests and lint it, from its files alone.
//!
//! Only `examine` touches the disk. `docs/settings.md` states what the commands promise.

mod compiled;
mod files;
mod linters;
mod node;
mod python;
mod recipes;
mod runners;
mod script;
mod shell;
mod subfolders;
mod test_files;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use files::Files;
pub use linters::{Formatter, Linters, Program, linters, program_of};
pub use test_files::{find_test_file, has_tests};

/// Bash command lines for the root of a fresh checkout. They hold for the tree that was examined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Detected {
    pub verify: Option<String>,
    pub setup: Option<String>,
    /// The root-relative paths whose change means that set-up must run again.
    pub lockfiles: Vec<String>,
}

/// Examines a directory, leaving out the files that a fresh checkout of it would lack.
pub fn detect(root: &Path) -> Detected {
    examine(root, subfolders::detect)
}

fn examine<T>(root: &Path, look: impl FnOnce(&Files) -> T) -> T {
    // Ignored files are left out. An install from an ignored lockfile would work here and fail in every other
    // checkout.
    let git = git2::Repository::open(root).ok().and_then(|repo| Some((repo.index().ok()?, repo)));
    let is_local = |path: &str| {
        git.as_ref().is_some_and(|(index, repo)| {
            repo.is_path_ignored(path).unwrap_or(false) && index.get_path(Path::new(path), 0).is_none()
        })
    };
    let read = |path: &str| {
        // Only regular files are read, since opening a named pipe would block.
        let file = root.join(path);
        if file.is_file() && !is_local(path) { fs::read(file).ok() } else { None }
    };
    let list = |dir: &str| {
        let entries = fs::read_dir(root.join(dir)).into_iter().flatten().flatten();
        // A linked directory is left out, since it may lead out of the project or form a loop.
        let is_linked_dir = |path: &Path| path.is_symlink() && path.is_dir();
        let own = entries.filter(|entry| !is_linked_dir(&entry.path()));
        own.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    };
    look(&Files::new(&read, &list))
}

struct Language {
    /// The files that make a subfolder a project.
    manifests: &'static [&'static str],
    find: fn(&Files) -> Option<Stack>,
    /// Whether a project's command also runs the tests of the project in the given subfolder.
    reaches: fn(&Files, &str) -> bool,
}

const LANGUAGES: [Language; 5] = [
    Language { manifests: &["Cargo.toml"], find: compiled::cargo, reaches: compiled::cargo_reaches },
    Language {
        manifests: &["go.mod", "go.work"],
        find: compiled::go,
        reaches: |files, _| files.has("go.work"),
    },
    Language { manifests: &compiled::JVM_MANIFESTS, find: compiled::jvm, reaches: |_, _| true },
    Language { manifests: &python::PROJECT_FILES, find: python::find, reaches: python::reaches },
    Language { manifests: &["package.json"], find: node::find, reaches: node::reaches },
];

/// The commands for one language of a project.
struct Stack {
    verify: String,
    /// The project names no runner, so `verify` is used only where nothing better is known.
    is_guess: bool,
    setup: Option<Setup>,
}

struct Setup {
    command: String,
    /// The files whose change means that the command must run again.
    inputs: Vec<String>,
    /// The command installs from a lockfile, and so is known to be repeatable.
    is_frozen: bool,
}

/// Joins the commands of a folder's languages. A language's own runner is preferred to a recipe, because a
/// recipe cannot be told to name its tests or to go on after a failure.
fn combine(mut stacks: Vec<Stack>, recipe: Option<String>) -> Detected {
    let commands = |is_guess: bool| {
        let chosen = stacks.iter().filter(|stack| stack.is_guess == is_guess);
        run_all(chosen.map(|stack| stack.verify.clone()).collect())
    };
    let declared = commands(false);
    let guessed = commands(true);
    if declared.is_some() {
        // The set-up of a guessed language is dropped, so that a requirements.txt for the docs cannot fail
        // set-up. A set-up with a lockfile stays, since builds and commit hooks often need it.
        stacks.retain(|stack| !stack.is_guess || stack.setup.as_ref().is_some_and(|setup| setup.is_frozen));
    }
    let setups: Vec<Setup> = stacks.into_iter().filter_map(|stack| stack.setup).collect();
    let steps: Vec<&str> = setups.iter().map(|setup| setup.command.as_str()).collect();
    Detected {
        verify: declared.or(recipe).or(guessed),
        setup: if steps.is_empty() { None } else { Some(steps.join(" && ")) },
        lockfiles: setups.into_iter().flat_map(|setup| setup.inputs).collect(),
    }
}

/// Returns one command line that runs every command, and fails if any of them failed.
fn run_all(mut commands: Vec<String>) -> Option<String> {
    if commands.len() < 2 {
        return commands.pop();
    }
    let steps: Vec<String> = commands.iter().map(|command| format!("({command}) || failed=1")).collect();
    Some(format!("failed=0; {}; exit $failed", steps.join("; ")))
}
