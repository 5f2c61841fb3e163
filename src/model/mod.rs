//! Plain data and pure rules. Nothing here reads a clock, a disk or a process.

mod plan;
mod problem;
pub mod text;
mod ticket;

pub use plan::{Plan, Rule, Task};
pub use problem::{Kind, Problem};
pub use ticket::{Comment, Link, Parent, Ticket, TicketRef};

/// The configuration of every property test: the same cases on each run, and no files written.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
