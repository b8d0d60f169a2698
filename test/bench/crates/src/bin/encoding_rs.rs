// Decodes the input, and encodes the text again. Its first byte picks the encoding.
#![no_main]
use encoding_rs::*;

harnesses::harness!(transcode);

fn transcode(input: &[u8]) {
    let encodings = [UTF_8, UTF_16LE, SHIFT_JIS, EUC_JP, ISO_2022_JP, EUC_KR, GB18030, BIG5, WINDOWS_1252];
    let Some((&choice, bytes)) = input.split_first() else { return };
    let encoding = encodings[usize::from(choice) % encodings.len()];
    let (text, _, _) = encoding.decode(bytes);
    assert!(std::str::from_utf8(text.as_bytes()).is_ok());
    std::hint::black_box(encoding.encode(&text));
}
