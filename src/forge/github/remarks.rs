//! Reads the comments and reviews of a pull request, and replies to them.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::failure::{Cause, Failure};
use super::json::{items, string};
use super::{GitHub, gh};
use crate::model::Comment;
use crate::model::follow::{Obstacle, PrSnapshot, Remark};
use crate::process::secrets::{self, Published};

/// The start of the line that marks a reply as autopilot's. The author cannot tell that, because autopilot most
/// often posts with the user's own login.
const OWN_MARK: &str = "<!-- autopilot:";

/// A comment as it was found, before anything is known of its author.
struct FoundRemark {
    remark: Remark,
    association: String,
}

impl GitHub {
    /// Adds the remarks of listed `bots` and of people with write access to `snapshot`. `view` has the pull
    /// request's `comments` and `reviews`. The authors of remarks that are `handled` are not looked up.
    pub(super) async fn add_remarks(
        &self,
        snapshot: &mut PrSnapshot,
        number: u64,
        view: &Value,
        handled: &BTreeSet<String>,
        bots: &[String],
    ) -> Result<()> {
        let line_comments = self.review_comments(number).await?;
        if line_comments.is_none() {
            snapshot.obstacles.push(Obstacle::LineCommentsUnread);
        }
        let mut found = read_remarks(view, &line_comments.unwrap_or_default());
        found.retain(|found| !handled.contains(&found.remark.key()));
        for FoundRemark { remark, association } in found {
            if Comment::is_by_listed_bot(bots, &remark.author)
                || self.may_write(&remark.author, &association).await?
            {
                snapshot.remarks.push(remark);
            }
        }
        Ok(())
    }

    /// Returns the comments on the lines of the diff, or `None` if the server has no such endpoint.
    async fn review_comments(&self, number: u64) -> Result<Option<Vec<Value>>> {
        let job = self.api(&["--paginate"], &format!("pulls/{number}/comments?per_page=100"));
        let output = match self.run("read the review comments in", job).await {
            Ok(output) => output,
            Err(Failure { cause: Cause::Http(404), .. }) => return Ok(None),
            Err(failure) => return Err(failure.into()),
        };
        // gh prints one JSON array for each page.
        let pages: Result<Vec<Vec<Value>>, _> =
            serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect();
        Ok(Some(pages.context("cannot read gh's list of review comments")?.concat()))
    }

    /// Posts `body` as a comment, unless a reply with that id is there already.
    pub async fn reply(&self, number: u64, id: &str, body: &Published) -> Result<()> {
        let mark = format!("{OWN_MARK} {id} -->");
        let view = self.view(number, "comments").await?;
        if items(&view["comments"]).any(|comment| string(&comment["body"]).lines().any(|line| line == mark)) {
            return Ok(());
        }
        let job = gh(&["pr", "comment", &number.to_string(), "-R", &self.repo, "--body-file", "-"]);
        self.run("reply in", job.stdin(format!("{}\n\n{mark}\n", body.as_str()))).await?;
        Ok(())
    }
}

/// Returns the comments and reviews that may ask for a change. `line_comments` are the comments on the diff, as
/// the REST API gives them. The text of an approval asks for nothing, and nor do autopilot's own replies.
fn read_remarks(view: &Value, line_comments: &[Value]) -> Vec<FoundRemark> {
    let comments = items(&view["comments"]).filter(|comment| comment["isMinimized"] != true);
    let reviews = items(&view["reviews"])
        .filter(|review| ["CHANGES_REQUESTED", "COMMENTED"].contains(&string(&review["state"])));
    let is_request = |found: &FoundRemark| {
        let body = &found.remark.body;
        !body.is_empty() && !body.lines().any(|line| line.starts_with(OWN_MARK))
    };
    comments.chain(reviews).chain(line_comments).map(read_remark).filter(is_request).collect()
}

/// Reads a comment or a review, with the field names of either GraphQL or the REST API.
fn read_remark(comment: &Value) -> FoundRemark {
    let line = comment["line"].as_u64().or(comment["original_line"].as_u64());
    let place = comment["path"].as_str().map(|path| match line {
        Some(line) => format!("{path}:{line}"),
        None => path.to_owned(),
    });
    let remark = Remark {
        id: comment["id"].as_str().map_or(comment["id"].to_string(), String::from),
        author: comment["author"]["login"].as_str().unwrap_or(string(&comment["user"]["login"])).into(),
        place,
        body: secrets::mask(string(&comment["body"]).trim()).into(),
    };
    let association = comment["authorAssociation"].as_str().unwrap_or(string(&comment["author_association"]));
    FoundRemark { remark, association: association.into() }
}
