//! Reads the words with which a plan cancels, blocks or defers a task, in the task's title or as its status.

use crate::model::text::{self, CODE_SPAN, pattern};
use crate::model::{LeftOut, Task};

const CANCELLED: &str = "cancell?ed|dropped|abandoned|obsolete|superseded|descoped|withdrawn|skipped\
    |won['’]?t[ _-]?(?:do|fix|implement)|will not do|not doing|do not (?:do|implement)|not[ _-]planned\
    |no longer (?:needed|required)|not needed";
const BLOCKED: &str = "blocked|on[ _-]hold";
const DEFERRED: &str = "deferred|postponed";
/// What may follow such a word. Any other word makes it an adjective, as in "blocked users".
const REASON: &str = r"\s*[:;!.—–].*|\s+-\s.*|\s*\(.*|,\s+[^\s,]+\s+[^,]+|,?\s+[\d\#].*
    |\s+(?:on|until|pending|because|due\ to|for\ now|in\ favou?r|since|see|per|waiting)\b.*";
const REASON_WIDTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    Cancelled,
    /// The text is the plan's reason, which may be empty.
    Blocked(String),
    Deferred,
}

impl Mark {
    /// Reads a status such as `cancelled` or `Blocked: waiting for legal`.
    pub fn of_status(status: &str) -> Option<Self> {
        if !may_have_mark(status) {
            return None;
        }
        let status = status.trim_matches(|c: char| c.is_whitespace() || "*_".contains(c));
        let status = status.trim_start_matches(|c: char| !c.is_alphanumeric() && !"`\"'".contains(c));
        let found = pattern!(
            r"(?i)^(?:status:\s*)?(?:({CANCELLED})|({BLOCKED})|{DEFERRED})((?x:{REASON})|\s+by\s.*|\W*)$"
        )
        .captures(status)?;
        let rest = found.get(3).map_or("", |rest| rest.as_str());
        if found.get(2).is_some() {
            // "Blocked by task 2" is a dependency, which the run waits for by itself.
            let is_dependency =
                pattern!(r"(?i)^\s+by:?\s+(?:(?:task|step|phase|stage)s?\s*|t-?)?\d").is_match(rest);
            let is_denied = pattern!(r"(?i)^(?:\s+by)?\W+(?:no|none|nothing|false|n/a)\W*$").is_match(rest);
            if is_dependency || is_denied {
                return None;
            }
            let reason = rest.trim_matches(|c: char| c.is_whitespace() || ":;,.!—–-()[]*_".contains(c));
            return Some(Self::Blocked(text::line(reason, REASON_WIDTH)));
        }
        // "Cancelled by the user" describes the product, but "superseded by task 4" is a mark.
        if rest.trim_start().starts_with("by ") && !status.to_lowercase().starts_with("superseded") {
            return None;
        }
        Some(if found.get(1).is_some() { Self::Cancelled } else { Self::Deferred })
    }

    /// Reads a heading that is nothing but a mark for the tasks below it, such as "Cancelled tasks".
    pub fn of_heading(heading: &str) -> Option<Self> {
        if !may_have_mark(heading) {
            return None;
        }
        let only_mark =
            pattern!(r"(?i)^\W*({CANCELLED}|{BLOCKED}|{DEFERRED})(?: (?:tasks|work|items|stories))?\W*$");
        Self::of_status(only_mark.captures(heading)?.get(1)?.as_str())
    }

    /// Splits a title into its other words and its mark, so that marking a task does not rename the task.
    pub fn take_from(title: &str) -> (String, Option<Self>) {
        if !may_have_mark(title) {
            return (title.to_owned(), None);
        }
        match Self::bracketed(title).or_else(|| Self::leading(title)).or_else(|| Self::trailing(title)) {
            Some((rest, mark)) => (rest.trim().to_owned(), Some(mark)),
            None => (title.to_owned(), None),
        }
    }

    /// Takes out a mark such as `(cancelled)` or `[BLOCKED: why]`. Brackets in the middle of a sentence are no
    /// mark, since they only mention the word.
    fn bracketed(title: &str) -> Option<(String, Self)> {
        let groups =
            pattern!(r"{CODE_SPAN}|(?:\s[-—–]\s+)?[*_]*(?:\(((?:[^()]|\([^()]*\))*)\)|\[([^\[\]]*)\])[*_]*");
        for group in groups.captures_iter(title) {
            let Some(inner) = group.get(1).or(group.get(2)) else { continue };
            let whole = group.get(0)?;
            let before = &title[..whole.start()];
            let after = &title[whole.end()..];
            let is_attached =
                whole.as_str().starts_with(['(', '[']) && before.ends_with(char::is_alphanumeric);
            let is_last = pattern!(r"^(?:\W*$|\s+[(\[]|\s*[:—–]|\s+-\s)").is_match(after);
            if !is_attached
                && (is_last || is_only_id(before))
                && let Some(mark) = Self::of_status(inner.as_str())
            {
                return Some((format!("{}{after}", before.trim_end()), mark));
            }
        }
        None
    }

    /// Takes out a mark at the start, as in `Cancelled: Rename it` or `CANCELLED Rename it`.
    fn leading(title: &str) -> Option<(String, Self)> {
        let found =
            pattern!(r"(?i)\b({CANCELLED}|{BLOCKED}|{DEFERRED})(\s*[:—–]|\s+-)?\s+").captures(title)?;
        let whole = found.get(0)?;
        let before = &title[..whole.start()];
        let after = &title[whole.end()..];
        let is_in_capitals = !found[1].contains(char::is_lowercase)
            && after.starts_with(char::is_uppercase)
            && after.contains(char::is_lowercase);
        if !is_only_id(before) || (found.get(2).is_none() && !is_in_capitals) {
            return None;
        }
        Some((format!("{before}{after}"), Self::of_status(&found[1])?))
    }

    /// Takes out a mark at the end, as in `Rename it - cancelled`.
    fn trailing(title: &str) -> Option<(String, Self)> {
        let dashes = pattern!(r"{CODE_SPAN}|\s(?:--?|[—–→|])\s|—|\s[❌🚫⛔🛑]|\s\*\*");
        for dash in dashes.find_iter(title).filter(|dash| !dash.as_str().starts_with('`')) {
            let rest = &title[dash.end()..];
            // A lower-case word that is only set off by bold is emphasis, and no mark.
            let is_stressed = dash.as_str().ends_with('*') && rest.chars().take(4).any(char::is_lowercase);
            if !is_stressed && let Some(mark) = Self::of_status(rest) {
                return Some((title[..dash.start()].to_owned(), mark));
            }
        }
        None
    }

    pub fn apply_to(self, task: &mut Task) {
        match self {
            Self::Cancelled => task.left_out = Some(LeftOut::Cancelled),
            Self::Blocked(reason) => task.left_out = Some(LeftOut::Blocked { reason }),
            Self::Deferred => task.optional = true,
        }
    }
}

/// Whether a line has any word of a mark. Most lines have none, and then the larger patterns need not be compiled.
fn may_have_mark(line: &str) -> bool {
    pattern!("{CANCELLED}|{BLOCKED}|{DEFERRED}").is_match(&line.to_lowercase())
}

/// Whether the start of a title holds no more than its id and tags: `Task 2: `, `T004 [P] `.
pub fn is_only_id(start: &str) -> bool {
    pattern!(
        r#"(?xi) ^ [^\w`"']* (?:(?:task|iteration|phase|step|stage|milestone)[\s\#-]*)? (?:t?-?\d[\w.]*)?
          [^\w`"']*? (?: (?:\[\w+\] | \(after[^()]*\)) [^\w`"']*? )* $"#
    )
    .is_match(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_taken_out_of_the_title() {
        let blocked = |reason: &str| Mark::Blocked(reason.into());
        for (title, rest, mark) in [
            ("Dig (cancelled)", "Dig", Mark::Cancelled),
            ("Dig *(Canceled)*.", "Dig.", Mark::Cancelled),
            ("Dig (won't do, see the notes)", "Dig", Mark::Cancelled),
            ("Dig (superseded by task 4)", "Dig", Mark::Cancelled),
            ("Dig (status: dropped) (after 2)", "Dig (after 2)", Mark::Cancelled),
            ("[CANCELLED] Task 2: Dig", "Task 2: Dig", Mark::Cancelled),
            ("Task 2 (cancelled): Dig", "Task 2: Dig", Mark::Cancelled),
            ("Dig — no longer needed", "Dig", Mark::Cancelled),
            ("Dig ❌ CANCELLED", "Dig", Mark::Cancelled),
            ("Dig **BLOCKED**", "Dig", blocked("")),
            ("3. CANCELLED Dig", "3. Dig", Mark::Cancelled),
            ("T004 [P] [BLOCKED] Dig", "T004 [P] Dig", blocked("")),
            ("Task 2: Blocked: Dig", "Task 2: Dig", blocked("")),
            ("Dig (blocked: waiting for legal)", "Dig", blocked("waiting for legal")),
            ("Dig (blocked by #12)", "Dig", blocked("by #12")),
            ("Dig - on hold until May", "Dig", blocked("until May")),
            ("Dig (deferred)", "Dig", Mark::Deferred),
        ] {
            assert_eq!(Mark::take_from(title), (rest.to_owned(), Some(mark)), "{title}");
        }
    }

    #[test]
    fn the_same_words_in_passing_are_no_mark() {
        for title in [
            "Refund cancelled orders",
            "Blocked users cannot log in",
            "Cancelled orders: hide them",
            "Add the status CANCELLED",
            "Mark the order as **cancelled**",
            "CANCELLED orders are hidden",
            "Handle the state: blocked",
            "List orders (cancelled, refunded)",
            "List orders (cancelled by the buyer)",
            "Count users (blocked or not)",
            "Show a [blocked] badge",
            "Call `stop(cancelled)`",
            "Rename is_done(cancelled)",
            "Log in - blocked users get a 403",
            "Dig (blocked by T012)",
            "Dig (blocked: no)",
            "Dig (in progress)",
        ] {
            assert_eq!(Mark::take_from(title), (title.to_owned(), None), "{title}");
        }
    }
}
