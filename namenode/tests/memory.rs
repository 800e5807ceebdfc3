//! The memory budget, in a process of its own so that no other test's memory is counted.

#[path = "../examples/scale/workload.rs"]
mod workload;

use workload::{Workload, format};

const WARM_UP: u32 = 2_000;
const FILES: u32 = 40_000;

#[test]
fn a_one_block_file_with_three_replicas_takes_at_most_250_bytes() {
    let mut workload = Workload::start(format().unwrap()).unwrap();
    let mut resident_after = |numbers| {
        for number in numbers {
            workload.add_file(number).unwrap();
        }
        resident_bytes()
    };
    let before = resident_after(0..WARM_UP);
    let per_file = (resident_after(WARM_UP..WARM_UP + FILES) - before) / u64::from(FILES);
    assert!((100..=250).contains(&per_file), "{per_file} bytes a file");
}

fn resident_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once("VmRSS:").unwrap();
    let kib = rest.split_whitespace().next().unwrap();
    kib.parse::<u64>().unwrap() * 1024
}
