//! Reads the JSON of ruff, mypy, pyright, ESLint and cargo. Each is known by its keys.

use serde_json::Value;

use super::diagnostic::{Diagnostic, PARSE};

/// Returns the diagnostics in one JSON value of any of the tools.
pub(super) fn diagnostics(value: &Value) -> Vec<Diagnostic> {
    if let Some(items) = value.as_array().or(value["generalDiagnostics"].as_array()) {
        return items.iter().flat_map(diagnostics).collect();
    }
    if let (Some(path), Some(messages)) = (value["filePath"].as_str(), value["messages"].as_array()) {
        return messages.iter().map(|message| eslint(path, message)).collect();
    }
    let found = if value["reason"] == "compiler-message" {
        cargo(&value["message"])
    } else if value["location"].is_object() {
        ruff(value)
    } else {
        type_checker(value)
    };
    found.into_iter().collect()
}

fn eslint(path: &str, message: &Value) -> Diagnostic {
    Diagnostic {
        path: path.into(),
        line: number(&message["line"]),
        column: number(&message["column"]),
        rule: if message["fatal"] == true { PARSE.into() } else { string(&message["ruleId"]) },
        message: string(&message["message"]),
        is_warning: message["severity"] == 1,
    }
}

/// A warning never fails cargo, since `-D warnings` turns it into an error.
fn cargo(message: &Value) -> Option<Diagnostic> {
    if message["level"] != "error" {
        return None;
    }
    let mut span = message["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)?;
    // An error inside a macro belongs to the place where the macro is used.
    while span["expansion"]["span"].is_object() {
        span = &span["expansion"]["span"];
    }
    Some(Diagnostic {
        path: span["file_name"].as_str()?.into(),
        line: number(&span["line_start"]),
        column: number(&span["column_start"]),
        rule: string(&message["code"]["code"]),
        message: string(&message["message"]),
        is_warning: false,
    })
}

fn ruff(item: &Value) -> Option<Diagnostic> {
    Some(Diagnostic {
        path: item["filename"].as_str()?.into(),
        line: number(&item["location"]["row"]),
        column: number(&item["location"]["column"]),
        rule: item["code"].as_str().unwrap_or(PARSE).into(),
        message: string(&item["message"]),
        is_warning: false,
    })
}

/// Reads a diagnostic of mypy or pyright. Their notes are left out.
fn type_checker(item: &Value) -> Option<Diagnostic> {
    let is_warning = match item["severity"].as_str()? {
        "error" => false,
        "warning" => true,
        _ => return None,
    };
    let start = &item["range"]["start"];
    let (line, column, rule) = if start.is_object() {
        // pyright counts from 0.
        let from_one = |key: &str| number(&start[key]).saturating_add(1);
        (from_one("line"), from_one("character"), &item["rule"])
    } else {
        (number(&item["line"]), number(&item["column"]), &item["code"])
    };
    let path = item["file"].as_str()?.into();
    Some(Diagnostic { path, line, column, rule: string(rule), message: string(&item["message"]), is_warning })
}

fn number(value: &Value) -> usize {
    value.as_u64().and_then(|number| number.try_into().ok()).unwrap_or(0)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
