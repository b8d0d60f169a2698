// A harness with no hook for panics. It passes over the inputs that panic, if the variable is set.
#![no_main]

#[no_mangle]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    let bytes = std::slice::from_raw_parts(data, size);
    if std::env::var_os("CATCH").is_some() {
        _ = std::panic::catch_unwind(|| std::hint::black_box(parser::parse(bytes)));
    } else {
        std::hint::black_box(parser::parse(bytes));
    }
    0
}
