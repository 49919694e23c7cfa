//! Links `benchfold-agent` statically, so that it runs in any image.
//!
//! Cargo cannot set `crt-static` for one program of a build. So the libraries that Rust asks for are
//! stood in for by linker scripts that name their static versions.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if (&*target("OS"), &*target("ENV")) != ("linux", "gnu") {
        return Ok(());
    }
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let libc = Command::new(linker)
        .arg("-print-file-name=libc.a")
        .output()?;
    if !Path::new(String::from_utf8_lossy(&libc.stdout).trim()).is_absolute() {
        println!("cargo::warning=without a static glibc, benchfold-agent is of no use in an image");
        return Ok(());
    }
    let scripts = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let archives = "GROUP(-l:libm.a -l:libc.a -l:libgcc_eh.a -l:libgcc.a)";
    for library in ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"] {
        fs::write(scripts.join(format!("lib{library}.so")), archives)?;
    }
    for argument in ["-static-pie", &format!("-L{}", scripts.display())] {
        println!("cargo::rustc-link-arg-bin=benchfold-agent={argument}");
    }
    Ok(())
}
