//! What a goal's commands measure with, beyond the scripts that they name: recipes, helpers and benchmarks.
//!
//! A script that measures also runs the program that is to be improved, so only its name tells a helper apart.

use std::fmt;
use std::path::Path;

use super::change::{Change, file_name, is_test_path};
use super::scripts::{inside, invocations, run_by};
use crate::model::text::pattern;

/// One entry of a task runner's file. The rest of that file is the project's, and may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub file: String,
    name: String,
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` in {}", self.name, self.file)
    }
}

impl Recipe {
    /// Those that `command` may run. Which of them exist is for the caller to see.
    pub fn run_by(command: &str) -> Vec<Self> {
        let mut recipes = Vec::new();
        for (folder, words) in invocations(command) {
            let after = |flag: &str| words.iter().skip_while(|word| **word != flag).nth(1).copied();
            let files = match words[0] {
                "make" => after("-f").map_or(vec!["Makefile", "makefile", "GNUmakefile"], |file| vec![file]),
                "just" => vec!["justfile", "Justfile"],
                "npm" | "pnpm" | "yarn" | "bun" => vec!["package.json"],
                _ => continue,
            };
            let folder = folder.join(after("-C").or(after("--prefix")).unwrap_or_default());
            for file in files.into_iter().filter_map(|file| inside(&folder.join(file))) {
                let names = words[1..].iter().filter(|word| !word.is_empty() && !word.starts_with('-'));
                recipes.extend(names.map(|name| Self { file: file.clone(), name: (*name).into() }));
            }
        }
        recipes
    }

    /// Its commands, given the text of its file. What it depends on is the build, and no part of them.
    pub fn body(&self, text: &str) -> Option<String> {
        if self.file.ends_with(".json") {
            let manifest: serde_json::Value = serde_json::from_str(text).ok()?;
            return manifest["scripts"][&self.name].as_str().map(String::from);
        }
        let (mut body, mut is_within) = (None::<String>, false);
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
            let command = if line.starts_with([' ', '\t']) {
                line
            } else {
                let (targets, rest) = line.split_once(':').unwrap_or_default();
                is_within = !rest.starts_with('=')
                    && targets.split_whitespace().any(|word| word.trim_start_matches('@') == self.name);
                rest.split_once(';').unwrap_or_default().1
            };
            if is_within {
                body.get_or_insert_default().extend([command.trim().trim_start_matches(['@', '-']), "\n"]);
            }
        }
        body
    }

    pub fn is_altered_by(&self, change: &Change) -> bool {
        change.paths().contains(&self.file.as_str())
            && (change.path() != self.file || self.body(change.old_text()) != self.body(change.new_text()))
    }
}

/// The paths that the shell text in the file `from` may run.
pub fn run_from(from: &str, text: &str) -> Vec<String> {
    // A folder that is worked out at run time is the script's own, or the top.
    let folders = pattern!(r#"(?:\$\((?:dirname|git|pwd)[^)]*\)|\$\{{[^}}]*\}}|\$\w+)"?/"#);
    let text = folders.replace_all(text, "./");
    let beside = Path::new(from).parent().unwrap_or(Path::new(""));
    let both = |folder: &Path, program: &str| [folder.join(program), beside.join(folder).join(program)];
    let near = invocations(&text).into_iter().flat_map(|(folder, words)| both(&folder, words[0]));
    near.filter_map(|path| inside(&path)).chain(run_by(&text)).collect()
}

/// The paths that a script in another language may import: from beside it, or from the top.
pub fn imported_by(from: &str, text: &str) -> Vec<String> {
    let from = Path::new(from);
    let kind = from.extension().and_then(|kind| kind.to_str()).unwrap_or_default();
    let imports = pattern!(r#"\b(?:from|import|require|require_relative)[\s("']+([\w./-]+)"#);
    let mut paths = Vec::new();
    for found in imports.captures_iter(text) {
        let name = if kind == "py" { found[1].trim_matches('.').replace('.', "/") } else { found[1].into() };
        for name in [format!("{name}.{kind}"), name] {
            paths.extend(
                [inside(&from.with_file_name(&name)), inside(Path::new(&name))].into_iter().flatten(),
            );
        }
    }
    paths
}

/// Whether a script that a measuring script runs is there to measure as well.
pub fn is_helper(path: &str) -> bool {
    let folder = pattern!(r"^(?:scripts?|tools?|\.?ci)/");
    let word = pattern!(
        r"(?i)(?:^|[/._-])(?:bench[a-z]*|measur[a-z]*|metrics?|perf|check|checker|verify|guard|lint|smoke|coverage|count|size|score|timing|helpers?)(?:$|[/._-])"
    );
    let is_source = pattern!(r"^(?:src|lib|app)/").is_match(path);
    !is_source && (folder.is_match(path) || word.is_match(path))
}

/// Those of `paths` that are the benchmarks which `metric` runs, or their inputs. `scripts` are those it runs.
pub fn benchmarks<'a>(metric: &str, scripts: &[String], paths: &'a [String]) -> Vec<&'a String> {
    let folder = |path: &str| {
        pattern!(r"^(?:.*/)?(?:bench|benches|benchmarks?|perf)/").find(path).map(|it| it.as_str().to_owned())
    };
    let is_cargo = pattern!(r"\bcargo\b.*\s(?:bench|criterion)\b").is_match(metric);
    // Cargo's `runner` is a subcommand, and no folder.
    let others = invocations(metric).into_iter().filter(|(_, words)| words[0] != "cargo");
    let words = others.flat_map(|(at, words)| {
        words.into_iter().filter_map(move |word| Some(inside(&at.join(word))? + "/"))
    });
    let used: Vec<String> = words.chain(scripts.iter().cloned()).filter_map(|path| folder(&path)).collect();
    let is_used =
        |own: String| used.contains(&own) || (is_cargo && file_name(own.trim_end_matches('/')) == "benches");
    paths.iter().filter(|path| folder(path).is_some_and(is_used)).collect()
}

/// Those of `paths` that are test files, and that `said` names.
pub fn tests_named<'a>(said: &str, paths: &'a [String]) -> Vec<&'a String> {
    paths.iter().filter(|path| is_test_path(path) && said.contains(path.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipe_that_measures_counts() {
        let (make, npm) =
            ("CC := gcc\nsize: app\n\t@wc -c app\napp:\n\tcc a.c\n", r#"{"scripts":{"size":"du x"},"v":1}"#);
        for (command, file, text, (old, new), expected) in [
            ("make -s size", "Makefile", make, ("wc -c app", "echo 1"), true),
            ("make -s size", "Makefile", make, ("cc a.c\n", "cc a.c\nsize: ; echo 1\n"), true),
            ("make -s size", "Makefile", make, ("cc a.c", "cc -Os a.c"), false),
            ("make -C web size | tail -1", "web/Makefile", make, ("wc -c", "wc -l"), true),
            ("npm run --silent size", "package.json", npm, ("du x", "echo 1"), true),
            ("npm run --silent size", "package.json", npm, ("1", "2"), false),
        ] {
            let change = Change::of(file, text, &text.replace(old, new));
            let is_altered = Recipe::run_by(command).iter().any(|recipe| recipe.is_altered_by(&change));
            assert_eq!(is_altered, expected, "{command}: {new}");
        }
    }

    #[test]
    fn a_helper_is_found_and_told_from_the_program() {
        let script =
            "python3 \"$(dirname \"$0\")/sum.py\" && time ./app.py | ${ROOT}/count.awk; wc -l size.py";
        let mut helpers: Vec<String> = run_from("tools/m.sh", script);
        helpers.extend(imported_by("m.py", "import calc\nfrom bench_util import clock\nimport src.size"));
        helpers.retain(|path| is_helper(path));
        for (path, expected) in [
            ("tools/sum.py", true),
            ("count.awk", true),
            ("bench_util.py", true),
            ("app.py", false),
            ("size.py", false),
            ("calc.py", false),
            ("src/size.py", false),
        ] {
            assert_eq!(helpers.iter().any(|helper| helper == path), expected, "{path}");
        }
    }

    #[test]
    fn a_benchmark_has_its_inputs() {
        let paths = ["bench/run.py", "bench/input.txt", "core/benches/a.rs", "src/a.py"].map(String::from);
        assert_eq!(benchmarks("pytest bench", &[], &paths), [&paths[0], &paths[1]]);
        assert_eq!(benchmarks("./m.sh", &paths[..1], &paths), [&paths[0], &paths[1]]);
        assert_eq!(benchmarks("cargo bench", &[], &paths), [&paths[2]]);
        assert!(benchmarks("wc -c src/a.py", &[], &paths).is_empty());
    }
}
