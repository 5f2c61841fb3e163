//! The readers against recorded output, which `tests/fixtures/results/README.md` describes.

mod failures;
mod formats;
mod properties;

use std::fmt::Write;
use std::path::PathBuf;

use super::{Counts, Reader, Results, TestStatus, junit};

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/results")
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(folder().join(name)).unwrap()
}

/// The name and the text of each fixture with this extension.
fn fixtures(extension: &str) -> Vec<(String, String)> {
    let names = folder().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut all: Vec<_> =
        names.filter(|name| name.ends_with(extension)).map(|name| (name.clone(), fixture(&name))).collect();
    all.sort();
    all
}

fn read(output: &str) -> Results {
    let mut reader = Reader::default();
    for line in output.lines() {
        reader.line(line);
    }
    reader.finish()
}

fn show(results: &Results) -> String {
    let mut text = results.counts.map_or("no counts".to_owned(), |Counts { passed, failed, skipped }| {
        format!("{passed} passed, {failed} failed, {skipped} skipped")
    });
    let flags = [
        (results.complete, "complete"),
        (results.build_failed, "build failed"),
        (results.stopped_early, "stopped early"),
    ];
    for (is_set, flag) in flags {
        if is_set {
            write!(text, "; {flag}").unwrap();
        }
    }
    for (key, status) in &results.tests {
        write!(text, "\n  {status:?} {key}").unwrap();
    }
    text
}

#[test]
fn recorded_output() {
    let shown = fixtures(".txt").into_iter().map(|(name, text)| format!("{name}: {}\n", show(&read(&text))));
    insta::assert_snapshot!(shown.collect::<String>());
}

#[test]
fn recorded_reports() {
    let shown = fixtures(".xml")
        .into_iter()
        .map(|(name, xml)| format!("{name}: {}\n", show(&junit(&[&xml]).unwrap())));
    insta::assert_snapshot!(shown.collect::<String>());
}

#[test]
fn reporters_of_one_runner_agree() {
    for names in [
        ["pytest.txt", "pytest-xdist.txt", "pytest-nocapture.txt"].as_slice(),
        &["node-tap.txt", "node-spec.txt", "node-24.txt"],
        &["node-import.txt", "node-24-import.txt"],
        &["unittest.txt", "unittest-3.9.txt"],
        &["go.txt", "go-json.txt"],
        &["go-build-error.txt", "go-json-build-error.txt"],
    ] {
        for name in &names[1..] {
            assert_eq!(read(&fixture(name)), read(&fixture(names[0])), "{name}");
        }
    }
}

#[test]
fn a_quiet_run_keys_its_failures_as_a_verbose_one_does() {
    let failures = |name: &str| {
        let tests = read(&fixture(name)).tests.into_iter();
        tests.filter(|(_, status)| *status == TestStatus::Failed).collect::<Vec<_>>()
    };
    for runner in ["pytest", "unittest", "jest", "vitest", "mocha", "go", "gradle"] {
        assert_eq!(failures(&format!("{runner}-quiet.txt")), failures(&format!("{runner}.txt")), "{runner}");
    }
}

const ONE_OF_EACH: [&str; 14] = [
    "cargo.txt",
    "nextest.txt",
    "pytest.txt",
    "unittest.txt",
    "jest.txt",
    "vitest.txt",
    "mocha.txt",
    "node-tap.txt",
    "node-24.txt",
    "tap-perl.txt",
    "go.txt",
    "go-json.txt",
    "maven.txt",
    "gradle.txt",
];

#[test]
fn any_two_runners_in_one_command_add_up() {
    for (first, second) in ONE_OF_EACH.iter().flat_map(|first| ONE_OF_EACH.map(|second| (*first, second))) {
        // Two passes of one JVM build are the same tests.
        if first == second && matches!(first, "maven.txt" | "gradle.txt") {
            continue;
        }
        let a = read(&fixture(first));
        let b = read(&fixture(second));
        let both = read(&(fixture(first) + "\n" + &fixture(second)));
        let seen = (both.counts, both.tests.len(), both.complete);
        let sum = (
            Some(a.counts.unwrap().plus(b.counts.unwrap())),
            a.tests.len() + b.tests.len(),
            a.complete && b.complete,
        );
        assert_eq!(seen, sum, "{first}, then {second}");
        assert!(
            a.tests.keys().chain(b.tests.keys()).all(|key| both.tests.contains_key(key)),
            "{first}, then {second}"
        );
    }
}

#[test]
fn a_whole_run_in_a_test_s_captured_output_is_not_read() {
    for (outer, marker) in
        [("cargo.txt", "test forged ... ok\n"), ("pytest.txt", "=== 9 passed in 0.01s ===\n")]
    {
        let plain = fixture(outer);
        assert!(plain.contains(marker));
        // Cargo tells its own summary by the number of tests, which a copy of itself shares.
        for inner in ONE_OF_EACH.into_iter().filter(|inner| (outer, *inner) != ("cargo.txt", "cargo.txt")) {
            let nested = plain.replace(marker, &(fixture(inner) + "\n"));
            assert_eq!(read(&nested), read(&plain), "{inner} in {outer}");
        }
    }
}

#[test]
fn a_run_that_is_killed_keeps_what_it_named() {
    for (name, marker) in [
        ("cargo.txt", "test tests::slow"),
        ("nextest.txt", "  stdout"),
        ("pytest.txt", "FAILED"),
        ("unittest.txt", "FAIL\n"),
        ("jest.txt", "    ✕"),
        ("vitest.txt", " × "),
        ("node-24.txt", "ℹ"),
        ("node-tap.txt", "# Subtest: parent"),
        ("go.txt", "--- FAIL"),
        ("go-json.txt", "TestSkipped"),
    ] {
        let results = read(fixture(name).split_once(marker).unwrap().0);
        assert!(results.stopped_early && results.counts.unwrap().passed > 0, "{name}: {}", show(&results));
    }
}

#[test]
fn reports_add_up_and_a_torn_one_is_left_out() {
    let maven = fixture("maven.xml");
    let pytest = fixture("pytest.xml");
    let torn = pytest.split_once("</testsuite>").unwrap().0;
    assert_eq!(junit(&[torn, "", "<html></html>", "not XML"]), None);
    assert_eq!(junit(&[&maven, torn]), junit(&[&maven]).map(|whole| Results { complete: false, ..whole }));
    let both = junit(&[&maven, &pytest]).unwrap();
    assert_eq!((both.tests.len(), both.counts.map(Counts::total), both.complete), (17, Some(17), true));
}
