//! Rows made ready for search.

use rayon::prelude::*;

use super::{Hit, Points, Reach, Space, TIE};
use crate::{Progress, Result};

pub(crate) struct Index {
    points: Points,
    space: Space,
}

impl Index {
    pub fn new(points: Points, space: Space, progress: &dyn Progress) -> Result<Self> {
        Self::unmerged(points, space, progress)
    }

    pub fn unmerged(points: Points, space: Space, progress: &dyn Progress) -> Result<Self> {
        progress.check()?;
        Ok(Self { points, space })
    }

    pub fn points(&self) -> &Points {
        &self.points
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn twins(&self, _row: u32) -> &[u32] {
        &[]
    }

    pub fn has_twins(&self) -> bool {
        false
    }

    pub fn path(&self) -> &'static str {
        "scan"
    }

    pub fn search<S: Send>(
        &self,
        queries: &Points,
        reach: Reach,
        allow: Option<&(dyn Fn(usize, u32) -> bool + Sync)>,
        slots: Vec<S>,
        visit: &(dyn Fn(usize, &[Hit], S) + Sync),
        progress: &dyn Progress,
    ) -> Result<()> {
        slots.into_par_iter().enumerate().try_for_each(|(query, slot)| {
            progress.check()?;
            let distance = |row| self.space.distance(queries, query, &self.points, row as usize);
            let mut hits: Vec<_> = (0..self.points.rows() as u32)
                .filter(|&row| allow.is_none_or(|allow| allow(query, row)))
                .map(|row| Hit { distance: distance(row), row })
                .collect();
            hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            let limit = match reach {
                Reach::Nearest(k) => {
                    hits.get(k.max(1) - 1).map_or(f64::INFINITY, |hit| hit.distance * (1.0 + TIE))
                }
                Reach::Within(radius) => radius,
            };
            hits.retain(|hit| hit.distance <= limit);
            visit(query, &hits, slot);
            progress.advance(1);
            Ok(())
        })
    }
}
