//! GitHub issues: reads one as a ticket, names it as a pull request must, and closes it.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{GitHub, gh};
use crate::model::{Comment, IssueRef, Problem, Ticket, text};
use crate::process;

const PUBLIC_HOST: &str = "github.com";
const MAX_COMMENTS: usize = 2000;
const MAX_COMMENT_BYTES: usize = 8 << 20;

impl GitHub {
    /// The repository that has the issue.
    pub fn holding(issue: &IssueRef) -> Self {
        Self { repo: format!("{}/{}", issue.host, issue.repo), writers: Default::default() }
    }

    /// Fails for a host that nothing shows to be a GitHub, since gh would send a token there. `own` is the
    /// project's repository.
    pub fn vouch_for_host(own: Option<&Self>, issue: &IssueRef) -> Result<(), Problem> {
        let is_own = own.is_some_and(|own| own.reference(issue).is_some());
        if is_own || issue.host == PUBLIC_HOST || issue.host.eq_ignore_ascii_case(&default_host()) {
            return Ok(());
        }
        Err(Problem::usage(format!("{} is neither github.com nor this repository's host", issue.host))
            .hint(format!("if it is a GitHub Enterprise server, set GH_HOST={}", issue.host)))
    }

    /// What this repository calls the issue: `#100`, or `owner/name#100`. One on another host has no such name.
    pub fn reference(&self, issue: &IssueRef) -> Option<String> {
        reference(&self.repo, &default_host(), issue)
    }

    /// The issue with its comments, under the name `identifier`.
    pub async fn issue(&self, issue: &IssueRef, identifier: &str) -> Result<Ticket> {
        if process::find_program("gh").is_none() {
            let problem = Problem::failed("gh is not installed, and reading an issue needs it");
            return Err(problem.hint("install it from https://cli.github.com").into());
        }
        let fields = "title,body,url,state,labels,comments";
        let job = gh(&["issue", "view", &issue.number.to_string(), "-R", &self.repo, "--json", fields]);
        let said =
            self.run("read the issue in", job).await.map_err(|error| reword(Problem::of(&error), issue))?;
        let view: View =
            serde_json::from_slice(&said.stdout).context("cannot read gh's account of the issue")?;
        // Issues and pull requests share their numbers, and gh shows either.
        if view.url.rsplit('/').nth(1) == Some("pull") {
            return Err(issue.is_a_pull_request().into());
        }
        if view.state == "CLOSED" {
            tracing::warn!("{issue} is closed already");
        }
        let (comments, left_out) = newest(view.comments.unwrap_or_default());
        if left_out > 0 {
            tracing::warn!("only the newest {} of {issue} were read", text::count(comments.len(), "comment"));
        }
        Ok(Ticket {
            identifier: identifier.into(),
            title: view.title,
            description: unix_lines(&view.body),
            url: view.url,
            labels: view.labels.into_iter().flatten().map(|label| label.name).collect(),
            comments,
            ..Ticket::default()
        })
    }

    /// Closing an issue that is closed does nothing.
    pub async fn close(&self, issue: &IssueRef) -> Result<()> {
        let job = gh(&["issue", "close", &issue.number.to_string(), "-R", &self.repo]);
        self.run("close the issue in", job).await.map(drop)
    }
}

fn default_host() -> String {
    process::var("GH_HOST").unwrap_or(PUBLIC_HOST.into())
}

fn reference(own: &str, default_host: &str, issue: &IssueRef) -> Option<String> {
    let (host, repo) = super::split_address(own)
        .or(own.split_once('/').filter(|(_, repo)| repo.contains('/')))
        .unwrap_or((default_host, own));
    let name =
        if repo.eq_ignore_ascii_case(&issue.repo) { format!("#{}", issue.number) } else { issue.to_string() };
    host.eq_ignore_ascii_case(&issue.host).then_some(name)
}

/// The usual remedies are about delivery, and none of them gets an issue read.
fn reword(problem: Problem, issue: &IssueRef) -> Problem {
    if problem.message.contains("Could not resolve to") {
        Problem::usage(format!("issue {issue} was not found on {}", issue.host))
            .hint("check the address, and that gh's login can see the repository")
    } else if problem.hint.as_ref().is_some_and(|hint| hint.contains("gh auth login")) {
        problem.hint(format!("run `gh auth login --hostname {}`", issue.host))
    } else {
        problem
    }
}

/// The comments that fit the limits, oldest first, and how many older ones do not.
fn newest(mut notes: Vec<Note>) -> (Vec<Comment>, usize) {
    // A maintainer hid these, most often as spam.
    notes.retain(|note| !note.is_minimized);
    let mut bytes = 0;
    let fits = |note: &&Note| {
        bytes += note.body.len();
        bytes <= MAX_COMMENT_BYTES
    };
    let left_out = notes.len() - notes.iter().rev().take(MAX_COMMENTS).take_while(fits).count();
    (notes.into_iter().skip(left_out).map(Comment::from).collect(), left_out)
}

/// What is typed into GitHub's web form has CRLF line ends.
fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n")
}

#[derive(Deserialize)]
struct View {
    title: String,
    url: String,
    #[serde(default)]
    body: String,
    #[serde(default)]
    state: String,
    /// gh prints null for a list that the server left out.
    labels: Option<Vec<Label>>,
    comments: Option<Vec<Note>>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Note {
    author: Option<Author>,
    author_association: String,
    body: String,
    created_at: String,
    is_minimized: bool,
}

#[derive(Clone, Deserialize)]
struct Author {
    login: String,
}

impl From<Note> for Comment {
    fn from(note: Note) -> Self {
        let login = note.author.map(|author| author.login).filter(|login| !login.is_empty());
        // Anyone can comment on a public issue, and an agent should know whose word it weighs.
        let is_inside = ["OWNER", "MEMBER", "COLLABORATOR", ""].contains(&note.author_association.as_str());
        let standing = if is_inside { "" } else { " (not a member of the project)" };
        let author = format!("{}{standing}", login.as_deref().unwrap_or("unknown"));
        Self { author, created_at: note.created_at, body: unix_lines(&note.body) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_issue_is_named_as_seen_from_the_repository() {
        let issue = IssueRef { host: "github.com".into(), repo: "acme/app".into(), number: 7 };
        for (own, default_host, expected) in [
            ("Acme/App", "github.com", Some("#7")),
            ("github.com/acme/app", "git.corp", Some("#7")),
            ("https://github.com/acme/app.git", "git.corp", Some("#7")),
            ("acme/lib", "github.com", Some("acme/app#7")),
            ("acme/app", "git.corp", None),
            ("git.corp/acme/app", "github.com", None),
        ] {
            assert_eq!(reference(own, default_host, &issue).as_deref(), expected, "{own}");
        }
    }

    #[test]
    fn outsiders_are_marked_and_hidden_comments_dropped() {
        let notes = json!([
            {"author": {"login": "ann"}, "authorAssociation": "MEMBER", "body": "a\r\nb"},
            {"author": {"login": "spam"}, "isMinimized": true, "body": "buy"},
            {"author": null, "authorAssociation": "NONE", "body": "c"},
        ]);
        let (comments, left_out) = newest(serde_json::from_value(notes).unwrap());
        let seen: Vec<_> = comments.iter().map(|it| format!("{}: {}", it.author, it.body)).collect();
        assert_eq!(seen, ["ann: a\nb", "unknown (not a member of the project): c"]);
        assert_eq!(left_out, 0);
    }

    #[test]
    fn the_oldest_comments_yield_to_the_limits() {
        let note = |body: String| Note { body, ..Note::default() };
        let (comments, left_out) = newest((0..MAX_COMMENTS + 2).map(|n| note(n.to_string())).collect());
        assert_eq!((comments.len(), comments[0].body.as_str(), left_out), (MAX_COMMENTS, "2", 2));
        let (comments, left_out) = newest(vec![note("x".repeat(MAX_COMMENT_BYTES / 2)); 3]);
        assert_eq!((comments.len(), left_out), (2, 1));
    }
}
