//! The rules for raw sockets, databases on other machines and package registries.

use std::net::IpAddr;

use super::args::Args;
use super::expand::Stream;
use super::{Ruling, listed, refuse_if};

const SENDS: &str = "it sends data to another machine over a raw socket";
const DATABASE: &str = "it uses a database that is neither local nor named for tests";
const SCHEMES: &str = "postgres postgresql mysql mariadb mongodb redis rediss mssql sqlserver clickhouse";

pub fn judge(name: &str, arguments: &[String], input: &Stream) -> Ruling {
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
            let is_remote = args.value("-h --host").is_some_and(|host| !is_near(host));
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
pub fn send_to(host: &str) -> Ruling {
    refuse_if(!is_loopback(host), SENDS)
}

pub fn database_url(word: &str) -> Ruling {
    let Some((before, rest)) = word.split_once("://") else { return Ok(()) };
    // As in `--url=jdbc:mysql://` and `postgresql+psycopg://`.
    let scheme = before.rsplit(|c: char| !c.is_alphanumeric() && c != '+').next().unwrap_or_default();
    if !listed(SCHEMES, &scheme.split('+').next().unwrap_or_default().to_lowercase()) {
        return Ok(());
    }
    let address = rest.split(['?', ' ', '\'', '"']).next().unwrap_or_default();
    let (authority, database) = address.split_once('/').unwrap_or((address, ""));
    let mut hosts = authority.rsplit('@').next().unwrap_or_default().split(',');
    refuse_if(!hosts.all(|address| is_near(host(address))) && !is_for_tests(database), DATABASE)
}

/// The files in which a download may be saved.
pub fn saved_as(name: &str, arguments: &[String]) -> Vec<String> {
    let output = if name == "wget" { "-O --output-document" } else { "-o --output" };
    let args = Args::new(arguments, output);
    let keeps_name = if name == "wget" { !args.has(output) } else { args.has("-O --remote-name") };
    let own_names =
        args.operands.iter().filter(|_| keeps_name).filter_map(|url| Some(url.rsplit_once('/')?.1));
    let files = args.values(output).chain(own_names);
    files.filter(|file| !matches!(*file, "" | "-" | "/dev/null")).map(str::to_owned).collect()
}

/// An address without its port.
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

/// This machine, a socket folder or a container, whose name has no dot. A variable is the user's to set.
fn is_near(host: &str) -> bool {
    is_loopback(host) || host.starts_with('/') || host == "host.docker.internal" || !host.contains(['.', ':'])
}

fn is_for_tests(database: &str) -> bool {
    database.ends_with("_test") || database.ends_with("_ci")
}
