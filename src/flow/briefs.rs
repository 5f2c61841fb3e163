//! Gathers what each role's prompt can refer to.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use crate::agent::prompt::{Asked, Diff, Previous, PromptData};
use crate::config::{Implement, ReviewMode, Settings};
use crate::flow::context::{RunContext, privacy};
use crate::flow::{checkouts, checks};
use crate::gate;
use crate::model::{
    Attempt, CommitId, Depth, Finding, Fixing, GateRule, Rejection, Run, Status, Step, Subject, Task, Ticket,
    TreeIsh, Verdict, text,
};
use crate::report::goal;
use crate::services;

/// How many of a goal's latest cycles a worker is told of.
const RECALLED_CYCLES: usize = 25;

/// The most bytes of a diff that go into a prompt.
const PATCH_LIMIT: usize = 160_000;

/// How many tasks on each side of a worker's own are listed, so that a prompt does not grow with the plan.
const OUTLINE_REACH: usize = 12;

/// How many of the latest reports a new master is given.
const RECALLED_REPORTS: usize = 30;

/// What every role may know.
pub async fn brief(ctx: &RunContext) -> Result<PromptData> {
    let run = ctx.run();
    let settings = ctx.settings();
    // The instructions come from the base, since an agent may have rewritten the worktree's to suit itself.
    let instructions = ctx.repo.instructions(&run.base.commit).await?;
    let locked_paths = locked_paths(ctx).await?;
    let scope = run.goal.as_ref().and_then(|goal| Some(goal.spec.as_ref()?.terms.scope()));
    let allowed_paths =
        scope.filter(|scope| !scope.is_empty()).unwrap_or(&settings.allowed_paths.patterns).into();
    Ok(PromptData {
        identifier: run.identifier().into(),
        idea: run.idea().or(run.goal.as_ref().map(|goal| &*goal.text)).unwrap_or_default().into(),
        standing: standing(&run).unwrap_or_default(),
        ticket: run.ticket.as_ref().map(ticket_text).unwrap_or_default(),
        hides_ticket: privacy::hides_ticket(ctx),
        images: run.ticket.iter().flat_map(|ticket| ticket.images.clone()).collect(),
        instructions,
        is_from_branch: run.source_branch().is_some(),
        commit_messages: run.source_branch().map(|source| source.messages.clone()).unwrap_or_default(),
        project: ctx.factory.as_ref().map(|member| member.shared.brief()).unwrap_or_default(),
        research: run.research.clone().unwrap_or_default(),
        plan: run.plan_for_prompt(),
        change_requests: run.change_requests.clone(),
        revisions: accepted_revisions(&run),
        goal: run.plan.preamble.trim().into(),
        verify: run.commands.task_verify.clone().or(run.commands.verify.clone()).unwrap_or_default(),
        lint: run.commands.lint.iter().filter(|command| !run.is_linter_missing(command)).cloned().collect(),
        format: run.commands.format.clone(),
        test_concurrency: settings.test_concurrency.0,
        allowed_paths,
        locked_paths,
        ..PromptData::default()
    })
}

/// A revision that is still to do is left out, since only its own worker is to act on it.
fn accepted_revisions(run: &Run) -> Vec<String> {
    let accepted = run.revision_tasks().iter().filter(|state| state.accepted);
    accepted.map(|state| format!("{}: {}", state.task.id, state.task.body)).collect()
}

/// The recipes, scripts and files that an agent must not change, less those that a person has waived.
async fn locked_paths(ctx: &RunContext) -> Result<Vec<String>> {
    let run = ctx.run();
    let is_locked = |path: &str| !run.is_rule_waived(GateRule::Locked, path);
    let (locks, _) = checks::locked_scripts(ctx).await?;
    let recipes = locks.recipes.iter().filter(|recipe| is_locked(&recipe.file));
    let mut locked: Vec<String> = recipes.map(ToString::to_string).collect();
    locked.extend(locks.paths);
    locked.extend(ctx.settings().locked_paths.patterns.clone());
    locked.extend(checkouts::plan_files(ctx, &run.head).await?);
    locked.retain(|path| is_locked(path));
    Ok(locked)
}

/// What an attempt at `subject` is for. This holds no agent's notes, so a reviewer may see it.
pub async fn brief_subject(ctx: &RunContext, subject: &Subject) -> Result<PromptData> {
    let mut context = brief(ctx).await?;
    let run = ctx.run();
    match subject {
        Subject::Tasks { keys } => {
            context.tasks = run.tasks_of(keys).map(|state| state.task.clone()).collect();
            context.outline = outline(&run, keys);
            context.is_revision = run.revision_number(keys).is_some();
            let due = run
                .criteria_of(keys)
                .into_iter()
                .filter(|criterion| !criterion.waived && !criterion.left_to_user);
            context.criteria = due.map(|criterion| criterion.to_string()).collect();
        }
        Subject::Cycle { .. } => {
            context.tasks = vec![Task { body: run.plan.text.clone(), ..Task::default() }];
        }
        Subject::Findings { by, .. } => {
            context.open = run.review.open().cloned().collect();
            context.on_pull_request = *by == Fixing::Pr;
        }
        Subject::Conflict { paths, .. } => context.conflicts.clone_from(paths),
        Subject::Branch => {
            let Rejection { reason, output, .. } = run.branch_verdict.clone().unwrap_or_default().rejection();
            context.verify = run.commands.verify.clone().unwrap_or_default();
            context.failure = Some(Previous { reason, output, ..Previous::default() });
            context.mends_branch = true;
        }
        Subject::FinalGate { failure, .. } => {
            context.verify = run.commands.verify.clone().unwrap_or_default();
            context.failure = Some(Previous {
                reason: failure.reason.clone(),
                output: failure.output.clone(),
                ..Previous::default()
            });
        }
    }
    Ok(context)
}

/// What the agent of an attempt is told. `has_files` says that the agent starts from edits, and not from a clean commit.
/// `displaced` are the paths whose earlier edits could not be kept.
pub async fn brief_attempt(
    ctx: &RunContext,
    attempt: &Attempt,
    has_files: bool,
    displaced: &[String],
    has_cross_reviewer: bool,
) -> Result<PromptData> {
    let mut context = brief_subject(ctx, &attempt.subject).await?;
    if !attempt.subject.keys().is_empty() {
        add_for_worker(ctx, attempt, has_cross_reviewer, &mut context).await?;
    }
    if let (Subject::Cycle { approach }, Some(goal)) = (&attempt.subject, &ctx.run().goal) {
        context.template = format!("hop-{approach}");
        context.writes_tests = goal.awaits_tests();
        context.test_results = goal.best.as_ref().map(|best| best.output.clone()).unwrap_or_default();
        context.journal = goal::tried(goal, RECALLED_CYCLES);
    }
    let run = ctx.run();
    let kept = attempt.continues.is_some() && has_files;
    match run.last_failure(&attempt.subject) {
        Some(earlier) if earlier.has_asked() => {
            context.asked = Some(Asked { kept, ..what_it_asked(ctx, earlier, displaced).await? });
        }
        Some(failed) => context.previous = Some(Previous { kept, ..why_it_failed(&run, failed) }),
        None => {}
    }
    Ok(context)
}

/// What the next worker is told about the attempt that ended with a question.
async fn what_it_asked(ctx: &RunContext, earlier: &Attempt, displaced: &[String]) -> Result<Asked> {
    let mut told = Asked::default();
    if let Some(asked) = ctx.run().question(earlier.n) {
        told.question.clone_from(&asked.question);
        told.is_told = asked.is_told;
        if !asked.is_told {
            told.answer_in_plan.clone_from(&asked.answer);
        }
    }
    if let Some(tree) = &earlier.snapshot
        && !displaced.is_empty()
    {
        told.displaced = Some(Diff { files: displaced.join("\n"), ..diff(ctx, &earlier.head, tree).await? });
    }
    Ok(told)
}

/// What the next agent is told about the attempt that failed before it.
fn why_it_failed(run: &Run, failed: &Attempt) -> Previous {
    let is_waived = |ids: &[String]| !ids.is_empty() && ids.iter().all(|id| run.is_waived(id));
    let failure = failed.failure().unwrap_or_default();
    let reason = match failed.verdict.clone() {
        Some(Verdict::Rejected(rejection)) if is_waived(&rejection.waivable) => {
            format!("{}. A person has since allowed that.", rejection.reason)
        }
        Some(Verdict::Rejected(Rejection { reason, output, restore, .. })) => {
            return Previous { reason, output, restored: restore, ..Previous::default() };
        }
        Some(Verdict::Blocked { .. }) => {
            format!("it was blocked, and a person has since started the run again: {failure}")
        }
        _ => failure.into(),
    };
    Previous { reason, ..Previous::default() }
}

/// What only a worker is told.
async fn add_for_worker(
    ctx: &RunContext,
    attempt: &Attempt,
    has_cross_reviewer: bool,
    context: &mut PromptData,
) -> Result<()> {
    let run = ctx.run();
    let settings = ctx.settings();
    context.journal = run.journal.fresh().into();
    context.lessons = run.journal.lessons.clone();
    context.progress_file = checkouts::progress_file(&run).filter(|path| run.worktree.join(path).is_file());
    context.in_parallel = attempt.parallel;
    context.chooses_review =
        settings.review_mode == ReviewMode::Agent && has_cross_reviewer && !attempt.parallel;
    let is_allowed = settings.allowed_paths.is_empty() || settings.allowed_paths.matches("AGENTS.md");
    // Workers that run side by side would all conflict in AGENTS.md, so they are not asked to add to it.
    context.keeps_knowledge = !attempt.parallel && is_allowed && !settings.locked_paths.matches("AGENTS.md");
    if let Some(Attempt {
        head, snapshot: Some(tree), verdict: Some(Verdict::Conflicted { paths }), ..
    }) = run.last_conflict(&attempt.subject)
    {
        context.conflicts = paths.clone();
        context.diff = Some(diff(ctx, head, tree).await?);
    }
    Ok(())
}

/// What a reviewer is told, for a review of what changed between `from` and the head.
pub async fn brief_review(ctx: &RunContext, from: &CommitId) -> Result<PromptData> {
    let run = ctx.run();
    let items = |wanted: fn(&Finding) -> bool| {
        run.review.feedback.items.iter().filter(|item| wanted(item)).cloned().collect()
    };
    let unchecked = run.criteria().into_iter().filter(|criterion| criterion.needs_reading());
    Ok(PromptData {
        diff: if *from == run.head { None } else { Some(diff(ctx, from, &run.head).await?) },
        branch_flags: run.branch_verdict.iter().flat_map(|verdict| verdict.noted.all_flags()).collect(),
        follow_up: *from != run.base.commit,
        criteria: unchecked.map(|criterion| criterion.to_string()).collect(),
        idle_tests: run.new_tests.iter().flat_map(|new_tests| new_tests.of_concern().to_vec()).collect(),
        lacks_tests: gate::lacks_tests(&ctx.repo, &run.base.commit, &run.head).await?,
        open: items(Finding::is_open),
        fixed: items(|item| item.status == Status::Fixed),
        dismissed: items(|item| matches!(item.status, Status::Wontfix | Status::DroppedByAdversary)),
        disputed: items(|item| item.is_dismissed_critical() && !item.dismissal_stands),
        ..brief(ctx).await?
    })
}

/// What a role is told that judges how the finished work behaves.
pub async fn brief_behaviour(ctx: &RunContext) -> Result<PromptData> {
    let run = ctx.run();
    let criteria =
        run.criteria().iter().filter(|criterion| !criterion.waived).map(ToString::to_string).collect();
    let diff = Some(diff(ctx, &run.base.commit, &run.head).await?);
    Ok(PromptData { criteria, diff, ..brief_runtime(ctx, brief(ctx).await?) })
}

/// Adds what is needed to get at a running app.
pub fn brief_runtime(ctx: &RunContext, context: PromptData) -> PromptData {
    let run = ctx.run();
    let settings = ctx.settings();
    // An agent's login shell may have another PATH, so the prompt names autopilot by its full path.
    let program = std::env::current_exe()
        .map_or("autopilot".into(), |path| shell_words::quote(&path.to_string_lossy()).into());
    // The user's own app runs the work only while a full verification has merged it.
    let is_merged = run.verify == Depth::Full && run.next() == Some(Step::Verify);
    let app_url = if is_merged { settings.app_url.as_ref().map(|url| url.0.clone()) } else { None };
    PromptData {
        program,
        app_cmd: settings.app_cmd.clone(),
        app_url,
        services: services::live(ctx.recorder.store())
            .iter()
            .map(|service| serde_json::json!(service).to_string())
            .collect(),
        ..context
    }
}

/// The diff for a prompt. It leaves out the files that quote workers, which must not sway a reviewer.
pub async fn diff(ctx: &RunContext, from: &impl TreeIsh, to: &impl TreeIsh) -> Result<Diff> {
    let hidden = checkouts::notes_pathspec(&ctx.run());
    let (stat, patch) = tokio::try_join!(
        ctx.repo.diff_stat(from, to),
        ctx.repo.patch(from, to, hidden.as_deref(), PATCH_LIMIT)
    )?;
    let files = stat
        .files
        .iter()
        .filter(|file| hidden.is_none() || !checkouts::is_progress(&file.path))
        .map(|file| format!("{} +{} −{}\n", file.path, file.added, file.removed))
        .collect();
    Ok(Diff { from: from.to_string(), to: to.to_string(), files, is_cut: patch.is_cut, patch: patch.text })
}

/// How far a goal has come, in words.
fn standing(run: &Run) -> Option<String> {
    let own = run.goal.as_ref()?;
    let spec = own.spec.as_ref()?;
    let start = own.start.as_ref()?;
    let best = own.best.as_ref()?;
    let guard = spec
        .terms
        .guard
        .as_ref()
        .map(|guard| format!("\nThis has to go on passing: `{guard}`"))
        .unwrap_or_default();
    Some(format!(
        "Done when {}.{guard}\nAt the start: {}\nThe best so far: {}",
        spec.predicate(),
        goal::reading(run, start),
        goal::reading(run, best)
    ))
}

/// Lists the tasks around a worker's `own`, so that the worker knows what is done and what belongs to others.
fn outline(run: &Run, own: &[String]) -> String {
    let Some(position) = run.tasks.iter().position(|state| own.contains(&state.key)) else {
        return String::new();
    };
    if run.tasks.len() == own.len() {
        return String::new();
    }
    let first = position.saturating_sub(OUTLINE_REACH);
    let end = run.tasks.len().min(position + OUTLINE_REACH + 1);
    let mut lines = Vec::new();
    if first > 0 {
        lines.push(format!("… {}", text::count(first, "other task")));
    }
    for state in &run.tasks[first..end] {
        let Task { id, title, .. } = &state.task;
        lines.push(match state.left_out() {
            Some(why) => format!("[-] {id} {title} ({why}: no worker is to do it)"),
            None if own.contains(&state.key) => format!("[>] {id} {title}"),
            None if state.is_done() => format!("[x] {id} {title}"),
            None => format!("[ ] {id} {title}"),
        });
    }
    if end < run.tasks.len() {
        lines.push(format!("… {}", text::count(run.tasks.len() - end, "other task")));
    }
    lines.join("\n")
}

fn ticket_text(ticket: &Ticket) -> String {
    let mut text = format!("{}: {}\n\n{}\n", ticket.identifier, ticket.title, ticket.description);
    if let Some(parent) = &ticket.parent {
        let _ = write!(
            text,
            "\nIts parent is {}: {}\n\n{}\n",
            parent.identifier, parent.title, parent.description
        );
    }
    for link in &ticket.links {
        let _ = write!(text, "\nLink: {} {}", link.title, link.url);
    }
    for comment in &ticket.comments {
        let _ = write!(text, "\nComment by {}, {}:\n{}\n", comment.author, comment.created_at, comment.body);
    }
    text
}

/// The id of the one task that `subject` is about. There is none when one call implements the whole plan.
pub fn task_id(run: &Run, settings: &Settings, subject: &Subject) -> Option<String> {
    if settings.implement == Implement::Whole {
        return None;
    }
    run.tasks_of(subject.keys()).next().map(|state| state.task.id.clone())
}

/// What the master of a managed run is told.
pub async fn brief_master(ctx: &RunContext) -> Result<PromptData> {
    let all = ctx.recorder.store().reports();
    let run = ctx.run();
    let reports = all[all.len().saturating_sub(RECALLED_REPORTS)..].iter().map(Value::to_string).collect();
    let steps = run.ahead(ctx.options.until).iter().map(Step::to_string).collect();
    Ok(PromptData { reports, steps, ..brief_runtime(ctx, brief(ctx).await?) })
}
