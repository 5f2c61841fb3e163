//! What an agent says that it saw in a running app, held against what it left to show for it.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use crate::agent::answer::Observed;
use crate::flow::context;
use crate::model::{Kind, Observation, Probe, Problem, Run, text};
use crate::source::linear::image_extension;
use crate::store;

const FOLDER: &str = "screenshots";

/// Some file systems keep times only to this.
const SLACK: SignedDuration = SignedDuration::from_secs(2);

/// The inner error says why a call that only advises gave no advice. A person's stop is never that.
pub fn advisory<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) if matches!(Problem::of(&error).kind, Kind::Failed | Kind::Budget) => {
            Ok(Err(text::line(&error.to_string(), 400)))
        }
        Err(error) => Err(error),
    }
}

pub fn make_room_for_screenshots(run: &Run) -> Result<()> {
    let folder = context::own_file(run, FOLDER);
    store::private_folder(&folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// `key` names the question that `seen` answers.
pub fn observed(run: &Run, key: &str, title: &str, probe: Probe, seen: &Observed) -> Observation {
    let first = run.calls.iter().find(|call| call.start.key == key).map(|it| (it.id, it.started_at));
    let (folder, (call, began)) = (context::own_file(run, FOLDER), first.unwrap_or_default());
    let (mut screenshots, mut missing) = (Vec::new(), Vec::new());
    for cited in seen.screenshots.iter().flatten().take(20) {
        let name = cited.rsplit_once(&format!("{FOLDER}/")).map_or(cited.as_str(), |(_, name)| name);
        if is_picture(&folder, name, began) {
            // A later call tends to use the same names, and would replace this one's evidence.
            let own = format!("{call:03}/{name}");
            let kept = if copy(&folder.join(name), &folder.join(&own)).is_ok() { &own } else { name };
            screenshots.push(text::line(kept, 200));
        } else {
            missing.push(text::line(name, 200));
        }
    }
    Observation { screenshots, ..Observation::by_driver(title, probe, seen.status, &seen.detail) }
        .reported(&missing)
}

/// Whether `name` is an image in `folder` that was written after `since`.
fn is_picture(folder: &Path, name: &str, since: Timestamp) -> bool {
    let path = folder.join(name);
    let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    let about = path.symlink_metadata().ok().filter(|about| is_inside && about.is_file());
    let written = about.and_then(|about| Timestamp::try_from(about.modified().ok()?).ok());
    let mut start = Vec::new();
    written.is_some_and(|written| since.duration_since(written) <= SLACK)
        && File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
        && image_extension(&start).is_some()
}

/// The copy keeps its time, and so cannot pass for a later call's.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map_or(Ok(()), store::private_folder)?;
    std::fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}
