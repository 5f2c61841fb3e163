//! GitHub issues: reads one as a ticket, names it as a pull request must, and closes it.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::access::{is_declined, is_inside};
use super::{GitHub, gh};
use crate::model::{Comment, IssueRef, Problem, Ticket, text};
use crate::process;

const PUBLIC_HOST: &str = "github.com";
const MAX_COMMENTS: usize = 2000;
const MAX_COMMENT_BYTES: usize = 8 << 20;
/// About how many commenters GitHub is asked, as each takes a request.
const MAX_LOOKUPS: usize = 50;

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
        let fields = "title,body,url,state,labels,author,comments";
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
        let author = view.author.map(|author| author.login).unwrap_or_default();
        let mut notes = view.comments.unwrap_or_default();
        // A maintainer hid these, most often as spam.
        notes.retain(|note| !note.is_minimized);
        // The same login on another host is another person.
        let project = project.filter(|project| project.reference(issue).is_some());
        let mut trusted = HashSet::from([author.clone()]);
        let mut by_outsider = true;
        if let Some(project) = project {
            by_outsider = !project.is_by_a_writer(issue, &author).await?;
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
            labels: view.labels.into_iter().flatten().map(|label| label.name).collect(),
            comments,
            by_outsider,
            ..Ticket::default()
        })
    }

    /// Whether the issue's author has write access to this repository.
    async fn is_by_a_writer(&self, issue: &IssueRef, author: &str) -> Result<bool> {
        if let Some(answer) = self.has_write_access(author).await? {
            return Ok(answer);
        }
        // `gh issue view` gives the association of those who comment, and not the author's.
        let holder = Self::holding(issue);
        match holder.run("read the issue in", holder.api(&[], &format!("issues/{}", issue.number))).await {
            Ok(said) => {
                let view: serde_json::Value = serde_json::from_slice(&said.stdout).unwrap_or_default();
                Ok(self.vouches_for(issue, view["author_association"].as_str().unwrap_or_default()))
            }
            Err(error) if is_declined(&error) => Ok(false),
            Err(error) => Err(error),
        }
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

/// The comments that fit the limits, oldest first, and how many older ones do not.
fn newest(mut comments: Vec<Comment>) -> (Vec<Comment>, usize) {
    // Strangers' comments do not count, so that they cannot crowd out the others.
    let mut count = 0;
    let mut bytes = 0;
    let fits = |comment: &&Comment| {
        if !comment.by_stranger {
            count += 1;
            bytes += comment.body.len();
        }
        count <= MAX_COMMENTS && bytes <= MAX_COMMENT_BYTES
    };
    let left_out = comments.len() - comments.iter().rev().take_while(fits).count();
    (comments.split_off(left_out), left_out)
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
    author: Option<Author>,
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
    fn the_oldest_comments_yield_to_the_limits() {
        let note = |body: String| Comment { body, ..Comment::default() };
        let (comments, left_out) = newest((0..MAX_COMMENTS + 2).map(|n| note(n.to_string())).collect());
        assert_eq!((comments.len(), comments[0].body.as_str(), left_out), (MAX_COMMENTS, "2", 2));
        let (comments, left_out) = newest(vec![note("x".repeat(MAX_COMMENT_BYTES / 2)); 3]);
        assert_eq!((comments.len(), left_out), (2, 1));
        let crowd = vec![Comment { by_stranger: true, ..Comment::default() }; MAX_COMMENTS];
        assert_eq!(newest([vec![note("first".into())], crowd].concat()).1, 0);
    }
}
