//! An encoded key or value in 16 bytes.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::{Data, data::Encoded, limits, raw};

/// The last byte of a long string's handle. A short string has its length there.
const LONG: u64 = 0xff;
const OFFSET_BITS: u64 = (1 << 56) - 1;

/// Up to 15 bytes, padded with zeros, and their length. A longer string lies whole in some *source*
/// buffer, and this holds its length, 32 bits of its hash (for a key) and its offset there.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub(crate) struct Packed([u8; 16]);

impl Packed {
    #[inline(always)]
    fn of_words(low: u64, high: u64) -> Packed {
        Packed((u128::from(high) << 64 | u128::from(low)).to_le_bytes())
    }

    #[inline(always)]
    fn short(bytes: &[u8]) -> Packed {
        let (low, high) = raw::load_short(bytes);
        Packed::of_words(low, high | (bytes.len() as u64) << 56)
    }

    /// Packs a key or value, with `staging` as its source.
    #[inline(always)]
    pub fn of<T: Data + ?Sized>(value: &T, staging: &mut Vec<u8>) -> Packed {
        match value.encoded() {
            Some(Encoded::Integer(bits)) => Packed::of_words(bits, u64::from(8 - bits.leading_zeros() / 8) << 56),
            Some(Encoded::Bytes(bytes)) if bytes.len() < 16 => Packed::short(bytes),
            _ => Packed::staged(value, staging),
        }
    }

    #[inline(never)]
    fn staged<T: Data + ?Sized>(value: &T, staging: &mut Vec<u8>) -> Packed {
        let start = staging.len();
        value.encode(staging);
        let packed = Packed::within(staging, start..staging.len());
        if packed.is_short() {
            staging.truncate(start);
        }
        packed
    }

    /// Packs `source[range]`.
    #[inline(always)]
    pub fn within(source: &[u8], range: Range<usize>) -> Packed {
        const MASKS: [u128; 16] = {
            let mut masks = [0; 16];
            let mut len = 0;
            while len < 16 {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let len = range.end - range.start;
        if len >= 16 {
            // A length past the limit is kept there, for the record's writer to refuse.
            return Packed::of_words(len.min(limits::RECORD_BYTES + 1) as u64, LONG << 56 | range.start as u64);
        }
        match source[range.start..].first_chunk() {
            Some(&bytes) => Packed((u128::from_le_bytes(bytes) & MASKS[len] | (len as u128) << 120).to_le_bytes()),
            None => Packed::short(&source[range]),
        }
    }

    /// Gives a long key its hash, which `hash` and `same_key` need.
    #[inline(always)]
    pub fn add_hash(&mut self, source: &[u8]) {
        if !self.is_short() && self.low() >> 32 == 0 {
            *self = Packed::of_words(self.low() | xxh3_64(self.bytes(source)) << 32, self.high());
        }
    }

    /// The same long string, copied to `offset` of another source.
    pub fn moved_to(&self, offset: usize) -> Packed {
        Packed::of_words(self.low(), LONG << 56 | offset as u64)
    }

    #[inline(always)]
    pub fn low(&self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[0])
    }

    #[inline(always)]
    pub fn high(&self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[1])
    }

    /// The length if the string is short, else 255.
    #[inline(always)]
    pub fn tag(&self) -> usize {
        self.0[15].into()
    }

    #[inline(always)]
    pub fn is_short(&self) -> bool {
        self.tag() < 16
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        if self.is_short() { self.tag() } else { self.low() as u32 as usize }
    }

    /// The bytes that the string takes outside these 16.
    pub fn long_len(&self) -> usize {
        if self.is_short() { 0 } else { self.len() }
    }

    /// A short string, then padding.
    #[inline(always)]
    pub fn padded(&self) -> &[u8; 16] {
        &self.0
    }

    #[inline(always)]
    pub fn bytes<'a>(&'a self, source: &'a [u8]) -> &'a [u8] {
        if self.is_short() {
            &self.0[..self.tag()]
        } else {
            &source[(self.high() & OFFSET_BITS) as usize..][..self.len()]
        }
    }

    #[inline(always)]
    pub fn same_key(&self, source: &[u8], other: &Packed, other_source: &[u8]) -> bool {
        if other.is_short() {
            (self.low() ^ other.low()) | (self.high() ^ other.high()) == 0
        } else {
            self.low() == other.low() && !self.is_short() && self.bytes(source) == other.bytes(other_source)
        }
    }

    /// The hash that places a key in a table.
    #[inline(always)]
    pub fn table_hash(&self) -> u64 {
        self.hash(0xa409_3822_299f_31d0, 0x882e_fa98_ec4e_6c89)
    }

    /// The hash that picks a key's bucket. All keys in a reducer's table share its top bits, so it
    /// must not be the table's.
    #[inline(always)]
    pub fn bucket_hash(&self) -> u64 {
        self.hash(0x4528_21e6_38d0_1377, 0xbe54_66cf_34e9_0c6d)
    }

    /// The seeds are fixed so that counters repeat. The second multiplication spreads keys that
    /// count upwards, which one alone leaves in stripes.
    #[inline(always)]
    fn hash(&self, low_seed: u64, high_seed: u64) -> u64 {
        let high = std::hint::select_unpredictable(self.is_short(), self.high(), LONG << 56);
        let product = u128::from(self.low() ^ low_seed) * u128::from(high ^ high_seed);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// Java's hash of a short key, where its type can tell that without decoding it.
    #[inline(always)]
    pub fn quick_partition_hash<K: Data + ?Sized>(&self) -> Option<i32> {
        if self.is_short() {
            K::partition_hash_of_short(self.low(), self.high() & OFFSET_BITS, self.tag())
        } else {
            None
        }
    }
}

/// A packed string with its source.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub packed: &'a Packed,
    pub source: &'a [u8],
}

impl Packed {
    #[inline(always)]
    pub fn of_source<'a>(&'a self, source: &'a [u8]) -> Field<'a> {
        Field { packed: self, source }
    }
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        self.packed.bytes(self.source)
    }
}
