//! The initialisation of a mixture. Given the same random numbers, it matches scikit-learn's.

use nabe_core::Result;
use nabe_core::stats::{ColumnStats, normalise};
use nabe_core::table::Arrays;
use strum::{Display, EnumString, VariantNames};

use super::arrays::{NAMES, shapes};
use super::{MixtureParameters, MixtureRows, MixtureSpec};
use crate::data::Examples;
use crate::optimise::KMeans;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Start {
    /// The clusters of k-means.
    #[default]
    Kmeans,
    /// The k-means++ seeds, without running k-means.
    Seeds,
    /// Random responsibilities.
    Random,
    /// Random rows.
    Rows,
}

impl MixtureSpec {
    pub(super) fn first_guess(
        self,
        rows: &MixtureRows,
        examples: &Examples,
        draw: &mut dyn FnMut() -> f64,
    ) -> Result<MixtureParameters> {
        let (layout, mut stated, mut is_whole) = (&examples.layout, Arrays::default(), true);
        for (name, shape) in NAMES.into_iter().zip(shapes(self.components, self.covariance, layout))
        {
            match layout.stated.shaped(&format!("start.{name}"), &shape)? {
                None if !shape.contains(&0) => is_whole = false,
                values => stated = stated.with(name, &shape, values.unwrap_or_default().to_vec()),
            }
        }
        let mut all = Arrays::default();
        if !is_whole {
            all = rows
                .start(&self.responsibilities(rows, examples, draw)?, self.components)?
                .arrays(layout);
        }
        all.extend(&stated);
        MixtureParameters::of(&all, self.covariance, layout)
    }

    fn responsibilities(
        self,
        rows: &MixtureRows,
        examples: &Examples,
        draw: &mut dyn FnMut() -> f64,
    ) -> Result<Vec<f64>> {
        let (length, count) = (examples.rows(), self.components);
        nabe_core::memory::require_per_row("starting a mixture of", length, 16 * count)?;
        let mut all = vec![0.0; length * count];
        let any_row = |uniform: f64| (uniform * length as f64) as usize;
        let clusters = match self.start {
            Start::Random => {
                all.fill_with(draw);
                all.chunks_exact_mut(count).for_each(normalise);
                return Ok(all);
            }
            Start::Rows => Vec::from_iter((0..count).map(|_| vec![any_row(draw())])),
            Start::Kmeans | Start::Seeds => {
                let flat =
                    examples.layout.flattened(&examples.points, &examples.column_stats().mean)?;
                let (width, mut scratch) = (flat.width(), Vec::new());
                let columns = (0..width).map(|at| (at, 0.0, 1.0)).collect();
                let kmeans =
                    KMeans::new(flat.block(0..length, &mut scratch), width.max(1), columns);
                let (first, tries) = (any_row(draw()), 2 + (count as f64).ln() as usize);
                let seeds = kmeans.seeds(first, (count, tries), draw, rows.progress)?;
                let variance: f64 =
                    ColumnStats::of(&flat, None).deviation.iter().map(|it| it * it).sum();
                let iterations = if self.start == Start::Kmeans { 301 } else { 0 };
                kmeans.clusters(
                    &seeds,
                    (iterations, 1e-4 * variance / width as f64),
                    rows.progress,
                )?
            }
        };
        for (component, members) in clusters.iter().enumerate() {
            members.iter().for_each(|row| all[row * count + component] = 1.0);
        }
        Ok(all)
    }
}
