//! Kills the driver at its crash points, and starts it again.

use std::collections::BTreeMap;

use tempfile::NamedTempFile;

use super::World;

/// One walk through the crash points, in rounds.
///
/// With `EVERY_CRASH_POINT` set, each round kills one start at the next point, and lets the next start finish.
/// Otherwise the walk is much shorter. A point's name is its place in the code and its kind of event, and each start
/// is killed at the first name that is new, until a start finishes.
pub struct CrashPoints {
    /// The driver adds each name at which it dies.
    names: Option<NamedTempFile>,
    round: usize,
}

impl CrashPoints {
    pub fn new() -> Self {
        let takes_all = std::env::var_os("EVERY_CRASH_POINT").is_some_and(|value| !value.is_empty());
        Self { names: if takes_all { None } else { Some(NamedTempFile::new().unwrap()) }, round: 0 }
    }

    /// The walk is over once a start survives a round.
    pub fn next_round(&mut self) {
        self.round += 1;
    }

    /// Runs `command` with the kills of this round, and again until it succeeds. Returns how many calls the kills
    /// cut off, or `None` if there was no point left to kill at.
    #[track_caller]
    pub fn kill_and_repeat(&self, w: &World, command: &str) -> Option<usize> {
        // A start may be killed before it has closed the calls of the last one. The number of started calls is then
        // the same, and the open ones are counted once.
        let mut open_calls = BTreeMap::new();
        w.set("CRASH_AT", self.setting());
        loop {
            let ended = w.run(command);
            if ended.code == 0 {
                break;
            }
            assert_eq!(ended.code, 137, "at {self} of `{command}`, {ended}");
            let ledger = std::fs::read_to_string(w.ledger()).unwrap_or_default();
            let count = |kind: &str| ledger.matches(&format!(r#""type":"{kind}""#)).count();
            open_calls.entry(count("call-started")).or_insert(count("call-started") - count("call-ended"));
            if self.names.is_none() {
                w.unset("CRASH_AT");
            }
        }
        w.unset("CRASH_AT");
        if open_calls.is_empty() {
            return None;
        }
        w.nothing_is_running();
        Some(open_calls.values().sum())
    }

    /// The value of `AUTOPILOT_CRASH_AT` in this round.
    fn setting(&self) -> String {
        match &self.names {
            Some(names) => names.path().display().to_string(),
            None => self.round.to_string(),
        }
    }

    /// Guards against a walk that passes because it killed next to nothing.
    #[track_caller]
    pub fn took_more_than(&self, points: usize) {
        let taken = match &self.names {
            Some(names) => std::fs::read_to_string(names).unwrap().lines().count(),
            None => self.round,
        };
        assert!(taken > points, "the driver has hardly any crash points: it survived {self}");
    }
}

impl std::fmt::Display for CrashPoints {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(names) = &self.names else { return write!(f, "point {}", self.round) };
        let names = std::fs::read_to_string(names).unwrap();
        let latest: Vec<&str> = names.lines().rev().take(3).collect();
        write!(f, "round {} (the latest kills, newest first: {latest:?})", self.round)
    }
}
