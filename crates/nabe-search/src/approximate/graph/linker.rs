//! Choosing a node's edges among its neighbours, and coding them.

use nabe_kernels::Isa;
use nabe_kernels::quantized::stored::{self, PANEL};
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::quantized::{Int16Matrix, edges};

use super::DEGREE;
use super::projected::Projected;
use crate::approximate::Ivf;

/// Each thread has its own.
pub(super) struct Linker<'a> {
    isa: Isa,
    deviations: &'a [f32],
    points: &'a Projected,
    differences: Vec<f32>,
    rounded: Int16Matrix,
    products: Vec<f64>,
    origin: edges::Point,
}

impl<'a> Linker<'a> {
    pub fn new(isa: Isa, deviations: &'a [f32], points: &'a Projected) -> Self {
        let (differences, products, origin) = Default::default();
        let rounded = Int16Matrix::new(isa, points.width);
        Self { isa, deviations, points, differences, rounded, products, origin }
    }

    /// Returns the squared length of the longest edge.
    pub fn link(&mut self, position: usize, near: &[u32], panels: &mut [Line]) -> f32 {
        let Self { isa, deviations, points, .. } = *self;
        let (origin, chosen) = (points.get(position), self.choose(position, near));
        self.origin.set(isa, origin, deviations);
        for (at, panel) in panels.chunks_exact_mut(panels.len() * PANEL / DEGREE).enumerate() {
            let ends = chosen.iter().skip(at * PANEL).take(PANEL);
            let extra = |end: u32| points.unseen(end as usize) - points.unseen(position);
            let ends = ends.map(|&end| (end, points.get(end as usize), extra(end)));
            self.origin.encode(isa, (origin, deviations), ends, panel);
        }
        let last = near
            .iter()
            .rfind(|it| chosen.contains(it))
            .map_or(origin, |&it| points.get(it as usize));
        stored::score(isa, (origin, false), last, (&[], 0.0))
    }

    /// Codes the edges to the rows of panel `at` from their centroid, which has no lift.
    pub fn link_centroid(&mut self, ivf: &Ivf, (at, largest): (usize, f32), panel: &mut [Line]) {
        let Self { isa, deviations, points, .. } = *self;
        let list = ivf.short.as_ref().map_or(0, |short| short.home(at * PANEL));
        let origin = points.centroid(list);
        let end = |position: usize| {
            (position as u32, points.get(position), points.unseen(position) + largest)
        };
        self.origin.set(isa, origin, deviations);
        let ends = (at * PANEL..ivf.occupied(list).end).take(PANEL).map(end);
        self.origin.encode(isa, (origin, deviations), ends, panel);
    }

    /// The candidates to which the fewest nearer ones offer a detour, with a shorter second step.
    /// Their edges point in many directions.
    fn choose(&mut self, position: usize, near: &[u32]) -> Vec<u32> {
        let Self { isa, points, differences, rounded, products, .. } = self;
        if near.len() <= DEGREE {
            return near.to_vec();
        }
        differences.clear();
        for &other in near {
            let pairs = points.get(other as usize).iter().zip(points.get(position));
            differences.extend(pairs.map(|(far, own)| far - own));
        }
        rounded.set_rows(differences);
        rounded.products(rounded, products);
        let halves = Vec::from_iter(products.iter().step_by(near.len() + 1).map(|it| it / 2.0));
        let mut ranked = Vec::with_capacity(near.len());
        isa.vectorise(
            #[inline(always)]
            || {
                for (at, products) in products.chunks_exact(near.len()).enumerate() {
                    // |a − b| < |a| where a·b > |b|² / 2.
                    let detours = products.iter().zip(&halves[..at]).filter(|it| it.0 > it.1);
                    ranked.push(detours.count() * near.len() + at);
                }
            },
        );
        ranked.select_nth_unstable(DEGREE);
        ranked[..DEGREE].sort_unstable();
        ranked[..DEGREE].iter().map(|rank| near[rank % near.len()]).collect()
    }
}
