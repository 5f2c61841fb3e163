//! Shows the program's `tracing` events as progress lines.

use tracing::field::{Field, Visit};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::screen::{Tone, say};

/// Starts showing warnings to the user. `AUTOPILOT_LOG=debug` adds the driver's diagnostics.
pub fn start_tracing() {
    let level = std::env::var("AUTOPILOT_LOG").ok().and_then(|level| level.parse().ok());
    let own_events = Targets::new().with_target("autopilot", level.unwrap_or(LevelFilter::WARN));
    let _ = tracing_subscriber::registry().with(Diagnostics.with_filter(own_events)).try_init();
}

struct Diagnostics;

impl<S: Subscriber> Layer<S> for Diagnostics {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut fields = FieldText(String::new());
        event.record(&mut fields);
        match *event.metadata().level() {
            Level::ERROR | Level::WARN => say(Tone::Warning, &format!("warning:{}", fields.0)),
            level => say(Tone::Quiet, &format!("{level} {}:{}", event.metadata().target(), fields.0)),
        }
    }
}

/// An event's fields as text, each with a space before it.
struct FieldText(String);

impl Visit for FieldText {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        if field.name() == "message" {
            self.0 += &format!(" {value:?}");
        } else {
            self.0 += &format!(" {field}={value:?}");
        }
    }
}
