//! Recognizes a GitHub issue in a command-line argument.

use crate::model::text::pattern;
use crate::model::{IssueRef, Problem, TicketRef};

/// Returns the ticket that a GitHub issue's address names, or `None` for other text. A pull request's address
/// is an error. Whether the host really is a GitHub is checked later, by the forge.
pub fn parse_url(text: &str) -> Result<Option<TicketRef>, Problem> {
    // The parts become arguments of gh and a part of the pull request, so each may hold only a few characters.
    let url = pattern!(
        r"^https?://(?:www\.)?([a-z0-9][a-z0-9.-]{{0,252}})/([a-z0-9][a-z0-9_-]{{0,99}}/[a-z0-9_.-]{{1,100}})/(issues|pull)/([0-9]{{1,9}})(/[^?#]*)?(?:[?#].*)?$"
    );
    // GitHub ignores letter case, so two spellings must not make two runs.
    let text = text.trim().to_ascii_lowercase();
    let Some(parts) = url.captures(&text) else { return Ok(None) };
    let Ok(number) = parts[4].parse() else { return Ok(None) };
    let issue = IssueRef { host: parts[1].into(), repo: parts[2].into(), number };
    if &parts[3] == "pull" {
        return Err(issue.pull_request_error());
    }
    if parts.get(5).is_some_and(|rest| rest.as_str() != "/") {
        return Ok(None);
    }
    Ok(Some(TicketRef { identifier: issue.to_string(), slug: None, issue: Some(issue) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_names_host_repository_and_number() {
        for (text, host) in [
            ("https://github.com/acme/app.js/issues/100", "github.com"),
            (" HTTPS://www.GitHub.com/Acme/App.js/issues/100/\n", "github.com"),
            ("https://github.com/acme/app.js/issues/100#issuecomment-7", "github.com"),
            ("https://github.com/acme/app.js/issues/0100/?q=a/b#c", "github.com"),
            ("http://git.corp.example/acme/app.js/issues/100", "git.corp.example"),
        ] {
            let expected = IssueRef { host: host.into(), repo: "acme/app.js".into(), number: 100 };
            assert_eq!(parse_url(text).unwrap().unwrap().issue, Some(expected), "{text}");
        }
    }

    #[test]
    fn a_pull_request_is_refused_by_name() {
        for text in ["https://github.com/acme/app/pull/5", "https://github.com/acme/app/pull/5/files#diff"] {
            assert_eq!(parse_url(text).unwrap_err().message, "acme/app#5 is a pull request, not an issue");
        }
    }

    #[test]
    fn other_text_is_no_issue() {
        for text in [
            "acme/app#100",
            "https://github.com/acme/app",
            "https://github.com/acme/app/issues",
            "https://github.com/acme/app/issues/new",
            "https://github.com/acme/app/issues/1x",
            "https://github.com/acme/app/issues/1/2",
            "https://github.com/acme/app/issues/99999999999999999999999",
            "https://github.com/-acme/app/issues/1",
            "https://github.com/acme/a p/issues/1",
            "https://github.com@example.com/acme/app/issues/1",
            "https://linear.app/acme/issue/ENG-1",
        ] {
            assert_eq!(parse_url(text), Ok(None), "{text}");
        }
    }
}
