//! A line for each event that a person watching would want to see.

use super::terminal::{self, Tone};
use super::{checks, clock, goal, preview};
use crate::gate::criteria::explain_not_run;
use crate::model::{
    Attempt, CallEnd, Ending, Event, Finding, Mark, Plan, Purpose, ReviewEvent, ReviewPath, Run, Spend, Step,
    Subject, Verdict, ended, text,
};

pub fn step(run: &Run, step: Step) {
    if !step.is_checkpoint() {
        terminal::say(Tone::Heading, &step.to_string());
        terminal::place(&place(run));
        terminal::doing("driver", "preparing");
    }
}

/// `run` has taken the event in.
pub fn event(run: &Run, event: &Event) {
    if let Some((tone, line)) = describe(run, event) {
        terminal::say(tone, &line);
    }
    if let Event::FinalGatePassed { .. } = event {
        commands_not_run(run);
    }
    if let Event::CallStarted { call } = event {
        terminal::place(&place(run));
        // A task in a slot has a line of its own.
        if !run.open_attempts().any(|attempt| attempt.parallel && attempt.key() == call.key) {
            terminal::doing(&call.role.to_string(), "starting");
        }
    } else if let Event::CallEnded { .. } | Event::AttemptJudged { .. } = event {
        terminal::place(&place(run));
        terminal::doing("driver", "checking");
    }
}

/// A program that was missing at the start may have come since, so this is the last word on it.
fn commands_not_run(run: &Run) {
    let mut lines = Vec::new();
    for criterion in run.criteria() {
        lines.extend(explain_not_run(&criterion).iter().map(|why| format!("{}: {why}", criterion.id)));
    }
    if !lines.is_empty() {
        terminal::say(Tone::Warning, &format!("    {}", text::list(&lines, 10, "\n    ")));
    }
}

fn place(run: &Run) -> String {
    let step = run.next().unwrap_or(Step::Deliver);
    let done = run.tasks.iter().filter(|task| task.is_done()).count();
    let only = run.open_attempt().filter(|attempt| !attempt.parallel).map(|attempt| attempt.subject.keys());
    let at = only.and_then(|keys| run.tasks.iter().position(|state| keys.contains(&state.key)));
    let detail = match (step, at) {
        (Step::Implement, None) if run.goal.is_some() => {
            goal::best(run).map(|best| format!(" · {best}")).unwrap_or_default()
        }
        (Step::Implement, Some(index)) => format!(" · task {} of {}", index + 1, run.tasks.len()),
        (Step::Implement, None) => format!(" · {done} of {} done", run.tasks.len()),
        (Step::Review, _) if run.review.cycle() > 0 => format!(" · cycle {}", run.review.cycle()),
        _ => String::new(),
    };
    format!("{step}{detail} · {}", run.spend().short())
}

fn describe(run: &Run, event: &Event) -> Option<(Tone, String)> {
    let plain = |line: String| (Tone::Plain, format!("  {line}"));
    Some(match event {
        Event::Created { imported: Some(_), .. } => {
            plain(format!("took over the run in {}, at {}", run.worktree.display(), run.phase))
        }
        Event::Started { .. } if run.checked_out && run.next().is_some() => {
            (Tone::Plain, format!("Resuming {}", run.name))
        }
        Event::CheckedOut { worktree } => plain(format!(
            "{} on {}, from {} at {}",
            worktree.display(),
            run.branch,
            run.base.branch,
            text::short(&run.base.commit)
        )),
        Event::CommandsSet { commands } => {
            let origin = if commands.detected { " (detected)" } else { "" };
            plain(format!("verify command{origin}: {}", commands.verify.as_ref()?))
        }
        Event::TicketRead { ticket, .. } => {
            plain(format!("{}: {}", ticket.identifier, text::line(&ticket.title, 100)))
        }
        Event::PlanSet { .. } if awaits_checkpoint(run) => {
            plain(format!("the plan has {}", text::count(run.tasks.len(), "task")))
        }
        Event::PlanSet { .. } => {
            let (all, open) = (run.tasks.len(), run.open_tasks().count());
            let left = if open < all { format!(", {open} to do") } else { String::new() };
            let (rule, order, listed) = (run.plan.rule, preview::order(run), preview::tasks(run, 1, 40));
            let listed = listed.trim_end().replace('\n', "\n  ");
            (
                Tone::Plain,
                format!("The plan has {}{left} ({rule}), {order}:\n  {listed}", text::count(all, "task")),
            )
        }
        Event::Rewound { phase } => (Tone::Plain, format!("Going back to {phase}.")),
        Event::HeadMoved { commit } => plain(format!("took up your changes, as {}", text::short(commit))),
        Event::BaseMerged { base, commit } if base != commit => {
            plain(format!("brought in {} at {}", run.base.branch, text::short(base)))
        }
        Event::Measured { reading } if run.goal.as_ref()?.start.as_ref() == Some(reading) => {
            plain(format!("round 0: {}", goal::reading(run, reading)))
        }
        Event::Measured { reading } => plain(format!("now: {}", goal::reading(run, reading))),
        Event::MeasuredAfresh { reading } if run.head != run.base.commit => {
            plain(format!("in a fresh checkout: {}", goal::reading(run, reading)))
        }
        Event::AttemptMeasured { reading, .. } => plain(format!("  {}", goal::reading(run, reading))),
        Event::AttemptOpened { subject: what @ Subject::Cycle { .. }, .. } => plain(subject(run, what)),
        Event::CheckRan { check } if check.purpose == Purpose::Metric => return None,
        Event::AttemptOpened { subject: what, .. } => {
            let nth = run.tries(what).len() + 1;
            plain(format!(
                "{}{}",
                subject(run, what),
                if nth > 1 { format!(", attempt {nth}") } else { String::new() }
            ))
        }
        Event::CallEnded { id, end } => call_ended(run, *id, end)?,
        Event::CheckRan { check } => {
            let result = match check.counts {
                Some(counts) if check.exit == Some(0) || counts.failed > 0 && check.exit.is_some() => {
                    counts.to_string()
                }
                _ if check.exit == Some(0) => "passed".into(),
                _ => ended(check.exit),
            };
            let (command, time) = (text::line(&check.command, 60), clock::span(check.seconds));
            (Tone::Quiet, format!("    {}: {result} ({command}, {time})", checks::subject(run, check)))
        }
        Event::Flaky { tests } => (Tone::Warning, format!("    flaky: {}", text::list(tests, 8, ", "))),
        Event::NewTestsChecked { new_tests } if !new_tests.pass_on_base.is_empty() => plain(format!(
            "new, but passing without the change: {}",
            text::list(&new_tests.pass_on_base, 8, ", ")
        )),
        Event::AttemptIntegrated { attempt, .. } => {
            (Tone::Quiet, format!("    {}at the gate", label(run, run.attempt(*attempt)?)))
        }
        Event::AttemptJudged { attempt, verdict } => judged(run, run.attempt(*attempt)?, verdict)?,
        Event::Blocked { subject: what } => (Tone::Warning, format!("  {} is blocked", subject(run, what))),
        Event::Review { review: ReviewEvent::Opened { path, .. } } => plain(format!(
            "cycle {}{}",
            run.review.cycle(),
            if *path == ReviewPath::Inline { ", inline" } else { "" }
        )),
        Event::Review { review: ReviewEvent::Escalated { why } } => {
            (Tone::Warning, format!("    the phased review takes over, since {why}"))
        }
        Event::VisualChecked { seen } | Event::Verified { seen } => {
            let doubtful = seen.observations.iter().filter(|it| it.mark != Mark::Passed).take(8);
            let lines = doubtful.map(|it| format!("\n    {}: {}", it.mark, text::line(&it.title, 120)));
            (
                if seen.is_clean() { Tone::Good } else { Tone::Warning },
                format!("  {}{}", seen.summary(), lines.collect::<String>()),
            )
        }
        Event::Review { review: ReviewEvent::Read { cross: crate::model::Cross::Skipped(why), .. } } => {
            (Tone::Warning, format!("    the cross review is skipped: {why}"))
        }
        Event::Review {
            review:
                ReviewEvent::CrossReviewed { .. }
                | ReviewEvent::Challenged { .. }
                | ReviewEvent::FinalReviewed { .. },
        } => {
            let open: Vec<String> = run.review.open().map(|item| format!("    {}", finding(item))).collect();
            if open.is_empty() {
                (Tone::Good, "    no finding is open".into())
            } else {
                (Tone::Plain, open.join("\n"))
            }
        }
        Event::RoundStarted { reaction } => {
            let base = reaction.merges_base.then(|| "the base has to be merged in".into());
            let all: Vec<String> =
                base.into_iter().chain(reaction.findings.iter().map(|it| it.title.clone())).collect();
            (
                Tone::Plain,
                format!(
                    "On the pull request: {}",
                    if all.is_empty() { "new commits".into() } else { text::list(&all, 8, "; ") }
                ),
            )
        }
        Event::FinalGatePassed { pass } if pass.checks.is_empty() => {
            (Tone::Warning, "  the final gate has no command to run, so the work is unverified".into())
        }
        Event::FinalGatePassed { pass } => {
            (Tone::Good, format!("  the final gate passed on {}", text::short(&pass.commit)))
        }
        Event::Paused { pause } => {
            (Tone::Warning, format!("  {}; waiting until {}", pause.reason, clock::local(pause.until?)))
        }
        _ => return None,
    })
}

/// The person is about to be shown the tasks and the criteria in any case.
fn awaits_checkpoint(run: &Run) -> bool {
    let pauses = run.start.as_ref().is_some_and(|start| start.interactive) && run.stop.is_none();
    pauses && run.idea().is_none() && run.ahead(None).contains(&Step::PlanCheckpoint)
}

fn call_ended(run: &Run, id: usize, end: &CallEnd) -> Option<(Tone, String)> {
    let call = run.calls.get(id.checked_sub(1)?)?;
    let attempt = run.open_attempts().find(|attempt| attempt.key() == call.start.key);
    let line = format!(
        "    {}{} {} ({}, {})",
        attempt.map(|attempt| label(run, attempt)).unwrap_or_default(),
        call.start.role,
        end.ending,
        clock::span(end.seconds),
        Spend::of([call])
    );
    Some(match end.ending {
        Ending::Answered if end.detail.is_empty() => (Tone::Quiet, line),
        _ => (Tone::Warning, format!("{line}\n{}", indented(text::tail(&end.detail, 800)))),
    })
}

/// Tells apart the lines of tasks that run side by side.
fn label(run: &Run, attempt: &Attempt) -> String {
    let task = run.tasks_of(attempt.subject.keys()).next().filter(|_| attempt.parallel);
    task.map(|state| format!("task {}: ", state.task.id)).unwrap_or_default()
}

fn judged(run: &Run, attempt: &Attempt, verdict: &Verdict) -> Option<(Tone, String)> {
    let label = label(run, attempt);
    let kept =
        attempt.snapshot.as_ref().filter(|_| !matches!(verdict, Verdict::Rejected(it) if it.changed_nothing));
    let kept =
        kept.map(|tree| format!("\n      see it with `git show {}`", run.backup_ref(&attempt.key(), tree)));
    Some(match verdict {
        Verdict::Accepted(accepted) => {
            let how = accepted
                .commit
                .as_ref()
                .map_or("with no change".into(), |commit| format!("as {}", text::short(commit)));
            let red = if accepted.leaves_tests_failing {
                ", with tests that a later task has to make pass"
            } else {
                ""
            };
            let flags: String = accepted
                .flags
                .iter()
                .take(8)
                .map(|flag| format!("\n      flagged and reviewed: {}", text::line(flag, 200)))
                .collect();
            (Tone::Good, format!("    {label}accepted {how}{red}{flags}"))
        }
        Verdict::Rejected(rejection) => {
            let reason = indented(text::head(&rejection.reason, 1200));
            // A guard's rejection names its own command.
            let last =
                run.checks.iter().rfind(|check| matches!(check.purpose, Purpose::Attempt | Purpose::Guard));
            let is_ratchets = rejection.broke && last.is_none_or(|check| check.purpose == Purpose::Attempt);
            let command = if is_ratchets { run.commands.for_attempt_at(&attempt.subject) } else { None };
            let source = command.map(|command| {
                let command = text::line(command, 200);
                format!("\n      by `{command}` on the change, compared with the last accepted tree")
            });
            let waiver =
                waiver(run, attempt).map(|command| format!("\n      a person can allow it with `{command}`"));
            (
                Tone::Warning,
                format!(
                    "    {label}rejected: {}{}{}{}",
                    reason.trim_start(),
                    source.unwrap_or_default(),
                    kept.unwrap_or_default(),
                    waiver.unwrap_or_default()
                ),
            )
        }
        Verdict::Blocked { question } => {
            (Tone::Warning, format!("    {label}blocked: {}", text::line(question, 400)))
        }
        Verdict::Conflicted { paths } => {
            let paths = text::list(paths, 5, ", ");
            (
                Tone::Warning,
                format!("    {label}conflicts with accepted work in {paths}, and runs again on top of it"),
            )
        }
        Verdict::CutShort { .. } | Verdict::Abandoned => return None,
    })
}

/// The command that waives the first thing that an attempt was rejected for.
pub fn waiver(run: &Run, attempt: &Attempt) -> Option<String> {
    let Some(Verdict::Rejected(rejection)) = &attempt.verdict else { return None };
    Some(format!(
        "autopilot waive {} REASON --name {}",
        shell_words::quote(rejection.waivable.first()?),
        run.name
    ))
}

pub fn plan_warnings(plan: &Plan) {
    if !plan.warnings.is_empty() {
        tracing::warn!("in the plan, {}", text::list(&plan.warnings, 10, "\n  "));
    }
}

pub fn criteria(run: &Run) {
    let listed = preview::criteria(run, 40);
    if !listed.is_empty() && !awaits_checkpoint(run) {
        terminal::show(&format!("  criteria:\n    {}", listed.trim_end().replace('\n', "\n    ")));
    }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("      {line}")).collect::<Vec<_>>().join("\n")
}

pub fn finding(item: &Finding) -> String {
    format!("{} {}: {}", item.id, item.severity, text::line(&item.title, 120))
}

/// What an attempt is for, to start a sentence with.
pub fn subject(run: &Run, subject: &Subject) -> String {
    match subject {
        Subject::Tasks { keys } => {
            let (all, only) = (run.tasks.len(), keys.first().filter(|_| keys.len() == 1));
            match run.tasks.iter().enumerate().find(|(_, state)| Some(&state.key) == only) {
                Some((index, state)) => {
                    let (id, title) = (&state.task.id, text::line(&state.task.title, 80));
                    let is_position = *id == (index + 1).to_string();
                    format!(
                        "task {id}{} ({title})",
                        if is_position { format!(" of {all}") } else { String::new() }
                    )
                }
                None => format!("the plan ({})", text::count(keys.len(), "task")),
            }
        }
        Subject::Cycle { approach } => {
            format!("cycle {} ({approach})", run.goal.as_ref().map_or(0, |goal| goal.cycles.len()) + 1)
        }
        Subject::Findings { .. } => "fixing the open findings".into(),
        Subject::Conflict { paths, .. } => {
            format!("resolving conflicts in {}", text::count(paths.len(), "file"))
        }
        Subject::FinalGate { .. } => "mending what failed".into(),
    }
}
