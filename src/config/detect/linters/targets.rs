//! Finds the package scripts, Make and just targets and tox environments whose names say that they lint.

use super::super::files::join;
use super::super::recipes;
use super::reader::{Place, Reader};
use super::tox;
use crate::model::makefile::Dialect;
use crate::model::text::pattern;

/// Reads those of the project in `dir`.
pub(super) fn read(reader: &mut Reader, dir: &str) {
    let files = reader.files;
    let place = Place::new(dir, false);
    let package = files.json(&join(dir, "package.json"));
    let scripts = package["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys());
    for name in for_linting(scripts.map(String::as_str)) {
        reader.package_script(name, &[], &place);
    }
    for dialect in [Dialect::Just, Dialect::Make] {
        let Some(file) = files.within(dir, |own| recipes::parse(own, dialect)) else { continue };
        for name in for_linting(file.target_names()) {
            reader.target(dialect, name, &place);
        }
    }
    for name in for_linting(files.within(dir, tox::environments).keys().map(String::as_str)) {
        reader.tox_environment(name, &place);
    }
}

/// Returns the names that promise linting. Shorter names come first, since `lint:docs` does less than `lint`.
fn for_linting<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let promises_linting = pattern!(
        r"lint|fmt|format|prettier|biome|clippy|ruff|mypy|pyright|black|flake8|typecheck|(?:^|[:_.-])(?:checks?|types?|typing|style|vet|tsc)(?:$|[:_.-])"
    );
    let is_partial = pattern!("staged|changed|watch");
    let mut chosen: Vec<&str> =
        names.filter(|name| promises_linting.is_match(name) && !is_partial.is_match(name)).collect();
    chosen.sort_by_key(|name| name.matches([':', '_', '.', '-']).count());
    chosen
}
