//! A word that marks every row of a class, and hardly any other.

use foldhash::HashMap;
use nabe_core::features::TermKind;
use nabe_models::data::Examples;

use super::{MAX_LOSS_FRACTION, MIN_ROWS};

/// Returns the first word of each field that marks a class, with that class.
pub(super) fn markers(examples: &Examples) -> Vec<(u32, usize)> {
    let Some(sparse) = examples.points.sparse.as_ref().filter(|_| examples.layout.classes > 0)
    else {
        return Vec::new();
    };
    let (mut in_class, mut in_all) =
        (HashMap::<_, usize>::default(), HashMap::<_, usize>::default());
    for row in 0..examples.rows() {
        for &term in sparse.row(row).0 {
            *in_class.entry((term, examples.class(row))).or_default() += 1;
            *in_all.entry(term).or_default() += 1;
        }
    }
    let (sizes, terms) =
        (Vec::from_iter(examples.by_class().iter().map(Vec::len)), &examples.layout.terms);
    let marks = |(&(term, class), &count): (&(u32, usize), &usize)| {
        let (mistakes, smaller) = (
            sizes[class] + in_all[&term] - 2 * count,
            sizes[class].min(examples.rows() - sizes[class]),
        );
        // Among many classes, one may well have a word of its own.
        let is_large =
            smaller >= MIN_ROWS / 2 && (sizes.len() <= 10 || 10 * smaller >= examples.rows());
        let is_marked = mistakes as f64 <= MAX_LOSS_FRACTION * smaller as f64;
        (is_large && is_marked && terms.get(term).kind == TermKind::Word).then_some((term, class))
    };
    let mut found = Vec::from_iter(in_class.iter().filter_map(marks));
    found.sort_unstable_by_key(|it| (terms.get(it.0).field_index, *it));
    found.dedup_by_key(|it| terms.get(it.0).field_index);
    found
}
