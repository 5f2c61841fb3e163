//! Runs one command in one checkout, and reads its test results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use super::change::file_name;
use super::invocations::{self, Invocation};
use super::ratchet::Measure;
use super::results::{Excerpt, Reader, failed_target, hidden_by_failure, junit};
use super::screen::listed;
use crate::model::{Problem, text};
use crate::process::{self, Exit, Job, Log, Logged, Site, secrets, supervise};

const REPORT_LIMIT: u64 = 64 << 20;
const SCRIPT_LIMIT: u64 = 1 << 20;
const MOST_TARGETS: usize = 1000;
/// Under these, some runners name only the tests that fail.
const AGENT_SIGNS: [&str; 4] = ["CLAUDECODE", "AI_AGENT", "CODEX_THREAD_ID", "CODEX_CI"];

/// Where and how checks run.
pub struct CheckRunner<'a> {
    pub site: &'a Site,
    pub base: &'a str,
    pub limit: Duration,
    pub sandboxed: bool,
    /// Globs of JUnit XML files.
    pub reports: &'a [String],
}

#[derive(Clone, Debug, Default)]
pub struct Ran {
    pub measure: Measure,
    /// The parts of the output most likely to explain a failure.
    pub output: String,
    pub seconds: f64,
}

impl CheckRunner<'_> {
    pub async fn run(&self, command: &str, log: Log) -> Result<Ran> {
        let command = &self.site.redirect_command(command);
        let scratch =
            self.sandboxed.then(tempfile::tempdir).transpose().context("cannot make a temporary folder")?;
        let job = match &scratch {
            Some(scratch) => {
                sandbox(&self.site.top, scratch.path()).args(["bash", "-c", &format!("exec 2>&1; {command}")])
            }
            None => Job::merged_shell(command),
        };
        let job = AGENT_SIGNS.into_iter().fold(job, Job::unset).at(self.site).limit(self.limit);
        // Python trusts cached bytecode whose source has the same size and second, as a quick edit may.
        let job = job.env("AUTOPILOT_BASE", self.base).env("PYTHONDONTWRITEBYTECODE", "1");
        let (stale, began) = (self.report_files(), Instant::now());
        let (mut reader, mut excerpt) = (Reader::default(), Excerpt::default());
        let mut failed_targets = BTreeSet::new();
        let mut sink = Logged::new(log, |line| {
            reader.line(line);
            excerpt.line(line);
            if failed_targets.len() < MOST_TARGETS {
                failed_targets.extend(
                    failed_target(text::head(line, 500)).map(|target| secrets::mask(target).into_owned()),
                );
            }
        });
        let exit = match supervise(job, &mut sink).await? {
            Exit::Code(code) => Some(code),
            Exit::Signal(signal) => Some(128 + signal),
            Exit::Interrupted => return Err(Problem::interrupted().into()),
            _ => None,
        };
        let tail = sink.finish();
        let (printed, reported) = (reader.finish(), self.read_reports(&stale));
        let from_report = reported.is_some();
        let mut results = match reported {
            Some(reported) => super::results::Results {
                build_failed: reported.build_failed || printed.build_failed,
                stopped_early: printed.stopped_early,
                only_hooks_stopped: printed.only_hooks_stopped,
                suites: printed.suites,
                ..reported
            },
            None => printed,
        };
        if results.tests.keys().any(|name| matches!(secrets::mask(name), std::borrow::Cow::Owned(_))) {
            results.tests = results
                .tests
                .into_iter()
                .map(|(name, status)| (secrets::mask(&name).into(), status))
                .collect();
        }
        let mut measure = Measure { exit, results, from_report, hidden: None, failed_targets };
        if !measure.is_green() {
            let command = secrets::mask(command);
            measure.hidden = hidden_by_failure(&command, &measure.results.suites, &|path| self.script(path));
        }
        Ok(Ran { measure, output: excerpt.before(&tail), seconds: began.elapsed().as_secs_f64() })
    }

    /// The text of a file that a command may run.
    fn script(&self, path: &str) -> Option<String> {
        let file = self.site.top.join(path);
        file.metadata().ok().filter(|about| about.is_file() && about.len() <= SCRIPT_LIMIT)?;
        Some(secrets::mask(&text::decode_lossy(&std::fs::read(file).ok()?)).into_owned())
    }

    fn report_files(&self) -> BTreeMap<PathBuf, (SystemTime, u64)> {
        let top = glob::Pattern::escape(&self.site.top.to_string_lossy());
        let found = self
            .reports
            .iter()
            .flat_map(|pattern| glob::glob(&Path::new(&top).join(pattern).to_string_lossy()));
        let stamp = |path: PathBuf| {
            let about =
                path.metadata().ok().filter(|about| about.is_file() && about.len() <= REPORT_LIMIT)?;
            Some((path, (about.modified().ok()?, about.len())))
        };
        found.flatten().flatten().filter_map(stamp).collect()
    }

    /// A report that the command did not write says nothing about this tree.
    fn read_reports(&self, stale: &BTreeMap<PathBuf, (SystemTime, u64)>) -> Option<super::results::Results> {
        let fresh = self.report_files().into_iter().filter(|(path, stamp)| stale.get(path) != Some(stamp));
        let texts: Vec<String> =
            fresh.filter_map(|(path, _)| Some(text::decode_lossy(&std::fs::read(path).ok()?))).collect();
        junit(&texts.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

fn sandbox(folder: &Path, scratch: &Path) -> Job {
    let job = Job::new("bwrap").args([
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--unshare-net",
        "--cap-drop",
        "ALL",
    ]);
    let job =
        [folder, scratch].into_iter().fold(job, |job, path| job.args([Path::new("--bind"), path, path]));
    job.args(["--"]).env("TMPDIR", scratch).env("GOCACHE", scratch.join("go"))
}

/// Fails unless checks can be sandboxed here.
pub async fn probe_sandbox() -> Result<()> {
    let unavailable = |why: String| Problem::failed(format!("AUTOPILOT_CHECK_SANDBOX is on, but {why}"));
    if process::find_program("bwrap").is_none() {
        let problem = unavailable("bubblewrap (bwrap) is not installed".into());
        return Err(problem
            .hint("install it, which is possible on Linux only, or turn the setting off")
            .into());
    }
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let output = sandbox(scratch.path(), scratch.path())
        .args(["true"])
        .limit(Duration::from_secs(30))
        .output()
        .await?;
    if output.ok() {
        return Ok(());
    }
    let problem = unavailable(format!("bubblewrap does not work here: {}", output.complaint()));
    Err(problem.hint("allow user namespaces, or turn the setting off").into())
}

/// Returns the globs of the JUnit reports that Maven or Gradle write, if `command` runs one of the two.
/// Their console output does not name the tests that pass.
pub fn usual_reports(command: &str) -> Vec<String> {
    let invocations = invocations::in_command(command);
    let runs = |programs: &str| {
        invocations.iter().flat_map(Invocation::words).any(|word| listed(programs, file_name(word)))
    };
    let mut globs = Vec::new();
    if runs("mvn mvnw") {
        globs.push("**/target/surefire-reports/TEST-*.xml".into());
    }
    if runs("gradle gradlew") {
        globs.push("**/build/test-results/**/TEST-*.xml".into());
    }
    globs
}
