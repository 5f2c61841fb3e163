//! Finds the tools that a folder has a configuration for.

use serde_json::Value;

use super::super::files::{Files, join, strings};
use super::biome;
use super::call::{Call, Mode};
use crate::model::text::pattern;

/// What a configuration asks for: a tool, and its arguments if they are not the usual ones.
type Wanted = (&'static str, Option<Vec<String>>);

/// Returns the calls that the configuration files in `dir` imply.
///
/// A formatter's configuration does not show that the format is enforced, so such a call only writes.
pub(super) fn calls(files: &Files, dir: &str) -> Vec<Call> {
    let wanted = files.within(dir, |own| [python(own), javascript(own), rust(own), go(own)].concat());
    let mut calls = Vec::new();
    for (name, arguments) in wanted {
        calls.extend(Call::of(name, dir, Mode::Writes, None).map(|call| Call { arguments, ..call }));
    }
    calls
}

fn python(files: &Files) -> Vec<Wanted> {
    let project = files.toml("pyproject.toml");
    let tables = &project["tool"];
    let ini = ["setup.cfg", "tox.ini"].map(|name| files.text(name)).join("\n");
    let is_configured = |tool: &str, own_files: &[&str]| {
        let heading = [format!("[{tool}]"), format!("[tool:{tool}]")];
        tables[tool].is_object()
            || files.first(own_files).is_some()
            || ini.lines().any(|line| heading.iter().any(|heading| heading == line.trim_end()))
    };
    let ruff = ruff_settings(files);
    let mut wanted = Vec::new();
    // A project may have ruff only as its formatter, with nothing said about linting.
    let only_formats = ruff["format"].is_object()
        && ["lint", "select", "extend-select", "ignore", "extend"].iter().all(|key| ruff[key].is_null());
    if ruff.is_object() && !only_formats {
        wanted.push(("ruff check", None));
    }
    if ruff["format"].is_object() {
        wanted.push(("ruff format", None));
    }
    for (tool, own_files) in [
        ("black", &[][..]),
        ("isort", &[".isort.cfg"]),
        ("flake8", &[".flake8"]),
        ("pyright", &["pyrightconfig.json"]),
    ] {
        // ruff sorts imports and has flake8's rules, so beside it their configurations are usually left over.
        let is_replaced = ruff.is_object() && ["isort", "flake8"].contains(&tool);
        if is_configured(tool, own_files) && !is_replaced {
            wanted.push((tool, None));
        }
    }
    if is_configured("mypy", &["mypy.ini", ".mypy.ini"]) {
        wanted.push(("mypy", Some(mypy_arguments(files, &project))));
    }
    wanted
}

/// Returns ruff's settings in a folder, which are null if there are none.
pub(super) fn ruff_settings(files: &Files) -> Value {
    match files.first(&[".ruff.toml", "ruff.toml"]) {
        Some(name) => files.toml(name),
        None => files.toml("pyproject.toml")["tool"]["ruff"].clone(),
    }
}

/// Returns what mypy is to check. Projects seldom hold their tests to their types, so the package is preferred.
pub(super) fn mypy_arguments(files: &Files, project: &Value) -> Vec<String> {
    let ini = ["mypy.ini", ".mypy.ini"].map(|name| files.text(name)).join("\n");
    let setup = files.text("setup.cfg");
    let section = setup.split("[mypy]").nth(1).and_then(|rest| rest.split("\n[").next()).unwrap_or_default();
    let names_files = ["files", "packages", "modules"]
        .iter()
        .any(|key| !project["tool"]["mypy"][key].is_null())
        || [&ini, section].iter().any(|text| pattern!(r"(?m)^(?:files|packages|modules)\s*=").is_match(text));
    if names_files {
        return Vec::new();
    }
    let name = project["project"]["name"].as_str().or(project["tool"]["poetry"]["name"].as_str());
    let package = name.unwrap_or_default().to_lowercase().replace('-', "_");
    if pattern!(r"^\w+$").is_match(&package) && files.has(&join(&package, "__init__.py")) {
        return vec![package];
    }
    vec![if files.names("src").is_empty() { ".".into() } else { "src".into() }]
}

fn javascript(files: &Files) -> Vec<Wanted> {
    let package = files.json("package.json");
    let names = files.names("");
    let has_file = |starts: [&str; 2]| {
        names.iter().any(|name| starts.iter().any(|start| name.starts_with(start)) && files.has(name))
    };
    let mut wanted = Vec::new();
    if has_file(["eslint.config.", ".eslintrc"]) || package["eslintConfig"].is_object() {
        wanted.push(("eslint", None));
    }
    if has_file(["prettier.config.", ".prettierrc"]) || !package["prettier"].is_null() {
        wanted.push(("prettier", None));
    }
    if files.first(&biome::CONFIGS).is_some() {
        for (part, tool) in [("linter", "biome lint"), ("formatter", "biome format")] {
            if biome::is_enabled(files, "", part) {
                wanted.push((tool, None));
            }
        }
    }
    wanted.extend(typescript(files, &package));
    wanted
}

fn typescript(files: &Files, package: &Value) -> Option<Wanted> {
    if !files.has("tsconfig.json") {
        return None;
    }
    let config = files.json_with_comments("tsconfig.json");
    let depends_on =
        |name: &str| ["dependencies", "devDependencies"].iter().any(|table| package[table][name].is_string());
    let has_references = config["references"][0].is_object();
    let is_workspace = !package["workspaces"].is_null() || files.has("pnpm-workspace.yaml");
    // At the top of a workspace, a file that names no sources is only there for the members to extend.
    if is_workspace && !has_references && strings(&config["include"]).next().is_none() {
        return None;
    }
    let arguments = if has_references { Some(vec!["--build".into()]) } else { None };
    if depends_on("vue-tsc") {
        return Some(("vue-tsc", arguments));
    }
    // tsc cannot read the components of these frameworks, and would report each import of one.
    if ["vue", "nuxt", "svelte", "astro"].into_iter().any(depends_on) {
        None
    } else {
        Some(("tsc", arguments))
    }
}

/// rustfmt's style is every Rust project's unless it says otherwise. Clippy has opinions, so it has to be asked for.
fn rust(files: &Files) -> Vec<Wanted> {
    if !files.has("Cargo.toml") {
        return Vec::new();
    }
    let manifest = files.toml("Cargo.toml");
    let mut wanted = vec![("cargo fmt", None)];
    let sets_lints =
        [&manifest, &manifest["workspace"]].iter().any(|table| table["lints"]["clippy"].is_object());
    if sets_lints || files.first(&["clippy.toml", ".clippy.toml"]).is_some() {
        let is_workspace =
            manifest["workspace"].is_object() && manifest["workspace"]["default-members"].is_null();
        wanted.push(("cargo clippy", if is_workspace { Some(vec!["--workspace".into()]) } else { None }));
    }
    wanted
}

/// gofmt and `go vet` come with Go and have no configuration, and `go test` already runs a part of `go vet`.
fn go(files: &Files) -> Vec<Wanted> {
    if !files.has("go.mod") {
        return Vec::new();
    }
    let mut wanted = vec![("gofmt", None), ("go vet", None)];
    if files.first(&[".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"]).is_some() {
        wanted.push(("golangci-lint run", None));
    }
    wanted
}
