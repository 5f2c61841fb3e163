//! Estimates what tokens cost, for the agents that count tokens and name no price.

use crate::config::Settings;
use crate::model::Usage;
use crate::model::text::pattern;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Price {
    input: f64,
    cached_input: f64,
    output: f64,
}

const fn price(input: f64, cached_input: f64, output: f64) -> Price {
    Price { input, cached_input, output }
}

/// The price of a model that is not listed. It is above every listed price but those of OpenAI's `pro`
/// models, so that the cap ends a run too early rather than too late.
const HIGH: Price = price(15.0, 1.5, 75.0);

/// OpenAI and Anthropic charge this much more for input that they write to the cache.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// The makers' standard prices, from the catalogues of models in opencode 1.19.5 and LiteLLM 1.115.1.
const LISTED: &[(&str, Price)] = &[
    ("gpt-6.3-astra", price(8.0, 0.4, 40.0)),
    ("gpt-6.2-astra", price(8.0, 0.4, 40.0)),
    ("gpt-6.2-sol", price(2.0, 0.1, 10.0)),
    ("gpt-6.1-sol", price(2.0, 0.1, 10.0)),
    ("gpt-6.1-terra", price(1.0, 0.05, 5.0)),
    ("gpt-6-astra", price(10.0, 1.0, 50.0)),
    ("gpt-6-sol", price(2.0, 0.2, 10.0)),
    ("gpt-6-luna", price(0.1, 0.01, 0.5)),
    ("gpt-5.6", price(4.0, 0.4, 20.0)),
    ("gpt-5.6-sol", price(4.0, 0.4, 20.0)),
    ("gpt-5.6-terra", price(2.0, 0.2, 12.0)),
    ("gpt-5.6-luna", price(0.2, 0.02, 1.2)),
    ("gpt-5.5", price(5.0, 0.5, 30.0)),
    ("gpt-5.5-pro", price(30.0, 30.0, 180.0)),
    ("gpt-5.4", price(2.5, 0.25, 15.0)),
    ("gpt-5.4-mini", price(0.75, 0.075, 4.5)),
    ("gpt-5.4-pro", price(30.0, 30.0, 180.0)),
    ("gpt-5.3-codex", price(1.75, 0.175, 14.0)),
    ("gpt-5.2", price(1.75, 0.175, 14.0)),
    ("gpt-5.2-pro", price(21.0, 21.0, 168.0)),
    ("gpt-5.1", price(1.25, 0.125, 10.0)),
    ("gpt-5", price(1.25, 0.125, 10.0)),
    ("gpt-5-mini", price(0.25, 0.025, 2.0)),
    ("gpt-5-pro", price(15.0, 15.0, 120.0)),
    ("gpt-4.1", price(2.0, 0.5, 8.0)),
    ("gpt-4o", price(2.5, 1.25, 10.0)),
    ("o3", price(2.0, 0.5, 8.0)),
    ("o4-mini", price(1.1, 0.275, 4.4)),
    ("claude-fable-5.1", price(10.0, 0.25, 50.0)),
    ("claude-fable-5", price(10.0, 1.0, 50.0)),
    ("claude-opus-5.5", price(4.0, 0.2, 20.0)),
    ("claude-opus-5", price(5.0, 0.5, 25.0)),
    ("claude-opus-4.8", price(5.0, 0.5, 25.0)),
    ("claude-opus-4.7", price(5.0, 0.5, 25.0)),
    ("claude-opus-4.6", price(5.0, 0.5, 25.0)),
    ("claude-opus-4.5", price(5.0, 0.5, 25.0)),
    ("claude-sonnet-5.5", price(2.0, 0.1, 10.0)),
    ("claude-sonnet-5", price(2.0, 0.2, 10.0)),
    ("claude-sonnet-4.6", price(3.0, 0.3, 15.0)),
    ("claude-sonnet-4.5", price(3.0, 0.3, 15.0)),
    ("claude-haiku-5.5", price(0.1, 0.01, 0.5)),
    ("claude-haiku-4.5", price(1.0, 0.1, 5.0)),
    ("gemini-4-argon", price(2.0, 0.1, 10.0)),
    ("gemini-3.8-flash", price(0.75, 0.075, 3.75)),
    ("gemini-3.7-flash", price(0.75, 0.075, 3.75)),
    ("gemini-3.6-flash", price(0.75, 0.075, 3.75)),
    ("gemini-3.5-flash", price(1.5, 0.15, 9.0)),
    ("gemini-3.5-flash-lite", price(0.3, 0.03, 2.5)),
    ("gemini-3.1-pro", price(2.0, 0.2, 12.0)),
    ("gemini-3.1-flash-lite", price(0.25, 0.025, 1.5)),
    ("gemini-3-flash", price(0.5, 0.05, 3.0)),
    ("gemini-2.5-pro", price(1.25, 0.125, 10.0)),
    ("gemini-2.5-flash", price(0.3, 0.03, 2.5)),
    ("gemini-2.5-flash-lite", price(0.1, 0.01, 0.4)),
];

impl Price {
    /// Returns the listed price of a model. Any other model gets the user's price, or else a high price.
    pub fn of(model: Option<&str>, settings: &Settings) -> Self {
        let unlisted =
            HIGH.overridden(settings.price_in.map(|usd| usd.0), settings.price_out.map(|usd| usd.0));
        model.and_then(listed).unwrap_or(unlisted)
    }

    /// Returns the price of a Codex call. The user's prices for Codex apply whatever the model is.
    pub fn of_codex(model: Option<&str>, settings: &Settings) -> Self {
        let input = settings.codex_price_in.map(|usd| usd.0);
        Self::of(model, settings).overridden(input, settings.codex_price_out.map(|usd| usd.0))
    }

    /// Returns this price with the user's prices in place. Cached input then costs a tenth of the user's
    /// price, as it does for most listed models.
    fn overridden(self, input: Option<f64>, output: Option<f64>) -> Self {
        Self {
            input: input.unwrap_or(self.input),
            cached_input: input.map_or(self.cached_input, |input| input / 10.0),
            output: output.unwrap_or(self.output),
        }
    }

    pub fn cost(self, tokens: &Usage) -> f64 {
        let cached = tokens.cached_input_tokens.min(tokens.input_tokens);
        let written = tokens.cache_write_tokens.min(tokens.input_tokens - cached);
        let plain = tokens.input_tokens - cached - written;
        let input = (plain as f64 + written as f64 * CACHE_WRITE_FACTOR) * self.input;
        (input + cached as f64 * self.cached_input + tokens.output_tokens as f64 * self.output) / 1e6
    }
}

/// Looks a model up in the list. Its name may have a provider before it, a date after it, and dashes for its
/// dots. Any other difference may mean a more expensive model, so it makes the model unknown.
fn listed(model: &str) -> Option<Price> {
    let suffix = pattern!(r"-(?:\d{{8}}|\d{{4}}-\d\d-\d\d|preview(?:-customtools)?)$");
    let name = model.rsplit('/').next()?.to_lowercase().replace('.', "-");
    let name = suffix.replace(&name, "");
    LISTED.iter().find(|(known, _)| known.replace('.', "-") == name).map(|(_, price)| *price)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(given: &[(&str, &str)]) -> Settings {
        Settings::parse(given.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
            .unwrap()
    }

    #[test]
    fn a_model_has_its_listed_price_or_a_high_one() {
        for (model, input) in [
            (Some("gpt-5.6-terra"), 2.0),
            (Some("openrouter/openai/GPT-5.6-Sol"), 4.0),
            (Some("claude-sonnet-4-5-20250929"), 3.0),
            (Some("gemini-3.1-pro-preview"), 2.0),
            (Some("gpt-5.6-luna-fast"), HIGH.input),
            (Some("gpt-9"), HIGH.input),
            (None, HIGH.input),
        ] {
            assert_eq!(Price::of(model, &settings(&[])).input, input, "{model:?}");
        }
    }

    #[test]
    fn the_default_models_are_listed() {
        let usual = settings(&[]);
        for model in [usual.codex_sol_model, usual.codex_terra_model, usual.codex_luna_model] {
            assert!(listed(&model).is_some(), "{model}");
        }
    }

    #[test]
    fn the_users_prices_replace_the_built_in_ones() {
        let given = settings(&[("PRICE_IN", "0"), ("PRICE_OUT", "0"), ("CODEX_PRICE_IN", "10")]);
        assert_eq!(Price::of(Some("ollama/qwen"), &given), price(0.0, 0.0, 0.0));
        assert_eq!(Price::of(Some("gpt-5.5"), &given), price(5.0, 0.5, 30.0));
        assert_eq!(Price::of_codex(Some("gpt-5.5"), &given), price(10.0, 1.0, 30.0));
    }

    #[test]
    fn cached_input_is_priced_apart() {
        for (cached, written, usd) in [(0, 0, 60.0), (9, 0, 28.5), (8, 1, 33.0), (99, 99, 25.0)] {
            let tokens = Usage {
                input_tokens: 10_000_000,
                cached_input_tokens: cached * 1_000_000,
                cache_write_tokens: written * 1_000_000,
                output_tokens: 1_000_000,
                ..Usage::default()
            };
            assert_eq!(price(4.0, 0.5, 20.0).cost(&tokens), usd, "{cached} cached, {written} written");
        }
    }
}
