//! Finds the files that a goal's commands measure with: recipes, helper scripts and benchmarks.
//!
//! These files are locked, so that a worker cannot improve a result by changing how it is measured.

use std::fmt;
use std::path::Path;

use super::change::{Change, file_name, is_test_path};
use super::invocations::{self, Invocation};
use super::scripts::{files_run_by, path_in_checkout};
use crate::model::makefile::{self, Dialect, Makefile};
use crate::model::text::pattern;

/// One target of a Makefile or justfile, or one script of a `package.json`. The rest of the file may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub file: String,
    name: String,
    format: RecipeFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RecipeFormat {
    Makefile(Dialect),
    PackageJson,
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` in {}", self.name, self.file)
    }
}

impl Recipe {
    /// Returns the recipes that `command` may run. The caller has to check which of them exist.
    pub fn run_by(command: &str) -> Vec<Self> {
        invocations::in_command(command).iter().flat_map(Self::named_in).collect()
    }

    fn named_in(invocation: &Invocation) -> Vec<Self> {
        let format = match invocation.program.as_str() {
            "make" => RecipeFormat::Makefile(Dialect::Make),
            "just" => RecipeFormat::Makefile(Dialect::Just),
            "npm" | "pnpm" | "yarn" | "bun" => RecipeFormat::PackageJson,
            _ => return Vec::new(),
        };
        let files = match (format, invocation.argument_after("-f")) {
            (RecipeFormat::PackageJson, _) => vec!["package.json"],
            (RecipeFormat::Makefile(_), Some(file)) => vec![file],
            (RecipeFormat::Makefile(dialect), None) => dialect.file_names().to_vec(),
        };
        let subfolder = invocation.argument_after("-C").or(invocation.argument_after("--prefix"));
        let folder = invocation.folder.join(subfolder.unwrap_or_default());
        let mut recipes = Vec::new();
        for file in files.into_iter().filter_map(|file| path_in_checkout(&folder.join(file))) {
            for name in invocation.arguments.iter().filter(|word| !word.is_empty() && !word.starts_with('-'))
            {
                recipes.push(Self { file: file.clone(), name: name.clone(), format });
            }
        }
        recipes
    }

    /// Returns the recipe's commands as shell text, given the text of its file.
    pub fn body(&self, file_text: &str) -> Option<String> {
        let commands = self.commands_as_written(file_text)?;
        match self.format {
            RecipeFormat::Makefile(Dialect::Make) => Some(commands.replace("$$", "$")),
            _ => Some(commands),
        }
    }

    /// Whether `change` edits the recipe's commands, or moves or removes its file.
    pub fn is_altered_by(&self, change: &Change) -> bool {
        if !change.paths().contains(&self.file.as_str()) {
            return false;
        }
        change.path() != self.file
            || self.commands_as_written(change.old_text()) != self.commands_as_written(change.new_text())
    }

    /// Returns the recipe's own commands. Prerequisites and variables are left out, because they belong to the
    /// build, which a worker may change.
    fn commands_as_written(&self, file_text: &str) -> Option<String> {
        match self.format {
            RecipeFormat::PackageJson => {
                let manifest: serde_json::Value = serde_json::from_str(file_text).ok()?;
                manifest["scripts"][&self.name].as_str().map(String::from)
            }
            RecipeFormat::Makefile(dialect) => {
                let target = Makefile::parse(file_text, dialect).target(&self.name)?;
                let commands: Vec<&str> =
                    target.commands.iter().map(|command| makefile::without_prefixes(command)).collect();
                Some(commands.join("\n"))
            }
        }
    }
}

/// Returns the paths that the shell text of the file `script` may run, from its own folder or from the top.
pub fn run_from(script: &str, text: &str) -> Vec<String> {
    let own_folder = Path::new(script).parent().unwrap_or(Path::new(""));
    let mut paths = Vec::new();
    for invocation in invocations::in_script(text) {
        let program = invocation.folder.join(&invocation.program);
        paths.extend(path_in_checkout(&program));
        paths.extend(path_in_checkout(&own_folder.join(program)));
        paths.extend(files_run_by(&invocation));
    }
    paths
}

/// Returns the paths that a script in another language may import, from its own folder or from the top.
pub fn imported_by(script: &str, text: &str) -> Vec<String> {
    let script = Path::new(script);
    let extension = script.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let imports = pattern!(r#"\b(?:from|import|require|require_relative)[\s("']+([\w./-]+)"#);
    let mut paths = Vec::new();
    for found in imports.captures_iter(text) {
        let module =
            if extension == "py" { found[1].trim_matches('.').replace('.', "/") } else { found[1].into() };
        for file in [format!("{module}.{extension}"), module] {
            paths.extend(path_in_checkout(&script.with_file_name(&file)));
            paths.extend(path_in_checkout(Path::new(&file)));
        }
    }
    paths
}

/// Whether a file that a measuring script runs is itself there to measure.
///
/// A measuring script also runs the program that is to be improved, so only the path tells the two apart.
pub fn is_helper(path: &str) -> bool {
    let tools_folder = pattern!(r"^(?:scripts?|tools?|\.?ci)/");
    let measuring_word = pattern!(
        r"(?i)(?:^|[/._-])(?:bench[a-z]*|measur[a-z]*|metrics?|perf|check|checker|verify|guard|lint|smoke|coverage|count|size|score|timing|helpers?)(?:$|[/._-])"
    );
    let is_source = pattern!(r"^(?:src|lib|app)/").is_match(path);
    !is_source && (tools_folder.is_match(path) || measuring_word.is_match(path))
}

/// Returns those of `paths` that lie in a benchmark folder which the command `metric` uses.
/// `scripts` are the scripts that the command runs.
pub fn benchmarks<'a>(metric: &str, scripts: &[String], paths: &'a [String]) -> Vec<&'a String> {
    let mut named_paths = scripts.to_vec();
    let mut runs_cargo_bench = false;
    for invocation in invocations::in_command(metric) {
        let mut from_cargo = invocation.words().skip_while(|word| file_name(word) != "cargo");
        runs_cargo_bench |= from_cargo.any(|word| word == "bench" || word == "criterion");
        // The `bench` of `cargo bench` is a subcommand, and names no folder.
        if invocation.program != "cargo" {
            let words = invocation.words().filter_map(|word| path_in_checkout(&invocation.folder.join(word)));
            named_paths.extend(words.map(|path| path + "/"));
        }
    }
    let used_folders: Vec<&str> = named_paths.iter().filter_map(|path| benchmark_folder(path)).collect();
    let is_used = |folder: &str| {
        used_folders.contains(&folder)
            || (runs_cargo_bench && file_name(folder.trim_end_matches('/')) == "benches")
    };
    paths.iter().filter(|path| benchmark_folder(path).is_some_and(is_used)).collect()
}

/// Returns the benchmark folder that `path` lies in, with its closing slash.
fn benchmark_folder(path: &str) -> Option<&str> {
    pattern!(r"^(?:.*/)?(?:bench|benches|benchmarks?|perf)/").find(path).map(|found| found.as_str())
}

/// Returns those of `paths` that are test files, and that `text` names.
pub fn tests_named<'a>(text: &str, paths: &'a [String]) -> Vec<&'a String> {
    paths.iter().filter(|path| is_test_path(path) && text.contains(path.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipe_that_measures_counts() {
        let make = "CC := gcc\nsize: app\n\t@wc -c app\napp:\n\tcc a.c\n";
        let npm = r#"{"scripts":{"size":"du x"},"v":1}"#;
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
    fn the_scripts_of_a_make_target_are_found() {
        let makefile = "size:\n\t@echo $$(./count.sh)\n\t$(PYTHON) tools/sum.py\n";
        let body = Recipe::run_by("make size")[0].body(makefile).unwrap();
        let paths = run_from("Makefile", &body);
        assert!(paths.contains(&"count.sh".into()) && paths.contains(&"tools/sum.py".into()), "{paths:?}");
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
