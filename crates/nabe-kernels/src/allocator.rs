//! Asking the system for memory, without the abort that follows a refusal.

use std::alloc::{GlobalAlloc, Layout, System};

/// Whether the system grants this many more bytes now. It touches no page of them.
pub fn can_allocate(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else { return false };
    // SAFETY: the layout is not empty, and the block is freed with the layout that made it.
    unsafe {
        // Otherwise the compiler may drop an allocation that is never used.
        let block = std::hint::black_box(System.alloc(layout));
        if !block.is_null() {
            System.dealloc(block, layout);
        }
        !block.is_null()
    }
}

/// The system's allocator, for a program that ends in its own way when memory runs out. It calls
/// the function with the size that was refused.
///
/// The function is `extern "C"` so that it cannot unwind, which an allocator must never do.
pub struct ExitingAllocator(pub extern "C" fn(usize) -> !);

impl ExitingAllocator {
    #[inline]
    fn granted(&self, block: *mut u8, bytes: usize) -> *mut u8 {
        if block.is_null() { self.0(bytes) } else { block }
    }
}

// SAFETY: every call goes to `System` with the caller's own arguments, and none unwinds.
unsafe impl GlobalAlloc for ExitingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.granted(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        self.granted(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
