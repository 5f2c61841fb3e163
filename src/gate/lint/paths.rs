//! Finds the file that a diagnostic is about. A tool gives a path from the folder in which it ran, and a script may
//! run it anywhere.

use std::collections::HashMap;

use super::diagnostic::LintRun;
use crate::gate::change::file_name;
use crate::gate::invocations;

/// Gives each diagnostic its path from the top of the repository, which has these `files`. A path that could mean
/// several files, or none, stays as it is.
pub fn locate(run: &mut LintRun, command: &str, files: &[String]) {
    let mut by_name = HashMap::<&str, Vec<&str>>::new();
    for file in files {
        by_name.entry(file_name(file)).or_default().push(file);
    }
    let folders = folders_in(command);
    for found in &mut run.diagnostics {
        let namesakes = by_name.get(file_name(&found.path)).map_or(&[][..], Vec::as_slice);
        if let Some(file) = file_meant(&found.path, namesakes, &folders) {
            found.path = file.into();
        }
    }
}

/// Returns the folders in which the command may run its tools, such as `web` for `cd web` or `make -C web`.
fn folders_in(command: &str) -> Vec<String> {
    let mut folders = Vec::new();
    for invocation in invocations::in_command(command) {
        folders.push(invocation.folder.to_string_lossy().into_owned());
        for option in ["-C", "--prefix", "--dir", "--cwd", "--directory", "--workspace", "-w"] {
            folders.extend(invocation.argument_after(option).map(String::from));
        }
    }
    folders.retain(|folder| !folder.is_empty());
    folders
}

fn file_meant<'a>(path: &str, namesakes: &[&'a str], folders: &[String]) -> Option<&'a str> {
    let path = path.trim_start_matches("../");
    let in_folders = folders
        .iter()
        .map(|folder| format!("{}/{path}", folder.trim_start_matches("./").trim_end_matches('/')));
    for wanted in in_folders.chain([path.to_owned()]) {
        if let Some(file) = namesakes.iter().find(|file| **file == wanted) {
            return Some(file);
        }
    }
    let ending = format!("/{path}");
    let mut fitting = namesakes.iter().filter(|file| file.ends_with(&ending));
    let first = fitting.next()?;
    if fitting.all(|other| other == first) { Some(first) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::lint::diagnostic::Diagnostic;

    #[test]
    fn a_path_is_found_from_the_folder_of_the_command_or_by_its_ending() {
        let files =
            ["src/a.ts", "web/src/a.ts", "web/src/b.ts", "web/src/c.ts", "api/src/c.ts"].map(String::from);
        for (command, printed, expected) in [
            ("tsc", "src/a.ts", "src/a.ts"),
            ("cd ./web && tsc", "src/a.ts", "web/src/a.ts"),
            ("cd web && eslint .", "web/src/a.ts", "web/src/a.ts"),
            ("cd web && tsc", "../api/src/c.ts", "api/src/c.ts"),
            ("make -C api/ lint", "src/c.ts", "api/src/c.ts"),
            ("make lint", "src/b.ts", "web/src/b.ts"),
            ("make lint", "src/c.ts", "src/c.ts"),
            ("make lint", "dist/d.js", "dist/d.js"),
        ] {
            let mut run =
                LintRun { diagnostics: vec![Diagnostic::unformatted(printed)], ..LintRun::default() };
            locate(&mut run, command, &files);
            assert_eq!(run.diagnostics[0].path, expected, "{command}");
        }
    }
}
