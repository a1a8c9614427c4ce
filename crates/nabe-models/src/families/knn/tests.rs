//! Votes that pool duplicates and rare values, against one voter for each row.

use nabe_core::table::{Cells, Column, Table};
use nabe_search::Hit;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::data::{Dataset, Examples, Roles, Settings, Task};

/// Builds rows with few distinct numbers, a category of many values, and weights that are mostly
/// small.
fn examples(task: Task, [grouped, ordered, weighted, many_values]: [bool; 4]) -> Examples {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut draw = |values: u32| Vec::from_iter((0..400).map(|_| rng.random_range(0..values)));
    let mut numbers = |name, values, map: fn(f64) -> f64| {
        Column::new(
            name,
            Cells::Numbers(draw(values).into_iter().map(|it| map(it.into())).collect()),
        )
    };
    let mut columns = vec![
        numbers("x", 12, |x| x * x),
        numbers("group", 9, |x| x),
        numbers("time", 30, |x| x),
        numbers("weight", 20, |x| if x < 2.0 { 1.5 } else { x * 1e-4 }),
        numbers("y", 3, |x| x),
    ];
    let shops = draw(if many_values { 120 } else { 2 }).into_iter().map(|it| Some(it.to_string()));
    columns.push(Column::new("shop", Cells::Categories(shops.collect())));
    let name = |wanted: bool, name: &str| wanted.then(|| name.to_owned());
    let roles = Roles {
        target: name(true, "y"),
        task: Some(task),
        ignore: ["group", "time", "weight"].map(String::from).into(),
        group: name(grouped, "group"),
        order: name(ordered, "time"),
        weight: name(weighted, "weight"),
        ..Roles::default()
    };
    let data = Dataset::new(Table::new(columns).unwrap(), &roles).unwrap();
    data.prepare(Default::default(), &Settings::default()).unwrap().examples
}

#[test]
fn leave_one_out_excludes_the_row_its_group_and_later_rows() {
    let cases = (0..16).map(|bits| [1, 2, 4, 8].map(|bit| bits & bit != 0));
    for (case, task) in
        cases.flat_map(|it| [Task::Classification, Task::Regression].map(|task| (it, task)))
    {
        let (rows, spec) = (examples(task, case), KnnSpec::default());
        let stats = TrainingStats::of(&spec, &rows);
        let preprocessor = Preprocessor::new(&spec, &[], &rows, &stats, &()).unwrap();
        let neighbors = NeighborIndex::new(preprocessor, &rows, &stats, &()).unwrap();
        assert!(!neighbors.index.duplicates().is_empty());
        let (counter, points) =
            (VoteCounter::new(rows.layout.classes, &rows.totals(), None), neighbors.index.points());
        let queries = Vec::from_iter((0..rows.rows()).step_by(17));
        for k in [1, 6, 70] {
            let voter_lists = neighbors.collect_left_out(&queries, k, &()).unwrap();
            for (voters, &own) in voter_lists.iter().zip(&queries) {
                let may_vote = |&row: &usize| {
                    row != own
                        && rows.groups.as_ref().is_none_or(|groups| groups[row] != groups[own])
                        && rows.order.as_ref().is_none_or(|order| order[row] < order[own])
                };
                let voter = |row: usize| {
                    let distance = neighbors.index.metric().between(points, own, points, row);
                    neighbors.voter(Hit { distance, row: row as u32 })
                };
                let mut all = Vec::from_iter((0..rows.rows()).filter(may_vote).map(voter));
                all.sort_by(|a, b| a.distance.total_cmp(&b.distance));
                for weights in [Weights::Uniform, Weights::Inverse] {
                    let [found, expected] = [voters, &all].map(|voters| {
                        let mut output = vec![0.0; counter.outputs()];
                        counter.vote(voters, k, weights, &mut output);
                        output
                    });
                    let agree = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-9);
                    assert!(agree, "{case:?}, {task}, k={k}, row {own}: {found:?}, {expected:?}");
                }
            }
        }
    }
}
