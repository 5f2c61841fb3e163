//! Where work comes from: tickets and plan files.

pub mod linear;
pub mod markdown;
