//! The reader against recorded output, which `tests/fixtures/lint/README.md` describes.

mod ratchet;

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;

use super::{LintCommand, LintRun, compare, read};
use crate::model::text;

struct Recording {
    file: String,
    exit: i32,
    command: String,
    output: String,
}

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/lint");
    let text_of = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let recording = |row: &str| {
        let [file, exit, _, command] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        Recording {
            file: file.into(),
            exit: exit.parse().unwrap(),
            command: command.into(),
            output: text_of(file),
        }
    };
    text_of("index.tsv").lines().skip(1).map(recording).collect()
});

fn run_of(command: &str, exit: i32, output: &str) -> LintRun {
    read(&LintCommand::new(command), "/project", Some(exit), output)
}

fn failures(run: &LintRun) -> Vec<String> {
    run.failures().iter().map(ToString::to_string).collect()
}

#[test]
fn recorded_output_is_read() {
    let mut shown = String::new();
    for recording in RECORDINGS.iter() {
        let run = run_of(&recording.command, recording.exit, &recording.output);
        let stopped = if run.stopped_early { ", stopped early" } else { "" };
        writeln!(shown, "{}: exit {}, {} unlisted{stopped}", recording.file, run.exit.unwrap(), run.unlisted)
            .unwrap();
        for failure in failures(&run) {
            writeln!(shown, "    {failure}").unwrap();
        }
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn other_versions_and_wrappers_are_read() {
    for (output, expected) in [
        ("Would reformat: a b.py", vec!["a b.py: the file is not formatted [format]"]),
        ("Diff in /project/a.rs at line 3:", vec!["a.rs: the file is not formatted [format]"]),
        ("error: cannot format a.py: Cannot parse: 1:6", vec!["a.py: the file cannot be parsed [parse]"]),
        ("web:lint: a.ts(1,2): error TS2304: No x.", vec!["a.ts:1: No x. [TS2304]"]),
        (
            "apps/web lint: /project/a.js\napps/web lint:   1:2  error  No x  no-undef",
            vec!["a.js:1: No x [no-undef]"],
        ),
        ("./a.js\n1:2  Error: No x.  no-undef", vec!["a.js:1: No x. [no-undef]"]),
        ("bin/tool:3:1: warning: quote this", vec!["bin/tool:3: quote this"]),
        ("a.py:1: error: bad  [misc]\na.py:1: note: see b\nb.py:2: warning: odd", vec!["a.py:1: bad [misc]"]),
        ("make: *** [Makefile:2: lint] Error 1\n    at f (a.js:1:2)\n12:30:45: done", vec![]),
        ("a.py:3: DeprecationWarning: old\n/usr/lib/b.py:1: error: bad\nlisted.ts", vec![]),
    ] {
        assert_eq!(failures(&run_of("make lint", 2, output)), expected, "{output}");
    }
}

#[test]
fn a_missing_tool_is_told_from_one_that_fails() {
    for (exit, output, is_missing) in [
        (127, "bash: line 1: ruff: command not found", true),
        (1, "/usr/bin/python3: No module named mypy\n", true),
        (2, "make: ruff: No such file or directory\nmake: *** [Makefile:2: lint] Error 127", true),
        (127, "a.js:1:1: warning: unused\nsh: 1: tsc: not found", true),
        (101, "error: no such command: `clippy`", true),
        (2, "error: invalid configuration", false),
        (1, "a.py:1: error: module: not found", false),
    ] {
        assert_eq!(run_of("make lint", exit, output).is_missing, is_missing, "{output}");
    }
}

#[test]
fn the_runs_own_files_fail_no_plain_call() {
    let own = "[warn] .autopilot/plan.md";
    assert!(run_of("prettier --check .", 1, own).passed());
    assert!(!run_of("npm run lint", 1, own).passed());
    let run = run_of("prettier --check .", 1, &format!("{own}\n[warn] a.md"));
    assert_eq!(failures(&run), ["a.md: the file is not formatted [format]"]);
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn damaged_output_is_read_and_is_never_worse_than_itself(
        which in any::<Index>(),
        edits in prop::collection::vec((any::<Index>(), 0usize..40, r#"[ \n\[\]{}():"é━>-]{0,4}|9{25}"#), 0..8),
    ) {
        let recording = which.get(&RECORDINGS);
        let mut output = recording.output.clone();
        for (at, cut, insert) in edits {
            let head = text::head(&output, at.index(output.len() + 1));
            output = [head, &insert, text::tail(&output, (output.len() - head.len()).saturating_sub(cut))].concat();
        }
        let run = run_of(&recording.command, recording.exit, &output);
        prop_assert!(!compare(&recording.command, &run, &run, &[]).refuses());
    }
}
