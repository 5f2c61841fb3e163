//! The sections about what was seen in a browser and by the test plan.

use super::page::Page;
use crate::model::{Inspection, Mark, Observation};
use crate::report::inert::{command, prose};

pub(super) fn add_inspection(page: &mut Page, heading: &str, inspection: Option<&Inspection>) {
    let Some(inspection) = inspection else { return };
    page.paragraph(heading);
    let summary =
        format!("Result: {}. {}", prose(&inspection.summary(), 800), prose(&inspection.setting, 600));
    if inspection.observations.is_empty() {
        page.paragraph(summary.trim_end());
    } else {
        page.list(summary.trim_end(), &inspection.observations, observation_line);
    }
}

fn observation_line(observation: &Observation) -> String {
    let mut line = format!("{} ({})", prose(&observation.title, 300), observation.probe);
    if let Some(tried) = &observation.command {
        line += &format!(" {}", command(tried));
    }
    line += &format!(": {}.", observation.verdict());
    if observation.mark != Mark::Passed {
        line += &format!(" {}", prose(&observation.detail, 400));
    }
    line
}
