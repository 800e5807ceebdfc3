use std::io::{BufReader, Cursor, Write};

use fastrand::Rng;

use super::*;

fn encode(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let mut encoder = Encoder::new(Some(codec), Vec::new()).unwrap();
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn decode(codec: Codec, source: impl BufRead + Send) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    codec.decoder(source)?.read_to_end(&mut plain)?;
    Ok(plain)
}

/// `plain` in every framing that is read.
fn framings(plain: &[u8]) -> Vec<(Codec, Vec<u8>)> {
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(plain).unwrap();
    let mut snappy = snap::write::FrameEncoder::new(Vec::new());
    snappy.write_all(plain).unwrap();
    let mut all = Codec::ALL
        .map(|codec| (codec, encode(codec, plain)))
        .to_vec();
    all.push((Codec::Lz4, lz4.finish().unwrap()));
    all.push((Codec::Snappy, snappy.into_inner().unwrap()));
    all
}

fn text(random: &mut Rng, alphabet: &[u8], length: usize) -> Vec<u8> {
    (0..length)
        .map(|_| *random.choice(alphabet).unwrap())
        .collect()
}

fn bzip2_splits(file: &[u8], size: usize) -> io::Result<Vec<Vec<u8>>> {
    let splits = (0..file.len()).step_by(size).map(|start| {
        let mut lines = Vec::new();
        let range = start as u64..(start + size) as u64;
        Bzip2Split::new(Cursor::new(file), range)?.read_to_end(&mut lines)?;
        Ok(lines)
    });
    splits.collect()
}

fn assert_whole_lines_once(file: &[u8], plain: &[u8], size: usize) -> usize {
    let mut splits = bzip2_splits(file, size).unwrap();
    assert!(splits.concat() == plain, "splits of {size}");
    splits.retain(|lines| !lines.is_empty());
    for pair in splits.windows(2) {
        let seam = (*pair[0].last().unwrap(), pair[1][0]);
        assert!(
            matches!(seam.0, b'\n' | b'\r') && seam != (b'\r', b'\n'),
            "{seam:?}"
        );
    }
    splits.len()
}

/// Blocks of 100,000 bytes, which unlike those of separate streams start at any bit.
fn small_blocks(plain: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn names_pick_codecs() {
    for codec in Codec::ALL {
        let path = format!("/logs.d/A{}", codec.suffix().to_uppercase());
        assert_eq!(Codec::from_path(&path), Some(codec));
        assert_eq!(Codec::from_class(codec.class()), Some(codec));
        assert_eq!(Codec::from_class(&codec.to_string()), Some(codec));
    }
    assert_eq!(Codec::from_class("DeflateCodec"), Some(Codec::Deflate));
    assert_eq!(Codec::from_class("com.example.GzipCodec"), None);
    assert_eq!(Codec::from_path("/a.gz/part"), None);
    assert_eq!(Codec::sniff(b"BZh9 is how bzip2 starts"), None);
}

#[test]
fn every_member_is_read_however_the_bytes_arrive() {
    let mut random = Rng::with_seed(1);
    for (length, buffer) in [(1, 1), (300, 1), (5000, 7), (500_000, 8192)] {
        let plain = text(&mut random, b"abcd \n", length);
        for ((codec, member), (_, empty)) in framings(&plain).into_iter().zip(framings(b"")) {
            let file = [&member[..], &empty, &member].concat();
            let read = decode(codec, BufReader::with_capacity(buffer, &file[..])).unwrap();
            assert!(read == plain.repeat(2), "{codec}, {length} bytes");
        }
    }
}

#[test]
fn truncation_and_junk_are_errors() {
    for (codec, file) in framings(&text(&mut Rng::with_seed(2), b"ab\n", 400)) {
        // Snappy's own framing has no end mark, so its header alone is an empty file.
        let cuts = (1..file.len())
            .map(|cut| &file[..cut])
            .filter(|cut| *cut != SNAPPY_FRAME);
        let junk = [&file[..], b"some junk\n"].concat();
        for bad in cuts.chain([&junk[..], b"plain text, misnamed\n"]) {
            let error = decode(codec, bad).expect_err(&format!("{codec} {bad:?}"));
            assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}");
        }
    }
}

#[test]
fn no_bytes_are_an_empty_file_where_hadoop_says_so() {
    let accepted = Codec::ALL
        .into_iter()
        .filter(|&codec| decode(codec, io::empty()).is_ok());
    assert!(accepted.eq([Codec::Bzip2, Codec::Lz4, Codec::Snappy]));
}

#[test]
fn a_mislabelled_archive_is_named() {
    let file = encode(Codec::Gzip, b"text");
    let expected = "the data is gzip, not bzip2; its name should end in .gz";
    assert_eq!(
        decode(Codec::Bzip2, &file[..]).unwrap_err().to_string(),
        expected
    );
    assert_eq!(bzip2_splits(&file, 100).unwrap_err().to_string(), expected);
}

#[test]
fn an_error_of_the_source_is_not_blamed_on_the_data() {
    struct Lost;
    impl Read for Lost {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("no datanode answers"))
        }
    }
    for (codec, file) in framings(&text(&mut Rng::with_seed(3), b"ab\n", 400)) {
        let error = decode(codec, BufReader::new(file[..30].chain(Lost))).unwrap_err();
        assert_eq!(error.to_string(), "no datanode answers", "{codec}");
    }
}

#[test]
fn damage_never_panics_and_checksums_catch_it() {
    let mut random = Rng::with_seed(4);
    let plain = text(&mut random, b"abc\n", 600);
    for (codec, file) in framings(&plain) {
        for _ in 0..400 {
            let mut file = file.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..file.len());
                file[at] = random.u8(..);
            }
            match decode(codec, &file[..]) {
                Ok(read) => assert!(read == plain || matches!(codec, Codec::Lz4 | Codec::Snappy)),
                Err(error) => assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}"),
            }
        }
    }
}

#[test]
fn bzip2_splits_share_out_lines_that_straddle_streams() {
    let mut random = Rng::with_seed(5);
    for round in 0..60 {
        let alphabet = [&b"a\r\n"[..], b"aaaaaaaaaaaabbbb\r\n"][round % 2];
        let pieces: Vec<_> = (0..6)
            .map(|_| random.usize(..8))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|length| text(&mut random, alphabet, length))
            .collect();
        let file: Vec<u8> = pieces
            .iter()
            .flat_map(|piece| small_blocks(piece))
            .collect();
        for size in [1, random.usize(2..100), file.len()] {
            assert_whole_lines_once(&file, &pieces.concat(), size);
        }
    }
}

#[test]
fn bzip2_splits_find_blocks_at_any_bit() {
    let plain = text(&mut Rng::with_seed(6), b"abcdefgh\n", 1_150_000);
    let file = small_blocks(&plain);
    assert_eq!(assert_whole_lines_once(&file, &plain, 20_011), 12);
    assert_eq!(
        assert_whole_lines_once(&file, &plain, file.len() / 2 + 1),
        2
    );
}

#[test]
fn a_signature_inside_a_bzip2_block_is_passed_over() {
    // A block lists the bytes it uses as a bitmap, so these three rows spell a block signature.
    let rows = [0x3141_u16, 0x5926, 0x5359]
        .into_iter()
        .zip([0x20, 0x30, 0x40]);
    let used = rows.flat_map(|(row, base)| {
        (0..16)
            .filter(move |bit| row << bit & 0x8000 != 0)
            .map(move |bit| base + bit)
    });
    let piece: Vec<u8> = used.chain([b'\n']).collect();
    let file = small_blocks(&piece).repeat(3);
    for size in 1..40 {
        assert_whole_lines_once(&file, &piece.repeat(3), size);
    }
}

#[test]
fn some_bzip2_split_reports_any_damage() {
    let mut random = Rng::with_seed(7);
    let pieces = [(); 3].map(|()| text(&mut random, b"ab\n", 30));
    let streams = pieces.each_ref().map(|piece| small_blocks(piece));
    let file = streams.concat();
    let whole_streams = [streams[0].len(), file.len() - streams[2].len()];
    for at in 1..file.len() {
        let size = random.usize(5..120);
        let cut = bzip2_splits(&file[..at], size);
        assert_eq!(cut.is_ok(), whole_streams.contains(&at), "cut at {at}");
        let mut flipped = file.clone();
        flipped[at] ^= 1 << random.u8(..8);
        if let Ok(splits) = bzip2_splits(&flipped, size) {
            assert_eq!(splits.concat(), pieces.concat(), "flipped at {at}");
        }
    }
    assert!(bzip2_splits(b"plain text, misnamed\n", 8).is_err());
}
