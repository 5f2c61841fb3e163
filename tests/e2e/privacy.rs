//! What is private stays private: secrets, local paths and a private ticket's words.

use crate::harness::mocks::linear::Linear;
use crate::harness::*;

const SECRET: &str = "walnut-4711-made-up";

/// All that others can read: the pull requests, and every object on the remote.
fn published(w: &World) -> String {
    let objects = w.remote("cat-file --batch-all-objects --batch | tr -cd '[:print:]\\n'");
    w.prs().iter().map(|pr| format!("{}\n{}\n", pr.title, pr.body)).collect::<String>() + &objects
}

#[test]
fn no_secret_is_committed_in_a_file_of_any_kind() {
    let w = World::new();
    w.write(".gitignore", ".autopilotrc\nlocal/\n");
    w.push_base();
    w.write("local/prod.env", format!("DATABASE_URL=postgres://app:{SECRET}@db.example/shop\n"));
    let leak = format!(
        "feature; echo {SECRET} > sample.txt; printf 'SQLite\\0aliceghp_%036d' 7 > dev.db
        {{ yes 'GET /health' | head -n 500000; printf 'ghs_7_%036d.a.b\\n' 7; }} > debug.log"
    );
    w.script("worker", &[&leak, "rm sample.txt dev.db debug.log"]);
    let ended = w.delivered(w.full(), &[]).never_says(SECRET);
    ended.says("sample.txt has").says("dev.db has").says("at line 500001");
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn values_that_are_no_secrets_cost_no_attempt() {
    let w = World::new();
    w.write("compose.yml", "password: shop-dev-2024\n");
    w.sh("printf 'ghp_%036d\\n' 7 > old-fixture.txt");
    w.push_base();
    w.write(".env", "DB_PASSWORD=shop-dev-2024\nPARTITION_KEY=customer_id\nAPI_KEY=your-key-here\n");
    let work =
        "feature; cp $WORLD/app/.env .env.example; echo more >> compose.yml; cp old-fixture.txt new.txt
        echo 'PASSWORD = \"pecan-0815-x\"' > tests/fixture.py";
    w.script("worker", &[work]);
    w.delivered(w.full(), &[".env.example", "new.txt", "tests/fixture.py"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn a_persons_env_file_stays_in_the_worktree_and_out_of_the_commit() {
    let w = World::new();
    w.full_with("--action hold").exits(0);
    w.in_wt(&format!(
        "echo DB_PASSWORD={SECRET} > .env; echo A=1 > .env.local; git add .env.local; echo {SECRET} >> notes.txt"
    ));
    w.withheld(w.full_with("--action pr"), 2).says("notes.txt has");
    w.withheld(w.full_with("--action pr"), 2).says("waive secret:notes.txt");
    w.in_wt("echo mine > notes.txt");
    w.delivered(w.full_with("--action pr"), &[]);
    lacks(&w.history(), ".env");
    has(&w.history(), "notes.txt");
    assert_eq!(w.in_wt("cat .env .env.local"), format!("DB_PASSWORD={SECRET}\nA=1"));
}

#[test]
fn a_secret_in_an_earlier_commit_stops_the_push() {
    let w = World::new();
    w.env("SHOP_TOKEN", SECRET).full_with("--action hold").exits(0);
    w.in_wt(
        "echo $SHOP_TOKEN > key.txt; git add key.txt; git commit -qm try; git rm -q key.txt
        git commit -qm \"Remove $SHOP_TOKEN\"",
    );
    let message = format!("{} has", &w.in_wt("git rev-parse HEAD")[..9]);
    w.withheld(w.full_with("--action pr"), 3).says("key.txt has").says(&message).says("git reset");
    w.in_wt("git reset -q origin/main");
    w.delivered(w.full_with("--action pr"), &["feat_1.sh"]);
    lacks(&published(&w), SECRET);
}

#[test]
fn published_text_has_no_password_and_no_local_path() {
    let w = World::new();
    w.write(".env", format!("SHOP_TOKEN={SECRET}\n"));
    w.write("work.md", format!("## Task 1: Call amqp://app:tiger@queue from {}/add.sh\n", w.repo.display()));
    w.set("VERIFY_CMD", format!("DB_PASSWORD='pecan 0815' {VERIFY}"));
    let note = format!(r#"feature; answer "{{\"note\":\"I used {SECRET} and pecan 0815 in $PWD/add.sh\"}}""#);
    w.script("worker", &[&note]);
    w.delivered(w.full(), &[]);
    for words in [SECRET, "tiger", "pecan", &w.root.to_string_lossy()] {
        lacks(&published(&w), words);
    }
    assert_eq!(w.subjects(), ["Call amqp://app:[masked]@queue from ./add.sh"]);
    has(&w.calls("worker")[0].prompt, "DB_PASSWORD='pecan 0815'");
    w.run("audit --rerun --name work").exits(0).says("left empty");
}

#[test]
fn a_public_repository_gets_only_a_private_tickets_identifier_and_title() {
    let w = World::new();
    w.write("../public", "acme/app\n");
    let description = "## Acceptance criteria\n\n- `test Globex != gone` exits 0\n".into();
    let _linear = Linear { description, ..Linear::default() }.serve(&w);
    w.script("plan", &[r###"answer '{"markdown":"## Task 1: Keep Globex"}'"###]);
    w.script("worker", &[r#"feature; answer '{"note":"Globex will stay"}'"#]);
    w.script("reviewer", &["finds minor Globex"]);
    w.write("../gh-trouble", r#"echo "$1 $2" >> "$WORLD/asked""#);
    w.delivered(w.run("--full ENG-7"), &[]);
    lacks(&published(&w), "Globex");
    assert_eq!(w.remote("log -1 --format=%s feature/eng-7"), "Add two features (task 1)");
    has(&w.prs()[0].body, "AC1, **passed**");
    has(&w.calls("worker")[0].prompt, "This ticket is private");
    assert_eq!(w.read("../asked"), "repo view\npr list\npr create");
    w.run("handover --name eng-7").exits(0).says("Keep Globex");
}

#[test]
fn a_repository_of_unknown_visibility_is_treated_as_public() {
    let w = World::new();
    let _linear = Linear::default().serve(&w);
    w.write("../gh-trouble", "exit 4");
    w.run("--full ENG-7 --action preview").exits(0);
    lacks(&published(&w), "Second feature");
    w.sh("rm ../gh-trouble");
    w.delivered(w.run("--full ENG-7 --action pr"), &[]);
    has(&w.prs()[0].body, "Second feature");
}

#[test]
fn a_path_of_this_machine_is_not_committed_and_any_other_is() {
    let w = World::new();
    w.script(
        "worker",
        &[r#"feature; echo "data=$PWD/data" > app.ini"#, "echo data=/home/app/data > app.ini"],
    );
    w.delivered(w.full(), &["app.ini"]).says("app.ini names a folder of this machine");
    lacks(&published(&w), &w.home.to_string_lossy());
}

#[test]
#[ignore = "needs git-lfs"]
fn no_secret_is_committed_through_git_lfs() {
    let w = World::new();
    w.admit("git-lfs");
    w.sh(r#"git remote set-url origin "file://$WORLD/app.git" && git lfs install && git lfs track '*.db'"#);
    w.push_base();
    w.script("worker", &["feature; printf 'ghp_%036d' 7 > dev.db", "echo rows > dev.db"]);
    w.delivered(w.full(), &["dev.db"]).says("dev.db has");
    assert_eq!(w.read("../proof/dev.db"), "rows");
}
