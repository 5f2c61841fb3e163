//! Python: which command installs into the checkout's own `.venv`, and whether pytest or unittest runs the
//! tests.

use serde_json::Value;

use super::files::{Files, base_name, strings};
use super::subfolders::is_below;
use super::{Setup, Stack};

const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
pub(super) const PROJECT_FILES: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini", "manage.py"];
const PYTEST_FILES: [&str; 5] =
    ["pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py"];

/// The names under which projects list what their tests need.
const TEST_SETS: [&str; 4] = ["dev", "test", "tests", "testing"];

/// `--verbosity` and `--maxfail` undo a `-q` or an `-x` in the project's own options.
const PYTEST: &str = "-m pytest --verbosity=1 --maxfail=0 --continue-on-collection-errors";

pub(super) fn find(files: &Files) -> Option<Stack> {
    let requirements = requirements(files);
    let manifests = MANIFESTS.into_iter().filter(|path| files.has(path));
    let manifests: Vec<&str> = manifests.chain(requirements.iter().map(String::as_str)).collect();
    let names_pytest = files.first(&PYTEST_FILES).is_some()
        || manifests.iter().chain(&["tox.ini"]).any(|path| files.text(path).contains("pytest"));
    let has_sources =
        ["", "tests", "test"].iter().flat_map(|dir| files.names(dir)).any(|name| name.ends_with(".py"));
    if manifests.is_empty() && !names_pytest && !has_sources {
        return None;
    }
    let tests: Vec<&str> = files.paths().iter().map(String::as_str).filter(|path| is_test(path)).collect();
    let is_django = files.has("manage.py") && files.text("manage.py").contains("django");
    if !names_pytest && !is_django && leaves_tests_to_subfolders(files, &tests) {
        return None;
    }
    let arguments = match unittest(files, &tests) {
        _ if names_pytest => PYTEST.to_owned(),
        _ if is_django => "manage.py test --verbosity=2 --noinput".to_owned(),
        // A project with a manifest and no tests gets pytest, which runs future tests of either style. A few
        // loose scripts get unittest, which needs no install.
        Some(discover) if !tests.is_empty() || manifests.is_empty() => discover,
        _ => PYTEST.to_owned(),
    };
    let setup = setup(files, &requirements, arguments == PYTEST);
    let arguments = if arguments == PYTEST { arguments + &python_files(files, &tests) } else { arguments };
    // `python3` is found through PATH, so that the command still works where the user's own set-up makes no
    // `.venv`.
    let path = if setup.is_some() { r#"PATH="$PWD/.venv/bin:$PATH" "# } else { "" };
    Some(Stack {
        // Both runners exit 5 when they find no tests, which is no failure here.
        verify: format!("{path}python3 {arguments} || [ $? -eq 5 ]"),
        is_guess: !names_pytest && !is_django && (tests.is_empty() || manifests.is_empty()),
        setup,
    })
}

/// Whether the folder has a manifest or requirements, from which set-up may make a `.venv`.
pub(super) fn is_project(files: &Files) -> bool {
    files.first(&MANIFESTS).is_some() || !requirements(files).is_empty()
}

/// Whether every test belongs to a project in a subfolder, which has an environment of its own.
fn leaves_tests_to_subfolders(files: &Files, tests: &[&str]) -> bool {
    let manifests = files.paths().iter().filter_map(|path| path.rsplit_once('/'));
    let dirs: Vec<&str> =
        manifests.filter(|(_, name)| MANIFESTS.contains(name)).map(|(dir, _)| dir).collect();
    let is_workspace = files.toml("pyproject.toml")["tool"]["uv"]["workspace"].is_object();
    !is_workspace && !tests.is_empty() && tests.iter().all(|test| dirs.iter().any(|dir| is_below(test, dir)))
}

/// Whether the project's runner finds the tests in `dir`. The runners look through every subfolder, unless
/// pytest's `testpaths` names only other folders.
pub(super) fn reaches(files: &Files, dir: &str) -> bool {
    let top = dir.split('/').next().unwrap_or(dir);
    let is_wanted = |word: &str| word.split('/').next() == Some(top) || word == ".";
    for config in MANIFESTS.iter().chain(&PYTEST_FILES).chain(&["tox.ini"]) {
        if let Some((_, rest)) = files.text(config).split_once("testpaths") {
            // The list ends at its bracket, or else at the next option or section.
            let list = rest.trim_start_matches([' ', '=']).split([']', '=']).next().unwrap_or_default();
            return list.split(|c: char| c.is_whitespace() || "[,'\"".contains(c)).any(is_wanted);
        }
    }
    true
}

fn is_test(path: &str) -> bool {
    let stem = base_name(path).strip_suffix(".py");
    stem.is_some_and(|stem| {
        stem.starts_with("test_") || stem.ends_with("_test") || stem == "tests" || stem == "test"
    })
}

/// Returns the option that makes pytest run `tests.py` and `test.py`, which it would silently skip. The
/// option is empty where it is not needed.
fn python_files(files: &Files, tests: &[&str]) -> String {
    let mut configs = MANIFESTS.iter().chain(&PYTEST_FILES).chain(&["tox.ini"]);
    // A script of that name may do anything once it is imported, so the name counts only if every such file
    // holds tests.
    let holds_tests = |name: &&str| {
        let mut named = tests.iter().filter(|path| base_name(path) == *name).peekable();
        named.peek().is_some() && named.all(|path| files.text(path).contains("def test"))
    };
    let names: Vec<&str> = ["tests.py", "test.py"].into_iter().filter(holds_tests).collect();
    if names.is_empty() || configs.any(|path| files.text(path).contains("python_files")) {
        return String::new();
    }
    format!(" -o 'python_files=test_*.py *_test.py {}'", names.join(" "))
}

/// Returns the arguments with which unittest finds all these tests, or `None` if it cannot find them all.
fn unittest(files: &Files, tests: &[&str]) -> Option<String> {
    let is_unittest = |path: &&str| {
        let text = files.text(path);
        base_name(path).starts_with("test") && !text.contains("pytest") && !text.lines().any(is_pytest_style)
    };
    if !tests.iter().all(is_unittest) {
        return None;
    }
    // Discovery descends only into packages.
    let reaches = |start: &str| {
        tests.iter().all(|path| {
            let mut below = path.match_indices('/').map(|(at, _)| at).filter(|at| *at >= start.len());
            path.starts_with(start) && below.all(|at| files.has(&format!("{}/__init__.py", &path[..at])))
        })
    };
    let start = ["", "tests/", "test/", "src/"].into_iter().find(|start| reaches(start))?;
    Some(format!("-m unittest discover -v{}{start}", if start.is_empty() { "" } else { " -s " }))
}

/// Whether the line starts a test function, or a test class with no base. unittest would silently skip both.
fn is_pytest_style(line: &str) -> bool {
    line.trim_start_matches("async ").starts_with("def test")
        || line.starts_with("class Test") && !line.contains('(')
}

fn requirements(files: &Files) -> Vec<String> {
    let of_set = |set: &str| {
        ["requirements-*.txt", "requirements_*.txt", "*-requirements.txt", "requirements/*.txt"]
            .map(|form| form.replace('*', set))
    };
    let main = ["requirements.txt", "requirements/base.txt"].map(str::to_owned);
    main.into_iter().chain(TEST_SETS.into_iter().flat_map(of_set)).filter(|path| files.has(path)).collect()
}

fn setup(files: &Files, requirements: &[String], needs_pytest: bool) -> Option<Setup> {
    let project = files.toml("pyproject.toml");
    let lockfile = if files.has("pyproject.toml") { files.first(&["uv.lock", "poetry.lock"]) } else { None };
    let mut command;
    let install;
    if lockfile == Some("uv.lock") {
        command = uv(&project);
        install = "uv pip install --python .venv";
    } else if lockfile.is_some() || project["tool"]["poetry"].is_object() {
        command = poetry(&project);
        install = ".venv/bin/python -m pip install";
    } else {
        return pip(files, &project, requirements, needs_pytest);
    }
    let input = lockfile.unwrap_or("pyproject.toml");
    if needs_pytest {
        // A lockfile may hold pytest in a set that is not installed, so the command looks for pytest in
        // `.venv`.
        command += &format!(" && {{ [ -x .venv/bin/pytest ] || {install} pytest; }}");
    }
    Some(Setup { command, inputs: vec![input.to_owned()], is_frozen: lockfile.is_some() })
}

fn uv(project: &Value) -> String {
    let scope = if project["tool"]["uv"]["workspace"].is_object() { " --all-packages" } else { "" };
    let extras = options("--extra", &project["project"]["optional-dependencies"]);
    let groups = options("--group", &project["dependency-groups"]);
    format!("UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen{scope}{extras}{groups}")
}

fn poetry(project: &Value) -> String {
    // Poetry installs into the active environment, or where the user's settings say. These variables make it
    // use the checkout's `.venv`.
    let confined = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true";
    let tool = &project["tool"]["poetry"];
    let extras = options("--extras", &project["project"]["optional-dependencies"])
        + &options("--extras", &tool["extras"]);
    let groups = options("--with", &tool["group"]);
    format!("{confined} poetry install --no-interaction{extras}{groups}")
}

/// Returns the set-up of a project without a lockfile, or `None` if there is nothing to install.
fn pip(files: &Files, project: &Value, requirements: &[String], needs_pytest: bool) -> Option<Setup> {
    let mut wanted: String = requirements.iter().map(|path| format!(" -r {path}")).collect();
    let extras = &project["project"]["optional-dependencies"];
    let has_src = project["project"].is_object() && !files.names("src").is_empty();
    if project["build-system"].is_object() || files.has("setup.py") || has_src {
        // Extras in setup.py cannot be read, so all the usual names are given. pip only warns of those that
        // do not exist.
        let sets: Vec<&str> =
            if project["project"].is_object() { test_sets(extras).collect() } else { TEST_SETS.into() };
        wanted += &if sets.is_empty() { " -e .".to_owned() } else { format!(" -e '.[{}]'", sets.join(",")) };
    } else {
        // An application is not laid out for building, so only its dependencies are installed.
        let listed = strings(&project["project"]["dependencies"])
            .chain(test_sets(extras).flat_map(|set| strings(&extras[set])));
        wanted.extend(
            listed.filter(|name| !name.starts_with('-')).map(|name| format!(" {}", shell_words::quote(name))),
        );
    }
    let groups = options("--group", &project["dependency-groups"]);
    wanted = format!("{wanted}{groups}{}", if needs_pytest { " pytest" } else { "" });
    if wanted.is_empty() {
        return None;
    }
    let command = if project["tool"]["uv"].is_object() {
        format!("uv venv --allow-existing .venv && uv pip install --python .venv{wanted}")
    } else {
        let install = ".venv/bin/python -m pip install";
        let upgrade = if groups.is_empty() { String::new() } else { format!("{install} 'pip>=25.1' && ") };
        // `.venv` gets a .gitignore, because files that git does not ignore would be committed, or removed
        // after a check.
        format!("python3 -m venv .venv && echo '*' > .venv/.gitignore && {upgrade}{install}{wanted}")
    };
    let manifests = MANIFESTS.into_iter().filter(|path| files.has(path)).map(str::to_owned);
    Some(Setup { command, inputs: manifests.chain(requirements.iter().cloned()).collect(), is_frozen: false })
}

fn test_sets(table: &Value) -> impl Iterator<Item = &'static str> {
    TEST_SETS.into_iter().filter(|set| table.get(set).is_some())
}

/// Returns the option once for each of the table's test sets.
fn options(option: &str, table: &Value) -> String {
    test_sets(table).map(|set| format!(" {option} {set}")).collect()
}
