//! `stop`: stops a run, and says what was done.

use anyhow::Result;
use serde_json::json;

use super::args::CommonArgs;
use super::{output, project};
use crate::flow::{self, StopResult};
use crate::store::Store;

pub async fn stop(now: bool, common: &CommonArgs) -> Result<()> {
    let repo = project::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    let what = match flow::stop(&repo, &store, &run, now).await? {
        StopResult::Stopped => "has stopped",
        StopResult::Requested => "will stop after its current attempt. To stop it at once, add --now",
        StopResult::NotRunning => "is not running",
        StopResult::EndedServices => "is not running; its services are ended",
        StopResult::EndedLeftovers => "had been killed; the processes that it left running are ended",
    };
    let json = json!({"ticket": run.name, "running": store.holder().is_some()});
    output::answer(common, &json, &format!("{} {what}.\n", run.name))
}
