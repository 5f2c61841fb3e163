//! Prepares text for leaving this machine, by masking secrets and replacing local paths.

use std::path::Path;
use std::sync::{PoisonError, RwLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{IN_COMMANDS, change_strings, mask, passwords};
use crate::model::text::pattern;

/// Each local folder with its replacement, the longest first.
static FOLDERS: RwLock<Vec<(String, &str)>> = RwLock::new(Vec::new());

/// Text that holds no known secret, no password and no local path. Whatever makes a commit, or writes to a
/// forge or a tracker, takes this type and no other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published(String);

impl Published {
    pub fn new(text: &str) -> Self {
        let mut text = passwords::mask(&IN_COMMANDS.mask(&mask(text)));
        for (folder, replacement) in FOLDERS.read().unwrap_or_else(PoisonError::into_inner).iter() {
            text = replace_folder(&text, folder, replacement);
        }
        Self(text)
    }

    /// Returns the value as JSON. Each string is masked before it is escaped, since an escape could hide a
    /// secret.
    pub fn json(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::to_string_pretty(&to_masked_json(value)?).map(Self)
    }

    /// Returns the value with each of its strings masked. Use it before text is cut to length, since half a
    /// secret is not recognised.
    pub fn fields<T: Serialize + DeserializeOwned>(value: &T) -> serde_json::Result<T> {
        serde_json::from_value(to_masked_json(value)?)
    }

    /// Returns the text between two texts that its readers can see already, such as what people wrote in a pull
    /// request's description. Those two are not masked, because they are not autopilot's to change.
    pub fn between_public(self, before: &str, after: &str) -> Self {
        Self([before, &self.0, after].concat())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn to_masked_json(value: &impl Serialize) -> serde_json::Result<serde_json::Value> {
    let mut json = serde_json::to_value(value)?;
    change_strings(&mut json, &|text| Published::new(text).0);
    Ok(json)
}

/// Makes published text show `replacement` in place of this folder's path from now on.
pub fn hide_folder(folder: &Path, replacement: &'static str) {
    let mut folders = FOLDERS.write().unwrap_or_else(PoisonError::into_inner);
    for path in [folder.components().collect(), folder.canonicalize().unwrap_or_default()] {
        // A path such as `/app` says nothing about the machine and may be a route of the project, so it is
        // kept.
        let is_private = path.is_absolute() && path.components().count() > 2;
        let path = path.to_string_lossy().into_owned();
        if is_private && !folders.iter().any(|(known, _)| *known == path) {
            let place = folders.partition_point(|(known, _)| known.len() >= path.len());
            folders.insert(place, (path, replacement));
        }
    }
}

fn replace_folder(text: &str, folder: &str, replacement: &str) -> String {
    let mut parts = text.split(folder);
    let mut replaced = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        // The checkouts of the final gate and of parallel tasks are the worktree's path with a suffix, which
        // is replaced too.
        let sibling = pattern!(r"^\.(?:gate|slot-[0-9]+)").find(part).map_or(0, |suffix| suffix.end());
        let rest = &part[sibling..];
        let is_other_folder = pattern!(r"^\.?[A-Za-z0-9_-]").is_match(rest);
        if is_other_folder {
            replaced.extend([folder, part]);
        } else {
            replaced.extend([replacement, rest]);
        }
    }
    replaced
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn local_paths_become_relative() {
        hide_folder(Path::new("/people/kim/"), "~");
        hide_folder(Path::new("/people/kim/wt/app/work"), ".");
        hide_folder(Path::new("/app"), ".");
        for (text, expected) in [
            ("/people/kim/wt/app/work/calc.py:2 is wrong", "./calc.py:2 is wrong"),
            ("cd /people/kim/wt/app/work && make", "cd . && make"),
            ("/people/kim/wt/app/work.gate/a and /people/kim/wt/app/work.slot-2/b", "./a and ./b"),
            ("/people/kim/wt/app/work-2/a is in /people/kim.", "~/wt/app/work-2/a is in ~."),
            ("/people/kimberly and /app/settings", "/people/kimberly and /app/settings"),
        ] {
            assert_eq!(Published::new(text).as_str(), expected);
        }
    }

    #[test]
    fn json_is_prepared_before_it_is_escaped() {
        super::super::consider("A_PASSWORD", r#"al"mond\4711"#);
        let published = Published::json(&json!({"notes": [r#"I typed al"mond\4711"#], "n": 1})).unwrap();
        let read: serde_json::Value = serde_json::from_str(published.as_str()).unwrap();
        assert_eq!(read, json!({"notes": ["I typed [masked]"], "n": 1}));
    }
}
