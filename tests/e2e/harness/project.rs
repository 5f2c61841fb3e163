//! The project that a world starts with. Git makes it once, and each world gets a copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{ADD_TEST, World};

/// The checkout and its remote: each path from a world's root, and its content unless it is a folder.
static PREPARED: LazyLock<Vec<(PathBuf, Option<Vec<u8>>)>> = LazyLock::new(|| {
    let world = World::empty();
    world.write("add.sh", "add() { echo $(($1 + $2)); }\n");
    world.write(format!("tests/{ADD_TEST}.sh"), ". ./add.sh && [ \"$(add 3 2)\" = 5 ]\n");
    world.write("test.sh", include_str!("test.sh"));
    world.write("notes.txt", "one\n");
    world.write(".gitignore", ".autopilotrc\n");
    world.sh(&format!(
        "git init -q --bare --template= ../app.git && git init -q --template= &&
        git remote add origin {REMOTE} && git add -A && git commit -qm base && git push -qu origin main"
    ));
    let listed = world.sh("cd .. && find app app.git");
    listed.lines().map(|path| (path.into(), fs::read(world.root.join(path)).ok())).collect()
});

/// A copy has the whole path in its place, which also holds in a worktree.
const REMOTE: &str = "../app.git";

impl World {
    pub(super) fn copy_project(&self) {
        for (path, content) in PREPARED.iter() {
            match content {
                Some(content) => fs::write(self.root.join(path), content).unwrap(),
                None => fs::create_dir_all(self.root.join(path)).unwrap(),
            }
        }
        let config = Path::new(".git/config");
        self.write(
            config,
            self.read(config).replace(REMOTE, &format!("{}/app.git", self.root.display())) + "\n",
        );
        // The index knows the files by the times and inodes of the originals.
        assert!(self.command("git").args(["update-index", "--refresh"]).status().unwrap().success());
    }
}
