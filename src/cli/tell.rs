//! `tell`: gives a run guidance, and says what will become of it.

use anyhow::Result;
use serde_json::json;

use super::args::{CommonArgs, TellArgs};
use super::{output, project};
use crate::flow::{self, TellRequest, Told};
use crate::report::guidance;
use crate::store::Store;

pub async fn tell(args: TellArgs, common: &CommonArgs) -> Result<()> {
    let repo = project::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    let request = TellRequest { text: &args.words.join(" "), task: args.task.as_deref(), now: args.now };
    let Told { run, given, effect } = flow::tell(&repo, &store, &run, &request).await?;
    let json = json!({"ticket": run.name, "id": given.id, "effect": effect});
    output::answer(common, &json, &guidance::told(&run, &given, effect))
}
