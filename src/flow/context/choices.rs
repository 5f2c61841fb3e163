//! What follows from the settings for a run: its delivery, its commands and its number of slots.

use super::options::Options;
use crate::config::{Implement, Settings};
use crate::gate::check::usual_reports;
use crate::model::{Action, Commands, Run};
use crate::process::secrets;

/// How many tasks may run at once.
pub fn slot_count(settings: &Settings, options: &Options) -> usize {
    match settings.implement {
        Implement::Task => options.parallel.unwrap_or(settings.parallel.0) as usize,
        Implement::Whole => 1,
    }
}

/// How the run is to be delivered. Without a remote, only a merge asked for by name goes anywhere.
pub fn choose_action(settings: &Settings, run: &Run, has_remote: bool) -> Action {
    match run.action {
        Some(Action::Merge) => Action::Merge,
        _ if !has_remote => Action::Hold,
        // A goal is never shipped unasked.
        None if run.goal.is_some() => Action::Hold,
        named => named.unwrap_or(settings.default_action),
    }
}

/// The commands that judge a run. Once known, they change only when a setting says otherwise.
pub fn choose_commands(
    settings: &Settings,
    pinned: &Commands,
    detect: impl FnOnce() -> Option<String>,
) -> Commands {
    let given =
        |setting: &Option<String>| setting.as_deref().map(|command| secrets::mask(command).into_owned());
    let (verify, detected) = match (given(&settings.verify_cmd), &pinned.verify) {
        (Some(given), _) => (Some(given), false),
        (None, Some(_)) => (pinned.verify.clone(), pinned.detected),
        (None, None) => detect().map_or((None, false), |found| (Some(found), true)),
    };
    let usual = verify.as_deref().filter(|_| detected).map(usual_reports).unwrap_or_default();
    let reports = [settings.test_report.0.clone(), pinned.reports.clone(), usual];
    let task_verify = given(&settings.task_verify_cmd).or(pinned.task_verify.clone());
    Commands {
        // A quicker command that is the only one known is the full one too.
        task_verify: task_verify.clone().filter(|quick| verify.as_ref().is_some_and(|full| full != quick)),
        verify: verify.or(task_verify),
        detected,
        demo: given(&settings.demo_cmd).or(pinned.demo.clone()),
        reports: reports.into_iter().find(|globs| !globs.is_empty()).unwrap_or_default(),
    }
}
