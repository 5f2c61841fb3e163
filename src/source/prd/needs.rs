//! What each story of a PRD depends on, by its own keys and by those of its phase.

use std::collections::HashMap;

use super::Document;
use super::json::Node;
use super::story::{self, ID_WIDTH};
use crate::model::{Problem, text};
use crate::source::order::{Need, Place};

const PHASE_NAMES: &[&str] = &["id", "phaseid", "epicid", "milestoneid", "phase", "number", "title", "name"];
/// Each story of a phase needs each story of the phases before it, so the count grows as a square.
const NEED_LIMIT: usize = 1_000_000;

/// The positions of the stories that each name stands for. The names are in lower case.
type Names = HashMap<String, Vec<usize>>;

impl Document<'_> {
    pub(super) fn places(&self) -> Result<Vec<Place>, Problem> {
        let stories = self.story_names()?;
        let phases = self.phase_names();
        let mut of_phases = Vec::new();
        for (group, n) in self.groups.iter().zip(1..) {
            let name = group.text(PHASE_NAMES).unwrap_or(n.to_string());
            let subject = format!("phase {}", text::line(&name, ID_WIDTH));
            of_phases.push(self.resolve(&subject, story::needs(group), [&phases, &stories], "phase")?);
        }
        let mut places = Vec::new();
        let mut count = 0;
        for story in &self.stories {
            let mut needs = self.resolve(&story.id, story.needs(), [&stories, &phases], "story")?;
            needs.extend(of_phases.get(story.group).into_iter().flatten());
            count += needs.len();
            if count > NEED_LIMIT {
                return Err(too_many());
            }
            let priority = story.priority();
            places.push(Place {
                needs,
                rank: priority.unwrap_or(i64::MAX),
                cohort: priority.map(|_| story.group),
            });
        }
        Ok(places)
    }

    fn story_names(&self) -> Result<Names, Problem> {
        // Ids name files, and some file systems ignore case.
        let mut names = Names::new();
        for (at, story) in self.stories.iter().enumerate() {
            if let Some(first) = names.insert(story.id.to_lowercase(), vec![at]) {
                let lines = [&self.stories[first[0]], story].map(|story| self.line(story.id_node()));
                let message = format!(
                    "has two stories with the id {} (line {} and line {})",
                    story.id, lines[0], lines[1]
                );
                return Err(Problem::usage(message).hint("give each story an id of its own"));
            }
        }
        Ok(names)
    }

    /// A phase goes by its id or its title, and else by its position.
    fn phase_names(&self) -> Names {
        let mut members = vec![Vec::new(); self.groups.len()];
        for (at, story) in self.stories.iter().enumerate() {
            if let Some(members) = members.get_mut(story.group) {
                members.push(at);
            }
        }
        let mut names = Names::new();
        for (members, n) in members.iter().zip(1_usize..) {
            names.insert(n.to_string(), members.clone());
            names.insert(format!("phase {n}"), members.clone());
        }
        for (group, members) in self.groups.iter().zip(&members) {
            for name in group.all(PHASE_NAMES).filter_map(|field| field.value.text()) {
                names.insert(text::line(&name, ID_WIDTH).to_lowercase(), members.clone());
            }
        }
        names
    }

    /// An id is looked up in `known` in that order. `kind` is what the first of them names.
    fn resolve(
        &self,
        subject: &str,
        named: Option<Vec<(String, Node)>>,
        known: [&Names; 2],
        kind: &str,
    ) -> Result<Vec<Need>, Problem> {
        let mut needs = Vec::new();
        for (id, node) in named.into_iter().flatten() {
            let line = self.line(node);
            let Some(tasks) = known.iter().find_map(|names| names.get(&id.to_lowercase())) else {
                let message = format!("has no {kind} {id}, which {subject} depends on (line {line})");
                return Err(Problem::usage(message).hint(self.correction(&id, subject)));
            };
            needs.extend(tasks.iter().map(|&task| Need { task, line }));
            if needs.len() > NEED_LIMIT {
                return Err(too_many());
            }
        }
        Ok(needs)
    }

    fn correction(&self, id: &str, subject: &str) -> String {
        let phases: Vec<String> = self.groups.iter().filter_map(|group| group.text(PHASE_NAMES)).collect();
        let ids = self.stories.iter().map(|story| &story.id).chain(&phases).map(String::as_str);
        match text::nearest(id, ids.filter(|known| *known != subject)) {
            Some(near) => format!("did you mean {}?", text::line(near, ID_WIDTH)),
            None => "correct the id, or remove the dependency".into(),
        }
    }
}

fn too_many() -> Problem {
    Problem::usage(format!("has more than {NEED_LIMIT} dependencies between its stories"))
        .hint("split it into several plans")
}
