//! Gives a checkout a Python environment that stands in for the user's.
//!
//! The user's environment may import the project from their own checkout, and an install would change it.
//! The stand-in is an empty virtual environment that reads the user's packages from where they are, imports
//! the project from this checkout, and takes all new installs.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use regex::Captures;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::gate::measuring_files::Recipe;
use crate::gate::scripts;
use crate::model::{Problem, text};
use crate::process::{self, Job, OWN_PYTHON, Site};

/// A script that prints an [`Environment`]. Its first line keeps a project's modules from hiding the standard ones.
const DESCRIBE: &str = "import sys; sys.path[:] = filter(None, sys.path)
import json, os, site, sys, sysconfig
packages = site.getsitepackages()
scripts = [sysconfig.get_path('scripts')]
if site.ENABLE_USER_SITE:
    packages.insert(0, site.getusersitepackages())
    scripts.insert(0, os.path.join(site.getuserbase(), 'bin'))
print(json.dumps({'prefix': sys.prefix, 'python': sys.executable, 'packages': packages, 'scripts': scripts}))";

/// A project that has one of these files may well install packages.
const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The file in a stand-in that puts the user's installed packages on the import path. Python reads `.pth` files in
/// the order of their names, and the `!` puts this file first, since the others may import those packages.
const USERS_PACKAGES: &str = "!autopilot.pth";

/// The file that marks a stand-in as complete. It is written last, so that an incomplete stand-in is made again.
const DONE: &str = "autopilot-stands-in";

/// Where an interpreter says that it finds its packages and scripts.
#[derive(Deserialize)]
struct Environment {
    prefix: PathBuf,
    python: PathBuf,
    packages: Vec<PathBuf>,
    scripts: Vec<PathBuf>,
}

/// The outcome of asking an interpreter for its environment.
enum Described {
    Working(Environment),
    /// The interpreter failed with this message.
    Broken(String),
}

/// Makes the stand-in for the Python on the user's PATH, if this checkout needs a stand-in and has none yet.
pub async fn prepare(site: &Site, has_python_files: impl AsyncFnOnce() -> Result<bool>) -> Result<()> {
    let own = site.top.join(OWN_PYTHON);
    let Some(python) = process::find_program("python3").or_else(|| process::find_program("python")) else {
        return Ok(());
    };
    if own.join(DONE).exists() {
        return Ok(());
    }
    // An environment inside the user's checkout is taken off the PATH, with all its tools. A project in any language
    // may need those tools, so such an environment gets a stand-in even where there is no Python file.
    let is_in_users_checkout = site.in_users_checkout(&python).is_some();
    if !is_in_users_checkout && !has_python_files().await? {
        return Ok(());
    }
    let Described::Working(environment) = describe(&python, site).await? else { return Ok(()) };
    let may_install = MANIFESTS.iter().any(|name| site.top.join(name).exists());
    if may_install || is_environment(&environment.prefix) || imports_users_code(&environment.packages, site) {
        build(&environment, &own, site).await?;
    }
    Ok(())
}

/// Links the stand-in at the path that the user's active environment has in the project, unless set-up has made
/// something there. Returns that path. Commands may use the path, as `.venv/bin/pytest` does.
pub fn link_under_users_name(site: &Site) -> Result<Option<String>> {
    let active = process::var("VIRTUAL_ENV").and_then(|folder| site.in_users_checkout(Path::new(&folder)));
    let Some(name) = active else { return Ok(None) };
    let own = site.top.join(OWN_PYTHON);
    let link = site.top.join(&name);
    if !own.exists() || link.symlink_metadata().is_ok() || !link.parent().is_some_and(Path::is_dir) {
        return Ok(None);
    }
    symlink(own, &link).with_context(|| format!("cannot make {}", link.display()))?;
    Ok(Some(name.to_string_lossy().into()))
}

/// Makes a stand-in at `place` for the environment of `python`.
pub async fn stand_in_for(python: &Path, place: &Path, site: &Site) -> Result<()> {
    match describe(python, site).await? {
        Described::Working(environment) => build(&environment, place, site).await,
        Described::Broken(complaint) => Err(cannot_stand_in(python, &complaint).into()),
    }
}

/// Fails if the command would test the user's checkout and not this one. That happens when the command, or a script
/// that it runs, names by its full path an environment that imports the user's code.
pub fn check_command(command: &str, site: &Site) -> Result<(), Problem> {
    let text = with_scripts(command, site);
    for found in text::pattern!(r#"(?:^|[\s"'=:(])(/[^\s"':;&|]+)/bin\b"#).captures_iter(&text) {
        let folder = Path::new(&found[1]);
        if is_environment(folder) && imports_users_code(&package_folders(folder), site) {
            let message = format!(
                "the checks would test your own checkout and not the run's: a command names the environment {}, \
                 which has an editable install of your checkout",
                folder.display()
            );
            let hint =
                "activate that environment before you start autopilot, and name its programs without a path";
            return Err(Problem::usage(message).hint(hint));
        }
    }
    Ok(())
}

/// Whether `folder` is a virtual environment or a conda environment.
pub fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir()
}

/// Whether an environment in the checkout imports the user's own code.
pub fn is_copy_of_users(environment: &Path, site: &Site) -> bool {
    imports_users_code(&package_folders(environment), site)
}

/// Returns the command as it will run, followed by the text of the scripts and Makefiles that it runs. Paths into the
/// user's checkout are redirected in the command, but not in those files, which run as they are.
fn with_scripts(command: &str, site: &Site) -> String {
    let mut files = scripts::run_by(command);
    files.extend(Recipe::run_by(command).into_iter().map(|recipe| recipe.file));
    let mut text = site.redirect_command(&expand_home(command));
    for file in files {
        let path = site.top.join(file);
        // A stand-in's own scripts name the user's environment on purpose.
        if path.ancestors().any(is_environment) {
            continue;
        }
        text.push('\n');
        text.push_str(&expand_home(&fs::read_to_string(path).unwrap_or_default()));
    }
    text
}

/// Writes out the home folder, wherever the text of a script or a Makefile refers to it.
fn expand_home(text: &str) -> String {
    let home = process::var("HOME").unwrap_or_default();
    let mut text = text.replace("~/", "$HOME/");
    for variable in ["$HOME", "${HOME}", "$(HOME)"] {
        text = text.replace(variable, &home);
    }
    text
}

/// Asks the interpreter `python` for its environment.
async fn describe(python: &Path, site: &Site) -> Result<Described> {
    // A version manager chooses the interpreter by the current folder, so run in the user's checkout.
    let folder = site.users.first().unwrap_or(&site.top);
    let job = Job::new(python).args(["-B", "-c", DESCRIBE]).cwd(folder).limit(TIME_LIMIT).plumbing();
    let output = job.output().await?;
    if !output.ok() {
        return Ok(Described::Broken(output.error_text()));
    }
    // The environment's start-up code may print too, so only the last line is the answer.
    match serde_json::from_str(output.text().lines().last().unwrap_or_default()) {
        Ok(environment) => Ok(Described::Working(environment)),
        Err(error) => Err(cannot_stand_in(python, &error.to_string()).into()),
    }
}

fn cannot_stand_in(python: &Path, complaint: &str) -> Problem {
    let message = format!(
        "the checkout needs a Python environment of its own, or its checks could import your checkout through an \
         editable install, and {} cannot make one with venv: {complaint}",
        python.display()
    );
    Problem::failed(message).hint("fix that environment, or start autopilot with another one active")
}

/// Makes a stand-in for `environment` at `place`, replacing whatever is there.
async fn build(environment: &Environment, place: &Path, site: &Site) -> Result<()> {
    let create = Job::new(&environment.python).args(["-I", "-B", "-m", "venv", "--clear", "--without-pip"]);
    let output = create.args([place]).limit(TIME_LIMIT).plumbing().output().await?;
    if output.ok()
        && let Some(own_packages) = package_folders(place).pop()
    {
        return fill(environment, place, &own_packages, site)
            .with_context(|| format!("cannot write {}", place.display()));
    }
    Err(cannot_stand_in(&environment.python, &output.error_text()).into())
}

/// Turns the empty virtual environment at `place` into a stand-in.
fn fill(environment: &Environment, place: &Path, own_packages: &Path, site: &Site) -> io::Result<()> {
    write_import_paths(environment, own_packages, site)?;
    write_scripts(environment, &place.join("bin"))?;
    fs::write(place.join(".gitignore"), "*\n")?;
    fs::write(place.join(DONE), "")
}

/// Returns the `site-packages` folders of an environment.
fn package_folders(environment: &Path) -> Vec<PathBuf> {
    let versions = entries(&environment.join("lib"));
    versions.map(|version| version.join("site-packages")).filter(|folder| folder.is_dir()).collect()
}

/// Returns the paths in a folder. A folder that cannot be read has none.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the files with which installers extend the import path, and their text. An editable install consists of
/// such files.
fn path_files(packages: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for path in entries(packages) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_path_list = name.ends_with(".pth") && name != USERS_PACKAGES;
        let is_import_hook = name.starts_with('_') && name.contains("editable") && name.ends_with(".py");
        if (is_path_list || is_import_hook)
            && let Ok(text) = fs::read_to_string(&path)
        {
            files.push((path, text));
        }
    }
    files
}

/// Finds the packages that were installed as copies from the user's checkout, and returns their source folders in
/// this checkout.
fn copied_projects(packages: &Path, site: &Site) -> Vec<PathBuf> {
    entries(packages)
        .filter(|path| path.extension().is_some_and(|extension| extension == "dist-info"))
        .filter_map(|dist_info| site.counterpart(&copied_from(&dist_info)?))
        .filter(|folder| folder.is_dir())
        .collect()
}

/// Returns the local folder that a package was installed from, unless the install is editable.
fn copied_from(dist_info: &Path) -> Option<PathBuf> {
    let origin: Value = serde_json::from_slice(&fs::read(dist_info.join("direct_url.json")).ok()?).ok()?;
    if origin["dir_info"]["editable"] == true {
        return None;
    }
    Url::parse(origin["url"].as_str()?).ok()?.to_file_path().ok()
}

/// Whether any of these `site-packages` folders has an install of the user's checkout, editable or copied.
fn imports_users_code(packages: &[PathBuf], site: &Site) -> bool {
    packages.iter().any(|packages| {
        !copied_projects(packages, site).is_empty()
            || path_files(packages).iter().any(|(_, text)| redirect(text, site) != *text)
    })
}

/// Returns the text of a `.pth` file or an import hook, with the user's checkout replaced by this checkout.
fn redirect(text: &str, site: &Site) -> String {
    let replace = |found: &Captures<'_>| match site.counterpart(Path::new(&found[2])) {
        Some(own) => format!("{}{}", &found[1], own.display()),
        None => found[0].to_owned(),
    };
    text::pattern!(r#"(?m)(^|["'])(/[^"'\r\n]*)"#).replace_all(text, replace).into_owned()
}

/// Makes the stand-in import the project from this checkout, and all other packages from the user's environment.
fn write_import_paths(environment: &Environment, own_packages: &Path, site: &Site) -> io::Result<()> {
    let users_folders: Vec<&PathBuf> = environment.packages.iter().filter(|folder| folder.is_dir()).collect();
    let mut import_path = Vec::new();
    // Python prefers the first folder, so that folder's files are written last, over any of the same name.
    for packages in users_folders.iter().rev() {
        for project in copied_projects(packages, site) {
            let src = project.join("src");
            import_path.push(if src.is_dir() { src } else { project });
        }
        for (path, mut text) in path_files(packages) {
            if path.extension().is_some_and(|extension| extension == "pth") {
                text = text.lines().map(|line| absolute_line(line, packages) + "\n").collect();
            }
            fs::write(own_packages.join(path.file_name().unwrap_or_default()), redirect(&text, site))?;
        }
    }
    // This checkout's projects come first, so that they hide the copies in the user's environment.
    import_path.extend(users_folders.into_iter().cloned());
    let lines: String = import_path.iter().map(|folder| format!("{}\n", folder.display())).collect();
    fs::write(own_packages.join(USERS_PACKAGES), lines)
}

/// Makes a line of a `.pth` file absolute, if the line is a path. A relative path starts at the file's folder.
fn absolute_line(line: &str, packages: &Path) -> String {
    let is_path = !line.trim().is_empty() && !line.starts_with('#') && !line.starts_with("import");
    if is_path {
        process::real_path(&packages.join(line.trim_end())).display().to_string()
    } else {
        line.into()
    }
}

/// Gives the stand-in a wrapper for each program of the user's environment. A script such as `pytest` names the
/// user's interpreter in its first line, so its wrapper starts it with the stand-in's interpreter.
fn write_scripts(environment: &Environment, own_bin: &Path) -> io::Result<()> {
    let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let users_python = environment.python.parent().unwrap_or(&environment.prefix).join("python");
    for script in environment.scripts.iter().flat_map(|folder| entries(folder)) {
        let wrapper = own_bin.join(script.file_name().unwrap_or_default());
        if !is_executable(&script) || wrapper.symlink_metadata().is_ok() {
            continue;
        }
        let command = if is_run_by(&script, &users_python) {
            format!("{} {}", quote(&own_bin.join("python")), quote(&script))
        } else if environment.prefix.join("pyvenv.cfg").exists() {
            quote(&script)
        } else {
            continue;
        };
        fs::write(&wrapper, format!("#!/bin/sh\nexec {command} \"$@\"\n"))?;
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// Whether `script` names `python`, or a versioned name of it, as its interpreter. Installers put a path that is long
/// or has spaces on the second line.
fn is_run_by(script: &Path, python: &Path) -> bool {
    let mut start = Vec::new();
    if fs::File::open(script).and_then(|file| file.take(1024).read_to_end(&mut start)).is_err() {
        return false;
    }
    let first_lines: String = String::from_utf8_lossy(&start).lines().take(2).collect();
    first_lines.starts_with("#!") && first_lines.contains(&*python.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_editable_install_is_redirected() {
        let site = Site { top: "/wt/run".into(), users: vec!["/my work/app".into()], ..Site::default() };
        for (text, expected) in [
            ("/my work/app/src\n", "/wt/run/src\n"),
            ("/my work/app", "/wt/run"),
            ("MAPPING = {'calc': '/my work/app/lib/calc'}", "MAPPING = {'calc': '/wt/run/lib/calc'}"),
            (
                "F.map_module(\"calc\", \"/my work/app/calc.py\")",
                "F.map_module(\"calc\", \"/wt/run/calc.py\")",
            ),
            ("/my work/app-two/src\nimport os\n", "/my work/app-two/src\nimport os\n"),
        ] {
            assert_eq!(redirect(text, &site), expected);
        }
    }
}
