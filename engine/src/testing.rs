//! What the unit tests share, and the tests that need a disk that fails.

mod commit;
mod faults;

use std::{fs, io, path::Path, sync::Arc};

use proptest::test_runner::{Config, RngSeed};

use crate::{Context, disk::Disk};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}

/// A context that asks `fault` before each file operation.
fn on_faulty_disk(
    config: crate::Config,
    fault: impl Fn(&str, &Path) -> io::Result<()> + Send + Sync + 'static,
) -> Context {
    Context::on_disk(config, Disk { fault: Some(Arc::new(fault)) }).unwrap()
}

fn files_in(folder: &Path) -> Vec<std::ffi::OsString> {
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    names
}
