//! An inverted file: rows in k-means lists, as codes of their residuals from the centroid.

use std::ops::Range;

use nabe_kernels::quantized::stored::{self, FACTORS, PANEL, Panels};
use nabe_kernels::quantized::{ByteMatrix, two_bit};
use nabe_kernels::{Buffer, ForkSafeOnce, Isa};

use super::{Calibration, Corpus, Frame, LazyGraph, Space};

pub(super) const WITNESSES: usize = 8;
/// Codes are kept while a change of scaling moves the witnesses by less than this share.
const MAX_DRIFT: f32 = 0.02;
/// A member counts as much copied with this many times the usual number of copies.
const MANY_COPIES: usize = 3;
/// Every query measures up to this many of those, which is about half of what it measures anyway.
const MAX_COPIED: usize = 4;
/// Where most rows hardly vary along a direction, a few may still vary widely.
const MIN_STRETCH: f32 = 0.3;

/// An inverted file over a run of rows. It is the same on every processor, and never changes except
/// to gain its graph.
#[derive(Clone, Debug)]
pub struct Ivf {
    /// The rows that the index holds.
    pub rows: Range<usize>,
    pub frame: Frame,
    /// The centroids, one stride for each list.
    pub centroids: Buffer<f32>,
    pub centroid_codes: Codes,
    /// Each list's first panel, and its number of rows.
    pub spans: Buffer<[u32; 2]>,
    /// The root mean square of each list's residuals, and zeros to fill a panel.
    pub spreads: Buffer<f32>,
    /// Each list's largest residual, its largest rounding error, and its centroid's norm.
    pub extents: Buffer<[f32; 3]>,
    /// The long codes, of 8 bits for each coordinate. A compact index has none.
    pub codes: Codes,
    /// The 2-bit codes, or `None` for a single list.
    pub short: Option<ShortCodes>,
    /// The row at each position of the codes.
    pub members: Buffer<u32>,
    /// Each row that equals an earlier one, after that one, in order. Only the earliest is listed
    /// among the members.
    pub copies: Buffer<[u32; 2]>,
    /// The coordinates of a few rows, which show whether the scaling has changed since.
    pub witnesses: Buffer<f32>,
    /// The calibration. Without one, every search is exact.
    pub calibration: Option<Calibration>,
    pub graph: LazyGraph,
    /// Each row's position, made at first use.
    pub positions: ForkSafeOnce<Vec<u32>>,
    /// See [`most_copied`](Self::most_copied).
    pub copied: ForkSafeOnce<Vec<u32>>,
}

/// 2-bit codes of the residuals along a few principal directions.
#[derive(Clone, Debug)]
pub struct ShortCodes {
    /// The projection matrix, with a row for each direction.
    pub projection: ByteMatrix,
    /// The projected centroids, the same in bytes, and their squared norms.
    pub centroids: Buffer<f32>,
    pub ranking: ByteMatrix,
    pub squared_norms: Buffer<f32>,
    /// The typical size of a residual along each direction.
    pub deviations: Buffer<f32>,
    pub lines: Buffer<two_bit::Line>,
    /// Each panel's list.
    pub homes: Buffer<u32>,
    /// What each position's long code r adds to a squared distance whatever the query: r·(r + 2c),
    /// about its centroid c. It is empty where the long codes are.
    pub offsets: Buffer<f32>,
}

impl ShortCodes {
    /// The number of directions.
    pub fn width(&self) -> usize {
        self.deviations.len()
    }

    pub(super) fn centroid(&self, list: usize) -> &[f32] {
        &self.centroids[list * self.width()..][..self.width()]
    }

    /// How widely residuals spread along the line from `origin` to a projected point, over their spread
    /// along a random line. `square` is the line's squared length before the projection.
    pub(super) fn stretch(&self, point: &[f32], origin: &[f32], square: f32) -> f32 {
        let (mut weighted, mut seen) = (0.0, 0.0);
        for ((value, origin), deviation) in point.iter().zip(origin).zip(&*self.deviations) {
            weighted += ((value - origin) * deviation).powi(2);
            seen += (value - origin).powi(2);
        }
        // The deviations' squares add up to 1. Nothing is known of the other directions.
        let stretch = ((weighted * self.width() as f32 + (square - seen).max(0.0)) / square).sqrt();
        if stretch.is_finite() { stretch.max(MIN_STRETCH) } else { 1.0 }
    }

    pub(super) fn lines(&self, panels: Range<usize>) -> &[two_bit::Line] {
        let count = two_bit::panel_lines(self.width());
        self.lines.part(panels.start * count..panels.end * count)
    }

    /// The two lines with the factors of a position's panel.
    #[inline(always)]
    pub(super) fn factor_lines(&self, position: usize) -> &[two_bit::Line] {
        let end = (position / PANEL + 1) * two_bit::panel_lines(self.width());
        self.lines.part(end - 2..end)
    }

    #[inline(always)]
    pub(super) fn factors(&self, position: usize) -> two_bit::Factors {
        two_bit::factors(self.factor_lines(position), position % PANEL)
    }

    /// The list of a position. A damaged file may name any, so it is kept among those that exist.
    #[inline(always)]
    pub(super) fn home(&self, position: usize) -> usize {
        (self.homes[position / PANEL] as usize).min(self.squared_norms.len() - 1)
    }

    fn is_valid(&self, ivf: &Ivf) -> bool {
        let (width, panels) = (self.width(), ivf.members.len() / PANEL);
        (1..=two_bit::MAX_WIDTH).contains(&width)
            && self.projection.rows() == width
            && self.projection.has_width(ivf.stride())
            && self.ranking.rows() == ivf.spreads.len()
            && self.ranking.has_width(width)
            && self.centroids.len() == ivf.lists() * width
            && self.squared_norms.len() == ivf.lists()
            && self.lines.len() == panels * two_bit::panel_lines(width)
            && self.homes.len() == panels
            && self.offsets.len() == ivf.codes.rows()
    }
}

/// Whole panels of 8-bit codes.
#[derive(Clone, Debug, Default)]
pub struct Codes {
    pub bytes: Buffer<u8>,
    pub factors: Buffer<f32>,
}

impl Codes {
    pub fn rows(&self) -> usize {
        self.factors.len() / FACTORS
    }

    pub fn panels(&self, rows: Range<usize>, stride: usize) -> Panels<'_> {
        Panels {
            codes: self.bytes.part(rows.start * stride..rows.end * stride),
            factors: self.factors.part(rows.start * FACTORS..rows.end * FACTORS),
        }
    }

    pub fn all(&self) -> Panels<'_> {
        Panels { codes: &self.bytes, factors: &self.factors }
    }

    pub(super) fn of_points(isa: Isa, points: &[f32], stride: usize) -> Self {
        Self::about(isa, points, &vec![0.0; stride])
    }

    pub(super) fn about(isa: Isa, points: &[f32], origin: &[f32]) -> Self {
        let rows = (points.len() / origin.len()).next_multiple_of(PANEL);
        let mut factors = vec![0.0; rows * FACTORS];
        let pack = |bytes: &mut [u8]| stored::pack(isa, points, origin, bytes, &mut factors);
        Self { bytes: Buffer::aligned(rows * origin.len(), pack), factors: factors.into() }
    }

    fn has_stride(&self, stride: usize) -> bool {
        self.factors.len().is_multiple_of(FACTORS * PANEL)
            && self.rows().checked_mul(stride) == Some(self.bytes.len())
    }
}

/// Part of a permutation that steps through the rows by about the golden ratio, which falls in
/// with no period of theirs.
pub(super) fn draw(rows: Range<usize>, turns: Range<usize>) -> Vec<u32> {
    let count = rows.len() as u64;
    let gcd = |mut a: u64, mut b: u64| {
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    let step =
        ((count as f64 * 0.618_034) as u64..).find(|&step| gcd(step, count) == 1).unwrap_or(1);
    let turns = turns.start.min(rows.len())..turns.end.min(rows.len());
    turns.map(|turn| (rows.start as u64 + turn as u64 * step % count) as u32).collect()
}

impl Ivf {
    pub fn lists(&self) -> usize {
        self.spans.len()
    }

    pub fn stride(&self) -> usize {
        self.frame.centre.len()
    }

    pub(super) fn panels(&self, list: usize) -> Range<usize> {
        let [first, count] = self.spans[list].map(|it| it as usize);
        first..first + count.div_ceil(PANEL)
    }

    /// A list's positions among the codes, with the padding.
    pub(super) fn span(&self, list: usize) -> Range<usize> {
        self.panels(list).start * PANEL..self.panels(list).end * PANEL
    }

    /// A list's positions, without the padding.
    pub(super) fn occupied(&self, list: usize) -> Range<usize> {
        self.span(list).start..self.span(list).start + self.spans[list][1] as usize
    }

    pub(super) fn members_of(&self, list: usize) -> &[u32] {
        self.members.part(self.occupied(list))
    }

    pub(super) fn centroid(&self, list: usize) -> &[f32] {
        self.centroids.part(list * self.stride()..(list + 1) * self.stride())
    }

    /// Scores a list's centroid against a point, with [`stored::score`].
    #[inline(always)]
    pub(super) fn score(&self, space: &Space, point: &[f32], list: usize) -> f32 {
        stored::score(space.isa, (point, space.is_inner_product), self.centroid(list), (&[], 0.0))
    }

    /// The same index without its long codes, whose candidates are then measured at once.
    pub fn compact(self) -> Self {
        let short = self.short.map(|short| ShortCodes { offsets: Buffer::default(), ..short });
        Self { codes: Codes::default(), short, ..self }
    }

    /// A damaged file may name any row, so it is kept among those that exist.
    pub(super) fn existing(&self, row: u32) -> u32 {
        row.clamp(self.rows.start as u32, self.rows.end as u32 - 1)
    }

    pub(super) fn member(&self, position: u32) -> u32 {
        self.existing(self.members.part(position as usize..position as usize + 1)[0])
    }

    /// The later rows that equal a member, ascending.
    pub(super) fn copies_of(&self, row: u32) -> impl Iterator<Item = u32> {
        let later = &self.copies[self.copies.partition_point(|pair| pair[0] < row)..];
        later.iter().take_while(move |pair| pair[0] == row).map(|pair| self.existing(pair[1]))
    }

    /// The few members that have far more copies than is usual, as a zero vector often does. To miss
    /// one loses many neighbours at once, which calibration does not count.
    pub(super) fn most_copied(&self) -> &[u32] {
        self.copied.get_or_init(|| {
            let usual = self.rows.len() / self.rows.len().saturating_sub(self.copies.len()).max(1);
            let groups = self.copies.chunk_by(|a, b| a[0] == b[0]);
            let mut large = Vec::from_iter(groups.filter(|it| it.len() >= MANY_COPIES * usual));
            large.sort_by_key(|group| std::cmp::Reverse(group.len()));
            large.iter().take(MAX_COPIED).map(|group| self.existing(group[0][0])).collect()
        })
    }

    /// The member rows, in ascending order.
    pub(super) fn distinct_rows(&self) -> Vec<u32> {
        let is_member = |&(row, &position): &(u32, &u32)| self.member(position) == row;
        (self.rows.start as u32..).zip(self.positions()).filter(is_member).map(|it| it.0).collect()
    }

    /// The position of each row from the first on, which its copies share.
    pub(super) fn positions(&self) -> &[u32] {
        self.positions.get_or_init(|| {
            let mut positions = vec![0; self.rows.len()];
            let at = |row: u32| self.existing(row) as usize - self.rows.start;
            for list in 0..self.lists() {
                let rows = self.members_of(list).iter().zip(self.span(list).start as u32..);
                rows.for_each(|(&row, position)| positions[at(row)] = position);
            }
            self.copies.iter().for_each(|pair| positions[at(pair[1])] = positions[at(pair[0])]);
            positions
        })
    }

    /// Whether the parts of one from a file fit together, and fit rows of this `stride`.
    pub fn is_valid(&self, stride: usize) -> bool {
        let lists = self.lists();
        lists > 0
            && !self.rows.is_empty()
            && !self.members.is_empty()
            && self.members.len().is_multiple_of(PANEL)
            && self.stride() == stride
            && self.extents.len() == lists
            && self.centroids.len() == lists * stride
            && self.codes.has_stride(stride)
            && self.centroid_codes.has_stride(stride)
            && [self.centroid_codes.rows(), self.spreads.len()]
                == [lists.next_multiple_of(PANEL); 2]
            && [0, self.members.len()].contains(&self.codes.rows())
            && (0..lists).all(|list| self.span(list).end <= self.members.len())
            && self.short.as_ref().is_none_or(|short| short.is_valid(self))
            && self.graph.get().is_none_or(|graph| graph.is_valid(self))
            && self.calibration.as_ref().is_none_or(Calibration::is_valid)
    }

    /// Whether the codes still describe these rows, whose scaling may have changed.
    pub fn describes(&self, corpus: Corpus) -> bool {
        if !self.is_valid(corpus.space.stride()) {
            return false;
        }
        let now = corpus.coordinates(&draw(self.rows.clone(), 0..WITNESSES), &self.frame);
        let pairs = now.iter().zip(self.witnesses.iter());
        let moved: f32 = pairs.map(|(now, then)| (now - then).powi(2)).sum();
        moved <= MAX_DRIFT.powi(2) * now.iter().map(|value| value * value).sum::<f32>()
    }
}
