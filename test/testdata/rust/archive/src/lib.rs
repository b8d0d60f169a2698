use std::hint::black_box;

/// Returns a byte of a block of eight, after a request that has to fail.
#[no_mangle]
pub extern "C" fn byte_of_block(at: usize) -> u8 {
    assert!(black_box(Vec::<u8>::new()).try_reserve(black_box(1 << 60)).is_err());
    let block = black_box(vec![0u8; 8]);
    unsafe { *block.as_ptr().add(at) }
}
