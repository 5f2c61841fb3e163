//! Reads the text that tools print for people. Each form is known by its shape, whichever command printed it.

use regex::Captures;

use super::diagnostic::{Diagnostic, PARSE};
use crate::model::text::pattern;

/// A file's name with an extension, which may have spaces, or a name with neither.
const PATH: &str = r"[^\s:][^:]*?\.\w+|[A-Za-z./][^\s:]*";
/// A rule's code, as ruff, flake8 and pylint have them.
const CODE: &str = r"[A-Z]+\d+";

/// Reads an output line by line.
pub(super) struct LineReader<'a> {
    /// A line that is only a file's name says that Prettier would change the file.
    pub prettier_lists_files: bool,
    /// The latest line that was only a file's name. Some tools list a file's diagnostics below such a line.
    pub heading: &'a str,
}

impl<'a> LineReader<'a> {
    /// Returns the diagnostic that starts at `line`, given the lines that follow it.
    pub fn read(&mut self, line: &'a str, following: &[&str]) -> Option<Diagnostic> {
        let found = annotation(line)
            .or_else(|| above_arrow(line, following))
            .or_else(|| biome(line, following))
            .or_else(|| oxlint(line, following))
            .or_else(|| whole_file(line, following))
            .or_else(|| located(line, following))
            .or_else(|| row(self.heading, line));
        if found.is_some() {
            return found;
        }
        let path = pattern!(r"^([^\s:>$][^:]*\.\w+):?$").captures(line)?.get(1)?.as_str();
        self.heading = path;
        let has_rows = following.first().is_some_and(|next| row(path, next).is_some());
        let is_listed = (self.prettier_lists_files || path.ends_with(".go")) && !path.contains(' ');
        if is_listed && !has_rows { Some(Diagnostic::unformatted(path)) } else { None }
    }
}

/// Reads `::error file=a,line=1,title=rule::message`, which is the form for GitHub Actions.
fn annotation(line: &str) -> Option<Diagnostic> {
    let (level, rest) = line.strip_prefix("::")?.split_once(' ')?;
    let (properties, message) = rest.split_once("::")?;
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let property = |name: &str| properties.split(',').find_map(|pair| pair.strip_prefix(name)).map(decode);
    let number = |name| property(name).and_then(|digits| digits.parse().ok()).unwrap_or(0);
    let message = decode(message);
    let mut found = Diagnostic {
        path: property("file=")?,
        line: number("line="),
        column: number("col="),
        rule: property("title=").unwrap_or_default(),
        message: message.lines().next()?.into(),
        is_warning: is_warning(level)?,
    };
    // ruff and oxlint repeat the place in the message, and ruff has the rule there too.
    if let Some(repeated) = located(&found.message, &[]) {
        found.message = repeated.message;
        if !repeated.rule.is_empty() {
            found.rule = repeated.rule;
        }
    }
    Some(found)
}

/// Reads a message with `--> path:line:column` below it, as rustc, clippy and ruff print them.
fn above_arrow(line: &str, following: &[&str]) -> Option<Diagnostic> {
    let place = following.first()?.trim_start().strip_prefix("--> ")?;
    let place = pattern!(r"^(?<path>.+?)(?::cell \d+)?:(?<line>\d+):(?<column>\d+)$").captures(place)?;
    let mut found = with_message(at(&place), line)?;
    // A warning never fails cargo, since `-D warnings` turns it into an error.
    if found.is_warning {
        return None;
    }
    // In text, clippy names its rule only in a link.
    let mut details = following.iter().take(60).take_while(|line| !line.is_empty());
    if let Some(link) = details.find_map(|line| pattern!(r"/rust-clippy/\S+#(\w+)$").captures(line)) {
        found.rule = format!("clippy::{}", &link[1]);
    }
    Some(found)
}

/// Reads Biome's `path:line:column rule ━━━`, which has the message two lines below.
fn biome(line: &str, following: &[&str]) -> Option<Diagnostic> {
    if !line.ends_with('━') {
        return None;
    }
    let heading =
        pattern!(r"^(?<path>.+?\.\w+)(?::(?<line>\d+):(?<column>\d+))? (?<rule>[\w/-]+) ").captures(line)?;
    let (is_warning, message) = after_sign(following.get(1)?)?;
    Some(Diagnostic { rule: heading["rule"].into(), message: message.into(), is_warning, ..at(&heading) })
}

/// Reads oxlint's `× rule: message`, which has `╭─[path:line:column]` below it.
fn oxlint(line: &str, following: &[&str]) -> Option<Diagnostic> {
    let (is_warning, text) = after_sign(line)?;
    let frame = pattern!(r"^ *(?:,-|╭─)\[(?<path>.+):(?<line>\d+):(?<column>\d+)\]$");
    let place = frame.captures(following.first()?)?;
    let (rule, message) = text.split_once(": ").unwrap_or((PARSE, text));
    Some(Diagnostic { rule: rule.into(), message: message.into(), is_warning, ..at(&place) })
}

/// Returns whether the sign at the start of a line stands for a warning, and the text after it.
fn after_sign(line: &str) -> Option<(bool, &str)> {
    match line.trim_start().split_once(' ')? {
        ("×" | "✖" | "x", text) => Some((false, text)),
        ("!" | "⚠", text) => Some((true, text)),
        _ => None,
    }
}

/// Reads what black, ruff, isort, Prettier and rustfmt say of a file as a whole, and the head of a diff.
fn whole_file(line: &str, following: &[&str]) -> Option<Diagnostic> {
    if let Some(name) = line.strip_prefix("--- ")
        && following.first()?.starts_with("+++ ")
    {
        let path = name.split(['\t', ':']).next()?;
        return Some(Diagnostic::unformatted(path.trim_end_matches(".orig")));
    }
    let unformatted = pattern!(
        r"(?x)^(?: [Ww]ould\ reformat:?\ (.+) | \[warn\]\ (.+\.\w+) | Diff\ in\ (.+?)(?::|\ at\ line\ )\d+:
            | ERROR:\ (.+)\ Imports\ are\ incorrectly\ .* )$"
    );
    if let Some(found) = unformatted.captures(line) {
        return Some(Diagnostic::unformatted(found.iter().skip(1).flatten().next()?.as_str()));
    }
    let unparsed =
        pattern!(r"^(?:error: (?:cannot format|cannot parse:|Failed to parse)|\[error\]) (\S+?\.\w+):");
    let path = unparsed.captures(line)?[1].into();
    Some(Diagnostic {
        path,
        rule: PARSE.into(),
        message: "the file cannot be parsed".into(),
        ..Diagnostic::default()
    })
}

/// Reads `path:line:column: message`, and the variants of it that tsc and pyright print.
fn located(line: &str, following: &[&str]) -> Option<Diagnostic> {
    let place = place_and_message(line)?;
    let message = &place["message"];
    // Python prints its own warnings in this form.
    if pattern!(r"^\w+Warning: ").is_match(message) {
        return None;
    }
    let mut found = with_message(at(&place), message)?;
    if found.rule.is_empty() && message.starts_with("error: ") {
        add_wrapped_lines(&mut found, following);
    }
    Some(found)
}

fn place_and_message(line: &str) -> Option<Captures<'_>> {
    let with_colon =
        pattern!(r"^(?:vet: )?(?<path>{PATH}):(?<line>\d+)(?::(?<column>\d+))?: +(?<message>.+)");
    let with_dash =
        pattern!(r"^ *(?<path>{PATH}):(?<line>\d+):(?<column>\d+) - (?<message>(?:error|warning)\b.+)");
    let with_brackets = pattern!(r"^(?<path>{PATH})\((?<line>\d+),(?<column>\d+)\): (?<message>.+)");
    [with_colon, with_dash, with_brackets]
        .into_iter()
        .find(|form| form.is_match(line))
        .and_then(|form| form.captures(line))
}

/// pyright and `mypy --pretty` spread a message over several lines, and name the rule at the end of the last.
fn add_wrapped_lines(found: &mut Diagnostic, following: &[&str]) {
    let mut whole = found.message.clone();
    for line in following.iter().take(12).take_while(|line| place_and_message(line).is_none()) {
        whole.extend([" ", line.trim()]);
        if let Some((message, rule)) = rule_at_end(&whole) {
            found.message = message.into();
            found.rule = rule.into();
            return;
        }
    }
}

/// Reads `line:column  error  message  rule` below a file's name, as ESLint prints it, or ruff's grouped form.
fn row(path: &str, line: &str) -> Option<Diagnostic> {
    if path.is_empty() {
        return None;
    }
    let row = pattern!(r"^ *(?<line>\d+):(?<column>\d+) +(?<rest>.+)").captures(line)?;
    let place = Diagnostic { path: path.into(), ..at(&row) };
    let columns = pattern!(r"^(?i:(error|warning)):? +(.+?)(?: {{2,}}(\S+))?$");
    let Some(columns) = columns.captures(&row["rest"]) else { return with_message(place, &row["rest"]) };
    let message = &columns[2];
    let unnamed = if message.starts_with("Parsing error") { PARSE } else { "" };
    Some(Diagnostic {
        rule: columns.get(3).map_or(unnamed, |rule| rule.as_str()).into(),
        message: message.into(),
        is_warning: columns[1].eq_ignore_ascii_case("warning"),
        ..place
    })
}

/// Gives a place the level, the rule and the message in `text`. Returns `None` for a note.
fn with_message(place: Diagnostic, text: &str) -> Option<Diagnostic> {
    let with_level = pattern!(r"^(error|warning|note|help|info)(?:\[([\w:-]+)\]| (TS\d+))?: (.*)");
    let with_rule = pattern!(r"^(?:({CODE}):?|([a-z]+(?:-[a-z]+)+|unformatted):) (?:\[\*\] )?(.*)");
    let (level, rule, message) = if let Some(parts) = with_level.captures(text) {
        (parts.get(1)?.as_str(), parts.get(2).or(parts.get(3)), parts.get(4)?.as_str())
    } else if let Some(parts) = with_rule.captures(text) {
        ("error", parts.get(1).or(parts.get(2)), parts.get(3)?.as_str())
    } else {
        ("error", None, text)
    };
    let (message, rule) = match rule {
        Some(rule) => (message, rule.as_str()),
        None => rule_at_end(message).unwrap_or((message, "")),
    };
    Some(Diagnostic { rule: rule.into(), message: message.into(), is_warning: is_warning(level)?, ..place })
}

/// Splits off mypy's `[rule]` or pyright's `(reportRule)`.
fn rule_at_end(text: &str) -> Option<(&str, &str)> {
    let end = pattern!(r" +(?:\[([a-z][a-z-]+)\]|\((report\w+)\))$").captures(text)?;
    Some((&text[..end.get(0)?.start()], end.get(1).or(end.get(2))?.as_str()))
}

/// Returns `None` for a level that fails no tool.
fn is_warning(level: &str) -> Option<bool> {
    match level {
        "error" => Some(false),
        "warning" => Some(true),
        _ => None,
    }
}

/// Returns a diagnostic at the place that the groups `path`, `line` and `column` give.
fn at(place: &Captures<'_>) -> Diagnostic {
    let group = |name| place.name(name).map_or("", |found| found.as_str());
    Diagnostic {
        path: group("path").into(),
        line: group("line").parse().unwrap_or(0),
        column: group("column").parse().unwrap_or(0),
        ..Diagnostic::default()
    }
}
