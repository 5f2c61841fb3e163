//! What follows from the settings for a run: its delivery, its commands and its number of slots.

use super::options::Options;
use crate::config::detect::Linters;
use crate::config::{CommandList, Implement, Settings};
use crate::gate::check::usual_reports;
use crate::model::{Action, Commands, Run};
use crate::process::secrets;

/// Returns how the run is to be delivered. Without a remote the work is held, unless the user has asked this run to
/// merge.
pub fn choose_action(settings: &Settings, run: &Run, has_remote: bool) -> Action {
    match run.approved_action().or(run.action) {
        Some(Action::Merge) => Action::Merge,
        _ if !has_remote => Action::Hold,
        Some(action) => action,
        // A goal is delivered only when the user asks for that.
        None if run.goal.is_some() => Action::Hold,
        None => settings.default_action,
    }
}

/// Whether the run's pull request is opened as a draft. A flag comes first, then what the run remembers, and then
/// the setting.
pub fn choose_draft(settings: &Settings, options: &Options, run: &Run) -> Option<bool> {
    match options.draft.or(run.draft) {
        None if settings.draft => Some(true),
        chosen => chosen,
    }
}

/// Returns the commands that judge a run, with their secrets masked.
///
/// A setting comes first, and then the command that the run has `pinned`. Only if neither names a verify command is
/// `detect` called. So a command that is known changes only when a setting changes it.
pub fn choose_commands(
    settings: &Settings,
    pinned: &Commands,
    detect: impl FnOnce() -> Option<String>,
) -> Commands {
    let (verify, detected) = if settings.verify_cmd.is_some() {
        (masked(&settings.verify_cmd), false)
    } else if pinned.verify.is_some() {
        (pinned.verify.clone(), pinned.detected)
    } else if pinned.setup.is_none()
        && let Some(found) = detect()
    {
        (Some(found), true)
    } else {
        (None, false)
    };
    let reports = if !settings.test_report.0.is_empty() {
        settings.test_report.0.clone()
    } else if pinned.reports.is_empty()
        && detected
        && let Some(verify) = &verify
    {
        usual_reports(verify)
    } else {
        pinned.reports.clone()
    };
    let quick = masked(&settings.task_verify_cmd).or(pinned.task_verify.clone());
    // If only the quicker command is known, it serves as the full command too.
    let verify = verify.or(quick.clone());
    let task_verify = if quick == verify { None } else { quick };
    let demo = masked(&settings.demo_cmd).or(pinned.demo.clone());
    let lint = given_or(&settings.lint_cmd, &pinned.lint);
    let format = given_or(&settings.format_cmd, &pinned.format);
    Commands { verify, task_verify, detected, demo, reports, lint, format, setup: pinned.setup.clone() }
}

/// Fills in the lint and format commands that neither a setting nor the run has named.
///
/// After the first attempt the project's files are an agent's work, so `detect` is no longer called. Nor is it called
/// for a run whose work has passed the final gate, or whose commands come from its base alone.
pub fn add_detected_linters(
    commands: &mut Commands,
    settings: &Settings,
    run: &Run,
    detect: impl FnOnce() -> Linters,
) {
    let lacks_lint = settings.lint_cmd.is_none() && commands.lint.is_empty();
    let lacks_format = settings.format_cmd.is_none() && commands.format.is_empty();
    let is_fixed = !run.attempts.is_empty() || run.final_pass.is_some() || commands.setup.is_some();
    if is_fixed || !(lacks_lint || lacks_format) {
        return;
    }
    let found = detect();
    if lacks_lint {
        commands.lint = all_masked(&found.lint);
    }
    if lacks_format {
        commands.format = all_masked(&found.format);
    }
}

/// Returns how many tasks may run at once.
pub fn slot_count(settings: &Settings, options: &Options) -> usize {
    match settings.implement {
        Implement::Task => options.parallel.unwrap_or(settings.parallel.0) as usize,
        Implement::Whole => 1,
    }
}

fn given_or(given: &Option<CommandList>, pinned: &[String]) -> Vec<String> {
    match given {
        Some(given) => all_masked(&given.0),
        None => pinned.to_vec(),
    }
}

fn all_masked(commands: &[String]) -> Vec<String> {
    commands.iter().map(|command| secrets::mask(command).into_owned()).collect()
}

fn masked(command: &Option<String>) -> Option<String> {
    command.as_deref().map(|command| secrets::mask(command).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::goal::Goal;

    fn settings(given: &[(&str, &str)]) -> Settings {
        Settings::parse(given.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
            .unwrap()
    }

    #[test]
    fn the_action_is_the_runs_own_or_else_the_default() {
        let plan = |action| Run { action, ..Run::default() };
        let goal = |action| Run { action, goal: Some(Goal::default()), ..Run::default() };
        // Each case has the default action, the run, and the action with and without a remote.
        let cases = [
            ("pr", plan(None), Action::Pr, Action::Hold),
            ("merge", plan(None), Action::Merge, Action::Hold),
            ("merge", plan(Some(Action::Pr)), Action::Pr, Action::Hold),
            ("pr", plan(Some(Action::Merge)), Action::Merge, Action::Merge),
            ("pr", goal(None), Action::Hold, Action::Hold),
            ("pr", goal(Some(Action::Pr)), Action::Pr, Action::Hold),
        ];
        for (default, run, with_remote, without_remote) in cases {
            let settings = settings(&[("DEFAULT_ACTION", default)]);
            assert_eq!(choose_action(&settings, &run, true), with_remote);
            assert_eq!(choose_action(&settings, &run, false), without_remote);
        }
    }

    #[test]
    fn a_draft_is_chosen_by_the_flag_the_run_or_the_setting() {
        for (flag, remembered, setting, expected) in [
            (None, None, "off", None),
            (None, None, "on", Some(true)),
            (None, Some(true), "off", Some(true)),
            (None, Some(false), "on", Some(false)),
            (Some(false), Some(true), "on", Some(false)),
        ] {
            let options = Options { draft: flag, ..Options::default() };
            let run = Run { draft: remembered, ..Run::default() };
            assert_eq!(choose_draft(&settings(&[("DRAFT", setting)]), &options, &run), expected);
        }
    }

    #[test]
    fn a_setting_beats_a_pinned_command_which_beats_detection() {
        let none = Commands::default;
        let given = |verify: &str| Commands { verify: Some(verify.into()), ..none() };
        let detected = |verify: &str| Commands { detected: true, ..given(verify) };
        let with_quick = Commands { task_verify: Some("quick".into()), ..given("full") };
        let with_reports = |glob: &str| Commands { reports: vec![glob.into()], ..given("old") };
        let with_lint = |lint: &[&str]| Commands { lint: lint.iter().map(|&c| c.into()).collect(), ..none() };
        let cases = [
            (vec![], none(), None, none()),
            (vec![], with_lint(&["old"]), None, with_lint(&["old"])),
            (vec![("LINT_CMD", "a\nb")], with_lint(&["old"]), None, with_lint(&["a", "b"])),
            (vec![("LINT_CMD", "off")], with_lint(&["old"]), None, none()),
            (vec![("FORMAT_CMD", "f")], none(), None, Commands { format: vec!["f".into()], ..none() }),
            (vec![], none(), Some("found"), detected("found")),
            (vec![], detected("old"), Some("found"), detected("old")),
            (vec![("VERIFY_CMD", "full")], detected("old"), Some("found"), given("full")),
            (vec![("TASK_VERIFY_CMD", "quick")], none(), None, given("quick")),
            (vec![("TASK_VERIFY_CMD", "full")], given("full"), None, given("full")),
            (vec![("TASK_VERIFY_CMD", "quick")], given("full"), None, with_quick.clone()),
            (vec![], with_quick.clone(), None, with_quick),
            (vec![], with_reports("old.xml"), None, with_reports("old.xml")),
            (vec![("TEST_REPORT", "new.xml")], with_reports("old.xml"), None, with_reports("new.xml")),
        ];
        for (given, pinned, found, expected) in cases {
            let chosen = choose_commands(&settings(&given), &pinned, || found.map(String::from));
            assert_eq!(chosen, expected, "{given:?} {pinned:?}");
        }
    }

    #[test]
    fn linters_are_detected_only_before_the_first_attempt_and_without_a_setting() {
        let mut begun = Run::default();
        let subject = crate::model::Subject::Tasks { keys: vec!["1".into()] };
        begun.apply(
            crate::model::Event::AttemptOpened { subject, continues: None, in_slot: false },
            Default::default(),
        );
        for (given, run, expected) in [
            (vec![], Run::default(), "lint, format"),
            (vec![("LINT_CMD", "off")], Run::default(), ", format"),
            (vec![("FORMAT_CMD", "mine")], Run::default(), "lint, mine"),
            (vec![], begun, ", "),
        ] {
            let settings = settings(&given);
            let mut commands = choose_commands(&settings, &run.commands, || None);
            let found = Linters { lint: vec!["lint".into()], format: vec!["format".into()] };
            add_detected_linters(&mut commands, &settings, &run, || found);
            assert_eq!(format!("{}, {}", commands.lint.concat(), commands.format.concat()), expected);
        }
    }

    #[test]
    fn only_single_tasks_run_side_by_side() {
        let cases = [
            (vec![], None, 1),
            (vec![("PARALLEL", "3")], None, 3),
            (vec![("PARALLEL", "3")], Some(2), 2),
            (vec![("IMPLEMENT", "whole")], Some(2), 1),
        ];
        for (given, parallel, expected) in cases {
            assert_eq!(slot_count(&settings(&given), &Options { parallel, ..Options::default() }), expected);
        }
    }
}
