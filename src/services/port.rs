//! Chooses a free loopback port, and reserves it for a run.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;

use super::preconditions::must_be_unfinished;
use super::probe;
use crate::model::{Kind, Problem, Run};
use crate::process;
use crate::store::Store;
use crate::store::ports::{self, Reservation};

/// The ports to choose from. They lie above those that development tools favour, and those that browsers refuse.
const PORTS: RangeInclusive<u16> = 20_000..=65_535;
const MAX_PORTS_PER_RUN: usize = 100;

/// Returns a port on which nothing listens and which no run has reserved, and reserves it for `run`. The reservations
/// of all runs are kept in the folder `state`.
pub async fn reserve_port(store: &Store, run: &Run, state: Option<&Path>) -> Result<u16> {
    must_be_unfinished(run)?;
    let state = state.ok_or_else(|| {
        Problem::failed("there is no folder to record the port in").hint("set HOME or XDG_STATE_HOME")
    })?;
    let mut reserved = ports::lock(state).await?;
    let own_count = reserved.items.iter().filter(|reservation| reservation.run == store.folder).count();
    if own_count >= MAX_PORTS_PER_RUN {
        let problem =
            Problem::new(Kind::Refused, format!("{} has {MAX_PORTS_PER_RUN} ports already", run.name));
        return Err(problem.hint("use one of them, or free them all with `autopilot runtime-stop`").into());
    }
    // Other users of the machine have reservations of their own. A random start makes a collision with them unlikely.
    let offset = RandomState::new().hash_one(&store.folder) as usize;
    let port = candidates(&process::ephemeral_ports(), offset)
        .filter(|port| reserved.items.iter().all(|reservation| reservation.port != *port))
        .find(|port| is_free(*port))
        .ok_or_else(|| {
            Problem::failed("no loopback port can be bound").hint("check that this shell may use the network")
        })?;
    reserved.items.push(Reservation { port, run: store.folder.clone() });
    reserved.save()?;
    Ok(port)
}

/// Returns every port in the order in which to try them, starting at `offset`. Ephemeral ports come last, because an
/// outgoing connection may take such a port before the service binds it.
fn candidates(ephemeral: &RangeInclusive<u16>, offset: usize) -> impl Iterator<Item = u16> {
    let (mut last, mut first): (Vec<u16>, Vec<u16>) = PORTS.partition(|port| ephemeral.contains(port));
    for ports in [&mut first, &mut last] {
        let start = offset.checked_rem(ports.len()).unwrap_or(0);
        ports.rotate_left(start);
    }
    first.into_iter().chain(last)
}

/// Whether the port can be bound and takes no connection. A bind alone would miss a listener on `::1`, and on macOS
/// a listener on all addresses.
fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() && probe::listener(port).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_port_is_tried_and_the_ephemeral_ones_last() {
        for offset in [0, 12_767, usize::MAX] {
            let ports: Vec<u16> = candidates(&(32_768..=60_999), offset).collect();
            assert!(ports.iter().map(|port| (32_768..=60_999).contains(port)).is_sorted());
            assert_eq!(ports.len(), PORTS.len());
        }
        assert_eq!(candidates(&(1024..=65_535), 5).next(), Some(20_005));
    }

    #[test]
    fn a_port_with_a_listener_is_not_free() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        assert!(!is_free(listener.local_addr().unwrap().port()));
    }
}
