//! Draws a word's rank from Zipf's law, with one random number and one look-up.
//!
//! An alias table over every word would miss the cache on each draw. This one is over bands of ranks, each at
//! most 1/256 as wide as its first rank, and is uniform inside a band. So it has a few thousand entries for any
//! vocabulary, the first 512 ranks are exact, and the others are within skew × 0.2% of their true frequency.

const COLUMN_BITS: u32 = 13;
const COIN_BITS: u32 = 24;
const OFFSET_BITS: u32 = u64::BITS - COLUMN_BITS - COIN_BITS;

/// Consecutive ranks that are drawn equally often.
#[derive(Clone, Copy)]
struct Band {
    first: u32,
    width: u32,
}

/// One column of the alias table: a coin below `threshold` picks the first band, any other the second.
struct Column {
    threshold: u32,
    bands: [Band; 2],
}

pub(super) struct RankSampler {
    columns: Vec<Column>,
}

impl RankSampler {
    pub(super) fn new(vocabulary: u64, skew: f64) -> Self {
        let mut bands = Vec::new();
        let mut first = 0;
        while first < vocabulary {
            let width = (1 << (first / 256).max(1).ilog2()).min(vocabulary - first);
            bands.push(Band { first: first as u32, width: width as u32 });
            first += width;
        }
        assert!(bands.len() <= 1 << COLUMN_BITS, "the vocabulary was validated");
        bands.resize(1 << COLUMN_BITS, Band { first: 0, width: 0 });

        // The system's `pow` rounds differently from one C library to the next; the `libm` crate's does not.
        let weight = |band: &Band| {
            let middle = f64::from(band.first) + f64::from(band.width + 1) / 2.0;
            f64::from(band.width) * libm::pow(middle, -skew)
        };
        let per_column = bands.iter().map(weight).sum::<f64>() / bands.len() as f64;
        let heights = bands.iter().map(|band| weight(band) / per_column).collect();
        Self { columns: level(&bands, heights) }
    }

    /// Turns 64 random bits into a rank; 0 is the most frequent.
    #[inline]
    pub(super) fn sample(&self, random: u64) -> u32 {
        let column = &self.columns[(random >> (COIN_BITS + OFFSET_BITS)) as usize];
        let coin = (random >> OFFSET_BITS) as u32 % (1 << COIN_BITS);
        let band = column.bands[usize::from(coin >= column.threshold)];
        band.first + ((random % (1 << OFFSET_BITS) * u64::from(band.width)) >> OFFSET_BITS) as u32
    }
}

/// Vose's method: tops up each column that is lower than 1 from one that is higher.
fn level(bands: &[Band], mut heights: Vec<f64>) -> Vec<Column> {
    let mut columns: Vec<_> = bands.iter().map(|&band| Column { threshold: 0, bands: [band; 2] }).collect();
    let (mut low, mut high): (Vec<_>, Vec<_>) = (0..bands.len()).partition(|&column| heights[column] < 1.0);
    while let (Some(taker), Some(&giver)) = (low.pop(), high.last()) {
        let threshold = (heights[taker] * f64::from(1 << COIN_BITS)) as u32;
        columns[taker] = Column { threshold, bands: [bands[taker], bands[giver]] };
        heights[giver] -= 1.0 - heights[taker];
        if heights[giver] < 1.0 {
            low.extend(high.pop());
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn each_octave_of_ranks_is_drawn_as_often_as_the_law_says() {
        const DRAWS: usize = 500_000;
        for (vocabulary, skew) in [(1, 1.0), (777, 0.0), (100_003, 0.0), (100_003, 0.6), (100_003, 1.0), (5000, 4.0)] {
            let mut weights = [0.0; 20];
            (1..=vocabulary).for_each(|rank: u64| weights[rank.ilog2() as usize] += (rank as f64).powf(-skew));

            let sampler = RankSampler::new(vocabulary, skew);
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(5);
            let mut drawn = [0.0; 20];
            for _ in 0..DRAWS {
                let rank = sampler.sample(rng.next_u64());
                assert!(u64::from(rank) < vocabulary);
                drawn[(rank + 1).ilog2() as usize] += 1.0;
            }
            for (weight, drawn) in weights.iter().zip(drawn) {
                let expected = DRAWS as f64 * weight / weights.iter().sum::<f64>();
                assert!((drawn - expected).abs() <= 4.0 * expected.sqrt() + 1.0, "skew {skew}: {drawn} for {expected}");
            }
        }
    }

    #[test]
    fn the_largest_vocabulary_is_drawn_to_its_end() {
        let sampler = RankSampler::new(1_000_000_000, 0.0);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(5);
        let highest = (0..100_000).map(|_| sampler.sample(rng.next_u64())).max().unwrap();
        assert!((999_000_000..1_000_000_000).contains(&highest));
    }
}
