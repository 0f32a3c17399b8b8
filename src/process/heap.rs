//! Keeping glibc's heap near the size of what is in it.

use std::alloc::{GlobalAlloc, Layout, System};

/// What `malloc` aligns to by itself.
const USUAL: usize = 16;

/// The system's allocator, without `posix_memalign`. Before 2.38, glibc seldom reuses what that has handed out, and zlib asks it
/// for 48 KiB for each loose object: a mission of 8 MB would take 100.
pub struct Heap;

fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().checked_add(layout.align())?, USUAL).ok()
}

// SAFETY: a block that needs more alignment lies `USUAL` to `align` bytes into one that is `align` bytes longer, and the word
// before it says how far. All else is passed on.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= USUAL {
            return unsafe { System.alloc(layout) };
        }
        let start = padded(layout).map_or(std::ptr::null_mut(), |layout| unsafe { System.alloc(layout) });
        if start.is_null() {
            return start;
        }
        let offset = layout.align() - start.addr() % layout.align();
        unsafe {
            start.add(offset).cast::<usize>().sub(1).write(offset);
            start.add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match padded(layout).filter(|_| layout.align() > USUAL) {
            Some(layout) => unsafe { System.dealloc(block.sub(block.cast::<usize>().sub(1).read()), layout) },
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.align() <= USUAL {
            return unsafe { System.realloc(block, layout, size) };
        }
        unsafe {
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            new
        }
    }
}

/// Has all threads share one heap. Otherwise each keeps, for as long as the program runs, the most that it ever needed.
pub fn share() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a number, and may be called at any time.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_of_any_alignment_has_it_and_keeps_its_content_as_it_grows() {
        for (align, size) in (0..13).flat_map(|power| [1, 100, 50_000].map(|size| (1 << power, size))) {
            let layout = |size| Layout::from_size_align(size, align).unwrap();
            // SAFETY: each block is used within its size, and freed once with its layout.
            unsafe {
                let block = Heap.alloc(layout(size));
                block.write_bytes(7, size);
                let grown = Heap.realloc(block, layout(size), 2 * size);
                assert_eq!((block.addr() % align, grown.addr() % align), (0, 0));
                assert_eq!(std::slice::from_raw_parts(grown, size), vec![7; size]);
                Heap.dealloc(grown, layout(2 * size));
            }
        }
    }
}
