//! A failure is excused only with evidence.
