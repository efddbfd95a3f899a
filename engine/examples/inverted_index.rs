//! Lists, for each word, the files that contain it and how often.
//!
//! `cargo run -p spillbench-engine --example inverted_index [PATH...]`
//!
//! A path is a file, a folder or a glob. Without one, it indexes three sentences.

mod common;

use std::{io::Write, path::PathBuf, process::ExitCode};

use spillbench_engine::{BoxError, Context, list_files};

const SAMPLE: &[(&str, &str)] =
    &[("a.txt", "Sort, spill, merge."), ("b.txt", "Merge the spills;\nmerge again."), ("c.txt", "The last sort.")];

fn main() -> ExitCode {
    common::main(SAMPLE, run)
}

fn run(context: &Context, paths: &[PathBuf], out: &mut (dyn Write + Send)) -> Result<(), BoxError> {
    let files = list_files(paths)?;
    let of_each_file = files.iter().enumerate().map(|(number, file)| {
        context.text_files([&file.path], 1).flat_map_to_pair(move |line, out| {
            for word in line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
                out(&(word.to_lowercase(), number), &1u64);
            }
        })
    });
    // Sorting by word and then file brings a word's files together, in order, however many they are.
    let postings = context.union_pairs(of_each_file).reduce_by_key(|a, b| a + b).sort_by_key();
    let mut previous = String::new();
    postings.try_for_each_in_order(|(word, file), count| {
        if *word != previous {
            writeln!(out, "{word}")?;
            previous.clone_from(word);
        }
        writeln!(out, "  {} ({count})", files[*file].path.display())
    })?;
    Ok(())
}

#[test]
fn each_word_lists_its_files_with_counts() {
    let expected = "again\n  b.txt (1)\nlast\n  c.txt (1)\nmerge\n  a.txt (1)\n  b.txt (2)\n\
                    sort\n  a.txt (1)\n  c.txt (1)\nspill\n  a.txt (1)\nspills\n  b.txt (1)\n\
                    the\n  b.txt (1)\n  c.txt (1)\n";
    assert_eq!(common::output(SAMPLE, run).unwrap(), expected);
}
