/// Makes a function of the input into a harness for libFuzzer.
#[macro_export]
macro_rules! harness {
    ($test:ident) => {
        #[no_mangle]
        unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
            $test(std::slice::from_raw_parts(data, size));
            0
        }
    };
}
