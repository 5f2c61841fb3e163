//! The scheduler: the one rule for which work may start, for a plan's tasks and a factory's jobs alike. It
//! knows only a graph of nodes, and nothing of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A piece of work. Nodes are given in the order in which they are preferred.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// The positions of the nodes that have to be done first.
    pub needs: Vec<usize>,
    pub standing: Standing,
    /// No other node may run while this one does.
    pub alone: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Open,
    Running,
    Done,
    /// The node will not start, and so the nodes that need it cannot start either.
    Stuck,
}

/// Returns the positions of the nodes to start now, so that at most `slots` run.
pub fn starts(nodes: &[Node], slots: usize) -> Vec<usize> {
    let running: Vec<&Node> = nodes.iter().filter(|node| node.standing == Standing::Running).collect();
    if running.iter().any(|node| node.alone) {
        return Vec::new();
    }
    let is_done = |need: &usize| nodes.get(*need).is_some_and(|need| need.standing == Standing::Done);
    let ready = || {
        (0..nodes.len())
            .filter(|&n| nodes[n].standing == Standing::Open && nodes[n].needs.iter().all(is_done))
    };
    let free = slots.saturating_sub(running.len());
    // If a ready node has to run alone, start no other node, or the lone one might wait for ever.
    match ready().find(|&n| nodes[n].alone) {
        Some(lone) if running.is_empty() && free > 0 => vec![lone],
        Some(_) => Vec::new(),
        None => ready().take(free).collect(),
    }
}

/// Returns the nodes that are not done and can still get done, in the order in which one slot would take
/// them.
pub fn sequence(nodes: &[Node]) -> Vec<usize> {
    let mut dependants = vec![Vec::new(); nodes.len()];
    let mut waits = vec![0; nodes.len()];
    for (n, node) in nodes.iter().enumerate().filter(|(_, node)| node.standing == Standing::Open) {
        for &need in node.needs.iter().filter(|&&need| nodes[need].standing != Standing::Done) {
            dependants[need].push(n);
            waits[n] += 1;
        }
    }
    let is_free =
        |n: &usize| waits[*n] == 0 && matches!(nodes[*n].standing, Standing::Open | Standing::Running);
    // A running node may take any time, so the nodes that wait for it come last.
    let priority = |n: usize| Reverse((nodes[n].standing == Standing::Running, n));
    let mut free: BinaryHeap<_> = (0..nodes.len()).filter(is_free).map(priority).collect();
    let mut sequence = Vec::new();
    while let Some(Reverse((_, n))) = free.pop() {
        sequence.push(n);
        for &dependant in &dependants[n] {
            waits[dependant] -= 1;
            if waits[dependant] == 0 {
                free.push(priority(dependant));
            }
        }
    }
    sequence
}

/// Returns cycles among the open nodes. No two of them share a node, and each node in a cycle needs the next.
pub fn cycles(nodes: &[Node]) -> Vec<Vec<usize>> {
    let as_if_done = |node: &Node| match node.standing {
        Standing::Open => node.clone(),
        _ => Node { standing: Standing::Done, ..Node::default() },
    };
    let mut is_left: Vec<bool> = nodes.iter().map(|node| node.standing == Standing::Open).collect();
    for n in sequence(&nodes.iter().map(as_if_done).collect::<Vec<_>>()) {
        is_left[n] = false;
    }
    // Each node that is left needs another such node, so following the needs always leads into a cycle.
    let mut cycles = Vec::new();
    let mut is_seen = vec![false; nodes.len()];
    for start in (0..nodes.len()).filter(|n| is_left[*n]) {
        let mut path = Vec::new();
        let mut at = start;
        while !is_seen[at] {
            is_seen[at] = true;
            path.push(at);
            at = nodes[at].needs.iter().copied().find(|need| is_left[*need]).unwrap_or(at);
        }
        if let Some(first) = path.iter().position(|n| *n == at) {
            cycles.push(path.split_off(first));
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    /// A graph without cycles, and for each node whether it will fail.
    fn graph() -> impl Strategy<Value = Vec<(Node, bool)>> {
        let node = (
            prop::collection::vec(any::<Index>(), 0..3),
            prop::bool::weighted(0.1),
            prop::bool::weighted(0.1),
        );
        prop::collection::vec(node, 0..30).prop_map(|all| {
            let node = |(n, (needs, alone, fails)): (usize, (Vec<Index>, bool, bool))| {
                let needs =
                    if n == 0 { Vec::new() } else { needs.iter().map(|need| need.index(n)).collect() };
                (Node { needs, alone, ..Node::default() }, fails)
            };
            all.into_iter().enumerate().map(node).collect()
        })
    }

    #[test]
    fn a_cycle_and_an_unknown_need_start_nothing() {
        let needing = |need| Node { needs: vec![need], ..Node::default() };
        assert_eq!(starts(&[needing(1), needing(0), needing(9), Node::default()], 4), [3]);
    }

    proptest! {
            #![proptest_config(crate::model::seeded())]

            #[test]
            fn all_that_can_run_runs_once_and_in_order(
                graph in graph(),
                slots in 1..6_usize,
                endings in prop::collection::vec(any::<Index>(), 30),
            ) {
                let (mut nodes, fails): (Vec<Node>, Vec<bool>) = graph.into_iter().unzip();
                let mut running = Vec::new();
    let mut endings = endings.into_iter();
                let is_ready = |nodes: &[Node], n: usize| {
                    nodes[n].standing == Standing::Open && nodes[n].needs.iter().all(|&need| nodes[need].standing == Standing::Done)
                };
                loop {
                    for n in starts(&nodes, slots) {
                        prop_assert!(is_ready(&nodes, n));
                        nodes[n].standing = Standing::Running;
                        running.push(n);
                    }
                    prop_assert!(running.len() <= slots);
                    let has_lone = running.iter().any(|&n| nodes[n].alone);
                    prop_assert!(!has_lone || running.len() == 1);
                    // A slot stays free only if no node is ready, or for the sake of a node that has to run
                    // alone.
                    let waiting: Vec<usize> = (0..nodes.len()).filter(|&n| is_ready(&nodes, n)).collect();
                    prop_assert!(
                        running.len() == slots || waiting.is_empty() || has_lone
                            || (!running.is_empty() && waiting.iter().any(|&n| nodes[n].alone))
                    );
                    if running.is_empty() {
                        break;
                    }
                    let n = running.swap_remove(endings.next().unwrap().index(running.len()));
                    nodes[n].standing = if fails[n] { Standing::Stuck } else { Standing::Done };
                }
                for node in nodes.iter().filter(|node| node.standing == Standing::Open) {
                    prop_assert!(node.needs.iter().any(|&need| nodes[need].standing != Standing::Done));
                }
            }
        }
}
