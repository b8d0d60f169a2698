// Stands for the crate of this name, which only a registry has. As there, the harness lies in the library, and a hook
// aborts at each panic.
extern "Rust" {
    fn run_target(bytes: &[u8]);
}

#[no_mangle]
extern "C" fn LLVMFuzzerInitialize() -> i32 {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        print(info);
        std::process::abort()
    }));
    0
}

#[no_mangle]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    run_target(std::slice::from_raw_parts(data, size));
    0
}

#[macro_export]
macro_rules! fuzz_target {
    (|$bytes:ident: &[u8]| $body:block) => {
        #[no_mangle]
        fn run_target($bytes: &[u8]) $body
    };
}
