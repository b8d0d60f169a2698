// Searches for the input's first line in the rest of it.
#![no_main]
use memchr::memmem;

harnesses::harness!(search);

fn search(input: &[u8]) {
    let Some(end) = memchr::memchr(b'\n', input) else { return };
    let (needle, text) = (&input[..end], &input[end + 1..]);
    for at in memmem::find_iter(text, needle).chain(memmem::rfind_iter(text, needle)) {
        assert!(text[at..].starts_with(needle));
    }
    if let [a, b, c, ..] = *needle {
        assert_eq!(memchr::memchr3_iter(a, b, c, text).count(), memchr::memrchr3_iter(a, b, c, text).count());
    }
}
