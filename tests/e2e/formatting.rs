//! The driver's own formatting of the files that an agent changed.

use crate::harness::*;

#[test]
fn changed_files_are_formatted_unless_they_were_unformatted_before() {
    let w = World::new();
    // This formatter squeezes spaces, and also spoils a file that it was not given.
    w.write(
        "../squeeze",
        "for file; do tr -s ' ' < \"$file\" > spare; cat spare > \"$file\"; done\necho x >> other.txt\n",
    );
    for (path, text) in [("tidy.txt", "a b\n"), ("legacy.txt", "a  b\n"), ("other.txt", "a  b\n")] {
        w.write(path, text);
    }
    w.push_base();
    w.set("FORMAT_CMD", "no-such-formatter\nsh $WORLD/squeeze");
    w.script(
        "worker",
        &["feature; for file in tidy.txt legacy.txt '-new $(file).txt'; do echo 'c  d' >> \"$file\"; done"],
    );
    w.delivered(w.full(), &["feat_1.sh"]);

    assert_eq!(w.calls("worker").len(), 1);
    let files = w.in_wt("cat ./-new* tidy.txt legacy.txt other.txt");
    assert_eq!(files.lines().collect::<Vec<_>>(), ["c d", "a b", "c d", "a  b", "c  d", "a  b"]);
    assert!(!w.files(BRANCH).contains(&"spare".into()));
    has(&w.calls("worker")[0].prompt, "squeeze");
    has(&w.prs()[0].body, "`no-such-formatter` was not found");
}
