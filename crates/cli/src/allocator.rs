//! The allocator. glibc keeps what each thread frees for that thread alone, which raises a large apply's peak.

use mimalloc::{MiMalloc, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Has freed memory go back promptly, since most runs are over before it would by default.
pub(crate) fn tune() {
    // In milliseconds. With none, zipping a folder would map a compressor anew for each file, at five times the cost.
    option_set(sys::mi_option_purge_delay, 1);
    // In KiB, and above a compressor's size.
    option_set(sys::mi_option_arena_purge_immediate_size, 512);
    // How many slow allocations pass between two looks for what is due.
    option_set(sys::mi_option_generic_collect, 100);
}
