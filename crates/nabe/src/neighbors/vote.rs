//! From neighbours to a prediction, with the rules for ties.
//!
//! Invariant: the result depends on the ballots' distances, answers and masses, and never on the
//! order of ballots that are tied.

use serde::{Deserialize, Serialize};

use crate::search::TIE;
use crate::spec::Weights;
use crate::stats::{argmax, normalise, shares};

/// One row's vote, or that of identical rows of one class.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub distance: f64,
    pub answer: f64,
    /// The places that it fills.
    pub mass: f64,
}

/// Where the k-th place falls among ballots that are sorted by distance.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cut {
    /// Ballots before this one count in full.
    inside: usize,
    inside_mass: f64,
    /// Those from `inside` up to here are tied with the k-th, and share the places left.
    pub end: usize,
    tied_mass: f64,
    fraction: f64,
}

impl Cut {
    pub fn at(ballots: &[Ballot], k: usize) -> Self {
        let mut cut = Self::default();
        cut.move_to(ballots, k);
        cut
    }

    /// Moves on to a larger k.
    #[inline]
    pub fn move_to(&mut self, ballots: &[Ballot], k: usize) {
        let wanted = k as f64 * (1.0 - TIE);
        if self.inside_mass + self.tied_mass < wanted && self.end < ballots.len() {
            let mut filled = self.inside_mass;
            let reaches = |ballot: &&Ballot| {
                filled += ballot.mass;
                filled >= wanted
            };
            let edge = ballots[self.inside..]
                .iter()
                .find(reaches)
                .unwrap_or(&ballots[ballots.len() - 1])
                .distance;
            while ballots[self.inside].distance < edge * (1.0 - TIE) {
                self.inside_mass += ballots[self.inside].mass;
                self.inside += 1;
            }
            let tied = ballots[self.inside..]
                .iter()
                .take_while(|ballot| ballot.distance <= edge * (1.0 + TIE));
            (self.end, self.tied_mass) =
                tied.fold((self.inside, 0.0), |(end, mass), ballot| (end + 1, mass + ballot.mass));
        }
        self.fraction = ((k as f64 - self.inside_mass) / self.tied_mass).min(1.0);
    }

    /// Each ballot's vote before the votes are divided by their sum.
    pub fn votes(&self, ballots: &[Ballot], weights: Weights) -> Vec<f64> {
        let share = |at| if at < self.inside { 1.0 } else { self.fraction };
        (0..self.end)
            .map(|at| share(at) * pull(&ballots[at], ballots[0].distance, weights))
            .collect()
    }
}

/// Taken relative to the nearest distance, so that no magnitude overflows.
#[inline]
fn pull(ballot: &Ballot, nearest: f64, weights: Weights) -> f64 {
    let closeness = || if ballot.distance == nearest { 1.0 } else { nearest / ballot.distance };
    ballot.mass
        * match weights {
            Weights::Uniform => 1.0,
            Weights::Inverse => closeness(),
            Weights::InverseSquare => closeness().powi(2),
        }
}

#[derive(Clone, Debug)]
pub(crate) struct Jury {
    /// 0 for regression.
    classes: usize,
    totals: Vec<f64>,
    boost: Option<Vec<f64>>,
}

/// The votes of the ballots that count in full, kept as k grows.
struct Tally {
    weights: Weights,
    counted: usize,
    sums: Vec<f64>,
    total: f64,
}

impl Jury {
    pub fn new(classes: usize, totals: &[f64], boost: Option<&[f64]>) -> Self {
        Self { classes, totals: totals.to_vec(), boost: boost.map(<[f64]>::to_vec) }
    }

    pub fn outputs(&self) -> usize {
        self.classes.max(1)
    }

    /// What the priors multiply a vote for this answer by.
    pub fn boost(&self, answer: f64) -> f64 {
        self.boost.as_ref().map_or(1.0, |boost| boost[answer as usize])
    }

    fn tally(&self, weights: Weights) -> Tally {
        Tally { weights, counted: 0, sums: vec![0.0; self.outputs()], total: 0.0 }
    }

    /// Writes the probabilities or the amount.
    pub fn vote(&self, ballots: &[Ballot], k: usize, weights: Weights, output: &mut [f64]) {
        self.count(ballots, &Cut::at(ballots, k), &mut self.tally(weights), output);
    }

    /// Gives `visit` the output and the winner at each ascending k and, within it, each weighting,
    /// with their number in that order.
    #[inline]
    pub fn sweep(
        &self,
        ballots: &[Ballot],
        ks: &[usize],
        weightings: &[Weights],
        mut visit: impl FnMut(usize, &[f64], usize),
    ) {
        let mut tallies = Vec::from_iter(weightings.iter().map(|&weights| self.tally(weights)));
        let (mut output, mut cut) = (vec![0.0; self.outputs()], Cut::default());
        for (&k, first) in ks.iter().zip((0..).step_by(weightings.len())) {
            cut.move_to(ballots, k);
            for (at, tally) in (first..).zip(&mut tallies) {
                let winner = self.count(ballots, &cut, tally, &mut output);
                visit(at, &output, winner);
            }
        }
    }

    /// The classes that these ballots name, ascending, and the same vote among just those.
    pub fn among_voters(&self, ballots: &[Ballot]) -> (Vec<usize>, Self, Vec<Ballot>) {
        let mut classes = Vec::from_iter(ballots.iter().map(|ballot| ballot.answer as usize));
        classes.sort_unstable();
        classes.dedup();
        let pick = |all: &[f64]| classes.iter().map(|&class| all[class]).collect();
        let (totals, boost) = (pick(&self.totals), self.boost.as_deref().map(pick));
        let place = |answer: f64| classes.partition_point(|&class| class < answer as usize) as f64;
        let ballots = ballots.iter().map(|&it| Ballot { answer: place(it.answer), ..it }).collect();
        let jury = Self { classes: classes.len(), totals, boost };
        (classes, jury, ballots)
    }

    /// As `vote`, going on from a smaller k. Returns the winning class.
    #[inline]
    fn count(&self, ballots: &[Ballot], cut: &Cut, tally: &mut Tally, output: &mut [f64]) -> usize {
        let add = |sums: &mut [f64], ballot: &Ballot, share: f64| {
            let vote = share * pull(ballot, ballots[0].distance, tally.weights);
            match self.classes {
                0 => sums[0] += vote * ballot.answer,
                _ => sums[ballot.answer as usize] += vote,
            }
            vote
        };
        tally.total += ballots[tally.counted..cut.inside]
            .iter()
            .map(|ballot| add(&mut tally.sums, ballot, 1.0))
            .sum::<f64>();
        tally.counted = cut.inside;
        output.copy_from_slice(&tally.sums);
        let tied: f64 = ballots[cut.inside..cut.end]
            .iter()
            .map(|ballot| add(output, ballot, cut.fraction))
            .sum();
        let total = (tally.total + tied).max(f64::MIN_POSITIVE);
        output.iter_mut().for_each(|sum| *sum /= total);
        if self.classes == 0 { 0 } else { self.settle(&ballots[..cut.end], output) }
    }

    /// Applies the priors, and lifts the winner of a tie just above the others.
    #[inline]
    fn settle(&self, voters: &[Ballot], output: &mut [f64]) -> usize {
        if self.boost.is_some() || voters.is_empty() {
            self.apply_priors(output);
        }
        let first = argmax(output);
        let least = output[first] * (1.0 - TIE);
        if output.iter().filter(|&&vote| vote >= least).count() <= 1 {
            return first;
        }
        let mut rivals =
            voters.iter().filter(|ballot| output[ballot.answer as usize] >= least).peekable();
        let edge = rivals.peek().map_or(0.0, |nearest| nearest.distance * (1.0 + TIE));
        let nearest = rivals
            .take_while(|ballot| ballot.distance <= edge)
            .map(|ballot| ballot.answer as usize);
        let commoner = |a: usize, b: usize| {
            let differ = (self.totals[a] - self.totals[b]).abs() > TIE * self.totals[a];
            if !differ {
                a.min(b)
            } else if self.totals[a] > self.totals[b] {
                a
            } else {
                b
            }
        };
        let winner = nearest.reduce(commoner).unwrap_or(first);
        output[winner] = output[first] * (1.0 + 1e-14);
        winner
    }

    /// Where no voter is left with any weight, the priors answer.
    fn apply_priors(&self, output: &mut [f64]) {
        let boost = |output: &mut [f64]| {
            output
                .iter_mut()
                .zip(self.boost.iter().flatten())
                .for_each(|(vote, boost)| *vote *= boost)
        };
        boost(output);
        if output.iter().all(|&vote| vote == 0.0) {
            output.copy_from_slice(&shares(&self.totals));
            boost(output);
        }
        normalise(output);
    }
}
