//! Gives a checkout a Python environment that stands in for the user's.
//!
//! The user's environment may import the project from their own checkout, and an install would change it.
//! The stand-in is an empty virtual environment that reads the user's packages from where they are, imports
//! the project from this checkout, and takes all new installs.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::gate::instruments::Recipe;
use crate::model::{Problem, text};
use crate::process::{self, Job, OWN_PYTHON, Site};

const DESCRIBE: &str = "import json, os, site, sys, sysconfig
packages = site.getsitepackages()
scripts = [sysconfig.get_path('scripts')]
if site.ENABLE_USER_SITE:
    packages.insert(0, site.getusersitepackages())
    scripts.insert(0, os.path.join(site.getuserbase(), 'bin'))
print(json.dumps({'prefix': sys.prefix, 'python': sys.executable, 'packages': packages, 'scripts': scripts}))";

const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
const LIMIT: Duration = Duration::from_secs(60);
/// A stand-in's own file, which leads to the user's packages and not to their code.
const USERS_PACKAGES: &str = "!autopilot.pth";
/// It is written last, so that half a stand-in is made again.
const DONE: &str = "autopilot-stands-in";

/// An interpreter's own account of where it looks.
#[derive(Deserialize)]
struct Environment {
    prefix: PathBuf,
    python: PathBuf,
    packages: Vec<PathBuf>,
    scripts: Vec<PathBuf>,
}

pub fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir()
}

/// Whether an environment in the checkout imports the user's own code.
pub fn is_copy_of_users(environment: &Path, site: &Site) -> bool {
    imports_users_code(&package_folders(environment), site)
}

/// Makes the stand-in for the Python on the user's PATH, where this checkout needs one.
pub async fn prepare(site: &Site, has_python_files: impl AsyncFnOnce() -> Result<bool>) -> Result<()> {
    let own = site.top.join(OWN_PYTHON);
    let Some(python) = process::find_program("python3").or_else(|| process::find_program("python")) else {
        return Ok(());
    };
    // Its tools are taken off the PATH with it, and a project in any language may need them.
    let is_in_users_checkout = site.in_users_checkout(&python).is_some();
    if own.join(DONE).exists() || !(is_in_users_checkout || has_python_files().await?) {
        return Ok(());
    }
    let Ok(environment) = describe(&python, site).await? else { return Ok(()) };
    let may_install = MANIFESTS.iter().any(|name| site.top.join(name).exists());
    if may_install || is_environment(&environment.prefix) || imports_users_code(&environment.packages, site) {
        build(&environment, &own, site).await?;
    }
    Ok(())
}

/// Commands may name the user's active environment by its place in the project, as in `.venv/bin/pytest`.
/// If set-up made nothing there, the stand-in answers to that name too. Gives the name.
pub fn link_under_users_name(site: &Site) -> Result<Option<String>> {
    let active = process::var("VIRTUAL_ENV").and_then(|folder| site.in_users_checkout(Path::new(&folder)));
    let Some(name) = active else { return Ok(None) };
    let (own, link) = (site.top.join(OWN_PYTHON), site.top.join(&name));
    if !own.exists() || link.symlink_metadata().is_ok() || !link.parent().is_some_and(Path::is_dir) {
        return Ok(None);
    }
    symlink(own, &link).with_context(|| format!("cannot make {}", link.display()))?;
    Ok(Some(name.to_string_lossy().into()))
}

/// Makes a stand-in at `place` for the environment of `python`.
pub async fn stand_in_for(python: &Path, place: &Path, site: &Site) -> Result<()> {
    let environment = describe(python, site).await?.map_err(|said| cannot_stand_in(python, &said))?;
    build(&environment, place, site).await
}

/// Refuses a command that names an environment by its full path, itself or in a script that it runs, if that imports the user's own checkout.
pub fn check_command(command: &str, site: &Site) -> Result<(), Problem> {
    let home = process::var("HOME").unwrap_or_default();
    let expand = |text: &str| {
        let homes = ["$HOME", "${HOME}", "$(HOME)"];
        homes.iter().fold(text.replace("~/", "$HOME/"), |text, name| text.replace(name, &home))
    };
    let mut files = crate::gate::scripts::run_by(command);
    files.extend(Recipe::run_by(command).into_iter().map(|recipe| recipe.file));
    let mut command = site.redirect_command(&expand(command));
    // Nothing redirects a path in a script or a Makefile that the command runs.
    // A stand-in's scripts name the user's environment on purpose.
    files.retain(|file| !site.top.join(file).ancestors().any(is_environment));
    for file in files {
        command.extend(["\n", &expand(&fs::read_to_string(site.top.join(file)).unwrap_or_default())]);
    }
    for found in text::pattern!(r#"(?:^|[\s"'=:(])(/[^\s"':;&|]+)/bin\b"#).captures_iter(&command) {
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

/// The inner error is what a broken interpreter said.
async fn describe(python: &Path, site: &Site) -> Result<Result<Environment, String>> {
    // Version managers choose by the folder, and a project's modules must not hide the standard ones.
    let folder = site.users.first().unwrap_or(&site.top);
    let script = format!("import sys; sys.path[:] = filter(None, sys.path)\n{DESCRIBE}");
    let output =
        Job::new(python).args(["-B", "-c", &script]).cwd(folder).limit(LIMIT).plumbing().output().await?;
    if !output.ok() {
        return Ok(Err(output.complaint()));
    }
    // A site's own start-up code may print before the answer.
    let answer = serde_json::from_str(output.text().lines().last().unwrap_or_default());
    Ok(Ok(answer.map_err(|error| cannot_stand_in(python, &error.to_string()))?))
}

fn cannot_stand_in(python: &Path, said: &str) -> Problem {
    Problem::failed(format!(
        "the checkout needs a Python environment of its own, or its checks could import your checkout through an \
         editable install, and {} cannot make one with venv: {said}",
        python.display()
    ))
    .hint("mend that environment, or start autopilot with another one active")
}

async fn build(environment: &Environment, place: &Path, site: &Site) -> Result<()> {
    let create = Job::new(&environment.python).args(["-I", "-B", "-m", "venv", "--clear", "--without-pip"]);
    let output = create.args([place]).limit(LIMIT).plumbing().output().await?;
    let (true, Some(own_packages)) = (output.ok(), package_folders(place).pop()) else {
        return Err(cannot_stand_in(&environment.python, &output.complaint()).into());
    };
    let fill = || {
        write_import_paths(environment, &own_packages, site)?;
        write_scripts(environment, &place.join("bin"))?;
        fs::write(place.join(".gitignore"), "*\n")?;
        fs::write(place.join(DONE), "")
    };
    fill().with_context(|| format!("cannot write {}", place.display()))
}

fn package_folders(environment: &Path) -> Vec<PathBuf> {
    let versions = entries(&environment.join("lib"));
    versions.map(|version| version.join("site-packages")).filter(|folder| folder.is_dir()).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The files by which installers extend the import path, with their text. Editable installs are made of these.
fn path_files(packages: &Path) -> Vec<(PathBuf, String)> {
    let extends_path = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.ends_with(".pth") && name != USERS_PACKAGES)
            || (name.starts_with('_') && name.contains("editable") && name.ends_with(".py"))
    };
    entries(packages)
        .filter(extends_path)
        .filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?)))
        .collect()
}

/// The folders of the user's checkout from which a package was installed as a copy, in this checkout.
fn copied_projects(packages: &Path, site: &Site) -> Vec<PathBuf> {
    let project = |record: PathBuf| {
        let origin: serde_json::Value =
            serde_json::from_slice(&fs::read(record.join("direct_url.json")).ok()?).ok()?;
        if origin["dir_info"]["editable"] == true {
            return None;
        }
        let folder = reqwest::Url::parse(origin["url"].as_str()?).ok()?.to_file_path().ok()?;
        site.counterpart(&folder).filter(|own| own.is_dir())
    };
    entries(packages)
        .filter(|path| path.extension().is_some_and(|end| end == "dist-info"))
        .filter_map(project)
        .collect()
}

fn imports_users_code(packages: &[PathBuf], site: &Site) -> bool {
    packages.iter().any(|packages| {
        !copied_projects(packages, site).is_empty()
            || path_files(packages).iter().any(|(_, text)| redirect(text, site) != *text)
    })
}

/// The text of a `.pth` file or an import hook, with the user's checkout replaced by this one.
fn redirect(text: &str, site: &Site) -> String {
    let replace = |found: &regex::Captures<'_>| match site.counterpart(Path::new(&found[2])) {
        Some(own) => format!("{}{}", &found[1], own.display()),
        None => found[0].to_owned(),
    };
    text::pattern!(r#"(?m)(^|["'])(/[^"'\r\n]*)"#).replace_all(text, replace).into_owned()
}

fn write_import_paths(environment: &Environment, own_packages: &Path, site: &Site) -> std::io::Result<()> {
    let mut first = Vec::new();
    let mut users = Vec::new();
    // The first folder wins an import, so its files are written last.
    for packages in environment.packages.iter().rev().filter(|packages| packages.is_dir()) {
        for project in copied_projects(packages, site) {
            first.push(if project.join("src").is_dir() { project.join("src") } else { project });
        }
        users.insert(0, packages.clone());
        for (path, mut text) in path_files(packages) {
            if path.extension().is_some_and(|extension| extension == "pth") {
                text = text.lines().map(|line| absolute_line(line, packages) + "\n").collect();
            }
            fs::write(own_packages.join(path.file_name().unwrap_or_default()), redirect(&text, site))?;
        }
    }
    // Python reads these files in the order of their names, and the others may import the user's packages.
    let lines: String = first.iter().chain(&users).map(|folder| format!("{}\n", folder.display())).collect();
    fs::write(own_packages.join(USERS_PACKAGES), lines)
}

/// A relative line of a `.pth` file starts at the folder that holds the file.
fn absolute_line(line: &str, packages: &Path) -> String {
    let is_path = !line.trim().is_empty() && !line.starts_with('#') && !line.starts_with("import");
    if is_path {
        process::real_path(&packages.join(line.trim_end())).display().to_string()
    } else {
        line.into()
    }
}

/// Scripts such as `pytest` name the user's interpreter in their first line, so each is started with this one.
fn write_scripts(environment: &Environment, own_bin: &Path) -> std::io::Result<()> {
    let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let interpreters = environment.python.parent().unwrap_or(&environment.prefix).join("python");
    for script in environment.scripts.iter().flat_map(|folder| entries(folder)) {
        let name = script.file_name().unwrap_or_default();
        let wrapper = own_bin.join(name);
        let runs =
            script.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0);
        if !runs || wrapper.symlink_metadata().is_ok() {
            continue;
        }
        let mut start = Vec::new();
        let _ = fs::File::open(&script).and_then(|file| file.take(1024).read_to_end(&mut start));
        let opening = String::from_utf8_lossy(&start).lines().take(2).collect::<String>();
        let command = if opening.starts_with("#!") && opening.contains(&*interpreters.to_string_lossy()) {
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
