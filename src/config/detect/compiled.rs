//! Detects the test commands of Cargo, Go, Maven and Gradle. Each fetches what it needs as it builds, so none
//! has a set-up.

use super::Stack;
use super::files::{Files, strings};
use super::subfolders::is_below;

pub(super) const JVM_MANIFESTS: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub(super) fn cargo(files: &Files) -> Option<Stack> {
    if !files.has("Cargo.toml") {
        return None;
    }
    // A project leaves members out of its default set for a reason, such as another target platform, so
    // a default set is respected.
    let has_defaults = files.toml("Cargo.toml")["workspace"]["default-members"].is_array();
    let scope = if has_defaults { "" } else { " --workspace" };
    let locked = if files.has("Cargo.lock") { " --locked" } else { "" };
    Some(stack(format!("cargo test{scope} --no-fail-fast{locked}")))
}

/// Whether the workspace's tests include the crate in `dir`. Cargo requires every crate inside a workspace to
/// be a member, unless the crate is excluded or is a workspace itself.
pub(super) fn cargo_reaches(files: &Files, dir: &str) -> bool {
    let workspace = &files.toml("Cargo.toml")["workspace"];
    let is_excluded = strings(&workspace["exclude"]).any(|other| other == dir || is_below(dir, other));
    let is_workspace = files.toml(&format!("{dir}/Cargo.toml"))["workspace"].is_object();
    workspace.is_object() && !is_excluded && !is_workspace
}

pub(super) fn go(files: &Files) -> Option<Stack> {
    // `./...` does not reach into the other modules of a workspace, so they are listed.
    let packages = match files.first(&["go.work", "go.mod"])? {
        "go.work" => "$(go list -m -f '{{.Path}}/...')",
        _ => "./...",
    };
    let test = format!("go test -v -count=1 {packages}");
    if files.paths().iter().any(|path| path.ends_with(".go")) {
        return Some(stack(test));
    }
    // `go test` fails in a module that has no package yet, so the command first looks for a package.
    Some(stack(format!(r#"found=$(go list -e {packages}) && {{ [ -z "$found" ] || {test}; }}"#)))
}

/// Returns the command of Maven or of Gradle, never both, since two builds side by side describe the same
/// sources.
pub(super) fn jvm(files: &Files) -> Option<Stack> {
    let has_gradle = files.first(&JVM_MANIFESTS[1..]).is_some();
    let prefers_gradle = has_gradle && files.has("gradlew") && !files.has("mvnw");
    if files.has("pom.xml") && !prefers_gradle {
        return Some(stack(maven(files)));
    }
    if !has_gradle {
        return None;
    }
    // Without `cleanTest`, tests that are up to date write no report.
    let options = "--continue --console=plain --no-daemon cleanTest test";
    Some(stack(format!("{} {options}", launcher(files, "gradlew", "gradle"))))
}

fn maven(files: &Files) -> String {
    let maven = format!("{} --batch-mode --fail-at-end", launcher(files, "mvnw", "mvn"));
    if !files.text("pom.xml").contains("<module>") {
        return format!("{maven} test");
    }
    // Maven skips the modules that depend on a failed module. The option that runs them also makes Maven exit
    // 0, so it is used in a second pass, only to write the reports.
    format!("{maven} test || {{ {maven} -Dmaven.test.failure.ignore=true test; false; }}")
}

/// Returns the project's wrapper script, or else the installed program. The wrapper is run through bash,
/// since a file that was committed from Windows is not executable.
fn launcher(files: &Files, wrapper: &str, installed: &str) -> String {
    if files.has(wrapper) { format!("bash ./{wrapper}") } else { installed.to_owned() }
}

fn stack(verify: String) -> Stack {
    Stack { verify, is_guess: false, setup: None }
}
