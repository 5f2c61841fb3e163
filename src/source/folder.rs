//! Reads a folder of plans as a project. A plan names those that block it before its first task.

use std::path::{Path, PathBuf};

use super::{PlanFile, decode_file};
use crate::model::factory::{Item, ItemState, Listing};
use crate::model::{LeftOut, Plan, Problem, Task, text};

const BRIEF: &str = "readme.md";

/// The plans in the order of their files' names, and the README.
pub fn read_folder(folder: &Path) -> Result<(Listing, String), Problem> {
    let shown = folder.display();
    let entries = folder.read_dir().map_err(|error| {
        Problem::usage(format!("{shown} cannot be read: {error}")).hint("check that the folder is there")
    })?;
    let is_wanted = |path: &PathBuf| {
        let name = file_name(path).to_lowercase();
        path.is_file() && !name.starts_with('.') && is_plan_name(&name)
    };
    let paths = entries.flatten().map(|entry| entry.path()).filter(is_wanted);
    let (briefs, mut paths): (Vec<_>, Vec<_>) =
        paths.partition(|path| file_name(path).to_lowercase() == BRIEF);
    paths.sort_by_cached_key(|path| by_number(&file_name(path)));
    if paths.is_empty() {
        return Err(
            Problem::usage(format!("{shown} has no plans")).hint("put Markdown plans or PRD files in it")
        );
    }
    let read = |path: &PathBuf| Ok((file_name(path), PlanFile::read(path, &path.to_string_lossy())?));
    let plans: Vec<(String, PlanFile)> = paths.iter().map(read).collect::<Result<_, Problem>>()?;
    let mut brief = String::new();
    if let Some(path) = briefs.first()
        && let Ok(bytes) = std::fs::read(path)
    {
        brief = decode_file(&bytes, &path.to_string_lossy())?;
    }
    Ok((listing(&plans), brief))
}

fn listing(plans: &[(String, PlanFile)]) -> Listing {
    let names: Vec<String> = plans.iter().map(|(_, file)| file.name()).collect();
    let ticket = |at: usize| match names.iter().filter(|name| **name == names[at]).count() {
        1 => names[at].clone(),
        _ => text::slug(&plans[at].0),
    };
    let find = |word: &str| {
        let is_file = |own: &str| own.eq_ignore_ascii_case(word) || text::slug(stem(own)) == text::slug(word);
        let by_file = plans.iter().position(|(own, _)| is_file(own));
        by_file.or_else(|| names.iter().position(|name| *name == text::slug(stem(word))))
    };
    let mut listing = Listing { is_whole: true, ..Listing::default() };
    for (at, (id, file)) in plans.iter().enumerate() {
        let mut blockers = Vec::new();
        for (word, is_certain) in named_blockers(file) {
            let blocker = match find(&word) {
                Some(found) => plans[found].0.clone(),
                None if is_certain || is_plan_name(&word) => {
                    let (id, ticket) = (word.clone(), text::line(&word, 80));
                    listing.mentioned.push(Item { id, ticket, stage: ItemState::Missing, ..Item::default() });
                    word
                }
                // Such as “Depends on: Postgres 15”.
                None => continue,
            };
            if !blockers.contains(&blocker) {
                blockers.push(blocker);
            }
        }
        listing.items.push(Item {
            id: id.clone(),
            ticket: ticket(at),
            title: text::line(file.plan.title.as_deref().unwrap_or(id), 200),
            input: file.path.to_string_lossy().into(),
            order: at as f64,
            stage: stage(&file.plan),
            blockers,
            ..Item::default()
        });
    }
    listing
}

/// A plan with a blocked task stays open, so that what depends on it waits.
fn stage(plan: &Plan) -> ItemState {
    let is_cancelled = |task: &Task| !task.done && task.left_out == Some(LeftOut::Cancelled);
    let is_settled = |task: &Task| task.done || task.left_out.as_ref().is_some_and(|why| !why.is_owed());
    if plan.tasks.iter().all(is_cancelled) {
        ItemState::Cancelled
    } else if plan.tasks.iter().all(is_settled) {
        ItemState::Done
    } else {
        ItemState::Open
    }
}

/// Each name, and whether it can only be meant as a plan's.
fn named_blockers(file: &PlanFile) -> Vec<(String, bool)> {
    if let Ok(prd) = serde_json::from_str::<serde_json::Value>(&file.text) {
        let named = ["dependsOn", "blockedBy"].map(|key| &prd[key]);
        let words =
            named.into_iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        return words.filter_map(|word| Some((last_part(word.as_str()?), true))).collect();
    }
    let first_task = file.plan.tasks.iter().map(|task| task.line).filter(|line| *line > 1).min();
    let head: Vec<&str> = file.text.lines().take(first_task.map_or(usize::MAX, |line| line - 1)).collect();
    let is_rule = |line: &&str| line.trim_end() == "---";
    let front_matter = head.first().filter(|it| is_rule(it)).and_then(|_| head[1..].iter().position(is_rule));
    let label = text::pattern!(r"(?i)^[\s>*_-]*(?:depends[ _-]?on|blocked[ _-]?by)[*_\s]*:[*_\s]*(.*)$");
    let mut words = Vec::new();
    for (at, found) in head.iter().enumerate().filter_map(|(at, line)| Some((at, label.captures(line)?))) {
        let below = head[at + 1..]
            .iter()
            .map_while(|line| line.trim_start().strip_prefix(['-', '*'])?.strip_prefix(' '));
        let listed: Vec<&str> = if found[1].trim().is_empty() { below.collect() } else { vec![&found[1]] };
        // Of a link, the target counts.
        let listed = text::pattern!(r"\[[^\]\[]*\]\(([^)]*)\)")
            .replace_all(&listed.join(","), "$1")
            .replace(" and ", ",");
        let parts =
            listed.split([',', ';']).map(|part| part.trim_matches(|c: char| " \t[]\"'`*.".contains(c)));
        let is_name =
            |part: &&str| !["", "none", "nothing", "null", "~", "-"].contains(&&*part.to_lowercase());
        let is_certain = front_matter.is_some_and(|end| at <= end);
        words.extend(parts.filter(is_name).map(|part| (last_part(part), is_certain)));
    }
    words
}

fn last_part(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).trim().into()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn is_plan_name(name: &str) -> bool {
    stem(name) != name
}

fn stem(name: &str) -> &str {
    let is_known =
        |kind: &str| ["md", "markdown", "json"].iter().any(|known| kind.eq_ignore_ascii_case(known));
    name.rsplit_once('.').filter(|(_, kind)| is_known(kind)).map_or(name, |(stem, _)| stem)
}

/// Sorts `2-b` before `10-a`.
fn by_number(name: &str) -> String {
    let padded = |digits: &regex::Captures| format!("{:0>20}", &digits[0]);
    text::pattern!("[0-9]+").replace_all(&name.to_lowercase(), padded).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blockers_of(head: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let task = if head.starts_with('{') { "" } else { "\n## Task 1: Do it\n\nDepends on: nothing\n" };
        for (name, text) in
            [("10-api.md", "- [ ] A"), ("2026-01-02-db.md", "- [ ] B"), ("9-ui.md", &format!("{head}{task}"))]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        read_folder(folder.path()).unwrap().0.items.remove(0).blockers
    }

    #[test]
    fn blockers_are_read_as_people_write_them() {
        for head in [
            "# UI\n\nDepends on: 10-api.md, db\n",
            "# UI\r\n\r\n**Blocked by:** [the API](./10-api.md) and `2026-01-02-db`.\r\n",
            "\u{feff}---\ndepends_on: [\"10-api\", db.md]\n---\n",
            "---\nblocked-by:\n  - 10-api\n  - plans/2026-01-02-db.md\n---\n",
            "Depends on: 10-api, Postgres 15, db, db\n",
            r#"{"dependsOn": ["10-api", "db"], "userStories": [{"id": "1", "title": "Do it"}]}"#,
        ] {
            assert_eq!(blockers_of(head), ["10-api.md", "2026-01-02-db.md"], "{head}");
        }
    }

    #[test]
    fn a_plan_stands_as_its_tasks_do() {
        for (text, expected) in [
            ("---\nstatus: cancelled\n---\n- [ ] A\n- [ ] B", ItemState::Cancelled),
            ("- [x] A\n- [ ] ~~B~~\n- [ ] Publish to npm", ItemState::Done),
            ("- [x] A\n- [ ] B (blocked)", ItemState::Open),
        ] {
            assert_eq!(stage(&crate::source::read_plan(text, "plan").unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn a_misspelt_blocker_is_not_dropped() {
        assert_eq!(blockers_of("Depends on: apu.md\n"), ["apu.md"]);
        assert_eq!(blockers_of("---\ndepends_on: apu\n---\n"), ["apu"]);
        assert_eq!(blockers_of("---\ndepends_on: []\n---\nBlocked by: none\n"), [""; 0]);
    }
}
