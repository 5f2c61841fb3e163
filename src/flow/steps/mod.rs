//! One file for each step. A step may be entered again at any point, and goes on from the ledger.

mod checkpoint;
mod deliver;
mod goal;
mod implement;
mod plan;
mod review;
mod verify;
mod visual;
mod worktree;
