fn main() {
    // This overflow and this leak must go unnoticed, since a build script is not checked.
    checksum::fill(&mut vec![0; 8], 9);
    std::mem::forget(vec![0u8; 100]);
}
