//! Ranks pages by the links between them, and prints the top 20.
//!
//! `cargo run -p spillbench-engine --example pagerank [PATH...]`
//!
//! A line is a link, `FROM TO`, or a comment after `#`. Without a path, it ranks four pages.

mod common;

use std::{io::Write, path::PathBuf, process::ExitCode};

use spillbench_engine::{BoxError, Context, KeyOrdering};

const SAMPLE: &[(&str, &str)] =
    &[("links.txt", "# from to\nhome docs\nhome blog\nblog home\ndocs home\ndocs blog\ndocs licence\n")];

const DAMPING: f64 = 0.85;
const ROUNDS: usize = 30;

fn main() -> ExitCode {
    common::main(SAMPLE, run)
}

fn run(context: &Context, paths: &[PathBuf], out: &mut (dyn Write + Send)) -> Result<(), BoxError> {
    let partitions = context.config().threads;
    let links = context.text_files(paths, partitions).try_flat_map_to_pair(|line, out| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            _ if line.is_empty() || line.starts_with('#') => {}
            [from, to] => out(from, to),
            _ => return Err(format!("{line:?} is not `FROM TO`")),
        }
        Ok(())
    });
    // Links and ranks share a partitioner, so each round shuffles only what is passed along the links.
    let links = links.partition_by(partitions).cache();
    let ends = links.flat_map_to_pair(|from, to, out| [from, to].into_iter().for_each(|page| out(page, &0.0)));
    let zeros = ends.reduce_by_key_with(partitions, |zero, _| *zero).cache();
    let pages = zeros.count()? as f64;

    let mut ranks = zeros.map_values(move |_| 1.0 / pages);
    for _ in 0..ROUNDS {
        let passed = ranks.cogroup(&links).flat_map_to_pair(|_, page, out| {
            let share = DAMPING * page.left.to_vec()[0] / page.right.len() as f64;
            page.right.for_each(|target| out(target, &share));
        });
        let received = passed.reduce_by_key_with(partitions, |a, b| a + b).union(&zeros).reduce_by_key(|a, b| a + b);
        // The checkpoint lets go of the rounds before, and of their files.
        let total = received.checkpoint().values().fold(0.0, |a, b| a + b)?;
        // What damping took, and what pages without links kept, is spread evenly.
        ranks = received.map_values(move |rank| rank + (1.0 - total) / pages);
    }

    let by_rank = ranks.flat_map_to_pair(|page, rank, out| out(rank, page));
    for (rank, page) in by_rank.sort_by_key_ordering(KeyOrdering::by(f64::total_cmp).reversed(), partitions).take(20)? {
        writeln!(out, "{rank:.6}\t{page}")?;
    }
    Ok(())
}

#[test]
fn ranks_equal_those_of_a_plain_power_iteration() {
    let names = ["docs", "home", "blog", "licence"];
    let targets: [&[usize]; 4] = [&[1, 2, 3], &[0, 2], &[1], &[0, 1, 2, 3]];
    let mut ranks = [0.25; 4];
    for _ in 0..ROUNDS {
        let share = |from: usize| DAMPING * ranks[from] / targets[from].len() as f64;
        let received = |page| (0..4).filter(|&from| targets[from].contains(&page)).map(share).sum::<f64>();
        ranks = std::array::from_fn(|page| (1.0 - DAMPING) / 4.0 + received(page));
    }
    let mut expected: Vec<_> = ranks.iter().zip(names).map(|(rank, name)| format!("{rank:.6}\t{name}")).collect();
    expected.sort_by(|a, b| b.cmp(a));
    assert_eq!(Vec::from_iter(common::output(SAMPLE, run).unwrap().lines()), expected);
}
