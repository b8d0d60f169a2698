// Does what the first line of stdin names. A second line makes that a bug.
use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::{io, panic, thread};

static TABLE: [u8; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

#[inline(never)]
fn pick(values: &[u8], at: usize) -> u8 {
    values[at]
}

// An optimiser that knows of no checks reads both, before it knows which one it needs.
#[inline(never)]
fn either(first: bool, a: &u64, b: &[u32; 3]) -> u64 {
    if first { *a } else { b.iter().map(|&n| n as u64).sum() }
}

fn ordinary_work() {
    let words: HashMap<String, usize> = (0..300).map(|n| (format!("{n:x}"), n)).collect();
    let sorted: BTreeMap<_, _> = words.iter().collect();
    let total: usize = thread::scope(|s| s.spawn(|| sorted.values().copied().sum()).join().unwrap());
    assert_eq!(total, 300 * 299 / 2);
    assert_eq!(either(black_box(false), &Box::new(1), &Box::new([1, 2, 3])), 6);
    assert!(black_box(Vec::<u8>::new()).try_reserve(black_box(1 << 60)).is_err());
    assert!(panic::catch_unwind(|| pick(&TABLE, black_box(8))).is_err());
}

fn main() {
    let input = io::read_to_string(io::stdin()).unwrap_or_default();
    let is_bad = input.lines().count() > 1;
    let at = black_box(derive::eight!() - 1 + is_bad as usize);
    match input.lines().next().unwrap_or("") {
        "heap" => _ = black_box(checksum::byte_at(&black_box(vec![0u8; 8]), at)),
        "stack" => _ = black_box(checksum::byte_at(&black_box([0u8; 8]), at)),
        "global" => _ = black_box(checksum::byte_at(&TABLE, at)),
        "freed" => {
            let mut bytes = vec![0u8; 8];
            let first = black_box(bytes.as_ptr());
            bytes.reserve(if is_bad { 1000 } else { 0 });
            black_box(unsafe { first.read_volatile() });
        }
        "scope" => {
            let mut pointer = TABLE.as_ptr();
            {
                let inner = black_box([0u8; 8]);
                pointer = if is_bad { inner.as_ptr() } else { pointer };
            }
            black_box(unsafe { black_box(pointer).read_volatile() });
        }
        "leak" => {
            for block in (0..10).map(|_| black_box(vec![1u8; 100])).filter(|_| is_bad) {
                std::mem::forget(block);
            }
        }
        "c" => _ = black_box(checksum::sum_of_copy(&TABLE, at + 1)),
        "buffer" => checksum::fill(&mut vec![0; 8], at + 1),
        "index" => _ = black_box(pick(&TABLE, at)),
        "long" => assert!(!is_bad, "<b>{}", "long ".repeat(200)),
        "thread" => _ = thread::spawn(move || pick(&TABLE, at)).join().unwrap(),
        "silent" => {
            panic::set_hook(Box::new(|_| {}));
            black_box(pick(&TABLE, at));
        }
        "second" => {
            ordinary_work();
            (!is_bad).then_some(()).expect("the second");
        }
        "answered" => _ = panic::catch_unwind(|| pick(&TABLE, at)).unwrap_or_else(|_| std::process::abort()),
        "boundary" => {
            extern "C" fn for_c(at: usize) -> u8 {
                pick(&TABLE, at)
            }
            panic::set_hook(Box::new(|_| {}));
            black_box(for_c(at));
        }
        "abort" => {
            ordinary_work();
            checksum::insist(!is_bad);
        }
        _ => ordinary_work(),
    }
}
