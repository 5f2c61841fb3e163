//! A Linear with one ticket, ENG-7.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::Server;
use super::board::Board;
use crate::harness::World;

pub const KEY: &str = "lin_api_0123456789abcdefghijklmnopqrstuvwxyzABCD";
const PAGE: usize = 100;

#[derive(Default)]
pub struct Linear {
    /// `{self}` stands for the server's address, under which `/shot.png` is an image.
    pub description: String,
    /// They read `remark 0.` and so on.
    pub comments: usize,
    /// How many of the first requests meet a rate limit.
    pub limited: usize,
    pub board: Board,
}

impl Linear {
    pub fn serve(self, world: &World) -> Server {
        let served = AtomicUsize::new(0);
        let server = Server::start(move |request: &Request| {
            self.reply(request, served.fetch_add(1, Ordering::Relaxed))
        });
        world.env("LINEAR_API_URL", format!("{}/graphql", server.url())).env("LINEAR_API_KEY", KEY);
        server
    }

    fn reply(&self, request: &Request, nth: usize) -> ResponseTemplate {
        let header = |name: &str| request.headers.get(name).unwrap().to_str().unwrap();
        if header("authorization") != KEY {
            return error(401, "AUTHENTICATION_ERROR", "Authentication required, not authenticated");
        }
        if nth < self.limited {
            return error(400, "RATELIMITED", "Rate limit exceeded").insert_header("retry-after", "1");
        }
        if request.url.path() == "/shot.png" {
            return ResponseTemplate::new(200).set_body_bytes(*b"\x89PNG\r\n\x1a\npixels");
        }
        let body: Value = request.body_json().unwrap();
        if let Some(reply) = self.board.reply(&body) {
            return reply;
        }
        let variables = &body["variables"];
        if !matches!(variables["id"].as_str(), Some("ENG-7" | "uuid-7")) {
            return error(200, "INPUT_ERROR", "Entity not found: Issue");
        }
        let first = variables["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        let comment = |n| json!({"body": format!("remark {n}."), "createdAt": "2026-01-01T00:00:00Z", "user": {"name": "Ann"}});
        let page: Vec<Value> = (0..self.comments).rev().skip(first).take(PAGE).map(comment).collect();
        let info =
            json!({"hasNextPage": first + PAGE < self.comments, "endCursor": (first + PAGE).to_string()});
        ResponseTemplate::new(200).set_body_json(json!({"data": {"issue": {
            "id": "uuid-7",
            "identifier": "ENG-7",
            "title": "Add two features",
            "description": self.description.replace("{self}", &format!("http://{}", header("host"))),
            "url": "https://linear.app/acme/issue/ENG-7/add-two-features",
            "parent": {"identifier": "ENG-1", "title": "The arithmetic epic", "description": null},
            "labels": {"nodes": []},
            "attachments": {"nodes": [{"title": "Design", "url": "https://design.example/sums"}]},
            "comments": {"nodes": page, "pageInfo": info},
        }}}))
    }
}

pub(super) fn error(status: u16, code: &str, message: &str) -> ResponseTemplate {
    let error = json!({"message": message, "extensions": {"code": code}});
    ResponseTemplate::new(status).set_body_json(json!({"data": null, "errors": [error]}))
}
