pub fn parse(bytes: &[u8]) -> u8 {
    assert_eq!(checksum::is_for_fuzzing(), cfg!(fuzzing));
    if checksum::has_magic(bytes) {
        return checksum::byte_at(bytes, bytes.len());
    }
    match bytes {
        [b'i', at, ..] => bytes[*at as usize],
        [b'u', rest @ ..] => *rest.first().expect("a byte after the u"),
        _ => 0,
    }
}
