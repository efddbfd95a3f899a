//! Each line is read once, by the split that owns it, wherever splits and reads end.

use std::io::Write;

use proptest::{prelude::*, sample::select};
use spillbench_engine::*;

use crate::common::*;

/// The size of the reader's chunks.
const CHUNK: usize = 64 << 10;

const PIECES: &[&[u8]] =
    &[b"\n", b"\r\n", b"\r", b"a", b"b ", "é".as_bytes(), "😀".as_bytes(), b"\xff", b"\xe4\xb8", b"\xef\xbb\xbf"];

/// Each line with its offset, found one byte at a time.
fn plain_lines(bytes: &[u8]) -> Vec<(u64, String)> {
    let (mut lines, mut offset) = (Vec::new(), 0);
    let mut start = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    while start < bytes.len() {
        let end = (start..bytes.len()).find(|&at| matches!(bytes[at], b'\n' | b'\r')).unwrap_or(bytes.len());
        lines.push((offset, String::from_utf8_lossy(&bytes[start..end]).into_owned()));
        start = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
        offset = start as u64;
    }
    lines
}

fn check(bytes: &[u8], min_partitions: impl IntoIterator<Item = usize>) {
    let (context, file, lines) = (context(roomy()), file_of(bytes), plain_lines(bytes));
    for min_partitions in min_partitions {
        let splits = plan_splits(&list_files([&file]).unwrap(), min_partitions).unwrap();
        let read = context.text_files_with_offsets([&file], min_partitions).map(|&at, line| (at, line.to_owned()));
        let owned_by = |split: &Split| {
            let owned = split.start + u64::from(split.start > 0)..=split.start + split.length;
            lines.iter().filter(|(offset, _)| owned.contains(offset)).cloned().collect::<Vec<_>>()
        };
        let read = by_partition(&read);
        assert!(read.concat() == lines, "{min_partitions} partitions of {} bytes", bytes.len());
        assert!(read == Vec::from_iter(splits.iter().map(owned_by)), "owners, in {min_partitions} partitions");
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    // With as many partitions as bytes, a split starts at every offset.
    #[test]
    fn a_split_may_start_at_any_byte(pieces in prop::collection::vec(select(PIECES), 0..24)) {
        let bytes = pieces.concat();
        check(&bytes, [1, 2, 3, 5, bytes.len() / 2 + 1, bytes.len() + 1]);
    }
}

#[test]
fn a_line_end_or_a_character_may_straddle_two_reads() {
    for tail in [&b"\r\n\r\n"[..], b"\r\r\n\n", b"\n\n", "😀\r😀".as_bytes(), b"\xf0\x9f\x98\r\n\xff"] {
        for line_bytes in [100, 4 * CHUNK] {
            for before in 0..=tail.len() {
                let filler = (1..=CHUNK - before).map(|at| if at % line_bytes == 0 { b'\n' } else { b'x' });
                let block: Vec<_> = filler.chain(tail.iter().copied()).collect();
                check(&block, [1]);
                // The second split reads from its own start, and the first ends near its first read's end.
                check(&block.repeat(2), [1, 2, 3]);
                let mut two_chunks = block.clone();
                two_chunks.resize(2 * CHUNK, b'y');
                check(&two_chunks, [2]);
            }
        }
    }
}

#[test]
fn compressed_text_of_many_chunks_gives_the_same_lines() {
    let bytes: Vec<u8> = (0..150_000).flat_map(|n| PIECES[scrambled(n) as usize % PIECES.len()]).copied().collect();
    let folder = tempfile::tempdir().unwrap();
    let create = |name| std::fs::File::create(folder.path().join(name)).unwrap();
    flate2::write::GzEncoder::new(create("a.gz"), Default::default()).write_all(&bytes).unwrap();
    bzip2::write::BzEncoder::new(create("b.bz2"), Default::default()).write_all(&bytes).unwrap();
    let lines = context(roomy()).text_files_with_offsets([folder.path()], 8);
    assert_eq!(lines.partitions(), 2);
    assert!(lines.collect().unwrap() == [plain_lines(&bytes), plain_lines(&bytes)].concat());
}

#[test]
fn lines_bytes_and_invalid_lines_are_counted_once() {
    let (context, file) = (context(roomy()), file_of(b"one\r\nt\xffo\n\xef\xbf\xbd\n\xc3"));
    context.text_files([&file], 5).count().unwrap();
    let metrics = context.metrics();
    assert_eq!((metrics.input_records, metrics.input_bytes, metrics.invalid_utf8_lines), (4, 14, 2));
}

#[test]
fn a_file_that_shrinks_after_it_is_listed_is_refused_by_name() {
    let file = file_of("one\ntwo\nthree\n");
    let lines = context(roomy()).text_files([&file], 2);
    file.as_file().set_len(9).unwrap();
    let error = lines.count().unwrap_err();
    assert!(matches!(error.root_cause(), Error::Input { path, .. } if path == file.path()), "{error}");
}
