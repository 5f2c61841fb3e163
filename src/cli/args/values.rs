//! Parsers for the values of flags.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::config::Value;
use crate::git::is_branch_name;

/// Parses a variant of an enum by its name. The help and the completions list the names.
pub fn named<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS.iter().copied()).try_map(|name| name.parse::<T>())
}

/// Parses the name of a branch.
pub fn branch(text: &str) -> Result<String, String> {
    if !is_branch_name(text) {
        return Err("it must be the name of a branch, such as main or release/2.0".into());
    }
    Ok(text.into())
}

/// Parses a value that is written as in a setting, such as a time or an amount of dollars.
pub fn like_setting<T: Value>(text: &str) -> Result<T, String> {
    T::parse(text).map_err(|expected| format!("it must be {expected}"))
}
