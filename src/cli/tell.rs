//! `tell`: gives a run guidance or an answer, and says what will become of it.

use anyhow::Result;
use serde_json::json;

use super::args::{CommonArgs, TellArgs};
use super::{output, project};
use crate::factory;
use crate::flow::{self, TellRequest, Told};
use crate::report::{guidance, questions};
use crate::store::Store;

pub async fn tell(args: TellArgs, common: &CommonArgs) -> Result<()> {
    let repo = project::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    let request = TellRequest { text: &args.words.join(" "), task: args.task.as_deref(), now: args.now };
    let Told { run, given, effect } = flow::tell(&repo, &store, &run, &request).await?;
    let asked = given.guidance.answers.and_then(|attempt| run.question(attempt));
    let said = match asked {
        Some(asked) => {
            let is_running = run.stop.is_none() && store.holder().is_some();
            let next = match factory::restart_answered(&repo, &run.name) {
                Some(job) if !is_running => job.next(),
                _ => questions::after_answer(&run, is_running),
            };
            questions::answered(&run, asked) + &next
        }
        None => guidance::told(&run, &given, effect, factory::next_for_job(&repo, &run)),
    };
    let json = json!({
        "ticket": run.name,
        "id": given.id,
        "effect": effect,
        "answers": asked.map(|asked| &asked.question),
        "questions": questions::json(&run),
    });
    output::answer(common, &json, &(said + &questions::still_open(&run)))
}
