//! Compresses and expands single blocks.

use zstd::bulk::{Compressor, Decompressor};

use crate::Compression;

/// One per task, since zstd's contexts are slow to make. They are made on first use.
pub(crate) struct Codec {
    compression: Compression,
    compressor: Option<Compressor<'static>>,
    decompressor: Option<Decompressor<'static>>,
}

impl Codec {
    pub fn new(compression: Compression) -> Self {
        Codec { compression, compressor: None, decompressor: None }
    }

    /// The bytes to store: shorter than `block`, or else `block` itself.
    pub fn compress<'a>(&mut self, block: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let compressed = match self.compression {
            Compression::None => None,
            Compression::Lz4 => {
                scratch.resize(lz4_flex::block::get_maximum_output_size(block.len()), 0);
                lz4_flex::block::compress_into(block, scratch).ok()
            }
            Compression::Zstd => {
                scratch.resize(block.len(), 0);
                let compressor = self.compressor.get_or_insert_with(|| Compressor::new(1).expect("1 is a zstd level"));
                compressor.compress_to_buffer(block, scratch.as_mut_slice()).ok()
            }
        };
        compressed.filter(|&len| len < block.len()).map_or(block, |len| &scratch[..len])
    }

    /// Whether `stored` filled `block` exactly.
    pub fn expand(&mut self, stored: &[u8], block: &mut [u8]) -> bool {
        let expanded = match self.compression {
            Compression::None => None,
            Compression::Lz4 => lz4_flex::block::decompress_into(stored, block).ok(),
            Compression::Zstd => self.decompressor.get_or_insert_default().decompress_to_buffer(stored, block).ok(),
        };
        expanded == Some(block.len())
    }
}
