//! Choosing a node's edges among its neighbours, and coding them.

use nabe_kernels::quantized::stored::{self, PANEL};
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::quantized::{Int16Matrix, edges};
use nabe_kernels::{Isa, prefetch};

use super::projected::Projected;
use super::{DEGREE, entries};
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

    /// Gives the edges from a list's centroid, which has no lift, to its panels' means and to its rows.
    pub fn link_list(&mut self, ivf: &Ivf, list: usize, largest: f32) -> [Vec<Line>; 2] {
        let Self { isa, deviations, points, .. } = *self;
        let mut positions = Vec::from_iter(ivf.occupied(list).map(|at| at as u32));
        entries::sort_into_panels(isa, points, &mut positions);
        let means = Vec::from_iter(positions.chunks(PANEL).map(|it| entries::mean(points, it)));
        let to_means = Vec::from_iter((0..).zip(&means).map(|(at, mean)| (at, &mean[..], 0.0)));
        let to_row =
            |&at: &u32| (at, points.get(at as usize), points.unseen(at as usize) + largest);
        let (origin, size) = (points.centroid(list), edges::panel_lines(points.width));
        self.origin.set(isa, origin, deviations);
        [to_means, positions.iter().map(to_row).collect()].map(|ends| {
            let mut lines = vec![[0; PANEL]; ends.len().div_ceil(PANEL) * size];
            for (ends, panel) in ends.chunks(PANEL).zip(lines.chunks_mut(size)) {
                self.origin.encode(isa, (origin, deviations), ends.iter().copied(), panel);
            }
            lines
        })
    }

    /// The candidates to which the fewest nearer ones offer a detour, with a shorter second step.
    /// Their edges point in many directions.
    fn choose(&mut self, position: usize, near: &[u32]) -> Vec<u32> {
        let Self { isa, points, differences, rounded, products, .. } = self;
        if near.len() <= DEGREE {
            return near.to_vec();
        }
        differences.resize(near.len() * points.width, 0.0);
        isa.vectorise(
            #[inline(always)]
            || {
                let (own, mut upcoming) = (points.get(position), near.iter().skip(2));
                for (&other, to) in near.iter().zip(differences.chunks_exact_mut(points.width)) {
                    prefetch(upcoming.next().map_or(own, |&next| points.get(next as usize)));
                    let pairs = points.get(other as usize).iter().zip(own);
                    to.iter_mut().zip(pairs).for_each(|(to, (far, own))| *to = far - own);
                }
            },
        );
        rounded.set_rows(differences);
        rounded.lower_gram(products);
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
