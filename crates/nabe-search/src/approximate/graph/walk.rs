//! One query's best-first walk through a graph.
//!
//! It starts by scanning the nearest list. Each visit gives a node its distance by its 8-bit code,
//! and estimates those of its edges' far ends. The walk pauses once no estimate is within a
//! calibrated multiple of the k-th squared distance, so a hard query walks farther. It then scans
//! any near list that it has not been in, since a query may lie between parts that no edge joins.

use std::cell::Cell;
use std::collections::VecDeque;

use nabe_kernels::prefetch;
use nabe_kernels::quantized::lists::least;
use nabe_kernels::quantized::stored::{self, PANEL};
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::quantized::{RoundedVectors, SMALLEST, edges};

use super::frontier::Frontier;
use super::{Graph, Layout, WalkLevel};
use crate::approximate::calibration::MIN_K;
use crate::approximate::shortlist::{LongEstimate, Shortlist};
use crate::approximate::{Ivf, Task, is_tame, to_estimates};

/// The nodes that are chosen before their turn, so that they come from memory meanwhile. With 1 a
/// walk takes a quarter longer, and with 4 it makes more visits in vain.
const AHEAD: usize = 3;
/// The lines of a node that are asked for when it is chosen. More at once would hold up the work,
/// so the rest are asked for one at a time during the visit before.
const FIRST_LINES: usize = 16;
/// A forecast rests on this many estimates more than there are neighbours, since some are too low.
const SPARE_ESTIMATES: usize = 2;
/// The most lists that a walk scans. Past that many they are all about as near, and edges join them.
const MAX_LISTS: usize = 8;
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
    estimates: Vec<[f32; PANEL]>,
    /// For each panel of `estimates`, a bit for those within reach.
    masks: Vec<u32>,
    frontier: Frontier,
    /// The nodes that are chosen, and not yet visited.
    queue: VecDeque<u32>,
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
    /// The neighbours that it looks for, which are never so few as to make its limit noisy.
    depth: usize,
    /// A limit from estimates alone, which keeps the frontier short until there is a true one.
    forecast: f32,
    /// The greatest estimate that is worth a visit.
    reach: f32,
    /// The visited nodes that the filter has passed, and has refused.
    met: [usize; 2],
    /// The sum of the visited nodes' longest edges, squared.
    scales: f32,
    /// The lines of nodes and lists that it has read.
    lines: usize,
}

impl<'a> Walk<'a> {
    /// Prepares a walk for the task's query with this `number`. The `hidden` nodes count as absent.
    pub fn new(
        (graph, ivf): (&'a Graph, &'a Ivf),
        (task, number): (Task<'a>, usize),
        level: WalkLevel,
        hidden: &[u32],
    ) -> Self {
        let (mut room, depth) = (SPARE.take().unwrap_or_default(), task.k.max(MIN_K));
        room.frontier.clear(ivf.members.len());
        hidden.iter().for_each(|&node| _ = room.frontier.visit(node));
        room.queue.clear();
        let (layout, shortlist) = (graph.layout(ivf), Shortlist::new(depth, f32::INFINITY));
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
            depth,
            forecast,
            reach: forecast,
            met,
            scales,
            lines,
        }
    }

    /// Gives what the walk found unless it gave up, and the lines that it read.
    pub fn run(mut self) -> (Option<Found>, usize) {
        let (remoteness, novelty) = (self.rank_lists().and_then(|()| self.walk()), self.novelty());
        let Self { room, shortlist, level, lines, .. } = self;
        SPARE.set(Some(room));
        let is_usual = novelty <= level.max_novelty && shortlist.is_decisive();
        (
            remoteness.filter(|_| is_usual).map(|remoteness| Found {
                shortlist,
                novelty,
                remoteness,
            }),
            lines,
        )
    }

    /// Rounds the query and ranks the lists. Gives `None` unless `f32` holds the query well.
    fn rank_lists(&mut self) -> Option<()> {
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
        let first = least(isa, lists)?;
        prefetch(graph.list(ivf, first).chunks(FIRST_LINES).next()?);
        prefetch(ivf.centroid(first));
        weights.set(isa, projected, &graph.deviations);
        rounded.set(isa, point, ivf.stride());
        self.square = square_of(point);
        is_tame(self.square.sqrt()).then_some(())
    }

    /// Gives the [`Found::remoteness`], or `None` if it gives up.
    fn walk(&mut self) -> Option<f32> {
        let (isa, short) = (self.task.corpus.space.isa, self.ivf.short.as_ref()?);
        let mut list = least(isa, &self.room.lists)?;
        let nearest = self.room.lists[list];
        for scanned in 1.. {
            self.room.lists[list] = f32::NAN;
            self.scan(list);
            while let Some(position) = self.next() {
                self.room.lists[short.home(position as usize)] = f32::NAN;
                self.visit(position);
                self.check_cost()?;
            }
            self.check_cost()?;
            let Some(next) = least(isa, &self.room.lists) else { break };
            let unit = self.shortlist.limit.sqrt() * self.ivf.spreads[next];
            let remoteness = (self.room.lists[next] - nearest) / unit.max(f32::MIN_POSITIVE);
            if scanned == MAX_LISTS || remoteness > self.level.threshold * (1.0 + self.excess()) {
                return Some(remoteness);
            }
            list = next;
        }
        Some(f32::MAX)
    }

    fn check_cost(&self) -> Option<()> {
        let [passed, refused] = self.met;
        let is_dear = self.lines > self.level.max_lines
            || refused > MAX_REFUSED_RATIO * (passed + self.depth);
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
        // All the estimates behind the forecast stay within reach, so that enough rows are visited.
        self.reach = (slack * self.shortlist.limit).min(slack.max(1.0) * self.forecast);
    }

    #[inline(always)]
    fn node(&self, position: u32) -> &'a [Line] {
        let start = position as usize * self.layout.lines();
        self.graph.nodes.part(start..start + self.layout.lines())
    }

    /// Fills the queue from the frontier, and takes its first node.
    fn next(&mut self) -> Option<u32> {
        let (isa, reach) = (self.task.corpus.space.isa, self.reach);
        while self.room.queue.len() < AHEAD
            && let Some(position) = self.room.frontier.take(isa, reach)
        {
            let node = self.node(position);
            prefetch(&node[..node.len().min(FIRST_LINES)]);
            self.room.queue.push_back(position);
        }
        self.room.queue.pop_front()
    }

    fn scan(&mut self, list: usize) {
        let (isa, panels) = (self.task.corpus.space.isa, self.graph.list(self.ivf, list));
        let base =
            stored::score(isa, (&self.room.point, false), self.ivf.centroid(list), (&[], 0.0));
        self.expand(panels, panels.get(2 * self.layout.panel..).unwrap_or_default(), base);
        self.lines += panels.len();
    }

    fn visit(&mut self, position: u32) {
        let Self { layout, ivf, task, number, square, .. } = *self;
        let node = self.node(position);
        let upcoming = self.room.queue.front().map_or(node, |&next| self.node(next));
        let (code, next) = (bytemuck::cast_slice(node), bytemuck::cast_slice(upcoming));
        let product =
            self.room.rounded.product(task.corpus.space.isa, (code, stored::ZERO_POINT), next);
        prefetch(&upcoming[layout.own - 1..layout.own]);
        let [step, own, scale] = layout.factors(node);
        let estimate = LongEstimate::of_distance(
            (square, own),
            (step, product),
            (square.sqrt(), own, ivf.stride()),
        );
        let is_allowed = task.filter.is_none() || task.allows(ivf, number, ivf.member(position));
        if is_allowed {
            self.shortlist.offer(ivf, position, estimate);
        }
        self.met[usize::from(!is_allowed)] += 1;
        (self.scales, self.lines) = (self.scales + scale, self.lines + node.len());
        self.update_reach();
        self.expand(&node[layout.own..], &upcoming[layout.own..], estimate.value);
    }

    /// Adds to the frontier the far ends of some `panels` of edges, from a point at the squared
    /// distance `base`. Meanwhile the `upcoming` panels are brought into the cache.
    fn expand(&mut self, panels: &[Line], upcoming: &[Line], base: f32) {
        let (isa, size, reach) = (self.task.corpus.space.isa, self.layout.panel, self.reach);
        let is_early = self.met[0] <= self.depth
            && self.depth + SPARE_ESTIMATES < PANEL
            && self.task.filter.is_none();
        let (Room { weights, estimates, masks, .. }, mut upcoming) =
            (&mut *self.room, upcoming.chunks_exact(size));
        estimates.resize(panels.len() / size, [0.0; PANEL]);
        masks.clear();
        for (panel, estimates) in panels.chunks_exact(size).zip(&mut *estimates) {
            masks.push(weights.estimate(
                isa,
                (panel, upcoming.next().unwrap_or(panel)),
                (base, reach),
                estimates,
            ));
        }
        if is_early {
            self.forecast =
                self.forecast.min(bound_on_nth(estimates, self.depth + SPARE_ESTIMATES));
            self.update_reach();
        }
        let Room { weights, estimates, masks, frontier, .. } = &mut *self.room;
        for ((panel, estimates), mask) in panels.chunks_exact(size).zip(estimates).zip(masks) {
            // The first panels were estimated before there was any limit.
            if reach == f32::INFINITY && self.reach < reach {
                *mask = weights.estimate(isa, (panel, panel), (base, self.reach), estimates);
            }
            frontier.extend(*mask, estimates, edges::ends(panel));
        }
    }
}

/// A number that more than `n` estimates are within: that of the least in each lane.
fn bound_on_nth(estimates: &[[f32; PANEL]], n: usize) -> f32 {
    let (mut values, mut below) = ([f32::INFINITY; PANEL], [0; PANEL]);
    for panel in estimates {
        // Kept apart, the lanes of one panel are compared together.
        let panel = std::hint::black_box(panel);
        values =
            std::array::from_fn(|at| if panel[at] < values[at] { panel[at] } else { values[at] });
    }
    for other in values {
        below = std::array::from_fn(|at| below[at] + u32::from(other < values[at]));
    }
    let kept = (0..PANEL).map(|at| if below[at] <= n as u32 { values[at] } else { 0.0 });
    kept.fold(0.0, |most, value| if value > most { value } else { most })
}
