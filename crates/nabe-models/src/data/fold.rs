//! One split of the rows into those that train a model and those that test it.

/// The training rows and test rows of one fold. Both lists are sorted, and neither is empty.
pub struct Fold {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

impl Fold {
    /// The test rows, one fold after another.
    pub fn tested(folds: &[Self]) -> Vec<usize> {
        folds.iter().flat_map(|fold| &fold.test).copied().collect()
    }

    /// Splits the rows into equal periods of time. Rows with the same time stay together.
    pub fn periods(order: &[f64], count: usize) -> Vec<usize> {
        let mut sorted = order.to_vec();
        sorted.sort_by(f64::total_cmp);
        let earlier = |time: &f64| sorted.partition_point(|earlier| earlier < time);
        order.iter().map(|time| earlier(time) * count / order.len()).collect()
    }
}
