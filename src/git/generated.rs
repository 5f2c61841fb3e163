//! Knows the folders that tools fill: virtual environments, dependencies, caches and build output. Where a
//! project has forgotten to ignore one, it is still no part of the work.

use std::path::Path;

/// Nobody keeps source under these names.
const ALWAYS: &str = "node_modules bower_components jspm_packages __pypackages__ .venv .tox .nox .eggs .hypothesis \
    .gradle .next .nuxt .svelte-kit .turbo .parcel-cache .angular .nyc_output htmlcov .terraform .dart_tool .pnpm-store";

/// Tools put one of these files into the folders that they make.
const MARKS: [&str; 5] = ["*.dist-info", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt"];

/// A folder's name, and what shows that a tool made it: any of these paths, from inside the folder.
const BY_SIGNS: [(&str, &str); 10] = [
    ("target", "../Cargo.toml ../pom.xml ../build.sbt debug release classes"),
    ("dist", "../package.json *.whl *.tar.gz *.js *.html assets"),
    (".build", "../Package.swift debug release"),
    (
        "build",
        "../build.gradle ../build.gradle.kts ../pubspec.yaml lib classes static index.html asset-manifest.json",
    ),
    ("coverage", "lcov.info lcov-report coverage-final.json clover.xml .resultset.json"),
    ("_build", "../mix.exs ../dune-project ../rebar.config ../conf.py"),
    ("deps", "../mix.exs"),
    ("vendor", "autoload.php bundle"),
    ("obj", "project.assets.json"),
    ("Pods", "Manifest.lock"),
];

/// Whether the folder at `place` has `sign`: a path from inside it, or `*` and the end of a name in it.
pub(super) fn has_sign(place: &Path, sign: &str) -> bool {
    let Some(end) = sign.strip_prefix('*') else { return place.join(sign).exists() };
    place
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.file_name().to_string_lossy().ends_with(end))
}

/// `folder` is a path from the top of the checkout, and `has` says whether it has a sign.
pub(super) fn is_generated(folder: &Path, has: impl Fn(&str) -> bool) -> bool {
    let name = folder.file_name().unwrap_or_default();
    // Tests of tools keep such folders as their input.
    if folder.iter().any(|part| ["fixtures", "__fixtures__", "testdata"].iter().any(|known| part == *known)) {
        return false;
    }
    ALWAYS.split(' ').any(|known| name == known)
        || BY_SIGNS.iter().any(|(known, signs)| name == *known && signs.split(' ').any(&has))
        || MARKS.into_iter().any(&has)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_needs_a_sign() {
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
