//! How a stage of the gate stops an attempt.

use crate::model::Rejection;

/// Why a stage of the gate did not let the attempt through.
pub enum Halt {
    Rejected(Rejection),
    /// The driver could not judge. No attempt is spent.
    Failed(anyhow::Error),
}

impl From<Rejection> for Halt {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}
