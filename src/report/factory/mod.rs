//! A factory as a table, as JSON, as a graph, and as lines while it runs.

mod layout;

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use strum::VariantArray;

use super::terminal::{self, Size, Tone};
use crate::model::Spend;
use crate::model::factory::{Board, FactoryJob, IdleReason, JobAction, Row, State, format_cycle};
use crate::model::text;
use crate::store::factory::Header;

pub struct Status {
    pub header: Header,
    pub board: Board,
    /// Its pid.
    pub supervisor: Option<i32>,
}

impl Status {
    pub fn json(&self) -> Value {
        let (outlook, header) = (self.board.outlook(), &self.header);
        let job = |Row { job: FactoryJob { item, work }, state, blockers, why, .. }: &Row| {
            let tickets = |wanted: fn(&FactoryJob) -> bool| -> Vec<&str> {
                blockers.iter().filter(|job| wanted(job)).map(|job| job.item.ticket.as_str()).collect()
            };
            json!({
                "ticket": item.ticket, "state": state, "blocked_by": tickets(|_| true),
                "waits_for": tickets(|job| !job.releases()), "title": item.title, "reason": why,
                "run": work.run, "pr": work.pr, "cost_usd": work.cost_usd,
                "calls_of_unknown_cost": work.calls_of_unknown_cost,
                "calls_of_estimated_cost": work.calls_of_estimated_cost,
            })
        };
        let spend = spend(&self.board);
        json!({
            "project": header.source, "title": header.title, "pid": self.supervisor, "paused": header.is_paused,
            "hold": header.idle_reason.as_ref().filter(|_| self.supervisor.is_some()), "total_cost_usd": spend.known_usd,
            "calls_of_unknown_cost": spend.unknown_calls, "calls_of_estimated_cost": spend.estimated_calls,
            "jobs": outlook.rows().iter().map(job).collect::<Vec<_>>(),
            "order": outlook.order().iter().map(|job| &job.item.ticket).collect::<Vec<_>>(),
            "cycles": outlook.cycles(),
        })
    }

    /// What starts it again.
    pub fn command(&self) -> String {
        let plain = || format!("autopilot factory start {}", shell_words::quote(&self.header.source));
        self.header.command.clone().unwrap_or_else(plain)
    }

    pub fn table(&self, width: Option<usize>) -> String {
        format!("{}\n{}", self.list(width), self.supervision(width))
    }

    /// The table, less its last rows where it would scroll its first, the running jobs, off the screen.
    pub fn screenful(&self, size: Option<Size>) -> String {
        let Some(Size { rows, columns }) = size else { return self.table(None) };
        let foot = self.supervision(Some(columns));
        let room = rows.saturating_sub(foot.lines().count() + 2);
        format!("{}\n{foot}", layout::first_lines(&self.list(Some(columns)), room))
    }

    fn supervision(&self, width: Option<usize>) -> String {
        let supervisor: String = match (self.supervisor, &self.header.idle_reason) {
            (Some(pid), Some(hold)) => format!("Process {pid} supervises it, and starts nothing: {hold}."),
            (Some(pid), None) if self.header.is_paused => {
                format!("Process {pid} supervises it, and is paused.")
            }
            (Some(pid), None) => format!("Process {pid} supervises it."),
            (None, _) if self.header.is_paused => {
                "No supervisor is running, and the next one will be paused.".into()
            }
            (None, _) => "No supervisor is running.".into(),
        };
        layout::paragraph(&supervisor, width)
    }

    /// The jobs by state, and those that wait in the order in which they would start.
    pub fn list(&self, width: Option<usize>) -> String {
        list(&self.header, &self.board, width)
    }

    /// An arrow leads from a blocker to what it blocks.
    pub fn mermaid(&self) -> String {
        let rows = self.board.outlook().rows();
        let shown: Vec<&Row> = rows.iter().filter(|row| !is_bygone(row)).collect();
        let states: HashMap<&str, State> =
            rows.iter().map(|row| (row.job.item.id.as_str(), row.state)).collect();
        let (mut nodes, mut edges, mut numbers) = (String::new(), String::new(), HashMap::new());
        let mut node = |job: &FactoryJob| {
            let next = numbers.len() + 1;
            *numbers.entry(job.item.id.clone()).or_insert_with(|| {
                let state = states.get(job.item.id.as_str()).map_or("outside".into(), State::to_string);
                let label = label(&text::line(&format!("{} {}", job.item.ticket, job.item.title), 60));
                nodes += &format!("  n{next}[\"{label}<br>{state}\"]:::{}\n", state.replace('-', "_"));
                next
            })
        };
        for row in shown {
            let own = node(row.job);
            row.blockers.iter().for_each(|blocker| edges += &format!("  n{} --> n{own}\n", node(blocker)));
        }
        let colours =
            [("running", "#0969da"), ("in_review", "#8250df"), ("failed", "#cf222e"), ("done", "#1a7f37")];
        let classes =
            colours.map(|(class, colour)| format!("  classDef {class} stroke:{colour},stroke-width:3px\n"));
        format!("flowchart LR\n{nodes}{edges}{}", classes.concat())
    }
}

/// Mermaid reads quotes, HTML and its own marks in a label, so all but plain characters are written as codes.
fn label(text: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || " -.,:/…".contains(c) { c.into() } else { format!("#{};", c as u32) }
    };
    text.chars().map(safe).collect()
}

/// It was closed without the factory's doing. A project may have thousands of those.
fn is_bygone(row: &Row) -> bool {
    row.job.item.stage.is_closed() && row.job.work.run.is_none()
}

fn spend(board: &Board) -> Spend {
    board.0.values().map(|job| job.work.spend()).fold(Spend::default(), Spend::plus)
}

/// Nothing, until there has been a call that may have cost something.
fn shown(spend: Spend, words: fn(&Spend) -> String) -> Option<String> {
    (spend.known_usd > 0.0 || spend.unknown_calls > 0).then(|| words(&spend))
}

fn list(header: &Header, board: &Board, width: Option<usize>) -> String {
    let outlook = board.outlook();
    let (order, mut rows) = (outlook.order(), outlook.rows());
    let turns: HashMap<&str, usize> =
        order.iter().enumerate().map(|(n, job)| (job.item.id.as_str(), n)).collect();
    let all = rows.len();
    rows.retain(|row| !is_bygone(row));
    rows.sort_by_key(|row| (row.state, turns.get(row.job.item.id.as_str()).copied().unwrap_or(usize::MAX)));
    let tally = |state: &State| {
        let count = rows.iter().filter(|row| row.state == *state).count();
        (count > 0).then(|| format!("{count} {state}"))
    };
    let closed = (all > rows.len()).then(|| format!("{} closed already", all - rows.len()));
    let spent = shown(spend(board), Spend::to_string);
    let tallies: Vec<String> = State::VARIANTS.iter().filter_map(tally).chain(closed).chain(spent).collect();
    let cells = |row: &Row| {
        let work = &row.job.work;
        let pr = work.pr.as_ref().and_then(|url| url.rsplit('/').next()).map(|number| format!("#{number}"));
        let usd = shown(work.spend(), Spend::short);
        let (title, why) = (row.job.item.title.clone(), row.why.clone().unwrap_or_default());
        [
            row.state.to_string(),
            row.job.item.ticket.clone(),
            title,
            pr.unwrap_or_default(),
            usd.unwrap_or_default(),
            why,
        ]
    };
    let heading = ["STATE", "JOB", "TITLE", "PR", "COST", "DETAIL"].map(String::from);
    let table = match rows.is_empty() {
        true => String::new(),
        false => format!(
            "\n{}",
            layout::table([heading].into_iter().chain(rows.iter().map(cells)).collect(), width)
        ),
    };
    let title = text::line(if header.title.is_empty() { &header.source } else { &header.title }, 200);
    let tallies = if tallies.is_empty() { "no jobs".into() } else { tallies.join(", ") };
    layout::paragraph(&format!("{title}: {tallies}"), width) + &table
}

/// Tells what has changed since it last spoke.
#[derive(Default)]
pub struct Narrator {
    told: HashMap<String, (State, Option<String>)>,
    hold: Option<String>,
    board: Board,
    has_introduced: bool,
}

impl Narrator {
    /// Shows the list, the first time only.
    pub fn introduce(&mut self, header: &Header, board: &Board) {
        if std::mem::replace(&mut self.has_introduced, true) {
            return;
        }
        terminal::show(&list(header, board, terminal::answer_size().map(|size| size.columns)));
        terminal::show("");
        self.news(board);
    }

    pub fn tell(&mut self, board: &Board, hold: Option<String>) {
        for (tone, line) in if *board == self.board { Vec::new() } else { self.news(board) } {
            terminal::say(tone, &line);
        }
        match &hold {
            _ if hold == self.hold => {}
            Some(why) => terminal::say(Tone::Warning, &format!("Starting nothing: {why}")),
            None => terminal::show("Starting jobs again"),
        }
        self.hold = hold;
    }

    fn news(&mut self, board: &Board) -> Vec<(Tone, String)> {
        self.board.clone_from(board);
        let mut lines = Vec::new();
        for row in board.outlook().rows() {
            let FactoryJob { item, work } = row.job;
            // What a job waits for changes with each merge, and is no news.
            let why = if row.awaits_its_turn { None } else { row.why.clone() };
            let earlier = self.told.insert(item.id.clone(), (row.state, why.clone()));
            if earlier == Some((row.state, why)) || (earlier.is_none() && is_bygone(&row)) {
                continue;
            }
            let (tone, detail) = match (row.state, &work.run) {
                (State::Running, Some(run)) => (Tone::Plain, Some(format!("autopilot logs -f --name {run}"))),
                (State::InReview, _) => (Tone::Plain, row.why.or(work.pr.clone())),
                (State::Failed, _) => (Tone::Bad, row.why),
                (State::Done, _) => (Tone::Good, row.why),
                _ => (Tone::Quiet, row.why),
            };
            let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            lines.push((tone, format!("{}  {}{detail}", item.ticket, row.state)));
        }
        lines
    }
}

/// Why a factory that has come to rest is not done, and what to do about it. `log` gives a run's worker's.
pub fn shortfall(
    status: &Status,
    hold: Option<&IdleReason>,
    log: impl Fn(&str) -> PathBuf,
) -> Option<(String, String)> {
    let outlook = status.board.outlook();
    let rows = outlook.rows();
    let of = |state: State| rows.iter().filter(move |row| row.state == state).map(|row| row.job);
    let tickets = |state| text::list(&Vec::from_iter(of(state).map(|job| &job.item.ticket)), 8, ", ");
    let held = hold.and_then(|hold| Some((hold, hold.remedy()?))).filter(|_| rows.iter().any(Row::can_move));
    let (why, hint) = match (held, of(State::Failed).next(), outlook.cycles().first()) {
        (Some((hold, remedy)), ..) => (hold.to_string(), remedy.into()),
        (_, Some(FactoryJob { item, work }), _) => {
            let retry = format!("`autopilot factory retry {}`", item.ticket);
            let hint = match (&work.pr, &work.run) {
                (Some(pr), _) if work.job_action == JobAction::Reopen => {
                    format!("reopen {pr}, or get a new one with {retry}")
                }
                (_, Some(run)) => format!("see {}; then {retry}", log(run).display()),
                _ => format!("put that right; then {retry}"),
            };
            (format!("{} failed", tickets(State::Failed)), hint)
        }
        (.., Some(cycle)) => (
            format!("each of these is blocked by the next: {}", format_cycle(cycle)),
            "remove one of those blockers".into(),
        ),
        _ if of(State::Waiting).next().is_none() => return None,
        _ => (
            format!("what blocks {} is not merged", tickets(State::Waiting)),
            "merge or close the blockers; work that is held on a branch goes further if you start with `--action pr` \
             or `--action merge` instead"
                .into(),
        ),
    };
    Some((format!("nothing more can move: {why}"), hint))
}
