//! Reads the menu's keys and typed answers from the terminal.

use std::io::{IsTerminal, Read, stderr, stdin, stdout};

use anyhow::{Context, Result};
use console::Term;
use nix::sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices as Special, Termios};

use crate::model::text;
use crate::report::terminal;

const CTRL_D: char = '\x04';

/// What a key means in a list.
#[derive(Clone, Copy)]
pub enum Key {
    Up,
    Down,
    Digit(usize),
    Enter,
    Escape,
    Quit,
    Interrupt,
    Other,
}

/// Whether there is a terminal on which the menu can be drawn.
pub fn is_usable() -> bool {
    let can_draw = std::env::var("TERM").is_ok_and(|term| !term.is_empty() && term != "dumb");
    can_draw && stdin().is_terminal() && stdout().is_terminal() && stderr().is_terminal()
}

/// Turns off the terminal's echo and line editing until it is dropped. `console` does so only during each
/// read, and a key that arrived between two reads would be echoed into the list.
pub struct Keyboard {
    before: Termios,
}

impl Keyboard {
    pub fn take() -> Result<Self> {
        let before = termios::tcgetattr(stdin()).context("cannot use the terminal")?;
        let mut unbuffered = before.clone();
        unbuffered.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG);
        // A plain read of stdin now ends after a tenth of a second without input. `read_pending` relies on that.
        unbuffered.control_chars[Special::VMIN as usize] = 0;
        unbuffered.control_chars[Special::VTIME as usize] = 1;
        termios::tcsetattr(stdin(), SetArg::TCSANOW, &unbuffered).context("cannot use the terminal")?;
        Ok(Self { before })
    }

    /// Waits for a key. A terminal that has gone away counts as `Quit`.
    pub fn read_key(&self) -> Key {
        use console::Key as Pressed;
        match Term::stderr().read_key_raw() {
            Err(_) | Ok(Pressed::Char(CTRL_D | 'q' | 'Q')) => Key::Quit,
            Ok(Pressed::CtrlC) => Key::Interrupt,
            Ok(Pressed::Enter) => Key::Enter,
            Ok(Pressed::Escape) => Key::Escape,
            Ok(Pressed::ArrowUp | Pressed::Char('k')) => Key::Up,
            Ok(Pressed::ArrowDown | Pressed::Char('j')) => Key::Down,
            Ok(Pressed::Char(other)) => {
                other.to_digit(10).map_or(Key::Other, |digit| Key::Digit(digit as usize))
            }
            Ok(_) => Key::Other,
        }
    }

    /// Returns the input that arrives without a pause.
    fn read_pending(&self) -> String {
        let mut bytes = Vec::new();
        let _ = stdin().read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into()
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), SetArg::TCSANOW, &self.before);
    }
}

/// Returns a typed or pasted answer, or `None` if the answer is empty.
pub async fn ask(question: &str) -> Result<Option<String>> {
    let first_line =
        terminal::read_line(&format!("{question} (empty goes back):")).await?.unwrap_or_default();
    // The further lines of a paste belong to the answer. Left unread, they would choose entries of the next
    // list, or reach the shell.
    let further_lines = Keyboard::take()?.read_pending();
    let answer = text::plain(&format!("{first_line}\n{further_lines}")).trim().to_owned();
    Ok(if answer.is_empty() { None } else { Some(answer) })
}
