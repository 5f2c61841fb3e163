//! Finds the projects in a repository's subfolders that no command above them would test.
//!
//! All these projects are tested, whichever folder a run was started in, since its change may touch any of
//! them.

use std::collections::BTreeSet;

use super::files::{Files, base_name, join};
use super::{Detected, LANGUAGES, Language, Stack, combine, recipes, run_all, test_files};

/// Folders whose manifests belong to examples, documentation or test data.
const NO_PROJECTS: &str = "__tests__ bench benches benchmark benchmarks demo demos doc docs e2e example examples \
    fuzz sample samples spec template templates test tests";

/// Parts of a mobile app, which only that app's own tools can build.
const APP_PARTS: [&str; 2] = ["android", "ios"];

/// Returns the commands of the top folder, joined with the commands of the projects below it.
pub(super) fn detect(files: &Files) -> Detected {
    let stacks = || LANGUAGES.iter().filter_map(|language| (language.find)(files)).collect::<Vec<_>>();
    let has_runner = stacks().iter().any(|stack| !stack.is_guess);
    let recipe = recipes::find(files);
    let top_is_tested = has_runner || recipe.is_some();
    let mut top = combine(stacks(), recipe);
    let mut projects: Vec<(&str, Detected)> = Vec::new();
    for dir in candidates(files) {
        let is_in_a_project = top_is_tested || projects.iter().any(|(above, _)| is_below(dir, above));
        if !is_named_by_the_top(files, dir, has_runner)
            && let Some(found) = project(files, dir, is_in_a_project)
        {
            projects.push((dir, found));
        }
    }
    if projects.is_empty() {
        return top;
    }
    let is_elsewhere = |path: &&String| !projects.iter().any(|(dir, _)| is_below(path, dir));
    let own_paths: Vec<String> = files.paths().iter().filter(is_elsewhere).cloned().collect();
    if !top_is_tested && test_files::first_in(files, &own_paths).is_none() {
        // The top holds only tools. Its guessed runner is dropped, since it would also collect the projects'
        // tests.
        top.verify = None;
    }
    join_all(top, projects)
}

/// Returns the folders that hold a manifest or recipes, each before its subfolders.
pub(super) fn candidates<'a>(files: &'a Files) -> BTreeSet<&'a str> {
    let is_manifest = |name: &str| {
        recipes::is_recipe_file(name) || LANGUAGES.iter().any(|language| language.manifests.contains(&name))
    };
    let is_submodule = |dir: &str| files.names(dir).iter().any(|name| name == ".git");
    let mut found = BTreeSet::new();
    for (dir, name) in files.paths().iter().filter_map(|path| path.rsplit_once('/')) {
        if is_manifest(name)
            && !dir.split('/').any(|part| NO_PROJECTS.split(' ').any(|other| other == part))
            && !folders_above(&join(dir, name)).skip(1).any(is_submodule)
        {
            found.insert(dir);
        }
    }
    found
}

/// Returns the commands for one folder, which are to be run in that folder. A folder inside a tested project
/// counts only if it has tests of its own.
fn project(files: &Files, dir: &str, is_in_a_project: bool) -> Option<Detected> {
    let is_in_an_app = folders_above(dir).any(|above| {
        let is_app = ["package.json", "pubspec.yaml"].iter().any(|name| files.has(&join(above, name)));
        is_app && APP_PARTS.iter().any(|part| is_below(&join(dir, ""), &join(above, part)))
    });
    if is_in_an_app {
        return None;
    }
    files.within(dir, |own| {
        let mut stacks = Vec::new();
        let mut is_member = false;
        for language in LANGUAGES.iter().filter(|language| own.first(language.manifests).is_some()) {
            let Some(stack) = (language.find)(own) else { continue };
            if is_reached(files, dir, language, &stack) {
                is_member = true;
            } else {
                stacks.push(stack);
            }
        }
        let has_runner = stacks.iter().any(|stack| !stack.is_guess);
        let recipe = if is_in_a_project || is_member { None } else { recipes::find(own) };
        let is_wanted = (has_runner && !is_in_a_project) || has_tests(own);
        let found = combine(stacks, recipe);
        if is_wanted && found.verify.is_some() { Some(found) } else { None }
    })
}

/// Whether the same language's runner in a folder above runs this folder's tests too.
fn is_reached(files: &Files, dir: &str, language: &Language, stack: &Stack) -> bool {
    folders_above(dir).any(|above| {
        let relative = dir[above.len()..].trim_start_matches('/');
        files.within(above, |outer| {
            let is_project = above.is_empty() || outer.first(language.manifests).is_some();
            let has_runner = is_project && (language.find)(outer).is_some_and(|outer| !outer.is_guess);
            has_runner && (stack.is_guess || (language.reaches)(outer, relative))
        })
    })
}

/// Whether the recipe or script that tests the top folder goes into this folder by name.
fn is_named_by_the_top(files: &Files, dir: &str, has_runner: bool) -> bool {
    let names_folder = |line: &str| {
        let mut words = line.split(|c: char| c.is_whitespace() || "=;&()'\"".contains(c));
        line.contains("test") && words.any(|word| word.trim_start_matches("./").trim_end_matches('/') == dir)
    };
    if has_runner {
        files.json("package.json")["scripts"]["test"].as_str().is_some_and(names_folder)
    } else {
        recipes::test_commands(files).iter().any(|line| names_folder(line))
    }
}

fn has_tests(files: &Files) -> bool {
    // Java's tests lie deeper than the walk goes, and Rust's are inside its sources, so both have a test of
    // their own here.
    let holds_tests = |path: &String| {
        path.ends_with("src/test") || (base_name(path).ends_with(".rs") && files.text(path).contains("test]"))
    };
    test_files::first_in(files, files.paths()).is_some() || files.paths().iter().any(holds_tests)
}

fn join_all(top: Detected, projects: Vec<(&str, Detected)>) -> Detected {
    let mut verifies = Vec::from_iter(top.verify);
    let mut setups = Vec::from_iter(top.setup);
    let mut lockfiles = top.lockfiles;
    for (dir, project) in projects {
        verifies.extend(project.verify.map(|command| in_folder(dir, &command)));
        setups.extend(project.setup.map(|command| format!("({})", in_folder(dir, &command))));
        lockfiles.extend(project.lockfiles.iter().map(|file| join(dir, file)));
    }
    Detected {
        verify: run_all(verifies),
        setup: if setups.is_empty() { None } else { Some(setups.join(" && ")) },
        lockfiles,
    }
}

pub(super) fn in_folder(dir: &str, command: &str) -> String {
    let dir = shell_words::quote(&format!("./{dir}")).into_owned();
    // Without the braces, what follows a `;` or a `||` would run even if the folder were gone.
    if command.contains([';', '|']) {
        format!("cd {dir} && {{ {command}; }}")
    } else {
        format!("cd {dir} && {command}")
    }
}

/// Returns the top, and then each folder on the way to this path.
pub(super) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    [""].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[..at]))
}

pub(super) fn is_below(path: &str, dir: &str) -> bool {
    path.strip_prefix(dir).is_some_and(|rest| rest.starts_with('/'))
}
