//! Where work comes from: tickets and plan files.

pub mod markdown;
