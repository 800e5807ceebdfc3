//! Large buffers, and hints that hide the cost of reading them at random.

use std::ops::{Deref, DerefMut};

use memmap2::{MmapMut, MmapOptions};
use protocol::{Context, Result};

/// Zeroed bytes straight from the kernel. Pages cost nothing until they are touched, and all go back
/// when the region is dropped, which keeps an idle worker small.
pub struct Region(MmapMut);

impl Region {
    pub fn new(bytes: usize) -> Result<Self> {
        let map = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        let map = map.context(|| format!("cannot reserve {} MiB of memory", bytes >> 20))?;
        // With small pages most random reads would miss the TLB. A kernel may refuse the advice.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map))
    }
}

impl Deref for Region {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Region {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Starts loading `bytes[at]` into the cache. `at` may be out of range.
#[inline(always)]
pub fn prefetch(bytes: &[u8], at: usize) {
    let address = bytes.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    #[allow(
        unsafe_code,
        reason = "hash probes and sorted reads otherwise wait for memory"
    )]
    // SAFETY: every x86-64 has SSE, and a prefetch neither faults nor reads, whatever its address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    let _ = address;
}
