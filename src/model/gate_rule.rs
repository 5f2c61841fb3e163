//! The names of the gate's rules, and the ids with which a person waives a rule for one path.

use std::fmt;

use strum::{Display, EnumString};

/// A rule about the files of a change. `gate::rules` checks them, and says how to add one.
///
/// The names are stored in lower case as part of a [`RuleWaiverId`], so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum GateRule {
    /// Only the allowed paths may change.
    Allowed,
    /// A locked path may not change.
    Locked,
    /// No conflict marker may be added.
    Markers,
    /// No file may name a folder of the user's machine.
    Path,
    /// No private key, token or password may be added.
    Secret,
    /// No file may be larger than the forge accepts.
    Size,
    /// No symbolic link may leave the repository.
    Symlink,
}

/// Names one rule for one path. It is stored and typed as `rule:path`, such as `locked:check.sh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleWaiverId<'a> {
    pub rule: GateRule,
    pub path: &'a str,
}

impl<'a> RuleWaiverId<'a> {
    /// Reads `rule:path`. Returns `None` for any other id, such as that of a finding or a criterion.
    pub fn parse(id: &'a str) -> Option<Self> {
        let (rule, path) = id.split_once(':')?;
        if path.is_empty() {
            return None;
        }
        Some(Self { rule: rule.parse().ok()?, path })
    }

    /// Returns the text that a waiver with this id stores as its subject.
    pub fn subject(self) -> String {
        format!("the {} rule, for one path", self.rule)
    }
}

impl fmt::Display for RuleWaiverId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.rule, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_read_and_written_as_it_is_stored() {
        for (text, rule, path) in [
            ("allowed:docs/a.md", GateRule::Allowed, "docs/a.md"),
            ("locked:check.sh", GateRule::Locked, "check.sh"),
            ("markers:a:b", GateRule::Markers, "a:b"),
            ("path:a b", GateRule::Path, "a b"),
            ("secret:.env", GateRule::Secret, ".env"),
            ("size:dump.bin", GateRule::Size, "dump.bin"),
            ("symlink:link", GateRule::Symlink, "link"),
        ] {
            let id = RuleWaiverId { rule, path };
            assert_eq!(RuleWaiverId::parse(text), Some(id));
            assert_eq!(id.to_string(), text);
        }
    }

    #[test]
    fn other_ids_name_no_rule() {
        for text in ["AC1", "c1-r-001", "fewer-tests", "locked", "locked:", "other:a", ""] {
            assert_eq!(RuleWaiverId::parse(text), None, "{text}");
        }
    }
}
