//! The map outputs of one shuffle: writing, committing, finding and deleting them.
//!
//! Invariant: an output counts only once its index and data file are in place and its status is
//! registered. The files are deleted when the status is, at the latest with the shuffle.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use super::{
    block::{BlockFile, BlockSink, Header},
    cursor::Run,
    index,
    partitioner::Router,
};
use crate::{Error, Phase, Result, TaskContext, disk::ScratchFile, lock};

/// The size of each write to a data file. As in Spark, the file buffer setting is for spills only.
const DATA_BUFFER: usize = 256 << 10;

pub(crate) struct MapOutputs {
    shuffle: usize,
    partitions: usize,
    folder: PathBuf,
    statuses: Vec<Mutex<Option<MapStatus>>>,
    attempts: AtomicU32,
}

/// What is kept in memory of a committed output. Its partition lengths are in its index.
struct MapStatus {
    data_bytes: u64,
    stamp: u32,
    largest_block: usize,
    index_checksums: Box<[u32]>,
}

/// A data file being written, with the lengths of its partitions.
struct DataFile {
    blocks: BlockFile,
    bucket_bits: u32,
    lengths: Vec<u64>,
    records: u64,
}

impl BlockSink for DataFile {
    fn write_block(&mut self, header: Header, stored: &[u8]) -> Result<()> {
        self.lengths[(header.segment >> self.bucket_bits) as usize] += (Header::BYTES + stored.len()) as u64;
        self.records += u64::from(header.records);
        self.blocks.write_block(header, stored)
    }
}

impl MapOutputs {
    pub fn new(shuffle: usize, maps: usize, partitions: usize, folder: &Path) -> Self {
        let statuses = (0..maps).map(|_| Mutex::new(None)).collect();
        MapOutputs { shuffle, partitions, folder: folder.to_owned(), statuses, attempts: AtomicU32::new(1) }
    }

    pub fn maps(&self) -> usize {
        self.statuses.len()
    }

    pub fn missing(&self) -> Vec<usize> {
        (0..self.maps()).filter(|&map| lock(&self.statuses[map]).is_none()).collect()
    }

    fn name(&self, map: usize, suffix: &str) -> String {
        format!("shuffle_{}_{map}_0.{suffix}", self.shuffle)
    }

    fn path(&self, map: usize, suffix: &str) -> PathBuf {
        self.folder.join(self.name(map, suffix))
    }

    /// Has `write` fill a temporary data file, then indexes and commits it. Of two attempts, the
    /// first to commit wins, and the other removes only its own files.
    pub(super) fn write(
        &self,
        task: &TaskContext,
        map: usize,
        router: &Router,
        write: impl FnOnce(&mut dyn BlockSink) -> Result<()>,
    ) -> Result<()> {
        let (disk, scratch) = (task.disk(), task.scratch());
        let _phase = task.enter(Phase::Write);
        let [data, index] = ["data", "index"].map(|suffix| scratch.unique_file(&self.name(map, suffix)));
        let stamp = self.attempts.fetch_add(1, Ordering::Relaxed);
        let blocks = BlockFile::new(disk.writer(data.path(), 0, DATA_BUFFER)?, stamp);
        let mut file =
            DataFile { blocks, bucket_bits: router.bucket_bits, lengths: vec![0; self.partitions], records: 0 };
        write(&mut file)?;
        let (data_bytes, largest_block) = (file.blocks.writer.position(), file.blocks.largest_block);
        file.blocks.writer.finish()?;
        let index_checksums = index::write(disk, index.path(), &file.lengths)?;

        let mut status = lock(&self.statuses[map]);
        if !status.as_ref().is_some_and(|earlier| self.is_in_place(map, earlier)) {
            *status = None;
            let index = index.rename(disk, self.path(map, "index"))?;
            data.rename(disk, self.path(map, "data"))?.keep();
            index.keep();
            *status = Some(MapStatus { data_bytes, stamp, largest_block, index_checksums });
        }
        task.count(|metrics| {
            metrics.shuffle_records_written += file.records;
            metrics.shuffle_write_bytes += status.as_ref().map_or(0, |winner| winner.data_bytes);
        });
        Ok(())
    }

    /// The blocks of `partition` in one map output, if it has any.
    pub(super) fn find(&self, task: &TaskContext, map: usize, partition: usize) -> Result<Option<Run>> {
        let lost = |cause| Error::FetchFailed { shuffle: self.shuffle, map, cause: Box::new(cause) };
        let index = self.path(map, "index");
        let status = lock(&self.statuses[map]);
        let Some(status) = &*status else {
            return Err(lost(Error::io("open", &index)(std::io::ErrorKind::NotFound.into())));
        };
        let bytes =
            index::read(task.disk(), &index, &status.index_checksums, partition, self.partitions).map_err(lost)?;
        Ok((!bytes.is_empty()).then(|| Run {
            file: Arc::new(ScratchFile::borrowed(self.path(map, "data"))),
            bytes,
            stamp: status.stamp,
            largest_block: status.largest_block,
            map_output: Some((self.shuffle, map)),
        }))
    }

    /// Forgets an output that could not be read, and any other whose files are gone: what removed
    /// one has often removed more, and finding them one job restart at a time would be quadratic.
    pub fn invalidate(&self, failed: usize) {
        for (map, status) in self.statuses.iter().enumerate() {
            let mut status = lock(status);
            if status.take_if(|status| map == failed || !self.is_in_place(map, status)).is_some() {
                self.remove_files(map);
            }
        }
    }

    fn is_in_place(&self, map: usize, status: &MapStatus) -> bool {
        let has_size = |suffix, size| fs::metadata(self.path(map, suffix)).is_ok_and(|file| file.len() == size);
        has_size("index", 8 * (self.partitions as u64 + 1)) && has_size("data", status.data_bytes)
    }

    fn remove_files(&self, map: usize) {
        drop(["index", "data"].map(|suffix| ScratchFile::new(self.path(map, suffix))));
    }
}

impl Drop for MapOutputs {
    fn drop(&mut self) {
        (0..self.maps()).for_each(|map| self.remove_files(map));
    }
}
