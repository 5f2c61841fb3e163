//! Judges one reply: its data, or what went wrong and how long to wait before asking again.
//!
//! The body decides before the status, because Linear reports a rate limit as 400 and a missing
//! ticket as 200. Nothing here reads a clock or the network.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

use crate::model::{Problem, text};

/// Why one request gave no data. The strings are outside text, not yet safe to print.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    NotFound,
    BadKey,
    Forbidden(String),
    RateLimited(LimitEnd),
    /// A network or server error, which may go away by itself.
    Unavailable(String),
    Rejected(String),
    /// The ticket or project is in the trash, from where Linear still serves it.
    Deleted,
    /// The reply is not from a GraphQL server, or does not have the shape that was asked for.
    Unreadable(String),
}

/// What a reply says about the end of a rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LimitEnd {
    /// Asking sooner is pointless.
    NotBefore(Duration),
    /// The quota is full again by then. It refills continuously, so asking sooner may work.
    FullIn(Duration),
    Unknown,
}

/// Returns the reply's `data`. A reply with errors is a failure even if it has data, which may be incomplete.
pub fn judge(status: StatusCode, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Result<Value, Failure> {
    let mut reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let errors = reply["errors"].as_array().map_or(&[][..], Vec::as_slice);
    if let Some(failure) = errors.iter().find_map(|error| known_failure(error, headers, now)) {
        return Err(failure);
    }
    let detail = errors.first().map_or_else(|| format!("HTTP {status}"), message_of);
    match status.as_u16() {
        401 => Err(Failure::BadKey),
        403 => Err(Failure::Forbidden(detail)),
        429 => Err(Failure::RateLimited(limit_end(headers, now))),
        408 | 500.. => Err(Failure::Unavailable(detail)),
        _ if !errors.is_empty() => Err(Failure::Rejected(detail)),
        200 if reply["data"].is_object() => Ok(reply["data"].take()),
        _ => Err(Failure::Unreadable(format!("{detail} without GraphQL data"))),
    }
}

/// Returns the failure that one GraphQL error stands for, if the error is of a kind that Linear documents.
fn known_failure(error: &Value, headers: &HeaderMap, now: Timestamp) -> Option<Failure> {
    let code = error["extensions"]["code"].as_str().unwrap_or_default();
    let kind = error["extensions"]["type"].as_str().unwrap_or_default();
    let message = error["message"].as_str().unwrap_or_default();
    match (code, kind) {
        ("RATELIMITED", _) | (_, "ratelimited") => Some(Failure::RateLimited(limit_end(headers, now))),
        ("AUTHENTICATION_ERROR", _) | (_, "authentication error") => Some(Failure::BadKey),
        ("FORBIDDEN", _) | (_, "forbidden") => Some(Failure::Forbidden(message_of(error))),
        ("INTERNAL_SERVER_ERROR", "") | (_, "internal error" | "lock timeout") => {
            Some(Failure::Unavailable(message_of(error)))
        }
        _ if message.starts_with("Entity not found") => Some(Failure::NotFound),
        _ => None,
    }
}

fn message_of(error: &Value) -> String {
    let for_users = error["extensions"]["userPresentableMessage"].as_str();
    for_users.or(error["message"].as_str()).unwrap_or("an error without a message").to_owned()
}

fn limit_end(headers: &HeaderMap, now: Timestamp) -> LimitEnd {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    if let Some(seconds) = number(RETRY_AFTER.as_str()) {
        return LimitEnd::NotBefore(Duration::from_secs(seconds));
    }
    // Every reply has a reset time for each quota. A quota with something left is not the cause of the limit.
    let last_reset = ["requests", "endpoint-requests", "complexity"]
        .into_iter()
        .filter(|name| number(&format!("x-ratelimit-{name}-remaining")).unwrap_or(0) == 0)
        .filter_map(|name| number(&format!("x-ratelimit-{name}-reset")))
        .max();
    let Some(reset) = last_reset else { return LimitEnd::Unknown };
    LimitEnd::FullIn(Duration::from_millis(reset.saturating_sub(now.as_millisecond().unsigned_abs())))
}

impl Failure {
    /// Returns the wait before the next try, or `None` to give up. The waits double from `first`, and none
    /// exceeds `longest`.
    pub fn wait(&self, retries: u32, first: Duration, longest: Duration) -> Option<Duration> {
        let (allowed_retries, asked_wait) = match *self {
            Self::Unavailable(_) => (3, Duration::ZERO),
            Self::RateLimited(LimitEnd::NotBefore(wait)) if wait > longest => return None,
            Self::RateLimited(LimitEnd::NotBefore(wait) | LimitEnd::FullIn(wait)) => (5, wait),
            Self::RateLimited(LimitEnd::Unknown) => (5, Duration::ZERO),
            _ => return None,
        };
        if retries >= allowed_retries {
            return None;
        }
        Some(asked_wait.max(first * 2u32.pow(retries)).min(longest))
    }

    /// Words the failure for the user. `subject` is what was asked for, as in `ticket ENG-1`, and `shown` makes
    /// outside text safe to print.
    pub fn problem(&self, subject: &str, shown: impl Fn(&str) -> String) -> Problem {
        match self {
            Self::NotFound => Problem::usage(format!("{subject} was not found in Linear"))
                .hint("check the spelling, and that LINEAR_API_KEY is for its workspace and team"),
            Self::Deleted => Problem::usage(format!("{subject} is deleted in Linear"))
                .hint("restore it there, and run the same command again"),
            Self::BadKey => Problem::usage("Linear did not accept the key in LINEAR_API_KEY")
                .hint("create a personal API key in Linear's settings, and set LINEAR_API_KEY to it")
                .affecting_every_run(),
            Self::Forbidden(why) => {
                Problem::usage(format!("Linear denied access to {subject}: {}", shown(why)))
                    .hint("check the permissions and teams of the key in LINEAR_API_KEY")
            }
            Self::RateLimited(end) => {
                let when = match end {
                    LimitEnd::NotBefore(wait) | LimitEnd::FullIn(wait) => {
                        text::count(wait.as_secs().div_ceil(60).max(1) as usize, "minute")
                    }
                    LimitEnd::Unknown => "a few minutes".to_owned(),
                };
                Problem::failed("Linear's rate limit is reached")
                    .hint(format!("try again in {when}"))
                    .transient()
            }
            Self::Unavailable(why) => Problem::failed(format!("Linear is unavailable: {}", shown(why)))
                .hint("check the network, and LINEAR_API_URL if it is set, then try again")
                .transient(),
            Self::Rejected(why) => {
                Problem::failed(format!("Linear rejected the request for {subject}: {}", shown(why)))
                    .hint("if Linear's API has changed, a newer autopilot may be needed")
            }
            Self::Unreadable(why) => {
                Problem::failed(format!("cannot read Linear's reply for {subject}: {}", shown(why)))
                    .hint("check that LINEAR_API_URL is unset or names Linear's GraphQL endpoint")
                    .transient()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_body_decides_before_the_status() {
        let error = |code: &str, kind: &str, message: &str| {
            let error = json!({"message": message, "extensions": {"code": code, "type": kind}});
            json!({"data": {"issue": {}}, "errors": [error]}).to_string()
        };
        let unreadable = |status: &str| Failure::Unreadable(format!("HTTP {status} without GraphQL data"));
        let presentable = r#"{"errors": [{"message": "a", "extensions": {"userPresentableMessage": "b"}}]}"#;
        for (status, body, expected) in [
            (400, error("RATELIMITED", "", ""), Failure::RateLimited(LimitEnd::Unknown)),
            (500, error("", "authentication error", ""), Failure::BadKey),
            (200, error("INPUT_ERROR", "invalid input", "Entity not found: Issue"), Failure::NotFound),
            (200, error("", "forbidden", "no"), Failure::Forbidden("no".into())),
            (200, error("", "lock timeout", "busy"), Failure::Unavailable("busy".into())),
            (200, error("INPUT_ERROR", "invalid input", "odd"), Failure::Rejected("odd".into())),
            (400, presentable.into(), Failure::Rejected("b".into())),
            (401, String::new(), Failure::BadKey),
            (429, "slow down".into(), Failure::RateLimited(LimitEnd::Unknown)),
            (502, "<html>".into(), Failure::Unavailable("HTTP 502 Bad Gateway".into())),
            (200, "<html>".into(), unreadable("200 OK")),
            (200, "[1]".into(), unreadable("200 OK")),
            (404, r#"{"data": {}}"#.into(), unreadable("404 Not Found")),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            let verdict = judge(status, &HeaderMap::new(), body.as_bytes(), Timestamp::UNIX_EPOCH);
            assert_eq!(verdict, Err(expected), "{status} {body}");
        }
    }

    #[test]
    fn headers_say_when_a_limit_ends() {
        let requests = "x-ratelimit-requests-reset";
        let points = "x-ratelimit-complexity-reset";
        let points_left = ("x-ratelimit-complexity-remaining", "9");
        for (headers, expected) in [
            (vec![("retry-after", "2"), (requests, "109000")], LimitEnd::NotBefore(2 * SECOND)),
            (vec![(requests, "103000"), (points, "109000")], LimitEnd::FullIn(9 * SECOND)),
            (vec![(requests, "103000"), (points, "109000"), points_left], LimitEnd::FullIn(3 * SECOND)),
            (vec![(requests, "5")], LimitEnd::FullIn(Duration::ZERO)),
            (vec![("retry-after", "-1"), (requests, "soon")], LimitEnd::Unknown),
        ] {
            let map = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            assert_eq!(
                limit_end(&map.collect(), Timestamp::from_second(100).unwrap()),
                expected,
                "{headers:?}"
            );
        }
    }

    #[test]
    fn waits_grow_and_end() {
        for (failure, expected) in [
            (Failure::Unavailable(String::new()), vec![1, 2, 4]),
            (Failure::RateLimited(LimitEnd::Unknown), vec![1, 2, 4, 8, 10]),
            (Failure::RateLimited(LimitEnd::NotBefore(3 * SECOND)), vec![3, 3, 4, 8, 10]),
            (Failure::RateLimited(LimitEnd::NotBefore(11 * SECOND)), vec![]),
            (Failure::RateLimited(LimitEnd::FullIn(Duration::MAX)), vec![10; 5]),
            (Failure::BadKey, vec![]),
        ] {
            let waits = (0..).map_while(|retries| failure.wait(retries, SECOND, 10 * SECOND));
            assert_eq!(waits.map(|wait| wait.as_secs()).collect::<Vec<_>>(), expected, "{failure:?}");
        }
    }
}
