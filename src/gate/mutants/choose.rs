//! Orders mutants so that the first few are spread over the change. The same change always gets the same order.

use super::Mutant;

/// Returns up to `most` of the `candidates`, in the order in which to try them. Those whose ids are among `earlier`
/// come first. Each further one is on the line, in the file and of the kind that have had the fewest so far.
pub fn choose(mut candidates: Vec<Mutant>, earlier: &[u32], most: usize) -> Vec<Mutant> {
    let mut chosen: Vec<Mutant> = Vec::new();
    while chosen.len() < most {
        let rank = |mutant: &Mutant| {
            let in_file = || chosen.iter().filter(|other| other.file == mutant.file);
            let on_line = in_file().filter(|other| other.line() == mutant.line()).count();
            let of_kind = chosen.iter().filter(|other| other.kind == mutant.kind).count();
            // The id is a checksum, so it scatters the choice over a long file.
            (!earlier.contains(&mutant.id), on_line, in_file().count(), of_kind, mutant.kind, mutant.id)
        };
        let Some(best) = (0..candidates.len()).min_by_key(|index| rank(&candidates[*index])) else { break };
        chosen.push(candidates.swap_remove(best));
    }
    chosen
}
