//! Surviving a mapped file that is cut short, as `cp` does to its target before it writes.
//!
//! Reading a page past the new end raises `SIGBUS`. For a mapping that is listed here, the handler
//! puts zeros in its place and sets a flag, so that the read goes on and its result is withheld.
//! Any other `SIGBUS` goes to the handler that was there before. Windows needs none of this, since
//! it refuses to cut a mapped file.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::{mem, ptr};

/// An entry of a list that the handler walks without a lock. So entries are reused and never freed.
#[derive(Default)]
struct Entry {
    is_taken: AtomicBool,
    /// The mapping's start address, or 0 while the entry describes no mapping.
    start: AtomicUsize,
    length: AtomicUsize,
    has_faulted: AtomicBool,
    next: AtomicPtr<Entry>,
}

static FIRST: AtomicPtr<Entry> = AtomicPtr::new(ptr::null_mut());
static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

fn entries() -> impl Iterator<Item = &'static Entry> {
    // SAFETY: a link is null, or points to an entry that was leaked.
    let follow = |link: &AtomicPtr<Entry>| unsafe { link.load(SeqCst).as_ref() };
    std::iter::successors(follow(&FIRST), move |entry| follow(&entry.next))
}

fn new_entry() -> &'static Entry {
    let entry: &Entry = Box::leak(Box::new(Entry { is_taken: true.into(), ..Entry::default() }));
    let link = |first| {
        entry.next.store(first, SeqCst);
        Some(ptr::from_ref(entry).cast_mut())
    };
    let _ = FIRST.fetch_update(SeqCst, SeqCst, link);
    entry
}

/// Keeps a mapping listed until it is dropped.
pub(crate) struct Listing(&'static Entry);

impl Listing {
    /// # Safety
    /// The listing must be dropped before the mapping is.
    pub unsafe fn new(map: &memmap2::MmapRaw) -> Self {
        install();
        let free = entries().find(|entry| !entry.is_taken.swap(true, SeqCst));
        let entry = free.unwrap_or_else(new_entry);
        entry.has_faulted.store(false, SeqCst);
        entry.length.store(map.len(), SeqCst);
        entry.start.store(map.as_ptr().addr(), SeqCst);
        Self(entry)
    }

    /// Whether the mapping now holds zeros in place of the file.
    pub fn has_faulted(&self) -> bool {
        self.0.has_faulted.load(SeqCst)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.0.start.store(0, SeqCst);
        self.0.is_taken.store(false, SeqCst);
    }
}

fn install() {
    EARLIER_HANDLER.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction` with an empty mask, and `on_bus_error` has the
        // signature that `SA_SIGINFO` asks for.
        unsafe {
            let [mut action, mut earlier]: [libc::sigaction; 2] = mem::zeroed();
            action.sa_sigaction = on_bus_error as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &action, &mut earlier);
            earlier
        }
    });
}

/// Replaces the listed mapping at this address with zeros. Returns false if there is none, or if
/// that fails.
fn blank_mapping_at(address: usize) -> bool {
    entries().any(|entry| {
        let (start, length) = (entry.start.load(SeqCst), entry.length.load(SeqCst));
        // The second load shows that the entry was not reused between the first two.
        if start == 0 || address.wrapping_sub(start) >= length || entry.start.load(SeqCst) != start
        {
            return false;
        }
        entry.has_faulted.store(true, SeqCst);
        let (place, flags) =
            (ptr::without_provenance_mut(start), libc::MAP_FIXED | libc::MAP_PRIVATE);
        // SAFETY: the range is a listed mapping, which the faulting thread is reading and so keeps
        // alive. It stays readable. `mmap` is a bare system call, which a handler may make.
        let zeros =
            unsafe { libc::mmap(place, length, libc::PROT_READ, flags | libc::MAP_ANON, -1, 0) };
        zeros != libc::MAP_FAILED
    })
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    // SAFETY: under `SA_SIGINFO` the system passes a valid `siginfo_t`.
    if blank_mapping_at(unsafe { (*info).si_addr() }.addr()) {
        return;
    }
    let is_function =
        |it: &&libc::sigaction| ![libc::SIG_DFL, libc::SIG_IGN].contains(&it.sa_sigaction);
    // SAFETY: an earlier handler has the signature that its flags state. `signal` and `raise` are
    // async-signal-safe.
    unsafe {
        match EARLIER_HANDLER.get().filter(is_function) {
            Some(earlier) if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, WithInfo>(earlier.sa_sigaction)(signal, info, context);
            }
            Some(earlier) => mem::transmute::<usize, Plain>(earlier.sa_sigaction)(signal),
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}
