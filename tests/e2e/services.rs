//! The runtime verbs: services outlive their call, and end with the run.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;
use tokio::net::TcpSocket;

use crate::harness::*;

/// A service with a child that leaves its process group. They note themselves in `web` and `child`.
const SERVE: &str = r#"env > $WORLD/web-env; (set -m; sleep 600 & echo $! > $WORLD/child)
echo $$ > $WORLD/web; exec env -i WORLD=$WORLD $WORLD/bin/sleep 600"#;
/// The pipe would keep the call waiting for as long as the service held it.
const START: &str = "autopilot runtime-start web -- serve 7>&1 | cat > $WORLD/answer; await web";

fn world() -> World {
    let w = World::new();
    w.program("../bin/serve", SERVE);
    w
}

/// A world whose run has a worktree and no driver.
fn idle_world() -> World {
    let w = world();
    w.full_with("--until 01-worktree").exits(0);
    w
}

fn is_serving(w: &World) -> [bool; 2] {
    ["web", "child"].map(|name| is_alive(&w.reached(name)))
}

fn reserved(w: &World) -> usize {
    json_lines(&w.read(w.home.join(".local/state/autopilot/ports.json")))[0]["items"]
        .as_array()
        .unwrap()
        .len()
}

/// A port that nobody else can take, and that refuses connections until it is opened.
struct Port(TcpSocket, u16);

impl Port {
    fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let number = socket.local_addr().unwrap().port();
        Self(socket, number)
    }

    fn open(self) -> TcpListener {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        runtime.block_on(async { self.0.listen(128).unwrap().into_std().unwrap() })
    }
}

#[test]
fn a_service_outlives_its_call_and_ends_with_the_run() {
    let w = world();
    w.set("MASTER", "token");
    w.script("worker", &[&format!("autopilot runtime-port > $WORLD/port; {START}; feature")]);
    w.script("reviewer", &["reach reviewing; await go"]);
    let run = w.spawn("--full work.md");
    w.reached("reviewing");
    assert_eq!((is_serving(&w), reserved(&w)), ([true; 2], 1));
    let context = w.run_in(&w.wt, "runtime-context").exits(0).json();
    assert_eq!(
        context["services"],
        json!([serde_json::from_str::<serde_json::Value>(&w.read("../answer")).unwrap()])
    );
    for name in ["AUTOPILOT_ROLE", "AUTOPILOT_ANSWER", "AUTOPILOT_MASTER", "job:"] {
        lacks(&w.read("../web-env"), name);
    }
    w.write("../go", "");
    w.delivered(run.wait(), &["feat_1.sh"]);
    w.nothing_is_running();
    assert_eq!(reserved(&w), 0);
    w.run("runtime-start web --name work -- serve").exits(3).says("finished");
    w.run("runtime-port --name work").exits(3);
}

#[test]
fn a_service_ends_with_an_interrupted_run() {
    let w = world();
    let run = w.script("worker", &[&format!("{START}; hang")]).spawn("--full work.md");
    w.reached("hanging");
    assert_eq!(is_serving(&w), [true; 2]);
    run.signal(Signal::SIGINT).wait().exits(130);
    w.nothing_is_running();
}

#[test]
fn after_a_crash_the_next_start_or_stop_ends_the_services() {
    for next in ["--full work.md", "stop --name work"] {
        let w = world();
        let look =
            "for it in web child; do ! grep -qs WORLD /proc/$(< $WORLD/$it)/environ || reach met; done";
        w.script("worker", &[&format!("{START}; hang"), &format!("{look}; feature")]);
        let run = w.spawn("--full work.md");
        w.reached("hanging");
        run.signal(Signal::SIGKILL).wait();
        assert_eq!(is_serving(&w), [true; 2]);
        w.run(next).exits(0);
        assert!(!w.saw("met"));
        w.nothing_is_running();
    }
}

#[test]
fn a_service_is_found_without_its_record() {
    let w = idle_world();
    w.run_in(&w.wt, "runtime-start web -- serve").exits(0);
    w.reached("web");
    w.write(w.ledger().with_file_name("services.json"), "{");
    w.run_in(&w.wt, "runtime-stop").exits(0);
    w.nothing_is_running();
}

#[test]
fn a_start_waits_for_its_port_and_may_be_repeated() {
    let (w, port) = (idle_world(), Port::new());
    let (number, start) =
        (port.1, format!("runtime-start ../Web --name work --timeout 9m --port {}", port.1));
    let first = w.spawn(&format!("{start} -- serve"));
    let pid = w.reached("web");
    let _listener = port.open();
    let answer = first.wait().exits(0).json();
    assert_eq!([&answer["name"], &answer["url"]], ["web", &format!("http://127.0.0.1:{number}/")]);
    has(&w.read("../web-env"), &format!("PORT={number}"));
    assert_eq!(w.run(&format!("{start} -- serve")).exits(0).json(), answer);
    w.run(&format!("{start} -- serve again")).exits(3).says("--restart");
    assert!(w.reached("web") == pid && is_alive(&pid));
    w.run(&format!("{start} --restart -- serve")).exits(1).says("already answers");
    w.nothing_is_running();
}

#[test]
fn a_start_waits_until_its_url_stops_failing() {
    let (w, port) = (idle_world(), Port::new());
    let url = format!("http://127.0.0.1:{}/health", port.1);
    let start = w.spawn(&format!("runtime-start web --name work --timeout 9m --url {url} -- serve"));
    w.reached("web");
    let listener = port.open();
    let reply = |status: u16| {
        let (mut stream, _) = listener.accept().ok()?;
        stream.set_nonblocking(false).ok()?;
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        stream.write_all(format!("HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n").as_bytes()).ok()
    };
    wait_for("a request", || reply(503));
    wait_for("another request", || reply(503));
    let ended = std::thread::spawn(|| start.wait());
    wait_for("the start to end", || {
        reply(404);
        ended.is_finished().then_some(())
    });
    assert_eq!(ended.join().unwrap().exits(0).json()["url"], url);
}

#[test]
fn a_start_that_fails_shows_the_log_and_leaves_nothing() {
    let (w, port) = (idle_world(), Port::new());
    let start = format!("runtime-start web --name work --port {}", port.1);
    w.write(w.wt.join(".env"), "API_TOKEN=walnut-4711-x\n");
    let died = w.run(&format!("{start} -- 'sleep 600 & cat .env; echo no database >&2; exit 7'")).exits(1);
    assert_eq!(died.says("no database").says("exited 7").never_says("walnut").out, "");
    let log = w.wt.join(".autopilot/logs/service-web.log");
    has(&w.read(&log), "API_TOKEN=[masked]");
    has(&w.sh(&format!("ls -l {}", log.display())), "-rw-------");
    w.nothing_is_running();
    w.run(&format!("{start} --timeout 1s -- serve")).exits(1).says("did not answer");
    w.nothing_is_running();
    let waiting = w.spawn(&format!("{start} --timeout 9m -- 'echo > $WORLD/began; sleep 600'"));
    w.reached("began");
    waiting.signal(Signal::SIGINT).wait().exits(130);
    w.nothing_is_running();
}

#[test]
fn a_bad_request_runs_nothing() {
    let w = idle_world();
    w.run_in(&w.wt, "runtime-start web -- 'touch $WORLD/ran; npm publish'").exits(3).says("refused");
    for flags in ["web --url ftp://localhost", "web --cwd ..", "web --cwd missing", "web --port 0", "/"] {
        w.run_in(&w.wt, &format!("runtime-start {flags} -- 'touch $WORLD/ran'")).exits(2);
    }
    w.run("runtime-start --name other web -- 'touch $WORLD/ran'").exits(2).says("--name");
    assert!(!w.saw("ran"));
}

#[test]
fn stop_ends_the_named_service_and_no_other() {
    let w = idle_world();
    w.run_in(&w.wt, "runtime-start web -- serve").exits(0);
    w.run_in(&w.wt, "runtime-start web-2 --cwd tests -- 'echo $PWD > $WORLD/other; sleep 600'").exits(0);
    assert!(w.reached("other").ends_with("/work/tests") && is_serving(&w) == [true; 2]);
    let stop = |args: &str| w.run_in(&w.wt, &format!("runtime-stop {args}")).exits(0).json();
    assert_eq!(stop("web"), json!({"stopped": ["web"], "running": ["web-2"]}));
    assert_eq!(is_serving(&w), [false; 2]);
    assert_eq!(stop("web")["stopped"], json!([]));
    assert_eq!(stop(""), json!({"stopped": ["web-2"], "running": []}));
    w.nothing_is_running();
}

#[test]
fn runs_that_ask_at_once_get_different_ports() {
    let w = idle_world();
    w.full_with("--until 01-worktree --name other").exits(0);
    let asks =
        ["work", "other"].repeat(4).into_iter().map(|run| w.spawn(&format!("runtime-port --ticket {run}")));
    let asks: Vec<_> = asks.collect();
    let ports: Vec<u16> =
        asks.into_iter().map(|ask| ask.wait().exits(0).out.trim().parse().unwrap()).collect();
    assert_eq!((ports.iter().collect::<HashSet<_>>().len(), reserved(&w)), (8, 8));
    w.run(&format!("runtime-start web --name other --port {} -- serve", ports[0])).exits(3);
    w.run("runtime-stop --name work").exits(0);
    assert_eq!(reserved(&w), 4);
    w.sh("rm -r .git/autopilot/runs/other");
    assert!(w.run("runtime-port --name work --json").exits(0).json()["port"].is_u64());
    assert_eq!(reserved(&w), 1);
}

#[test]
fn the_context_names_what_changed_and_how_to_run_it() {
    let w = World::new();
    w.write("Makefile", "serve:\n\ttrue\n");
    w.write("web/Procfile", "web: vite\n");
    w.write("web/.env.example", "API_URL=sample-value\n");
    w.write("far/Procfile", "far: away\n");
    w.push_base();
    w.script("worker", &["feature; echo '<p>' > web/index.html"]).full_with("--until 04-implement").exits(0);
    w.write(w.wt.join("web/.env"), "HIDDEN=real-value\n");
    w.write(".autopilotrc", "touch $WORLD/evaluated\n");
    let context =
        w.run("runtime-context --name work").exits(0).never_says("-value").never_says("HIDDEN").json();
    assert_eq!(
        context["changed_files"][0],
        json!({"path": "web/index.html", "status": "added", "user_facing": true})
    );
    assert_eq!(context["changed_files"][1]["user_facing"], false);
    let web = json!({
        ".env.example": {"variables": ["API_URL"]}, "Procfile": {"processes": {"web": "vite"}}, "index.html": {}
    });
    let top = json!({"Makefile": {"targets": ["serve"]}});
    assert_eq!(context["folders"], json!([{"path": ".", "files": top}, {"path": "web", "files": web}]));
    assert!(!w.saw("evaluated"));
}

#[test]
fn what_a_service_makes_as_it_starts_is_neither_delivered_nor_cleared_away() {
    let w = idle_world();
    // The start is over once the port answers, which it does only after the file is there.
    let port = w.run("runtime-port --name work").exits(0).out.trim().to_owned();
    let command = "echo data > dev.db; echo $$ > $WORLD/made; exec sleep 600";
    w.in_wt("echo > mine.txt");
    let start = w.spawn(&format!("runtime-start db --name work --port {port} -- '{command}'"));
    w.reached("made");
    let _listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    start.wait().exits(0);
    w.delivered(w.full(), &["mine.txt", "feat_1.sh"]);
    lacks(&w.history(), "dev.db");
    assert_eq!(w.in_wt("cat dev.db"), "data");
}
