//! A vector that can say what its next growth will cost before it happens.

use crate::raw::{MAPPED_FROM, Pages, footprint};

pub(crate) type PageVec<T> = allocator_api2::vec::Vec<T, Pages>;

pub(crate) trait Growable {
    fn empty() -> Self;

    fn allocated_bytes(&self) -> usize;

    /// The bytes that `grow` takes on top of `allocated_bytes`, at its peak.
    fn growth(&self, additional: usize) -> usize;

    /// Makes room for `additional` more items.
    fn grow(&mut self, additional: usize);
}

impl<T> Growable for PageVec<T> {
    fn empty() -> Self {
        PageVec::new_in(Pages)
    }

    fn allocated_bytes(&self) -> usize {
        footprint(self.capacity() * size_of::<T>())
    }

    fn growth(&self, additional: usize) -> usize {
        let old = self.allocated_bytes();
        // A mapping is extended where a smaller block is copied, with both blocks alive.
        grown_bytes(self, additional).map_or(0, |new| if old >= MAPPED_FROM { new - old } else { new })
    }

    fn grow(&mut self, additional: usize) {
        if let Some(bytes) = grown_bytes(self, additional) {
            self.reserve_exact(bytes / size_of::<T>() - self.len());
        }
    }
}

fn grown_bytes<T>(vector: &PageVec<T>, additional: usize) -> Option<usize> {
    let old = vector.allocated_bytes();
    // Large vectors take small steps, so that they can use nearly all of a budget.
    let step = if old < 2 << 20 { old } else { old / 4 };
    let needed = (vector.len() + additional) * size_of::<T>();
    (vector.capacity() - vector.len() < additional).then(|| footprint(needed.max(old + step).max(256)))
}
