//! Tells where a path leads, from its text alone. Symbolic links are not followed.

use super::expand::{CHECKOUT, HOME, SCRATCH, is_mark};
use super::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Below the root of the checkout.
    Inside,
    /// Made by `mktemp` in this command.
    Scratch,
    /// The root of the checkout, or everything in it.
    Checkout,
    /// `.git` or `.autopilot`.
    Records,
    /// Below a shared folder for temporary files.
    Temporary,
    /// `/dev/null` and its like.
    Sink,
    Device,
    Outside,
    Unknown,
}

/// The path from `/` or from a mark, without `.` and with `..` only where it leaves that start.
pub fn resolve(folder: &str, path: &str) -> String {
    let rooted = path.starts_with(|c| c == '/' || is_mark(c));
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

pub fn of(folder: &str, path: &str) -> Place {
    let path = resolve(folder, path);
    let (start, below) = path.split_once('/').unwrap_or((&path, ""));
    let names: Vec<&str> = below.split('/').collect();
    match (start.chars().next(), &names[..]) {
        (None, _) => absolute(&names),
        (Some(HOME), _) => Place::Outside,
        (Some(CHECKOUT | SCRATCH), ["..", ..]) => Place::Outside,
        (Some(SCRATCH), _) => Place::Scratch,
        (Some(CHECKOUT), _) if start.len() > 1 => Place::Outside,
        (Some(CHECKOUT), [first, ..]) if is_record(first) => Place::Records,
        (Some(CHECKOUT), _) if below.chars().all(|c| "*/".contains(c)) => Place::Checkout,
        // An empty variable in `./$name` leaves the root, where one in `build/$name` does not.
        (Some(CHECKOUT), [first, ..]) if !first.chars().all(|c| is_mark(c) || c == '*') => Place::Inside,
        (Some(CHECKOUT), _) if !below.contains(is_mark) => Place::Inside,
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

fn absolute(names: &[&str]) -> Place {
    match names {
        ["dev", "fd", _] | ["proc", "self", "fd", _] => Place::Sink,
        ["dev", name] if listed("null zero full stdout stderr tty", name) => Place::Sink,
        ["tmp", _, ..] | ["var" | "private", "tmp", _, ..] | ["dev", "shm", _, ..] => Place::Temporary,
        ["dev", _, ..] => Place::Device,
        _ => Place::Outside,
    }
}

/// A pattern counts if it starts as they do, since only a written dot matches a hidden name.
fn is_record(name: &str) -> bool {
    let (fixed, pattern) = name.split_at(name.find(['*', '?', '[']).unwrap_or(name.len()));
    let suffix = pattern.rsplit(['*', '?', ']']).next().unwrap_or_default();
    let matches = |record: &str| !fixed.is_empty() && record.starts_with(fixed) && record.ends_with(suffix);
    [".git", ".autopilot"]
        .into_iter()
        .any(|record| name == record || (!pattern.is_empty() && matches(record)))
}
