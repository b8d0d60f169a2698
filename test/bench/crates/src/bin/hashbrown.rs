// Takes each word of the input for an operation on a map.
#![no_main]
use std::hash::{BuildHasherDefault, DefaultHasher};

harnesses::harness!(operate);

fn operate(input: &[u8]) {
    let mut map = hashbrown::HashMap::<Vec<u8>, u64, BuildHasherDefault<DefaultHasher>>::default();
    for word in input.split(|&byte| byte == b' ') {
        match word {
            [b'-', key @ ..] => _ = map.remove(key),
            [b'?', key @ ..] => _ = std::hint::black_box(map.get(key)),
            [b'<', least] => map.retain(|key, _| key.first() >= Some(least)),
            [b'='] => assert_eq!(map.clone(), map),
            [b'.'] => map.shrink_to_fit(),
            key => *map.entry(key.to_vec()).or_default() += 1,
        }
    }
    assert_eq!(map.len(), map.drain().count());
}
