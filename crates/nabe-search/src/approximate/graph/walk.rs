//! One query's best-first walk through a graph.
//!
//! It starts by entering the nearest list. Each visit gives a node its distance by its 8-bit code,
//! and estimates those of its edges' far ends. The walk pauses once no estimate is within a
//! calibrated multiple of the k-th squared distance, so a hard query walks farther. It then enters
//! any near list that it has not been in, since a query may lie between parts that no edge joins.

use std::cell::Cell;

use nabe_kernels::quantized::lists::least;
use nabe_kernels::quantized::stored;
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::quantized::{RoundedVectors, SMALLEST, edges};
use nabe_kernels::{prefetch, prefetch_line};

use super::frontier::Frontier;
use super::{Factors, Graph, Layout, MAX_K, WalkLevel};
use crate::approximate::shortlist::{LongEstimate, Shortlist};
use crate::approximate::{Ivf, Task, is_tame, to_estimates};

/// The nodes that are chosen before their turn, so that they come from memory meanwhile. They are
/// chosen three at a time, whose addresses are then translated together. With 1 a walk takes a quarter
/// longer, and with 5 it makes more visits in vain.
const AHEAD: usize = 4;
/// The lines of a node that are asked for when it is chosen. More at once would hold up the work,
/// so the rest are asked for one at a time during the visit before.
const FIRST_LINES: usize = 8;
/// The panels by which a walk enters a list. With 2, blends of two topics find up to 0.01 less.
const ENTRY_PANELS: usize = 4;
/// Only a walk's first visits lower its forecast. Later ones gain less than they cost.
const FORECAST_VISITS: usize = 4;
/// A forecast rests on this many estimates more than there are neighbours, since some are too low.
const SPARE_ESTIMATES: usize = 2;
/// A walk ends once it has entered this many lists in a row in vain. The last neighbours of a very
/// rare topic are scattered: with 7 its queries found 0.92 of theirs.
const MAX_VAIN_LISTS: usize = 24;
/// A visit's other work takes about as long as reading this many lines, over widths of 48 to 784.
const VISIT_LINES: usize = 30;
/// The slack of a walk that has lost its patience, and so follows only clear leads.
const IMPATIENT_SLACK: f32 = 0.9;
/// A walk gives up if the error of a code's distance is this share of the k-th. It is then among near
/// copies, of which it found as few as 0.8.
const MAX_ERROR: f32 = 0.03;
/// A walk gives up once the filter has refused this many rows for each that it has passed, and for
/// each neighbour. The neighbours then lie far from where it was calibrated to look.
const MAX_REFUSED_RATIO: usize = 2;

/// Memory that a thread keeps for its next walk.
#[derive(Default)]
struct Room {
    point: Vec<f32>,
    rounded: RoundedVectors,
    bytes: Vec<u8>,
    projected: Vec<f32>,
    weighted: Vec<f32>,
    weights: edges::Point,
    /// The estimated squared distance to each centroid less a constant, or NaN once the walk has been
    /// in its list.
    lists: Vec<f32>,
    estimates: edges::Estimates,
    /// A copy of the panels by which it enters a list.
    entries: Vec<Line>,
    frontier: Frontier,
}

thread_local!(static SPARE: Cell<Option<Box<Room>>> = Cell::default());

pub(super) struct Found {
    pub shortlist: Shortlist,
    /// The k-th squared distance, over that of the visited nodes' longest edges. It is large for a
    /// query that is unlike the rows, and for a walk that is stuck among the wrong ones.
    pub novelty: f32,
    /// The remoteness of the nearest list that the walk has not been in: how much farther its
    /// centroid is than the first, over the query's radius times the list's spread.
    pub remoteness: f32,
}

pub(super) struct Walk<'a> {
    graph: &'a Graph,
    layout: Layout,
    ivf: &'a Ivf,
    task: Task<'a>,
    level: WalkLevel,
    /// The query's position in the task, and its squared norm.
    number: usize,
    square: f32,
    room: Box<Room>,
    shortlist: Shortlist,
    /// A limit from estimates alone, which keeps the frontier short until there is a true one.
    forecast: f32,
    /// The greatest estimate that is worth a visit.
    reach: f32,
    /// The visited nodes that the filter has passed, and has refused.
    met: [usize; 2],
    /// The sum of the visited nodes' longest edges, squared.
    scales: f32,
    /// The sum of the errors of their distances.
    errors: f32,
    /// Its work so far, in lines read.
    lines: usize,
    /// The lines that it had read when the k nearest last changed.
    improved: usize,
    /// The first `queued` are chosen and not yet visited, the next one last.
    queue: [(u32, &'a [Line]); AHEAD],
    queued: usize,
}

impl<'a> Walk<'a> {
    /// Prepares a walk for the task's query with this `number`. The `hidden` nodes count as absent.
    pub fn new(
        (graph, ivf): (&'a Graph, &'a Ivf),
        (task, number): (Task<'a>, usize),
        level: WalkLevel,
        hidden: &[u32],
    ) -> Self {
        let mut room = SPARE.take().unwrap_or_default();
        room.frontier.clear(ivf.members.len());
        hidden.iter().for_each(|&node| room.frontier.visit(node));
        let (layout, shortlist) = (graph.layout(ivf), Shortlist::new(MAX_K, f32::INFINITY));
        let (square, forecast, met, scales, lines) = (0.0, f32::INFINITY, [0; 2], 0.0, 0);
        Self {
            graph,
            layout,
            ivf,
            task,
            level,
            number,
            square,
            room,
            shortlist,
            forecast,
            reach: forecast,
            met,
            scales,
            lines,
            errors: 0.0,
            improved: 0,
            queue: Default::default(),
            queued: 0,
        }
    }

    /// Gives what the walk found unless it gave up, and its work in lines.
    pub fn run(mut self) -> (Option<Found>, usize) {
        let (remoteness, novelty) =
            (self.rank_lists().and_then(|first| self.walk(first)), self.novelty());
        let Self { room, shortlist, level, lines, met, errors, .. } = self;
        SPARE.set(Some(room));
        let is_usual = novelty <= level.max_novelty
            && met[0] >= MAX_K
            && errors < MAX_ERROR * shortlist.limit * (met[0] + met[1]) as f32;
        (
            remoteness.filter(|_| is_usual).map(|remoteness| Found {
                shortlist,
                novelty,
                remoteness,
            }),
            lines,
        )
    }

    /// Rounds the query and ranks the lists. Gives the nearest, if that is not noisy and `f32` holds the
    /// query well.
    fn rank_lists(&mut self) -> Option<usize> {
        let Self { graph, ivf, task, .. } = *self;
        let Room { point, rounded, bytes, projected, weighted, weights, lists, .. } =
            &mut *self.room;
        let isa = task.corpus.space.isa;
        task.coordinates(&[self.number as u32], &ivf.frame, point);
        let square_of = |point: &[f32]| -stored::score(isa, (point, true), point, (&[], 0.0));
        if task.corpus.space.is_inner_product {
            let norm = Some(square_of(point).sqrt())
                .filter(|&it| is_tame(it) && it > 1e3 * SMALLEST as f32)?;
            for (value, centre) in point.iter_mut().zip(&ivf.frame.centre) {
                *value = *value * (graph.largest_norm / norm) - (centre * ivf.frame.unit) as f32;
            }
        }
        graph.projection.multiply(isa, point, bytes, projected);
        weighted.clear();
        let pairs = projected.iter().zip(&graph.deviations[..graph.ranked_width()]);
        weighted.extend(pairs.map(|(value, unit)| value * unit));
        graph.ranking.multiply(isa, weighted, bytes, lists);
        to_estimates(lists, &graph.squared_norms, false);
        // The first list comes from memory while the query is rounded.
        let is_clear = |&list: &usize| graph.noisy_lists.binary_search(&(list as u32)).is_err();
        let first = least(isa, lists).filter(is_clear)?;
        let [header, _] = self.layout.list(ivf, first);
        prefetch(graph.lists.part(header));
        weights.set(isa, projected, &graph.deviations);
        point.iter_mut().zip(&*graph.coding.origin).for_each(|(value, origin)| *value -= origin);
        rounded.set(isa, point, ivf.stride());
        self.square = square_of(point);
        is_tame(self.square.sqrt()).then_some(first)
    }

    /// Gives the [`Found::remoteness`], or `None` if it gives up.
    fn walk(&mut self, mut list: usize) -> Option<f32> {
        let isa = self.task.corpus.space.isa;
        let nearest = self.room.lists[list];
        let mut in_vain = 0;
        loop {
            let limit = self.shortlist.limit;
            self.room.lists[list] = f32::NAN;
            self.enter(list);
            while let Some((position, node)) = self.next() {
                self.visit(position, node);
                self.check_cost()?;
            }
            self.check_cost()?;
            in_vain = if self.shortlist.limit < limit { 0 } else { in_vain + 1 };
            let Some(next) = least(isa, &self.room.lists) else { return Some(f32::MAX) };
            let unit = self.shortlist.limit.sqrt() * self.ivf.spreads[next];
            let remoteness = (self.room.lists[next] - nearest) / unit.max(f32::MIN_POSITIVE);
            if in_vain == MAX_VAIN_LISTS
                || remoteness > self.level.threshold * (1.0 + self.excess())
            {
                return Some(remoteness);
            }
            list = next;
        }
    }

    fn check_cost(&self) -> Option<()> {
        let [passed, refused] = self.met;
        let is_dear =
            self.lines > self.level.max_lines || refused > MAX_REFUSED_RATIO * (passed + MAX_K);
        (!is_dear && !self.room.frontier.is_full()).then_some(())
    }

    fn novelty(&self) -> f32 {
        self.shortlist.limit.min(self.forecast) * (self.met[0] + self.met[1]) as f32 / self.scales
    }

    /// How far the novelty is on its way from the usual to the most, from 0 to 1.
    fn excess(&self) -> f32 {
        let WalkLevel { usual_novelty, max_novelty, .. } = self.level;
        let excess = (self.novelty() - usual_novelty) / (max_novelty - usual_novelty);
        if excess > 0.0 { excess.min(1.0) } else { 0.0 }
    }

    fn update_reach(&mut self) {
        let slack = self.level.slack + self.level.caution * self.excess();
        let is_patient = self.lines - self.improved <= self.level.patience;
        let slack = if is_patient { slack } else { slack.min(IMPATIENT_SLACK) };
        // All the estimates behind the forecast stay within reach, so that enough rows are visited.
        self.reach = (slack * self.shortlist.limit).min(slack.max(1.0) * self.forecast);
    }

    /// Takes the next node from the queue, which it fills from the frontier.
    fn next(&mut self) -> Option<(u32, &'a [Line])> {
        let (isa, size) = (self.task.corpus.space.isa, self.layout.lines());
        if self.queued <= 1 {
            let taken = self.room.frontier.take(isa, self.reach, AHEAD - self.queued);
            self.queue[taken.len().min(AHEAD - 1)] = self.queue[0];
            for (place, &position) in self.queue.iter_mut().zip(taken.iter().rev()) {
                *place = (position, self.graph.node(self.layout, position));
                // A node may end in another page.
                [0, size - 1].into_iter().for_each(|line| prefetch_line(&place.1[line]));
            }
            for (_, node) in self.queue[..taken.len()].iter().rev() {
                (1..FIRST_LINES).for_each(|line| prefetch_line(&node[line]));
            }
            self.queued += taken.len();
        }
        self.queued = self.queued.checked_sub(1)?;
        Some(self.queue[self.queued])
    }

    /// Adds to the frontier the rows of a list's nearest panels.
    fn enter(&mut self, list: usize) {
        let Self { graph, ivf, layout, reach, .. } = *self;
        let isa = self.task.corpus.space.isa;
        let [header, panels] = layout.list(ivf, list).map(|range| graph.lists.part(range));
        let (base, to_means) = (self.distance(header, header).value, &header[layout.own..]);
        let Room { weights, estimates, entries, .. } = &mut *self.room;
        weights.estimate(isa, (to_means, to_means), (0.0, f32::INFINITY), estimates);
        let bound = estimates.bound_on_nth(isa, ENTRY_PANELS - 1);
        let panel = |(_, at)| panels.get(at as usize * layout.panel..)?.get(..layout.panel);
        let nearest = estimates.iter().filter(|it| it.0 <= bound).filter_map(panel);
        nearest.clone().for_each(prefetch);
        entries.clear();
        nearest.for_each(|panel| entries.extend_from_slice(panel));
        weights.estimate(isa, (entries, entries), (base, reach), estimates);
        self.lines += header.len() + entries.len();
        self.extend_frontier();
    }

    /// The squared distance to a node or a centroid, by its code. Meanwhile that of the `upcoming` one is
    /// brought into the cache.
    #[inline(always)]
    fn distance(&self, node: &[Line], upcoming: &[Line]) -> LongEstimate {
        let (isa, code) = (self.task.corpus.space.isa, bytemuck::cast_slice(node));
        let product = self.room.rounded.product(
            isa,
            (code, stored::ZERO_POINT),
            bytemuck::cast_slice(upcoming),
        );
        prefetch_line(&upcoming[self.layout.own - 1]);
        let Factors { step, square, .. } = self.layout.factors(node);
        let sizes = (self.square.sqrt(), square, self.ivf.stride());
        LongEstimate::of_distance((self.square, square), (step, product), sizes)
    }

    fn visit(&mut self, position: u32, node: &[Line]) {
        let Self { layout, ivf, number, .. } = *self;
        let (task, isa) = (&self.task, self.task.corpus.space.isa);
        let upcoming = self.queue[..self.queued].last().map_or(node, |next| next.1);
        let (estimate, Factors { longest, list, .. }) =
            (self.distance(node, upcoming), layout.factors(node));
        self.room.lists.get_mut(list as usize).into_iter().for_each(|it| *it = f32::NAN);
        let is_allowed = task.filter.is_none() || task.allows(ivf, number, ivf.member(position));
        let limit = self.shortlist.limit;
        if is_allowed {
            self.shortlist.offer(ivf, position, estimate);
        }
        self.met[usize::from(!is_allowed)] += 1;
        self.errors += estimate.error;
        (self.scales, self.lines) = (self.scales + longest, self.lines + node.len() + VISIT_LINES);
        self.improved = if self.shortlist.limit < limit { self.lines } else { self.improved };
        self.update_reach();
        let Room { weights, estimates, .. } = &mut *self.room;
        let panels = (&node[layout.own..], &upcoming[layout.own..]);
        weights.estimate(isa, panels, (estimate.value, self.reach), estimates);
        self.extend_frontier();
    }

    fn extend_frontier(&mut self) {
        if self.met[0] < FORECAST_VISITS && self.task.filter.is_none() {
            let isa = self.task.corpus.space.isa;
            let bound = self.room.estimates.bound_on_nth(isa, MAX_K + SPARE_ESTIMATES);
            self.forecast = self.forecast.min(bound);
            self.update_reach();
        }
        self.room.frontier.extend(&self.room.estimates, self.reach);
    }
}
