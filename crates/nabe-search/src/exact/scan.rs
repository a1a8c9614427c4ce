//! The brute-force back end: every row gets its reference distance.

use std::sync::Arc;

use nabe_core::Result;

use crate::backend::{Backend, Plan, Request};
use crate::refine::{BoundQuality, BoundUnit, Refiner};

pub(crate) struct Scan;

impl Backend for Scan {
    fn name(&self) -> &'static str {
        "scan"
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>> {
        Ok(plan(request, |_, visit| visit(request.data.rows)))
    }
}

/// Measures every row that `candidates` visits for a query.
pub(crate) fn plan<'a>(
    request: &'a Request<'a>,
    candidates: impl Fn(usize, &mut dyn FnMut(&[u32])) + Send + Sync + 'a,
) -> Plan<'a> {
    let candidates = Arc::new(candidates);
    Plan::unordered(move || {
        let (mut refiner, candidates) =
            (Refiner::new(request, BoundUnit::Scaled(1.0)), candidates.clone());
        let (mut shortlist, mut list) = Default::default();
        Box::new(move |block, deliver| {
            for (at, queued) in block.iter().enumerate() {
                request.progress.check()?;
                refiner.start(queued.query, BoundQuality::default(), &mut shortlist, &mut list);
                candidates(queued.query, &mut |rows| {
                    rows.iter().for_each(|&row| list.push(row, 0.0, 0.0));
                });
                refiner.prune(&mut shortlist, &mut list);
                deliver(at, refiner.finish(&mut shortlist, &mut list));
            }
            Ok(())
        })
    })
}
