//! The environment that children get: the driver's own, with what the settings files exported.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::site::{Site, Variables};

/// What would point a child's git at the wrong repository, and what is for the driver alone.
const NEVER_INHERITED: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "LINEAR_API_KEY",
    "AUTOPILOT_CRASH_AT",
    "AUTOPILOT_CD_FILE",
    "AUTOPILOT_DETACHED",
    "AUTOPILOT_FACTORY",
    "AUTOPILOT_MASTER",
    "AUTOPILOT_SESSION",
];

/// What an agent that started the driver says of its own session. Our calls are sessions of their own. Logins
/// and providers are set by variables with the same prefixes, so these are named one by one.
const PARENT_SESSION: &str = "AI_AGENT CLAUDECODE CLAUDE_EFFORT CLAUDE_PID CLAUDE_CODE_CHILD_NOTES_DIR \
    CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_EXECPATH CLAUDE_CODE_MESSAGING_SOCKET \
    CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_CODE_SESSION_ATTENDED CLAUDE_CODE_SESSION_ID \
    CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS CODEX_CI CODEX_SANDBOX_NETWORK_DISABLED CODEX_SESSION_ID \
    CODEX_THREAD_ID CODEX_TOOL_CALL_ID CODEX_VERSION COPILOT_AGENT_SESSION_ID COPILOT_CLI \
    COPILOT_CLI_BINARY_VERSION COPILOT_CLI_RESOLVED_DIST_DIR";

fn exported() -> MutexGuard<'static, BTreeMap<String, String>> {
    static EXPORTED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    EXPORTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sets a variable for every child started from now on.
pub fn export(name: &str, value: &str) {
    super::secrets::consider(name, value);
    exported().insert(name.into(), value.into());
}

/// A variable as children see it, unless it is empty.
pub fn var(name: &str) -> Option<String> {
    exported().get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&var("PATH")?).map(|folder| folder.join(name)).find(|path| is_program(path))
}

/// Whether a shell in that checkout finds the program.
pub fn has_program_at(site: &Site, name: &str) -> bool {
    let path = inherited(Some(site)).remove("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| is_program(&site.top.join(folder).join(name)))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
}

/// What a child inherits, before its job's own variables.
pub(super) fn inherited(site: Option<&Site>) -> Variables {
    let mut variables = Variables::new();
    for (name, value) in std::env::vars_os() {
        variables.insert(name.to_string_lossy().into(), value);
    }
    for name in PARENT_SESSION.split(' ') {
        variables.remove(name);
    }
    for (name, value) in exported().iter() {
        variables.insert(name.clone(), value.into());
    }
    for name in NEVER_INHERITED {
        variables.remove(name);
    }
    match site {
        Some(site) => site.environment(&variables),
        None => variables,
    }
}
