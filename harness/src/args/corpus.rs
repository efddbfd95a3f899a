//! The flags that describe a generated corpus.

use anyhow::Result;
use clap::ValueEnum;
use spillbench_reports::parse_size;
use spillbench_workloads::Corpus;

use super::values;
use crate::refusal::{OrRefuse, refuse};

const DEFAULT_SIZE: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// A few words are very frequent, as in natural language
    Zipf,
    /// Every word is as frequent as the next, so combining gains little
    Uniform,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Generated text")]
pub struct CorpusArgs {
    /// Length of the text, up to 1t [default: 32m]
    #[arg(long, value_parser = parse_size, requires = "workload")]
    size: Option<u64>,
    /// Words to draw from, up to 1000000000 [default: 1000000]
    #[arg(long, value_name = "N", value_parser = values::count, requires = "workload")]
    vocabulary: Option<u64>,
    /// Zipf's exponent, from 0 to 4 [default: 1]
    #[arg(long, value_name = "S", allow_negative_numbers = true, requires = "workload")]
    skew: Option<f64>,
    /// Seed of the text, and of the order of a sweep's trials
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl CorpusArgs {
    pub fn corpus(&self, workload: Workload) -> Result<Corpus> {
        let skew = match (workload, self.skew) {
            (Workload::Zipf, skew) => skew.unwrap_or(1.0),
            (Workload::Uniform, None | Some(0.0)) => 0.0,
            (Workload::Uniform, Some(_)) => {
                return Err(refuse("uniform text has no skew", "leave out --skew, or use --workload zipf"));
            }
        };
        let (size, vocabulary) = (self.size.unwrap_or(DEFAULT_SIZE), self.vocabulary.unwrap_or(1_000_000));
        let corpus = Corpus { size, vocabulary, skew, seed: self.seed };
        corpus.validate().or_refuse("for example: --size 128m --vocabulary 1000000 --skew 1.2")?;
        Ok(corpus)
    }
}
