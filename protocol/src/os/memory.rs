//! Giving memory back.

/// Returns freed heap pages to the kernel. glibc keeps a freed buffer of up to 32 MiB, which after a
/// full block report added 26 bytes to the 240 that the namenode needs for a file.
#[allow(unsafe_code)]
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, touches only free memory, and is thread-safe.
    unsafe {
        libc::malloc_trim(0);
    }
}
