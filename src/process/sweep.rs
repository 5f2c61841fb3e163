//! Finds and ends the processes that a job started.
//!
//! A process belongs to a job by its session, by descent, or by a mark, which is a word in an inherited
//! environment variable. A process is never chosen by its name. A name can only keep it from being ended.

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

/// The variable that holds a process's marks. Each job adds its mark to those that it inherits, so that a run
/// which a call started still ends with that call.
pub(super) const MARKS: &str = "AUTOPILOT_MARKS";
/// How long a process has between SIGTERM and SIGKILL.
const TERM_TIMEOUT: Duration = Duration::from_secs(2);
/// Daemons that other work on the machine shares. They are left running.
const SHARED_DAEMONS: [&str; 8] = [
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
    /// The prefix of the marks of this run's jobs. It is the same in every start of the run.
    prefix: String,
    /// The file that lists the first process of each running job, for the start after a crash.
    file: Option<PathBuf>,
    /// The names of the programs that the user wants left running.
    keep: Vec<String>,
    /// How many jobs have been started.
    jobs: u64,
    /// The first process of each running job, and whether that job is contained.
    leaders: Vec<(Identity, bool)>,
    /// Since when at least one contained job has been running without a gap, and no lasting job has ended.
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
    registry.file = Some(folder.join("jobs.json"));
    registry.keep = keep.to_vec();
}

/// Returns the prefix of the marks of one kind, for the run stored in `folder`.
pub(super) fn prefix(kind: &str, folder: &Path) -> String {
    format!("{kind}:{:08x}:", crc32fast::hash(folder.as_os_str().as_encoded_bytes()))
}

/// Ends the processes that an earlier start of the adopted run left running, and returns their number.
pub async fn end_leftovers() -> usize {
    let prefix = registry().prefix.clone();
    let Some(file) = registry().file.clone() else { return 0 };
    let recorded =
        std::fs::read(file).ok().and_then(|json| serde_json::from_slice::<Vec<Identity>>(&json).ok());
    // Only sessions whose leader is alive count, since the number of any other session may have been reused.
    let sessions: Vec<i32> =
        recorded.into_iter().flatten().filter(Identity::is_alive).map(|leader| leader.pid).collect();
    end(|process| {
        sessions.contains(&process.session) || marks(process).iter().any(|mark| mark.starts_with(&prefix))
    })
    .await
}

/// Ends the processes that a lasting job started under `mark`.
pub async fn end_marked(mark: &str) {
    end(|process| marks(process).iter().any(|own| own == mark)).await;
}

/// A job and its descendants.
pub(super) struct ProcessTree {
    mark: String,
    contained: bool,
    lasting: bool,
    leader: Option<Identity>,
}

impl ProcessTree {
    pub fn new(scope: &Scope) -> Self {
        let mut registry = registry();
        registry.jobs += 1;
        let mark = match scope {
            Scope::Lasting { mark, .. } => mark.clone(),
            _ => format!("{}{}.{}", registry.prefix, std::process::id(), registry.jobs),
        };
        Self {
            mark,
            contained: matches!(scope, Scope::Contained),
            lasting: matches!(scope, Scope::Lasting { .. }),
            leader: None,
        }
    }

    /// Returns the inherited marks, followed by this job's mark.
    pub fn marks(&self) -> String {
        environment::var(MARKS).map_or_else(|| self.mark.clone(), |outer| format!("{outer} {}", self.mark))
    }

    /// Records the job's first process.
    pub fn set_leader(&mut self, pid: Option<u32>) {
        self.leader = pid.and_then(|pid| Identity::of(pid as i32));
        let Some(leader) = self.leader else { return };
        let mut registry = registry();
        registry.leaders.push((leader, self.contained));
        if self.contained {
            registry.busy_since.get_or_insert(leader.start);
            let leaders: Vec<Identity> = registry.leaders.iter().map(|(leader, _)| *leader).collect();
            if let Some((file, json)) = registry.file.as_ref().zip(serde_json::to_vec(&leaders).ok()) {
                // A failed write is ignored, since the marks find nearly every process without the file.
                let _ = std::fs::write(file, json);
            }
        }
    }

    /// Ends the job's first process and all that it started.
    pub async fn end(&self) {
        let Some(leader) = self.leader else { return };
        let driver = std::process::id() as i32;
        let inherited = environment::var(MARKS).unwrap_or_default();
        // An orphan that cleared its environment has no mark. If no other job is running, it can only have
        // come from this job or from one that has ended, so it is ended too.
        let is_unowned_orphan = |process: &Process| {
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
            process.session == leader.pid
                || process.id == leader
                || is_marked(process)
                || is_unowned_orphan(process)
        })
        .await;
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.leaders.retain(|(leader, _)| Some(*leader) != self.leader);
        // Some servers overwrite their environment. One that a set-up started beside a call must not pass for that
        // call's orphan.
        if self.lasting || !registry.leaders.iter().any(|(_, contained)| *contained) {
            registry.busy_since = None;
        }
    }
}

pub(super) fn marks(process: &Process) -> Vec<String> {
    os::variable(process.id.pid, MARKS).unwrap_or_default().split_whitespace().map(String::from).collect()
}

/// Sends SIGTERM to the chosen processes and their descendants, and kills those that keep running. Returns
/// how many processes it signalled.
pub(super) async fn end(chosen: impl Fn(&Process) -> bool) -> usize {
    let began = Instant::now();
    let mut signalled = HashSet::new();
    loop {
        let table = os::processes();
        reap(&table);
        let targets = processes_to_end(&table, |process| signalled.contains(&process.id) || chosen(process));
        if targets.is_empty() || began.elapsed() > TERM_TIMEOUT * 3 {
            return signalled.len();
        }
        let must_kill = began.elapsed() > TERM_TIMEOUT || interrupt::signalled_twice();
        for target in targets {
            let pid = Pid::from_raw(target.pid);
            let is_new = signalled.insert(target);
            if must_kill {
                let _ = kill(pid, Signal::SIGKILL);
            } else if is_new {
                let _ = kill(pid, Signal::SIGTERM);
                let _ = kill(pid, Signal::SIGCONT);
            }
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Returns the chosen processes and their descendants. It leaves out the driver and its ancestors, and
/// each shared daemon with its descendants.
fn processes_to_end(table: &[Process], chosen: impl Fn(&Process) -> bool) -> Vec<Identity> {
    let chosen: Vec<&Process> = table.iter().filter(|process| !process.zombie && chosen(process)).collect();
    // Nearly every job leaves nothing behind.
    if chosen.is_empty() {
        return Vec::new();
    }
    let by_pid: HashMap<i32, &Process> = table.iter().map(|process| (process.id.pid, process)).collect();
    let with_ancestors = |pid: i32| {
        let parent = |process: &&Process| by_pid.get(&process.parent).copied();
        std::iter::successors(by_pid.get(&pid).copied(), parent).take(256)
    };
    let own: HashSet<i32> = with_ancestors(std::process::id() as i32).map(|process| process.id.pid).collect();
    let candidates = || table.iter().filter(|process| !process.zombie && !own.contains(&process.id.pid));
    let roots: HashSet<i32> = chosen.iter().map(|process| process.id.pid).collect();
    let must_end = |process: &&Process| {
        let chain = || with_ancestors(process.id.pid).take_while(|ancestor| !own.contains(&ancestor.id.pid));
        chain().any(|ancestor| roots.contains(&ancestor.id.pid)) && !chain().any(is_shared)
    };
    candidates().filter(must_end).map(|process| process.id).collect()
}

/// Whether the process is a shared daemon, or a program that the user wants left running.
fn is_shared(process: &Process) -> bool {
    let command = os::command_line(process.id.pid);
    let registry = registry();
    // The first two words are read, because a script's name follows its interpreter's name.
    let names: Vec<&str> = command.iter().take(2).filter_map(|word| word.rsplit('/').next()).collect();
    let is_daemon = || names.first().is_some_and(|name| SHARED_DAEMONS.contains(name));
    let is_ssh_master =
        || command.first().is_some_and(|title| title.starts_with("ssh: ") && title.ends_with("[mux]"));
    let is_kept = || registry.keep.iter().any(|kept| *kept == process.name || names.contains(&kept.as_str()));
    let is_leader = registry.leaders.iter().any(|(leader, _)| *leader == process.id);
    !is_leader && (is_daemon() || is_ssh_master() || is_kept())
}

/// Collects the exit status of adopted orphans. A job's first process is left for `supervise` to collect.
fn reap(table: &[Process]) {
    let driver = std::process::id() as i32;
    let registry = registry();
    for process in table.iter().filter(|process| process.zombie && process.parent == driver) {
        if registry.file.is_some() && !registry.leaders.iter().any(|(leader, _)| leader.pid == process.id.pid)
        {
            let _ = waitpid(Pid::from_raw(process.id.pid), Some(WaitPidFlag::WNOHANG));
        }
    }
}
