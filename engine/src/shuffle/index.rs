//! The index of a map output, in Spark's layout: one big-endian 64-bit offset per partition, and
//! then the data file's length.
//!
//! That layout has no room for a checksum, and a wrong offset could silently hide a partition. So
//! the map status keeps a CRC-32 of each page of the index, which is four bytes per 512 reducers.

use std::{ops::Range, path::Path};

use crate::{Error, Result, disk::Disk};

const PARTITIONS_PER_PAGE: usize = 512;

/// The bytes of the page that holds both offsets of `partition`. Pages overlap by one offset.
fn page_of(partition: usize, partitions: usize) -> Range<usize> {
    let first = partition - partition % PARTITIONS_PER_PAGE;
    8 * first..8 * ((first + PARTITIONS_PER_PAGE).min(partitions) + 1)
}

/// Writes the index, and returns the checksums of its pages.
pub(super) fn write(disk: &Disk, path: &Path, partition_lengths: &[u64]) -> Result<Box<[u32]>> {
    let mut bytes = vec![0; 8];
    let mut offset = 0;
    for length in partition_lengths {
        offset += length;
        bytes.extend(offset.to_be_bytes());
    }
    let mut writer = disk.writer(path, 0, bytes.len())?;
    writer.write(&bytes)?;
    writer.finish()?;
    let pages = (0..partition_lengths.len()).step_by(PARTITIONS_PER_PAGE);
    Ok(pages.map(|first| crc32fast::hash(&bytes[page_of(first, partition_lengths.len())])).collect())
}

/// Where `partition` lies in the data file.
pub(super) fn read(
    disk: &Disk,
    path: &Path,
    checksums: &[u32],
    partition: usize,
    partitions: usize,
) -> Result<Range<u64>> {
    let page = page_of(partition, partitions);
    let bytes = &mut [0; 8 * (PARTITIONS_PER_PAGE + 1)][..page.len()];
    disk.read_at(path, page.start as u64, bytes)?;
    if crc32fast::hash(bytes) != checksums[partition / PARTITIONS_PER_PAGE] {
        return Err(Error::Corrupt {
            path: path.to_owned(),
            offset: page.start as u64,
            problem: "the index fails its checksum",
        });
    }
    let offset = |at: usize| u64::from_be_bytes(bytes.as_chunks().0[partition % PARTITIONS_PER_PAGE + at]);
    Ok(offset(0)..offset(1))
}
