//! Running sums from which the metrics follow.

use crate::data::{DecisionRule, Examples, Metric, Objective};

/// Past this many rows the ranking for AUC is kept in rounded form, so memory stays bounded.
const MAX_RANKED: usize = 1 << 20;
/// The probability below which log loss stops growing.
const MIN_PROBABILITY: f64 = 1e-15;

#[derive(Clone, Debug, Default)]
pub struct MetricAccumulator {
    weight: f64,
    /// The weight of each true class, which may be one that the model does not have.
    pub actual: Vec<f64>,
    pub predicted: Vec<f64>,
    pub right: Vec<f64>,
    squares: f64,
    absolutes: f64,
    cost: f64,
    /// The summed log loss. For counts, it is half the Poisson deviance.
    log_loss: Option<f64>,
    /// The mean of the true regression values, and their sum of squares about it.
    target_moments: (f64, f64),
    rankings: Vec<Ranking>,
}

/// One class's probabilities, each with the weight of the other classes' rows and of its own.
#[derive(Clone, Debug)]
struct Ranking {
    class: usize,
    rows: Vec<(f64, [f64; 2])>,
}

/// The score that tuning compares: the metric, with ties broken by the squared error.
#[derive(Clone, Copy, Debug)]
pub struct TuningScore(f64, f64);

impl TuningScore {
    pub fn beats(self, other: Self) -> bool {
        let differ = |a: f64, b: f64| (a - b).abs() > 1e-9 * a.abs().max(b.abs());
        if differ(self.0, other.0) {
            self.0 > other.0
        } else {
            differ(self.1, other.1) && self.1 < other.1
        }
    }

    /// Returns the first of the best candidates.
    pub fn best<T>(candidates: impl IntoIterator<Item = (T, Self)>) -> Option<T> {
        let better =
            |best: (T, Self), next: (T, Self)| if next.1.beats(best.1) { next } else { best };
        candidates.into_iter().reduce(better).map(|best| best.0)
    }
}

impl MetricAccumulator {
    /// Keeps what the objective's metric needs, or what every metric needs if `all_metrics`.
    pub fn new(objective: &Objective, all_metrics: bool) -> Self {
        let zeros = vec![0.0; objective.classes];
        let ranked = |&class: &usize| {
            (all_metrics || objective.metric == Metric::Auc)
                && objective.positive.is_none_or(|only| only == class)
        };
        Self {
            actual: zeros.clone(),
            predicted: zeros.clone(),
            right: zeros,
            log_loss: match objective.classes {
                0 => objective.is_poisson(),
                _ => all_metrics || objective.metric == Metric::LogLoss,
            }
            .then_some(0.0),
            rankings: (0..objective.classes)
                .filter(ranked)
                .map(|class| Ranking { class, rows: Vec::new() })
                .collect(),
            ..Self::default()
        }
    }

    /// Accumulates the predictions for these rows.
    pub fn of(
        objective: &Objective,
        rule: DecisionRule,
        outputs: &[f64],
        truth: &Examples,
    ) -> Self {
        let mut accumulator = Self::new(objective, false);
        for (row, output) in outputs.chunks_exact(truth.layout.outputs()).enumerate() {
            let (target, weight) = (truth.targets[row], truth.weight(row));
            accumulator.add(objective, output, rule.decide(output), target, weight);
        }
        accumulator
    }

    #[inline]
    pub fn add(
        &mut self,
        objective: &Objective,
        output: &[f64],
        decided: usize,
        answer: f64,
        weight: f64,
    ) {
        if objective.classes == 0 {
            let (error, step) = (output[0] - answer, answer - self.target_moments.0);
            self.weight += weight;
            self.squares += weight * error * error;
            self.absolutes += weight * error.abs();
            if let Some(loss) = &mut self.log_loss {
                let mean = output[0].max(MIN_PROBABILITY * answer);
                let surprise = if answer == 0.0 { 0.0 } else { answer * (answer / mean).ln() };
                *loss += weight * (surprise - answer + mean);
            }
            self.target_moments.0 += step * weight / self.weight;
            self.target_moments.1 += weight * step * (answer - self.target_moments.0);
            return;
        }
        let class = answer as usize;
        let true_probability = output.get(class).copied().unwrap_or(0.0);
        self.add_decision(objective, output, true_probability, [class, decided], weight);
        let max_rows = MAX_RANKED / self.rankings.len().max(1);
        for ranking in &mut self.rankings {
            let split = if ranking.class == class { [0.0, weight] } else { [weight, 0.0] };
            ranking.rows.push((output[ranking.class], split));
            if ranking.rows.len() > max_rows.max(1 << 16) {
                ranking.round();
            }
        }
    }

    /// Adds a class prediction like `add`, but with no ranking for AUC, so `output` may leave out
    /// its zeros. `true_probability` is the true class's probability.
    #[inline]
    pub fn add_decision(
        &mut self,
        objective: &Objective,
        output: &[f64],
        true_probability: f64,
        [class, decided]: [usize; 2],
        weight: f64,
    ) {
        if class >= self.actual.len() {
            [&mut self.actual, &mut self.predicted, &mut self.right]
                .into_iter()
                .for_each(|sums| sums.resize(class + 1, 0.0));
        }
        self.weight += weight;
        self.actual[class] += weight;
        self.predicted[decided] += weight;
        self.right[class] += if decided == class { weight } else { 0.0 };
        self.squares += weight
            * (output.iter().map(|p| p * p).sum::<f64>() - 2.0 * true_probability + 1.0).max(0.0);
        if let Some(log_loss) = &mut self.log_loss {
            *log_loss -= weight * true_probability.max(MIN_PROBABILITY).ln();
        }
        if let Some(costs) = &objective.costs {
            self.cost += weight * costs.get(class * objective.classes + decided).unwrap_or(&1.0);
        }
    }

    /// The sums of both sets of rows, which must have the same classes.
    pub fn merge(mut self, other: &Self) -> Self {
        let step = other.target_moments.0 - self.target_moments.0;
        let fraction =
            if other.weight > 0.0 { other.weight / (self.weight + other.weight) } else { 0.0 };
        self.target_moments = (
            self.target_moments.0 + fraction * step,
            self.target_moments.1 + other.target_moments.1 + self.weight * fraction * step * step,
        );
        self.weight += other.weight;
        self.squares += other.squares;
        self.absolutes += other.absolutes;
        self.cost += other.cost;
        self.log_loss = self.log_loss.zip(other.log_loss).map(|(a, b)| a + b);
        for (sums, added) in [
            (&mut self.actual, &other.actual),
            (&mut self.predicted, &other.predicted),
            (&mut self.right, &other.right),
        ] {
            sums.resize(sums.len().max(added.len()), 0.0);
            sums.iter_mut().zip(added).for_each(|(sum, more)| *sum += more);
        }
        self.rankings
            .iter_mut()
            .zip(&other.rankings)
            .for_each(|(ranking, more)| ranking.rows.extend(&more.rows));
        self
    }

    pub fn tuning_score(&self, objective: &Objective) -> TuningScore {
        let score = self.score(objective.metric, objective.positive);
        TuningScore(if score.is_nan() { 0.0 } else { objective.metric.gain(score) }, self.squares)
    }

    /// Returns the metric, or NaN where the rows do not define it, such as AUC on rows of one
    /// class.
    pub fn score(&self, metric: Metric, positive: Option<usize>) -> f64 {
        let classes = 0..self.actual.len();
        match metric {
            Metric::Accuracy => self.right.iter().sum::<f64>() / self.weight,
            Metric::BalancedAccuracy => {
                mean(classes.map(|class| self.right[class] / self.actual[class]))
            }
            Metric::F1 => positive
                .map_or_else(|| mean(classes.map(|class| self.f1(class))), |class| self.f1(class)),
            Metric::Auc => mean(self.rankings.iter().map(Ranking::area)),
            Metric::LogLoss => self.log_loss.unwrap_or(f64::NAN) / self.weight,
            Metric::PoissonDeviance => 2.0 * self.score(Metric::LogLoss, positive),
            Metric::Brier => {
                self.squares / self.weight / if self.actual.len() == 2 { 2.0 } else { 1.0 }
            }
            Metric::Cost => self.cost / self.weight,
            Metric::Rmse => (self.squares / self.weight).sqrt(),
            Metric::Mae => self.absolutes / self.weight,
            Metric::R2 if self.target_moments.1 > 0.0 => 1.0 - self.squares / self.target_moments.1,
            Metric::R2 => f64::NAN,
        }
    }

    pub fn f1(&self, class: usize) -> f64 {
        2.0 * self.right[class] / (self.actual[class] + self.predicted[class])
    }
}

/// Returns the mean of the values that are not NaN.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values
        .filter(|value| !value.is_nan())
        .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

impl Ranking {
    /// Sorts the entries, and merges those with equal probabilities.
    fn merged(mut rows: Vec<(f64, [f64; 2])>) -> Vec<(f64, [f64; 2])> {
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        rows.dedup_by(|next, kept| {
            let equal = next.0 == kept.0;
            if equal {
                kept.1 = [kept.1[0] + next.1[0], kept.1[1] + next.1[1]];
            }
            equal
        });
        rows
    }

    /// Rounds the probabilities to steps of 1/256 in the log odds, which leaves some 20,000 entries
    /// at most.
    fn round(&mut self) {
        for (p, _) in &mut self.rows {
            let odds = ((*p / (1.0 - *p).max(0.0)).ln().clamp(-40.0, 36.0) * 256.0).round() / 256.0;
            *p = 1.0 / (1.0 + (-odds).exp());
        }
        self.rows = Self::merged(std::mem::take(&mut self.rows));
    }

    fn area(&self) -> f64 {
        let (mut negatives, mut positives, mut ordered) = (0.0, 0.0, 0.0);
        for (_, [other, positive]) in Self::merged(self.rows.clone()) {
            ordered += positive * (negatives + other / 2.0);
            (negatives, positives) = (negatives + other, positives + positive);
        }
        ordered / (negatives * positives)
    }
}
