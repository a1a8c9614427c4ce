//! A shared slice that lives on the heap, in a caller's array or in a mapped file.

use std::fmt;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytemuck::Pod;

use crate::{ForkSafeOnce, Mapping};

/// An immutable array of numbers. Clones share them, and appending to one leaves the others as they
/// were, yet usually copies nothing.
///
/// Dereferencing a mapped buffer checks all of it, once. [`part`](Self::part) checks less.
#[derive(Clone)]
pub struct Buffer<T> {
    /// The values, or only the head if the buffer is extended.
    values: NonNull<[T]>,
    owner: Owner<T>,
}

#[derive(Clone)]
enum Owner<T> {
    Heap(Arc<Heap<T>>),
    Other { _alive: Option<Arc<dyn Send + Sync>> },
    File { mapping: Arc<Mapping>, array: usize, is_checked: Arc<AtomicBool> },
    Extended(Arc<Extended<T>>),
}

/// Values in a file, and later ones in memory. They are copied only if all are needed as one slice.
struct Extended<T> {
    head: Buffer<T>,
    tail: Buffer<T>,
    joined: ForkSafeOnce<Buffer<T>>,
}

impl<T: Pod + Send + Sync> Extended<T> {
    #[cold]
    fn joined(&self) -> &Buffer<T> {
        self.joined.get_or_init(|| [&*self.head, &*self.tail].concat().into())
    }

    #[inline(never)]
    fn part(&self, Range { start, end }: Range<usize>) -> &[T] {
        match self.head.len() {
            split if end <= split => self.head.part(start..end),
            split if start >= split => self.tail.part(start - split..end - split),
            _ => self.joined().part(start..end),
        }
    }
}

/// An allocation that buffers share and append to. Invariant: the first `used` values are never
/// written again. The rest of the capacity belongs to whoever raises `used`.
struct Heap<T> {
    vec: Vec<T>,
    used: AtomicUsize,
}

// SAFETY: a buffer only reads its values, which its owner keeps alive. See `Heap` for appending.
unsafe impl<T: Send + Sync> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Buffer<T> {}

impl<T: Pod + Send + Sync> Buffer<T> {
    /// Shares the values of any owner, without copying them.
    pub fn sharing(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        let owner = Arc::new(owner);
        Self { values: (*owner).as_ref().into(), owner: Owner::Other { _alive: Some(owner) } }
    }

    /// Allocates this many zeros that begin on a cache line, and lets `fill` write them.
    pub fn aligned(count: usize, fill: impl FnOnce(&mut [T])) -> Self {
        let bytes = count * size_of::<T>();
        let mut words = vec![0_u64; bytes.div_ceil(8) + 8];
        crate::mapping::prefer_huge_pages(words.as_ptr().cast(), bytes);
        let start = words.as_ptr().addr().wrapping_neg() % 64;
        let room = &mut bytemuck::cast_slice_mut::<u64, u8>(&mut words)[start..][..bytes];
        fill(bytemuck::cast_slice_mut(room));
        let all: Buffer<u8> = Buffer::from(words).cast().unwrap_or_default();
        all.slice(start..start + bytes).cast().unwrap_or_default()
    }

    /// # Safety
    /// `values` must lie in this array of `mapping`.
    pub(crate) unsafe fn mapped(values: &[T], mapping: Arc<Mapping>, array: usize) -> Self {
        let owner = Owner::File { mapping, array, is_checked: Arc::default() };
        Self { values: values.into(), owner }
    }

    fn extended(head: Self, tail: Self) -> Self {
        let (values, joined) = (head.values, ForkSafeOnce::default());
        Self { values, owner: Owner::Extended(Arc::new(Extended { head, tail, joined })) }
    }

    /// The number of values, without checking any.
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len() + if let Owner::Extended(it) = &self.owner { it.tail.len() } else { 0 }
    }

    /// Whether the buffer has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether dereferencing would first read a file.
    pub fn is_unchecked(&self) -> bool {
        match &self.owner {
            Owner::File { is_checked, .. } => !is_checked.load(Ordering::Acquire),
            Owner::Extended(extended) => extended.joined.get().is_none(),
            Owner::Heap(_) | Owner::Other { .. } => false,
        }
    }

    /// Whether the buffer lies in a file.
    pub fn is_mapped(&self) -> bool {
        matches!(self.owner, Owner::File { .. } | Owner::Extended(_))
    }

    /// Returns the values as two runs in memory, without reading them. The second is empty unless
    /// values were appended to those of a file.
    pub fn pieces(&self) -> [Self; 2] {
        match &self.owner {
            Owner::Extended(extended) => [extended.head.clone(), extended.tail.clone()],
            _ => [self.clone(), Self::default()],
        }
    }

    /// The address of the first value, which shows whether two buffers share their values.
    pub fn address(&self) -> usize {
        self.values.addr().get()
    }

    #[inline]
    fn unchecked(&self) -> &[T] {
        // SAFETY: the owner keeps these values alive and unchanged.
        unsafe { self.values.as_ref() }
    }

    /// Returns a range of the values. In a file, only their own blocks are checked.
    #[inline(always)]
    pub fn part(&self, range: Range<usize>) -> &[T] {
        if let Owner::Extended(extended) = &self.owner {
            return extended.part(range);
        }
        let values = &self.unchecked()[range];
        if let Owner::File { mapping, array, .. } = &self.owner {
            mapping.check(*array, bytemuck::cast_slice(values));
        }
        values
    }

    /// Returns the buffer for a reader of only these rows. In a file their blocks are checked now,
    /// and no others ever are. Returns `None` if the values are not in one piece.
    pub fn for_rows(&self, rows: &[u32], width: usize) -> Option<Self> {
        let Owner::File { mapping, .. } = &self.owner else {
            return (!self.is_unchecked()).then(|| self.clone());
        };
        for start in rows.iter().map(|&row| row as usize * width) {
            // The first line of each starts the walks of the page tables together.
            crate::prefetch(self.part(start..start + width).get(..1).unwrap_or_default());
        }
        Some(Self { values: self.values, owner: Owner::Other { _alive: Some(mapping.clone()) } })
    }

    /// Returns a range of the values, as a buffer that shares them.
    pub fn slice(&self, range: Range<usize>) -> Self {
        if let Owner::Extended(extended) = &self.owner {
            return extended.joined().slice(range);
        }
        let mut slice = Self { values: self.unchecked()[range].into(), owner: self.owner.clone() };
        if let Owner::File { is_checked, .. } = &mut slice.owner {
            *is_checked = Arc::default();
        }
        slice
    }

    /// Reinterprets the memory as another type. Returns `None` unless the sizes and the alignment
    /// allow it.
    pub fn cast<U: Pod + Send + Sync>(&self) -> Option<Buffer<U>> {
        let values = bytemuck::try_cast_slice::<T, U>(self.unchecked()).ok()?.into();
        let owner = match self.owner.clone() {
            Owner::Heap(heap) => Owner::Other { _alive: Some(heap) },
            Owner::Other { _alive } => Owner::Other { _alive },
            Owner::File { mapping, array, is_checked } => {
                Owner::File { mapping, array, is_checked }
            }
            Owner::Extended(it) => return Some(Buffer::extended(it.head.cast()?, it.tail.cast()?)),
        };
        Some(Buffer { values, owner })
    }

    /// The bytes that [`extend_from_slice`](Self::extend_from_slice) would allocate for this many
    /// more values. `in_place` says that no clone is kept, so that a sole owner can reallocate.
    pub fn growth(&self, more: usize, in_place: bool) -> usize {
        let (len, total) = (self.len(), self.len() + more);
        let values = match &self.owner {
            _ if more == 0 => 0,
            Owner::File { mapping, .. } if mapping.is_mapped() => more,
            Owner::Extended(it) => return it.joined.get().unwrap_or(&it.tail).growth(more, false),
            Owner::Heap(heap)
                if total <= heap.vec.capacity() && heap.used.load(Ordering::Relaxed) == len =>
            {
                0
            }
            Owner::Heap(heap) if in_place && Arc::strong_count(heap) == 1 => more + len / 2,
            Owner::Heap(_) | Owner::Other { .. } | Owner::File { .. } => total + len / 2,
        };
        values * size_of::<T>()
    }

    /// Appends, in amortised time for each new value.
    pub fn extend_from_slice(&mut self, more: &[T]) {
        match &self.owner {
            _ if more.is_empty() => return,
            Owner::File { mapping, .. } if mapping.is_mapped() => {
                return *self = Self::extended(self.clone(), more.to_vec().into());
            }
            Owner::Extended(extended) => {
                // Once there is a copy it grows, so that it need not be made again.
                let longer =
                    || Self::extended(extended.head.clone(), extended.tail.followed_by(more));
                return *self =
                    extended.joined.get().map_or_else(longer, |it| it.followed_by(more));
            }
            Owner::Heap(_) | Owner::Other { .. } | Owner::File { .. } => {}
        }
        let (len, total) = (self.len(), self.len() + more.len());
        if let Owner::Heap(heap) = &mut self.owner
            && heap.vec.as_ptr() == self.values.as_ptr().cast::<T>()
        {
            let order = Ordering::Relaxed;
            if total <= heap.vec.capacity()
                && heap.used.compare_exchange(len, total, order, order).is_ok()
            {
                let start = self.values.cast::<T>();
                // SAFETY: `start` came from `as_mut_ptr` of the whole vector. The exchange gave this
                // call the only right to the range, which is inside the capacity and in no buffer.
                unsafe { start.add(len).as_ptr().copy_from(more.as_ptr(), more.len()) };
                self.values = NonNull::slice_from_raw_parts(start, total);
                return;
            }
            // A sole owner can reallocate, which for a large vector moves pages and copies nothing.
            if let Some(heap) = Arc::get_mut(heap) {
                let mut vec = std::mem::take(&mut heap.vec);
                self.values = NonNull::from(&[][..]);
                // SAFETY: this buffer had that many values at the start of the vector.
                unsafe { vec.set_len(len) };
                vec.reserve_exact(more.len() + len / 2);
                vec.extend_from_slice(more);
                return *self = vec.into();
            }
        }
        let mut vec = Vec::<T>::with_capacity(total + len / 2);
        // With small pages, their faults take longer than the copy.
        crate::mapping::prefer_huge_pages(vec.as_ptr().cast(), total * size_of::<T>());
        vec.extend_from_slice(self);
        vec.extend_from_slice(more);
        *self = vec.into();
    }

    /// Returns these values followed by `more`.
    pub fn followed_by(&self, more: &[T]) -> Self {
        let mut all = self.clone();
        all.extend_from_slice(more);
        all
    }
}

impl<T: Pod + Send + Sync> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        #[cold]
        fn check(mapping: &Mapping, array: usize, bytes: &[u8], is_checked: &AtomicBool) {
            mapping.check(array, bytes);
            is_checked.store(true, Ordering::Release);
        }
        match &self.owner {
            Owner::File { mapping, array, is_checked } if !is_checked.load(Ordering::Acquire) => {
                check(mapping, *array, bytemuck::cast_slice(self.unchecked()), is_checked);
            }
            Owner::Extended(extended) => return extended.joined().unchecked(),
            Owner::Heap(_) | Owner::Other { .. } | Owner::File { .. } => {}
        }
        self.unchecked()
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(mut vec: Vec<T>) -> Self {
        let start = NonNull::new(vec.as_mut_ptr()).unwrap_or(NonNull::dangling());
        let (values, used) = (NonNull::slice_from_raw_parts(start, vec.len()), vec.len().into());
        Self { values, owner: Owner::Heap(Arc::new(Heap { vec, used })) }
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        // It needs no owner, which spares a single query several allocations.
        let values = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);
        Self { values, owner: Owner::Other { _alive: None } }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.owner {
            Owner::Extended(extended) => write!(f, "{:?} + {:?}", extended.head, extended.tail),
            _ => write!(f, "Buffer({})", self.values.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Extent, FileBytes};

    #[test]
    fn appending_to_one_clone_changes_no_other() {
        let mut all = vec![Buffer::from(vec![0_u32])];
        for value in 1..1000 {
            all.push(all[value as usize - 1].followed_by(&[value]));
        }
        let (branch, mut alone) =
            (all[500].followed_by(&[7]), all[999].slice(0..3).to_vec().into());
        assert!(all.iter().zip(1..).all(|(buffer, len)| buffer.iter().copied().eq(0..len)));
        assert_eq!(branch[499..], [499, 500, 7]);
        let moves = all.windows(2).filter(|pair| pair[0].as_ptr() != pair[1].as_ptr()).count();
        assert!(moves < 20, "{moves}");
        (3..100).for_each(|value| Buffer::extend_from_slice(&mut alone, &[value]));
        assert!(alone.iter().copied().eq(0..100));
    }

    #[test]
    fn a_bad_block_is_noticed_when_it_is_read() {
        let length = Extent::BLOCK + 10;
        let mut file = vec![1_u8; length];
        let checksum = crc32fast::hash(&file);
        file.extend(crc32fast::hash(&file[..Extent::BLOCK]).to_le_bytes());
        file[Extent::BLOCK + 5] = 2;
        let extent = Extent { offset: 0, length, capacity: length, checksum };
        assert!(Mapping::new(FileBytes::copy(&file[1..]), &[extent]).is_none());
        let mapping = Arc::new(Mapping::new(FileBytes::copy(&file), &[extent]).unwrap());
        assert!(mapping.buffer::<u32>(0).is_none() && mapping.buffer::<u8>(1).is_none());
        let buffer = mapping.buffer::<u8>(0).unwrap();
        assert_eq!((buffer.part(0..9)[5], mapping.is_damaged()), (1, false));
        assert_eq!((buffer[0], mapping.is_damaged()), (1, true));
    }
}
