//! Each job on the real engine, against the reference.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use spillbench_engine::{Combine, Compression, Config, Context, Side};
use spillbench_workloads::{Corpus, Job, JobOptions, Reference};

const AWKWARD: &[u8] = b"\xef\xbb\xbfAa BB  Aa \r\n\r\n   \n lone\rcr\tcaf\xe9 caf\xc3\xa9\nAa BB  Aa \nno end";

fn options(paths: &[PathBuf], reducers: usize) -> JobOptions {
    JobOptions { paths: paths.into(), map_partitions: 5, reducers, sample_limit: u64::MAX, counts_folder: None }
}

/// Generated text, and awkward text in every format that is read.
fn write_inputs(folder: &Path) -> Vec<PathBuf> {
    let paths = ["zipf.txt", "plain.txt", "text.gz", "text.bz2", "empty.txt", "empty.gz"].map(|name| folder.join(name));
    let [zipf, mut plain, gzip, bzip2, ..] = paths.each_ref().map(|path| File::create(path).unwrap());
    let corpus = Corpus { size: 300_000, vocabulary: 20_000, skew: 1.0, seed: 4 };
    corpus.write(zipf, NonZeroUsize::MIN, &|_| Ok(())).unwrap();
    plain.write_all(AWKWARD).unwrap();
    flate2::write::GzEncoder::new(gzip, Default::default()).write_all(AWKWARD).unwrap();
    bzip2::write::BzEncoder::new(bzip2, Default::default()).write_all(AWKWARD).unwrap();
    paths.into()
}

#[test]
fn every_job_gives_the_reference_answer_with_and_without_spills() {
    let folder = tempfile::tempdir().unwrap();
    let files = write_inputs(folder.path());
    let roomy = Config { threads: 2, combine: Combine::Full, ..Config::default() };
    let cases = [
        (roomy.clone(), 1, false),
        (Config { force_spill: Some(300), compression: Compression::Lz4, ..roomy.clone() }, 7, true),
        (Config { memory: 64 << 10, initial_threshold: 16 << 10, ..roomy.clone() }, 3, true),
        (Config { combine: Combine::Adaptive, compression: Compression::Zstd, ..roomy }, 200, false),
    ];
    for job in Job::ALL {
        let reference = Reference::compute(job, &files, &|_| Ok(())).unwrap();
        let mut digests = HashSet::new();
        for (config, reducers, spills) in cases.clone() {
            let context = Context::new(config).unwrap();
            let options = JobOptions { sample_limit: reference.sample_limit, ..options(&files, reducers) };
            let answer = job.run(&context, &options).unwrap();
            assert_eq!(reference.check(&answer), Ok(()), "{job} with {:?}", context.config());
            assert_eq!(context.metrics().spills(Side::Map) > 0, spills, "{job} with {:?}", context.config());
            digests.insert(answer.digest());
        }
        assert_eq!(digests.len(), 1, "{job}");
    }
}

#[test]
fn reducers_write_each_word_once_with_its_count() {
    for job in [Job::Wordcount, Job::Group] {
        let (folder, parts) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let input = folder.path().join("input.txt");
        fs::write(&input, "to be or\nnot  to be").unwrap();
        let options = JobOptions { counts_folder: Some(parts.path().into()), ..options(&[input], 3) };
        job.run(&Context::new(Config::default()).unwrap(), &options).unwrap();

        let text: String =
            fs::read_dir(&parts).unwrap().map(|part| fs::read_to_string(part.unwrap().path()).unwrap()).collect();
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, ["\t1", "be\t2", "not\t1", "or\t1", "to\t2"]);
    }
}

#[test]
fn counts_that_cannot_be_written_fail_the_job_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let files = write_inputs(folder.path());
    let options = JobOptions { counts_folder: Some(folder.path().join("missing")), ..options(&files[1..2], 1) };
    let error = Job::Wordcount.run(&Context::new(Config::default()).unwrap(), &options).unwrap_err();
    assert!(error.to_string().contains("part-0000000"), "{error}");
}
