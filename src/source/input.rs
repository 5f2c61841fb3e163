//! What the user named on the command line: a ticket or a plan file.

use std::path::{Path, PathBuf};

use super::{issue, linear, markdown, prd};
use crate::model::{Plan, Problem, TicketRef, text};
use crate::process::secrets;

const PLAN_LIMIT: u64 = 4 << 20;
const TASK_LIMIT: usize = 20_000;

#[derive(Clone)]
pub enum Input {
    Ticket(TicketRef),
    Plan(PlanFile),
    Goal {
        name: String,
        text: String,
    },
    /// What to draft a plan for, and what to call its run.
    Idea {
        name: String,
        text: String,
    },
}

#[derive(Clone)]
pub struct PlanFile {
    pub path: PathBuf,
    pub text: String,
    pub plan: Plan,
}

impl Input {
    /// A file is looked for in each of `folders`, and wins over a ticket of the same name. `commands`
    /// are for suggesting what was meant.
    pub fn read(word: &str, folders: &[&Path], commands: &[String]) -> Result<Self, Problem> {
        if let Some(path) = folders.iter().map(|folder| folder.join(word)).find(|path| path.exists()) {
            return PlanFile::read(&path, word).map(Self::Plan);
        }
        if let Some(ticket) = linear::parse_ref(word) {
            return Ok(Self::Ticket(ticket));
        }
        if let Some(ticket) = issue::parse_url(word) {
            return ticket.map(Self::Ticket);
        }
        let shown = text::line(word, 200);
        if word.contains("://") {
            return Err(Problem::usage(format!("{shown} is not the address of a Linear ticket or a GitHub issue"))
                .hint("they look like https://linear.app/acme/issue/ENG-123 and https://github.com/acme/app/issues/100"));
        }
        let (folder, name) =
            word.rsplit_once('/').map_or(("", word), |(folder, name)| (&word[..=folder.len()], name));
        let entries =
            folders.iter().take(1).flat_map(|top| std::fs::read_dir(top.join(folder))).flatten().flatten();
        let files = entries
            .filter(|entry| entry.path().is_file())
            .filter_map(|entry| entry.file_name().into_string().ok());
        let known: Vec<String> =
            commands.iter().filter(|_| folder.is_empty()).cloned().chain(files).collect();
        let near = [name.to_owned(), format!("{name}.md")]
            .iter()
            .find_map(|name| text::nearest(name, known.iter().map(String::as_str)))
            .map(|near| format!("did you mean `{folder}{near}`?"));
        let what =
            if word.contains(['.', '/']) { "no such file" } else { "not a command, a file or a ticket" };
        Err(Problem::usage(format!("{shown}: {what}")).hint(
            near.unwrap_or("give a plan file, a ticket such as ENG-123, or see `autopilot --help`".into()),
        ))
    }
}

impl PlanFile {
    /// `shown` is what to call the file in a message.
    pub fn read(path: &Path, shown: &str) -> Result<Self, Problem> {
        let bad = |why: &str, hint: &str| Problem::usage(format!("{shown} {why}")).hint(hint);
        let unreadable =
            |error: std::io::Error| bad(&format!("cannot be read: {error}"), "check its permissions");
        let about = path.metadata().map_err(unreadable)?;
        if !about.is_file() {
            return Err(bad("is not a file", "name the plan's Markdown or JSON file"));
        }
        if about.len() > PLAN_LIMIT {
            return Err(bad("is larger than the limit of 4 MB for a plan", "split it into several plans"));
        }
        let text = decode_file(&std::fs::read(path).map_err(unreadable)?, shown)?;
        let text = secrets::mask(&text).into_owned();
        Ok(Self { plan: read_plan(&text, shown)?, path: path.canonicalize().map_err(unreadable)?, text })
    }

    pub fn sum(&self) -> u32 {
        crc32fast::hash(self.text.as_bytes())
    }

    /// The run's name: the file's, without its extension and leading date.
    pub fn name(&self) -> String {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let is_date = |start: &str| {
            start.strip_suffix('-').is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
        };
        let undated =
            stem.split_at_checked(11).filter(|(start, _)| is_date(start)).map_or(&*stem, |(_, rest)| rest);
        [text::slug(undated), text::slug(&stem)]
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or("plan".into())
    }
}

/// Returns the text of a file that the user wrote, or refuses the file. `shown` is what to call it in a message.
pub fn decode_file(bytes: &[u8], shown: &str) -> Result<String, Problem> {
    match text::decode(bytes) {
        // A NUL is valid UTF-8, but no plan has one, and no program can be given one as an argument.
        Some(text) if !text.contains('\0') => Ok(text),
        _ => Err(Problem::usage(format!("{shown} is {}", text::NOT_UTF8))
            .hint("a plan is a Markdown or JSON text file")),
    }
}

/// Reads a Markdown plan or a PRD, with its tasks in run order. `shown` is what to call it in a message.
pub fn read_plan(text: &str, shown: &str) -> Result<Plan, Problem> {
    // Text pasted from a web page has non-breaking spaces, which no shell takes for spaces.
    // Files that were joined together can have a byte order mark before any line.
    let text = text.replace('\u{a0}', " ").replace('\u{feff}', "");
    let is_named_json = Path::new(shown).extension().is_some_and(|kind| kind.eq_ignore_ascii_case("json"));
    let named = |problem: Problem| Problem { message: format!("{shown} {}", problem.message), ..problem };
    let read = if prd::is_json(&text) || is_named_json {
        prd::unordered(&text).map_err(named)?
    } else {
        markdown::unordered(&text::plain(&text))
    };
    match read.plan.tasks.len() {
        0 => {
            Err(Problem::usage("is empty").hint("write what is to be done, such as `## Task 1: Add search`"))
        }
        n if n > TASK_LIMIT => Err(Problem::usage(format!("has {n} tasks, over the limit of {TASK_LIMIT}"))
            .hint("split it into several plans")),
        _ => read.ordered(),
    }
    .map_err(named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_text_reads_like_typed_text() {
        let typed = "## Task 1: One\n\nDone when `test -f a` exits 0.\n";
        let pasted = typed.replace(' ', "\u{a0}").replace("##", "\x1b[1m##");
        assert_eq!(read_plan(&pasted, "plan"), read_plan(typed, "plan"));
    }

    #[test]
    fn a_file_that_is_not_utf8_is_refused_by_name() {
        for bytes in [&b"- [ ] Pl\xe4n"[..], b"-\0 \0A\0"] {
            let problem = decode_file(bytes, "work.md").unwrap_err();
            assert_eq!(problem.message, "work.md is not UTF-8; save it as UTF-8");
        }
    }

    #[test]
    fn a_name_drops_the_date_and_is_safe() {
        for (file, name) in [
            ("2026-06-04-My plan: v2?.MD", "my-plan-v2"),
            ("2026-06-04.md", "2026-06-04"),
            ("éééééé.md", "éééééé"),
            ("???.md", "plan"),
        ] {
            assert_eq!(
                PlanFile { path: file.into(), text: String::new(), plan: Plan::default() }.name(),
                name
            );
        }
    }
}
