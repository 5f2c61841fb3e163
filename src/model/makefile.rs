//! Reads the rules of a Makefile or a justfile.
//!
//! The reader follows no `include` and calls no function. It takes every branch of a conditional.

use std::collections::BTreeMap;

use super::text::pattern;

/// Variables may refer to each other in a circle, so they are expanded only this many times.
const MAX_EXPANSIONS: usize = 4;
/// How many bytes variables may add to one command.
const COMMAND_EXPANSION_BYTES: usize = 32_000;
/// How many bytes variables may add to all the headings of a file together.
const HEADING_EXPANSION_BYTES: usize = 1 << 20;

/// The program that a file is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Make,
    Just,
}

impl Dialect {
    /// Returns the usual names of the program's file, in the order in which the program looks for them.
    pub fn file_names(self) -> [&'static str; 3] {
        match self {
            Self::Make => ["GNUmakefile", "makefile", "Makefile"],
            Self::Just => ["justfile", "Justfile", ".justfile"],
        }
    }
}

/// A parsed Makefile or justfile.
#[derive(Debug)]
pub struct Makefile {
    rules: Vec<Rule>,
    variables: BTreeMap<String, String>,
}

/// One heading, with the commands below it.
#[derive(Debug, Default)]
struct Rule {
    names: Vec<String>,
    target: Target,
}

/// What a file says about one target.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// The targets that are made first. An alias in a justfile has the recipe that it stands for here.
    pub prerequisites: Vec<String>,
    /// The commands as they are written. [`Makefile::shell_command`] gives what the shell gets.
    pub commands: Vec<String>,
    /// The target is a recipe of just that has a parameter without a default.
    pub needs_arguments: bool,
}

/// One command of a target, as the shell gets it.
#[derive(Debug, PartialEq, Eq)]
pub struct ShellCommand {
    pub text: String,
    /// The line begins with `-`, so the target goes on if the command fails.
    pub may_fail: bool,
}

impl Makefile {
    /// Parses a file's text. Lines that the reader does not understand are left out.
    pub fn parse(text: &str, dialect: Dialect) -> Self {
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        let mut file = Self { rules: Vec::new(), variables: variables(&text) };
        let mut expansion_budget = HEADING_EXPANSION_BYTES;
        let mut open_rule: Option<Rule> = None;
        for line in text.lines().filter(|line| !is_blank_or_comment(line)) {
            if line.starts_with([' ', '\t']) {
                // In a Makefile, a line that is indented with spaces is no command.
                if let Some(rule) = &mut open_rule
                    && (dialect == Dialect::Just || line.starts_with('\t'))
                {
                    rule.target.commands.push(line.trim().to_owned());
                }
            } else if !is_conditional(line) {
                file.rules.extend(open_rule);
                open_rule = match dialect {
                    Dialect::Make => file.make_heading(line, &mut expansion_budget),
                    Dialect::Just => just_heading(line),
                };
            }
        }
        file.rules.extend(open_rule);
        if dialect == Dialect::Just {
            // Aliases come last, so that the default target is a recipe.
            file.rules.extend(text.lines().filter_map(just_alias));
        }
        file
    }

    /// Returns the names in all headings, in the order of the file. A name may come more than once.
    pub fn target_names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().flat_map(|rule| &rule.names).map(String::as_str)
    }

    /// Returns the name of the target that is made when a command names none.
    pub fn default_target(&self) -> Option<&str> {
        self.target_names().find(|name| !name.starts_with('.'))
    }

    /// Returns what all the rules for `name` say together, or `None` if the file has no such rule.
    pub fn target(&self, name: &str) -> Option<Target> {
        let mut found: Option<Target> = None;
        for rule in self.rules.iter().filter(|rule| rule.names.iter().any(|own| own == name)) {
            let target = found.get_or_insert_default();
            target.prerequisites.extend_from_slice(&rule.target.prerequisites);
            target.commands.extend_from_slice(&rule.target.commands);
            target.needs_arguments |= rule.target.needs_arguments;
        }
        found
    }

    /// Expands the variables in one of a target's commands, and removes its `@`, `-` and `+` prefixes.
    pub fn shell_command(&self, command: &str) -> ShellCommand {
        let mut budget = COMMAND_EXPANSION_BYTES;
        let expanded = self.expand(command, &mut budget);
        let text = without_prefixes(&expanded);
        let prefixes = &expanded[..expanded.len() - text.len()];
        ShellCommand { text: text.replace("$$", "$"), may_fail: prefixes.contains('-') }
    }

    /// Reads `names: prerequisites ; command`. Returns `None` for any other line, such as an assignment.
    fn make_heading(&self, line: &str, expansion_budget: &mut usize) -> Option<Rule> {
        let (heading, rest) = line.split_at(line.find([';', '#']).unwrap_or(line.len()));
        let heading = self.expand(heading, expansion_budget);
        let (names, prerequisites) = heading.split_once(':')?;
        // This matches the end of `A := 1`, and also `test: A = 1`, which sets a variable for one target.
        let assignment = pattern!(r"^\s*(?:(?:export|override|private)\s+)*[\w.-]*\s*[:?+!]*=");
        if names.contains('=') || assignment.is_match(prerequisites) {
            return None;
        }
        let mut target =
            Target { prerequisites: words(prerequisites.trim_start_matches(':')), ..Target::default() };
        if let Some(command) = rest.strip_prefix(';')
            && !command.trim().is_empty()
        {
            target.commands.push(command.trim().to_owned());
        }
        Some(Rule { names: words(names), target })
    }

    /// Replaces `$(NAME)` and `${NAME}` by their values, and takes the length of each value from `budget`.
    ///
    /// A variable that the file does not define, or whose value is over the budget, becomes the shell's `$NAME`.
    fn expand(&self, text: &str, budget: &mut usize) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_EXPANSIONS {
            let value_of = |found: &regex::Captures| {
                let Some(name) = found.get(1) else { return found[0].to_owned() };
                match self.variables.get(name.as_str()) {
                    Some(value) if value.len() <= *budget => {
                        *budget -= value.len();
                        value.clone()
                    }
                    _ => format!("${}", name.as_str()),
                }
            };
            text = pattern!(r"\$\$|\$[({{](\w+)[)}}]").replace_all(&text, value_of).into_owned();
        }
        text
    }
}

/// Returns a command without the `@`, `-` and `+` that tell make or just how to run it.
pub fn without_prefixes(command: &str) -> &str {
    command.trim_start_matches(['@', '-', '+', ' '])
}

/// Whether a line says nothing. An indented `#!` line does say something: it picks a recipe's interpreter.
fn is_blank_or_comment(line: &str) -> bool {
    let text = line.trim();
    let is_shebang = text.starts_with("#!") && line.starts_with([' ', '\t']);
    text.is_empty() || (text.starts_with('#') && !is_shebang)
}

/// Whether a line is one of make's conditionals, which may stand between the commands of a rule.
fn is_conditional(line: &str) -> bool {
    pattern!(r"^(?:ifn?eq|ifn?def|else|endif)(?:[\s(#]|$)").is_match(line)
}

/// Reads `name parameters: prerequisites`. Returns `None` for any other line, such as an assignment.
fn just_heading(line: &str) -> Option<Rule> {
    let heading = pattern!(r#"^@?([\w-]+)((?:[^:'"]|'[^']*'|"[^"]*")*):([^#]*)"#);
    let (_, [name, parameters, prerequisites]) = heading.captures(line)?.extract();
    if prerequisites.starts_with('=') {
        return None;
    }
    // Required parameters come first, so the first parameter decides.
    let first_parameter = parameters.split_whitespace().next();
    let needs_arguments =
        first_parameter.is_some_and(|first| !first.starts_with('*') && !first.contains('='));
    let target = Target { prerequisites: words(prerequisites), commands: Vec::new(), needs_arguments };
    Some(Rule { names: vec![name.to_owned()], target })
}

/// Reads `alias name := recipe`.
fn just_alias(line: &str) -> Option<Rule> {
    let (_, [name, recipe]) = pattern!(r"^alias\s+([\w-]+)\s*:=\s*([\w-]+)").captures(line)?.extract();
    let target = Target { prerequisites: vec![recipe.to_owned()], ..Target::default() };
    Some(Rule { names: vec![name.to_owned()], target })
}

/// Returns the last value of each variable that the text assigns, and two of make's built-in variables.
fn variables(text: &str) -> BTreeMap<String, String> {
    let mut variables: BTreeMap<String, String> =
        BTreeMap::from([("MAKE".into(), "make".into()), ("CC".into(), "cc".into())]);
    for found in pattern!(r"(?m)^(?:export +)?(\w+)[ \t]*([:?+]*)=[ \t]*([^#\n]*)").captures_iter(text) {
        let (_, [name, operator, assigned]) = found.extract();
        let value = variables.entry(name.to_owned()).or_default();
        if operator != "+" {
            value.clear();
        } else if !value.is_empty() {
            value.push(' ');
        }
        value.push_str(assigned.trim());
    }
    variables
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Dialect::{Just, Make};
    use super::*;

    #[test]
    fn headings_are_told_from_other_lines() {
        for (dialect, text, expected) in [
            (Make, "a b: c\n\tx: y\nd:: e", "a b d"),
            (Make, "all \\\r\n test: build", "all test"),
            (Make, "A := 1\nB = a:b\nC ::= 2\nexport D ?= a:b\n# e:", ""),
            (Make, "test: A = 1\ntest: export B := 2", ""),
            (Make, "test: $(SOURCES:.c=.o) ## run with A=1", "test"),
            (Make, "NAME = unit\n$(NAME):", "unit"),
            (Just, "set shell := ['sh']\nx := 'a:b'\n[private]\n@dev port='1':", "dev"),
            (Just, "serve address='0.0.0.0:80': build", "serve"),
            (Just, "alias t := test\ntest:", "test t"),
        ] {
            let file = Makefile::parse(text, dialect);
            assert_eq!(file.target_names().collect::<Vec<_>>().join(" "), expected, "{text}");
        }
    }

    #[test]
    fn a_target_has_the_prerequisites_and_commands_of_all_its_rules() {
        for (dialect, text, prerequisites, commands) in [
            (Make, "t: a\n\t@one\n\n# note\n\t# note\n\ttwo\nu:\n\tthree", "a", "@one|two"),
            (Make, "t: a ; one # note\nt: b # note; two", "a b", "one # note"),
            (Make, "t:\nifdef A\n\tone\nelse\n  B = 1\n\ttwo\nendif", "", "one|two"),
            (Make, "t:\n\tone\nA = 1\n\ttwo", "", "one"),
            (Make, "t:\n\tone \\\ntwo", "", "one  two"),
            (Just, "t: a b # note\n  #!/bin/sh\n  one\nu:\n  two", "a b", "#!/bin/sh|one"),
            (Just, "alias t := unit", "unit", ""),
        ] {
            let target = Makefile::parse(text, dialect).target("t").unwrap();
            assert_eq!(target.prerequisites.join(" "), prerequisites, "{text}");
            assert_eq!(target.commands.join("|"), commands, "{text}");
        }
    }

    #[test]
    fn only_a_parameter_without_a_default_needs_an_argument() {
        for (text, expected) in
            [("t:", false), ("t *args:", false), ("t a='b c':", false), ("t a:", true), ("t +a:", true)]
        {
            assert_eq!(Makefile::parse(text, Just).target("t").unwrap().needs_arguments, expected, "{text}");
        }
    }

    #[test]
    fn the_default_target_is_the_first_ordinary_one() {
        assert_eq!(Makefile::parse(".PHONY: b\na:\nb:", Make).default_target(), Some("a"));
        assert_eq!(Makefile::parse("A = 1", Make).default_target(), None);
    }

    #[test]
    fn a_command_is_expanded_for_the_shell() {
        let file =
            Makefile::parse("Q = @\nPY := python3 # note\nRUN = $(PY)\nRUN += -m\nLOOP = $(LOOP)", Make);
        for (command, text, may_fail) in [
            ("$(Q)${RUN} pytest", "python3 -m pytest", false),
            ("@-$(MAKE) unit", "make unit", true),
            ("echo $$(PY) $(UNSET)", "echo $(PY) $UNSET", false),
            ("$(LOOP)", "$(LOOP)", false),
        ] {
            assert_eq!(file.shell_command(command), ShellCommand { text: text.into(), may_fail });
        }
    }

    #[test]
    fn variables_cannot_make_a_command_grow_without_bound() {
        let file = Makefile::parse(&format!("A = {}", "$(A)".repeat(1000)), Make);
        assert!(file.shell_command("$(A)").text.len() <= COMMAND_EXPANSION_BYTES);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_rule_is_read_whatever_stands_before_it(
            before in r"([ \t\n:=;#@'é-]|\\\n|\$\(A\)|A|b|ifdef |alias ){0,60}",
            dialect in prop::sample::select(&[Make, Just][..]),
        ) {
            let file = Makefile::parse(&format!("{before}\n\nlast: first\n\trun\n"), dialect);
            let expected =
                Target { prerequisites: vec!["first".into()], commands: vec!["run".into()], needs_arguments: false };
            prop_assert_eq!(file.target("last"), Some(expected));
            for name in file.target_names() {
                for command in file.target(name).unwrap().commands {
                    prop_assert!(!file.shell_command(&command).text.starts_with(['@', '-']));
                }
            }
        }
    }
}
