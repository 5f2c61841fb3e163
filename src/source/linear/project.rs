//! Reads a project's tickets and their blockers. A reading that cannot be completed is an error, never a part.

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cost::{CHANGES_PAGE, Cost, LARGEST_PAGE, WATCHED};
use super::failure::Failure;
use super::{Client, queries};
use crate::model::factory::{Item, ItemState, Listing};
use crate::model::{Problem, text};

const MOST_TICKETS: usize = 50_000;
const MOST_RELATIONS: usize = 5000;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    pub content: Option<String>,
    pub archived_at: Option<String>,
}

/// Returns the twelve hex digits that end a project's name in its URL. The rest of the name changes when the
/// project is renamed.
pub fn parse_project(url: &str) -> Option<String> {
    let pattern = text::pattern!(
        r"(?i-u:^https?://(?:www\.)?linear\.app)/[^/?#]+/project/(?:[^/?#]*-)?([0-9a-fA-F]{{12}})(?:[/?#].*)?$"
    );
    Some(pattern.captures(url.trim())?[1].to_lowercase())
}

/// The tickets that one reading has collected so far, and what its requests have cost.
struct Reading<'a> {
    client: &'a Client,
    project: &'a Project,
    listing: Listing,
    cost: Cost,
}

impl Client {
    pub async fn project(&self, slug_id: &str) -> Result<Project> {
        let subject = format!("project {slug_id}");
        let mut reply: Value =
            self.operation(&subject, queries::PROJECT, "Project", json!({ "id": slug_id })).await?;
        if reply["project"]["trashed"] == true {
            return Err(self.problem(&subject, &Failure::Deleted).into());
        }
        Ok(serde_json::from_value(reply["project"].take())
            .map_err(|_| self.problem(&subject, &Failure::NotFound))?)
    }

    /// Reads every ticket. A page costs by the size that is asked for, so the first page is only a little larger
    /// than the `expected` number of tickets.
    pub async fn all_tickets(&self, project: &Project, expected: Option<usize>) -> Result<(Listing, Cost)> {
        let mut reading = Reading::new(self, project);
        reading.cost += Cost::OF_PROJECT;
        let first = expected.map_or(LARGEST_PAGE, |n| (n + 5).min(LARGEST_PAGE));
        reading.read_pages(&json!({"project": {"id": {"eq": project.id}}}), first, None).await?;
        Ok((Listing { is_whole: true, ..reading.listing }, reading.cost))
    }

    /// Reads the tickets that changed after `since`, and the first `WATCHED` of `ids` whether they changed or not.
    pub async fn changed_tickets(
        &self,
        project: &Project,
        since: Timestamp,
        ids: &[String],
    ) -> Result<Listing> {
        #[derive(Deserialize)]
        struct Reply {
            issues: Page<Issue>,
            watched: Page<Issue>,
        }
        let mut reading = Reading::new(self, project);
        let ids = &ids[..ids.len().min(WATCHED)];
        let filter = json!({"project": {"id": {"eq": project.id}}, "updatedAt": {"gt": since}});
        let variables =
            json!({"filter": filter, "first": CHANGES_PAGE, "ids": ids, "watched": ids.len().max(1)});
        let Reply { issues, watched } = reading.ask("Changes", variables).await?;
        let more = reading.next_cursor(&issues.page_info, None)?;
        reading.add_all(watched.nodes.into_iter().chain(issues.nodes)).await?;
        if more.is_some() {
            reading.read_pages(&filter, LARGEST_PAGE, more).await?;
        }
        Ok(reading.listing)
    }
}

impl<'a> Reading<'a> {
    fn new(client: &'a Client, project: &'a Project) -> Self {
        Self { client, project, listing: Listing::default(), cost: Cost::default() }
    }

    fn subject(&self) -> String {
        format!("project {}", self.client.shown(&self.project.name))
    }

    async fn ask<T: DeserializeOwned>(&self, operation: &str, variables: Value) -> Result<T> {
        self.client.operation(&self.subject(), queries::PROJECT, operation, variables).await
    }

    /// Reads the page of size `first` that follows the cursor `after`, and then every later page.
    async fn read_pages(
        &mut self,
        filter: &Value,
        mut first: usize,
        mut after: Option<String>,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Reply {
            issues: Page<Issue>,
        }
        loop {
            self.cost += Cost::of_tickets(first);
            let variables = json!({"filter": filter, "first": first, "after": after});
            let Reply { issues } = self.ask("Items", variables).await?;
            after = self.next_cursor(&issues.page_info, after)?;
            first = LARGEST_PAGE;
            self.add_all(issues.nodes).await?;
            if self.listing.items.len() > MOST_TICKETS {
                let problem = Problem::usage(format!("{} has over {MOST_TICKETS} tickets", self.subject()));
                return Err(problem.hint("split it into several projects").into());
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Returns the cursor for the next page, or `None` after the last page. `after` is the cursor with which
    /// the present page was asked for.
    fn next_cursor(&self, info: &PageInfo, after: Option<String>) -> Result<Option<String>, Problem> {
        if !info.has_next_page {
            return Ok(None);
        }
        if info.end_cursor.is_none() || info.end_cursor == after {
            return Err(self.unreadable("its pages do not advance"));
        }
        Ok(info.end_cursor.clone())
    }

    fn unreadable(&self, why: &str) -> Problem {
        self.client.problem(&self.subject(), &Failure::Unreadable(why.into()))
    }

    async fn add_all(&mut self, issues: impl IntoIterator<Item = Issue>) -> Result<()> {
        for Issue { summary, title, url, priority, sort_order, project, parent, children, related } in issues
        {
            let blockers = self.blockers(&summary, related.inverse_relations).await?;
            // The URL is the better input, since it names the branch. But a URL of another shape is no input.
            let input = if super::parse_ref(&url).is_some() { url } else { summary.identifier.clone() };
            self.listing.items.push(Item {
                title: text::line(&title, 200),
                input,
                // Linear writes 0 for "no priority", which has to sort last.
                priority: if priority < 1.0 { u8::MAX } else { priority as u8 },
                order: sort_order,
                parent: parent.map(|parent| parent.id),
                has_open_children: children.nodes.iter().any(|child| !child.state.stage().is_closed()),
                blockers: blockers.iter().map(|blocker| blocker.id.clone()).collect(),
                is_outside: project.is_none_or(|project| project.id != self.project.id),
                ..summary.item()
            });
            self.listing.mentioned.extend(blockers);
        }
        Ok(())
    }

    /// Returns a ticket's blockers in the order of their numbers, from `first_page` of its relations and from
    /// the later pages.
    async fn blockers(&mut self, ticket: &Summary, first_page: Page<Relation>) -> Result<Vec<Item>> {
        #[derive(Deserialize)]
        struct Reply {
            issue: Related,
        }
        let mut relations = first_page.nodes;
        let mut after = self.next_cursor(&first_page.page_info, None)?;
        // A closed ticket is never run, so its other blockers are not worth a request.
        while after.is_some() && !ticket.stage().is_closed() {
            if relations.len() > MOST_RELATIONS {
                return Err(self.unreadable("a ticket's relations do not end").into());
            }
            self.cost += Cost::OF_MORE_BLOCKERS;
            let Reply { issue } = self.ask("MoreBlockers", json!({"id": ticket.id, "after": after})).await?;
            after = self.next_cursor(&issue.inverse_relations.page_info, after)?;
            relations.extend(issue.inverse_relations.nodes);
        }
        let blocking = relations.into_iter().filter(|relation| relation.kind == "blocks");
        let mut blockers: Vec<Item> = blocking.map(|relation| relation.issue.item()).collect();
        blockers.sort_by(|a, b| (a.ticket.len(), &a.ticket).cmp(&(b.ticket.len(), &b.ticket)));
        blockers.dedup();
        Ok(blockers)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issue {
    #[serde(flatten)]
    summary: Summary,
    title: String,
    url: String,
    priority: f64,
    /// The ticket's place among the tickets of its priority.
    #[serde(rename = "prioritySortOrder")]
    sort_order: f64,
    project: Option<Id>,
    parent: Option<Id>,
    children: Page<Child>,
    #[serde(flatten)]
    related: Related,
}

/// What is read of every ticket, including one that is only mentioned as a blocker.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    id: String,
    identifier: String,
    archived_at: Option<String>,
    trashed: Option<bool>,
    state: State,
}

impl Summary {
    fn stage(&self) -> ItemState {
        let stage = self.state.stage();
        if stage.is_closed() {
            stage
        } else if self.trashed == Some(true) {
            ItemState::Cancelled
        } else if self.archived_at.is_some() {
            ItemState::Archived
        } else {
            stage
        }
    }

    fn item(self) -> Item {
        Item { stage: self.stage(), ticket: text::line(&self.identifier, 40), id: self.id, ..Item::default() }
    }
}

#[derive(Deserialize)]
struct State {
    #[serde(rename = "type")]
    kind: String,
}

impl State {
    fn stage(&self) -> ItemState {
        match self.kind.as_str() {
            "backlog" | "unstarted" => ItemState::Open,
            "started" => ItemState::Started,
            "completed" => ItemState::Done,
            "canceled" => ItemState::Cancelled,
            "duplicate" => ItemState::Duplicate,
            // An unknown kind counts as triage, so that a person looks at the ticket before it is run.
            _ => ItemState::Triage,
        }
    }
}

#[derive(Deserialize)]
struct Id {
    id: String,
}

#[derive(Deserialize)]
struct Child {
    state: State,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Related {
    inverse_relations: Page<Relation>,
}

#[derive(Deserialize)]
struct Relation {
    #[serde(rename = "type")]
    kind: String,
    issue: Summary,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<T>,
    #[serde(default)]
    page_info: PageInfo,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::super::fixture::{client, data, serve};
    use super::*;

    #[tokio::test]
    async fn a_deleted_project_is_gone() {
        let server = serve([data(json!({"project": {"id": "p", "name": "Sums", "trashed": true}}))]).await;
        let problem = Problem::of(&client(&server).project("0123456789ab").await.err().unwrap());
        assert!(!problem.is_transient && problem.message.contains("deleted"), "{problem:?}");
    }

    #[test]
    fn a_project_is_known_by_the_end_of_its_name() {
        for (url, expected) in [
            ("https://linear.app/acme/project/winter-work-ce7ee947cd5b", Some("ce7ee947cd5b")),
            ("https://linear.app/acme/project/x-CE7EE947CD5B/issues?layout=list", Some("ce7ee947cd5b")),
            ("https://linear.app/acme/project/ce7ee947cd5b#top", Some("ce7ee947cd5b")),
            ("https://linear.app/acme/project/winter-work", None),
            ("https://linear.app/acme/issue/ENG-1/a-ce7ee947cd5b", None),
            ("https://example.com/acme/project/x-ce7ee947cd5b", None),
        ] {
            assert_eq!(parse_project(url).as_deref(), expected, "{url}");
        }
    }
}
