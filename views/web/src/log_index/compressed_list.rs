//! An append-only list that is kept compressed. A log is so repetitive that a million records fit
//! into memory this way.

use std::cell::RefCell;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Larger blocks compress better, and make each read slower.
const BLOCK_BYTES: usize = 64 << 10;

pub(super) struct CompressedList<T> {
    /// Compressed, each with the number of its first item.
    blocks: Vec<(usize, Box<[u8]>)>,
    /// The block that is being filled, and the number of its first item.
    open: (usize, Vec<u8>),
    /// Where each item begins in its block.
    offsets: Vec<u32>,
    /// The block that was read last, and its number.
    cached_block: RefCell<Option<(usize, Vec<u8>)>>,
    items: PhantomData<T>,
}

impl<T> Default for CompressedList<T> {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            open: (0, Vec::new()),
            offsets: Vec::new(),
            cached_block: RefCell::new(None),
            items: PhantomData,
        }
    }
}

impl<T: Serialize + DeserializeOwned> CompressedList<T> {
    pub(super) fn push(&mut self, item: &T) -> usize {
        let (first, bytes) = &mut self.open;
        self.offsets.push(bytes.len() as u32);
        serde_json::to_writer(&mut *bytes, item).expect("what a record holds is JSON");
        if bytes.len() >= BLOCK_BYTES {
            let compressed = zstd::bulk::compress(bytes, 1).expect("any bytes can be compressed");
            self.blocks.push((*first, compressed.as_slice().into()));
            *first = self.offsets.len();
            bytes.clear();
        }
        self.offsets.len() - 1
    }

    /// Reading neighbouring items is fast, since the last block stays decompressed.
    pub(super) fn get(&self, number: usize) -> Option<T> {
        let offset = *self.offsets.get(number)? as usize;
        let read = |block: &[u8]| {
            let mut items = serde_json::Deserializer::from_slice(&block[offset..]).into_iter();
            items.next()?.ok()
        };
        if number >= self.open.0 {
            return read(&self.open.1);
        }
        let block = self.blocks.partition_point(|(first, _)| *first <= number) - 1;
        let mut cached_block = self.cached_block.borrow_mut();
        if cached_block.as_ref().map(|(known, _)| *known) != Some(block) {
            *cached_block = Some((block, zstd::decode_all(&*self.blocks[block].1).ok()?));
        }
        read(&cached_block.as_ref()?.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_comes_back_in_any_order() {
        let item = |number: usize| format!("{number}é").repeat(number % 7 * number % 9000);
        let mut list = CompressedList::default();
        (0..2000).for_each(|number| assert_eq!(list.push(&item(number)), number));
        assert!(list.blocks.len() > 10);
        for number in (0..2000).map(|number| number * 37 % 2000) {
            assert_eq!(list.get(number), Some(item(number)));
        }
        assert_eq!(list.get(2000), None);
    }
}
