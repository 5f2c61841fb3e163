//! Sorts a program's arguments into options and operands, as `getopt_long` would.

use super::listed;

#[derive(Default)]
pub struct Args<'a> {
    /// Each option with its dashes, and its value or `""`. `-rf` gives `-r` and `-f`.
    options: Vec<(String, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// Parses arguments whose options may stand anywhere before `--`.
    pub fn new(mut words: &'a [String], options_with_value: &str) -> Self {
        let mut args = Self::default();
        loop {
            let rest = args.take_options(words, options_with_value);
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

    /// Parses the options before the first operand, and returns them with the remaining words.
    pub fn leading(words: &'a [String], options_with_value: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let rest = args.take_options(words, options_with_value);
        (args, rest)
    }

    /// Records the options at the start of `words`, and returns the words after them.
    fn take_options(&mut self, words: &'a [String], options_with_value: &str) -> &'a [String] {
        let mut rest = words.iter();
        while let Some(word) = rest.as_slice().first().filter(|word| word.starts_with('-') && *word != "-") {
            rest.next();
            let mut following = || rest.next().map_or("", String::as_str);
            if word == "--" {
                break;
            } else if word.starts_with("--") {
                let (name, value) = match word.split_once('=') {
                    Some(name_and_value) => name_and_value,
                    None if listed(options_with_value, word) => (word.as_str(), following()),
                    None => (word.as_str(), ""),
                };
                self.options.push((name.to_owned(), value));
                continue;
            }
            for (at, letter) in word.char_indices().skip(1) {
                let name = format!("-{letter}");
                let attached = &word[at + letter.len_utf8()..];
                if listed(options_with_value, &name) {
                    self.options.push((name, if attached.is_empty() { following() } else { attached }));
                    break;
                }
                self.options.push((name, ""));
            }
        }
        rest.as_slice()
    }

    /// Whether one of the options in the list `names` was given.
    pub fn has(&self, names: &str) -> bool {
        self.value(names).is_some()
    }

    /// Like [`Self::has`], but also accepts the start of a long option, as git and the GNU tools do.
    pub fn has_abbreviated(&self, names: &str) -> bool {
        let starts = |given: &str| given.len() > 2 && names.split(' ').any(|name| name.starts_with(given));
        self.has(names) || self.options.iter().any(|(given, _)| starts(given))
    }

    /// Returns the last value that was given for one of the options in `names`.
    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(name, _)| listed(names, name)).map(|(_, value)| *value)
    }
}
