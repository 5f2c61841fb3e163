//! Keeps the layering of the source true.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// A layer may use only those after it.
const LAYERS: [&str; 13] = [
    "cli", "factory", "flow", "report", "gate", "agent", "source", "forge", "store", "git", "config",
    "process", "model",
];

#[test]
fn imports_point_down_the_layers() {
    let mut faults = Vec::new();
    for file in rust_files(&src()) {
        let path = file.strip_prefix(src()).unwrap();
        let top = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&top) {
            continue;
        }
        let rank =
            LAYERS.iter().position(|layer| *layer == top).unwrap_or_else(|| panic!("{top} is no layer"));
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let used =
            ["crate::".into(), "super::".repeat(depth)].map(|root| named_under(&root, &code(&file))).concat();
        let above = used.into_iter().filter(|name| LAYERS[..rank].contains(&name.as_str()));
        faults.extend(above.map(|layer| format!("{} uses {layer}", path.display())));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn the_model_does_no_io() {
    for file in rust_files(&src().join("model")) {
        let code = code(&file);
        let does_io = named_under("std::", &code).iter().any(|name| name == "fs" || name == "process");
        assert!(!does_io && !code.contains("tokio"), "{} does I/O", file.display());
    }
}

#[test]
fn there_is_one_spawner() {
    let spawns = |file: &PathBuf| !file.ends_with("tests.rs") && code(file).contains("Command::new(");
    let spawners: Vec<PathBuf> = rust_files(&src()).into_iter().filter(spawns).collect();
    assert_eq!(spawners, [src().join("process/supervise.rs")]);
}

#[test]
fn names_are_found_in_paths_and_in_groups() {
    let code = "use std::{fmt, io::{self, Read}, fs::File}; fn f() { std::process::id(); my_std::net(); }";
    assert_eq!(named_under("std::", code), ["fmt", "io", "fs", "process"]);
}

/// The names that follow `root` directly.
fn named_under(root: &str, code: &str) -> Vec<String> {
    let word =
        |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut names = Vec::new();
    for found in Regex::new(&format!(r"\b{root}")).unwrap().find_iter(code) {
        let rest = &code[found.end()..];
        if !rest.starts_with('{') {
            names.push(word(rest));
            continue;
        }
        let mut depth = 0;
        for (at, sign) in rest.match_indices(['{', ',', '}']) {
            depth += i32::from(sign == "{") - i32::from(sign == "}");
            match depth {
                0 => break,
                1 if sign != "}" => names.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

/// Without comments, which may point anywhere.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}
