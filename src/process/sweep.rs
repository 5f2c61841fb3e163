//! Finds and ends what a job started. A process is ours by an inherited mark, by its session or by
//! descent, and never by its name; a name can only spare it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use super::job::Scope;
use super::os::{self, Identity, Process};
use super::{environment, interrupt};

/// Marks stack up, so that a run inside a call still ends with that call.
pub(super) const MARKS: &str = "AUTOPILOT_MARKS";
const GRACE: Duration = Duration::from_secs(2);
/// Daemons that other work on the machine shares.
const SHARED: [&str; 8] = [
    "sccache",
    "gpg-agent",
    "dirmngr",
    "keyboxd",
    "scdaemon",
    "ssh-agent",
    "watchman",
    "git-credential-cache--daemon",
];

struct Registry {
    /// What the marks of this run's jobs start with, in every start of it.
    prefix: String,
    /// Where the leaders of running jobs are written down, for the start after a crash.
    file: Option<PathBuf>,
    keep: Vec<String>,
    jobs: u64,
    /// The leaders of running jobs, and whether each is contained.
    leaders: Vec<(Identity, bool)>,
    /// When the first of the contained jobs that overlap now began.
    busy_since: Option<u64>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        prefix: String::new(),
        file: None,
        keep: Vec::new(),
        jobs: 0,
        leaders: Vec::new(),
        busy_since: None,
    });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks every later job as part of the run stored in `folder`, whose lease the caller holds.
pub fn adopt_run(folder: &Path, keep: &[String]) {
    os::adopt_orphans();
    let mut registry = registry();
    registry.prefix = prefix("job", folder);
    (registry.file, registry.keep) = (Some(folder.join("jobs.json")), keep.to_vec());
}

/// What the marks of one kind start with, for the run stored in `folder`.
pub(super) fn prefix(kind: &str, folder: &Path) -> String {
    format!("{kind}:{:08x}:", crc32fast::hash(folder.as_os_str().as_encoded_bytes()))
}

/// Ends what an earlier start of the adopted run left running, and says how many there were.
pub async fn end_leftovers() -> usize {
    let prefix = registry().prefix.clone();
    let Some(file) = registry().file.clone() else { return 0 };
    let recorded =
        std::fs::read(file).ok().and_then(|json| serde_json::from_slice::<Vec<Identity>>(&json).ok());
    // A session's number says nothing once its leader is gone, since it may have been given out again.
    let sessions: Vec<i32> =
        recorded.into_iter().flatten().filter(Identity::is_alive).map(|l| l.pid).collect();
    end(|process| {
        sessions.contains(&process.session) || marks(process).iter().any(|m| m.starts_with(&prefix))
    })
    .await
}

/// Ends what a lasting job started.
pub async fn end_marked(mark: &str) {
    end(|process| marks(process).iter().any(|own| own == mark)).await;
}

/// A job and its descendants.
pub(super) struct Family {
    mark: String,
    contained: bool,
    leader: Option<Identity>,
}

impl Family {
    pub fn new(scope: &Scope) -> Self {
        let mut registry = registry();
        registry.jobs += 1;
        let mark = match scope {
            Scope::Lasting { mark, .. } => mark.clone(),
            _ => format!("{}{}.{}", registry.prefix, std::process::id(), registry.jobs),
        };
        Self { mark, contained: matches!(scope, Scope::Contained), leader: None }
    }

    pub fn marks(&self) -> String {
        environment::var(MARKS).map_or_else(|| self.mark.clone(), |outer| format!("{outer} {}", self.mark))
    }

    pub fn led_by(&mut self, pid: Option<u32>) {
        self.leader = pid.and_then(|pid| Identity::of(pid as i32));
        let Some(leader) = self.leader else { return };
        let mut registry = registry();
        registry.leaders.push((leader, self.contained));
        if self.contained {
            registry.busy_since.get_or_insert(leader.start);
            let leaders: Vec<Identity> = registry.leaders.iter().map(|(leader, _)| *leader).collect();
            if let Some((file, json)) = registry.file.as_ref().zip(serde_json::to_vec(&leaders).ok()) {
                // Without the file, marks still find nearly everything.
                let _ = std::fs::write(file, json);
            }
        }
    }

    pub async fn end(&self) {
        let Some(leader) = self.leader else { return };
        let driver = std::process::id() as i32;
        let inherited = environment::var(MARKS).unwrap_or_default();
        // An orphan that cleared its environment shows no owner. Once no other job runs, it has no other.
        let is_stray = |process: &Process| {
            let registry = registry();
            process.parent == driver
                && registry.file.is_some()
                && registry.leaders.iter().all(|(other, _)| *other == leader)
                && registry.busy_since.is_some_and(|since| process.id.start > since)
                && marks(process).iter().all(|mark| inherited.contains(mark))
        };
        let is_marked =
            |process: &Process| process.id.start >= leader.start && marks(process).contains(&self.mark);
        end(|process| {
            process.session == leader.pid || process.id == leader || is_marked(process) || is_stray(process)
        })
        .await;
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.leaders.retain(|(leader, _)| Some(*leader) != self.leader);
        if !registry.leaders.iter().any(|(_, contained)| *contained) {
            registry.busy_since = None;
        }
    }
}

pub(super) fn marks(process: &Process) -> Vec<String> {
    os::variable(process.id.pid, MARKS).unwrap_or_default().split_whitespace().map(String::from).collect()
}

/// Asks the chosen processes and their descendants to leave, and kills those that stay.
pub(super) async fn end(chosen: impl Fn(&Process) -> bool) -> usize {
    let (began, mut asked) = (Instant::now(), HashSet::new());
    loop {
        let table = os::processes();
        reap(&table);
        let victims = victims(&table, |process| asked.contains(&process.id) || chosen(process));
        if victims.is_empty() || began.elapsed() > GRACE * 3 {
            return asked.len();
        }
        let out_of_patience = began.elapsed() > GRACE || interrupt::insisted();
        for victim in victims {
            let (pid, is_new) = (Pid::from_raw(victim.pid), asked.insert(victim));
            if out_of_patience {
                let _ = kill(pid, Signal::SIGKILL);
            } else if is_new {
                let _ = kill(pid, Signal::SIGTERM);
                let _ = kill(pid, Signal::SIGCONT);
            }
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn victims(table: &[Process], chosen: impl Fn(&Process) -> bool) -> Vec<Identity> {
    let by_pid: HashMap<i32, &Process> = table.iter().map(|process| (process.id.pid, process)).collect();
    let lineage = |pid: i32| {
        let parent = |process: &&Process| by_pid.get(&process.parent).copied();
        std::iter::successors(by_pid.get(&pid).copied(), parent).take(256)
    };
    let own: HashSet<i32> = lineage(std::process::id() as i32).map(|process| process.id.pid).collect();
    let candidates = || table.iter().filter(|process| !process.zombie && !own.contains(&process.id.pid));
    let roots: HashSet<i32> = candidates().filter(|process| chosen(process)).map(|p| p.id.pid).collect();
    let doomed = |process: &&Process| {
        let line = || lineage(process.id.pid).take_while(|ancestor| !own.contains(&ancestor.id.pid));
        line().any(|ancestor| roots.contains(&ancestor.id.pid)) && !line().any(is_shared)
    };
    candidates().filter(doomed).map(|process| process.id).collect()
}

fn is_shared(process: &Process) -> bool {
    let command = os::command_line(process.id.pid);
    let registry = registry();
    // A script's name follows its interpreter's.
    let names: Vec<&str> = command.iter().take(2).filter_map(|word| word.rsplit('/').next()).collect();
    let is_daemon = || names.first().is_some_and(|name| SHARED.contains(name));
    let is_ssh_master =
        || command.first().is_some_and(|title| title.starts_with("ssh: ") && title.ends_with("[mux]"));
    let is_kept = || registry.keep.iter().any(|kept| *kept == process.name || names.contains(&kept.as_str()));
    let leads = registry.leaders.iter().any(|(leader, _)| *leader == process.id);
    !leads && (is_daemon() || is_ssh_master() || is_kept())
}

/// Adopted orphans are the driver's to collect. Leaders are collected by their supervisors.
fn reap(table: &[Process]) {
    let (driver, registry) = (std::process::id() as i32, registry());
    for process in table.iter().filter(|process| process.zombie && process.parent == driver) {
        if registry.file.is_some() && !registry.leaders.iter().any(|(leader, _)| leader.pid == process.id.pid)
        {
            let _ = waitpid(Pid::from_raw(process.id.pid), Some(WaitPidFlag::WNOHANG));
        }
    }
}
