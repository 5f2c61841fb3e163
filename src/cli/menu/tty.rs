//! Keys and lines from the terminal. Input is not buffered, since the command that follows reads it too.
//! The cursor is never hidden, so no way of dying can leave it so.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices as Special, Termios};

use crate::model::text;

const ESCAPE: u8 = 0x1b;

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

pub fn is_usable() -> bool {
    let can_draw = std::env::var("TERM").is_ok_and(|term| !term.is_empty() && term != "dumb");
    can_draw && stdin().is_terminal() && stdout().is_terminal() && stderr().is_terminal()
}

/// While it lives, keys arrive one by one, unechoed, and Ctrl-C is one of them.
pub struct Keyboard {
    before: Termios,
}

impl Keyboard {
    pub fn take() -> Result<Self> {
        let keyboard = Self { before: termios::tcgetattr(stdin()).context("cannot use the terminal")? };
        keyboard.wait_for(1).context("cannot use the terminal")?;
        Ok(keyboard)
    }

    pub fn key(&self) -> Key {
        match byte() {
            // The terminal has gone, or Ctrl-D.
            None | Some(4 | b'q' | b'Q') => Key::Quit,
            Some(3) => Key::Interrupt,
            Some(b'\r' | b'\n') => Key::Enter,
            Some(b'k') => Key::Up,
            Some(b'j') => Key::Down,
            Some(digit @ b'0'..=b'9') => Key::Digit((digit - b'0').into()),
            Some(ESCAPE) => self.briefly(|| match byte() {
                None | Some(ESCAPE) => Key::Escape,
                Some(b'[' | b'O') => match std::iter::from_fn(byte).find(|last| *last >= b'@') {
                    Some(b'A') => Key::Up,
                    Some(b'B') => Key::Down,
                    _ => Key::Other,
                },
                Some(_) => Key::Other,
            }),
            Some(_) => Key::Other,
        }
    }

    /// Within `read`, input ends at the first pause. That tells Esc from the start of an arrow key.
    fn briefly<T>(&self, read: impl FnOnce() -> T) -> T {
        let _ = self.wait_for(0);
        let result = read();
        let _ = self.wait_for(1);
        result
    }

    /// With 0 `bytes`, a read gives up after a tenth of a second.
    fn wait_for(&self, bytes: u8) -> nix::Result<()> {
        let mut raw = self.before.clone();
        raw.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG);
        raw.control_chars[Special::VMIN as usize] = bytes;
        raw.control_chars[Special::VTIME as usize] = u8::from(bytes == 0);
        termios::tcsetattr(stdin(), SetArg::TCSANOW, &raw)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), SetArg::TCSANOW, &self.before);
    }
}

/// A typed or pasted answer, unless it is empty.
pub fn ask(question: &str) -> Result<Option<String>> {
    let bold = anstyle::Style::new().bold();
    let _ = write!(anstream::stderr(), "{bold}{question}{bold:#} (empty goes back): ");
    let mut typed: Vec<u8> = std::iter::from_fn(byte).take_while(|byte| *byte != b'\n').collect();
    // The further lines of a paste belong to the answer. Left there, they would choose entries, or reach
    // the shell.
    typed.push(b'\n');
    Keyboard::take()?.briefly(|| typed.extend(std::iter::from_fn(byte)));
    let typed = text::plain(&String::from_utf8_lossy(&typed)).trim().to_owned();
    Ok(Some(typed).filter(|typed| !typed.is_empty()))
}

fn byte() -> Option<u8> {
    let mut byte = [0];
    loop {
        match nix::unistd::read(stdin(), &mut byte) {
            Err(Errno::EINTR) => {}
            read => return (read == Ok(1)).then_some(byte[0]),
        }
    }
}
