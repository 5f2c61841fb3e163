//! Extracts what a call needs from Claude Code's settings files.

use std::path::Path;

use serde_json::{Value, json};

/// The settings by which a project says how its model is reached.
const ACCESS: [&str; 4] = ["env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"];

/// Returns the part of a project's settings that a read-only role is given. Hooks, plugins and rules that
/// allow something are left out, since they would let the role do more than read.
pub(super) fn for_reading(project: &Value) -> Value {
    // There is nobody to ask during a call, so a rule that asks becomes a rule that denies.
    let lists = ["deny", "ask"].into_iter().filter_map(|kind| project["permissions"][kind].as_array());
    let denials: Vec<String> = lists.flatten().filter_map(Value::as_str).map(from_the_worktree).collect();
    let mut kept = json!({"permissions": {"deny": denials}});
    for name in ACCESS {
        if let Some(value) = project.get(name) {
            kept[name] = value.clone();
        }
    }
    kept
}

/// Makes a rule's path relative to the worktree. A path with one leading slash starts at the project's top
/// only while the rule is in the project's own file, and the rule is about to be moved.
fn from_the_worktree(rule: &str) -> String {
    match rule.split_once("(/") {
        Some((tool @ ("Read" | "Edit"), path)) if !path.starts_with('/') => format!("{tool}(./{path}"),
        _ => rule.into(),
    }
}

/// Returns the MCP servers whose name or definition mentions `topic`, spelt as in the names of their tools.
/// `user` is `.claude.json`, where `claude mcp add` stores a server under the checkout in which it was run.
pub(super) fn servers(user: &Value, project: &Value, checkouts: &[&Path], topic: &str) -> Vec<String> {
    let local = checkouts.iter().map(|checkout| &user["projects"][checkout.to_string_lossy().as_ref()]);
    let lists = [user, project].into_iter().chain(local).filter_map(|scope| scope["mcpServers"].as_object());
    lists
        .flatten()
        .filter(|(name, server)| format!("{name}{server}").to_lowercase().contains(topic))
        .map(|(name, _)| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_gets_the_denials_and_the_gateway_and_nothing_that_allows() {
        let project = json!({
            "permissions": {
                "deny": ["Read(./.env)", "Read(/keys/**)", "Read(//etc/x)", "Bash(/bin/rm *)"],
                "ask": ["WebFetch"], "allow": ["Bash"], "defaultMode": "acceptEdits",
            },
            "env": {"A": "b"}, "hooks": {"Stop": []}, "enabledPlugins": {"x": true},
        });
        let deny = ["Read(./.env)", "Read(./keys/**)", "Read(//etc/x)", "Bash(/bin/rm *)", "WebFetch"];
        assert_eq!(for_reading(&project), json!({"permissions": {"deny": deny}, "env": {"A": "b"}}));
        assert_eq!(for_reading(&json!([1])), json!({"permissions": {"deny": []}}));
    }

    #[test]
    fn servers_come_from_every_scope_of_this_project() {
        let with = |name: &str| json!({"mcpServers": {name: {"url": "https://mcp.linear.app"}, "db": {}}});
        let mut user = with("everywhere");
        user["projects"] = json!({"/app": with("my_tickets"), "/other": with("theirs")});
        let found = servers(&user, &with("our.tickets"), &[Path::new("/app")], "linear");
        assert_eq!(found, ["everywhere", "our_tickets", "my_tickets"]);
    }
}
