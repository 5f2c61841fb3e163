//! Tests of the built binary, from outside. `harness` has the world that each of them runs in.
//!
//! They need only git and bash. Those that need another tool are ignored, and fail when run without it:
//! `cargo test --test e2e -- --ignored`.

mod harness;

mod adapters;
mod background;
mod budgets;
mod by_hand;
mod checkouts;
mod checkpoints;
mod commands;
mod crashes;
mod criteria;
mod delivery;
mod endings;
mod environments;
mod evidence;
mod factory;
mod follow;
mod formats;
mod gate;
mod goals;
mod hooks;
mod ideas;
mod implement;
mod inline;
mod issues;
mod limits;
mod main_checkout;
mod managed;
mod manual;
mod menu;
mod merge;
mod merge_rules;
mod metrics;
mod money;
mod parallel;
mod pipeline;
mod plans;
mod preflight;
mod presets;
mod privacy;
mod processes;
mod projects;
mod ratchet;
mod real;
mod receipts;
mod reference;
mod repositories;
mod resume;
mod review;
mod services;
mod settings;
mod settings_trust;
mod shell;
mod skill;
mod strangers;
mod task_states;
mod tickets;
mod tidy;
mod verbs;
mod verify;
mod visual;
mod writeback;
