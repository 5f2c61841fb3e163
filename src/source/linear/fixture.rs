//! A scripted Linear on loopback, for this module's tests.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::Client;

pub const KEY: &str = "lin_api_secret";

/// Starts a server that gives the replies in order, and then repeats the last.
pub async fn serve(replies: impl IntoIterator<Item = ResponseTemplate>) -> MockServer {
    let replies = Vec::from_iter(replies);
    let served = AtomicUsize::new(0);
    let next =
        move |_: &Request| replies[served.fetch_add(1, Ordering::Relaxed).min(replies.len() - 1)].clone();
    // The server is not taken from wiremock's pool, where a request that timed out could reach the next test.
    let server = MockServer::builder().start().await;
    Mock::given(any()).respond_with(next).mount(&server).await;
    server
}

/// Returns a client of `server` that hardly waits between tries.
pub fn client(server: &MockServer) -> Client {
    let mut client = Client::new(&format!("{}/graphql", server.uri()), KEY).unwrap();
    client.timing.first_wait = Duration::from_micros(100);
    client
}

pub async fn requests(server: &MockServer) -> Vec<Request> {
    server.received_requests().await.unwrap()
}

pub fn data(data: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({ "data": data }))
}

pub fn error(status: u16, code: &str, message: &str) -> ResponseTemplate {
    let error = json!({"message": message, "extensions": {"code": code}});
    ResponseTemplate::new(status).set_body_json(json!({"data": null, "errors": [error]}))
}
