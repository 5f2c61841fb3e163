//! Fetches one ticket with its comments, and gives it the model's shape.

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Client;
use super::failure::Failure;
use super::queries::{MORE_COMMENTS, TICKET};
use crate::model::{Comment, Link, Parent, Ticket};

const MAX_COMMENT_PAGES: usize = 20;

impl Client {
    /// Fetches a ticket without its images, which [`Client::save_images`] gets.
    pub async fn ticket(&self, identifier: &str) -> Result<Ticket> {
        let subject = format!("ticket {identifier}");
        let issue: Issue = self.issue(&subject, TICKET, json!({ "id": identifier })).await?;
        if issue.trashed == Some(true) {
            return Err(self.problem(&subject, &Failure::Deleted).into());
        }
        if issue.archived_at.is_some() {
            tracing::warn!("{subject} is archived in Linear");
        }
        Ok(Ticket {
            comments: self.comments(&subject, &issue.id, issue.comments).await?,
            identifier: issue.identifier,
            title: issue.title,
            description: issue.description.unwrap_or_default(),
            url: issue.url,
            id: Some(issue.id),
            labels: issue.labels.nodes.into_iter().filter_map(|label| label.name).collect(),
            parent: issue.parent.map(|ParentIssue { identifier, title, description }| Parent {
                identifier,
                title,
                description: description.unwrap_or_default(),
            }),
            links: issue.attachments.nodes,
            images: Vec::new(),
            by_outsider: false,
        })
    }

    /// Returns the comments of the `first` page and of the later pages, oldest first.
    async fn comments(&self, subject: &str, id: &str, first: Page<RawComment>) -> Result<Vec<Comment>> {
        let mut raw_comments = first.nodes;
        let mut info = first.page_info;
        let mut pages = 1;
        while info.has_next_page {
            if pages == MAX_COMMENT_PAGES {
                tracing::warn!("only the newest {} comments of {subject} were read", raw_comments.len());
                break;
            }
            let variables = json!({ "id": id, "after": info.end_cursor });
            let MoreComments { comments } = self.issue(subject, MORE_COMMENTS, variables).await?;
            if comments.page_info == info {
                let stuck = Failure::Unreadable("it repeats a page of comments".to_owned());
                return Err(self.problem(subject, &stuck).into());
            }
            raw_comments.extend(comments.nodes);
            info = comments.page_info;
            pages += 1;
        }
        // Linear sends the newest first, so reversing keeps comments of one instant in order.
        let mut comments: Vec<Comment> = raw_comments.into_iter().rev().map(Comment::from).collect();
        comments.sort_by(|a, b| a.created_at.cmp(&b.created_at));
        Ok(comments)
    }

    async fn issue<T: DeserializeOwned>(&self, subject: &str, query: &str, variables: Value) -> Result<T> {
        let reply: Reply<T> = self.request(subject, query, variables).await?;
        Ok(reply.issue.ok_or_else(|| self.problem(subject, &Failure::NotFound))?)
    }
}

#[derive(Deserialize)]
struct Reply<T> {
    issue: Option<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issue {
    id: String,
    identifier: String,
    title: String,
    description: Option<String>,
    url: String,
    archived_at: Option<String>,
    trashed: Option<bool>,
    parent: Option<ParentIssue>,
    labels: Nodes<Named>,
    attachments: Nodes<Link>,
    comments: Page<RawComment>,
}

#[derive(Deserialize)]
struct ParentIssue {
    identifier: String,
    title: String,
    description: Option<String>,
}

#[derive(Deserialize)]
struct MoreComments {
    comments: Page<RawComment>,
}

#[derive(Deserialize)]
struct Nodes<T> {
    nodes: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<T>,
    page_info: PageInfo,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawComment {
    body: String,
    created_at: String,
    quoted_text: Option<String>,
    user: Option<Named>,
    bot_actor: Option<Named>,
    external_user: Option<Named>,
}

impl From<RawComment> for Comment {
    fn from(raw: RawComment) -> Self {
        // An integration can copy in anyone's comment, such as one from a public issue, so its author is a stranger.
        let by_stranger = raw.user.is_none() && (raw.external_user.is_some() || raw.bot_actor.is_some());
        // A synced comment names both its writer and the integration that copied it. The writer is preferred.
        let author = [raw.user, raw.external_user, raw.bot_actor].into_iter().find_map(|who| who?.name);
        // An inline comment makes no sense without the passage that it is about.
        let body = match raw.quoted_text.filter(|quote| !quote.is_empty()) {
            Some(quote) => format!("> {}\n\n{}", quote.replace('\n', "\n> "), raw.body),
            None => raw.body,
        };
        Self {
            author: author.unwrap_or_else(|| "unknown".to_owned()),
            created_at: raw.created_at,
            body,
            by_stranger,
        }
    }
}

#[cfg(test)]
mod tests {
    use wiremock::ResponseTemplate;

    use super::super::fixture::{client, data, error, requests, serve};
    use super::*;
    use crate::model::{Kind, Problem};

    fn page(raw_comments: Value, next: Option<&str>) -> ResponseTemplate {
        data(reply(raw_comments, next))
    }

    fn reply(raw_comments: Value, next: Option<&str>) -> Value {
        json!({"issue": {
            "id": "uuid", "identifier": "ENG-7", "title": "Add x", "description": null, "url": "u",
            "parent": {"identifier": "ENG-1", "title": "Epic", "description": null},
            "labels": {"nodes": [{"name": "bug"}]},
            "attachments": {"nodes": [{"title": "Design", "url": "d"}]},
            "comments": {"nodes": raw_comments, "pageInfo": {"hasNextPage": next.is_some(), "endCursor": next}},
        }})
    }

    #[tokio::test]
    async fn a_deleted_ticket_is_refused_and_an_archived_one_is_read() {
        let mut archived = reply(json!([]), None);
        archived["issue"]["archivedAt"] = "2026-01-01T00:00:00Z".into();
        assert!(client(&serve([data(archived.clone())]).await).ticket("ENG-7").await.is_ok());
        archived["issue"]["trashed"] = true.into();
        let problem = Problem::of(&client(&serve([data(archived)]).await).ticket("ENG-7").await.unwrap_err());
        assert!(problem.kind == Kind::Usage && problem.message.contains("deleted"), "{problem:?}");
    }

    #[tokio::test]
    async fn a_ticket_has_every_page_of_comments_oldest_first() {
        let newer = json!([
            {"body": "c", "createdAt": "2", "user": {"name": "Ann"}, "quotedText": "x\ny"},
            {"body": "d", "createdAt": "3", "botActor": {"name": null}},
        ]);
        let older = json!([
            {"body": "b", "createdAt": "1", "botActor": {"name": "Slack"}, "externalUser": {"name": "Bo"}},
            {"body": "a", "createdAt": "1", "user": null, "botActor": {"name": "CI"}},
        ]);
        let server = serve([page(newer, Some("next")), page(older, None)]).await;
        let ticket = client(&server).ticket("ENG-7").await.unwrap();
        let strangers: Vec<bool> = ticket.comments.iter().map(|comment| comment.by_stranger).collect();
        assert_eq!(strangers, [true, true, false, true]);
        let expected = json!({
            "id": "uuid", "identifier": "ENG-7", "title": "Add x", "url": "u", "labels": ["bug"],
            "parent": {"identifier": "ENG-1", "title": "Epic"},
            "links": [{"title": "Design", "url": "d"}],
            "comments": [
                {"author": "CI", "created_at": "1", "body": "a"},
                {"author": "Bo", "created_at": "1", "body": "b"},
                {"author": "Ann", "created_at": "2", "body": "> x\n> y\n\nc"},
                {"author": "unknown", "created_at": "3", "body": "d"},
            ],
        });
        let stored: Ticket = serde_json::from_value(json!(ticket)).unwrap();
        assert_eq!(stored, serde_json::from_value(expected).unwrap());
        let second: Value = requests(&server).await[1].body_json().unwrap();
        assert_eq!(second["variables"], json!({"id": "uuid", "after": "next"}));
    }

    #[tokio::test]
    async fn paging_is_bounded() {
        let raw = |n: usize| page(json!([{"body": "a", "createdAt": "1"}]), Some(&n.to_string()));
        let server = serve((0..MAX_COMMENT_PAGES + 5).map(raw)).await;
        assert_eq!(client(&server).ticket("ENG-7").await.unwrap().comments.len(), MAX_COMMENT_PAGES);
    }

    #[tokio::test]
    async fn a_faulty_reply_gives_no_ticket() {
        let first = page(json!([]), Some("next"));
        let missing = "ticket ENG-7 was not found";
        for (replies, kind, words) in [
            (vec![error(200, "INPUT_ERROR", "Entity not found: Issue")], Kind::Usage, missing),
            (vec![data(json!({"issue": null}))], Kind::Usage, missing),
            (vec![data(json!({"issue": {"id": "uuid"}}))], Kind::Failed, "missing field"),
            (vec![first.clone(), error(200, "INPUT_ERROR", "bad cursor")], Kind::Failed, "bad cursor"),
            (vec![first], Kind::Failed, "repeats a page"),
        ] {
            let server = serve(replies).await;
            let problem = Problem::of(&client(&server).ticket("ENG-7").await.unwrap_err());
            assert!(problem.kind == kind && problem.message.contains(words), "{problem:?}");
        }
    }
}
