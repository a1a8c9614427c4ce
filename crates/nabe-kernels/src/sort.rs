//! Sorting a short list by counting, which has no branch to mispredict.

use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch};

/// Beyond this length, the quadratic cost of counting outgrows a comparison sort.
const MOST: usize = 128;

/// Sorts `items` by `key`. `rough` must be a number that never falls where the key rises.
pub fn sort_short<T: Copy, K: Ord>(
    isa: Isa,
    items: &mut [T],
    spare: &mut Vec<T>,
    rough: impl Fn(&T) -> f32,
    key: impl Fn(&T) -> K,
) {
    let count = items.len();
    if !(2..=MOST).contains(&count) {
        return items.sort_unstable_by_key(key);
    }
    // An item's position replaces its number's last bits, so that no two are equal.
    let bits = |item: &T| {
        f32::MIN_POSITIVE.max(rough(item)).to_bits().min(f32::MAX.to_bits()) & !(MOST as u32 - 1)
    };
    let mut marks = [f32::NAN; MOST];
    for (at, (mark, item)) in marks.iter_mut().zip(&*items).enumerate() {
        *mark = f32::from_bits(bits(item) | at as u32);
    }
    let mut places = [0; MOST];
    count_smaller(isa, &marks[..count.next_multiple_of(WIDEST)], &mut places[..count]);
    spare.clear();
    spare.extend_from_slice(items);
    spare.iter().zip(places).for_each(|(&item, place)| items[usize::from(place)] = item);
    // Only items with nearly the same number can still be out of order.
    if !items.is_sorted_by_key(&key) {
        let near = |a: &T, b: &T| bits(a) == bits(b);
        items.chunk_by_mut(near).for_each(|run| run.sort_unstable_by_key(&key));
    }
}

fn count_smaller(isa: Isa, marks: &[f32], places: &mut [u8]) {
    dispatch!(isa, V => for (place, &mark) in places.iter_mut().zip(marks) {
        let mut count = 0;
        for others in marks.chunks_exact(V::COUNT) {
            count += V::load(others).at_most(V::splat(mark)).count_ones();
        }
        *place = count as u8 - 1;
    });
}
