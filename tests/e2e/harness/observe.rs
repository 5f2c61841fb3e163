//! What a test can see afterwards: the calls, the remote, the pull requests and the run's files.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{BRANCH, Ended, VERIFY, World, wait_for};

/// A call as the agent saw it.
pub struct Call {
    pub role: String,
    pub prompt: String,
    /// One argument a line.
    pub args: String,
    /// In seconds since the epoch.
    pub began: i64,
    env: String,
}

impl Call {
    pub fn var(&self, name: &str) -> Option<&str> {
        self.env.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    }
}

#[derive(Debug)]
pub struct PullRequest {
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub url: String,
}

impl World {
    /// A run ended with exit 0 and one pull request, whose branch has `files`, passes its tests, and
    /// has no driver file anywhere in its history.
    #[track_caller]
    pub fn delivered(&self, ended: Ended, files: &[&str]) -> Ended {
        let (ended, prs) = (ended.exits(0), self.prs());
        assert_eq!(prs.len(), 1, "pull requests: {prs:?}, {ended}");
        let pushed = self.files(&prs[0].head);
        assert!(files.iter().all(|file| pushed.iter().any(|own| own == file)), "only {pushed:?}, {ended}");
        lacks(&self.remote(&format!("log --name-only --format= {}", prs[0].head)), ".autopilot/");
        self.passes_its_tests(&prs[0].head);
        ended
    }

    /// A run ended with `code`, and nothing left the machine.
    #[track_caller]
    pub fn withheld(&self, ended: Ended, code: i32) -> Ended {
        let ended = ended.exits(code);
        assert!(self.prs().is_empty(), "a pull request was opened, {ended}");
        assert_eq!(self.remote("for-each-ref --format='%(refname)' refs/heads"), "refs/heads/main");
        ended
    }

    /// A start ended with `code` and a remedy, before any call or worktree.
    #[track_caller]
    pub fn refused(&self, ended: Ended, code: i32) -> Ended {
        let ended = ended.exits(code).says("hint:");
        assert!(self.roles().is_empty() && !self.home.join("wt").exists(), "it had begun, {ended}");
        ended
    }

    #[track_caller]
    pub fn passes_its_tests(&self, branch: &str) {
        self.sh(&format!(
            "rm -rf ../proof && git clone -q --template= -b {branch} ../app.git ../proof && cd ../proof && {VERIFY}"
        ));
    }

    /// Runs git in the remote.
    #[track_caller]
    pub fn remote(&self, args: &str) -> String {
        self.sh(&format!("git -C ../app.git {args}"))
    }

    #[track_caller]
    pub fn files(&self, branch: &str) -> Vec<String> {
        self.remote(&format!("ls-tree -r --name-only {branch}")).lines().map(String::from).collect()
    }

    /// The subjects of the pushed branch's own commits, oldest first.
    pub fn subjects(&self) -> Vec<String> {
        self.remote(&format!("log --reverse --format=%s main..{BRANCH}")).lines().map(String::from).collect()
    }

    /// Every path that a commit of the pushed branch touched.
    pub fn history(&self) -> String {
        self.remote(&format!("log --name-only --format= main..{BRANCH}"))
    }

    /// Every path in what the driver set aside.
    pub fn set_aside(&self) -> String {
        self.sh("git log --name-only --format= --glob='refs/autopilot/*' --not main")
    }

    pub fn prs(&self) -> Vec<PullRequest> {
        let read = |folder: PathBuf| {
            let [head, base, title, body, url] =
                ["head", "base", "title", "body", "url"].map(|name| self.read(folder.join(name)));
            PullRequest { head, base, title, body, url }
        };
        self.numbered("github", "url").map(read).collect()
    }

    /// In the order in which they began.
    pub fn all_calls(&self) -> Vec<Call> {
        let read = |folder: PathBuf| {
            let [role, prompt, args, began, env] =
                ["role", "prompt", "args", "began", "env"].map(|name| self.read(folder.join(name)));
            Call { role, prompt, args, began: began.parse().unwrap(), env }
        };
        self.numbered("calls", "role").map(read).collect()
    }

    pub fn calls(&self, role: &str) -> Vec<Call> {
        self.all_calls().into_iter().filter(|call| call.role == role).collect()
    }

    /// The roles called so far, as in `worker reviewer adversary`.
    pub fn roles(&self) -> String {
        self.all_calls().into_iter().map(|call| call.role).collect::<Vec<_>>().join(" ")
    }

    /// The numbered folders in `folder` that have got as far as the file `last`.
    fn numbered(&self, folder: &str, last: &str) -> impl Iterator<Item = PathBuf> {
        let folder = self.root.join(folder);
        let all = (1..=fs::read_dir(&folder).unwrap().count()).map(move |n| folder.join(n.to_string()));
        all.filter(move |folder| folder.join(last).exists())
    }

    /// Trimmed at the end.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.repo.join(path);
        let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        String::from_utf8_lossy(&bytes).trim_end().into()
    }

    /// Whether a script has made `$WORLD/<name>`.
    pub fn saw(&self, name: &str) -> bool {
        self.root.join(name).exists()
    }

    /// Waits until a script has written a whole line to `$WORLD/<name>`, and gives the content.
    #[track_caller]
    pub fn reached(&self, name: &str) -> String {
        let whole = || fs::read_to_string(self.root.join(name)).ok().filter(|text| text.ends_with('\n'));
        wait_for(name, whole).trim_end().into()
    }

    /// A JSON file in the worktree's `.autopilot/`.
    #[track_caller]
    pub fn view(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(self.wt.join(".autopilot").join(name))).unwrap()
    }

    /// Each as in `c1-r-001 important fixed`.
    pub fn findings(&self) -> Vec<String> {
        let line =
            |item: &Value| ["id", "severity", "status"].map(|key| item[key].as_str().unwrap()).join(" ");
        self.view("feedback.json")["items"].as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.run("status --json --name work").exits(0).json()
    }

    pub fn ledger(&self) -> PathBuf {
        self.repo.join(".git/autopilot/runs/work/ledger.jsonl")
    }

    pub fn metrics(&self) -> Vec<Value> {
        json_lines(&self.read(self.home.join(".local/state/autopilot/runs.jsonl")))
    }
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, words: &str) {
    assert!(!text.contains(words), "{words:?} is in:\n{text}");
}
