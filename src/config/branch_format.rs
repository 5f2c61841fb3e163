//! The setting that names a new run's branch.

use super::value::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BranchFormat(String);

impl BranchFormat {
    /// Fills in the placeholders. Both values have to be safe in a ref.
    pub fn fill(&self, name: &str, ticket: &str) -> String {
        self.0.replace("{name}", name).replace("{ticket}", ticket)
    }
}

impl Default for BranchFormat {
    fn default() -> Self {
        Self("feature/{name}".into())
    }
}

impl Value for BranchFormat {
    fn parse(text: &str) -> Result<Self, String> {
        let format = Self(text.into());
        let sample = format.fill("a", "a");
        // Without a placeholder, every run would ask for the same branch.
        if sample == text || !is_plain_branch_name(&sample) {
            return Err("a branch name with {name} or {ticket} in it, such as dev/{name}".into());
        }
        Ok(format)
    }
}

/// Whether git takes `name` for a branch, and a shell would not need it quoted.
pub fn is_plain_branch_name(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "/._-+#@".contains(c))
        && git2::Branch::name_is_valid(name).unwrap_or(false)
        && !name.starts_with("refs/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_gives_each_run_a_valid_branch() {
        for (text, expected) in [
            ("dev/{name}", Some("dev/eng-7-cart")),
            ("{name}", Some("eng-7-cart")),
            ("ann/{ticket}", Some("ann/ENG-7")),
            ("dev", None),
            ("dev/{title}", None),
            ("my dev/{name}", None),
            ("-{name}", None),
            ("{name}/", None),
            ("{name}.lock", None),
            ("a..{name}", None),
            ("refs/heads/{name}", None),
            ("$(id)/{name}", None),
        ] {
            let branch = BranchFormat::parse(text).ok().map(|format| format.fill("eng-7-cart", "ENG-7"));
            assert_eq!(branch.as_deref(), expected, "{text}");
        }
    }
}
