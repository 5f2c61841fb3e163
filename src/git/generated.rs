//! Recognizes the folders that tools fill: virtual environments, dependencies, caches and build output. Such a
//! folder stays out of snapshots even if the project has forgotten to ignore it.

use std::path::Path;

/// Folders with these names never hold source code.
const ALWAYS_GENERATED: [&str; 21] = [
    "node_modules",
    "bower_components",
    "jspm_packages",
    "__pypackages__",
    ".venv",
    ".tox",
    ".nox",
    ".eggs",
    ".hypothesis",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".angular",
    ".nyc_output",
    "htmlcov",
    ".terraform",
    ".dart_tool",
    ".pnpm-store",
];

/// Tools put one of these markers into the folders that they make, whatever the folder's name.
const MARKERS: [&str; 5] = ["*.dist-info", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt"];

/// Folders with these names may hold source code, and count as generated only with one of their markers.
const MARKERS_BY_NAME: [(&str, &[&str]); 10] = [
    ("target", &["../Cargo.toml", "../pom.xml", "../build.sbt", "debug", "release", "classes"]),
    ("dist", &["../package.json", "*.whl", "*.tar.gz", "*.js", "*.html", "assets"]),
    (".build", &["../Package.swift", "debug", "release"]),
    (
        "build",
        &[
            "../build.gradle",
            "../build.gradle.kts",
            "../pubspec.yaml",
            "lib",
            "classes",
            "static",
            "index.html",
            "asset-manifest.json",
        ],
    ),
    ("coverage", &["lcov.info", "lcov-report", "coverage-final.json", "clover.xml", ".resultset.json"]),
    ("_build", &["../mix.exs", "../dune-project", "../rebar.config", "../conf.py"]),
    ("deps", &["../mix.exs"]),
    ("vendor", &["autoload.php", "bundle"]),
    ("obj", &["project.assets.json"]),
    ("Pods", &["Manifest.lock"]),
];

/// The tests of a tool may keep generated folders as their input, inside a folder with one of these names.
const FIXTURE_FOLDERS: [&str; 3] = ["fixtures", "__fixtures__", "testdata"];

/// Whether `folder` has a marker. A marker is a path from inside the folder, or `*` and the end of a name in it.
pub(super) fn has_marker(folder: &Path, marker: &str) -> bool {
    let Some(suffix) = marker.strip_prefix('*') else { return folder.join(marker).exists() };
    let Ok(entries) = folder.read_dir() else { return false };
    entries.flatten().any(|entry| entry.file_name().to_string_lossy().ends_with(suffix))
}

/// Whether a tool has filled `folder`, which is a path from the top of the checkout.
pub(super) fn is_generated(folder: &Path, has_marker: impl Fn(&str) -> bool) -> bool {
    if folder.iter().any(|part| FIXTURE_FOLDERS.iter().any(|fixtures| part == *fixtures)) {
        return false;
    }
    let name = folder.file_name().unwrap_or_default();
    let has_any = |markers: &[&str]| markers.iter().any(|marker| has_marker(marker));
    ALWAYS_GENERATED.iter().any(|known| name == *known)
        || MARKERS_BY_NAME.iter().any(|(known, markers)| name == *known && has_any(markers))
        || has_any(&MARKERS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_needs_a_marker() {
        for (folder, present, expected) in [
            ("web/node_modules", "", true),
            ("env311", "pyvenv.cfg", true),
            ("env", "settings.py", false),
            ("target", "../Cargo.toml", true),
            ("src/target", "mod.rs", false),
            ("dist", "*.whl", true),
            ("dist", "app.service", false),
            ("deps", "*.dist-info", true),
            ("tests/fixtures/env", "pyvenv.cfg", false),
            ("stats/dist", "normal.py", false),
            ("build", "lib", true),
            ("build", "../package.json", false),
            ("coverage", "report.py", false),
            ("vendor", "../go.mod", false),
        ] {
            assert_eq!(
                is_generated(Path::new(folder), |path| path == present),
                expected,
                "{folder} with {present}"
            );
        }
    }
}
