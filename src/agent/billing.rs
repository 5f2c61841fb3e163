//! Decides which account pays for an agent's calls: its stored login, or an API key in the environment.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;

use super::adapter::{Login, Program};
use super::command;
use super::program::Agent;
use crate::config::{Billing, Settings};
use crate::process::{self, Job, Output};

/// Returns the variables with which Claude Code and Codex bill an API account instead of a subscription.
fn common_keys() -> &'static [&'static str] {
    command::PROGRAM.api_keys
}

/// What becomes of the API keys that are in the environment.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Keys {
    /// The key that the agent gets and will bill.
    pub billed: Option<&'static str>,
    /// The keys that are removed from the environment of the agent's calls.
    pub withheld: Vec<&'static str>,
}

/// Decides which keys an agent gets. `present` are its keys that are set. `with_login` are those keys in
/// place of which it could use a login.
fn decide(billing: Option<Billing>, present: &[&'static str], with_login: &[&'static str]) -> Keys {
    let withheld = match billing {
        Some(Billing::Subscription) => present,
        Some(Billing::Api) => &[],
        None => with_login,
    };
    Keys { billed: present.iter().copied().find(|key| !withheld.contains(key)), withheld: withheld.into() }
}

impl Agent {
    /// Returns which API key this agent will bill, and which keys are kept from it.
    pub async fn keys(&self, settings: &Settings) -> Result<Keys> {
        let own = self.program().api_keys;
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
            keys.withheld.extend(set_among(common_keys()).into_iter().filter(|key| !own.contains(key)));
        }
        Ok(keys)
    }

    async fn has_login_instead_of(&self, key: &str) -> Result<bool> {
        let Some(program) = self.program_that_bills(key) else { return Ok(false) };
        match (program.login_instead_of)(key) {
            Login::Present => Ok(true),
            Login::Absent => Ok(false),
            Login::AskProgram => has_stored_login(program).await,
        }
    }

    /// Refuses settings that ask for the API key where the program would use its login all the same.
    pub fn check_billing(&self, settings: &Settings) -> Result<()> {
        (self.program().check_billing)(settings)
    }

    /// Whether the agent has a login or an API key. An agent that cannot be asked counts as logged in.
    pub async fn is_logged_in(&self, settings: &Settings) -> Result<bool> {
        let Some(probe) = (self.program().login_probe)() else { return Ok(true) };
        let keys = self.keys(settings).await?;
        // Unless the user chose a way of billing, a key is withheld only because there is a login.
        if keys.billed.is_some() || (settings.billing.is_none() && !keys.withheld.is_empty()) {
            return Ok(true);
        }
        let output = ask_without_keys(probe).await?;
        // A probe that fails in another way proves nothing. The run may go on, since a call without a login is free.
        Ok(output.ok() || !denies_a_login(&output))
    }
}

/// Returns those of the keys that are set in the environment.
fn set_among(keys: &[&'static str]) -> Vec<&'static str> {
    keys.iter().copied().filter(|key| process::var(key).is_some()).collect()
}

/// Asks the program whether it has a login. The answer is remembered, so that every call of a start is billed
/// as the start announced.
async fn has_stored_login(program: &Program) -> Result<bool> {
    static KNOWN: Mutex<BTreeMap<&str, bool>> = Mutex::new(BTreeMap::new());
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(answer) = known().get(program.name) {
        return Ok(*answer);
    }
    let Some(probe) = (program.login_probe)() else { return Ok(false) };
    if process::find_program(program.name).is_none() {
        return Ok(false);
    }
    let output = ask_without_keys(probe).await?;
    let has_login = output.ok() && normalised(&output).contains("loggedin") && !denies_a_login(&output);
    Ok(*known().entry(program.name).or_insert(has_login))
}

/// Runs a login probe without the API keys, because a program that sees a key says that it is logged in.
async fn ask_without_keys(mut probe: Job) -> Result<Output> {
    for key in common_keys() {
        probe = probe.unset(key);
    }
    probe.limit(Duration::from_secs(30)).output().await
}

/// Returns all that the probe printed, in lower case and without spaces.
fn normalised(output: &Output) -> String {
    format!("{} {}", output.text(), output.stderr()).replace(' ', "").to_lowercase()
}

fn denies_a_login(output: &Output) -> bool {
    let said = normalised(output);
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
