//! Spells the word of a given rank, with no dictionary.
//!
//! Each letter stands for four bits of the scrambled rank. The scrambling carries only towards the high bits, so
//! it is one-to-one on the low n bits for every n, and a word has at least as many letters as its rank has hex
//! digits. Two words of one length therefore differ, and frequent words are the short ones, as in real text.

use xxhash_rust::xxh3::xxh3_64;

/// The room that [`Speller::spell`] may write to.
pub(super) const MAX_WORD_BYTES: usize = 48;

/// Letters alternate between these two sets, which keeps words roughly pronounceable.
const LETTERS: [&[u8; 16]; 2] = [b"tnshrdlcmwfgpbvk", b"eaoiuyrnstlhdcmg"];

/// Words more frequent than this are all short and ASCII, so no single word sets the share of the odd ones.
const FIRST_ODD_RANK: u32 = 128;

/// Where the accented Latin, Cyrillic and Chinese letters start: two and three bytes each in UTF-8.
const SCRIPTS: [u32; 4] = [0xe0, 0xe0, 0x430, 0x4e00];

pub(super) struct Speller {
    key: u64,
    /// Two letters for each value of a byte.
    pairs: [[u8; 2]; 256],
}

impl Speller {
    pub(super) fn new(seed: u64) -> Self {
        let pairs = std::array::from_fn(|byte| [LETTERS[0][byte % 16], LETTERS[1][byte / 16]]);
        Self { key: xxh3_64(&seed.to_le_bytes()), pairs }
    }

    /// Writes the word to the start of `out` and returns its length. The rest of `out` may be overwritten.
    #[inline]
    pub(super) fn spell(&self, rank: u32, out: &mut [u8; MAX_WORD_BYTES]) -> usize {
        let code = scramble(u64::from(rank) ^ self.key);
        // The shape ignores the seed, so that corpora of one size hold the same number of words, near enough.
        let [.., kind, variety, first_die, second_die] = scramble(u64::from(rank) + 1).to_le_bytes().map(usize::from);
        let hex_digits = (rank | 1).ilog2() as usize / 4 + 1;
        let sides = (hex_digits + 1).min(4);
        let letters = hex_digits + first_die * sides / 256 + second_die * sides / 256;

        self.write_letters(code, &mut out[..16]);
        // Zipf ranks fall on either side at random, so a branch here would often be mispredicted.
        match std::hint::select_unpredictable(rank < FIRST_ODD_RANK, usize::MAX, kind) {
            0..9 => {
                self.write_letters(scramble(code.rotate_left(32)), &mut out[16..32]);
                17 + variety % 16
            }
            9..17 => write_foreign_letters(code, letters, SCRIPTS[variety % SCRIPTS.len()], out),
            _ => letters,
        }
    }

    #[inline]
    fn write_letters(&self, code: u64, out: &mut [u8]) {
        for (pair, byte) in out.chunks_exact_mut(2).zip(code.to_le_bytes()) {
            pair.copy_from_slice(&self.pairs[usize::from(byte)]);
        }
    }
}

fn write_foreign_letters(code: u64, letters: usize, script: u32, out: &mut [u8]) -> usize {
    (0..letters).fold(0, |len, position| {
        let letter = char::from_u32(script + (code >> (4 * position)) as u32 % 16).expect("scripts hold only letters");
        len + letter.encode_utf8(&mut out[len..]).len()
    })
}

/// Odd multipliers and a left shift: each can be undone, and none lets a bit affect a lower one.
#[inline]
fn scramble(value: u64) -> u64 {
    let value = value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let value = value ^ (value << 7) ^ (value << 23);
    value.wrapping_mul(0xd6e8_feb8_6659_fd93)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_rank_has_a_word_of_its_own() {
        let speller = Speller::new(3);
        let mut words = HashSet::new();
        for rank in (0..300_000).chain((300_000..1_000_000_000).step_by(4096)) {
            let mut room = [0; MAX_WORD_BYTES];
            let len = speller.spell(rank, &mut room);
            let word = String::from_utf8(room[..len].to_vec()).unwrap();
            assert!(word.chars().all(char::is_alphabetic), "{word:?}");
            assert!(words.insert(word), "rank {rank} repeats a word");
        }
    }
}
