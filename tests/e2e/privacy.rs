//! Nothing private is published.
