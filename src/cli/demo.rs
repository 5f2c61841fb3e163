//! `demo`: makes a real run on a throwaway repository. Only the agent is scripted.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::args::CommonArgs;
use super::output;
use crate::config::{Mode, Settings};
use crate::flow::{self, Options, StartRequest};
use crate::git::Repo;
use crate::model::Action;
use crate::process::{self, Job, interrupt};
use crate::report::terminal::{self, Tone};
use crate::source::{Input, PlanFile};

const FILES: [(&str, &str); 5] = [
    ("agent.sh", include_str!("../../templates/demo/agent.sh")),
    ("plan.md", include_str!("../../templates/demo/plan.md")),
    ("shop/prices.sh", include_str!("../../templates/demo/prices.sh")),
    ("shop/test.sh", include_str!("../../templates/demo/test.sh")),
    ("shop/tests/total.sh", include_str!("../../templates/demo/total.sh")),
];

const CREATE_REPOSITORY: &str = "set -e
git init -q --bare -b main ../shop.git
git init -q -b main
git add -A
git commit -qm 'Add up a basket'
git remote add origin \"$PWD/../shop.git\"
git push -q origin main";

pub async fn demo(keep: bool, common: &CommonArgs) -> Result<u8> {
    interrupt::listen()?;
    let mut folder = tempfile::Builder::new()
        .prefix("autopilot-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    folder.disable_cleanup(keep);
    let root = folder.path().canonicalize()?;
    terminal::say(
        Tone::Heading,
        "This is a demo. The agent is scripted: no model is called and nothing is spent.",
    );
    terminal::show(
        "Everything else is real: a git repository with a local remote, a worktree, the tests and the gates.\n ",
    );
    create_project(&root).await?;

    let agent = format!("bash {}", shell_words::quote(&root.join("agent.sh").to_string_lossy()));
    let given = [
        ("AGENT_CMD", agent),
        ("CODEX_CMD", String::new()),
        ("VERIFY_CMD", "bash test.sh".into()),
        ("WORKTREE_BASE", root.join("worktrees").to_string_lossy().into()),
        ("BILLING", "subscription".into()),
    ];
    let settings = Settings::parse(given.map(|(name, value)| (name.into(), value)).into())?;
    let options = Options {
        name: Some("discounts".into()),
        mode: Some(Mode::Full),
        action: Some(Action::Preview),
        ..Options::default()
    };
    let input = Input::Plan(PlanFile::read(&root.join("plan.md"), "plan.md")?);
    let request =
        StartRequest::new(Repo::find(&root.join("shop")).await?, settings, Some(input), options).await?;
    let finish = flow::drive(request, |_| {}).await?;
    if common.json || finish.exit_code != 0 {
        return output::finish(&finish, common);
    }
    let receipt = std::fs::read_to_string(finish.run.worktree.join(".autopilot/HANDOVER.md"))?;
    let about_repository = if keep {
        format!("The repository is in {}.", root.join("shop").display())
    } else {
        "To keep the demo's repository, add --keep.".into()
    };
    terminal::answer(&format!(
        "\nDelivered to the local remote. This receipt would be the pull request's body:\n\n{receipt}\n\
         That was a scripted agent. {about_repository}\nIn your own project, run `autopilot doctor`, and then `autopilot plan.md`.\n"
    ));
    Ok(0)
}

async fn create_project(root: &Path) -> Result<()> {
    // The user's git settings are turned off, because signing, hooks or rewritten URLs could break the demo.
    for (name, value) in
        [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_COUNT", "0")]
    {
        process::export(name, value);
    }
    for who in ["AUTHOR", "COMMITTER"] {
        process::export(&format!("GIT_{who}_NAME"), "autopilot demo");
        process::export(&format!("GIT_{who}_EMAIL"), "demo@example.com");
    }
    for (name, content) in FILES {
        crate::process::files::replace(&root.join(name), content)?;
    }
    let created = Job::shell(CREATE_REPOSITORY).cwd(&root.join("shop")).output().await?;
    ensure!(created.ok(), "cannot create the demo's repository: {}", created.error_text());
    Ok(())
}
