//! The text that trials read: where it comes from, and the reference that their answers are checked against.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use spillbench_reports::{Input, approximate_size};
use spillbench_workloads::{Cache, Corpus, Error, Job, Reference, fingerprint};

use crate::console::{self, count};
use crate::machine;
use crate::refusal::{OrRefuse, refuse};

/// Text that is known to exist or to be possible, but has not been generated or read.
pub enum Source {
    Generated(Corpus),
    Files {
        /// As the user typed them.
        paths: Vec<PathBuf>,
        /// What they stand for.
        files: Vec<PathBuf>,
        bytes: u64,
    },
}

impl Source {
    pub fn from_paths(paths: &[PathBuf]) -> Result<Self> {
        if paths.iter().any(|path| path == "-") {
            return Err(refuse("the input is read more than once, so it cannot be a pipe", "save it to a file first"));
        }
        let listed =
            spillbench_engine::list_files(paths).or_refuse("give --input files, folders or globs that exist")?;
        let bytes = listed.iter().map(|file| file.len).sum();
        Ok(Self::Files { paths: paths.into(), files: listed.into_iter().map(|file| file.path).collect(), bytes })
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Generated(corpus) => corpus.size,
            Self::Files { bytes, .. } => *bytes,
        }
    }

    /// One word, to name a folder by.
    pub fn short_name(&self) -> String {
        match self {
            Self::Generated(corpus) => if corpus.skew == 0.0 { "uniform" } else { "zipf" }.to_owned(),
            Self::Files { paths, .. } => {
                let name = paths[0].file_prefix().unwrap_or_default().to_string_lossy();
                let name = name.replace(|letter: char| !letter.is_alphanumeric() && letter != '_', "-");
                Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("input").to_owned()
            }
        }
    }

    /// A few words for people.
    pub fn description(&self) -> String {
        match self {
            Self::Generated(Corpus { vocabulary, skew, .. }) => {
                let skew = if *skew == 0.0 { String::new() } else { format!(", skew {skew}") };
                format!("{} text from {}{skew}", self.short_name(), count(*vocabulary, "word"))
            }
            Self::Files { paths, .. } => match paths.len() {
                1 => paths[0].display().to_string(),
                all => format!("{} and {}", paths[0].display(), count(all as u64 - 1, "other path")),
            },
        }
    }
}

/// A job's input, ready for trials.
pub struct Dataset {
    pub job: Job,
    /// What the job is told to read.
    pub paths: Vec<PathBuf>,
    pub input: Input,
    pub reference: Reference,
    files: Vec<PathBuf>,
    fingerprint: u64,
}

impl Dataset {
    /// Generates the text and works out its reference, unless the cache has them.
    pub fn prepare(source: Source, job: Job, cache: &Cache) -> Result<Self> {
        let (description, bytes) = (source.description(), source.bytes());
        let (paths, files) = match source {
            Source::Files { paths, files, .. } => (paths, files),
            Source::Generated(corpus) => {
                let path = generate(&corpus, cache)?;
                (vec![path.clone()], vec![path])
            }
        };
        let fingerprint = fingerprint(&files).map_err(advise)?;
        let reference = console::with_progress("Working out the right answer", bytes, |progress| {
            cache.reference(job, &files, progress)
        })
        .map_err(advise)?;
        if let Some(invalid) = &reference.invalid_text {
            console::note(format_args!(
                "warning: text that is not UTF-8 on {}, first at {}:{}; as in Spark, its bytes are read as U+FFFD",
                count(invalid.lines, "line"),
                files[invalid.first_file].display(),
                invalid.first_line,
            ));
        }
        let input = Input { identity: reference.identity.clone(), description, bytes: Some(bytes) };
        Ok(Self { job, paths, input, reference, files, fingerprint })
    }

    /// Fails if the text is no longer what the reference was made from, which is no fault of the engine's.
    pub fn ensure_unchanged(&self) -> Result<()> {
        let same_files =
            matches!(Source::from_paths(&self.paths), Ok(Source::Files { files, .. }) if files == self.files);
        if !same_files || fingerprint(&self.files).ok() != Some(self.fingerprint) {
            bail!(
                "{} changed while it was being measured\n\
                 help: measure a copy that nothing writes to, and keep --out, --scratch and --cache outside it",
                self.input.description
            );
        }
        Ok(())
    }
}

/// Refuses a corpus that would fill the disk of `folder`.
pub fn ensure_room(corpus: &Corpus, folder: &Path, flag: &str) -> Result<()> {
    match machine::free_bytes(folder) {
        Some(free) if free < corpus.size => {
            let [size, free] = [corpus.size, free].map(approximate_size);
            let problem = format!("{size} of text does not fit in the {free} that is free for {}", folder.display());
            Err(refuse(problem, format!("lower --size, or point {flag} at a larger disk")))
        }
        _ => Ok(()),
    }
}

fn generate(corpus: &Corpus, cache: &Cache) -> Result<PathBuf> {
    let path = cache.corpus_path(corpus);
    if !cache.holds(corpus) {
        ensure_room(corpus, &path, "--cache")?;
        console::with_progress("Generating", corpus.size, |progress| {
            cache.store_corpus(corpus, machine::cores(), progress)
        })
        .map_err(advise)?;
        console::note(format_args!("Generated {}, which later runs will reuse", path.display()));
    }
    Ok(path)
}

fn advise(error: Error) -> anyhow::Error {
    let help = match error {
        Error::Write { .. } => "give --cache a folder that you may write to",
        Error::LongLine { .. } => "give --input text with line ends; `fold -s` breaks long lines at spaces",
        _ => "every input file must be readable, and one that ends in .gz or .bz2 must be whole and in that format",
    };
    refuse(anyhow::Error::from(error), help)
}
