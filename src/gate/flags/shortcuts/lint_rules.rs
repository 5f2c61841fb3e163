//! Says which rules of linters and type checkers are worth a flag when a change switches them off.
//!
//! Honest commits often switch off one named rule on style, or one that is wrong for a line. So a named rule counts only
//! if it finds faults or unfinished work, or if the agent was just told to obey it.

use crate::model::text::pattern;

/// `reported` is what the checks of earlier attempts printed.
pub fn matters(rule: &str, reported: &str) -> bool {
    finds_faults(rule) || reported.split(|c| !is_part_of_name(c)).any(|word| word == short_name(rule))
}

fn is_part_of_name(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
}

/// Returns a rule's name without its tool or plugin, as in `clippy::` or `@typescript-eslint/`.
fn short_name(rule: &str) -> &str {
    rule.rsplit(['/', ':']).next().unwrap_or(rule)
}

fn finds_faults(rule: &str) -> bool {
    const ANY_TOOL: &str = r"(?i:all)|(?i:no-?|report)?(?i:unused|undefined|unreachable).*";
    const PYTHON: &str = r"E|F\d*|E9\d*|E7(?:1[1-4]|22)|B|B0(?:0[26]|1[127]|23)|BLE\d*|PLE\d*|S(?:10[2-8]|11[02]|30[17]|60[258])|T[12]0\d|(?:bare|broad)-except.*|no-member";
    const TYPES: &str = r"assignment|arg-type|call-arg|return|return-value|name-defined|operator|report(?:Argument|Assignment|Return)Type|report(?:Call|GeneralType)Issues?";
    const JAVASCRIPT: &str = r"no-(?:undef|empty|empty-function|console|debugger|eval|constant-condition|self-compare|fallthrough|dupe-.*|floating-promises|misused-promises|explicit-any|focused-tests|disabled-tests)|eqeqeq|ban-ts-comment|expect-expect|exhaustive-deps|rules-of-hooks|no(?:DoubleEquals|ExplicitAny|Debugger|Console)|lint";
    const RUST: &str =
        r"warnings|dead_code|correctness|suspicious|todo|unimplemented|unwrap_used|eq_op|unconditional_\w+";
    const GO: &str = r"errcheck|ineffassign|typecheck|SA\d+|U1000";
    pattern!("^(?:{ANY_TOOL}|{PYTHON}|{TYPES}|{JAVASCRIPT}|{RUST}|{GO})$").is_match(short_name(rule))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_matters_if_it_finds_faults_or_was_reported() {
        for (rule, reported, expected) in [
            ("F401", "", true),
            ("@typescript-eslint/no-unused-vars", "", true),
            ("E501", "", false),
            ("E501", "a.py:1:89: E501 Line too long", true),
            ("E5", "a.py:1:89: E501 Line too long", false),
            ("clippy::needless_return", "", false),
            ("clippy::needless_return", "src/a.rs:3: clippy::needless_return: unneeded", true),
        ] {
            assert_eq!(matters(rule, reported), expected, "{rule}");
        }
    }
}
