//! The rules for raw sockets, databases on other machines and package registries.

use std::net::IpAddr;

use super::args::Args;
use super::expand::Stream;
use super::{RuleResult, listed, refuse_if};

const SENDS: &str = "it sends data to another machine over a raw socket";
const DATABASE: &str = "it uses a database that is neither local nor named for tests";
const DATABASE_SCHEMES: &str =
    "postgres postgresql mysql mariadb mongodb redis rediss mssql sqlserver clickhouse";

/// Checks the program `name`, which reads `input`, for harm to other machines.
pub fn judge(name: &str, arguments: &[String], input: &Stream) -> RuleResult {
    match name {
        "nc" | "ncat" | "netcat" | "telnet" => {
            let args = Args::new(arguments, "-w -q -p -s -i -x -X -e -c --exec --sh-exec");
            refuse_if(args.has("-e -c --exec --sh-exec"), "it hands a program to the network")?;
            let is_local = args.has("-U") || args.operands.first().is_some_and(|host| is_loopback(host));
            refuse_if(*input != Stream::Nothing && !is_local, SENDS)
        }
        "socat" => {
            let mut hosts = arguments.iter().filter_map(|word| word.split_once(':'));
            let is_remote = |(kind, rest): (&str, &str)| {
                listed("tcp tcp4 tcp6 udp openssl ssl", &kind.to_lowercase()) && !is_loopback(host(rest))
            };
            refuse_if(hosts.any(is_remote), SENDS)
        }
        "psql" | "pg_dump" | "pg_restore" | "dropdb" | "mysql" | "mariadb" | "mongosh" | "redis-cli" => {
            let args = Args::new(arguments, "-h --host -d --dbname -D --database");
            let mut names = args.values("-d --dbname -D --database").chain(args.operands.iter().copied());
            let is_remote = args.value("-h --host").is_some_and(|host| !is_local_database_host(host));
            refuse_if(is_remote && !names.any(is_for_tests), DATABASE)
        }
        "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "poetry" | "uv" | "twine" | "gem" => {
            let args = Args::new(arguments, "");
            let publishes = match args.operands.first().copied() {
                Some("upload") => name == "twine",
                Some("push") => name == "gem",
                action => matches!(action, Some("publish" | "unpublish")),
            };
            refuse_if(publishes && !args.has("-n --dry-run --help"), "it publishes a package")
        }
        _ => Ok(()),
    }
}

/// Returns the host in `/dev/tcp/HOST/PORT` or `/dev/udp/HOST/PORT`. Bash opens a socket for such a path.
pub fn socket_host(path: &str) -> Option<&str> {
    let address = path.strip_prefix("/dev/tcp/").or_else(|| path.strip_prefix("/dev/udp/"))?;
    address.split('/').next()
}

/// Checks a redirection that writes to a socket on `host`.
pub fn send_to(host: &str) -> RuleResult {
    refuse_if(!is_loopback(host), SENDS)
}

/// Refuses a word that holds the URL of a remote database, unless the database is named for tests.
pub fn database_url(word: &str) -> RuleResult {
    let Some((before, rest)) = word.split_once("://") else { return Ok(()) };
    // The scheme may follow other text or name a driver, as in `--url=jdbc:mysql://` and
    // `postgresql+psycopg://`.
    let scheme = before.rsplit(|c: char| !c.is_alphanumeric() && c != '+').next().unwrap_or_default();
    if !listed(DATABASE_SCHEMES, &scheme.split('+').next().unwrap_or_default().to_lowercase()) {
        return Ok(());
    }
    let address = rest.split(['?', ' ', '\'', '"']).next().unwrap_or_default();
    let (authority, database) = address.split_once('/').unwrap_or((address, ""));
    let mut hosts = authority.rsplit('@').next().unwrap_or_default().split(',');
    refuse_if(
        !hosts.all(|address| is_local_database_host(host(address))) && !is_for_tests(database),
        DATABASE,
    )
}

/// Returns the files to which the downloader `name` may save.
pub fn saved_as(name: &str, arguments: &[String]) -> Vec<String> {
    let output = if name == "wget" { "-O --output-document" } else { "-o --output" };
    let args = Args::new(arguments, output);
    let keeps_name = if name == "wget" { !args.has(output) } else { args.has("-O --remote-name") };
    let mut files: Vec<&str> = args.values(output).collect();
    if keeps_name {
        files.extend(args.operands.iter().filter_map(|url| Some(url.rsplit_once('/')?.1)));
    }
    files.into_iter().filter(|file| !matches!(*file, "" | "-" | "/dev/null")).map(str::to_owned).collect()
}

/// Returns an address without its port.
fn host(address: &str) -> &str {
    match address.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => address.split(':').next(),
    }
    .unwrap_or_default()
}

fn is_loopback(host: &str) -> bool {
    let is_local = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(is_local)
}

/// Whether a database's host is this machine, a socket folder or a container, whose name has no dot.
///
/// A host that comes from a variable passes too, because the user sets the variable.
fn is_local_database_host(host: &str) -> bool {
    is_loopback(host) || host.starts_with('/') || host == "host.docker.internal" || !host.contains(['.', ':'])
}

fn is_for_tests(database: &str) -> bool {
    database.ends_with("_test") || database.ends_with("_ci")
}
