//! Gathers what each role's prompt can refer to.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use crate::agent::prompt::{Context, Diff, Previous};
use crate::config::{ReviewMode, Settings};
use crate::flow::context::{RunContext, privacy};
use crate::flow::{checkouts, checks};
use crate::model::{
    Attempt, Depth, Finding, Fixing, Run, Status, Step, Subject, Task, Ticket, Verdict, text,
};
use crate::report::goal;
use crate::services;

const RECALLED_CYCLES: usize = 25;

const PATCH_LIMIT: usize = 160_000;

/// How many tasks on each side of a worker's own are listed, so that a prompt does not grow with the plan.
const OUTLINE_REACH: usize = 12;

/// How many of the latest reports a new master is given.
const RECALLED: usize = 30;

/// What every role may know.
pub async fn brief(ctx: &RunContext) -> Result<Context> {
    let (run, settings) = (ctx.run(), ctx.settings());
    // The base's, since an agent may have rewritten the worktree's to suit itctx.
    let instructions = ctx.repo.instructions(&run.base.commit).await?;
    let locks = checks::locked_scripts(ctx).await?.0;
    let recipes = locks.recipes.iter().filter(|own| !run.is_waived(&format!("locked:{}", own.file)));
    let recipes = recipes.map(ToString::to_string).collect();
    let locked = [
        recipes,
        locks.paths,
        settings.locked_paths.patterns.clone(),
        checkouts::plan_files(ctx, &run.head).await?,
    ]
    .concat();
    let scope = run.goal.as_ref().and_then(|goal| Some(goal.aim.as_ref()?.terms.scope()));
    Ok(Context {
        identifier: run.identifier().into(),
        idea: run.idea().or(run.goal.as_ref().map(|goal| &*goal.text)).unwrap_or_default().into(),
        standing: standing(&run).unwrap_or_default(),
        ticket: run.ticket.as_ref().map(ticket_text).unwrap_or_default(),
        hides_ticket: privacy::hides_ticket(ctx),
        images: run.ticket.iter().flat_map(|ticket| ticket.images.clone()).collect(),
        instructions,
        project: ctx.factory.as_ref().map(|member| member.shared.brief()).unwrap_or_default(),
        research: run.research.clone().unwrap_or_default(),
        plan: run.plan_for_prompt(),
        change_requests: run.change_requests.clone(),
        goal: run.plan.preamble.trim().into(),
        verify: run.commands.task_verify.clone().or(run.commands.verify.clone()).unwrap_or_default(),
        test_concurrency: settings.test_concurrency.0,
        allowed_paths: scope
            .filter(|scope| !scope.is_empty())
            .unwrap_or(&settings.allowed_paths.patterns)
            .into(),
        locked_paths: locked.into_iter().filter(|path| !run.is_waived(&format!("locked:{path}"))).collect(),
        ..Context::default()
    })
}

/// What an attempt is for. It holds no agent's notes, so a reviewer may see it.
pub async fn brief_subject(ctx: &RunContext, subject: &Subject) -> Result<Context> {
    let (mut context, run) = (brief(ctx).await?, ctx.run());
    match subject {
        Subject::Tasks { keys } => {
            context.tasks = run.tasks_of(keys).map(|state| state.task.clone()).collect();
            context.outline = outline(&run, keys);
            let due = run.criteria_of(keys).into_iter().filter(|own| !own.waived && !own.left_to_user);
            context.criteria = due.map(|criterion| criterion.to_string()).collect();
        }
        Subject::Cycle { .. } => {
            context.tasks = vec![Task { body: run.plan.text.clone(), ..Task::default() }];
        }
        Subject::Findings { by, .. } => {
            (context.open, context.on_pull_request) =
                (run.review.open().cloned().collect(), *by == Fixing::Pr);
        }
        Subject::Conflict { paths, .. } => context.conflicts.clone_from(paths),
        Subject::FinalGate { failure, .. } => {
            context.verify = run.commands.verify.clone().unwrap_or_default();
            let (reason, output) = (failure.reason.clone(), failure.output.clone());
            context.failure = Some(Previous { reason, output, ..Previous::default() });
        }
    }
    Ok(context)
}

/// `has_files` says that the attempt starts from more than its commit.
pub async fn brief_attempt(
    ctx: &RunContext,
    attempt: &Attempt,
    has_files: bool,
    has_cross_reviewer: bool,
) -> Result<Context> {
    let mut context = brief_subject(ctx, &attempt.subject).await?;
    if !attempt.subject.keys().is_empty() {
        add_for_worker(ctx, attempt, has_cross_reviewer, &mut context).await?;
    }
    if let (Subject::Cycle { hop }, Some(goal)) = (&attempt.subject, &ctx.run().goal) {
        (context.template, context.writes_tests) = (format!("hop-{hop}"), goal.awaits_tests());
        context.test_results = goal.best.as_ref().map(|best| best.output.clone()).unwrap_or_default();
        context.journal = goal::tried(goal, RECALLED_CYCLES);
    }
    let previous = ctx.run().last_failure(&attempt.subject).map(|last| {
        let (kept, reason) = (attempt.continues.is_some() && has_files, last.failure().unwrap_or_default());
        match last.verdict.clone() {
            Some(Verdict::Rejected(it))
                if !it.waivable.is_empty() && it.waivable.iter().all(|id| ctx.run().is_waived(id)) =>
            {
                Previous {
                    reason: format!("{}. A person has since allowed that.", it.reason),
                    kept,
                    ..Previous::default()
                }
            }
            Some(Verdict::Rejected(it)) => {
                Previous { reason: it.reason, output: it.output, kept, restored: it.restore }
            }
            Some(Verdict::Blocked { .. }) => {
                let reason =
                    format!("it was blocked, and a person has since started the run again: {reason}");
                Previous { reason, kept, ..Previous::default() }
            }
            _ => Previous { reason: reason.into(), kept, ..Previous::default() },
        }
    });
    Ok(Context { previous, ..context })
}

/// What only a worker is told.
async fn add_for_worker(
    ctx: &RunContext,
    attempt: &Attempt,
    has_cross_reviewer: bool,
    context: &mut Context,
) -> Result<()> {
    let (run, settings) = (ctx.run(), ctx.settings());
    (context.journal, context.lessons) = (run.journal.fresh().into(), run.journal.lessons.clone());
    context.progress_file = checkouts::progress_file(&run).filter(|path| run.worktree.join(path).is_file());
    context.in_parallel = attempt.parallel;
    context.chooses_review =
        settings.review_mode == ReviewMode::Agent && has_cross_reviewer && !attempt.parallel;
    let (allowed, locked) = (&settings.allowed_paths, &settings.locked_paths);
    // Workers that ran side by side would conflict in that one file.
    context.keeps_knowledge = !attempt.parallel
        && (allowed.is_empty() || allowed.matches("AGENTS.md"))
        && !locked.matches("AGENTS.md");
    if let Some(Attempt {
        head, snapshot: Some(tree), verdict: Some(Verdict::Conflicted { paths }), ..
    }) = run.last_conflict(&attempt.subject)
    {
        (context.conflicts, context.diff) = (paths.clone(), Some(diff(ctx, head, tree).await?));
    }
    Ok(())
}

/// For a review of what changed between `from` and the head.
pub async fn brief_review(ctx: &RunContext, from: &str) -> Result<Context> {
    let run = ctx.run();
    let items = |wanted: fn(&Finding) -> bool| {
        run.review.feedback.items.iter().filter(|item| wanted(item)).cloned().collect()
    };
    let unchecked = run.criteria().into_iter().filter(|own| own.needs_reading());
    Ok(Context {
        diff: if from == run.head { None } else { Some(diff(ctx, from, &run.head).await?) },
        follow_up: from != run.base.commit,
        criteria: unchecked.map(|criterion| criterion.to_string()).collect(),
        idle_tests: run.new_tests.iter().flat_map(|new_tests| new_tests.pass_on_base.clone()).collect(),
        open: items(Finding::is_open),
        fixed: items(|item| item.status == Status::Fixed),
        dismissed: items(|item| matches!(item.status, Status::Wontfix | Status::DroppedByAdversary)),
        disputed: items(|item| item.is_dismissed_critical() && !item.dismissal_stands),
        ..brief(ctx).await?
    })
}

/// For a role that judges how the finished work behaves.
pub async fn brief_behaviour(ctx: &RunContext) -> Result<Context> {
    let run = ctx.run();
    let criteria = run.criteria().iter().filter(|own| !own.waived).map(ToString::to_string).collect();
    let diff = Some(diff(ctx, &run.base.commit, &run.head).await?);
    Ok(Context { criteria, diff, ..brief_runtime(ctx, brief(ctx).await?) })
}

/// Adds what is needed to get at a running app.
pub fn brief_runtime(ctx: &RunContext, context: Context) -> Context {
    let (run, settings) = (ctx.run(), ctx.settings());
    // An agent's login shell may have another PATH.
    let program = std::env::current_exe()
        .map_or("autopilot".into(), |path| shell_words::quote(&path.to_string_lossy()).into());
    let is_merged = run.verify == Depth::Full && run.next() == Some(Step::Verify);
    Context {
        program,
        app_cmd: settings.app_cmd.clone(),
        app_url: settings.app_url.as_ref().filter(|_| is_merged).map(|url| url.0.clone()),
        services: services::live(ctx.recorder.store())
            .iter()
            .map(|service| serde_json::json!(service).to_string())
            .collect(),
        ..context
    }
}

pub async fn diff(ctx: &RunContext, from: &str, to: &str) -> Result<Diff> {
    let hidden = checkouts::notes_pathspec(&ctx.run());
    let (stat, patch) = tokio::try_join!(
        ctx.repo.diff_stat(from, to),
        ctx.repo.patch(from, to, hidden.as_deref(), PATCH_LIMIT)
    )?;
    let files = stat
        .files
        .iter()
        .filter(|(path, ..)| hidden.is_none() || !checkouts::is_progress(path))
        .map(|(path, added, removed)| format!("{path} +{added} −{removed}\n"))
        .collect();
    Ok(Diff { from: from.into(), to: to.into(), files, is_cut: patch.is_cut, patch: patch.text })
}

fn standing(run: &Run) -> Option<String> {
    let own = run.goal.as_ref()?;
    let (aim, start, best) = (own.aim.as_ref()?, own.start.as_ref()?, own.best.as_ref()?);
    let guard = aim
        .terms
        .guard
        .as_ref()
        .map(|guard| format!("\nThis has to go on passing: `{guard}`"))
        .unwrap_or_default();
    Some(format!(
        "Done when {}.{guard}\nAt the start: {}\nThe best so far: {}",
        aim.predicate(),
        goal::reading(run, start),
        goal::reading(run, best)
    ))
}

fn outline(run: &Run, own: &[String]) -> String {
    let Some(position) = run.tasks.iter().position(|state| own.contains(&state.key)) else {
        return String::new();
    };
    if run.tasks.len() == own.len() {
        return String::new();
    }
    let (first, end) =
        (position.saturating_sub(OUTLINE_REACH), run.tasks.len().min(position + OUTLINE_REACH + 1));
    let gap = |n: usize| (n > 0).then(|| format!("… {}", text::count(n, "other task")));
    let lines = run.tasks[first..end].iter().map(|state| {
        if let Some(why) = state.left_out() {
            return format!("[-] {} {} ({why}: no worker is to do it)", state.task.id, state.task.title);
        }
        let mark = if own.contains(&state.key) {
            '>'
        } else if state.is_done() {
            'x'
        } else {
            ' '
        };
        format!("[{mark}] {} {}", state.task.id, state.task.title)
    });
    gap(first).into_iter().chain(lines).chain(gap(run.tasks.len() - end)).collect::<Vec<_>>().join("\n")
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

/// The id of the one task that `subject` is about.
pub fn task_id(run: &Run, settings: &Settings, subject: &Subject) -> Option<String> {
    let is_whole = settings.implement == crate::config::Implement::Whole;
    run.tasks_of(subject.keys()).next().filter(|_| !is_whole).map(|state| state.task.id.clone())
}

pub async fn brief_master(ctx: &RunContext) -> Result<Context> {
    let (all, run) = (ctx.recorder.store().reports(), ctx.run());
    let reports = all[all.len().saturating_sub(RECALLED)..].iter().map(Value::to_string).collect();
    let steps = run.ahead(ctx.options.until).iter().map(Step::to_string).collect();
    Ok(Context { reports, steps, ..brief_runtime(ctx, brief(ctx).await?) })
}
