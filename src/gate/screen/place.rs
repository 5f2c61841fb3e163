//! Tells where a path leads, from its text alone. Symbolic links are not followed.

use super::expand::{CHECKOUT, HOME, MKTEMP_PATH, is_placeholder};
use super::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Below the root of the checkout.
    Inside,
    /// Made by `mktemp` in this command.
    Scratch,
    /// The root of the checkout, or everything in it.
    Checkout,
    /// `.git` or `.autopilot`, or a path below one of them.
    Records,
    /// Below a shared folder for temporary files.
    Temporary,
    /// `/dev/null`, or another device that is safe to write to.
    Sink,
    Device,
    Outside,
    /// The path is known only when the command runs.
    Unknown,
}

/// Joins `path` to `folder`, and removes `.` and `..` from the result.
///
/// The result starts at `/` or at a placeholder. A `..` stays only where it leads above a placeholder.
pub fn resolve(folder: &str, path: &str) -> String {
    let rooted = path.starts_with(|c| c == '/' || is_placeholder(c));
    let whole = if rooted { path.to_owned() } else { format!("{folder}/{path}") };
    let mut names = whole.split('/');
    let start = names.next().unwrap_or_default();
    let mut kept: Vec<&str> = Vec::new();
    for name in names.filter(|name| !matches!(*name, "" | ".")) {
        if name == ".." && (start.is_empty() || kept.last().is_some_and(|last| *last != "..")) {
            kept.pop();
        } else {
            kept.push(name);
        }
    }
    kept.insert(0, start);
    if kept == [""] { "/".to_owned() } else { kept.join("/") }
}

/// Returns where `path` leads when the current folder is `folder`.
pub fn of(folder: &str, path: &str) -> Place {
    let path = resolve(folder, path);
    let (start, below) = path.split_once('/').unwrap_or((&path, ""));
    let names: Vec<&str> = below.split('/').collect();
    match (start.chars().next(), &names[..]) {
        (None, _) => of_absolute(&names),
        (Some(HOME), _) => Place::Outside,
        (Some(CHECKOUT | MKTEMP_PATH), ["..", ..]) => Place::Outside,
        (Some(MKTEMP_PATH), _) => Place::Scratch,
        (Some(CHECKOUT), _) if start.len() > 1 => Place::Outside,
        (Some(CHECKOUT), [first, ..]) if names_records(first) => Place::Records,
        (Some(CHECKOUT), _) if below.chars().all(|c| "*/".contains(c)) => Place::Checkout,
        // If the variable is empty, `./$name` is the root of the checkout, while `build/$name` is still below
        // it.
        (Some(CHECKOUT), [first, ..]) if !first.chars().all(|c| is_placeholder(c) || c == '*') => {
            Place::Inside
        }
        (Some(CHECKOUT), _) if !below.contains(is_placeholder) => Place::Inside,
        _ => Place::Unknown,
    }
}

/// Whether a resolved path is one of the devices that ordinary commands redirect from or to.
pub fn is_usual_device(path: &str) -> bool {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["", "dev", "fd", _] => true,
        ["", "dev", name] => listed("null stdin stdout stderr tty zero random urandom", name),
        _ => false,
    }
}

fn of_absolute(names: &[&str]) -> Place {
    match names {
        ["dev", "fd", _] | ["proc", "self", "fd", _] => Place::Sink,
        ["dev", name] if listed("null zero full stdout stderr tty", name) => Place::Sink,
        ["tmp", _, ..] | ["var" | "private", "tmp", _, ..] | ["dev", "shm", _, ..] => Place::Temporary,
        ["dev", _, ..] => Place::Device,
        _ => Place::Outside,
    }
}

/// Whether a name or a glob matches `.git` or `.autopilot`. A glob has to start with the dot, because a
/// wildcard does not match the dot of a hidden name.
fn names_records(name: &str) -> bool {
    let (fixed, pattern) = name.split_at(name.find(['*', '?', '[']).unwrap_or(name.len()));
    let suffix = pattern.rsplit(['*', '?', ']']).next().unwrap_or_default();
    let matches = |record: &str| !fixed.is_empty() && record.starts_with(fixed) && record.ends_with(suffix);
    [".git", ".autopilot"]
        .into_iter()
        .any(|record| name == record || (!pattern.is_empty() && matches(record)))
}
