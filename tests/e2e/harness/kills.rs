//! Chooses the crash points at which a test kills the driver.

use tempfile::NamedTempFile;

/// One walk through the crash points. Most points repeat a place in the code and a kind of event, which
/// make up a point's name, so the walk takes each name once. With `EVERY_CRASH_POINT` set it takes them all.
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

    /// The value of `AUTOPILOT_CRASH_AT` in this round.
    pub fn setting(&self) -> String {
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
