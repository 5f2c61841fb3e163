//! Plain data and pure rules. Nothing here reads a clock, a disk or a process.

mod attempt;
mod budget;
mod call;
mod check;
mod criterion;
mod event;
mod finding;
mod fold;
mod limit;
mod plan;
mod problem;
mod review;
mod run;
mod step;
#[cfg(test)]
mod tests;
pub mod text;
mod ticket;

pub use attempt::{Acceptance, Attempt, Rejection, Subject, Verdict};
pub use budget::{Allowance, Spend};
pub use call::{Call, CallEnd, CallStart, Ending, Policy, Role, Usage, policy};
pub use check::{Bite, Check, Commands, Counts, FinalPass, Purpose, Removal, Standard, ended};
pub use criterion::{Criterion, FEWER_TESTS, Waiver};
pub use event::{Base, Choice, Delivery, Event, Found, Models, Pause, Source, Stop};
pub use finding::{
    Challenge, Cycle, Feedback, Finding, Origin, Raised, Remedy, Resolution, Ruling, Severity, Status,
};
pub use limit::Window;
pub use plan::{Order, Plan, Rule, Task, Wish};
pub use problem::{Kind, Problem};
pub use review::{Cross, Review, ReviewEvent, ReviewMove};
pub use run::{PlanText, Run, Start, TaskState, TaskStatus};
pub use step::{Action, Outcome, Phase, Step};
pub use ticket::{Comment, Link, Parent, Ticket, TicketRef};

/// The configuration of every property test: the same cases on each run, and no files written.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
