//! Reads why gh failed. This is the only place that looks at gh's error text.

use crate::model::text::pattern;
use crate::process::Exit;

/// The flag without which newer versions of gh refuse to print a coloured log.
pub const ALLOW_COLOUR: &str = "--allow-escape-sequences";

/// gh's exit code for a missing login.
const EXIT_NOT_LOGGED_IN: i32 = 4;

/// A call of gh that failed. Code decides by `cause`, and `error` is for the user.
pub struct Failure {
    pub cause: Cause,
    pub error: anyhow::Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NotLoggedIn,
    /// GitHub did not accept gh's token.
    LoginRefused,
    /// GitHub has had too many requests. It says so with 403, with 429, or in a GraphQL error.
    RateLimited,
    /// The token of an app or a job, or a fine-grained token, lacks a permission.
    NotPermitted,
    /// A GraphQL query named a field that this version of GitHub does not have.
    NoSuchField,
    /// gh enters a merge queue by enabling auto-merge, and the repository does not allow that.
    AutoMergeOff,
    /// The repository or a rule of the base branch refuses this way to merge.
    MergeMethodRefused,
    /// A GraphQL query named a repository or an issue that GitHub does not show to this login.
    NoSuchObject,
    /// gh prints the answer only if it is given `ALLOW_COLOUR`.
    NeedsColourFlag,
    /// GitHub answered with an error status that none of the other causes stands for.
    Http(u16),
    Other,
}

impl Cause {
    /// Works out the cause from how gh ended and from what it printed.
    pub fn of(exit: Exit, printed: &str) -> Self {
        if exit == Exit::Code(EXIT_NOT_LOGGED_IN) {
            return Self::NotLoggedIn;
        }
        if printed.contains("HTTP 401") {
            return Self::LoginRefused;
        }
        if printed.contains(ALLOW_COLOUR) {
            return Self::NeedsColourFlag;
        }
        if printed.contains("Could not resolve to") {
            return Self::NoSuchObject;
        }
        if pattern!(
            "(?i)rate limit (?:already )?exceeded|secondary rate limit|abuse detection|submitted too quickly"
        )
        .is_match(printed)
        {
            return Self::RateLimited;
        }
        if printed.contains("Resource not accessible") {
            return Self::NotPermitted;
        }
        if printed.contains("doesn't exist on type") {
            return Self::NoSuchField;
        }
        if pattern!("(?i)auto.merge is not allowed").is_match(printed) {
            return Self::AutoMergeOff;
        }
        let refused_method = pattern!(
            r"(?i)(?:merge commits|merges|merge method)\b.* not allowed|must not contain merge commits|(?:can't|cannot) be rebased"
        );
        if refused_method.is_match(printed) {
            return Self::MergeMethodRefused;
        }
        let status = pattern!("HTTP ([0-9]+)").captures(printed).and_then(|found| found[1].parse().ok());
        match status {
            Some(403) if printed.to_lowercase().contains("rate limit") => Self::RateLimited,
            Some(429) => Self::RateLimited,
            Some(status) => Self::Http(status),
            None => Self::Other,
        }
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_read_from_the_exit_code_and_the_text() {
        for (code, printed, expected) in [
            (4, "To get started with GitHub CLI, please run: gh auth login", Cause::NotLoggedIn),
            (1, "HTTP 401: Bad credentials", Cause::LoginRefused),
            (1, "Not Found (HTTP 404)", Cause::Http(404)),
            (1, "Must have push access to view collaborator permission. (HTTP 403)", Cause::Http(403)),
            (1, "API rate limit exceeded (HTTP 403)", Cause::RateLimited),
            (1, "Too Many Requests (HTTP 429)", Cause::RateLimited),
            (1, "GraphQL: API rate limit already exceeded for user ID 1.", Cause::RateLimited),
            (1, "HTTP 403: You have exceeded a secondary rate limit.", Cause::RateLimited),
            (1, "GraphQL: Resource not accessible by personal access token", Cause::NotPermitted),
            (1, "Resource not accessible by integration (HTTP 403)", Cause::NotPermitted),
            (1, "Field 'isInMergeQueue' doesn't exist on type 'PullRequest'", Cause::NoSuchField),
            (1, "GraphQL: Auto merge is not allowed for this repository", Cause::AutoMergeOff),
            (1, "GraphQL: Merge commits are not allowed on this repository.", Cause::MergeMethodRefused),
            (1, "GraphQL: Squash merges are not allowed on this repository.", Cause::MergeMethodRefused),
            (1, "GraphQL: Merge method rebase merging is not allowed", Cause::MergeMethodRefused),
            (1, "GraphQL: This branch must not contain merge commits.", Cause::MergeMethodRefused),
            (1, "GraphQL: This branch can't be rebased", Cause::MergeMethodRefused),
            (1, "GraphQL: Head branch was modified. Review and try the merge again.", Cause::Other),
            (1, "HTTP 502", Cause::Http(502)),
            (1, "gh: Could not resolve to a Repository with the name 'a/b'.", Cause::NoSuchObject),
            (1, "pass --allow-escape-sequences to print it", Cause::NeedsColourFlag),
            (1, "error connecting to api.github.com", Cause::Other),
        ] {
            assert_eq!(Cause::of(Exit::Code(code), printed), expected, "{printed}");
        }
    }
}
