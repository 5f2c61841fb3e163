//! Where work comes from: tickets and plan files.
