//! The brute-force back end: every row gets its reference distance.

use super::backend::{Backend, Plan, Request};
use super::refine::{BoundQuality, BoundUnit};

pub(super) struct Scan;

impl Backend for Scan {
    fn name(&self) -> &'static str {
        "scan"
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Plan<'a> {
        Plan::unordered(move || {
            let mut refiner = request.refiner(BoundUnit::Times(1.0));
            let (mut shortlist, mut list) = Default::default();
            Box::new(move |block, deliver| {
                for (at, queued) in block.iter().enumerate() {
                    request.progress.check()?;
                    refiner.start(queued.query, BoundQuality::default(), &mut shortlist, &mut list);
                    request.data.rows.iter().for_each(|&row| list.push(row, 0.0, 0.0));
                    refiner.prune(&mut shortlist, &mut list);
                    deliver(at, refiner.finish(&mut shortlist, &mut list));
                }
                Ok(())
            })
        })
    }
}
