//! GitHub issues: reads one as a ticket, names it as a pull request must, and closes it.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::access::is_inside;
use super::{GitHub, gh};
use crate::model::{Comment, IssueRef, Problem, Ticket, text};
use crate::process;

const PUBLIC_HOST: &str = "github.com";
const MAX_COMMENT_PAGES: usize = 20;
const MAX_COMMENT_BYTES: usize = 8 << 20;
/// About how many commenters GitHub is asked, as each takes a request.
const MAX_LOOKUPS: usize = 50;

/// `gh issue view` gives no association for the issue's author, and reads comments without limit.
const ISSUE_QUERY: &str = "query=query($owner: String!, $name: String!, $number: Int!, $before: String) {
  repository(owner: $owner, name: $name) {
    issue: issueOrPullRequest(number: $number) {
      ... on PullRequest { url }
      ... on Issue {
        url title body state author { login } authorAssociation
        labels(first: 100) { nodes { name } }
        comments(last: 100, before: $before) {
          nodes { author { login } authorAssociation body createdAt isMinimized }
          pageInfo { hasPreviousPage startCursor }
        }
      }
    }
  }
}";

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

    pub fn holds(&self, issue: &IssueRef) -> bool {
        self.reference(issue).is_some_and(|name| name.starts_with('#'))
    }

    /// The issue with its comments, under the name `identifier`. Who is a stranger depends on `project`, the
    /// repository that the work is for, since anyone has write access to a repository of their own.
    pub async fn issue(&self, issue: &IssueRef, identifier: &str, project: Option<&Self>) -> Result<Ticket> {
        if process::find_program("gh").is_none() {
            let problem = Problem::failed("gh is not installed, and reading an issue needs it");
            return Err(problem.hint("install it from https://cli.github.com").into());
        }
        let view = self.view_issue(issue, None).await?;
        // Issues and pull requests share their numbers, and gh shows either.
        if view.url.rsplit('/').nth(1) == Some("pull") {
            return Err(issue.pull_request_error().into());
        }
        if view.state == "CLOSED" {
            tracing::warn!("{issue} is closed already");
        }
        let author = view.author.map(|author| author.login).unwrap_or_default();
        let mut notes = self.with_older_comments(issue, view.comments).await?;
        // A maintainer hid these, most often as spam.
        notes.retain(|note| !note.is_minimized);
        // The same login on another host is another person.
        let project = project.filter(|project| project.reference(issue).is_some());
        let mut trusted = HashSet::from([author.clone()]);
        let mut by_outsider = true;
        if let Some(project) = project {
            let is_writer = project.has_write_access(&author).await?;
            by_outsider = !is_writer.unwrap_or(project.vouches_for(issue, &view.author_association));
            trusted.extend(project.writers_among(issue, &notes, &author).await?);
        }
        let (comments, left_out) =
            newest(notes.into_iter().map(|note| note.into_comment(&trusted)).collect());
        if left_out > 0 {
            tracing::warn!("only the newest {} of {issue} were read", text::count(comments.len(), "comment"));
        }
        Ok(Ticket {
            identifier: identifier.into(),
            title: view.title,
            description: unix_lines(&view.body),
            url: view.url,
            labels: view.labels.nodes.into_iter().map(|label| label.name).collect(),
            comments,
            by_outsider,
            ..Ticket::default()
        })
    }

    /// The issue with one page of comments: the newest, or those `before` a cursor.
    async fn view_issue(&self, issue: &IssueRef, before: Option<&str>) -> Result<View> {
        let (owner, name) = issue.repo.split_once('/').unwrap_or_default();
        let mut job = gh(&["api", "graphql", "--hostname", &issue.host, "-f", ISSUE_QUERY])
            .args(["-f", &format!("owner={owner}"), "-f", &format!("name={name}")])
            .args(["-F", &format!("number={}", issue.number)]);
        if let Some(cursor) = before {
            job = job.args(["-f", &format!("before={cursor}")]);
        }
        let said =
            self.run("read the issue in", job).await.map_err(|error| reword(Problem::of(&error), issue))?;
        let read = || {
            let reply: serde_json::Value = serde_json::from_slice(&said.stdout)?;
            View::deserialize(&reply["data"]["repository"]["issue"])
        };
        read().context("cannot read gh's account of the issue")
    }

    /// The comments of `page` and of the pages before it, oldest first.
    async fn with_older_comments(&self, issue: &IssueRef, mut page: Page<Note>) -> Result<Vec<Note>> {
        let mut notes = page.nodes;
        for _ in 1..MAX_COMMENT_PAGES {
            if !page.page_info.has_previous_page {
                return Ok(notes);
            }
            page = self.view_issue(issue, page.page_info.start_cursor.as_deref()).await?.comments;
            notes.splice(..0, page.nodes);
        }
        if page.page_info.has_previous_page {
            tracing::warn!("only the newest {} of {issue} were read", text::count(notes.len(), "comment"));
        }
        Ok(notes)
    }

    /// The commenters other than `author` who have write access to this repository.
    async fn writers_among(&self, issue: &IssueRef, notes: &[Note], author: &str) -> Result<Vec<String>> {
        // The project's people come first, so that a crowd cannot use up the questions.
        let mut notes: Vec<&Note> = notes.iter().rev().filter(|note| note.login() != author).collect();
        notes.sort_by_key(|note| !is_inside(&note.author_association));
        let mut seen = HashSet::new();
        let mut writers = Vec::new();
        for note in notes {
            if !seen.insert(note.login()) {
                continue;
            }
            let answer =
                if seen.len() <= MAX_LOOKUPS { self.has_write_access(note.login()).await? } else { None };
            if answer.unwrap_or(self.vouches_for(issue, &note.author_association)) {
                writers.push(note.login().to_owned());
            }
        }
        Ok(writers)
    }

    /// Whether an association with the issue's repository makes someone one of this repository's people.
    fn vouches_for(&self, issue: &IssueRef, association: &str) -> bool {
        let owner = |repo: &str| repo.rsplit('/').nth(1).map(str::to_lowercase);
        is_inside(association)
            && (self.holds(issue)
                || (owner(&self.repo) == owner(&issue.repo) && association != "COLLABORATOR"))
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

/// The comments that fit the limit, oldest first, and how many older ones do not.
fn newest(mut comments: Vec<Comment>) -> (Vec<Comment>, usize) {
    // Strangers' comments do not count, so that they cannot crowd out the others.
    let mut bytes = 0;
    let fits = |comment: &&Comment| {
        if !comment.by_stranger {
            bytes += comment.body.len();
        }
        bytes <= MAX_COMMENT_BYTES
    };
    let left_out = comments.len() - comments.iter().rev().take_while(fits).count();
    (comments.split_off(left_out), left_out)
}

/// What is typed into GitHub's web form has CRLF line ends.
fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct View {
    title: String,
    url: String,
    body: String,
    state: String,
    author: Option<Author>,
    author_association: String,
    labels: Page<Label>,
    comments: Page<Note>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<T>,
    #[serde(default)]
    page_info: PageInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageInfo {
    has_previous_page: bool,
    start_cursor: Option<String>,
}

#[derive(Default, Deserialize)]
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
    #[serde(default)]
    login: String,
}

impl Note {
    /// It is empty for an account that was deleted.
    fn login(&self) -> &str {
        self.author.as_ref().map_or("", |author| &author.login)
    }

    fn into_comment(self, trusted: &HashSet<String>) -> Comment {
        let author = self.login().to_owned();
        let by_stranger = author.is_empty() || !trusted.contains(&author);
        Comment { author, by_stranger, created_at: self.created_at, body: unix_lines(&self.body) }
    }
}

#[cfg(test)]
mod tests {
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
    fn an_association_counts_only_within_the_same_owner() {
        let own = GitHub { repo: "github.com/acme/app".into(), writers: Default::default() };
        for (repo, association, expected) in [
            ("acme/app", "COLLABORATOR", true),
            ("acme/app", "CONTRIBUTOR", false),
            ("acme/app", "", false),
            ("acme/lib", "MEMBER", true),
            ("acme/lib", "COLLABORATOR", false),
            ("visitor/app", "OWNER", false),
        ] {
            let issue = IssueRef { host: "github.com".into(), repo: repo.into(), number: 7 };
            assert_eq!(own.vouches_for(&issue, association), expected, "{repo} {association}");
        }
    }

    #[test]
    fn the_oldest_comments_yield_to_the_limit() {
        let note = |body: String| Comment { body, ..Comment::default() };
        let (comments, left_out) = newest(vec![note("x".repeat(MAX_COMMENT_BYTES / 2)); 3]);
        assert_eq!((comments.len(), left_out), (2, 1));
        let flood = Comment { by_stranger: true, ..note("x".repeat(MAX_COMMENT_BYTES)) };
        assert_eq!(newest(vec![note("first".into()), flood]).1, 0);
    }
}
