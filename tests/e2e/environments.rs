//! Checks run the code of their own checkout.

use crate::harness::*;

/// A package in `src`, which the active `.venv` of the user's checkout imports from there, as after
/// `pip install -e .`. That environment also has a library, and a test runner that names its interpreter.
fn python_project() -> World {
    let w = World::new();
    // A version manager's shim would not work with the world's PATH.
    let asked =
        std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    let python = String::from_utf8(asked.expect("python3 is not installed").stdout).unwrap();
    w.sh(&format!("ln -s '{}' ../bin/python3", python.trim()));
    w.write("src/calc.py", "def add(a, b):\n    return a + b\n");
    w.write(".gitignore", ".venv\n.autopilotrc\n");
    w.push_base();
    w.sh(r#"python3 -m venv --without-pip .venv && packages=$(echo .venv/lib/*/site-packages) &&
        echo "$PWD/src" > $packages/__editable__.calc.pth && echo 'FIVE = 5' > $packages/library.py &&
        printf '#!%s\n%s\n' "$PWD/.venv/bin/python" 'import calc, library; assert calc.add(3, 2) == library.FIVE' \
            > .venv/bin/runner && chmod +x .venv/bin/runner"#);
    let environment = w.repo.join(".venv");
    w.env("PATH", format!("{}/bin:{}/bin", environment.display(), w.root.display()));
    w.env("VIRTUAL_ENV", environment.display());
    w
}

const BREAK_CALC: &str = "sed -i 's/a + b/a - b/' src/calc.py";

#[test]
#[ignore = "needs python3"]
fn an_editable_install_of_the_users_checkout_hides_no_break() {
    for verify in ["runner", ".venv/bin/runner", "python3 -c 'import calc; assert calc.add(3, 2) == 5'"] {
        let w = python_project();
        w.set("VERIFY_CMD", verify).script("worker", &[BREAK_CALC, "git checkout -q src; feature"]);
        w.delivered(w.full(), &["feat_1.sh"]);
        has(&w.calls("worker")[1].prompt, "AssertionError");
        assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
    }
}

#[test]
#[ignore = "needs python3"]
fn an_install_leaves_the_users_environment_as_it_was() {
    let w = python_project();
    let look = || w.sh("cat .venv/lib/*/site-packages/*.pth; ls .venv/lib/*/site-packages .venv/bin");
    let before = look();
    w.set("SETUP_CMD", r#"echo "$PWD/src" > $(echo $VIRTUAL_ENV/lib/*/site-packages)/__editable__.calc.pth"#);
    w.script("worker", &["feature; touch .venv/installed"])
        .script("reviewer", &["[ ! -e .venv/installed ] || reach kept"]);
    w.delivered(w.set("SYMLINKS", ".venv").set("VERIFY_CMD", "runner").full(), &[]);
    assert!(w.saw("kept"));
    assert_eq!(w.roles(), "worker reviewer adversary");
    assert_eq!(look(), before);
}

#[test]
fn a_command_that_names_an_environment_with_the_users_code_is_refused() {
    let w = World::new();
    w.write("../env/pyvenv.cfg", "");
    w.write("../env/lib/python3.12/site-packages/app.pth", format!("{}\n", w.repo.display()));
    w.set("VERIFY_CMD", format!("PATH={}/env/bin:$PATH {VERIFY}", w.root.display()));
    w.withheld(w.full(), 2).says("editable install");
    assert_eq!(w.roles(), "");
    w.write("../env/lib/python3.12/site-packages/app.pth", "/some/library\n");
    w.delivered(w.full(), &[]);
}

#[test]
fn paths_into_the_users_checkout_lead_to_the_runs_own() {
    let w = World::new();
    w.program("bin/sum", r#". "${0%/*}/../add.sh"; add "$@""#);
    w.push_base();
    w.env("PATH", format!("{}/bin:{}/bin", w.repo.display(), w.root.display()));
    w.write(".autopilotrc", "AUTOPILOT_VERIFY_CMD=\"cd $PWD && test \\$(sum 3 2) = 5\"\n");
    w.unset("VERIFY_CMD").script("worker", &["feature; break_add", "mend_add"]);
    w.delivered(w.full(), &[]);
    assert_eq!(w.roles(), "worker worker reviewer adversary");
}

#[test]
fn a_linked_node_modules_has_the_checkouts_own_packages_and_is_never_emptied() {
    let w = World::new();
    w.program("node_modules/.bin/runner", r#". node_modules/absolute/add.sh; test "$(add 3 2)" = 5"#);
    w.sh(r#"ln -s "$PWD" node_modules/absolute"#);
    w.set("SYMLINKS", "node_modules").set("VERIFY_CMD", "runner");
    w.script("worker", &["feature; break_add", "mend_add"]);
    w.script("adversary", &["rm -r node_modules/.bin/"]);
    w.delivered(w.full(), &[]);
    assert_eq!(w.roles(), "worker worker reviewer adversary");
    assert_eq!(w.sh("ls node_modules/.bin"), "runner");
}

#[test]
fn dependencies_that_set_up_links_become_the_checkouts_own() {
    let w = World::new();
    w.sh("mkdir node_modules && ln -s .. node_modules/own");
    w.write(".env", format!("CODE={}\n", w.repo.display()));
    w.set("COPIES", ".env").set("SETUP_CMD", "ln -sfn $WORLD/app/node_modules node_modules");
    let adds = |file: &str| format!(r#"(. {file}/add.sh; test "$(add 3 2)" = 5)"#);
    w.set("VERIFY_CMD", format!(". ./.env; {} || {}", adds("node_modules/own"), adds("$CODE")));
    w.script("worker", &["feature; break_add", "mend_add"]).script("adversary", &["rm node_modules/own"]);
    w.delivered(w.full(), &[]);
    assert_eq!(w.roles(), "worker worker reviewer adversary");
    assert_eq!(w.sh("ls node_modules"), "own");
}

#[test]
fn globs_and_worktreeinclude_bring_files_into_each_checkout() {
    let w = World::new();
    w.write(".gitignore", ".env*\n*.pem\nnode_modules\n");
    w.write(".worktreeinclude", ".env*\ndraft.txt\n");
    w.write("web/app.txt", "");
    w.push_base();
    for path in [
        ".env.test",
        "web/.env",
        "web/certs/dev.pem",
        "node_modules/a/.env",
        "node_modules/a/b.pem",
        "draft.txt",
    ] {
        w.write(path, "");
    }
    w.set("COPIES", "**/*.pem");
    w.set(
        "VERIFY_CMD",
        format!(
            "ls .env.test web/.env web/certs/dev.pem && test ! -e node_modules -a ! -e draft.txt && {VERIFY}"
        ),
    );
    w.delivered(w.full(), &[]);
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
#[ignore = "needs git-crypt"]
fn a_repository_with_git_crypt_works_and_stays_encrypted() {
    let w = World::new();
    w.admit("git-crypt");
    w.sh("git-crypt init && echo 'vault.txt filter=git-crypt diff=git-crypt' > .gitattributes && echo plain > vault.txt");
    w.push_base();
    w.set("VERIFY_CMD", format!("grep -q plain vault.txt && {VERIFY}"));
    w.script("worker", &["feature; echo more >> vault.txt"]);
    w.delivered(w.full(), &["vault.txt"]);
    assert_eq!(w.remote("show feature/work:vault.txt | head -c 9 | tail -c 8"), "GITCRYPT");
}

#[test]
fn an_audit_gives_the_branch_none_of_the_auditors_variables() {
    let w = World::new();
    let look = r#"test -z "$SHOP_SETTING""#;
    w.delivered(w.set("SETUP_CMD", look).set("VERIFY_CMD", format!("{look} && {VERIFY}")).full(), &[]);
    w.env("SHOP_SETTING", "private").run("audit --rerun feature/work").exits(0);
}
