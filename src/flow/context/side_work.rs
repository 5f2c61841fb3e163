//! What the checks that run beside the reviewers' calls leave for later. None of it outlives the start, so a crash only
//! makes those checks run again.

use std::cell::{Cell, RefCell};

use crate::gate::final_checks::CheckRound;
use crate::gate::ratchet::PassThreshold;
use crate::git::Checkout;
use crate::model::{Commands, CommitId};

#[derive(Default)]
pub struct SideWork {
    /// Reviewers may be reading the worktree, so no check may use it or reset it.
    pub is_active: Cell<bool>,
    /// The last fresh checkout, with its commit. It stays while the work is active, so that trials need no set-up.
    pub checkout: RefCell<Option<(CommitId, Checkout)>>,
    pub early_round: RefCell<Option<EarlyRound>>,
}

/// The first round of the final gate, which has run and has not been judged.
pub struct EarlyRound {
    pub terms: RoundTerms,
    pub round: CheckRound,
    /// The numbers of the round's checks.
    pub checks: Vec<usize>,
}

/// What a round of the final gate depends on. A round stands in for another only if all of this is the same.
#[derive(PartialEq, Eq)]
pub struct RoundTerms {
    pub commit: CommitId,
    pub base: CommitId,
    pub setup: Option<String>,
    pub run_commands: Commands,
    /// The round's own commands, with those of the criteria.
    pub commands: Vec<String>,
    pub threshold: PassThreshold,
    pub rewinds: u32,
}
