//! Leaves a forge alone for a while after it has answered with a rate limit. The pause holds for every look of every
//! process, since going on could get the user's login banned.

use anyhow::Result;
use jiff::Timestamp;

use crate::config;
use crate::forge::Forge;
use crate::git::Repo;
use crate::model::Problem;
use crate::model::follow::BackOff;
use crate::report::clock;
use crate::store::back_off;

/// Makes the `requests` unless a pause is on, and begins a pause if they meet a rate limit.
pub async fn unless_paused<T>(
    repo: &Repo,
    forge: &dyn Forge,
    requests: impl Future<Output = Result<T>>,
) -> Result<T> {
    let folder = config::state_folder().unwrap_or_else(|| repo.store());
    let host = forge.host();
    let pause = back_off::read(&folder, &host);
    if pause.holds(Timestamp::now()) {
        return Err(paused(forge, pause).into());
    }
    match requests.await {
        Err(error) if Problem::of(&error).is_rate_limit => {
            tracing::debug!("{error:#}");
            let pause = back_off::read(&folder, &host).after_refusal(Timestamp::now());
            back_off::write(&folder, &host, &pause)?;
            Err(paused(forge, pause).into())
        }
        result => result,
    }
}

fn paused(forge: &dyn Forge, pause: BackOff) -> Problem {
    let message = format!(
        "{}'s rate limit is reached, so autopilot asks it nothing until {}",
        forge.name(),
        clock::local(pause.until)
    );
    Problem::failed(message).hint("run the same command again after that").rate_limited()
}
