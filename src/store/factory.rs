//! A factory's SQLite database. Its supervisor alone writes the jobs; other commands leave wishes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior, params};

use crate::model::Problem;
use crate::model::factory::{Board, Item, Job};

/// Each makes the next version out of the one before.
const SCHEMA: [&str; 2] = [FIRST, "ALTER TABLE factory ADD COLUMN command TEXT"];
const VERSION: u32 = SCHEMA.len() as u32;
const FIRST: &str = "
    CREATE TABLE factory (
        source TEXT NOT NULL, title TEXT NOT NULL, paused INTEGER NOT NULL, stopping INTEGER NOT NULL, hold TEXT);
    INSERT INTO factory VALUES ('', '', 0, 0, NULL);
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, ticket TEXT NOT NULL, title TEXT NOT NULL, input TEXT NOT NULL,
        priority INTEGER NOT NULL, sort_order REAL NOT NULL, stage TEXT NOT NULL, parent TEXT,
        open_children INTEGER NOT NULL, outside INTEGER NOT NULL, work TEXT NOT NULL);
    CREATE TABLE blockers (job TEXT NOT NULL, blocker TEXT NOT NULL, PRIMARY KEY (job, blocker));
    CREATE TABLE retries (job TEXT PRIMARY KEY);";

pub struct Database {
    connection: Connection,
    path: PathBuf,
}

/// What holds for the whole factory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The project's URL, or the folder.
    pub source: String,
    pub title: String,
    pub is_paused: bool,
    pub is_stopping: bool,
    /// Why the supervisor starts nothing.
    pub hold: Option<String>,
    /// That of its last start.
    pub command: Option<String>,
}

impl Database {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("factory.db")
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = Self::path(folder);
        let open = || {
            let mut connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(30))?;
            let version =
                |of: &Connection| of.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
            if version(&connection)? < VERSION {
                let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
                for (step, reached) in SCHEMA.iter().zip(1..=VERSION).skip(version(&change)? as usize) {
                    change.execute_batch(step)?;
                    change.pragma_update(None, "user_version", reached)?;
                }
                change.commit()?;
            }
            Ok((version(&connection)?, connection))
        };
        let (version, connection) = open().map_err(|error| trouble(&path, &error))?;
        if version > VERSION {
            let problem = Problem::failed(format!("{} was written by a later autopilot", path.display()));
            return Err(problem.hint("upgrade autopilot").into());
        }
        Ok(Self { connection, path })
    }

    /// Sets a damaged file aside and begins a new one. Only the holder of the factory's lease may do that.
    pub fn open_or_replace(folder: &Path) -> Result<Self> {
        match Self::open(folder).and_then(Self::checked) {
            Err(error) if error.is::<Damage>() => {
                let path = Self::path(folder);
                let aside = path.with_extension("db.damaged");
                std::fs::rename(&path, &aside).map_err(|error| super::cannot_write(&aside, &error))?;
                tracing::warn!("{error:#}; it is now {}, and the jobs are found again", aside.display());
                Self::open(folder)
            }
            opened => opened,
        }
    }

    fn checked(self) -> Result<Self> {
        let verdict: String =
            self.with(|db| db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)))?;
        if verdict != "ok" {
            return Err(damaged(&self.path, verdict));
        }
        self.header()?;
        self.board()?;
        Ok(self)
    }

    fn with<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.connection).map_err(|error| trouble(&self.path, &error))
    }

    pub fn header(&self) -> Result<Header> {
        self.with(|db| {
            db.query_row("SELECT source, title, paused, stopping, hold, command FROM factory", [], |row| {
                let (source, title, is_paused, is_stopping, hold, command) = row.try_into()?;
                Ok(Header { source, title, is_paused, is_stopping, hold, command })
            })
        })
    }

    pub fn set_names(&self, source: &str, title: &str) -> Result<()> {
        self.with(|db| db.execute("UPDATE factory SET source = ?, title = ?", [source, title]).map(drop))
    }

    pub fn set_command(&self, command: &str) -> Result<()> {
        self.with(|db| db.execute("UPDATE factory SET command = ?", [command]).map(drop))
    }

    pub fn set_paused(&self, is_paused: bool) -> Result<()> {
        self.with(|db| db.execute("UPDATE factory SET paused = ?", [is_paused]).map(drop))
    }

    pub fn set_stopping(&self, is_stopping: bool) -> Result<()> {
        self.with(|db| db.execute("UPDATE factory SET stopping = ?", [is_stopping]).map(drop))
    }

    pub fn set_hold(&self, hold: Option<&str>) -> Result<()> {
        self.with(|db| db.execute("UPDATE factory SET hold = ?", [hold]).map(drop))
    }

    pub fn ask_retry(&self, id: &str) -> Result<()> {
        self.with(|db| db.execute("INSERT OR IGNORE INTO retries VALUES (?)", [id]).map(drop))
    }

    /// The ids of the jobs that a person wants tried again.
    pub fn retries(&self) -> Result<Vec<String>> {
        self.with(|db| {
            db.prepare_cached("SELECT job FROM retries")?.query_map([], |row| row.get(0))?.collect()
        })
    }

    /// The jobs as they will stand once the supervisor has taken up the retries.
    pub fn board(&self) -> Result<Board> {
        let reading = self.connection.unchecked_transaction().context("cannot read the factory")?;
        let mut board = self.with(|db| {
            let columns =
                "id, ticket, title, input, priority, sort_order, stage, parent, open_children, outside, work";
            let mut jobs = db.prepare(&format!("SELECT {columns} FROM jobs"))?;
            let jobs = jobs.query_map([], |row| read_job(row).map(|job| (job.item.id.clone(), job)))?;
            let mut board = Board(jobs.collect::<rusqlite::Result<_>>()?);
            let mut edges = db.prepare("SELECT job, blocker FROM blockers ORDER BY rowid")?;
            for edge in edges.query_map([], |row| <(String, String)>::try_from(row))? {
                let (id, blocker) = edge?;
                board.0.entry(id).and_modify(|job| job.item.blockers.push(blocker));
            }
            Ok(board)
        })?;
        for id in self.retries()? {
            board.0.entry(id).and_modify(|job| job.work.retry());
        }
        drop(reading);
        Ok(board)
    }

    /// Writes what differs from `before`, and strikes the `retried` off, all or nothing.
    pub fn save(&self, before: &Board, board: &Board, retried: &[String]) -> Result<()> {
        self.with(|db| {
            let change = rusqlite::Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let run = |sql: &str, values: &[&dyn rusqlite::ToSql]| db.prepare_cached(sql)?.execute(values);
            for id in before.0.keys().filter(|id| !board.0.contains_key(*id)) {
                run("DELETE FROM jobs WHERE id = ?", params![id])?;
                run("DELETE FROM blockers WHERE job = ?", params![id])?;
            }
            let is_changed =
                |(id, job): &(&String, &Job)| before.0.get(*id) != Some(job) || retried.contains(id);
            for (id, Job { item, work }) in board.0.iter().filter(is_changed) {
                let work = serde_json::json!(work).to_string();
                let Item { ticket, title, input, priority, order, stage, parent, .. } = item;
                let (stage, children, outside) = (stage.to_string(), item.has_open_children, item.is_outside);
                let values = params![
                    id, ticket, title, input, priority, order, stage, parent, children, outside, work
                ];
                run("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
                run("DELETE FROM blockers WHERE job = ?", params![id])?;
                for blocker in &item.blockers {
                    run("INSERT OR IGNORE INTO blockers VALUES (?, ?)", params![id, blocker])?;
                }
            }
            for id in retried {
                run("DELETE FROM retries WHERE job = ?", params![id])?;
            }
            change.commit()
        })
    }
}

fn read_job(row: &Row) -> rusqlite::Result<Job> {
    let (id, ticket, title, input, priority, order, stage, parent, has_open_children, is_outside, work): (
        _,
        _,
        _,
        _,
        _,
        _,
        String,
        _,
        _,
        _,
        String,
    ) = row.try_into()?;
    let unreadable = |column, error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error);
    let stage = stage.parse().map_err(|error| unreadable(6, Box::new(error)))?;
    let work = serde_json::from_str(&work).map_err(|error| unreadable(10, Box::new(error)))?;
    let blockers = Vec::new();
    Ok(Job {
        item: Item {
            id,
            ticket,
            title,
            input,
            priority,
            order,
            stage,
            parent,
            has_open_children,
            blockers,
            is_outside,
        },
        work,
    })
}

/// What is wrong with the file's content.
#[derive(Debug)]
struct Damage(String);

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Damage {}

fn damaged(path: &Path, what: String) -> anyhow::Error {
    let problem = Problem::failed(format!("{} is damaged", path.display()))
        .hint("run `autopilot factory start` again, which finds the jobs in their runs' ledgers");
    anyhow::Error::new(Damage(what)).context(problem)
}

fn trouble(path: &Path, error: &rusqlite::Error) -> anyhow::Error {
    match error.sqlite_error_code() {
        // A row that cannot be read has no code, and a table that is missing has the general one.
        None | Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::Unknown) => {
            damaged(path, error.to_string())
        }
        Some(_) => Problem::failed(format!("cannot use {}: {error}", path.display()))
            .hint("check the disk's space and the folder's permissions, and run the same command again")
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::factory::{Listing, Progress};

    #[test]
    fn what_is_saved_is_read_back_with_its_retries() {
        let folder = tempfile::tempdir().unwrap();
        let item = |id: &str, blockers: &[&str]| Item {
            id: id.into(),
            blockers: blockers.iter().map(|id| (*id).into()).collect(),
            ..Item::default()
        };
        let (db, mut before) = (Database::open(folder.path()).unwrap(), Board::default());
        for items in [vec![item("a", &["c", "b"]), item("b", &[]), item("c", &[])], vec![item("a", &[])]] {
            let mut board = before.clone();
            board.take_up(Listing { items, mentioned: Vec::new(), is_whole: true });
            board.0.get_mut("a").unwrap().work.progress = Progress::Failed;
            db.save(&before, &board, &[]).unwrap();
            assert_eq!(Database::open(folder.path()).unwrap().board().unwrap(), board);
            before = board;
        }
        db.ask_retry("a").unwrap();
        assert_eq!(db.board().unwrap().0["a"].work.progress, Progress::Open);
    }

    #[test]
    fn an_earlier_database_is_brought_up_to_date() {
        let folder = tempfile::tempdir().unwrap();
        let first = format!("{FIRST} UPDATE factory SET title = 'Sums'; PRAGMA user_version = 1;");
        Connection::open(Database::path(folder.path())).unwrap().execute_batch(&first).unwrap();
        Database::open(folder.path()).unwrap().set_command("go").unwrap();
        let header = Database::open(folder.path()).unwrap().header().unwrap();
        assert_eq!((header.title.as_str(), header.command.as_deref()), ("Sums", Some("go")));
    }

    #[test]
    fn only_a_damaged_database_is_replaced() {
        let unreadable_job = "INSERT INTO jobs VALUES ('a', '', '', '', 0, 0, 'open', NULL, 0, 0, '{')";
        for (harm, title) in
            [("", "Sums"), ("DROP TABLE jobs", ""), ("DELETE FROM factory", ""), (unreadable_job, "")]
        {
            let folder = tempfile::tempdir().unwrap();
            let first = Database::open(folder.path()).unwrap();
            first.set_names("plans", "Sums").unwrap();
            first.connection.execute_batch(harm).unwrap();
            drop(first);
            assert_eq!(
                Database::open_or_replace(folder.path()).unwrap().header().unwrap().title,
                title,
                "{harm}"
            );
        }
    }

    #[test]
    fn a_later_or_damaged_database_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let refusal = || format!("{:#}", Database::open(folder.path()).err().unwrap());
        Database::open(folder.path())
            .unwrap()
            .connection
            .pragma_update(None, "user_version", VERSION + 1)
            .unwrap();
        assert!(refusal().contains("a later autopilot"));
        assert!(Database::open_or_replace(folder.path()).is_err());
        std::fs::write(Database::path(folder.path()), "text ".repeat(200)).unwrap();
        assert!(refusal().contains("not a database"));
    }
}
