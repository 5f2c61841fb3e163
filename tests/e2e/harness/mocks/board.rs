//! The part of the mock Linear that can be written to: ENG-7's state, links and comments.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::linear::error;

const STATES: [(&str, &str); 6] = [
    ("Todo", "unstarted"),
    ("In Progress", "started"),
    ("In Review", "started"),
    ("QA", "started"),
    ("Done", "completed"),
    ("Canceled", "canceled"),
];

#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Card>>);

#[derive(Default)]
pub struct Card {
    /// Every state that the ticket has had since `Todo`.
    pub states: Vec<String>,
    /// A state that the team lacks.
    pub lacks: &'static str,
    pub links: Vec<String>,
    /// By id.
    pub comments: BTreeMap<String, String>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trouble {
    Down,
    Silent,
    /// A new comment is kept, and the reply is a gateway's error.
    LosesReply,
    ForbidsMoves,
}

impl Board {
    pub fn card(&self) -> MutexGuard<'_, Card> {
        self.0.lock().unwrap()
    }

    /// The one comment that the ticket has to have.
    #[track_caller]
    pub fn comment(&self) -> String {
        let comments = self.card().comments.clone();
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments.into_values().collect()
    }

    /// `None` for a request that only reads the ticket's text.
    pub fn reply(&self, request: &Value) -> Option<ResponseTemplate> {
        let fields = ["states(", "issueUpdate(", "attachmentCreate(", "commentCreate(", "commentUpdate("];
        let field = fields.into_iter().find(|field| request["query"].as_str().unwrap().contains(field))?;
        let given = |name: &str| request["variables"][name].as_str().unwrap().to_owned();
        let data = |data: Value| ResponseTemplate::new(200).set_body_json(json!({ "data": data }));
        let mut card = self.card();
        match (field, card.trouble) {
            (_, Some(Trouble::Down)) => return Some(ResponseTemplate::new(503)),
            (_, Some(Trouble::Silent)) => return Some(data(json!({})).set_delay(Duration::from_secs(100))),
            ("states(", _) => return Some(data(card.workflow())),
            ("issueUpdate(", Some(Trouble::ForbidsMoves)) => {
                return Some(error(200, "FORBIDDEN", "no moves"));
            }
            ("issueUpdate(", _) => card.states.push(given("state")),
            ("attachmentCreate(", _) => {
                card.links.retain(|url| *url != given("url"));
                card.links.push(given("url"));
            }
            ("commentCreate(", _) if card.comments.contains_key(&given("id")) => {
                return Some(error(200, "INPUT_ERROR", "conflict on insert of Comment"));
            }
            ("commentUpdate(", _) if !card.comments.contains_key(&given("id")) => {
                return Some(error(200, "INPUT_ERROR", "Entity not found: Comment"));
            }
            _ => drop(card.comments.insert(given("id"), given("body"))),
        }
        if field == "commentCreate(" && card.trouble == Some(Trouble::LosesReply) {
            return Some(ResponseTemplate::new(502));
        }
        Some(data(json!({ field.trim_end_matches('('): {"success": true} })))
    }
}

impl Card {
    fn workflow(&self) -> Value {
        let state = |((name, kind), at): ((&str, &str), usize)| json!({"id": name, "name": name, "type": kind, "position": at});
        let all: Vec<Value> =
            STATES.into_iter().filter(|(name, _)| *name != self.lacks).zip(0..).map(state).collect();
        let now = self.states.last().map_or("Todo", String::as_str);
        let current = all.iter().find(|state| state["name"] == now);
        json!({"issue": {"archivedAt": null, "state": current, "team": {"states": {"nodes": all}}}})
    }
}
