//! From neighbours to a prediction, with the rules for ties.
//!
//! Invariant: the result depends on the voters' distances, answers and multiplicities, and never on
//! the order of tied voters.

use nabe_core::stats::{argmax, median, normalise, proportions};
use nabe_search::TIE;
use serde::{Deserialize, Serialize};

use crate::families::knn::Weights;

/// One row's vote, or that of identical rows of one class.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Voter {
    pub distance: f64,
    pub answer: f64,
    /// How many of the k neighbours it counts as.
    #[serde(rename = "mass")]
    pub multiplicity: f64,
}

/// Where the k-th neighbour falls among voters that are sorted by distance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cutoff {
    /// Voters before this one count in full.
    inside: usize,
    inside_count: f64,
    /// The end of the voters, from `inside` on, that are tied with the k-th and split the rest of
    /// k.
    pub end: usize,
    tied_count: f64,
    fraction: f64,
}

impl Cutoff {
    pub fn at(voters: &[Voter], k: usize) -> Self {
        let mut cutoff = Self::default();
        cutoff.move_to(voters, k);
        cutoff
    }

    /// Moves on to a larger k.
    #[inline]
    pub fn move_to(&mut self, voters: &[Voter], k: usize) {
        let wanted = k as f64 * (1.0 - TIE);
        if self.inside_count + self.tied_count < wanted && self.end < voters.len() {
            let mut filled = self.inside_count;
            let reaches = |voter: &&Voter| {
                filled += voter.multiplicity;
                filled >= wanted
            };
            let kth = voters[self.inside..].iter().find(reaches);
            let boundary = kth.unwrap_or(&voters[voters.len() - 1]).distance;
            while voters[self.inside].distance < boundary * (1.0 - TIE) {
                self.inside_count += voters[self.inside].multiplicity;
                self.inside += 1;
            }
            let is_tied = |voter: &&Voter| voter.distance <= boundary * (1.0 + TIE);
            (self.end, self.tied_count) = (self.inside, 0.0);
            for voter in voters[self.inside..].iter().take_while(is_tied) {
                self.end += 1;
                self.tied_count += voter.multiplicity;
            }
        }
        self.fraction = ((k as f64 - self.inside_count) / self.tied_count).min(1.0);
    }

    /// Each voter's unnormalised vote.
    pub fn votes(&self, voters: &[Voter], weights: Weights) -> Vec<f64> {
        let fraction = |at| if at < self.inside { 1.0 } else { self.fraction };
        (0..self.end)
            .map(|at| fraction(at) * vote_weight(&voters[at], voters[0].distance, weights))
            .collect()
    }
}

/// Returns a voter's weight. It is relative to the nearest distance, so that no magnitude
/// overflows.
#[inline]
fn vote_weight(voter: &Voter, nearest: f64, weights: Weights) -> f64 {
    let closeness = || if voter.distance == nearest { 1.0 } else { nearest / voter.distance };
    voter.multiplicity
        * match weights {
            Weights::Uniform => 1.0,
            Weights::Inverse => closeness(),
            Weights::InverseSquare => closeness().powi(2),
        }
}

#[derive(Clone, Debug)]
pub struct VoteCounter {
    /// The number of classes, or 0 for regression.
    classes: usize,
    totals: Vec<f64>,
    prior_ratios: Option<Vec<f64>>,
    /// Whether a regression takes the median.
    median: bool,
}

/// The summed votes of the voters that count in full, updated as k grows.
struct VoteSums {
    weights: Weights,
    counted: usize,
    sums: Vec<f64>,
    total: f64,
}

impl VoteCounter {
    pub fn new(classes: usize, totals: &[f64], prior_ratios: Option<&[f64]>) -> Self {
        let prior_ratios = prior_ratios.map(<[f64]>::to_vec);
        Self { classes, totals: totals.to_vec(), prior_ratios, median: false }
    }

    pub fn with_median(self, median: bool) -> Self {
        Self { median: median && self.classes == 0, ..self }
    }

    pub fn outputs(&self) -> usize {
        self.classes.max(1)
    }

    /// Returns the factor by which the priors multiply a vote for this answer.
    pub fn prior_ratio(&self, answer: f64) -> f64 {
        self.prior_ratios.as_ref().map_or(1.0, |prior_ratios| prior_ratios[answer as usize])
    }

    fn empty_sums(&self, weights: Weights) -> VoteSums {
        VoteSums { weights, counted: 0, sums: vec![0.0; self.outputs()], total: 0.0 }
    }

    /// Writes the probabilities or the regression value.
    pub fn vote(&self, voters: &[Voter], k: usize, weights: Weights, output: &mut [f64]) {
        self.count(voters, &Cutoff::at(voters, k), &mut self.empty_sums(weights), output);
    }

    /// Gives `visit` the output and the winner at each ascending k and, within it, each weighting,
    /// with their number in that order.
    #[inline]
    pub fn sweep(
        &self,
        voters: &[Voter],
        ks: &[usize],
        weightings: &[Weights],
        mut visit: impl FnMut(usize, &[f64], usize),
    ) {
        let mut partials =
            Vec::from_iter(weightings.iter().map(|&weights| self.empty_sums(weights)));
        let (mut output, mut cutoff) = (vec![0.0; self.outputs()], Cutoff::default());
        for (&k, first) in ks.iter().zip((0..).step_by(weightings.len())) {
            cutoff.move_to(voters, k);
            for (at, partial) in (first..).zip(&mut partials) {
                let winner = self.count(voters, &cutoff, partial, &mut output);
                visit(at, &output, winner);
            }
        }
    }

    /// The classes that these voters belong to, ascending, and the same vote among just those.
    pub fn among_voters(&self, voters: &[Voter]) -> (Vec<usize>, Self, Vec<Voter>) {
        let mut classes = Vec::from_iter(voters.iter().map(|voter| voter.answer as usize));
        classes.sort_unstable();
        classes.dedup();
        let pick = |all: &[f64]| classes.iter().map(|&class| all[class]).collect();
        let (totals, prior_ratios) = (pick(&self.totals), self.prior_ratios.as_deref().map(pick));
        let position =
            |answer: f64| classes.partition_point(|&class| class < answer as usize) as f64;
        let voters = voters.iter().map(|&it| Voter { answer: position(it.answer), ..it }).collect();
        let counter = Self { classes: classes.len(), totals, prior_ratios, median: false };
        (classes, counter, voters)
    }

    /// Votes like `vote`, continuing from the sums of a smaller k. Returns the winning class.
    #[inline]
    fn count(
        &self,
        voters: &[Voter],
        cutoff: &Cutoff,
        partial: &mut VoteSums,
        output: &mut [f64],
    ) -> usize {
        if self.median {
            let targets = voters.iter().map(|voter| voter.answer);
            output[0] = median(targets.zip(cutoff.votes(voters, partial.weights)));
            return 0;
        }
        let add = |sums: &mut [f64], voter: &Voter, fraction: f64| {
            let vote = fraction * vote_weight(voter, voters[0].distance, partial.weights);
            match self.classes {
                0 => sums[0] += vote * voter.answer,
                _ => sums[voter.answer as usize] += vote,
            }
            vote
        };
        let inside = voters[partial.counted..cutoff.inside].iter();
        partial.total += inside.map(|voter| add(&mut partial.sums, voter, 1.0)).sum::<f64>();
        partial.counted = cutoff.inside;
        output.copy_from_slice(&partial.sums);
        let tied = voters[cutoff.inside..cutoff.end].iter();
        let tied: f64 = tied.map(|voter| add(output, voter, cutoff.fraction)).sum();
        let total = (partial.total + tied).max(f64::MIN_POSITIVE);
        output.iter_mut().for_each(|sum| *sum /= total);
        if self.classes == 0 { 0 } else { self.pick_winner(&voters[..cutoff.end], output) }
    }

    /// Applies the priors, and raises the winner of a tie just above the others.
    #[inline]
    fn pick_winner(&self, voters: &[Voter], output: &mut [f64]) -> usize {
        if self.prior_ratios.is_some() || voters.is_empty() {
            self.apply_priors(output);
        }
        let first = argmax(output);
        let threshold = output[first] * (1.0 - TIE);
        if output.iter().filter(|&&vote| vote >= threshold).count() <= 1 {
            return first;
        }
        let mut tied_voters =
            voters.iter().filter(|voter| output[voter.answer as usize] >= threshold).peekable();
        let boundary = tied_voters.peek().map_or(0.0, |nearest| nearest.distance * (1.0 + TIE));
        let nearest = tied_voters
            .take_while(|voter| voter.distance <= boundary)
            .map(|voter| voter.answer as usize);
        let more_frequent = |a: usize, b: usize| {
            let differ = (self.totals[a] - self.totals[b]).abs() > TIE * self.totals[a];
            let larger = if self.totals[a] > self.totals[b] { a } else { b };
            if differ { larger } else { a.min(b) }
        };
        let winner = nearest.reduce(more_frequent).unwrap_or(first);
        output[winner] = output[first] * (1.0 + 1e-14);
        winner
    }

    /// Multiplies by the prior ratios. If no vote has any weight, the output is the priors.
    fn apply_priors(&self, output: &mut [f64]) {
        let reweight = |output: &mut [f64]| {
            let ratios = self.prior_ratios.iter().flatten();
            output.iter_mut().zip(ratios).for_each(|(vote, ratio)| *vote *= ratio)
        };
        reweight(output);
        if output.iter().all(|&vote| vote == 0.0) {
            output.copy_from_slice(&proportions(&self.totals));
            reweight(output);
        }
        normalise(output);
    }
}
