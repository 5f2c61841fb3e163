//! Gathers what each role's prompt can refer to.

use std::fmt::Write;

use anyhow::Result;

use super::driver::Driver;
use super::{plan_file, runtime};
use crate::agent::prompt::{Context, Diff, Previous};
use crate::config::ReviewMode;
use crate::model::{
    Attempt, Depth, Finding, Fixing, Run, Status, Step, Subject, Task, Ticket, Verdict, text,
};
use crate::report::goal;

const RECALLED_CYCLES: usize = 25;
const PATCH_LIMIT: usize = 160_000;
/// How many tasks on each side of a worker's own are listed, so that a prompt does not grow with the plan.
const OUTLINE_REACH: usize = 12;

impl Driver {
    /// What every role may know.
    pub(super) async fn brief(&self) -> Result<Context> {
        let (run, settings) = (self.run(), self.settings());
        // The base's, since an agent may have rewritten the worktree's to suit itself.
        let instructions = self.repo.instructions(&run.base.commit).await?;
        let locks = self.scripts().await?.0;
        let recipes = locks.recipes.iter().filter(|own| !run.is_waived(&format!("locked:{}", own.file)));
        let recipes = recipes.map(ToString::to_string).collect();
        let locked =
            [recipes, locks.paths, settings.locked_paths.patterns.clone(), self.plan_files(&run.head).await?]
                .concat();
        let scope = run.goal.as_ref().and_then(|goal| Some(goal.aim.as_ref()?.terms.scope()));
        Ok(Context {
            identifier: run.identifier().into(),
            idea: run.idea().or(run.goal.as_ref().map(|goal| &*goal.text)).unwrap_or_default().into(),
            standing: standing(&run).unwrap_or_default(),
            ticket: run.ticket.as_ref().map(ticket_text).unwrap_or_default(),
            hides_ticket: self.hides_ticket(),
            images: run.ticket.iter().flat_map(|ticket| ticket.images.clone()).collect(),
            instructions,
            project: self.member.as_ref().map(|member| member.shared.brief()).unwrap_or_default(),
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
            locked_paths: locked
                .into_iter()
                .filter(|path| !run.is_waived(&format!("locked:{path}")))
                .collect(),
            ..Context::default()
        })
    }

    /// What an attempt is for. It holds no agent's notes, so a reviewer may see it.
    pub(super) async fn brief_subject(&self, subject: &Subject) -> Result<Context> {
        let (mut context, run) = (self.brief().await?, self.run());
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
    pub(super) async fn brief_attempt(&self, attempt: &Attempt, has_files: bool) -> Result<Context> {
        let mut context = self.brief_subject(&attempt.subject).await?;
        if !attempt.subject.keys().is_empty() {
            self.add_for_worker(attempt, &mut context).await?;
        }
        if let (Subject::Cycle { hop }, Some(goal)) = (&attempt.subject, &self.run().goal) {
            (context.template, context.writes_tests) = (format!("hop-{hop}"), goal.awaits_tests());
            context.test_results = goal.best.as_ref().map(|best| best.output.clone()).unwrap_or_default();
            context.journal = goal::tried(goal, RECALLED_CYCLES);
        }
        let previous = self.run().last_failure(&attempt.subject).map(|last| {
            let (kept, reason) =
                (attempt.continues.is_some() && has_files, last.failure().unwrap_or_default());
            match last.verdict.clone() {
                Some(Verdict::Rejected(it))
                    if !it.waivable.is_empty() && it.waivable.iter().all(|id| self.run().is_waived(id)) =>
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
    async fn add_for_worker(&self, attempt: &Attempt, context: &mut Context) -> Result<()> {
        let (run, settings) = (self.run(), self.settings());
        (context.journal, context.lessons) = (run.journal.fresh().into(), run.journal.lessons.clone());
        context.progress_file =
            plan_file::progress_file(&run).filter(|path| run.worktree.join(path).is_file());
        context.in_parallel = attempt.parallel;
        context.chooses_review =
            settings.review_mode == ReviewMode::Agent && self.cross.is_some() && !attempt.parallel;
        let (allowed, locked) = (&settings.allowed_paths, &settings.locked_paths);
        // Workers that ran side by side would conflict in that one file.
        context.keeps_knowledge = !attempt.parallel
            && (allowed.is_empty() || allowed.matches("AGENTS.md"))
            && !locked.matches("AGENTS.md");
        if let Some(Attempt {
            head,
            snapshot: Some(tree),
            verdict: Some(Verdict::Conflicted { paths }),
            ..
        }) = run.last_conflict(&attempt.subject)
        {
            (context.conflicts, context.diff) = (paths.clone(), Some(self.diff(head, tree).await?));
        }
        Ok(())
    }

    /// For a review of what changed between `from` and the head.
    pub(super) async fn brief_review(&self, from: &str) -> Result<Context> {
        let run = self.run();
        let items = |wanted: fn(&Finding) -> bool| {
            run.review.feedback.items.iter().filter(|item| wanted(item)).cloned().collect()
        };
        let unchecked = run.criteria().into_iter().filter(|own| own.needs_reading());
        Ok(Context {
            diff: if from == run.head { None } else { Some(self.diff(from, &run.head).await?) },
            follow_up: from != run.base.commit,
            criteria: unchecked.map(|criterion| criterion.to_string()).collect(),
            idle_tests: run.new_tests.iter().flat_map(|new_tests| new_tests.pass_on_base.clone()).collect(),
            open: items(Finding::is_open),
            fixed: items(|item| item.status == Status::Fixed),
            dismissed: items(|item| matches!(item.status, Status::Wontfix | Status::DroppedByAdversary)),
            disputed: items(|item| item.is_dismissed_critical() && !item.dismissal_stands),
            ..self.brief().await?
        })
    }

    /// For a role that judges how the finished work behaves.
    pub(super) async fn brief_behaviour(&self) -> Result<Context> {
        let run = self.run();
        let criteria = run.criteria().iter().filter(|own| !own.waived).map(ToString::to_string).collect();
        let diff = Some(self.diff(&run.base.commit, &run.head).await?);
        Ok(Context { criteria, diff, ..self.brief_runtime(self.brief().await?) })
    }

    /// Adds what is needed to get at a running app.
    pub(super) fn brief_runtime(&self, context: Context) -> Context {
        let (run, settings) = (self.run(), self.settings());
        // An agent's login shell may have another PATH.
        let program = std::env::current_exe()
            .map_or("autopilot".into(), |path| shell_words::quote(&path.to_string_lossy()).into());
        let is_merged = run.verify == Depth::Full && run.next() == Some(Step::Verify);
        Context {
            program,
            app_cmd: settings.app_cmd.clone(),
            app_url: settings.app_url.as_ref().filter(|_| is_merged).map(|url| url.0.clone()),
            services: runtime::live(&self.store)
                .iter()
                .map(|service| serde_json::json!(service).to_string())
                .collect(),
            ..context
        }
    }

    pub(super) async fn diff(&self, from: &str, to: &str) -> Result<Diff> {
        let hidden = plan_file::notes_pathspec(&self.run());
        let (stat, patch) = tokio::try_join!(
            self.repo.diff_stat(from, to),
            self.repo.patch(from, to, hidden.as_deref(), PATCH_LIMIT)
        )?;
        let files = stat
            .files
            .iter()
            .filter(|(path, ..)| hidden.is_none() || !plan_file::is_progress(path))
            .map(|(path, added, removed)| format!("{path} +{added} −{removed}\n"))
            .collect();
        Ok(Diff { from: from.into(), to: to.into(), files, is_cut: patch.is_cut, patch: patch.text })
    }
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
