//! Sorts a program's arguments into options and operands, as `getopt_long` would.

use super::listed;

#[derive(Default)]
pub struct Args<'a> {
    /// Each with its dashes and its value: `-rf` gives `-r` and `-f`.
    options: Vec<(String, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// Options may stand anywhere before `--`. `valued` lists those that take a value.
    pub fn new(mut words: &'a [String], valued: &str) -> Self {
        let mut args = Self::default();
        loop {
            let rest = args.take_options(words, valued);
            let ended = words[..words.len() - rest.len()].last().is_some_and(|word| word == "--");
            match rest {
                [operand, rest @ ..] if !ended => {
                    args.operands.push(operand);
                    words = rest;
                }
                _ => {
                    args.operands.extend(rest.iter().map(String::as_str));
                    return args;
                }
            }
        }
    }

    /// The options before the first operand, and the words from there on.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let rest = args.take_options(words, valued);
        (args, rest)
    }

    fn take_options(&mut self, words: &'a [String], valued: &str) -> &'a [String] {
        let mut rest = words.iter();
        while let Some(word) = rest.as_slice().first().filter(|word| word.starts_with('-') && *word != "-") {
            rest.next();
            let mut following = || rest.next().map_or("", String::as_str);
            if word == "--" {
                break;
            } else if word.starts_with("--") {
                let apart = || (word.as_str(), if listed(valued, word) { following() } else { "" });
                let (name, value) = word.split_once('=').unwrap_or_else(apart);
                self.options.push((name.to_owned(), value));
                continue;
            }
            for (at, letter) in word.char_indices().skip(1) {
                let (name, attached) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
                if listed(valued, &name) {
                    self.options.push((name, if attached.is_empty() { following() } else { attached }));
                    break;
                }
                self.options.push((name, ""));
            }
        }
        rest.as_slice()
    }

    pub fn has(&self, names: &str) -> bool {
        self.value(names).is_some()
    }

    /// Also counts a long option that is cut short, as git and the GNU tools do.
    pub fn has_abbreviated(&self, names: &str) -> bool {
        let starts = |given: &str| given.len() > 2 && names.split(' ').any(|name| name.starts_with(given));
        self.has(names) || self.options.iter().any(|(given, _)| starts(given))
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(name, _)| listed(names, name)).map(|(_, value)| *value)
    }
}
