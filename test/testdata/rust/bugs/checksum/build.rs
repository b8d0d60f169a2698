// Does what the crate cc would, which only a registry has.
use std::{env, process::Command};

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    let (object, archive) = (format!("{out}/checksum.o"), format!("{out}/libchecksum_c.a"));
    let compiler = env::var("CC").unwrap_or("cc".into());
    assert!(Command::new(compiler).args(["-O1", "-fPIC", "-c", "checksum.c", "-o", &object]).status().unwrap().success());
    assert!(Command::new("ar").args(["rcs", &archive, &object]).status().unwrap().success());
    println!("cargo:rustc-link-search={out}\ncargo:rustc-link-lib=static=checksum_c");
}
