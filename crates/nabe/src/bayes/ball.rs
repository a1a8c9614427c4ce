//! The k-th-neighbour density: k / (n · the volume of the ball that reaches a class's k-th row).

use std::f64::consts::PI;

use rand_chacha::ChaCha8Rng;
use statrs::function::gamma::ln_gamma;

use super::normals::patterns;
use super::{ClassSummary, Drawn, Likelihood};
use crate::data::Examples;
use crate::estimator::Ground;
use crate::features::Layout;
use crate::inspection::{Inspection, Names};
use crate::neighbors::{Ballot, Census, Cut, Geometry, Neighborhood};
use crate::search::Points;
use crate::spec::{BayesSpec, KnnSpec, Scale};
use crate::{Progress, Result};

pub(super) struct Balls {
    k: usize,
    /// The columns that vary, and what standardises each column.
    columns: Vec<usize>,
    scales: Vec<f64>,
    /// None for a class with no rows.
    classes: Vec<Option<Neighborhood>>,
}

impl Balls {
    pub fn new(spec: &BayesSpec, ground: Ground, progress: &dyn Progress) -> Result<Self> {
        let (all, width) = (ground.rows()?, ground.layout.numbers());
        let survey = all.survey();
        let scale = |(weight, &deviation): (&f64, &f64)| {
            if deviation > 0.0 { weight / deviation } else { 0.0 }
        };
        let scales: Vec<f64> =
            ground.layout.number_weights.iter().zip(&survey.deviation).map(scale).collect();
        let layout = Layout {
            classes: ground.layout.classes,
            number_weights: vec![1.0; width],
            ..Layout::default()
        };
        let numbers = Examples {
            points: all.points.numbers.clone().into(),
            layout: layout.into(),
            ..all.clone()
        };
        let class = |rows: Vec<usize>| {
            (!rows.is_empty())
                .then(|| neighborhood(&numbers.select(&rows), &scales, progress))
                .transpose()
        };
        let classes = all.by_class().into_iter().map(class).collect::<Result<_>>()?;
        Ok(Self {
            k: spec.k.unwrap_or(1),
            columns: (0..width).filter(|&column| scales[column] > 0.0).collect(),
            scales,
            classes,
        })
    }

    /// Adds to `logs` for rows that have just these columns.
    fn add_pattern(
        &self,
        queries: &Points,
        columns: &[usize],
        logs: &mut [&mut [f64]],
    ) -> Result<()> {
        let dimensions = columns.len() as f64;
        let unit_ball = dimensions / 2.0 * PI.ln()
            - ln_gamma(dimensions / 2.0 + 1.0)
            - columns.iter().map(|&c| self.scales[c].ln()).sum::<f64>();
        let mut scales = vec![0.0; self.scales.len()];
        columns.iter().for_each(|&column| scales[column] = self.scales[column]);
        let mut balls = vec![Vec::new(); queries.rows()];
        for class in &self.classes {
            let Some(complete) = class else {
                balls.iter_mut().for_each(|balls| balls.push((1.0, 0.0)));
                continue;
            };
            let partial = (columns.len() < self.columns.len())
                .then(|| neighborhood(&complete.rows, &scales, &()))
                .transpose()?;
            let k = self.k.min(complete.places().round() as usize).max(1);
            let measure = |ballots: Vec<Ballot>, balls: &mut Vec<(f64, f64)>| {
                let inside = &ballots[..Cut::at(&ballots, k).end];
                let radius = inside.last().map_or(f64::INFINITY, |last| last.distance);
                let mass = if radius > 0.0 {
                    k as f64
                } else {
                    inside.iter().map(|ballot| ballot.mass).sum()
                };
                balls.push((radius, mass / complete.places()));
            };
            partial.as_ref().unwrap_or(complete).poll(
                queries,
                k,
                balls.iter_mut().collect(),
                &measure,
                &(),
            )?;
        }
        for (balls, logs) in balls.iter().zip(logs) {
            // Balls of radius 0 are infinitely dense, and compare by their rows alone.
            let has_point = balls.iter().any(|ball| ball.0 == 0.0);
            for (&(radius, share), log) in balls.iter().zip(logs.iter_mut()) {
                *log += match (has_point, radius > 0.0) {
                    (true, true) => f64::NEG_INFINITY,
                    (true, false) => share.ln(),
                    (false, _) => share.ln() - unit_ball - dimensions * radius.ln(),
                };
            }
        }
        Ok(())
    }
}

fn neighborhood(rows: &Examples, scales: &[f64], progress: &dyn Progress) -> Result<Neighborhood> {
    let spec = KnnSpec { scale: Scale::None, ..KnnSpec::default() };
    let census = Census::of(&spec, rows);
    Neighborhood::new(
        Geometry::new(&spec, scales, rows, &census, progress)?,
        rows,
        &census,
        progress,
    )
}

impl Likelihood for Balls {
    fn add(&self, points: &Points, first: usize, logs: &mut [f64]) -> Result<()> {
        let mut logs: Vec<&mut [f64]> = logs.chunks_exact_mut(self.classes.len()).collect();
        let mut scratch = Vec::new();
        let cells = points.numbers.block(first..first + logs.len(), &mut scratch);
        for (present, rows) in patterns(cells, self.scales.len(), &self.columns)
            .into_iter()
            .filter(|(present, _)| !present.is_empty())
        {
            let columns: Vec<usize> = present.iter().map(|&at| self.columns[at]).collect();
            let queries =
                points.numbers.select(&rows.iter().map(|row| first + row).collect::<Vec<_>>());
            let mut own: Vec<&mut [f64]> =
                rows.iter().map(|&row| std::mem::take(&mut logs[row])).collect();
            self.add_pattern(&queries.into(), &columns, &mut own)?;
        }
        Ok(())
    }

    fn draw(
        &self,
        _: usize,
        _: &mut ChaCha8Rng,
        _: &mut Drawn,
    ) -> std::result::Result<(), &'static str> {
        Err("its estimate does not integrate to 1; qda, gmm and naive-bayes can generate")
    }

    fn describe(&self, _: &[ClassSummary], _: &Names, _: &mut Inspection) -> Option<f64> {
        None
    }
}
