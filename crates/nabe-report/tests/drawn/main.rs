//! Pictures and pages, read back from their SVG, their pixels and a browser.

mod browser;
mod pages;
mod pictures;

use nabe::{Dataset, Roles, Settings};
use nabe_io::Options;

const PENGUINS: &str = include_str!("../../../../examples/penguins.csv");

fn dataset(csv: &str, target: &str) -> Dataset {
    let (mut options, mut roles) = (Options::default(), Roles::default());
    (options.target, roles.target) = (Some(target.into()), Some(target.into()));
    Dataset::new(nabe_io::read_bytes("data.csv", csv.into(), &options).unwrap().table, &roles)
        .unwrap()
}

/// A table whose target is `y`.
fn table(header: &str, rows: usize, row: impl FnMut(usize) -> String) -> Dataset {
    dataset(&format!("{header}\n{}\n", Vec::from_iter((0..rows).map(row)).join("\n")), "y")
}

/// Markup and control codes in every place that data can put them.
fn unruly() -> Dataset {
    table("<script>a,b&c\u{1b}[31m,y", 60, |n| {
        let class = if n % 7 > 3 { "<img src=x>" } else { "b'\u{ffff}\u{7}" };
        format!("{}.5,{}.5,{class}", n % 7, n % 5)
    })
}

fn report(data: &Dataset) -> String {
    let (specs, settings) = (["knn".parse().unwrap()], Settings::default());
    let comparison = nabe::compare(data, &specs, None, &settings, &()).unwrap();
    nabe_report::report(data, &comparison, "<b>.csv", "nabe compare '<b>.csv'", &settings, &())
        .unwrap()
}
