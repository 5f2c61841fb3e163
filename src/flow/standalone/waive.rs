//! A person overrules a finding, a criterion, or a rule for one path.

use anyhow::Result;

use crate::gate::rules::Rule;
use crate::model::{Event, Kind, Problem, Run, Waiver, text};
use crate::process::{self, secrets};
use crate::store::Store;

/// The waivers that `id` comes to, once they are recorded.
pub async fn waive(store: &Store, id: &str, reason: &str) -> Result<Vec<Waiver>> {
    only_a_person("waive")?;
    if reason.trim().is_empty() {
        return Err(Problem::usage("a waiver needs a reason")
            .hint("the receipt shows it to whoever reviews the work")
            .into());
    }
    let (reason, mut waivers) = (text::line(&secrets::mask(reason), 1000), Vec::new());
    store.append(&store.lease().await?, |run| {
        let criteria = run.criteria();
        for (id, subject) in resolve(run, id)? {
            let place = criteria.iter().find(|criterion| criterion.id == id).map(|own| own.place.clone());
            waivers.push(Waiver { id, subject, place, reason: reason.clone() });
        }
        Ok(waivers.iter().cloned().map(|waiver| Event::Waived { waiver }).collect())
    })?;
    Ok(waivers)
}

/// Refuses to do for a call or a check what would loosen the run that it is part of.
pub fn only_a_person(may: &str) -> Result<(), Problem> {
    if process::var("AUTOPILOT_ROLE").is_none() && process::var("AUTOPILOT_BASE").is_none() {
        return Ok(());
    }
    Err(Problem::new(Kind::Refused, format!("only a person can {may}, never a call or a check"))
        .hint("answer `blocked`, and say what you need and why"))
}

fn resolve(run: &Run, id: &str) -> Result<Vec<(String, String)>, Problem> {
    let all = run.waivable();
    let names_it = |known: &str| {
        known.eq_ignore_ascii_case(id) || known.split_once(':').is_some_and(|(_, path)| path == id)
    };
    let found: Vec<_> = all.iter().filter(|(known, _)| names_it(known)).cloned().collect();
    match id.split_once(':') {
        _ if !found.is_empty() => Ok(found),
        Some((rule, path)) if rule.parse::<Rule>().is_ok() && !path.is_empty() => {
            Ok(vec![(id.into(), Run::rule_subject(id))])
        }
        _ => {
            let ids: Vec<&String> = all.iter().map(|(id, _)| id).collect();
            Err(Problem::usage(format!("{} has nothing named {} to waive", run.name, text::line(id, 100)))
                .hint(format!(
                    "what can be waived by name is {}; a rule is waived for one path, as in locked:check.sh",
                    text::list(&ids, 20, ", ")
                )))
        }
    }
}
