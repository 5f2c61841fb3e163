//! The ids of commits and trees.
//!
//! Each has a type of its own, so that a tree cannot be passed for a commit. Neither type converts from a string:
//! an id comes from git's output or from serde. A ref's name, or what a user typed, stays a `&str` until git has
//! resolved it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text;

/// A commit or a tree, for the places where git takes either and reads its files.
pub trait TreeIsh: fmt::Display {
    fn as_str(&self) -> &str;
}

macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// The default is empty and names no object. It stands for an id that is not known yet, or was lost.
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// Wraps an id that git printed. Only the layer `git` calls this.
            pub(crate) fn from_git(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            /// Makes up an id for a test.
            #[cfg(test)]
            pub fn fake(id: &str) -> Self {
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// Returns the abbreviation that messages show.
            pub fn short(&self) -> &str {
                text::short(&self.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl TreeIsh for $name {
            fn as_str(&self) -> &str {
                &self.0
            }
        }
    };
}

object_id! {
    /// The full id of a commit.
    CommitId
}

object_id! {
    /// The full id of a tree.
    TreeId
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_stored_and_shown_as_plain_text() {
        let json = r#""0123456789abcdef""#;
        let commit: CommitId = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&commit).unwrap(), json);
        assert_eq!(commit.to_string(), "0123456789abcdef");
        assert_eq!(commit.short(), "012345678");
    }
}
