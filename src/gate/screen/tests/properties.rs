//! What holds for any text, and for a command however it is wrapped.

use proptest::prelude::*;
use proptest::sample::select;

use super::screen;

const PIECES: &str = "' \" ` \\ $ $( ${ $(( ( ) (( )) { } [[ ]] ; ;; & && | < > << <<< <( >& # = , ~ * / .. - -- -c \
    -rf -I {} $' \\x é 検 a a= $a $@ f() f if then fi for in do done case esac time function rm cd git sh eval \
    env xargs find -exec curl echo trap read ssh python :// flock uv run";

/// `§` is the command, and `¶` is the command quoted as one word.
const WRAPPINGS: &[&str] = &[
    "true && §",
    "( § )",
    "{ §; } 2>&1",
    "echo \"$( § )\"",
    "if a; then §; fi",
    "bash -c ¶",
    "eval ¶",
    "nice sh -ec ¶",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::model::seeded() })]

    #[test]
    fn any_text_gets_a_printable_answer(
        pieces in prop::collection::vec(
            (select(PIECES.split(' ').collect::<Vec<_>>()), select(&["", " ", " ", "\n"][..])),
            0..12,
        ),
        noise in prop_oneof![9 => Just(String::new()), 1 => any::<String>()],
    ) {
        let text: String = pieces.into_iter().flat_map(|(piece, gap)| [piece, gap]).collect();
        if let Err(refusal) = screen(&(text + &noise)) {
            prop_assert!(!refusal.reason.is_empty() && !refusal.to_string().contains(char::is_control));
        }
    }

    #[test]
    fn wrapping_changes_no_verdict(
        command in select(&["rm -rf out", "rm -rf ~", "git diff", "git stash", "echo 'git stash'"][..]),
        wrappings in prop::collection::vec(select(WRAPPINGS), 1..5),
    ) {
        let wrap = |inner: String, outer: &&str| outer.replace('§', &inner).replace('¶', &shell_words::quote(&inner));
        prop_assert_eq!(screen(&wrappings.iter().fold(command.to_owned(), wrap)), screen(command));
    }
}

#[test]
fn depth_and_size_are_bounded() {
    let units =
        ["( ", "$(", "\"$(", "${a:-", "{ ", "f() ", "a=(", "<(", "eval ", "env ", "xargs ", "find -exec "];
    for unit in units {
        assert!(screen(&format!("{}ls", unit.repeat(1200))).is_err(), "{unit}");
    }
    let loops = format!("{}ls{}", "for a in 1 2 3 4 5 6; do ".repeat(15), "; done".repeat(15));
    let doubling: String = (0..60).map(|n| format!("a{}=$a{n}$a{n};", n + 1)).collect();
    for command in [loops, doubling, format!("echo {}", "{a,b}".repeat(60))] {
        assert!(screen(&command).unwrap_err().reason.contains("too complex"), "{command}");
    }
    assert!(screen(&"a".repeat(20_000)).unwrap_err().reason.contains("longer"));
}
