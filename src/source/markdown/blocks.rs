//! Joins lines into the units that criteria are read from: headings, items, paragraphs and fences.

use super::label::{self};
use super::outline::{Heading, Outline};
use super::topic;
use super::visible::Line;
use crate::model::text::pattern;

pub struct Block<'a> {
    pub line: usize,
    pub indent: usize,
    pub form: Form<'a>,
    /// Without its marker and box, and still with its emphasis. A fence has its tag here.
    pub text: String,
}

pub enum Form<'a> {
    Heading(&'a Heading),
    /// With the line at which what is nested in it ends.
    Item(usize),
    Paragraph,
    Fence(Vec<&'a str>),
}

pub fn read<'a>(raw: &[&'a str], outline: &'a Outline) -> Vec<Block<'a>> {
    let (mut headings, mut items) = (outline.headings.iter().peekable(), outline.items.iter().peekable());
    let mut blocks: Vec<Block> = Vec::new();
    let mut joins = false;
    // The lengths of the fences that are open, outermost first.
    let mut fences: Vec<usize> = Vec::new();
    for (line, shown) in outline.lines.iter().enumerate() {
        let Line::Text { indent, text } = shown else {
            joins &= matches!(shown, Line::Hidden);
            if matches!(shown, Line::Code) {
                code(line, raw[line], &mut fences, &mut blocks);
            }
            continue;
        };
        fences.clear();
        let (form, text) = if let Some(heading) = headings.next_if(|heading| heading.lines.start == line) {
            (Form::Heading(heading), &heading.text)
        } else if let Some(item) = items.next_if(|item| item.lines.start == line) {
            (Form::Item(item.lines.end), &item.text)
        } else if !text.contains(char::is_alphanumeric) {
            joins = false;
            continue;
        } else if joins
            && !text.starts_with(['*', '|', '>'])
            && !topic::is_criteria_label(text)
            && let Some(last) = blocks.last_mut()
        {
            last.text.extend([" ", text]);
            continue;
        } else {
            (Form::Paragraph, text)
        };
        let is_title = matches!(form, Form::Paragraph) && pattern!(r"^\*\*[^*]+\*\*:?$|^\|").is_match(text);
        joins = !matches!(form, Form::Heading(_)) && !is_title;
        blocks.push(Block { line, indent: *indent, form, text: text.clone() });
    }
    blocks
}

fn code<'a>(line: usize, raw: &'a str, fences: &mut Vec<usize>, blocks: &mut Vec<Block<'a>>) {
    let text = raw.trim();
    let text = label::list_marker(text).filter(|_| fences.is_empty()).map_or(text, |(_, rest)| rest);
    let tag = text.trim_start_matches(['`', '~']);
    let length = text.len() - tag.len();
    match fences.last() {
        None => {
            fences.push(length.max(3));
            let text = tag.split_whitespace().next().unwrap_or_default().to_lowercase();
            blocks.push(Block {
                line,
                indent: raw.len() - raw.trim_start().len(),
                form: Form::Fence(Vec::new()),
                text,
            });
        }
        Some(open) if length >= *open && tag.is_empty() => drop(fences.pop()),
        Some(open) if length >= *open => fences.push(length),
        Some(_) => {
            if let Some(Block { form: Form::Fence(lines), indent, .. }) = blocks.last_mut() {
                let blanks = raw.bytes().take(*indent).take_while(|byte| b" \t".contains(byte)).count();
                lines.push(&raw[blanks..]);
            }
        }
    }
}

/// The commands of a fenced block, each of which can be run alone.
pub fn commands(tag: &str, lines: &[&str]) -> Vec<String> {
    let is_session = matches!(tag, "console" | "shell-session" | "terminal");
    if !is_session && !matches!(tag, "" | "sh" | "bash" | "shell" | "zsh") {
        return Vec::new();
    }
    let text = lines.join("\n");
    let joined = pattern!(r"[ \t]*\\\n\s*|(&&|\|)[ \t]*\n\s*").replace_all(&text, "$1 ");
    let mut lines: Vec<&str> =
        joined.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    // Where there are prompts, the other lines are output.
    if lines.iter().any(|line| line.starts_with("$ ")) {
        lines = lines.iter().filter_map(|line| line.strip_prefix("$ ")).collect();
    } else if lines.iter().any(|line| spans_lines(line)) {
        return vec![format!("set -e\n{}", text.trim())];
    }
    let (mut setup, mut commands) = (String::new(), Vec::new());
    for line in lines {
        if pattern!(r#"^(?:(?:cd|export|source|\.|set) [^&;|]*|\w+=(?:\S*|"[^"]*"|\$\(.*\)))$"#)
            .is_match(line)
        {
            setup.extend([line.split(" #").next().unwrap_or(line).trim_end(), " && "]);
        } else {
            commands.push(format!("{setup}{line}"));
        }
        // Repeating a long set-up for each line would grow without bound.
        if setup.len() > 1000 {
            return vec![format!("set -e\n{}", text.trim())];
        }
    }
    commands
}

/// Whether a line opens a loop, a branch, a here-document or a quotation that a later line closes.
fn spans_lines(line: &str) -> bool {
    pattern!(r"(?:^|[; ])(?:do|then|\{{|\()$|^case .* in$|[^<]<<-? ?['\x22]?\w").is_match(line)
        || shell_words::split(line).is_err()
}
