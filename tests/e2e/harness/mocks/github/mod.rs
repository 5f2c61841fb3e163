//! As much of GitHub's API as the real `gh` needs. Pull requests are kept where the fake one keeps them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::Server;
use crate::harness::World;

pub fn serve(world: &World) -> Server {
    let folder = world.root.join("github/1");
    let server = Server::start(move |request: &Request| reply(request, &folder));
    world.admit("gh");
    // This one host name makes gh speak plain HTTP, and the proxy is the mock itself.
    world.env("GH_HOST", "github.localhost").env("HTTP_PROXY", server.url()).env("HTTPS_PROXY", server.url());
    world.env("GH_TOKEN", "dummy").env("GH_TELEMETRY", "false").env("GH_NO_UPDATE_NOTIFIER", 1);
    server
}

fn reply(request: &Request, pr: &Path) -> ResponseTemplate {
    if request.headers.get("authorization").is_none_or(|token| token != "token dummy") {
        return ResponseTemplate::new(401).set_body_json(json!({"message": "Bad credentials"}));
    }
    let body: Value = request.body_json().unwrap_or_default();
    let keep = |name: &str, value: &Value| fs::write(pr.join(name), value.as_str().unwrap()).unwrap();
    if request.method == "PATCH" && request.url.path().ends_with("repos/acme/app/pulls/1") {
        keep("body", &body["body"]);
        return ResponseTemplate::new(200).set_body_json(json!({}));
    }
    let (query, input) = (body["query"].as_str().unwrap_or_default(), &body["variables"]["input"]);
    let url = json!("http://github.localhost/acme/app/pull/1");
    let data = if query.contains("createPullRequest(") && fs::create_dir(pr).is_ok() {
        for (name, key) in
            [("head", "headRefName"), ("base", "baseRefName"), ("title", "title"), ("body", "body")]
        {
            keep(name, &input[key]);
        }
        keep("url", &url);
        json!({"createPullRequest": {"pullRequest": {"id": "PR_1", "url": url}}})
    } else if query.contains("pullRequests(") {
        let open = json!({"number": 1, "url": url, "state": "OPEN", "isCrossRepository": false});
        let nodes = Vec::from_iter(pr.exists().then_some(open));
        json!({"repository": {"pullRequests": {"totalCount": nodes.len(), "nodes": nodes}}})
    } else if query.contains("repository(") {
        json!({"repository": {
            "id": "R_1", "name": "app", "owner": {"login": "acme"}, "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
        }})
    } else {
        return ResponseTemplate::new(404).set_body_json(json!({"message": "Not Found"}));
    };
    ResponseTemplate::new(200).set_body_json(json!({"data": data}))
}
