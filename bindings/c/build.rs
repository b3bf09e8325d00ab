//! Gives the library the name under which `scripts/install-c` installs it.

fn main() {
    // Until 1.0, a minor version may change the interface.
    let version = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsparsemble.so.{version}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
