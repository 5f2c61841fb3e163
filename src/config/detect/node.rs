//! JavaScript: which package manager installs, and which script or runner tests each package.

use globset::GlobBuilder;
use serde_json::Value;

use super::files::{Files, join, strings};
use super::runners::{self, Suite};
use super::script::{self, Call};
use super::{Setup, Stack, run_all};

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 or later.
    Berry,
    Bun,
}

/// Each lockfile with its manager. npm's come last, because beside another lockfile they were usually left by
/// accident.
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm", "pnpm-lock.yaml"),
    ("bun", "bun.lock"),
    ("bun", "bun.lockb"),
    ("yarn", "yarn.lock"),
    ("npm", "npm-shrinkwrap.json"),
    ("npm", "package-lock.json"),
];

pub(super) fn find(files: &Files) -> Option<Stack> {
    if !files.has("package.json") {
        return None;
    }
    let package = files.json("package.json");
    let (manager, lockfile) = manager(files, &package);
    let members = members(files, &package);
    let of_members = || {
        let test = |dir: &String| {
            let member = files.json(&join(dir, "package.json"));
            let suite = suite(files, dir);
            let command =
                by_script(manager, &member, suite).or_else(|| by_dependency(manager, &member, suite))?;
            Some(format!("cd {} && {command}", shell_words::quote(&format!("./{dir}"))))
        };
        run_all(members.iter().filter_map(test).collect())
    };
    let suite = suite(files, "");
    let declared = by_script(manager, &package, suite)
        .or_else(of_members)
        .or_else(|| by_dependency(manager, &package, suite));
    let built_in =
        if manager == Manager::Bun { "AGENT=0 bun test --pass-with-no-tests" } else { "node --test" };
    // Berry runs no script before an install, so it needs a set-up even where there is nothing to fetch.
    let installs =
        manager == Manager::Berry || !members.is_empty() || dependencies(&package).next().is_some();
    Some(Stack {
        is_guess: declared.is_none(),
        verify: declared.unwrap_or_else(|| built_in.to_owned()),
        setup: if installs || lockfile.is_some() { Some(setup(manager, lockfile, &members)) } else { None },
    })
}

/// Whether the package in `dir` is a member of the workspace.
pub(super) fn reaches(files: &Files, dir: &str) -> bool {
    members(files, &files.json("package.json")).iter().any(|member| member == dir)
}

/// Whether the package is managed by Yarn 2 or later.
pub(super) fn uses_berry(files: &Files) -> bool {
    manager(files, &files.json("package.json")).0 == Manager::Berry
}

/// Returns the manager and its lockfile. The manager is the one that `packageManager` names, or else the one
/// whose lockfile is there.
fn manager(files: &Files, package: &Value) -> (Manager, Option<&'static str>) {
    let named = package["packageManager"].as_str().and_then(|field| field.split_once('@'));
    let named = named.filter(|(name, _)| LOCKFILES.iter().any(|(known, _)| known == name));
    let locked = LOCKFILES
        .into_iter()
        .find(|(owner, path)| named.is_none_or(|(name, _)| name == *owner) && files.has(path));
    let is_berry = || match named {
        Some((_, version)) => !version.starts_with("1."),
        None => files.text("yarn.lock").contains("\n__metadata:") || files.has(".yarnrc.yml"),
    };
    let manager = match named.or(locked).map(|(name, _)| name) {
        Some("pnpm") => Manager::Pnpm,
        Some("bun") => Manager::Bun,
        Some("yarn") if is_berry() => Manager::Berry,
        Some("yarn") => Manager::Yarn,
        None if files.has("pnpm-workspace.yaml") => Manager::Pnpm,
        _ => Manager::Npm,
    };
    (manager, locked.map(|(_, path)| path))
}

fn setup(manager: Manager, lockfile: Option<&str>, members: &[String]) -> Setup {
    let (frozen, unlocked) = match manager {
        Manager::Npm => ("npm ci", "npm install --no-package-lock"),
        // Without `CI`, pnpm would ask before it replaces node_modules.
        Manager::Pnpm => ("CI=true pnpm install --frozen-lockfile", "CI=true pnpm install --no-lockfile"),
        Manager::Yarn => ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
        Manager::Berry => ("yarn install --immutable", "yarn install --no-immutable"),
        Manager::Bun => ("bun install --frozen-lockfile", "bun install --no-save"),
    };
    if let Some(lockfile) = lockfile {
        return Setup { command: frozen.to_owned(), inputs: vec![lockfile.to_owned()], is_frozen: true };
    }
    let dirs = [""].into_iter().chain(members.iter().map(String::as_str));
    let inputs = dirs.map(|dir| join(dir, "package.json")).collect();
    Setup { command: unlocked.to_owned(), inputs, is_frozen: false }
}

fn suite(files: &Files, dir: &str) -> Suite {
    let prefix = join(dir, "");
    let is_test = |path: &str| {
        let is_code = ["js", "ts", "jsx", "tsx"].iter().any(|end| path.ends_with(end));
        is_code && (path.contains("test") || path.contains("spec"))
    };
    let mut own = files.paths().iter().filter_map(|path| path.strip_prefix(&prefix));
    if own.any(is_test) { Suite::Written } else { Suite::Empty }
}

/// Returns the command for the package's first usable test script.
fn by_script(manager: Manager, package: &Value, suite: Suite) -> Option<String> {
    ["test", "test:ci", "test:run", "test:unit"].into_iter().find_map(|name| {
        let command = match script::call(&package["scripts"], name, suite)? {
            Call::Script(options) => {
                let program = match manager {
                    Manager::Npm => "npm",
                    Manager::Pnpm => "pnpm",
                    Manager::Yarn | Manager::Berry => "yarn",
                    Manager::Bun => "bun",
                };
                // Only npm needs the separator; pnpm would hand it on to the runner.
                let separator = if manager == Manager::Npm && !options.is_empty() { " --" } else { "" };
                format!("{} {program} run {name}{separator}{options}", environment(manager))
            }
            Call::Line(line) => with_binaries(manager, &line),
        };
        Some(runners::fit_version(command, package))
    })
}

/// Returns the command for a runner that the package depends on and has no usable script for.
fn by_dependency(manager: Manager, package: &Value, suite: Suite) -> Option<String> {
    let is_used = |runner: &&str| dependencies(package).any(|name| name == runner);
    let runner = ["vitest", "jest", "mocha"].into_iter().find(is_used)?;
    let fix = runners::fix(runner, suite)?;
    Some(with_binaries(manager, &runners::fit_version(fix.kept + &fix.options, package)))
}

/// Returns a command that runs `line` as a script would be run, with the package's binaries on the path.
fn with_binaries(manager: Manager, line: &str) -> String {
    let exec = match manager {
        Manager::Npm => "npm exec --call",
        Manager::Pnpm => "pnpm exec bash -c",
        Manager::Yarn => "yarn exec -- bash -c",
        Manager::Berry => "yarn exec bash -c",
        Manager::Bun => "bun run bash -c",
    };
    format!("{} {exec} {}", environment(manager), shell_words::quote(line))
}

/// Returns the variables for a test command. `CI` keeps runners from watching for changes. `AGENT=0` keeps
/// Bun from hiding passing tests, as it does inside a coding agent.
fn environment(manager: Manager) -> &'static str {
    if manager == Manager::Bun { "CI=true AGENT=0" } else { "CI=true" }
}

fn dependencies(package: &Value) -> impl Iterator<Item = &String> {
    let tables = ["dependencies", "devDependencies", "optionalDependencies"].into_iter();
    tables.filter_map(|table| package[table].as_object()).flat_map(|table| table.keys())
}

/// Returns the directories of the workspace's packages.
fn members(files: &Files, package: &Value) -> Vec<String> {
    let listed = &package["workspaces"];
    let yaml = files.text("pnpm-workspace.yaml");
    let patterns = strings(listed).chain(strings(&listed["packages"])).chain(pnpm_patterns(&yaml));
    let (excluded, included): (Vec<&str>, Vec<&str>) = patterns.partition(|pattern| pattern.starts_with('!'));
    if included.is_empty() {
        return Vec::new();
    }
    let compile = |patterns: Vec<&str>| -> Vec<_> {
        let glob = |pattern: &str| {
            let dir = pattern.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
            let glob = GlobBuilder::new(&format!("{dir}/package.json")).literal_separator(true).build();
            // A set is used because it returns an error for a pattern that is too large, where a single
            // matcher would panic.
            globset::GlobSet::new([glob.ok()?]).ok()
        };
        patterns.into_iter().filter_map(glob).collect()
    };
    let excluded = compile(excluded);
    let included = compile(included);
    let is_member = |path: &&String| {
        included.iter().any(|glob| glob.is_match(path)) && !excluded.iter().any(|glob| glob.is_match(path))
    };
    let manifests = files.paths().iter().filter(is_member);
    manifests.filter_map(|path| path.strip_suffix("/package.json")).map(str::to_owned).collect()
}

/// Returns the items of the `packages` list, which may be written as a block or on one line.
fn pnpm_patterns(yaml: &str) -> Vec<&str> {
    let lines = yaml.lines().map(|line| line.split('#').next().unwrap_or_default());
    let mut lines = lines.filter(|line| !line.trim().is_empty());
    let inline = lines.find_map(|line| line.strip_prefix("packages:")).unwrap_or_default();
    let block = lines.map_while(|line| line.trim_start().strip_prefix('-'));
    let items = inline.split(',').chain(block).map(|item| item.trim_matches([' ', '[', ']', '"', '\'']));
    items.filter(|item| !item.is_empty()).collect()
}
