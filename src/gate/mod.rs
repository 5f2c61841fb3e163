//! What a change must pass: rules, test results and their ratchet, criteria, and the command screen.

pub mod criteria;
pub mod results;
pub mod screen;
