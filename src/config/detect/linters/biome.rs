//! Reads which of its parts a project has Biome run.

use super::super::files::{Files, join};

pub(super) const CONFIGS: [&str; 2] = ["biome.json", "biome.jsonc"];

/// Whether the `formatter` or the `linter` is on in `dir`. Both are unless the configuration turns them off.
pub(super) fn is_enabled(files: &Files, dir: &str, part: &str) -> bool {
    CONFIGS.iter().all(|name| files.json_with_comments(&join(dir, name))[part]["enabled"] != false)
}
