//! Formats durations and times for people.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Formats a duration as `4s`, `3m12s` or `2h05m`.
pub fn span(seconds: f64) -> String {
    match seconds.round() as u64 {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s => format!("{}h{:02}m", s / 3600, s / 60 % 60),
    }
}

/// Formats a time in the user's time zone, to the minute.
pub fn local(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}
