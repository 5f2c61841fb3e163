//! The paths of the user's checkout that an agent's own permission rules must keep it from editing.

use std::fs;
use std::path::{Path, PathBuf};

/// The number of paths is bounded, because each becomes an argument and a command line has a size limit.
const MAX_PATHS: usize = 200;

/// Returns files and folders that together cover the main checkout, except for the call's worktree and
/// scratch folder.
pub(super) fn paths(main: &Path, worktree: &Path, scratch: &Path) -> Vec<PathBuf> {
    let list = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        // Links are left out, because rules are also matched against a link's target, which may be in the
        // worktree.
        entries.map(|entry| entry.path()).filter(|path| !path.is_symlink()).collect()
    };
    let mut paths = cover(&real(main), &[real(worktree), real(scratch)], &list);
    paths.truncate(MAX_PATHS);
    paths
}

pub(super) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Returns the paths that cover `path` without the `needed` folders. A denial overrides every permission, so
/// a folder that holds a needed folder is covered entry by entry.
fn cover(path: &Path, needed: &[PathBuf], list: &dyn Fn(&Path) -> Vec<PathBuf>) -> Vec<PathBuf> {
    if needed.iter().any(|folder| folder == path) {
        return Vec::new();
    }
    if !needed.iter().any(|folder| folder.starts_with(path)) {
        return vec![path.to_owned()];
    }
    let mut entries = list(path);
    entries.sort();
    entries.iter().flat_map(|entry| cover(entry, needed, list)).collect()
}

/// Returns the glob for a file, or for everything in a folder. The programs have no common way to escape a
/// special character in a rule, so `?` replaces such a character.
pub(super) fn glob(path: &Path) -> String {
    let literal = path.to_string_lossy().replace(|c: char| "()[]{},*\\".contains(c) || c.is_control(), "?");
    if path.is_dir() { format!("{literal}/**") } else { literal }
}

/// Returns the relative path from one absolute path to another.
pub(super) fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| std::path::Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_checkout_is_covered_around_what_the_call_needs() {
        let tree = ["/app/src", "/app/a.txt", "/app/wt", "/app/wt/one", "/app/wt/two", "/app/wt/one/src"];
        let list = |folder: &Path| {
            tree.iter().map(PathBuf::from).filter(|path| path.parent() == Some(folder)).collect()
        };
        for (needed, expected) in [
            ("/wt/one", &["/app"][..]),
            ("/app-one", &["/app"]),
            ("/", &["/app"]),
            ("/app/wt/one", &["/app/a.txt", "/app/src", "/app/wt/two"]),
            ("/app", &[]),
        ] {
            let expected: Vec<PathBuf> = expected.iter().map(PathBuf::from).collect();
            assert_eq!(cover(Path::new("/app"), &[needed.into()], &list), expected, "{needed}");
        }
    }

    #[test]
    fn a_path_is_written_as_the_programs_need_it() {
        assert_eq!(glob(Path::new("/no/app (1), [x]")), "/no/app ?1?? ?x?");
        assert_eq!(relative(Path::new("/home/wt/one"), Path::new("/home/app")), Path::new("../../app"));
        assert_eq!(relative(Path::new("/app/wt"), Path::new("/app/src")), Path::new("../src"));
    }
}
