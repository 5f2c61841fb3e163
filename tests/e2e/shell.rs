//! The shell function that leaves a person in the worktree, and completions.

use crate::harness::*;

/// `load` defines the function, and `code` is the shell's name for the last exit status.
fn wrapper_works(shell: &str, load: &str, code: &str) {
    let w = World::new();
    w.admit(shell);
    w.set("WORKTREE_BASE", "~/work trees");
    let after = |args: &str| {
        let script = format!("{load}; autopilot {args} > /dev/null; echo {code} $PWD");
        w.shell(shell, &script).exits(0).out.trim().to_owned()
    };
    let (here, worktree) = (w.repo.display(), w.home.join("work trees/app/work"));
    assert_eq!(after("--dry-run work.md"), format!("0 {here}"));
    assert_eq!(after("--full work.md --until 01-worktree"), format!("0 {}", worktree.display()));
    assert_eq!(after("status --name work"), format!("0 {here}"));
    assert_eq!(after("--full 'no such.md'"), format!("2 {here}"));
    assert_eq!(w.sh("find ../tmp -type f"), "");
}

#[test]
fn bash_wrapper() {
    wrapper_works("bash", r#"eval "$(autopilot shell-init bash)""#, "$?");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_wrapper() {
    wrapper_works("zsh", r#"eval "$(autopilot shell-init zsh)""#, "$?");
}

#[test]
#[ignore = "needs fish"]
fn fish_wrapper() {
    wrapper_works("fish", "autopilot shell-init fish | source", "$status");
}

#[test]
fn bash_completes_commands() {
    let complete = r#"eval "$(autopilot completions bash)"; COMP_WORDS=(autopilot doc) COMP_CWORD=1
        _autopilot autopilot doc autopilot; echo "${COMPREPLY[@]}""#;
    assert_eq!(World::new().sh(complete), "doctor");
}

#[test]
#[ignore = "needs fish"]
fn fish_completes_actions() {
    let w = World::new();
    w.admit("fish");
    w.shell("fish", "autopilot completions fish | source; complete -C 'autopilot --action pre'")
        .exits(0)
        .says("preview");
}
