// Has the allocator that ALLOCATOR names, and reads past a block if it is given an argument.
use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

extern "C" {
    fn getenv(name: *const u8) -> *const u8;
}

static mut POOL: [u128; 1 << 16] = [0; 1 << 16];
static USED: AtomicUsize = AtomicUsize::new(0);
static SERVED: AtomicUsize = AtomicUsize::new(0);

struct Own;

#[global_allocator]
static OWN: Own = Own;

unsafe fn initial() -> u8 {
    *getenv(b"ALLOCATOR\0".as_ptr())
}

unsafe impl GlobalAlloc for Own {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        SERVED.fetch_add(1, Relaxed);
        match initial() {
            b's' => (&raw mut POOL).cast::<u128>().add(USED.fetch_add(layout.size().div_ceil(16), Relaxed)).cast(),
            b'p' => System.alloc(Layout::from_size_align_unchecked(layout.size() + 32, layout.align())),
            _ => System.alloc(layout),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if initial() != b's' {
            System.dealloc(block, layout)
        }
    }
}

fn main() {
    let at = 6 + std::env::args().count();
    let before = SERVED.load(Relaxed);
    let (zeroed, mut grown) = black_box((vec![0u8; 8], vec![1u8; 4]));
    grown.extend_from_slice(&zeroed[..4]);
    black_box(unsafe { *black_box(&grown).as_ptr().add(at) });
    println!("served {}", SERVED.load(Relaxed) - before);
}
