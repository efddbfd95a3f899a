//! What the examples share: the command line, sample files and error reporting.

use std::{
    env, fs,
    io::{self, BufWriter, Write},
    path::PathBuf,
    process::ExitCode,
};

use spillbench_engine::{BoxError, Config, Context};

/// The names and the texts of some files.
type Sample<'a> = &'a [(&'a str, &'a str)];

type Run = fn(&Context, &[PathBuf], &mut (dyn Write + Send)) -> Result<(), BoxError>;

/// Runs an example on the paths of the command line, or else on `sample`.
pub fn main(sample: Sample, run: Run) -> ExitCode {
    let paths: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    let print = || -> Result<(), BoxError> {
        let mut out = BufWriter::new(io::stdout());
        match paths.is_empty() {
            true => out.write_all(output(sample, run)?.as_bytes())?,
            false => run(&Context::new(Config::default())?, &paths, &mut out)?,
        }
        Ok(out.flush()?)
    };
    print().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// What `run` prints for `sample`, without the temporary folder's name.
pub fn output(sample: Sample, run: Run) -> Result<String, BoxError> {
    let (folder, mut paths, mut out) = (tempfile::tempdir()?, Vec::new(), Vec::new());
    for (name, text) in sample {
        paths.push(folder.path().join(name));
        fs::write(folder.path().join(name), text)?;
    }
    run(&Context::new(Config::default())?, &paths, &mut out)?;
    Ok(String::from_utf8(out)?.replace(&folder.path().join("").display().to_string(), ""))
}
