//! Which account pays for an agent's calls: its stored login, or an API key in the environment.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;

use super::{Agent, claude, codex, gemini, opencode};
use crate::config::{Billing, Settings};
use crate::model::Problem;
use crate::process::{self, Job, Output};

/// Variables with which Claude Code and Codex bill an API account instead of a subscription.
const API_KEYS: [&str; 4] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY", "OPENAI_API_KEY"];

/// What becomes of the API keys that are in the environment.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Keys {
    /// The key that the agent gets and will bill.
    pub billed: Option<&'static str>,
    /// The keys that its calls do not get.
    pub withheld: Vec<&'static str>,
}

impl Keys {
    pub(super) fn apply(&self, job: Job) -> Job {
        self.withheld.iter().fold(job, |job, key| job.unset(key))
    }
}

/// `present` are the agent's keys that are set, and `with_login` those for whose service it has a login too.
fn decide(billing: Option<Billing>, present: &[&'static str], with_login: &[&'static str]) -> Keys {
    let withheld = match billing {
        Some(Billing::Subscription) => present,
        Some(Billing::Api) => &[],
        None => with_login,
    };
    Keys { billed: present.iter().copied().find(|key| !withheld.contains(key)), withheld: withheld.into() }
}

impl Agent {
    pub async fn keys(&self, settings: &Settings) -> Result<Keys> {
        let own = match self {
            Self::Claude => &API_KEYS[..2],
            Self::Codex => &API_KEYS[2..3],
            Self::Other(program) => program.keys,
            Self::Command(_) => &API_KEYS[..],
        };
        let present = set_among(own);
        let mut with_login = Vec::new();
        if settings.billing.is_none() {
            for key in &present {
                if self.has_login_instead_of(key).await? {
                    with_login.push(*key);
                }
            }
        }
        let mut keys = decide(settings.billing, &present, &with_login);
        if settings.billing == Some(Billing::Subscription) {
            keys.withheld.extend(set_among(&API_KEYS).into_iter().filter(|key| !own.contains(key)));
        }
        Ok(keys)
    }

    async fn has_login_instead_of(&self, key: &str) -> Result<bool> {
        if key.starts_with("ANTHROPIC_") && self.runs("claude") {
            // A key that goes with a gateway is meant, and the gateway must not be sent the login.
            if claude::has_gateway() {
                return Ok(false);
            }
            let Some(probe) = claude::login_probe() else { return Ok(true) };
            return has_stored_login("claude", probe).await;
        }
        if key == "CODEX_API_KEY" && self.runs("codex") {
            let Some(probe) = codex::login_probe() else { return Ok(false) };
            return has_stored_login("codex", probe).await;
        }
        Ok(match self.name() {
            "gemini" => gemini::has_login(),
            "opencode" => opencode::has_login_instead_of(key),
            // aider has no login, and Copilot reads its keys only for a provider that the user named.
            _ => false,
        })
    }

    /// Whether this agent is that program, or a command that names it.
    pub fn runs(&self, program: &str) -> bool {
        match self {
            Self::Command(command) => {
                let mut words = command.split(|c: char| c.is_whitespace() || "'\";|&(".contains(c));
                words.any(|word| word.rsplit('/').next() == Some(program))
                    && process::find_program(program).is_some()
            }
            _ => self.name() == program,
        }
    }

    /// Refuses where the user asked for the key, and the program would use its login all the same.
    pub fn check_billing(&self, settings: &Settings) -> Result<()> {
        if self.name() == "gemini" && settings.billing == Some(Billing::Api) && gemini::is_set_to_log_in() {
            let problem = Problem::usage("AUTOPILOT_BILLING is api, and Gemini CLI is set to use its login");
            return Err(problem
                .hint("choose the API key with /auth in `gemini`, or unset AUTOPILOT_BILLING")
                .into());
        }
        Ok(())
    }

    /// Asks the agent's own program, where the environment does not already answer.
    pub async fn is_logged_in(&self, settings: &Settings) -> Result<bool> {
        let probe = match self {
            Self::Claude => claude::login_probe(),
            Self::Codex => codex::login_probe(),
            // They have no command that tells.
            Self::Other(_) | Self::Command(_) => None,
        };
        let Some(probe) = probe else { return Ok(true) };
        let keys = self.keys(settings).await?;
        // Unless the user said otherwise, a key is withheld only because there is a login.
        if keys.billed.is_some() || (settings.billing.is_none() && !keys.withheld.is_empty()) {
            return Ok(true);
        }
        let output = ask_without_keys(probe).await?;
        // A probe that fails in some other way proves nothing, and a first call without a login is free.
        Ok(output.ok() || !denies_a_login(&output))
    }
}

fn set_among(keys: &[&'static str]) -> Vec<&'static str> {
    keys.iter().copied().filter(|key| process::var(key).is_some()).collect()
}

/// The program is asked once, so that every call of a start is billed as the start announced.
async fn has_stored_login(program: &'static str, probe: Job) -> Result<bool> {
    static KNOWN: Mutex<BTreeMap<&str, bool>> = Mutex::new(BTreeMap::new());
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(answer) = known().get(program) {
        return Ok(*answer);
    }
    if process::find_program(program).is_none() {
        return Ok(false);
    }
    let output = ask_without_keys(probe).await?;
    let has_login = output.ok() && words(&output).contains("loggedin") && !denies_a_login(&output);
    Ok(*known().entry(program).or_insert(has_login))
}

/// With a key in its environment, a program says that it is logged in.
async fn ask_without_keys(probe: Job) -> Result<Output> {
    API_KEYS.iter().fold(probe, |job, key| job.unset(key)).limit(Duration::from_secs(30)).output().await
}

fn words(output: &Output) -> String {
    format!("{} {}", output.text(), output.stderr()).replace(' ', "").to_lowercase()
}

fn denies_a_login(output: &Output) -> bool {
    let said = words(output);
    said.contains("notloggedin") || said.contains("\"loggedin\":false")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_wins_over_a_key_unless_the_user_chose() {
        for (billing, with_login, billed, withheld) in [
            (None, &[][..], Some("A"), &[][..]),
            (None, &["A"], Some("B"), &["A"]),
            (None, &["A", "B"], None, &["A", "B"]),
            (Some(Billing::Api), &["A", "B"], Some("A"), &[]),
            (Some(Billing::Subscription), &[], None, &["A", "B"]),
        ] {
            let expected = Keys { billed, withheld: withheld.into() };
            assert_eq!(decide(billing, &["A", "B"], with_login), expected, "{billing:?} {with_login:?}");
        }
    }
}
