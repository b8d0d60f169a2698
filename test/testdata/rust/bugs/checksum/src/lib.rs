extern "C" {
    fn c_sum_of_copy(bytes: *const u8, size: usize, count: usize) -> i32;
    fn c_fill(buffer: *mut u8, count: usize);
    fn c_insist(holds: bool);
    fn c_is_for_fuzzing() -> i32;
    fn c_has_magic(bytes: *const u8, size: usize) -> i32;
}

/// ```
/// assert_eq!(checksum::sum_of_copy(&[1, 2], 2), 3);
/// ```
///
/// ```
/// checksum::sum_of_copy(&[1, 2], if std::env::var("OVERFLOW").is_ok() { 3 } else { 2 });
/// ```
pub fn sum_of_copy(bytes: &[u8], count: usize) -> i32 {
    unsafe { c_sum_of_copy(bytes.as_ptr(), bytes.len(), count) }
}

pub fn fill(buffer: &mut [u8], count: usize) {
    unsafe { c_fill(buffer.as_mut_ptr(), count) }
}

pub fn insist(holds: bool) {
    unsafe { c_insist(holds) }
}

pub fn has_magic(bytes: &[u8]) -> bool {
    unsafe { c_has_magic(bytes.as_ptr(), bytes.len()) != 0 }
}

pub fn is_for_fuzzing() -> bool {
    unsafe { c_is_for_fuzzing() != 0 }
}

#[inline(never)]
pub fn byte_at(bytes: &[u8], at: usize) -> u8 {
    unsafe { *bytes.as_ptr().add(at) }
}

#[test]
#[should_panic(expected = "on purpose")]
fn may_panic() {
    panic!("on purpose");
}

#[test]
fn has_the_code_of_production() {
    assert!(!is_for_fuzzing());
}

#[test]
fn has_the_assertions_of_its_profile() {
    assert!(std::panic::catch_unwind(|| std::hint::black_box(u8::MAX) + 1).is_err());
}
