//! The `hashCode`s of the JVM, so that a key goes to the same reducer here as in Spark.

use wide::{i16x8, i32x4, u8x16};

const NOT_ASCII: u64 = 0x8080_8080_8080_8080;

/// `String.hashCode`, which goes over UTF-16 code units, of valid UTF-8.
pub(crate) fn of_utf8(mut text: &[u8]) -> i32 {
    let mut hash = 0;
    while !text.is_empty() {
        let len = text.len().min(8);
        let word = text.first_chunk().map_or_else(|| crate::raw::load_short(text).0, |word| u64::from_le_bytes(*word));
        if word & NOT_ASCII != 0 {
            return of_code_points(hash as i32, text);
        }
        hash = u32::wrapping_mul(hash, POWERS[len]).wrapping_add(of_eight(word << (64 - 8 * len)));
        text = &text[len..];
    }
    hash as i32
}

fn of_code_points(mut hash: i32, mut text: &[u8]) -> i32 {
    let append = |bits: i32, byte: &u8| bits << 6 | i32::from(byte & 0x3f);
    loop {
        (hash, text) = match text {
            [a @ ..0x80, rest @ ..] => (step(hash, (*a).into()), rest),
            [a @ ..0xe0, b, rest @ ..] => (step(hash, append((a & 0x1f).into(), b)), rest),
            [a @ ..0xf0, b, c, rest @ ..] => (step(hash, append(append((a & 0x0f).into(), b), c)), rest),
            [a, b, c, d, rest @ ..] => {
                let above_bmp = [b, c, d].into_iter().fold((a & 0x07).into(), append) - 0x1_0000;
                (step(step(hash, 0xd800 + (above_bmp >> 10)), 0xdc00 + (above_bmp & 0x3ff)), rest)
            }
            _ => return hash,
        };
    }
}

/// `String.hashCode` of 15 zero-padded bytes and their length, and whether they are ASCII, as it needs.
///
/// The hash is a dot product with powers of 31. Each byte of padding multiplies it by 31 once more,
/// which is odd and so can be undone modulo 2³². The processor multiplies only 16 bits at a time.
#[inline(always)]
pub(crate) fn of_short_ascii(padded: &[u8; 16]) -> (i32, bool) {
    /// For each length, the low and the high halves of the weight of each pair of bytes.
    static WEIGHTS: [[[i16; 8]; 2]; 16] = {
        let mut weights = [[[0; 8]; 2]; 16];
        let mut cell = 0;
        while cell < 16 * 8 {
            let (len, pair) = (cell / 8, cell % 8);
            let weight = POWERS[14 - 2 * pair].wrapping_mul(INVERSE_POWERS[16 - len]);
            weights[len][0][pair] = weight as i16;
            weights[len][1][pair] = (weight.wrapping_add(0x8000) >> 16) as i16;
            cell += 1;
        }
        weights
    };
    let units = i16x8::from_array(std::array::from_fn(|pair| i16::from_le_bytes(padded.as_chunks().0[pair])));
    let without_length = i16x8::from_array([-1, -1, -1, -1, -1, -1, -1, 0]);
    let pairs: i16x8 = (units & i16x8::splat(0xff)) * i16x8::splat(31) + (units >> 8u32 & without_length);
    let [low, high] = WEIGHTS[usize::from(padded[15] & 15)].map(|halves| pairs.dot(i16x8::from_array(halves)));
    let terms: i32x4 = low + (high << 16u32);
    (terms.reduce_add(), u8x16::from_array(*padded).to_bitmask() == 0)
}

/// The hash of eight ASCII bytes: pairs, then fours, are summed side by side in one word.
#[inline(always)]
fn of_eight(word: u64) -> u32 {
    const BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    const PAIRS: u64 = 0x0000_ffff_0000_ffff;
    let pairs = (word & BYTES) * 31 + (word >> 8 & BYTES);
    let fours = (pairs & PAIRS) * (31 * 31) + (pairs >> 16 & PAIRS);
    (fours as u32).wrapping_mul(POWERS[4]).wrapping_add((fours >> 32) as u32)
}

const POWERS: [u32; 17] = powers_of(31);
/// 31 × 0xbdef7bdf = 1 modulo 2³².
const INVERSE_POWERS: [u32; 17] = powers_of(0xbdef_7bdf);

const fn powers_of(base: u32) -> [u32; 17] {
    let mut powers = [1u32; 17];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1].wrapping_mul(base);
        exponent += 1;
    }
    powers
}

/// `Long.hashCode`.
#[inline(always)]
pub(crate) fn of_long(bits: u64) -> i32 {
    (bits ^ bits >> 32) as i32
}

/// `Arrays.hashCode(byte[])`.
pub(crate) fn of_bytes(bytes: &[u8]) -> i32 {
    of_list(bytes.iter().map(|&byte| (byte as i8).into()))
}

/// `List.hashCode`.
pub(crate) fn of_list(hashes: impl Iterator<Item = i32>) -> i32 {
    hashes.fold(1, step)
}

fn step(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

/// The hash of a Scala tuple: MurmurHash3 over its class name's hash and its fields' hashes.
pub(crate) fn of_tuple(fields: &[i32]) -> i32 {
    let class = step(of_utf8(b"Tuple"), i32::from(b'0') + fields.len() as i32);
    let mixed = [class].iter().chain(fields).fold(0xcafe_babe_u32, |hash, &field| {
        let field = (field as u32).wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ field).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let mut hash = mixed ^ fields.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    (hash ^ hash >> 16) as i32
}
