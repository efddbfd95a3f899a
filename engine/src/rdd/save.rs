//! Saving an RDD as a folder of text files.
//!
//! The files are written in a hidden folder beside the target, which is renamed when all are
//! complete. So the target either does not exist or is whole.

use std::{
    fmt::{self, Display, Write},
    fs,
    path::Path,
    sync::Arc,
};

use super::{Lineage, Node, PairRdd, Rdd};
use crate::{Error, Result};

const FILE_BUFFER: usize = 256 << 10;

impl<T: Display + ?Sized + 'static> Rdd<T> {
    /// Makes the folder `path`, with a record to a line in `part-00000`, `part-00001`, … and an
    /// empty `_SUCCESS`. It appears whole or not at all, and never replaces anything.
    #[doc = example!("# let folder = tempfile::tempdir()?;
let path = folder.path().join(\"numbers\");
let numbers = context.parallelize(1..=4, 2);
numbers.save_as_text_file(&path)?;
assert_eq!(std::fs::read_to_string(path.join(\"part-00001\"))?, \"3\\n4\\n\");
assert!(matches!(numbers.save_as_text_file(&path), Err(Error::OutputExists(_))));")]
    #[track_caller]
    pub fn save_as_text_file(&self, path: impl AsRef<Path>) -> Result<()> {
        save(&self.0, path.as_ref(), |line, record, ()| writeln!(line, "{record}"))
    }
}

impl<K: Display + ?Sized + 'static, V: Display + ?Sized + 'static> PairRdd<K, V> {
    /// As [`Rdd::save_as_text_file`], with a key, a tab and a value to a line.
    #[doc = example!("# let folder = tempfile::tempdir()?;
let path = folder.path().join(\"counts\");
context.parallelize_pairs([('a', 1)], 1).save_as_text_file(&path)?;
assert_eq!(context.text_file(path).collect()?, [\"a\\t1\"]);")]
    #[track_caller]
    pub fn save_as_text_file(&self, path: impl AsRef<Path>) -> Result<()> {
        save(&self.0, path.as_ref(), |line, key, value| writeln!(line, "{key}\t{value}"))
    }
}

#[track_caller]
fn save<K: ?Sized + 'static, V: ?Sized + 'static>(
    node: &Arc<Node<K, V>>,
    path: &Path,
    format: impl Fn(&mut String, &K, &V) -> fmt::Result + Sync,
) -> Result<()> {
    let refuse_if_taken = || fs::symlink_metadata(path).map_or(Ok(()), |_| Err(Error::OutputExists(path.to_owned())));
    refuse_if_taken()?;
    let parent = path.parent().ok_or_else(|| Error::Invalid("the path to save to is empty".to_owned()))?;
    let make_staging =
        || fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(".saving-").tempdir_in(parent));
    let mut staging = make_staging().map_err(Error::io("make a folder for", path))?;
    let disk = node.context().disk();
    // Names of one width sort as their numbers do.
    let digits = node.partitions().saturating_sub(1).to_string().len().max(5);
    node.job("save_as_text_file").run(|task, records| {
        task.guard(|| {
            let part = staging.path().join(format!("part-{:0digits$}", task.partition()));
            let (mut file, mut line) = (disk.writer(&part, 0, FILE_BUFFER)?, String::new());
            records.for_each(|key, value| {
                line.clear();
                match format(&mut line, key, value) {
                    Ok(()) => task.guard(|| file.write(line.as_bytes())),
                    Err(error) => task.fail(error),
                }
            });
            task.check()?;
            file.finish_durably()
        });
    })?;
    disk.writer(&staging.path().join("_SUCCESS"), 0, FILE_BUFFER)?.finish_durably()?;
    // If something takes the name after this, the rename fails, or replaces only an empty folder.
    refuse_if_taken()?;
    disk.rename(staging.path(), path)?;
    staging.disable_cleanup(true);
    Ok(())
}
