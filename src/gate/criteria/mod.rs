//! Picks out the snippets of a criterion that the driver should run.
//!
//! In doubt a snippet is no command: reviewers still see the criterion, whereas a command that can
//! never pass would reject good work for ever.

mod endless;
mod shape;
#[cfg(test)]
mod tests;
mod wording;

use self::shape::Shape;
use self::wording::Wording;
use crate::model::Wish;

/// `exists` says whether a first word is a program on `PATH`, a shell builtin or a path in the repository.
/// The commands have not been screened.
pub fn commands(wish: &Wish, exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    if wish.certain {
        return wish.snippets.clone();
    }
    let mut commands = Vec::new();
    for snippet in wish.snippets.iter().filter(|_| !wish.manual) {
        let command = snippet.trim().trim_start_matches("$ ").to_owned();
        let wording = Wording::around(snippet, &wish.text);
        let runs = match shape::of(&command, exists) {
            Shape::Other => false,
            Shape::Name => wording.gives_status(),
            Shape::Runner => wording.says_run(),
            Shape::Command => true,
        };
        // `! grep x` and `test -z "$(grep x)"` pass by finding nothing.
        let inverts =
            ["! ", "test -z ", "test ! ", "[ -z ", "[ ! "].iter().any(|start| command.starts_with(start));
        let fails = wording.expects_failure() && !inverts;
        if runs && !fails && !wording.only_mentions() && !commands.contains(&command) {
            commands.push(command);
        }
    }
    commands
}
