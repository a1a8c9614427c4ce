//! The nearest values that only rise or only fall, by pooling adjacent violators.

/// Changes `values` as little as their weights allow, so that they move only with the sign of
/// `direction`. Their weighted mean stays the same.
pub(super) fn project(values: &mut [f64], weights: &[f64], direction: f64) {
    // Each pool has a mean, a weight and a length.
    let mut pools: Vec<(f64, f64, usize)> = Vec::with_capacity(values.len());
    for (&value, weight) in values.iter().zip(weights) {
        let mut pool = (value, weight.max(1e-12), 1);
        while let Some(last) = pools.pop_if(|last| direction * (pool.0 - last.0) < 0.0) {
            let weight = last.1 + pool.1;
            pool = (last.0 + (pool.0 - last.0) * (pool.1 / weight), weight, last.2 + pool.2);
        }
        pools.push(pool);
    }
    let pooled = pools.into_iter().flat_map(|pool| std::iter::repeat_n(pool.0, pool.2));
    values.iter_mut().zip(pooled).for_each(|(value, mean)| *value = mean);
}

#[cfg(test)]
mod tests {
    #[test]
    fn violators_become_their_weighted_mean() {
        let mut values = [1.0, 5.0, 2.0, 6.0];
        super::project(&mut values, &[1.0, 1.0, 2.0, 1.0], 1.0);
        assert_eq!(values, [1.0, 3.0, 3.0, 6.0]);
        super::project(&mut values, &[1.0; 4], -1.0);
        assert_eq!(values, [3.25; 4]);
    }
}
