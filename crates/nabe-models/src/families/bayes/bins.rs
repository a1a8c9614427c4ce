//! Supervised discretisation: split where the class entropy falls most, while the information gain
//! exceeds the cost of encoding the cut (Fayyad and Irani's minimum description length rule).

use nabe_core::stats::entropy;

use crate::data::Examples;

#[derive(Clone, Copy)]
struct Cell {
    value: f64,
    class: usize,
    weight: f64,
}

/// The column's minimum, cut points and maximum.
pub(super) fn edges(examples: &Examples, column: usize) -> Vec<f64> {
    let cell = |row| Cell {
        value: examples.points.numbers.get(row, column),
        class: examples.class(row),
        weight: examples.weight(row),
    };
    let mut cells: Vec<Cell> =
        (0..examples.rows()).map(cell).filter(|cell| !cell.value.is_nan()).collect();
    cells.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    let (Some(first), Some(last)) = (cells.first(), cells.last()) else { return vec![0.0; 2] };
    let (mut edges, mut pending) = (vec![first.value, last.value], vec![&cells[..]]);
    while let Some(cells) = pending.pop() {
        if let Some(at) = worthwhile_cut(cells, examples.layout.classes) {
            // Just off the middle, so that a value that falls there keeps its side in any unit.
            // Halving first keeps the difference from overflowing.
            let (low, high) = (cells[at - 1].value / 2.0, cells[at].value / 2.0);
            edges.push(2.0 * (low + (high - low) * (0.5 + 1e-7)));
            pending.extend([&cells[..at], &cells[at..]]);
        }
    }
    edges.sort_by(f64::total_cmp);
    edges
}

fn counts(cells: &[Cell], classes: usize) -> Vec<f64> {
    let mut counts = vec![0.0; classes];
    cells.iter().for_each(|cell| counts[cell.class] += cell.weight);
    counts
}

fn worthwhile_cut(cells: &[Cell], classes: usize) -> Option<usize> {
    let all = counts(cells, classes);
    let at = best_cut(cells, &all)?;
    let sides = [counts(&cells[..at], classes), counts(&cells[at..], classes)];
    let size = |counts: &[f64]| counts.iter().sum::<f64>();
    let class_count = |counts: &[f64]| counts.iter().filter(|&&count| count > 0.0).count() as f64;
    let gain = |scale: &dyn Fn(&[f64]) -> f64| {
        scale(&all) * entropy(&all)
            - sides.iter().map(|side| scale(side) * entropy(side)).sum::<f64>()
    };
    let class_sets = class_count(&all) * 3f64.ln() + (-2.0 * 3f64.powf(-class_count(&all))).ln_1p();
    (gain(&size) > (size(&all) - 1.0).max(1.0).ln() + class_sets - gain(&class_count)).then_some(at)
}

/// The split with the least entropy left. Each step changes one class's term of each side.
fn best_cut(cells: &[Cell], all: &[f64]) -> Option<usize> {
    let term = |count: f64| if count > 0.0 { count * count.ln() } else { 0.0 };
    let total: f64 = all.iter().sum();
    let mut below = vec![0.0; all.len()];
    let mut terms: Vec<f64> = all.iter().map(|&count| term(count)).collect();
    let (mut sum, mut size, mut best) = (terms.iter().sum::<f64>(), 0.0, None::<(f64, usize)>);
    for (at, pair) in cells.windows(2).enumerate() {
        let Cell { class, weight, value } = pair[0];
        below[class] += weight;
        size += weight;
        let changed = term(below[class]) + term(all[class] - below[class]);
        sum += changed - std::mem::replace(&mut terms[class], changed);
        if value < pair[1].value {
            let remaining = term(size) + term(total - size) - sum;
            if best.is_none_or(|(lowest, _)| remaining < lowest - 1e-9 * total) {
                best = Some((remaining, at + 1));
            }
        }
    }
    best.map(|best| best.1)
}
